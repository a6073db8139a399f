//! Starting or resuming a run, and waiting for it.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use domain::{Aci, Agent, Pause, Run, RunId, RunState, Window};
use store::Keys;

use super::{
    Capacity, Context, INTERRUPTED,
    endpoint::{ModelOptions, key},
    interrupted,
    progress::{Bars, say},
};
use crate::{
    request::{Draft, RunOptions},
    worker::{Worker, probe},
};

#[derive(Args)]
pub struct Start {
    /// The row's name [default: the model's, with what is unusual about its agent]
    #[arg(long)]
    name: Option<String>,
    /// Show the run on the site
    #[arg(long)]
    public: bool,
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    aci: AciOptions,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Ablations of the aci agent")]
struct AciOptions {
    /// The lines that the viewer shows, or the whole file [default: 100]
    #[arg(long, value_name = "N|all")]
    window: Option<Window>,
    /// Keep an edit that adds a syntax error
    #[arg(long)]
    no_edit_guard: bool,
    /// Offer no search tools
    #[arg(long)]
    no_search: bool,
    /// Keep every old result in the conversation
    #[arg(long)]
    no_collapse: bool,
}

impl AciOptions {
    fn of(&self, agent: Agent) -> Result<Option<Aci>> {
        let aci = Aci {
            window: self.window.unwrap_or(Aci::default().window),
            edit_guard: !self.no_edit_guard,
            search: !self.no_search,
            collapse: !self.no_collapse,
        };
        ensure!(
            agent == Agent::Aci || (self.window.is_none() && aci == Aci::default()),
            "--window, --no-edit-guard, --no-search and --no-collapse are for aci, not {agent}"
        );
        Ok((agent == Agent::Aci).then_some(aci))
    }
}

impl Start {
    pub(super) async fn execute(self, context: &Context) -> Result<ExitCode> {
        let (store, suite) = (&context.store, context.suite(&self.run.suite).await?);
        let (model, architect) = self.model.describe()?;
        let mut draft = self.run.draft(store, &suite, model, architect).await?;
        draft.spec.aci = self.aci.of(draft.spec.agent)?;
        draft.spec.panel = context.settings.panel(store, suite.protocol).await?;
        let worker = context.worker(&self.capacity).await?;
        draft.connect(&llm::Reach::Anywhere).await?.iter().for_each(|note| say(note));
        let (Draft { mut spec, tasks, keys }, public) = (draft, self.public);
        spec.name = self.name.unwrap_or_else(|| spec.default_name());

        // The same command again carries on where it stopped, so nothing is paid for twice.
        for run in store.open_runs().await? {
            if (&run.spec, run.public) == (&spec, public)
                && store.has_tasks(&run.id, &tasks).await?
                && store.reserve(&run.id, &worker.presence.id).await?
            {
                say(&format!("Resuming {0}. To start anew, first: longhaul cancel {0}", run.id));
                store.replace_keys(&run.id, &keys).await?;
                store.resume(&run.id).await?;
                return follow(context, &worker, &run).await;
            }
        }
        let run = store.create_run(spec, &tasks, &keys, public, Some(&worker.presence.id)).await?;
        follow(context, &worker, &run).await
    }
}

#[derive(Args)]
pub struct Resume {
    run: RunId,
    /// Replace the stored key with the one in this environment variable
    #[arg(long, value_name = "VAR")]
    api_key_env: Option<String>,
    /// Replace the architect's, where it has a model of its own
    #[arg(long, value_name = "VAR")]
    architect_api_key_env: Option<String>,
    #[command(flatten)]
    capacity: Capacity,
}

impl Resume {
    pub(super) async fn execute(self, context: &Context) -> Result<ExitCode> {
        let (store, run) = (&context.store, context.own_run(&self.run).await?);
        let worker = context.worker(&self.capacity).await?;
        reserve(context, &worker, &run).await?;
        let new =
            Keys { endpoint: key(self.api_key_env)?, architect: key(self.architect_api_key_env)? };
        let keys = store.keys_with(&run.id, new).await?;
        probe(&worker.settings, &run, &keys).await.context("the run stays as it is")?;
        store.replace_keys(&run.id, &keys).await?;
        store.resume(&run.id).await?;
        follow(context, &worker, &run).await
    }
}

pub(super) async fn reserve(context: &Context, worker: &Worker, run: &Run) -> Result<()> {
    let reserved = context.store.reserve(&run.id, &worker.presence.id).await?;
    ensure!(reserved, "another `longhaul` command is working on {}", run.id);
    Ok(())
}

/// Works on a run until it ends or needs a person. Succeeds only if every trial is scored.
pub(super) async fn follow(
    context: &Context,
    worker: &Arc<Worker>,
    Run { id, spec, .. }: &Run,
) -> Result<ExitCode> {
    let (store, interrupted) = (&context.store, interrupted()?);
    let watch = async {
        let title = format!("Run {id}: {} on {}", spec.name, spec.suite);
        let mut bars = Bars::new(&title, store.trials(id).await?.len());
        loop {
            let (state, trials) = (context.run(id).await?.state, store.trials(id).await?);
            let waiting = match &state {
                RunState::Paused(pause) => Some(pause.to_string()),
                _ => worker.waiting(),
            };
            bars.show(store, &trials, spec, waiting).await?;
            // Other trials may be in the middle of a phase that is paid for.
            let playing = trials.iter().any(|trial| trial.state == domain::TrialState::Running);
            match state {
                RunState::Queued
                | RunState::Running
                | RunState::Paused(Pause::Outage(_) | Pause::SpendingCap) => {}
                RunState::Paused(_) if playing => {}
                _ => return anyhow::Ok(()),
            }
            tokio::time::sleep(Duration::from_millis(50 + trials.len() as u64 / 4)).await;
        }
    };
    let until = async {
        tokio::select! {
            watched = watch => watched.map(|()| false),
            // Paused, or a server on this data folder would go on spending.
            () = interrupted => store.halt(id, &RunState::Paused(Pause::Requested)).await,
        }
    };
    let was_interrupted = worker.work(Some(id), worker.settings.workers.get(), until).await?;
    warn(context, &spec.suite, &store.trials(id).await?).await?;
    let coverage = context.show(id, 1.0).await?.coverage;
    Ok(match coverage.scored > 0 && coverage.scored == coverage.total {
        true => ExitCode::SUCCESS,
        false if was_interrupted => INTERRUPTED.into(),
        false => ExitCode::FAILURE,
    })
}

/// Says what the checks of the tasks that were played give reason to doubt.
async fn warn(context: &Context, suite: &str, trials: &[domain::Trial]) -> Result<()> {
    let Some(suite) = context.store.suite(suite).await? else { return Ok(()) };
    for (task, check) in suite.tasks.iter().zip(context.store.suite_status(&suite).await?.checks) {
        if let Some(warning) = check.and_then(|check| task.warning(&check))
            && trials.iter().any(|trial| trial.task == task.id)
        {
            say(&format!("{}: {warning}", task.id));
        }
    }
    Ok(())
}
