//! The site, as a reader meets it.

mod compare;
mod live;
mod sharing;
mod site;
mod steps;
mod trials;
