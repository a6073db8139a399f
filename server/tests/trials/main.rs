//! Whole trials through the binary, in real containers. Only the model is scripted.

mod cheating;
mod datasets;
mod faults;
mod fixture;
mod images;
mod playing;
mod queue;
mod strangers;
mod suites;
