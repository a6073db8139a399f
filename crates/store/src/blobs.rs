//! Content by its hash, compressed, and stored once.

use std::{collections::HashSet, io::Read};

use anyhow::{Context, Result};
use bytes::Bytes;
use domain::{Contents, Digest};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_scalar};

use crate::Store;

/// Few enough for one transaction not to hold up a running trial.
const BATCH: usize = 256;

impl Store {
    pub async fn put_contents(&self, contents: &Contents) -> Result<()> {
        let contents: Vec<_> = contents.clone().into_iter().collect();
        for batch in contents.chunks(BATCH).map(<[_]>::to_vec) {
            let compress = |(digest, data): (Digest, Bytes)| {
                zstd::bulk::compress(&data, 0).map(|data| (digest, data))
            };
            let compressed = tokio::task::spawn_blocking(move || {
                batch.into_iter().map(compress).collect::<Result<Vec<_>, _>>()
            });
            let compressed = compressed.await??;
            let mut tx = self.begin().await?;
            for (digest, data) in compressed {
                let insert = query("INSERT OR IGNORE INTO blobs VALUES (?, ?)");
                insert.bind(&digest.0[..]).bind(data).execute(&mut *tx).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }

    pub async fn blob(&self, digest: Digest) -> Result<Bytes> {
        self.blob_start(digest, u64::MAX).await
    }

    /// At most the first `limit` bytes.
    pub async fn blob_start(&self, digest: Digest, limit: u64) -> Result<Bytes> {
        let select = query_scalar("SELECT data FROM blobs WHERE digest = ?").bind(&digest.0[..]);
        let data: Option<Vec<u8>> = select.fetch_optional(&self.readers).await?;
        let data = data.with_context(|| format!("the content {digest} is not stored"))?;
        let mut start = Vec::new();
        zstd::Decoder::with_buffer(&data[..])?.take(limit).read_to_end(&mut start)?;
        Ok(start.into())
    }

    pub async fn contents(&self, digests: HashSet<Digest>) -> Result<Contents> {
        let mut contents = Contents::new();
        for digest in digests {
            contents.insert(digest, self.blob(digest).await?);
        }
        Ok(contents)
    }

    pub async fn put_json(&self, value: &impl Serialize) -> Result<Digest> {
        let data = serde_json::to_vec(value)?;
        let digest = Digest::of(&data);
        self.put_contents(&[(digest, data.into())].into()).await?;
        Ok(digest)
    }

    /// A stored report or history.
    pub async fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        Ok(serde_json::from_slice(&self.blob(digest).await?)?)
    }

    /// The report of an earlier test run with the same key.
    pub async fn test_result(&self, key: Digest) -> Result<Option<Digest>> {
        let select = query_scalar("SELECT report FROM test_results WHERE key = ?").bind(&key.0[..]);
        select.fetch_optional(&self.readers).await?.map(digest).transpose()
    }

    pub async fn put_test_result(&self, key: Digest, report: Digest) -> Result<()> {
        let insert = query("INSERT OR REPLACE INTO test_results VALUES (?, ?)");
        insert.bind(&key.0[..]).bind(&report.0[..]).execute(&self.writer).await?;
        Ok(())
    }
}

pub(crate) fn digest(column: Vec<u8>) -> Result<Digest> {
    Ok(Digest(column.as_slice().try_into()?))
}
