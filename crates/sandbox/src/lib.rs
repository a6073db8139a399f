//! Containers that are treated as hostile, and the streams that commands and files cross.

mod channel;
mod docker;
mod files;
mod images;
mod output;
mod session;

use std::pin::Pin;

use async_trait::async_trait;
use bytes::Bytes;
use domain::Limits;
use futures::stream::BoxStream;
use tokio::io::AsyncWrite;

pub use channel::quote;
pub use docker::{Docker, Owner};
pub use files::{Snapshot, read_entry};
pub use images::{BASE_IMAGE, Builder, Pulling};
pub use output::{End, Output};
pub use session::{Sandbox, Spec, Starting};

/// Where a task's code is, in every container.
pub const WORKSPACE: &str = "/workspace";

/// A failure of our own machinery. Nothing that runs in a container should be able to cause one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// The standard input and output of a `bash` in a container.
pub struct Stream {
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    pub output: BoxStream<'static, Bytes>,
}

/// What places containers.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Starts a confined container, and gives its id and the stream to its first process.
    async fn start(&self, image: &str, limits: Limits) -> Result<(String, Stream), Fault>;

    async fn exec(&self, container: &str) -> Result<Stream, Fault>;

    /// Returns at once: removal is never waited for.
    fn remove(&self, container: &str);
}
