//! Runs that are not whole: how far they are, and what holds them up.

use domain::{Coverage, Entrant, Protocol, Run, RunState};
use leptos::prelude::*;

use super::{head, number};
use crate::{
    board::at_gamma,
    format::{self, known},
    parts::{Scroll, Section, Tone, notice, tag},
    paths,
};

pub fn state(run: &Run) -> AnyView {
    state_tag(&run.state)
}

pub fn state_tag(state: &RunState) -> AnyView {
    let tone = match state {
        RunState::Running => Tone::Info,
        RunState::AwaitingApproval | RunState::Paused(_) => Tone::Warn,
        RunState::Finished => Tone::Good,
        RunState::Queued | RunState::Cancelled => Tone::Plain,
    };
    tag(tone, state.to_string())
}

pub fn bar(Coverage { scored, unscored, total }: Coverage) -> AnyView {
    view! { <progress value=scored + unscored max=total.max(1) aria-label="Trials that have ended"></progress> }
        .into_any()
}

pub fn coverage(Coverage { scored, total, .. }: Coverage) -> String {
    format!("{scored}/{total}")
}

/// `waiting` is why no worker takes trials.
pub fn waiting_notice(waiting: Option<&str>) -> Option<AnyView> {
    waiting.map(|why| notice(Tone::Warn, format!("Runs are waiting: {why}")))
}

pub fn why_unranked(run: &Run, coverage: Coverage) -> String {
    match (&run.state, &run.spec.only) {
        (RunState::Paused(pause), _) => format!("Paused because {pause}"),
        (RunState::AwaitingApproval, _) => "Waits for an admin's approval".into(),
        (RunState::Queued, _) => "Waits for its turn".into(),
        (RunState::Running, _) => "Still being played".into(),
        (RunState::Cancelled, _) => "Cancelled before it covered the suite".into(),
        _ if run.spec.imported.is_some() => match coverage.unscored {
            0 => "Its files cover only some of its tasks".into(),
            trials => {
                format!("No verdict was read for {}", format::plural(trials as usize, "trial"))
            }
        },
        (RunState::Finished, Some(only)) => {
            format!("Played only {}", format::plural(only.len(), "chosen task"))
        }
        (RunState::Finished, None) if coverage.total == 0 => "Every task was rejected".into(),
        (RunState::Finished, None) => format!(
            "{} left unscored by a fault that was not the model's",
            format::plural(coverage.unscored as usize, "trial")
        ),
    }
}

pub fn open_runs(runs: &[&Entrant], waiting: Option<&str>) -> Option<AnyView> {
    let row = |Entrant { run, summary }: &&Entrant| {
        let paused = matches!(run.state, RunState::Paused(_));
        let why = paused.then(|| why_unranked(run, summary.coverage));
        let partial = run.spec.only.as_ref().map(|only| {
            format!(
                "Plays only {}, so it will take no rank",
                format::plural(only.len(), "chosen task")
            )
        });
        view! {
            <li>
                <a href=paths::run(&run.id)>{run.spec.name.clone()}</a>
                {state(run)}
                <small class="number muted">{coverage(summary.coverage) + " scored"}</small>
                {bar(summary.coverage)}
                {[why, partial].map(|note| note.map(|note| view! { <small class="warn">{note}</small> }))}
            </li>
        }
    };
    (!runs.is_empty()).then(|| {
        view! {
            {waiting_notice(waiting)}
            <div class="card padded open-runs">
                <h2>"In progress " <small class="muted">"A run of the whole suite joins the board when all its trials are scored."</small></h2>
                <ul>{runs.iter().map(row).collect_view()}</ul>
            </div>
        }
        .into_any()
    })
}

pub fn ended_runs(runs: &[&Entrant], protocol: Protocol, gamma: f64) -> Option<AnyView> {
    let row = |Entrant { run, summary }: &&Entrant| {
        view! {
            <tr>
                <th scope="row"><a href=at_gamma(&paths::run(&run.id), gamma)>{run.spec.name.clone()}</a></th>
                {number(coverage(summary.coverage))}
                {number(known(summary.metrics(gamma).headline(), |value| format::headline(protocol, value)))}
                <td>{why_unranked(run, summary.coverage)}</td>
            </tr>
        }
    };
    let rows = runs.iter().rev().map(row).collect_view();
    let (at, so_far) = match protocol {
        Protocol::Evolution => (format!(", at γ = {gamma},"), "#EvoScore so far"),
        Protocol::Issue => (String::new(), "#Resolved so far"),
        Protocol::Interactive => (String::new(), "#pass@1 so far"),
    };
    let about = format!("Their scores{at} cover part of the suite and compare with no other.");
    (!runs.is_empty()).then(|| {
        view! {
            <Section id="unranked" title="Not ranked" about>
                <Scroll label="Runs that do not rank">
                    <table>{head(["Run", "#Trials scored", so_far, "Why"])}<tbody>{rows}</tbody></table>
                </Scroll>
            </Section>
        }
        .into_any()
    })
}
