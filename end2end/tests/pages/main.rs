//! The site, as a reader meets it.

mod board;
mod charts;
mod compare;
mod downloads;
mod live;
mod progress;
mod runs;
mod sharing;
mod site;
mod steps;
mod trials;
