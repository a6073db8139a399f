//! Containers that are treated as hostile, and the streams that commands and files cross.

mod background;
mod channel;
mod docker;
mod engine;
mod files;
mod kubernetes;
mod layout;
mod output;
mod proxy;
mod session;
mod spec;
mod tunnel;

pub use background::Starting;
pub use channel::quote;
pub use docker::{BASE_IMAGE, Builder, Docker, Pulling, Registry};
pub use engine::{Burst, Engine, Owner, Stream};
pub use files::{Snapshot, pack, read_entry};
pub use kubernetes::{Kubernetes, Placement};
pub use layout::Work;
pub use output::{End, Output, Unread};
pub use session::Sandbox;
pub use spec::{BUNDLE, Spec, TESTS, VERIFIER_LOGS, WORKSPACE, Workspace};
pub use tunnel::{Connection, Listener};

/// A failure of our own machinery. Nothing that runs in a container should be able to cause one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);
