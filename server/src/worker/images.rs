//! Images that tasks name: pulled when they are first needed, and kept under a budget.

use std::{fs::File, pin::pin, time::Duration};

use anyhow::{Context, Result};
use domain::{Digest, Event, Role, Task};
use store::{Lease, PulledImage};
use tokio::{sync::watch, time::timeout};

use super::{Worker, report};
use crate::cli::say;

/// The waits between two notes on a pull, which double from the first to the second.
const NOTES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

impl Worker {
    /// The id of an image, which is pulled if the engine lacks it.
    pub async fn image(&self, name: &str, lease: Option<&Lease>) -> Result<String> {
        let _held = self.store.hold_image(name).await?;
        let id = match self.docker().await?.image(name).await? {
            Some(id) => id,
            None => self.pull(name, lease).await?,
        };
        self.store.touch_image(name).await?;
        report(self.trim_images().await);
        Ok(id)
    }

    /// Keeps a task's image while the result lives. The engine would not, between two containers.
    pub async fn hold_image(&self, task: &Task) -> Result<Option<File>> {
        let Some(name) = &task.image else { return Ok(None) };
        Ok(Some(self.store.hold_image(name).await?))
    }

    async fn pull(&self, name: &str, lease: Option<&Lease>) -> Result<String> {
        tell(lease, format!("Waiting for the image {name}.")).await?;
        let _alone = self.store.lock(&format!("pull-{}", Digest::of(name).short())).await?;
        let docker = self.docker().await?;
        if let Some(id) = docker.image(name).await? {
            return Ok(id);
        }
        let progress = watch::Sender::default();
        let (mut pull, mut wait) = (pin!(docker.pull_watched(name, &progress)), NOTES[0]);
        loop {
            if let Ok(pulled) = timeout(wait, &mut pull).await {
                pulled?;
                break;
            }
            let note = format!("Pulling {name}: {}.", *progress.borrow());
            tell(lease, note).await?;
            wait = NOTES[1].min(2 * wait);
        }
        let (id, bytes) = docker.image_with_size(name).await?.context("the image is gone again")?;
        self.store.put_image(&PulledImage { name: name.into(), id: id.clone(), bytes }).await?;
        tell(lease, format!("Pulled {name}: {} MB on disk.", bytes >> 20)).await?;
        Ok(id)
    }

    /// Removes the least recently used of the images that we pulled, until the rest fit.
    async fn trim_images(&self) -> Result<()> {
        let _alone = self.store.lock("images").await?;
        let (docker, images) = (self.docker().await?, self.store.images().await?);
        let budget = self.settings.image_budget_mb.saturating_mul(1 << 20);
        if images.iter().map(|image| image.bytes).sum::<u64>() <= budget {
            return Ok(());
        }
        // One that the operator has removed or replaced is not ours any more.
        let mut ours = Vec::new();
        for image in images {
            match docker.image(&image.name).await?.is_some_and(|id| id == image.id) {
                true => ours.push(image),
                false => self.store.forget_image(&image.name).await?,
            }
        }
        let mut total: u64 = ours.iter().map(|image| image.bytes).sum();
        for image in ours {
            if total > budget
                && let Some(_claim) = self.store.claim_image(&image.name)?
                && docker.remove_image(&image.name).await?
            {
                self.store.forget_image(&image.name).await?;
                total -= image.bytes;
            }
        }
        Ok(())
    }
}

async fn tell(lease: Option<&Lease>, text: String) -> Result<()> {
    match lease {
        Some(lease) => lease.record(0, Role::Harness, &Event::note(text)).await?,
        None => say(&text),
    }
    Ok(())
}
