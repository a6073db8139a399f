//! `import` and `export`.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    pin::pin,
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail, ensure};
use app::format::{headline, known, plural};
use clap::Args;
use domain::{Format, RunId, RunView, TrialId};
use formats::import::{Damage, Input};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{Context, INTERRUPTED, interrupted, print::table, progress::say};
use crate::{
    export::Secrets,
    import::{Options, Outcome, import},
};

#[derive(Args)]
pub struct Import {
    /// Files, folders or archives, in any of the formats that are read
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the runs on the site, apart from measured runs
    #[arg(long)]
    public: bool,
    /// The row's name [default: the model's or the folder's, with the agent]
    #[arg(long)]
    name: Option<String>,
    /// The suite to show them on [default: one that has their tasks, or one for their format]
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// How many rounds a SWE-CI experiment allowed [default: as many as its unsolved tasks played]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
}

impl Import {
    pub(super) async fn execute(self, context: &Context) -> Result<ExitCode> {
        let Self { paths, public, name, suite, rounds } = self;
        let input = |path: &PathBuf| {
            let path =
                path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
            Ok(Input { shown: path.clone(), path })
        };
        let inputs = paths.iter().map(input).collect::<Result<_>>()?;
        if let Some(name) = &suite {
            context.suite(name).await?;
        }
        let options = Options { public, name, suite, rounds, ..Options::default() };
        let bar =
            ProgressBar::no_length().with_style(ProgressStyle::with_template("{human_pos} read")?);
        let count = bar.clone();
        let outcome = tokio::select! {
            outcome = import(&context.store, inputs, &options, move || count.inc(1)) => outcome,
            () = interrupted()? => return Ok(INTERRUPTED.into()),
        };
        bar.finish_and_clear();
        let Outcome { runs, damaged, passed_over } = outcome?;
        if let ([], [Damage { file, cause }]) = (&runs[..], &damaged[..]) {
            bail!("nothing was imported: {cause}, in {file}");
        }
        for Damage { file, cause } in &damaged {
            say(&format!("Damaged: {file}: {cause}"));
        }
        if passed_over > 0 {
            say(&format!(
                "Passed over, as links or in no known format: {}",
                plural(passed_over, "file")
            ));
        }
        ensure!(!runs.is_empty(), "nothing was imported. {}", app::pages::import::FORMATS);

        let (mut views, mut rows) = (Vec::new(), Vec::new());
        for (run, new) in runs {
            let trials = context.store.trials(&run.id).await?;
            let view = RunView::new(run, trials, 1.0);
            let RunView { run, coverage, metrics, .. } = &view;
            rows.push([
                run.id.to_string(),
                run.spec.name.clone(),
                run.spec.suite.clone(),
                format!("{}/{}", coverage.scored, coverage.total),
                known(metrics.headline(), |value| headline(run.spec.protocol, value)),
                if run.public { "public" } else { "private" }.into(),
                if new { "new" } else { "imported before" }.into(),
            ]);
            views.push(view);
        }
        context.print(&views, || {
            let next = match views.iter().all(|view| view.run.public) {
                true => "To see them: longhaul serve",
                false => "To show one on the site: longhaul publish RUN",
            };
            let header = ["Run", "Name", "Suite", "Scored", "Score", "Shown", "State"];
            format!("{}\n\n{next}", table(header, rows))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct Export {
    run: RunId,
    /// atif, predictions, swe-ci, csv or bundle
    #[arg(long, value_parser = format)]
    format: Format,
    /// Only this trial, as one file
    #[arg(long, value_name = "ID")]
    trial: Option<TrialId>,
    /// [default: standard output; with --json, or for an archive on a terminal, a file named by the
    /// run]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Give predictions exactly as they were graded, with whatever looks like a secret
    #[arg(long)]
    keep_secrets: bool,
}

fn format(text: &str) -> Result<Format, String> {
    let all = || Format::ALL.map(|format| format.to_string()).join(", ");
    text.trim().parse().map_err(|_| format!("give one of {}", all()))
}

impl Export {
    pub(super) async fn execute(self, context: &Context) -> Result<()> {
        let fits = self.format == Format::Predictions || !self.keep_secrets;
        ensure!(fits, "--keep-secrets is for predictions");
        let (run, mut trials) =
            (context.run(&self.run).await?, context.store.trials(&self.run).await?);
        let export =
            formats::export::Export::new(self.format, run, trials.len(), self.trial.is_some())?;
        if let Some(id) = &self.trial {
            trials.retain(|trial| trial.id == *id);
            ensure!(!trials.is_empty(), "run {} has no trial {id}", self.run);
        }
        let id = self.trial.map_or(self.run.0, |trial| trial.0);
        let needs_file = context.json || export.is_archive() && io::stdout().is_terminal();
        let out = self.out.or(needs_file.then(|| format!("{id}{}", export.ending().0).into()));
        let secrets = if self.keep_secrets { Secrets::All } else { Secrets::OfRepository };
        let parts = crate::export::stream(context.store.clone(), export, trials, secrets);
        let write = async |to: &mut dyn Write| {
            let mut parts = pin!(parts);
            while let Some(part) = parts.try_next().await? {
                to.write_all(&part)?;
            }
            anyhow::Ok(to.flush()?)
        };
        let Some(out) = out else {
            let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
            return match write(&mut io::stdout()).await {
                Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
                written => written,
            };
        };
        // A file that is there stays whole until the new one is.
        let cannot = || format!("cannot write {}", out.display());
        ensure!(!out.exists() || out.is_file(), "{} is there, and is no plain file", out.display());
        let mut file = store::beside(&out).with_context(cannot)?;
        write(file.as_file_mut()).await?;
        file.persist(&out).map_err(io::Error::from).with_context(cannot)?;
        context.print(&json!({ "file": out }), || format!("Wrote {}", out.display()))
    }
}
