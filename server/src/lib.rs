//! The `longhaul` program: command line, HTTP and worker.

pub mod cli;
pub mod settings;
pub mod web;
pub mod worker;
