//! Images that tasks name, pulled when they are first needed.

use anyhow::Result;
use store::Lease;

use super::Worker;

impl Worker {
    /// The id of an image, which is pulled if the engine lacks it.
    pub async fn image(&self, name: &str, _lease: Option<&Lease>) -> Result<String> {
        Ok(self.docker().await?.pull(name).await?)
    }
}
