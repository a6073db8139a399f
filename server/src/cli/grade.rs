//! Grading with no model.

use std::{fs::File, io::Read, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use domain::{Protocol, RunId, RunState};
use formats::MAX_PREDICTIONS_BYTES;
use store::{Admission, Submitted};

use super::{
    Capacity, Context,
    run::{follow, reserve},
};
use crate::{panel::Chair, request::Draft};

#[derive(Args)]
pub struct Grade {
    /// JSON Lines, an array, or an object keyed by instance id
    predictions: PathBuf,
    /// An issue suite, from `suite list`
    #[arg(long, value_name = "NAME")]
    suite: String,
    /// The row's name [default: the model that the file names]
    #[arg(long)]
    name: Option<String>,
    /// Show the run on the site, apart from measured runs
    #[arg(long)]
    public: bool,
    #[command(flatten)]
    capacity: Capacity,
}

impl Grade {
    pub(super) async fn execute(self, context: &Context) -> Result<ExitCode> {
        let (store, suite) = (&context.store, context.suite(&self.suite).await?);
        let read = || {
            let (file, mut bytes) = (File::open(&self.predictions)?, Vec::new());
            file.take(MAX_PREDICTIONS_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            formats::predictions(&bytes)
        };
        let predictions =
            read().with_context(|| format!("cannot read {}", self.predictions.display()))?;
        let (Draft { mut spec, tasks, keys }, patches) =
            crate::predictions::draft(&suite, &predictions)?;
        spec.name = self.name.unwrap_or(spec.name);
        let worker = context.worker(&self.capacity).await?;
        // In one write with its patches, without which it could never be scored.
        let submitted = store.submit_run(spec, &tasks, &keys, patches, Admission::default());
        let Submitted::Created(run) = submitted.await? else { bail!("the run was not created") };
        reserve(context, &worker, &run).await?;
        store.set_public(&run.id, self.public).await?;
        follow(context, &worker, &run).await
    }
}

#[derive(Args)]
pub struct Regrade {
    run: RunId,
    #[command(flatten)]
    capacity: Capacity,
}

impl Regrade {
    pub(super) async fn execute(self, context: &Context) -> Result<ExitCode> {
        let (store, run) = (&context.store, context.own_run(&self.run).await?);
        ensure!(
            run.spec.protocol != Protocol::Evolution,
            "only an issue run or an interactive one can be graded again: in evolution, the results steer later rounds"
        );
        ensure!(run.state == RunState::Finished, "run {} is {}, not finished", run.id, run.state);
        let worker = context.worker(&self.capacity).await?;
        reserve(context, &worker, &run).await?;
        match run.spec.protocol {
            Protocol::Interactive => {
                store.rejudge(&run.id, &context.settings.seat(store, Chair::Judge).await?).await?;
            }
            _ => store.regrade(&run.id, &context.suite(&run.spec.suite).await?.tasks).await?,
        }
        follow(context, &worker, &run).await
    }
}
