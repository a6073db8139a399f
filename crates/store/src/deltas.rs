//! An edited file costs what changed in it. It is compressed against the first stored version that it
//! descends from, so that reading it never takes a chain.

use std::io::Write;

use anyhow::Result;
use bytes::Bytes;
use domain::{Change, Contents, Digest};
use sqlx::query_scalar;

use crate::{
    Lease,
    blobs::{self, BATCH, Compressed, Holder},
};

/// Zstandard would look no further back.
const MAX_BASE_BYTES: u64 = 2 << 20;

impl Lease {
    /// Stores `contents`, among which is what `changes` bring.
    pub async fn put_changes(&self, changes: &[Change], mut contents: Contents) -> Result<()> {
        let edits = Vec::from_iter(changes.iter().filter_map(|change| {
            let (old, new) = change.old.zip(change.new)?;
            Some((old.digest, new.digest, contents.remove(&new.digest)?))
        }));
        self.put_contents(&contents).await?;
        for batch in edits.chunks(BATCH) {
            let mut rows = Vec::new();
            for (old, new, data) in batch.iter().cloned() {
                let (base, prefix) = self.base(old).await?.unzip();
                let compress = move || {
                    let prefix = prefix.unwrap_or_default();
                    let mut zstd = zstd::Encoder::with_ref_prefix(Vec::new(), 0, &prefix)?;
                    zstd.set_pledged_src_size(Some(data.len() as u64))?;
                    zstd.write_all(&data)?;
                    zstd.finish()
                };
                let data = tokio::task::spawn_blocking(compress).await??;
                rows.push(Compressed { digest: new, data, base });
            }
            self.store.put_batch(rows, Holder::Lease(self)).await?;
        }
        Ok(())
    }

    async fn base(&self, old: Digest) -> Result<Option<(Digest, Bytes)>> {
        let select = query_scalar("SELECT coalesce(base, digest) FROM blobs WHERE digest = ?");
        let base = select.bind(&old.0[..]).fetch_optional(&self.store.readers).await?;
        let Some(base) = base.map(blobs::digest).transpose()? else { return Ok(None) };
        let data = self.store.blob_start(base, MAX_BASE_BYTES + 1).await?;
        Ok((data.len() as u64 <= MAX_BASE_BYTES).then_some((base, data)))
    }
}
