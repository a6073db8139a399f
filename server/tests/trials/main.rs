//! Whole trials through the binary, in real containers. Only the model is scripted.

mod cheating;
mod datasets;
mod faults;
mod fixture;
mod images;
mod issues;
mod playing;
mod queue;
mod starter;
mod starter_issues;
mod strangers;
mod suites;
