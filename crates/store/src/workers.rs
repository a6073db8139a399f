//! Who is working. A worker's leases end when its heartbeat stops or its process is gone.

use std::{fs, path::PathBuf};

use anyhow::Result;
use domain::{Timestamp, WorkerId, WorkerStatus};
use sqlx::{query, query_as};

use crate::{Store, now, random_id};

const LEASE_MS: i64 = 60_000;

/// A worker's identity. The system frees its file lock however the process ends, so a restart
/// need not wait for leases to run out.
pub struct Presence {
    pub id: WorkerId,
    _lock: fs::File,
}

impl Store {
    pub async fn register(&self) -> Result<Presence> {
        let id = WorkerId(random_id::<6>()?);
        fs::create_dir_all(self.folder.join("workers"))?;
        let lock = fs::File::create(self.lock_path(&id))?;
        lock.lock()?;
        self.heartbeat(&id, None).await?;
        Ok(Presence { id, _lock: lock })
    }

    /// Renews all of a worker's leases. One that was given up for dead comes back with none.
    pub async fn heartbeat(&self, worker: &WorkerId, waiting: Option<&str>) -> Result<()> {
        let upsert = query(
            "INSERT INTO workers VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET heartbeat = ?2, waiting = ?3",
        );
        upsert.bind(&worker.0).bind(now()).bind(waiting).execute(&self.writer).await?;
        Ok(())
    }

    /// The workers that are alive.
    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let mut workers = self.all_workers().await?;
        workers.retain(|worker| self.is_alive(&worker.id, worker.heartbeat));
        Ok(workers)
    }

    /// Puts the trials of dead workers back in the queue.
    pub async fn expire_leases(&self) -> Result<()> {
        for WorkerStatus { id, heartbeat, .. } in self.all_workers().await? {
            if !self.is_alive(&id, heartbeat) {
                self.dismiss(&id).await?;
            }
        }
        Ok(())
    }

    /// Ends a worker's leases.
    pub async fn dismiss(&self, worker: &WorkerId) -> Result<()> {
        query("DELETE FROM workers WHERE id = ?").bind(&worker.0).execute(&self.writer).await?;
        let _ = fs::remove_file(self.lock_path(worker));
        Ok(())
    }

    async fn all_workers(&self) -> Result<Vec<WorkerStatus>> {
        let select = query_as(
            "SELECT id, heartbeat, waiting, (SELECT count(*) FROM trials WHERE worker = workers.id)
             FROM workers ORDER BY id",
        );
        let status = |(id, heartbeat, waiting, playing)| WorkerStatus {
            id: WorkerId(id),
            heartbeat,
            waiting,
            playing,
        };
        Ok(select.fetch_all(&self.readers).await?.into_iter().map(status).collect())
    }

    pub(crate) fn is_alive(&self, worker: &WorkerId, heartbeat: Timestamp) -> bool {
        let lock = fs::File::open(self.lock_path(worker));
        heartbeat > now() - LEASE_MS && !lock.is_ok_and(|lock| lock.try_lock_shared().is_ok())
    }

    fn lock_path(&self, worker: &WorkerId) -> PathBuf {
        self.folder.join("workers").join(&worker.0)
    }
}
