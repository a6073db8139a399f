//! Longhaul's words and all of its scoring. No I/O, so it also runs in the browser.

mod account;
mod aci;
mod activity;
mod board;
mod endpoint;
mod estimate;
mod history;
mod id;
mod instance;
mod order;
mod origin;
mod queue;
mod report;
mod round;
mod run;
mod score;
mod search;
mod setup;
mod step;
mod suite;
mod summary;
mod tree;
mod trial;
mod turns;
mod usage;
mod view;

pub use account::*;
pub use aci::*;
pub use activity::*;
pub use board::*;
pub use endpoint::*;
pub use estimate::*;
pub use history::*;
pub use id::*;
pub use instance::*;
pub use order::*;
pub use origin::*;
pub use queue::*;
pub use report::*;
pub use round::*;
pub use run::*;
pub use score::*;
pub use search::*;
pub use setup::*;
pub use step::*;
pub use suite::*;
pub use summary::*;
pub use tree::*;
pub use trial::*;
pub use turns::*;
pub use usage::*;
pub use view::*;

/// Milliseconds since 1970, in UTC.
pub type Timestamp = i64;
