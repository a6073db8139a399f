use std::collections::BTreeSet;

use anyhow::Result;
use domain::{Run, RunId, RunSpec, RunState, Summary, Task, Usage, WorkerId};
use sqlx::{Row, SqliteConnection, query, query_scalar, sqlite::SqliteRow, types::Json};

use crate::{
    Keys, Store, now, random_id,
    trials::{Tally, of_run},
};

impl Store {
    /// Queues a trial for each task and replicate. A `worker` gets the run to itself while it lives.
    pub async fn create_run(
        &self,
        spec: RunSpec,
        tasks: &[Task],
        keys: &Keys,
        public: bool,
        worker: Option<&WorkerId>,
    ) -> Result<Run> {
        let mut tx = self.begin().await?;
        let run = self.insert_run(&mut tx, spec, RunState::Queued, tasks, keys).await?;
        let update = query("UPDATE runs SET public = ?, worker = ? WHERE id = ?").bind(public);
        update.bind(worker.map(|worker| &worker.0)).bind(&run.id.0).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(Run { public, ..run })
    }

    pub(crate) async fn insert_run(
        &self,
        tx: &mut SqliteConnection,
        spec: RunSpec,
        state: RunState,
        tasks: &[Task],
        keys: &Keys,
    ) -> Result<Run> {
        let id = RunId(random_id::<6>()?);
        let start = query("INSERT INTO starts VALUES (?, ?, ?)").bind(&spec.submitter);
        start.bind(&spec.suite).bind(now()).execute(&mut *tx).await?;
        query(
            "INSERT INTO runs (id, suite, spec, state, approved, created, keys)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(&id.0)
        .bind(&spec.suite)
        .bind(Json(&spec))
        .bind(Json(&state))
        .bind(state != RunState::AwaitingApproval)
        .bind(now())
        .bind(self.seal(&id.0, keys)?)
        .execute(&mut *tx)
        .await?;
        let count = query(
            "UPDATE runs
             SET submitter_runs = (SELECT count(*) FROM starts WHERE submitter IS ?1 AND suite = ?2)
             WHERE submitter IS ?1 AND suite = ?2",
        );
        count.bind(&spec.submitter).bind(&spec.suite).execute(&mut *tx).await?;
        let select = query("SELECT * FROM runs WHERE id = ?").bind(&id.0).try_map(read_run);
        let run = select.fetch_one(&mut *tx).await?;
        for replicate in 1..=run.spec.replicates {
            for task in tasks {
                query(
                    "INSERT INTO trials (id, run, task, name, replicate, usage, tally)
                     VALUES (?, ?, ?, ?, ?, ?, ?)",
                )
                .bind(random_id::<8>()?)
                .bind(&run.id.0)
                .bind(&task.key().0[..])
                .bind(&task.id)
                .bind(replicate)
                .bind(Json(Usage::default()))
                .bind(Json(Tally::default()))
                .execute(&mut *tx)
                .await?;
            }
        }
        summarize(tx, &run.id).await?;
        Ok(run)
    }

    /// Public or not: the caller decides who may see it.
    pub async fn run(&self, id: &RunId) -> Result<Option<Run>> {
        let select = query("SELECT * FROM runs WHERE id = ?").bind(&id.0).try_map(read_run);
        Ok(select.fetch_optional(&self.readers).await?)
    }

    /// A suite's runs, oldest first, each with all of its trials that have ended.
    pub async fn board(&self, suite: &str) -> Result<Vec<(Run, Summary)>> {
        self.summaries(suite, false).await
    }

    pub async fn public_board(&self, suite: &str) -> Result<Vec<(Run, Summary)>> {
        self.summaries(suite, true).await
    }

    async fn summaries(&self, suite: &str, only_public: bool) -> Result<Vec<(Run, Summary)>> {
        let select = query(
            "SELECT * FROM runs LEFT JOIN summaries ON run = id
             WHERE suite = ? AND public >= ? ORDER BY created, id",
        );
        let read = |row: SqliteRow| Ok((row.try_get("summary")?, read_run(row)?));
        // One transaction, so that a run's state and its trials agree.
        let (mut tx, mut runs) = (self.readers.begin().await?, Vec::new());
        for (stored, run) in
            select.bind(suite).bind(only_public).try_map(read).fetch_all(&mut *tx).await?
        {
            let summary = match stored {
                Some(Json(summary)) => summary,
                None => Summary::of(&run, &of_run(&mut *tx, &run.id).await?),
            };
            runs.push((run, summary));
        }
        tx.commit().await?;
        Ok(runs)
    }

    /// Runs with trials still to play, oldest first.
    pub async fn open_runs(&self) -> Result<Vec<Run>> {
        let select = query(
            "SELECT * FROM runs WHERE status IN ('queued', 'running', 'paused') ORDER BY created",
        );
        Ok(select.try_map(read_run).fetch_all(&self.readers).await?)
    }

    /// Whether a run's trials are of exactly these task definitions.
    pub async fn has_tasks(&self, run: &RunId, tasks: &[Task]) -> Result<bool> {
        let select = query_scalar::<_, Vec<u8>>("SELECT task FROM trials WHERE run = ?");
        let stored = BTreeSet::from_iter(select.bind(&run.0).fetch_all(&self.readers).await?);
        Ok(stored == tasks.iter().map(|task| task.key().0.to_vec()).collect())
    }

    pub async fn set_public(&self, run: &RunId, public: bool) -> Result<()> {
        let update =
            query("UPDATE runs SET public = ?, publication_requested = false WHERE id = ?");
        update.bind(public).bind(&run.0).execute(&self.writer).await?;
        Ok(())
    }
}

/// The time and the id in a [`Run::cursor`]. What is no cursor is the start of the list.
pub(crate) fn place(cursor: Option<&str>) -> Option<(i64, &str)> {
    let (created, id) = cursor?.split_once('-')?;
    Some((created.parse().ok()?, id))
}

pub(crate) fn read_run(row: SqliteRow) -> sqlx::Result<Run> {
    Ok(Run {
        id: RunId(row.try_get("id")?),
        spec: row.try_get::<Json<_>, _>("spec")?.0,
        state: row.try_get::<Json<_>, _>("state")?.0,
        public: row.try_get("public")?,
        publication_requested: row.try_get("publication_requested")?,
        submitter_runs: row.try_get("submitter_runs")?,
        created: row.try_get("created")?,
    })
}

/// For the end of a lease. A summary costs time for each of the run's trials, which the one writer
/// cannot spare this often. So until the last has ended none is stored, and readers work it out.
pub(crate) async fn advance(db: &mut SqliteConnection, id: &RunId) -> Result<()> {
    let open = query(
        "SELECT 1 FROM trials INDEXED BY trials_open WHERE run = ? AND outcome IS NULL LIMIT 1",
    );
    if open.bind(&id.0).fetch_optional(&mut *db).await?.is_none() {
        return summarize(db, id).await;
    }
    let outdate =
        query("DELETE FROM summaries WHERE run = ?; UPDATE revision SET number = number + 1");
    outdate.bind(&id.0).execute(db).await?;
    Ok(())
}

/// Stores a run's summary, and finishes the run if its last trial has ended.
pub(crate) async fn summarize(db: &mut SqliteConnection, id: &RunId) -> Result<()> {
    let select = query("SELECT * FROM runs WHERE id = ?").bind(&id.0).try_map(read_run);
    let run = select.fetch_one(&mut *db).await?;
    let trials = of_run(&mut *db, id).await?;
    let upsert = query("INSERT OR REPLACE INTO summaries VALUES (?, ?)");
    upsert.bind(&id.0).bind(Json(Summary::of(&run, &trials))).execute(&mut *db).await?;
    if trials.iter().all(|trial| trial.outcome().is_some()) {
        set_state(db, id, &RunState::Finished).await?;
    }
    Ok(())
}

/// Leaves a run that has ended as it is, and says whether the state was set.
pub(crate) async fn set_state(
    db: &mut SqliteConnection,
    run: &RunId,
    state: &RunState,
) -> Result<bool> {
    let update =
        query("UPDATE runs SET state = ? WHERE id = ? AND status NOT IN ('finished', 'cancelled')");
    Ok(update.bind(Json(state)).bind(&run.0).execute(db).await?.rows_affected() > 0)
}
