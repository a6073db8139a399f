//! Whole runs, in and out. An import stores its bulk as it is read, and its runs in one write.

use std::fs;

use anyhow::{Context, Result, ensure};
use domain::{Bulk, Played, Run, RunId, RunSpec, RunState, Suite, Summary, Trial};
use sqlx::{SqliteConnection, query, query_scalar, types::Json};

use crate::{
    Store,
    blobs::{self, Holder},
    now,
    packs::{Packed, redact_contents},
    random_id,
    redact::{Redactor, redacted},
    rows::insert_rows,
    runs::read_run,
    trials::Tally,
};

/// Holds the content of the import under way, until its runs do.
const STAGE: &str = "import";
/// What a run, and each of its trials, costs beyond the rows' JSON.
const OVERHEAD: i64 = 1 << 10;

#[derive(Debug, thiserror::Error)]
#[error("your imports may take up {} MB in all: delete one first", .0 >> 20)]
pub struct OverQuota(u64);

/// A run to add, and the suite to make for it if none has its name.
pub struct Arrival {
    pub spec: RunSpec,
    pub suite: Suite,
    pub trials: Vec<Played>,
}

/// The one import that a data folder has at a time. If it is cut short, the next clears up.
pub struct Import {
    store: Store,
    submitter: Option<String>,
    quota: u64,
    staged: u64,
    _lock: fs::File,
}

impl Store {
    /// `quota` is the bytes that all of the submitter's imports may take up.
    pub async fn begin_import(&self, submitter: Option<&str>, quota: u64) -> Result<Import> {
        let (_lock, submitter) = (self.lock("import").await?, submitter.map(String::from));
        let import = Import { store: self.clone(), submitter, quota, staged: 0, _lock };
        import.clear().await.map(|()| import)
    }

    /// A trial with all that belongs to it, and no secret.
    pub async fn played(&self, trial: Trial) -> Result<(Played, Bulk)> {
        let (mut played, mut bulk) = self.as_graded(trial).await?;
        let redact = move || {
            bulk.contents = redact_contents(&Redactor::default(), &mut played, &bulk.contents)?;
            Ok((redacted(&played)?, bulk))
        };
        tokio::task::spawn_blocking(redact).await?
    }

    /// The same, with its code and reports as they are stored.
    pub async fn as_graded(&self, trial: Trial) -> Result<(Played, Bulk)> {
        let steps = self.steps(&trial.id, 0, trial.steps).await?;
        let (rounds, target) = (self.rounds(&trial.id).await?, self.target(&trial.id).await?);
        let mut played = Played { trial, rounds, ..Played::new("") };
        let digests = played.digests().into_iter().map(|(_, digest)| *digest).collect();
        let mut bulk = Bulk { steps, contents: self.contents(digests).await?, secrets: Vec::new() };
        if let Some(target) = target {
            played.target = Some(bulk.put(serde_json::to_vec(&target)?));
        }
        Ok((played, bulk))
    }
}

