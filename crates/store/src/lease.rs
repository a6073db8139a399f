//! Everything that a worker writes about a trial. Each write is fenced by its lease.

use std::time::Duration;

use anyhow::Result;
use domain::{
    Event, Frozen, Marks, Outcome, Pause, Protocol, Role, Round, Run, Task, Trial, Usage, WorkerId,
};
use sqlx::{Row, Sqlite, SqliteConnection, Transaction, query, query_as, types::Json};

use crate::{
    Store, now,
    redact::redacted,
    runs::{advance, read_run},
    steps,
    trials::{Tally, read_trial},
};

/// How many of a round's flags a trial lists. The round itself has them all.
const FLAGS_A_ROUND: usize = 20;

/// The trial was paused, cancelled, deleted or given to another worker.
#[derive(Debug, thiserror::Error)]
#[error("the lease on the trial has ended")]
pub struct LeaseLost;

/// The right to play one trial.
pub struct Lease {
    pub(crate) store: Store,
    key: i64,
    number: i64,
    pub run: Run,
    /// As it stood when it was leased.
    pub trial: Trial,
    pub task: Task,
    /// How often the endpoint has interrupted this trial.
    pub outages: u32,
}

/// How a lease ends.
pub enum Release {
    Ended(Outcome),
    /// A fault of ours: the trial is tried again after a wait.
    Retry(Duration),
    /// The endpoint failed, and the run pauses.
    Pause(Pause),
    /// Nobody is at fault, and the trial goes back in the queue.
    Requeue,
}

impl Lease {
    pub(crate) async fn take(
        store: &Store,
        db: &mut SqliteConnection,
        key: i64,
        worker: &WorkerId,
    ) -> Result<Self> {
        let update = query(
            "UPDATE trials SET worker = ?, lease = lease + 1 WHERE key = ?
             RETURNING *, (SELECT task FROM tasks WHERE tasks.key = trials.task) AS definition",
        );
        let row = update.bind(&worker.0).bind(key).fetch_one(&mut *db).await?;
        let run = query("SELECT * FROM runs WHERE id = ?").bind(row.try_get::<String, _>("run")?);
        Ok(Self {
            store: store.clone(),
            key,
            number: row.try_get("lease")?,
            run: run.try_map(read_run).fetch_one(db).await?,
            task: row.try_get::<Json<_>, _>("definition")?.0,
            outages: row.try_get("outages")?,
            trial: read_trial(row)?,
        })
    }

    /// The check that the trial started under, if it has started.
    pub async fn frozen(&self) -> Result<Option<Frozen>> {
        self.store.frozen(&self.trial.id).await
    }

    /// Ties the trial to a check, so that a later one cannot change its target midway.
    pub async fn freeze(&self, frozen: &Frozen) -> Result<()> {
        let digest = self.put_json(frozen).await?;
        let mut tally = Tally { version: Some(frozen.version(&self.task)), ..Tally::default() };
        tally.progress.target = frozen.target.len() as u32;
        let mut write = self.write().await?;
        let update = query("UPDATE trials SET frozen = ?, tally = ? WHERE key = ?");
        update.bind(&digest.0[..]).bind(Json(tally)).bind(self.key).execute(&mut *write.tx).await?;
        Ok(write.tx.commit().await?)
    }

    pub async fn record(&self, round: u32, role: Role, event: &Event) -> Result<()> {
        let mut write = self.write().await?;
        write.append(round, role, event).await?;
        Ok(write.tx.commit().await?)
    }

