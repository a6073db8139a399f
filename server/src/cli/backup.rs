//! Copying a data folder's database out, and back in.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use store::Store;

use super::Context;

/// What has to be done or refused before a missing database is created.
pub(super) async fn before_opening(command: &super::Command, data: &Path) -> Result<()> {
    match command {
        super::Command::Backup { .. } => {
            ensure!(data.join(store::DATABASE).exists(), "{} has no database", data.display())
        }
        super::Command::Restore { file } => {
            (Store::restore(file, data).await).with_context(|| {
                format!("cannot restore {} into {}", file.display(), data.display())
            })?
        }
        _ => {}
    }
    Ok(())
}

impl Context {
    pub(super) async fn back_up(&self, file: &Path) -> Result<()> {
        let written = self.store.back_up(file).await;
        written.with_context(|| format!("cannot back up to {}", file.display()))?;
        self.print(&json!({"file": file, "bytes": file.metadata()?.len()}), || {
            format!(
                "Wrote {}. The settings and the master key, {}, are not in it: keep them apart.",
                file.display(),
                self.store.master_key().display()
            )
        })
    }

    pub(super) fn restored(&self) -> Result<()> {
        self.print(&json!({"data": self.store.folder()}), || {
            format!(
                "Restored {}. Stored keys need the old master key at {}.",
                self.store.folder().display(),
                self.store.master_key().display()
            )
        })
    }
}