impl Import {
    pub async fn stage(&mut self, batch: Vec<Packed>) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let all = Vec::from_iter(batch.into_iter().flat_map(|packed| packed.0));
        let last = query_scalar("SELECT coalesce(max(rowid), 0) FROM blobs");
        let last: i64 = last.fetch_one(&mut *tx).await?;
        blobs::insert(&mut tx, &all, Holder::Run(&RunId(STAGE.into()))).await?;
        let new = query_scalar("SELECT coalesce(sum(length(data)), 0) FROM blobs WHERE rowid > ?");
        let new: i64 = new.bind(last).fetch_one(&mut *tx).await?;
        self.staged += new as u64;
        self.check_quota(&mut tx, self.staged).await?;
        Ok(tx.commit().await?)
    }

    /// Each run, and whether it is new. All are added, or none.
    pub async fn add(&self, arrivals: Vec<Arrival>, public: bool) -> Result<Vec<(Run, bool)>> {
        let (mut tx, mut runs) = (self.store.begin().await?, Vec::<(Run, bool)>::new());
        for Arrival { spec, suite, trials } in arrivals {
            let spec = RunSpec { submitter: self.submitter.clone(), ..redacted(&spec)? };
            let same = query_scalar(
                "SELECT id FROM runs WHERE submitter IS ? AND bytes > 0
                 AND spec ->> '$.imported.digest' = ? AND spec ->> '$.setup.rounds' = ?",
            );
            let digest = spec.imported.as_ref().context("it is no import")?.digest.to_string();
            let known = same.bind(&spec.submitter).bind(digest).bind(spec.setup.rounds);
            let known = known.fetch_optional(&mut *tx).await?;
            let (id, new) = match known {
                Some(id) => (RunId(id), false),
                None => (self.insert(&mut tx, &spec, suite, trials).await?, true),
            };
            let publish = query("UPDATE runs SET public = public OR ? WHERE id = ? RETURNING *");
            let run =
                publish.bind(public).bind(&id.0).try_map(read_run).fetch_one(&mut *tx).await?;
            if runs.iter().all(|(other, _)| other.id != id) {
                runs.push((run, new));
            }
        }
        if runs.iter().any(|(_, new)| *new) {
            self.check_quota(&mut tx, 0).await?;
        }
        tx.commit().await?;
        Ok(runs)
    }

    /// Drops what was staged and is held by no run.
    pub async fn clear(&self) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let clear = query(
            "DELETE FROM blobs WHERE digest IN (
                 SELECT digest FROM holdings AS staged WHERE run = ?1 AND NOT EXISTS (
                     SELECT 1 FROM holdings WHERE digest = staged.digest AND run != ?1));
             DELETE FROM holdings WHERE run = ?1",
        );
        clear.bind(STAGE).execute(&mut *tx).await?;
        tx.commit().await?;
        while self.store.shrink().await? {}
        Ok(())
    }

    async fn check_quota(&self, db: &mut SqliteConnection, more: u64) -> Result<()> {
        let used = query_scalar("SELECT coalesce(sum(bytes), 0) FROM runs WHERE submitter IS ?");
        let used: i64 = used.bind(&self.submitter).fetch_one(db).await?;
        if used as u64 + more > self.quota { Err(OverQuota(self.quota).into()) } else { Ok(()) }
    }

    async fn insert(
        &self,
        db: &mut SqliteConnection,
        spec: &RunSpec,
        suite: Suite,
        mut trials: Vec<Played>,
    ) -> Result<RunId> {
        let insert = query("INSERT OR IGNORE INTO suites (name, suite, shelf) VALUES (?, ?, true)");
        insert.bind(&suite.name).bind(Json(&suite)).execute(&mut *db).await?;
        let id = RunId(random_id::<6>()?);
        let run = query(
            "INSERT INTO runs (id, suite, spec, state, approved, created, keys)
             VALUES (?, ?, ?, ?, true, ?, x'') RETURNING *",
        )
        .bind(&id.0)
        .bind(&spec.suite)
        .bind(Json(spec))
        .bind(Json(RunState::Finished))
        .bind(now())
        .try_map(read_run)
        .fetch_one(&mut *db)
        .await?;
        insert_trials(db, &id, &mut trials).await?;
        let weigh = query(
            "UPDATE runs SET bytes = ?2 + length(spec) + (
                 SELECT coalesce(sum(length(data)), 0) FROM holdings JOIN blobs USING (digest)
                 WHERE run = ?1
             ) + (
                 SELECT coalesce(sum(
                     ?2 + length(tally) + length(outcome) + length(packs)
                     + (SELECT coalesce(sum(length(round)), 0) FROM rounds WHERE trial = key)
                     + (SELECT coalesce(sum(length(activity)), 0) FROM activities WHERE trial = key)
                 ), 0) FROM trials WHERE run = ?1
             ) WHERE id = ?1",
        );
        weigh.bind(&id.0).bind(OVERHEAD).execute(&mut *db).await?;
        let summary = Summary::of(&run, &Vec::from_iter(trials.into_iter().map(|it| it.trial)));
        query("INSERT INTO summaries VALUES (?, ?)")
            .bind(&id.0)
            .bind(Json(summary))
            .execute(db)
            .await?;
        Ok(id)
    }
}

async fn insert_trials(db: &mut SqliteConnection, run: &RunId, all: &mut [Played]) -> Result<()> {
    let (mut digests, mut trials) = (Vec::new(), Vec::new());
    for played in all {
        digests.extend(played.digests().into_iter().map(|(_, digest)| *digest));
        digests.extend(played.packs.iter().map(|pack| pack.digest));
        ensure!(played.trial.outcome().is_some(), "an imported trial has ended");
        trials.push((random_id::<8>()?, &*played));
    }
    blobs::hold(db, &digests, Holder::Run(run)).await?;
    let insert = "INSERT INTO trials (id, run, task, name, replicate, steps, usage, panel_usage,
        tally, frozen, outcome, packs)";
    insert_rows(db, insert, trials.iter().collect(), |mut row, (id, played)| {
        let Played { trial, target, packs, .. } = played;
        let Trial { version, progress, flags, ms, marks, stated, .. } = trial.clone();
        row.push_bind(id).push_bind(&run.0).push("x''").push_bind(&trial.task);
        row.push_bind(trial.replicate).push_bind(trial.steps);
        row.push_bind(Json(trial.usage)).push_bind(Json(trial.panel_usage));
        row.push_bind(Json(Tally { version, progress, flags, ms, marks, stated }));
        row.push_bind(target.map(|digest| digest.0.to_vec()));
        row.push_bind(Json(trial.outcome())).push_bind(Json(packs));
    })
    .await?;
    let first = query_scalar("SELECT coalesce(min(key), 0) FROM trials WHERE run = ?").bind(&run.0);
    let first: i64 = first.fetch_one(&mut *db).await?;
    let (mut rounds, mut activities) = (Vec::new(), Vec::new());
    for (key, (_, played)) in (first..).zip(trials) {
        rounds.extend(played.rounds.iter().map(|round| (key, round)));
        activities.extend(played.activities.iter().map(|(round, it)| (key, *round, it)));
    }
    insert_rows(db, "INSERT INTO rounds", rounds, |mut row, (key, round)| {
        row.push_bind(key).push_bind(round.number).push_bind(Json(round));
    })
    .await?;
    insert_rows(db, "INSERT INTO activities", activities, |mut row, (key, round, activity)| {
        row.push_bind(key).push_bind(round).push_bind(Json(activity));
    })
    .await
}
