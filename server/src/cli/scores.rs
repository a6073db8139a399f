//! Runs and boards, as tables.

use anyhow::Result;
use app::format::{compact, dollars, duration, headline, known, percent, range, score};
use domain::{Board, Entrant, Metrics, Protocol, RunId, RunState, RunView, Standing, TrialView};
use serde_json::json;

use super::{
    Context,
    print::{status, table},
};

impl Context {
    pub(super) async fn show(&self, id: &RunId, gamma: f64) -> Result<RunView> {
        let view = RunView::new(self.run(id).await?, self.store.trials(id).await?, gamma);
        self.print(&view, || describe(&view))?;
        Ok(view)
    }

    pub(super) async fn board(&self, suite: &str, gamma: f64) -> Result<()> {
        let suite = self.suite(suite).await?;
        let version = self.store.suite_status(&suite).await?.version;
        let board = Board::new(self.store.board(&suite.name).await?, version, suite.setup);
        let (mut text, mut groups) = (Vec::new(), Vec::new());
        for group in &board.groups {
            let rows = group.rows(gamma).into_iter().map(|(run, standing)| (run, Some(standing)));
            let (lines, runs) = section(rows, suite.protocol, gamma);
            let (version, setup) = (group.version, group.setup);
            let (short, key, rounds) = (version.short(), group.key(), setup.rounds);
            let weighing = match suite.protocol {
                Protocol::Evolution => format!(", {rounds} rounds, γ = {gamma}"),
                Protocol::Issue => String::new(),
            };
            text.push(format!("Version {short}, setup {key}{weighing}\n{lines}"));
            groups.push(json!({"version": version, "setup": setup, "runs": runs}));
        }
        let apart =
            [("Not ranked", &board.unranked), ("Uploaded patches, not ranked", &board.uploaded)];
        let [unranked, uploaded] = apart.map(|(title, runs)| {
            let (lines, runs) = section(runs.iter().map(|run| (run, None)), suite.protocol, gamma);
            text.extend((!runs.is_empty()).then(|| format!("{title}\n{lines}")));
            runs
        });
        let all = json!({
            "suite": suite.name, "gamma": gamma, "groups": groups, "unranked": unranked,
            "uploaded": uploaded,
        });
        self.print(&all, || match text.is_empty() {
            true => {
                format!("No runs yet. Try: longhaul run --suite {} --agent oracle", suite.name)
            }
            false => text.join("\n\n"),
        })
    }
}

fn section<'a>(
    rows: impl Iterator<Item = (&'a Entrant, Option<Standing>)>,
    protocol: Protocol,
    gamma: f64,
) -> (String, Vec<serde_json::Value>) {
    let row = |(Entrant { run, summary }, standing): (&Entrant, Option<Standing>)| {
        let (metrics, coverage) = (summary.metrics(gamma), summary.coverage);
        let rank = standing.and_then(|standing| standing.rank);
        let interval = summary.version.and(summary.bounds(gamma));
        let cells = [
            rank.map(|rank| rank.to_string()).unwrap_or_default(),
            run.id.to_string(),
            format!("{}{}", run.spec.name, if run.public { "" } else { " (private)" }),
            known(metrics.headline(), |value| headline(protocol, value)),
            known(interval, |bounds| range(protocol, bounds)),
            known(metrics.zero_regression, percent),
            known(metrics.solved, percent),
            known(summary.usage.cost, dollars),
            format!("{}/{}", coverage.scored, coverage.total),
        ];
        let value = json!({
            "id": run.id, "name": run.spec.name, "agent": run.spec.agent, "public": run.public,
            "rank": rank, "metrics": metrics, "interval": interval, "coverage": coverage,
            "usage": summary.usage, "flags": summary.flags, "provenance": run.spec.provenance,
        });
        (cells, value)
    };
    let (cells, values): (Vec<_>, _) = rows.map(row).unzip();
    let [metric, regression, solved] = match protocol {
        Protocol::Evolution => ["EvoScore", "No regression", "Solved"],
        Protocol::Issue => ["Resolved", "", ""],
    };
    let header = ["Rank", "Run", "Name", metric, "95%", regression, solved, "Cost", "Scored"];
    (table(header, cells), values)
}

fn describe(view: &RunView) -> String {
    let RunView { run, gamma, coverage, usage, .. } = view;
    let Metrics { evoscore, zero_regression, zero_regression_by_count, solved, resolved } =
        view.metrics;
    let row = |TrialView { trial, metrics }: &TrialView| {
        let regressions: u32 = trial.progress.regressions.iter().sum();
        [
            trial.id.to_string(),
            trial.task.clone(),
            known(metrics.evoscore, score),
            regressions.to_string(),
            trial.flags.len().to_string(),
            format!("{:.100}", status(trial).lines().next().unwrap_or_default()),
        ]
    };
    let (metric, scores) = match run.spec.protocol {
        Protocol::Evolution => (
            "EvoScore",
            format!(
                "\nEvoScore {} at γ = {gamma}, zero regression {} ({} by count), solved {}",
                known(evoscore, score),
                known(zero_regression, percent),
                known(zero_regression_by_count, percent),
                known(solved, percent),
            ),
        ),
        Protocol::Issue => ("", format!("\nResolved {}", known(resolved, percent))),
    };
    let header = ["Trial", "Task", metric, "Regressions", "Flags", "State"];
    let id = &run.id;
    let mut lines = vec![
        format!("Run {id}: {} on {}, {}\n", run.spec.name, run.spec.suite, run.state),
        table(header, view.trials.iter().map(row)),
        scores,
        format!(
            "Scored {} of {}, tokens {}, cost {}, retries {}, time {}",
            coverage.scored,
            coverage.total,
            known(usage.tokens, |tokens| compact(tokens.total())),
            known(usage.cost, dollars),
            usage.retries,
            duration(view.ms),
        ),
    ];
    match &run.state {
        RunState::Paused(why) => {
            lines.push(format!("Stopped, since {why}\nNext: longhaul resume {id}"))
        }
        _ if coverage.unscored > 0 => lines.push(format!("To try again: longhaul resume {id}")),
        _ if !run.public => lines.push(format!("To show it on the site: longhaul publish {id}")),
        _ => {}
    }
    lines.join("\n")
}
