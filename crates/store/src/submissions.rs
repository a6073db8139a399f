//! Runs that people submit, and what admins decide about them.

use anyhow::Result;
use domain::{Contents, Run, RunId, RunSpec, RunState, Task};
use sqlx::{query, query_as, types::Json};

use crate::{
    DAY, Keys, Store, blobs, now,
    runs::{place, read_run},
};

/// For how long a submission counts as a repeat of one that has already finished.
const REPEAT_MS: i64 = 10 * 60 * 1000;

/// What a submitter's run has to get past. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Admission {
    pub needs_approval: bool,
    pub open_runs: Option<u32>,
    pub runs_per_day: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Submitted {
    Created(Run),
    /// The run that the same submission made before.
    Repeated(Run),
    TooManyOpen(u32),
    TooManyToday(u32),
}

impl Store {
    /// One transaction, so that submissions sent at once neither double a run nor pass a quota.
    /// `contents` are what the spec refers to, and are stored only with a new run.
    pub async fn submit_run(
        &self,
        spec: RunSpec,
        tasks: &[Task],
        keys: &Keys,
        contents: Contents,
        admission: Admission,
    ) -> Result<Submitted> {
        let contents = blobs::compress(contents.into_iter().collect()).await?;
        let mut tx = self.begin().await?;
        let same = query(
            "SELECT * FROM runs WHERE submitter = ? AND spec = ? AND status != 'cancelled'
             AND (status != 'finished' OR created > ?)",
        );
        let same = same.bind(&spec.submitter).bind(Json(&spec)).bind(now() - REPEAT_MS);
        if let Some(run) = same.try_map(read_run).fetch_optional(&mut *tx).await? {
            return Ok(Submitted::Repeated(run));
        }
        let counts = query_as::<_, (u32, u32)>(
            "SELECT (SELECT count(*) FROM runs
                     WHERE submitter = ?1 AND status NOT IN ('finished', 'cancelled')),
                    (SELECT count(*) FROM starts WHERE submitter = ?1 AND at > ?2)",
        );
        let counts = counts.bind(&spec.submitter).bind(now() - DAY);
        let (open, today) = counts.fetch_one(&mut *tx).await?;
        match (admission.open_runs, admission.runs_per_day) {
            (Some(most), _) if open >= most => return Ok(Submitted::TooManyOpen(most)),
            (_, Some(most)) if today >= most => return Ok(Submitted::TooManyToday(most)),
            _ => {}
        }
        let state =
            if admission.needs_approval { RunState::AwaitingApproval } else { RunState::Queued };
        let run = self.insert_run(&mut tx, spec, state, tasks, keys).await?;
        blobs::insert(&mut tx, &contents, blobs::Holder::Run(&run.id)).await?;
        tx.commit().await?;
        Ok(Submitted::Created(run))
    }

    /// Lets a run into the queue. False if it was not waiting for that.
    pub async fn approve(&self, run: &RunId) -> Result<bool> {
        let update = query(
            "UPDATE runs SET approved = true, state = ? WHERE id = ? AND status = 'awaiting_approval'",
        );
        let update = update.bind(Json(RunState::Queued)).bind(&run.0);
        Ok(update.execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn request_publication(&self, run: &RunId) -> Result<()> {
        let update = query("UPDATE runs SET publication_requested = NOT public WHERE id = ?");
        update.bind(&run.0).execute(&self.writer).await?;
        Ok(())
    }

    /// Runs that wait for an admin, to start or to be published. Oldest first.
    pub async fn undecided_runs(&self, after: Option<&str>, limit: usize) -> Result<Vec<Run>> {
        let select = query(
            "SELECT * FROM runs INDEXED BY runs_undecided
             WHERE (status = 'awaiting_approval' OR publication_requested) AND (created, id) > (?, ?)
             ORDER BY created, id LIMIT ?",
        );
        let (created, id) = place(after).unwrap_or_default();
        let select = select.bind(created).bind(id).bind(limit as i64).try_map(read_run);
        Ok(select.fetch_all(&self.readers).await?)
    }

    /// One person's runs, newest first.
    pub async fn runs_of(&self, user: &str, after: Option<&str>, limit: usize) -> Result<Vec<Run>> {
        let select = query(
            "SELECT * FROM runs WHERE submitter = ? AND (created, id) < (?, ?)
             ORDER BY created DESC, id DESC LIMIT ?",
        );
        let (created, id) = place(after).unwrap_or((i64::MAX, ""));
        let select = select.bind(user).bind(created).bind(id).bind(limit as i64).try_map(read_run);
        Ok(select.fetch_all(&self.readers).await?)
    }
}
