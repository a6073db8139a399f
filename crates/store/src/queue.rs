//! Handing out trials, and holding or releasing whole runs.

use anyhow::Result;
use domain::{Pause, RunId, RunState, TrialId, WorkerId};
use sqlx::{query, query_scalar, types::Json};

use crate::{
    Lease, Store, now,
    runs::{set_state, summarize},
};

impl Store {
    /// Leases the next trial of the oldest run. With `only`, of that run alone.
    pub async fn lease(&self, worker: &WorkerId, only: Option<&RunId>) -> Result<Option<Lease>> {
        let next = query_scalar::<_, i64>(
            "SELECT key FROM runs JOIN trials INDEXED BY trials_open ON run = runs.id
             WHERE status IN ('queued', 'running') AND outcome IS NULL
               AND trials.worker IS NULL AND not_before <= ?1
               AND coalesce(runs.worker, ?2) = ?2 AND coalesce(?3, runs.id) = runs.id
             ORDER BY created, key LIMIT 1",
        );
        let next = next.bind(now()).bind(&worker.0).bind(only.map(|run| &run.0));
        let mut tx = self.begin().await?;
        let Some(key) = next.fetch_optional(&mut *tx).await? else { return Ok(None) };
        let lease = Lease::take(self, &mut tx, key, worker).await?;
        set_state(&mut tx, &lease.run.id, &RunState::Running).await?;
        tx.commit().await?;
        Ok(Some(lease))
    }

    /// Frees a worker's leases on all but the trials it is `playing`, and gives those it still has.
    pub async fn keep_leases(
        &self,
        worker: &WorkerId,
        playing: &[&TrialId],
    ) -> Result<Vec<TrialId>> {
        let select = query_scalar(
            "UPDATE trials SET worker = NULL
             WHERE worker = ?1 AND id NOT IN (SELECT value FROM json_each(?2));
             SELECT id FROM trials WHERE worker = ?1",
        );
        let held = select.bind(&worker.0).bind(Json(playing)).fetch_all(&self.writer).await?;
        Ok(held.into_iter().map(TrialId).collect())
    }

    /// Gives a worker a run to itself, unless another has it.
    pub async fn reserve(&self, run: &RunId, worker: &WorkerId) -> Result<bool> {
        let update = query("UPDATE runs SET worker = ? WHERE id = ? AND worker IS NULL");
        Ok(update.bind(&worker.0).bind(&run.0).execute(&self.writer).await?.rows_affected() > 0)
    }

    /// Pauses or cancels a run, and ends the leases on its trials. False if it had ended.
    pub async fn halt(&self, run: &RunId, state: &RunState) -> Result<bool> {
        let mut tx = self.begin().await?;
        let halted = set_state(&mut tx, run, state).await?;
        let release = query("UPDATE trials SET worker = NULL WHERE run = ? AND worker IS NOT NULL");
        release.bind(&run.0).execute(&mut *tx).await?;
        summarize(&mut tx, run).await?;
        tx.commit().await?;
        Ok(halted)
    }

    /// Queues a run again, with the trials that a fault of ours left unscored.
    /// A scored trial is never played twice.
    pub async fn resume(&self, run: &RunId) -> Result<()> {
        let mut tx = self.begin().await?;
        let retry = query(
            "UPDATE trials SET outcome = NULL, faults = 0, not_before = 0
             WHERE run = ? AND outcome ->> 'result' = 'unscored'",
        );
        retry.bind(&run.0).execute(&mut *tx).await?;
        let update = query("UPDATE runs SET state = ? WHERE id = ? AND status != 'running'");
        update.bind(Json(RunState::Queued)).bind(&run.0).execute(&mut *tx).await?;
        summarize(&mut tx, run).await?;
        Ok(tx.commit().await?)
    }

    /// Queues a run that is paused for an outage, or brings the cause up to date if it is `still`
    /// failing. A run in any other state stays as it is.
    pub async fn end_outage(&self, run: &RunId, still: Option<Pause>) -> Result<()> {
        query("UPDATE runs SET state = ? WHERE id = ? AND state ->> '$.pause.cause' = 'outage'")
            .bind(Json(still.map_or(RunState::Queued, RunState::Paused)))
            .bind(&run.0)
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}
