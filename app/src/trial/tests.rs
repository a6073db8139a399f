//! A round's tests: every outcome, and the evidence on one.

use std::collections::{BTreeSet, HashSet};

use domain::{Ci, Report, Search, Step, TestOutcome};
use leptos::prelude::*;

use super::{
    DiffPage, Place, Record, diff,
    step::window,
    steps::{rows, select},
};
use crate::{
    format::{count, plural},
    parts::{Empty, Section, Tone, tag},
    paths,
};

const PAGE: usize = 200;
const TRACEBACK: usize = 100_000;

pub struct Results {
    pub ci: Ci,
    pub report: Report,
    pub target: BTreeSet<String>,
}

/// What may explain one test's outcome in one round.
pub struct Evidence {
    pub test: String,
    pub outcome: Option<TestOutcome>,
    pub traceback: Option<String>,
    /// The test left no traceback, and what the runner printed stands in for it.
    pub is_log: bool,
    pub edits: Vec<Step>,
    pub more_edits: bool,
    pub diff: DiffPage,
}

fn outcome_tag(outcome: Option<TestOutcome>) -> AnyView {
    let tone = match outcome {
        Some(TestOutcome::Passed) => Tone::Good,
        Some(TestOutcome::Failed | TestOutcome::Error) | None => Tone::Bad,
        Some(_) => Tone::Plain,
    };
    tag(tone, outcome.map_or("did not run".into(), |outcome| outcome.to_string()))
}

pub(super) fn panel(
    record: &Record,
    round: u32,
    place: &Place,
    results: Option<Results>,
) -> AnyView {
    let trial = &record.trial.id;
    let Some(Results { ci, report, target }) = results else {
        let why = match record.run.spec.imported {
            Some(_) => "The imported files do not give each test's result.",
            None => "The tests have not run.",
        };
        return view! { <Empty title="No results"><p>{why}</p></Empty> }.into_any();
    };
    let [broken, fixed] = [&ci.regressed, &ci.fixed].map(HashSet::<&String>::from_iter);
    let (search, outcome) = (place.search(), |test: &str| report.outcomes.get(test).copied());
    let mut tests = Vec::from_iter(BTreeSet::from_iter(report.outcomes.keys().chain(&target)));
    tests.retain(|test| {
        search.matches(test) && place.outcome.is_none_or(|o| outcome(test) == Some(o))
    });
    let passing = report.passing(&target);
    tests.sort_by_key(|test| {
        // One failing target is why an issue is not resolved.
        let decides = record.is_issue() && target.contains(*test) && !passing.contains(*test);
        (
            !broken.contains(test),
            !decides,
            !fixed.contains(test),
            outcome(test) == Some(TestOutcome::Passed),
        )
    });
    let from = place.from.unwrap_or(0).min(tests.len());
    let row = |test: &&String| {
        let change = match () {
            () if broken.contains(test) => Some(tag(Tone::Bad, "broken")),
            () if fixed.contains(test) => Some(tag(Tone::Good, "fixed")),
            () if report.excused.contains(*test) => Some(tag(Tone::Good, "counts as passing")),
            () => (!target.contains(*test)).then(|| tag(Tone::Plain, "not a target")),
        };
        let link = view! { <a href=Place::test(round, test).href(trial)>{test.to_string()}</a> };
        view! { <div class="test">{link}<span>{change}</span><span>{outcome_tag(outcome(test))}</span></div> }
    };
    let rest = (tests.len() - from).saturating_sub(PAGE);
    let next = (rest > 0).then(|| {
        let href = Place { from: Some(from + PAGE), ..place.clone() }.href(trial);
        view! { <a class="more" rel="next" href=href>{plural(rest, "more test")}</a> }
    });
    let outcomes = BTreeSet::from_iter(report.outcomes.values().chain(&place.outcome));
    let outcomes = outcomes.into_iter().map(TestOutcome::to_string);
    view! {
        <form class="cluster step-filters" role="search" action=paths::trial(trial)>
            <input type="hidden" name="round" value=round />
            <input type="hidden" name="tab" value="tests" />
            <input type="search" name="q" value=place.q.clone() maxlength=Search::MAX_CHARACTERS placeholder="Search the tests" aria-label="Search the tests" />
            {select("outcome", "Every outcome", outcomes, place.outcome.map(|outcome| outcome.to_string()))}
            <button>"Search"</button>
        </form>
        <div class="card tests">
            {tests.iter().skip(from).take(PAGE).map(row).collect_view()}
            {tests.is_empty().then(|| view! { <Empty title="No tests"><p>"None passes these filters."</p></Empty> })}
            {next}
        </div>
        <p class="keys">{format!("{}, of which {} are targets.", plural(tests.len(), "test"), count(tests.iter().filter(|test| target.contains(**test)).count() as u64))}</p>
    }
    .into_any()
}

pub(super) fn evidence(record: &Record, round: u32, place: &Place, evidence: Evidence) -> AnyView {
    let trial = &record.trial.id;
    let Evidence { test, outcome, traceback, is_log, edits, more_edits, diff } = evidence;
    // The error is at the end.
    let traceback = traceback.map(|text| {
        let shown = window(&text, text.len().saturating_sub(TRACEBACK), usize::MAX);
        // Pytest starts the lines of an error with an E.
        let lines = text[shown].split_inclusive('\n').map(|line| match line.starts_with("E ") {
            true => view! { <span class="bad">{line.to_owned()}</span> }.into_any(),
            false => line.to_owned().into_any(),
        });
        view! { <pre class="traceback">{lines.collect_view()}</pre> }
    });
    let log = if traceback.is_some() { " This is the log of the whole test run." } else { "" };
    let silent =
        is_log.then(|| view! { <p class="muted">{format!("It left no traceback.{log}")}</p> });
    let all = Place::tab(round, super::Tab::Steps).href(trial);
    let more =
        more_edits.then(|| view! { <a class="more" href=all>"There are more among the steps"</a> });
    let jump = (!edits.is_empty()).then(|| view! { <a href="#edits">"Go to the edit steps"</a> });
    let edits = (!edits.is_empty()).then(|| {
        let rows = rows(record.run.spec.protocol, trial, place, &edits);
        view! {
            <Section id="edits" title="Edit steps" about="The programmer's edits, and its commands that name a changed file.">
                <div class="card steps">{rows}{more}</div>
            </Section>
        }
    });
    let diff = diff::panel(trial, Some(round), place, diff);
    view! {
        <section class="card padded stack" id="traceback">
            <h3 class="cluster"><code>{test}</code>{outcome_tag(outcome)}</h3>
            {silent}
            {traceback}
            {jump}
        </section>
        <Section id="diff" title="Diff" about="Files that the traceback names come first.">{diff}</Section>
        {edits}
    }
    .into_any()
}
