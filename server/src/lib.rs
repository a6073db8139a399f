//! The `longhaul` program: command line, HTTP and worker.

pub mod web;
