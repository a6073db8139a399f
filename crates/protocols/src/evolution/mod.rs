//! SWE-CI: an architect, a programmer and CI take turns at closing the gap to the oracle.

mod architect;
mod baseline;
mod check;
mod grader;
mod guard;
mod programmer;
mod spares;
mod trial;

pub use check::check;
pub use trial::{Player, Trial};
