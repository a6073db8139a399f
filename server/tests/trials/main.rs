//! Whole trials through the binary, in real containers. Only the model is scripted.

mod cheating;
mod faults;
mod fixture;
mod playing;
mod queue;
mod suites;
