//! A run's trials, and the edits of theirs that were undone.

use std::num::NonZeroUsize;

use domain::{Ending, Flag, Outcome, Protocol, Provenance, Run, Trial, TrialState};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::RunPage;
use crate::{
    format::{self, known, plural},
    pages::{head, interactive, issues::ending_name, number},
    parts::{ROWS, Scroll, Section, Tone, paged, tag},
    paths,
};

/// The page of each table that is shown, counted from 1.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pages {
    page: Option<NonZeroUsize>,
    flags: Option<NonZeroUsize>,
}

impl Pages {
    /// The address of a task's rows on its run's page.
    pub fn of_task(run: &Run, trials: &[Trial], task: &str) -> String {
        let before = trials.iter().filter(|trial| *trial.task < *task).count();
        let pages = Self { page: NonZeroUsize::new(before / size(run) + 1), flags: None };
        format!("{}#task-{}", paths::with(&paths::run(&run.id), pages), paths::encode(task))
    }
}

/// Trials to a page, which keeps a task's replicates together.
fn size(run: &Run) -> usize {
    ROWS.next_multiple_of(run.spec.replicates.max(1) as usize)
}

impl RunPage {
    fn href(&self, pages: Pages, section: &str) -> String {
        format!("{}#{section}", paths::with(&self.choice.at(&paths::run(&self.run.id)), pages))
    }

    pub(super) fn trials(&self, pages: Pages) -> AnyView {
        let spec = &self.run.spec;
        let row = |trial: &Trial| {
            let (progress, href) = (&trial.progress, paths::trial(&trial.id));
            let passing =
                known(progress.passing.first().zip(progress.passing.last()), |(base, now)| {
                    format!("{base} → {now} of {}", progress.target)
                });
            let broken: u32 = progress.regressions.iter().sum();
            let regressions = match (1..).zip(&progress.regressions).find(|(_, count)| **count > 0)
            {
                Some((round, _)) => {
                    view! { <a class="bad" href=paths::round(&trial.id, round)>{broken}</a> }
                        .into_any()
                }
                None => known(progress.regressions.first(), |_| "0".into()).into_any(),
            };
            let own = match spec.protocol {
                Protocol::Evolution => view! {
                    {number(known(trial.metrics(spec, self.choice.gamma.0).evoscore, format::score))}
                    <td>{sparkline(trial, spec.setup.rounds)}</td>
                    {number(passing)}
                    {number(progress.rounds_played().to_string())}
                    <td class="number">{regressions}</td>
                    {number(format::count(trial.steps.into()))}
                }
                .into_any(),
                Protocol::Interactive => interactive::cells(spec, trial),
                Protocol::Issue => view! {
                    <td>{known(trial.ending(), ending_name)}</td>
                    {number(passing)}
                    {number(known(Some(trial.usage.requests).filter(|n| *n > 0 || spec.endpoint.is_some()), format::count))}
                }
                .into_any(),
            };
            let usage = Some(trial.usage).filter(|_| spec.provenance != Provenance::Uploaded);
            view! {
                <tr id=(trial.replicate == 1).then(|| format!("task-{}", paths::encode(&trial.task)))>
                    <th scope="row"><a href=href>{self.label(trial)}</a></th>
                    <td>{outcome(&self.run, trial)}</td>
                    {own}
                    {number(known(usage.and_then(|usage| usage.tokens), |tokens| format::compact(tokens.total())))}
                    {number(known(usage.and_then(|usage| usage.cost), format::dollars))}
                    {number(format::elapsed(trial.ms))}
                </tr>
            }
        };
        let mut trials = Vec::from_iter(&self.trials);
        trials.sort_by_key(|trial| (&trial.task, trial.replicate));
        let (trials, links) = paged("Trials", &trials, size(&self.run), pages.page, |page| {
            self.href(Pages { page, ..pages }, "trials")
        });
        let rows = trials.iter().copied().map(row).collect_view();
        let own: &[_] = match spec.protocol {
            Protocol::Evolution => {
                &["#EvoScore", "By round", "#Tests passing", "#Rounds", "#Regressions", "#Steps"]
            }
            Protocol::Issue => &["The agent", "#Tests passing", "#Replies"],
            Protocol::Interactive => &interactive::COLUMNS,
        };
        let columns = head([&["Task", "Outcome"], own, &["#Tokens", "#Cost", "#Time"]].concat());
        view! {
            <Section id="trials" title="Trials">
                {links}
                <Scroll label="Trials">
                    <table class="trials">
                        {columns}
                        <tbody>{rows}</tbody>
                    </table>
                </Scroll>
            </Section>
        }
        .into_any()
    }

