//! The `longhaul` program: command line, HTTP and worker.

pub mod cli;
pub mod web;
pub mod worker;
