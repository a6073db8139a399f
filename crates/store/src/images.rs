//! Which images Longhaul pulled, and which are in use.

use std::fs::File;

use anyhow::Result;
use domain::Digest;
use sqlx::{query, query_as};

use crate::{Store, lock_file, now, wait_for};

pub struct PulledImage {
    pub name: String,
    pub id: String,
    pub bytes: u64,
}

impl Store {
    pub async fn put_image(&self, image: &PulledImage) -> Result<()> {
        let insert = query("INSERT OR REPLACE INTO images VALUES (?, ?, ?, ?)");
        let insert = insert.bind(&image.name).bind(&image.id).bind(image.bytes as i64).bind(now());
        insert.execute(&self.writer).await?;
        Ok(())
    }

    /// Does nothing for an image that Longhaul did not pull.
    pub async fn touch_image(&self, name: &str) -> Result<()> {
        let update = query("UPDATE images SET used = ? WHERE name = ?");
        update.bind(now()).bind(name).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn forget_image(&self, name: &str) -> Result<()> {
        query("DELETE FROM images WHERE name = ?").bind(name).execute(&self.writer).await?;
        Ok(())
    }

    /// The least recently used first.
    pub async fn images(&self) -> Result<Vec<PulledImage>> {
        let select = query_as("SELECT name, id, bytes FROM images ORDER BY used");
        let image = |(name, id, bytes)| PulledImage { name, id, bytes };
        Ok(select.fetch_all(&self.readers).await?.into_iter().map(image).collect())
    }

    /// Marks an image as in use, for all processes on this folder, until the file is dropped.
    pub async fn hold_image(&self, name: &str) -> Result<File> {
        wait_for(self.image_lock(name)?, File::try_lock_shared).await
    }

    /// `None` while an image is held. Otherwise nobody can hold it until the file is dropped.
    pub fn claim_image(&self, name: &str) -> Result<Option<File>> {
        let lock = self.image_lock(name)?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    fn image_lock(&self, name: &str) -> Result<File> {
        lock_file(&self.folder, &format!("image-{}", Digest::of(name).short()))
    }
}
