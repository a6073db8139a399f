//! Reads results into the store, for the command line and the API alike.

use std::{
    collections::HashSet,
    mem,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;
use domain::{Bulk, Played, Protocol, Run, Suite};
use formats::import::{Damage, Found, FoundRun, Halt, Input, Limits};
use store::{Arrival, Import, OverQuota, Packed, Store, redact};
use tokio::sync::mpsc;

/// Compressed bytes in one write: many trials, and yet too short to hold up a running one.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Options {
    /// `None` is the command line.
    pub submitter: Option<String>,
    /// In bytes, for one who is neither the operator nor an admin.
    pub quota: Option<u64>,
    pub public: bool,
    pub name: Option<String>,
    pub suite: Option<String>,
    pub rounds: Option<u32>,
}

pub struct Outcome {
    /// Each with whether it is new.
    pub runs: Vec<(Run, bool)>,
    pub damaged: Vec<Damage>,
    pub passed_over: usize,
}

/// A submitter's files are read beside everyone's pages, and so in less memory and disk.
const SUBMITTED: Limits = Limits { file_bytes: 64 << 20, unpacked_bytes: 2 << 30 };

/// An error that is [`Halt`] or [`OverQuota`] is the caller's fault. `progress` is told how many
/// pieces have been read.
pub async fn import(
    store: &Store,
    inputs: Vec<Input>,
    options: &Options,
    progress: impl Fn() + Send + Sync + 'static,
) -> Result<Outcome> {
    let quota = options.quota.unwrap_or(u64::MAX);
    let mut import = store.begin_import(options.submitter.as_deref(), quota).await?;
    let limits = options.quota.map_or_else(Limits::default, |_| SUBMITTED);
    let outcome = async {
        let Found { runs, mut damaged, passed_over } =
            read(&mut import, inputs, limits, progress).await?;
        for Damage { file, cause } in &mut damaged {
            (*file, *cause) = (redact(file).into(), redact(cause).into());
        }
        let suites = store.suites().await?;
        let arrivals = runs.into_iter().map(|run| place(run, &suites, options));
        let arrivals = arrivals.collect::<Result<Vec<_>, _>>()?;
        // A built-in suite is added when it is first named.
        let added = arrivals.iter().filter(|it| !it.suite.tasks.is_empty());
        for built_in in added.filter_map(|it| suites::built_in(&it.suite.name)) {
            let suites::Loaded { suite, contents, .. } = built_in?;
            store.put_contents(&contents).await?;
            store.put_suite(&suite).await?;
        }
        let runs = import.add(arrivals, options.public).await?;
        Ok(Outcome { runs, damaged, passed_over })
    };
    let outcome = outcome.await;
    import.clear().await.and(outcome)
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<Halt>() || error.is::<OverQuota>()
}

async fn read(
    import: &mut Import,
    inputs: Vec<Input>,
    limits: Limits,
    progress: impl Fn() + Send + Sync + 'static,
) -> Result<Found> {
    // Room to read on while a write waits for the disk.
    let (full, mut batches) = mpsc::channel(8);
    let reading = tokio::task::spawn_blocking(move || {
        let batch = Mutex::new((0, Vec::<Packed>::new()));
        let stopped = || Halt("the import was stopped".into());
        let keep = |played: &mut Played, bulk: Bulk| {
            if full.is_closed() {
                return Err(stopped().into());
            }
            let packed = store::pack(played, bulk)?;
            progress();
            let mut batch = batch.lock().unwrap_or_else(PoisonError::into_inner);
            batch.0 += packed.bytes();
            batch.1.push(packed);
            if batch.0 >= BATCH_BYTES {
                full.blocking_send(mem::take(&mut *batch).1).map_err(|_| stopped())?;
            }
            Ok(())
        };
        let found = formats::import::read(&inputs, limits, &keep)?;
        let (_, rest) = batch.into_inner().unwrap_or_else(PoisonError::into_inner);
        full.blocking_send(rest).map_err(|_| stopped())?;
        Ok(found)
    });
    while let Some(batch) = batches.recv().await {
        import.stage(batch).await?;
    }
    reading.await?
}

/// A run goes to the suite that was asked for, or that its bundle names, or the smallest that has
/// all its tasks. Failing those it goes to one that has no tasks and a name of our choosing, since
/// a suite's name and tasks are public.
fn place(run: FoundRun, suites: &[Suite], options: &Options) -> Result<Arrival, Halt> {
    let FoundRun { mut spec, suite: own, trials } = run;
    let protocol = spec.protocol;
    let named = |name: &str| suites.iter().find(|suite| suite.name == name);
    let has_all = |suite: &&Suite| {
        let tasks = HashSet::<_>::from_iter(suite.tasks.iter().map(|task| &task.id));
        suite.protocol == protocol && trials.iter().all(|it| tasks.contains(&it.trial.task))
    };
    let fitting = suites.iter().filter(has_all).min_by_key(|suite| suite.tasks.len());
    let is_trusted = options.quota.is_none();
    let own = own.filter(|name| match named(name) {
        Some(suite) => suite.protocol == protocol,
        None => is_trusted && fitting.is_none() && suites::check_name(name).is_ok(),
    });
    if let Some(name) = options.suite.as_ref().filter(|name| named(name).is_none()) {
        return Err(Halt(format!("there is no suite {name:?}")));
    }
    let name = options.suite.clone().or(own).or(fitting.map(|suite| suite.name.clone()));
    spec.suite = name.unwrap_or(spec.suite);
    let suite = match (named(&spec.suite), suites::built_in(&spec.suite)) {
        (Some(suite), _) => Ok(Suite::shelf(&suite.name, suite.protocol)),
        (None, Some(built_in)) => built_in.map(|loaded| loaded.suite),
        (None, None) => Ok(Suite::shelf(&spec.suite, protocol)),
    };
    let suite = suite.ok().filter(|suite| suite.protocol == protocol).ok_or_else(|| {
        Halt(format!(
            "{} is an {protocol} run, and {} is no {protocol} suite",
            spec.name, spec.suite
        ))
    })?;

    if let Some(name) = &options.name {
        spec.name = formats::import::short(name);
    }
    if let Some(rounds) = options.rounds.filter(|_| protocol == Protocol::Evolution) {
        spec.setup.rounds = rounds;
        spec.setup.validate(protocol).map_err(Halt)?;
    }
    Ok(Arrival { spec, suite, trials })
}