    pub(super) fn flags(&self, pages: Pages) -> Option<AnyView> {
        let flags =
            self.trials.iter().flat_map(|trial| trial.flags.iter().map(move |flag| (trial, flag)));
        let flags = Vec::from_iter(flags);
        let (flags, links) = paged("Flags", &flags, ROWS, pages.flags, |flags| {
            self.href(Pages { flags, ..pages }, "flags")
        });
        let rows = Vec::from_iter(flags.iter().map(|&(trial, Flag { round, kind, path })| {
            let place = match self.run.spec.protocol {
                Protocol::Evolution => format!("{}, round {round}", self.label(trial)),
                Protocol::Issue => self.label(trial),
                Protocol::Interactive => format!("{}, turn {round}", self.label(trial)),
            };
            view! {
                <tr>
                    <th scope="row"><a href=paths::round(&trial.id, *round)>{place}</a></th>
                    <td>{kind.to_string()}</td>
                    <td><code>{path.clone()}</code></td>
                </tr>
            }
        }));
        let about = "These edits could have let the agent mark its own work. They were undone before grading.";
        (!rows.is_empty()).then(|| {
            view! {
                <Section id="flags" title="Integrity flags" about>
                    {links}
                    <Scroll label="Integrity flags">
                        <table>{head(["Where", "The agent", "File"])}<tbody>{rows}</tbody></table>
                    </Scroll>
                </Section>
            }
            .into_any()
        })
    }
}

pub(crate) fn outcome(run: &Run, trial: &Trial) -> AnyView {
    let (open, issue) = (run.state.is_open(), run.spec.protocol == Protocol::Issue);
    match &trial.state {
        TrialState::Queued => tag(Tone::Plain, if open { "queued" } else { "not finished" }),
        TrialState::Running | TrialState::Ended(Outcome::Scored { .. })
            if run.spec.protocol == Protocol::Interactive =>
        {
            interactive::outcome(trial)
        }
        TrialState::Running => match trial.progress.passing.len() {
            0 => tag(Tone::Info, "preparing"),
            _ if issue => tag(Tone::Info, "working"),
            round => tag(Tone::Info, format!("in round {round}")),
        },
        TrialState::Ended(Outcome::Scored { .. }) if issue => match trial.stated {
            _ if trial.is_resolved() => tag(Tone::Good, "resolved"),
            Some(score) if score > 0.0 => tag(Tone::Plain, format!("scored {}", format::score(score))),
            _ => tag(Tone::Plain, "not resolved"),
        },
        TrialState::Ended(Outcome::Scored { reason }) => match reason {
            Ending::Solved => tag(Tone::Good, "solved"),
            Ending::Rounds => tag(Tone::Plain, "out of rounds"),
            _ => tag(Tone::Warn, reason.to_string()),
        },
        TrialState::Ended(Outcome::Unscored { fault, cause }) => view! {
            <details id=format!("fault-{}", trial.id)>
                <summary>{if *fault == domain::Part::Source { tag(Tone::Warn, "unscored") } else { tag(Tone::Bad, format!("unscored: {fault}")) }}</summary>
                <pre>{cause.clone()}</pre>
            </details>
        }
        .into_any(),
    }
}

/// A column for each round played: up for tests gained, down for tests lost.
fn sparkline(trial: &Trial, rounds: u32) -> AnyView {
    let fell = trial.progress.passing.windows(2).map(|pair| u32::from(pair[1] < pair[0]));
    let broken = trial.progress.broken().zip(fell).map(|(broken, fell)| broken.unwrap_or(fell));
    let changes = trial.progress.changes().zip(broken);
    let (mut clean, mut regressed) = (String::new(), String::new());
    for (round, (change, regressions)) in changes.enumerate() {
        let height = if change < 0.0 { 4.0 } else { -1.0 - change * 14.0 };
        *(if regressions > 0 { &mut regressed } else { &mut clean }) +=
            &format!("M{round}.5 15v{height:.1}");
    }
    let label = format!(
        "Normalized change over {}",
        plural(trial.progress.rounds_played() as usize, "round")
    );
    view! {
        <svg class="sparkline" viewBox=format!("0 0 {rounds} 19") preserveAspectRatio="none" role="img" aria-label=label>
            <path d=clean />
            <path class="bad" d=regressed />
        </svg>
    }
    .into_any()
}