    /// Stores the last of `rounds`, with the step that tells of its newest phase. If the run is
    /// paused, that is the last write of the lease, and the result is [`LeaseLost`].
    pub async fn checkpoint(&self, rounds: &[Round], role: Role, event: &Event) -> Result<()> {
        let Some(round) = rounds.last() else { return Ok(()) };
        let mut write = self.write().await?;
        // A trial that is graded again tests its base after its turn, and steps never go back.
        let reached = write.last_round().await?.max(round.number);
        write.append(reached, role, event).await?;
        let round = Round {
            plan: redacted(&round.plan)?,
            decision: redacted(&round.decision)?,
            answer: redacted(&round.answer)?,
            review: redacted(&round.review)?,
            ..round.clone()
        };
        let upsert = query("INSERT OR REPLACE INTO rounds VALUES (?, ?, ?)");
        upsert.bind(self.key).bind(round.number).bind(Json(round)).execute(&mut *write.tx).await?;
        let tested = || rounds.iter().filter_map(|round| round.ci.as_ref());
        let edits = rounds.iter().filter_map(|round| round.edit.as_ref());
        query(
            "UPDATE trials SET faults = 0, tally = json_set(tally, '$.progress.passing', json(?),
                '$.progress.regressions', json(?), '$.flags', json(?), '$.ms', ?,
                '$.marks', json(?)) WHERE key = ?",
        )
        .bind(Json(Vec::from_iter(tested().map(|ci| ci.passing))))
        .bind(Json(Vec::from_iter(tested().skip(1).map(|ci| ci.regressed.len()))))
        .bind(Json(Vec::from_iter(edits.flat_map(|edit| edit.flags.iter().take(FLAGS_A_ROUND)))))
        .bind(rounds.iter().map(Round::ms).sum::<u64>() as i64)
        .bind(Json((self.run.spec.protocol == Protocol::Interactive).then(|| Marks::of(rounds))))
        .bind(self.key)
        .execute(&mut *write.tx)
        .await?;
        self.commit_checkpoint(write).await
    }

    async fn commit_checkpoint(&self, Write { mut tx, .. }: Write<'_>) -> Result<()> {
        let stop = query(
            "UPDATE trials SET worker = NULL
             WHERE key = ? AND (SELECT status FROM runs WHERE id = run) = 'paused'",
        );
        let stopped = stop.bind(self.key).execute(&mut *tx).await?.rows_affected() > 0;
        if stopped {
            advance(&mut tx, &self.run.id).await?;
        }
        tx.commit().await?;
        if stopped { Err(LeaseLost.into()) } else { Ok(()) }
    }

    /// Ends the lease, with a last step that says why.
    pub async fn release(&self, release: Release, event: &Event) -> Result<()> {
        let mut write = self.write().await?;
        let round = write.last_round().await?;
        write.append(round, Role::Harness, event).await?;
        let db = &mut *write.tx;
        query("UPDATE trials SET worker = NULL WHERE key = ?")
            .bind(self.key)
            .execute(&mut *db)
            .await?;
        match release {
            Release::Ended(outcome) => {
                let update = query("UPDATE trials SET outcome = ? WHERE key = ?");
                update.bind(Json(redacted(&outcome)?)).bind(self.key).execute(&mut *db).await?;
            }
            Release::Retry(wait) => {
                query("UPDATE trials SET faults = faults + 1, not_before = ? WHERE key = ?")
                    .bind(now() + wait.as_millis() as i64)
                    .bind(self.key)
                    .execute(&mut *db)
                    .await?;
            }
            Release::Pause(pause) => {
                let update = query("UPDATE trials SET outages = outages + 1 WHERE key = ?");
                update.bind(self.key).execute(&mut *db).await?;
                crate::queue::pause(db, &self.run.id, pause).await?;
            }
            Release::Requeue => {}
        }
        advance(db, &self.run.id).await?;
        Ok(write.tx.commit().await?)
    }

    /// How many faults of ours the trial has met since its last checkpoint.
    pub async fn faults(&self) -> Result<u32> {
        let select = sqlx::query_scalar("SELECT faults FROM trials WHERE key = ?");
        Ok(select.bind(self.key).fetch_optional(&self.store.readers).await?.unwrap_or(0))
    }

    /// A transaction in which the lease is known to hold.
    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.write().await?.tx)
    }

    async fn write(&self) -> Result<Write<'_>> {
        let mut tx = self.store.begin().await?;
        let fence = query_as::<_, (i64, Json<Usage>, Option<Json<Usage>>)>(
            "SELECT steps, usage, panel_usage FROM trials
             WHERE key = ? AND lease = ? AND worker IS NOT NULL",
        );
        let held = fence.bind(self.key).bind(self.number).fetch_optional(&mut *tx).await?;
        let (steps, Json(usage), panel) = held.ok_or(LeaseLost)?;
        let (last_step, panel_usage) = ((self.key << 32) + steps, panel.unwrap_or_default().0);
        Ok(Write { tx, trial: &self.trial, last_step, usage, panel_usage })
    }
}

/// A transaction in which the lease is known to hold.
struct Write<'a> {
    tx: Transaction<'static, Sqlite>,
    trial: &'a Trial,
    last_step: i64,
    usage: Usage,
    panel_usage: Usage,
}

impl Write<'_> {
    async fn last_round(&mut self) -> Result<u32> {
        let last = sqlx::query_scalar("SELECT round FROM steps WHERE id = ?").bind(self.last_step);
        Ok(last.fetch_optional(&mut *self.tx).await?.unwrap_or(0))
    }

    async fn append(&mut self, round: u32, role: Role, event: &Event) -> Result<()> {
        steps::insert(&mut self.tx, self.last_step + 1, round, role, event).await?;
        let (update, before) = match role.is_panel() {
            false => {
                ("UPDATE trials SET steps = steps + 1, usage = ? WHERE key = ? >> 32", self.usage)
            }
            true => (
                "UPDATE trials SET steps = steps + 1, panel_usage = ? WHERE key = ? >> 32",
                self.panel_usage,
            ),
        };
        let usage = Json(before + event.usage());
        query(update).bind(usage).bind(self.last_step).execute(&mut *self.tx).await?;
        crate::usage::add(&mut self.tx, &self.trial.run, role, event.usage()).await
    }
}
