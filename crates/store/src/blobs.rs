//! Content by its hash, compressed, and stored once.

use std::{collections::HashSet, io::Read};

use anyhow::{Context, Result};
use bytes::Bytes;
use domain::{Contents, Digest, RunId};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Sqlite, SqliteConnection, Transaction, query, query_as, query_scalar, types::Json};

use crate::{Lease, Store, rows::insert_rows};

/// Few enough for one transaction not to hold up a running trial.
pub(crate) const BATCH: usize = 256;

/// Whose content it is. It is deleted with its last holder.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    /// Tasks are never deleted.
    Task,
    Run(&'a RunId),
    /// Its run, for as long as the lease holds.
    Lease(&'a Lease),
}

/// A blob that is ready to be stored.
pub(crate) struct Compressed {
    pub digest: Digest,
    pub data: Vec<u8>,
    /// What it was compressed against.
    pub base: Option<Digest>,
}

/// A blob as it is compressed, with what it was compressed against.
pub(crate) struct Stored {
    data: Vec<u8>,
    base: Option<Vec<u8>>,
}

impl Stored {
    pub fn unpack(self, limit: u64) -> Result<Bytes> {
        let base = self.base.map_or(Ok(Vec::new()), |base| zstd::decode_all(&base[..]))?;
        let mut start = Vec::new();
        zstd::Decoder::with_ref_prefix(&self.data[..], &base)?
            .take(limit)
            .read_to_end(&mut start)?;
        Ok(start.into())
    }
}

impl Store {
    /// For a task, and so for good. A run's go through its [`Lease`], and are deleted with it.
    pub async fn put_contents(&self, contents: &Contents) -> Result<()> {
        self.put(contents, Holder::Task).await
    }

    async fn put(&self, contents: &Contents, holder: Holder<'_>) -> Result<()> {
        let contents: Vec<_> = contents.clone().into_iter().collect();
        for batch in contents.chunks(BATCH).map(<[_]>::to_vec) {
            self.put_batch(compress(batch).await?, holder).await?;
        }
        Ok(())
    }

    pub(crate) async fn put_batch(&self, batch: Vec<Compressed>, holder: Holder<'_>) -> Result<()> {
        let mut tx = self.begin_for(holder).await?;
        insert(&mut tx, &batch, holder).await?;
        Ok(tx.commit().await?)
    }

    pub async fn blob(&self, digest: Digest) -> Result<Bytes> {
        self.blob_start(digest, u64::MAX).await
    }

    /// At most the first `limit` bytes.
    pub async fn blob_start(&self, digest: Digest, limit: u64) -> Result<Bytes> {
        self.stored(digest).await?.unpack(limit)
    }

    pub(crate) async fn stored(&self, digest: Digest) -> Result<Stored> {
        let select = query_as(
            "SELECT data, (SELECT data FROM blobs WHERE digest = wanted.base)
             FROM blobs AS wanted WHERE digest = ?",
        );
        let row = select.bind(&digest.0[..]).fetch_optional(&self.readers).await?;
        let (data, base) = row.with_context(|| format!("the content {digest} is not stored"))?;
        Ok(Stored { data, base })
    }

    pub async fn contents(&self, digests: HashSet<Digest>) -> Result<Contents> {
        let mut contents = Contents::new();
        for digest in digests {
            contents.insert(digest, self.blob(digest).await?);
        }
        Ok(contents)
    }

    pub async fn put_json(&self, value: &impl Serialize) -> Result<Digest> {
        let (digest, contents) = as_json(value)?;
        self.put_contents(&contents).await.map(|()| digest)
    }

    /// For a task.
    pub async fn put_test_result(&self, key: Digest, report: Digest) -> Result<()> {
        self.put_result(key, report, Holder::Task).await
    }

    async fn put_result(&self, key: Digest, report: Digest, holder: Holder<'_>) -> Result<()> {
        let mut tx = self.begin_for(holder).await?;
        let insert = query("INSERT OR REPLACE INTO test_results VALUES (?, ?)");
        insert.bind(&key.0[..]).bind(&report.0[..]).execute(&mut *tx).await?;
        hold(&mut tx, &[key], holder).await?;
        Ok(tx.commit().await?)
    }

    async fn begin_for(&self, holder: Holder<'_>) -> Result<Transaction<'static, Sqlite>> {
        match holder {
            Holder::Lease(lease) => lease.begin().await,
            Holder::Task | Holder::Run(_) => self.begin().await,
        }
    }

    /// A stored report or history.
    pub async fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        Ok(serde_json::from_slice(&self.blob(digest).await?)?)
    }
}

impl Lease {
    pub async fn put_contents(&self, contents: &Contents) -> Result<()> {
        self.store.put(contents, Holder::Lease(self)).await
    }

    pub async fn put_json(&self, value: &impl Serialize) -> Result<Digest> {
        let (digest, contents) = as_json(value)?;
        self.put_contents(&contents).await.map(|()| digest)
    }

    /// The report of an earlier test run with the same key. This run then holds it too.
    pub async fn test_result(&self, key: Digest) -> Result<Option<Digest>> {
        let mut tx = self.begin().await?;
        let select = query_scalar(
            "SELECT report FROM test_results JOIN blobs ON digest = report WHERE key = ?",
        );
        let report = select.bind(&key.0[..]).fetch_optional(&mut *tx).await?;
        let Some(report) = report.map(digest).transpose()? else { return Ok(None) };
        hold(&mut tx, &[key, report], Holder::Lease(self)).await?;
        tx.commit().await?;
        Ok(Some(report))
    }

    pub async fn put_test_result(&self, key: Digest, report: Digest) -> Result<()> {
        self.store.put_result(key, report, Holder::Lease(self)).await
    }
}

pub(crate) async fn hold(
    db: &mut SqliteConnection,
    digests: &[Digest],
    holder: Holder<'_>,
) -> Result<()> {
    let run = match holder {
        Holder::Task => "",
        Holder::Run(run) => &run.0,
        Holder::Lease(lease) => &lease.run.id.0,
    };
    let insert = query(
        "INSERT OR IGNORE INTO holdings SELECT unhex(value), ?1 FROM json_each(?2)
         UNION ALL SELECT base, ?1 FROM json_each(?2) CROSS JOIN blobs INDEXED BY blobs_with_base
         WHERE digest = unhex(value) AND base IS NOT NULL",
    );
    insert.bind(run).bind(Json(digests)).execute(db).await?;
    Ok(())
}

fn as_json(value: &impl Serialize) -> Result<(Digest, Contents)> {
    let data = serde_json::to_vec(value)?;
    let digest = Digest::of(&data);
    Ok((digest, [(digest, data.into())].into()))
}

pub(crate) async fn compress(batch: Vec<(Digest, Bytes)>) -> Result<Vec<Compressed>> {
    let one = |(digest, data): (Digest, Bytes)| {
        Ok(Compressed { digest, data: zstd::bulk::compress(&data, 0)?, base: None })
    };
    tokio::task::spawn_blocking(move || batch.into_iter().map(one).collect()).await?
}

pub(crate) async fn insert(
    db: &mut SqliteConnection,
    blobs: &[Compressed],
    holder: Holder<'_>,
) -> Result<()> {
    insert_rows(db, "INSERT OR IGNORE INTO blobs", blobs.iter().collect(), |mut row, blob| {
        row.push_bind(&blob.digest.0[..]).push_bind(&blob.data[..]);
        row.push_bind(blob.base.map(|base| base.0.to_vec()));
    })
    .await?;
    hold(db, &Vec::from_iter(blobs.iter().map(|blob| blob.digest)), holder).await
}

pub(crate) fn digest(column: Vec<u8>) -> Result<Digest> {
    Ok(Digest(column.as_slice().try_into()?))
}
