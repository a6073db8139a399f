//! Every run against every task, and the state of each task.

use std::{collections::HashSet, num::NonZeroUsize};

use domain::{Brief, Entrant, Group, Protocol, Spread, Task, best_first, evoscore};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Contest, gamma_form, head, number};
use crate::{
    board::{Choice, at_gamma, paint},
    format::{self, known, plural},
    parts::{Heading, ROWS, Scroll, Section, Tone, paged, tag},
    paths,
};

/// Runs to a page of the matrix.
pub const RUNS: usize = 50;

/// The part of the matrix that is shown. Pages count from 1.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Slice {
    /// The page of runs.
    pub page: Option<NonZeroUsize>,
    /// The page of tasks.
    pub tasks: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub repository: String,
}

impl Slice {
    /// The tasks on all its pages. `None` if there is no such page.
    pub fn tasks<'a>(&self, contest: &'a Contest, choice: &Choice) -> Option<Vec<&'a String>> {
        let all = easiest_first(contest, choice, &self.repository);
        let runs = contest.group(choice).map_or(1, |group| group.entrants.len());
        let exists = |page: Option<NonZeroUsize>, pages| page.map_or(1, NonZeroUsize::get) <= pages;
        (exists(self.page, runs.div_ceil(RUNS)) && exists(self.tasks, all.len().div_ceil(ROWS)))
            .then_some(all)
    }

    pub fn href(&self, suite: &str, choice: &Choice) -> String {
        paths::with(&choice.scores().at(&format!("{}/tasks", paths::suite(suite))), self)
    }
}

/// `all` is from [`Slice::tasks`].
pub fn page(contest: &Contest, choice: &Choice, slice: &Slice, all: &[&String]) -> AnyView {
    let Contest { suite, checks, .. } = contest;
    let group = contest.group(choice);
    let protocol = suite.protocol;
    let (shown, pages) = paged("Tasks", all, ROWS, slice.tasks, |tasks| {
        Slice { tasks, ..slice.clone() }.href(&suite.name, choice)
    });
    let row = |(task, check): (&Task, &Option<Brief>)| {
        let (counts, health) = match check {
            Some(Brief::Ready { .. }) if protocol == Protocol::Interactive => {
                (None, tag(Tone::Good, "ready"))
            }
            Some(Brief::Ready { target, base_passing, unstable, .. }) => (
                Some([*target, target.saturating_sub(*base_passing)]),
                stability(*unstable as usize),
            ),
            Some(Brief::Rejected { .. }) => (None, tag(Tone::Bad, "rejected")),
            None => (None, tag(Tone::Plain, "not checked yet")),
        };
        let spread = group.and_then(|group| group.spread(&task.id, choice.gamma.0));
        let href = choice.scores().at(&paths::task(&suite.name, &task.id));
        let counts = (protocol != Protocol::Interactive).then(|| {
            [0, 1].map(|at| number(known(counts, |counts| format::count(counts[at].into()))))
        });
        view! {
            <tr>
                <th scope="row"><a href=href>{task.id.clone()}</a></th>
                {counts}
                <td>{health}</td>
                {number(known(spread, |spread| range(protocol, spread)))}
                {number(known(spread.and_then(|spread| spread.agreement), format::score))}
                <td>{separation(spread)}</td>
            </tr>
        }
    };
    let listed = suite.tasks.iter().zip(checks).filter(|(task, _)| shown.contains(&&task.id));
    let rows = listed.map(row).collect_view();
    let title = match &*slice.repository {
        "" => "Tasks".into(),
        name => format!("Tasks from {name}"),
    };
    let crumbs = vec![(suite.name.clone(), choice.scores().at(&paths::suite(&suite.name)))];
    let form = gamma_form(protocol, choice);
    let (gap, own): (_, &[_]) = match protocol {
        Protocol::Interactive => ("", &["Check"]),
        _ => (
            "The gap is the target tests that fail on the base. ",
            &["#Target tests", "#Gap", "Tests"],
        ),
    };
    let about = format!(
        "{gap}Agreement is the correlation of a model's score on a task with its score on the others."
    );
    let columns = [&["Task"], own, &["#Models' scores", "#Agreement", "Separates models"]].concat();
    view! {
        <Heading title crumbs>{form}</Heading>
        {pages}
        {group.map(|group| matrix(contest, group, choice, slice, shown))}
        <Section id="tasks" title="Is each task sound?" about>
            <Scroll label="Tasks">
                <table class="trials">
                    {head(columns)}
                    <tbody>{rows}</tbody>
                </table>
            </Scroll>
        </Section>
    }
    .into_any()
}

/// The suite's tasks, and those that only the group's older version has.
fn easiest_first<'a>(contest: &'a Contest, choice: &Choice, repository: &str) -> Vec<&'a String> {
    let (group, whole) = (contest.group(choice), repository.is_empty());
    let own =
        contest.suite.tasks.iter().filter(|task| whole || task.source.repository() == repository);
    let played = group.filter(|_| whole).into_iter().flat_map(Group::tasks);
    let mut seen = HashSet::new();
    let all = Vec::from_iter(played.chain(own.map(|task| &task.id)).filter(|id| seen.insert(*id)));
    let total = |task: &&String| -> f64 {
        let entrants = group.into_iter().flat_map(|group| &group.entrants);
        let scores = entrants.filter_map(|entrant| entrant.summary.tasks.get(*task));
        scores.map(|score| evoscore(&score.curve, choice.gamma.0)).sum()
    };
    best_first(&Vec::from_iter(all.iter().map(total))).into_iter().map(|at| all[at]).collect()
}

/// The class of a cell that holds this score.
pub fn heat(value: f64) -> String {
    if value < -0.005 { "lost".into() } else { format!("heat-{:.0}", value.abs() * 5.0) }
}

pub fn stability(unstable: usize) -> AnyView {
    match unstable {
        0 => tag(Tone::Good, "stable"),
        _ => tag(Tone::Warn, format!("{} dropped", plural(unstable, "unstable test"))),
    }
}

pub fn separation(spread: Option<Spread>) -> AnyView {
    match spread.and_then(|spread| spread.separates()) {
        Some(true) => tag(Tone::Good, "separates"),
        Some(false) => tag(Tone::Warn, "all score alike"),
        None => tag(Tone::Plain, "needs two models"),
    }
}

pub fn range(protocol: Protocol, spread: Spread) -> String {
    format::range(protocol, (spread.lowest, spread.highest))
}

fn matrix(
    contest: &Contest,
    group: &Group,
    choice: &Choice,
    slice: &Slice,
    tasks: &[&String],
) -> AnyView {
    let (gamma, suite, mut palette) = (choice.gamma.0, &contest.suite.name, contest.palette());
    let protocol = contest.suite.protocol;
    let played: HashSet<_> = group.tasks().collect();
    let tasks = Vec::from_iter(tasks.iter().copied().filter(|task| played.contains(task)));
    let columns = tasks.iter().map(|&task| {
        let href = choice.scores().at(&paths::task(suite, task));
        view! { <th scope="col"><a href=href>{task.clone()}</a></th> }
    });
    let rows = group.rows(gamma);
    let (rows, pages) = paged("Runs", &rows, RUNS, slice.page, |page| {
        Slice { page, ..slice.clone() }.href(suite, choice)
    });
    let rows = rows.iter().map(|(Entrant { run, summary }, standing)| {
        let cell = |&task: &&String| {
            let Some(score) = summary.tasks.get(task) else {
                return view! { <td><span title="No reference patch">{format::UNKNOWN}</span></td> }.into_any();
            };
            let value = evoscore(&score.curve, gamma);
            let regressed = protocol == Protocol::Evolution && *score.regression_free.last().unwrap_or(&score.zero_regression_by_count) < 1.0;
            let (class, note) = if regressed { (heat(value) + " regressed", ", regressed") } else { (heat(value), "") };
            let (mark, said) = match (protocol, value) {
                (Protocol::Evolution, _) => (format::score(value), format::score(value)),
                (Protocol::Issue, 0.0) => ("·".into(), "not resolved".into()),
                (Protocol::Issue, 1.0) => ("✓".into(), "resolved".into()),
                (Protocol::Issue, _) => (format::percent(value), format::percent(value) + " resolved"),
                (Protocol::Interactive, _) => {
                    let judged = known(score.judged, |judged| format::score(judged.mean_judge));
                    (judged.clone(), format!("judge score {judged}, {} solved", format::percent(value)))
                }
            };
            let href = format!("{}/tasks/{}", paths::run(&run.id), paths::encode(task));
            view! { <td><a class=class href=href title=format!("{task}: {said}{note}")>{mark}</a></td> }.into_any()
        };
        view! {
            <tr>
                <th scope="row">
                    {paint(run, &mut palette).swatch()}
                    <a href=at_gamma(&paths::run(&run.id), gamma)>{run.spec.name.clone()}</a>
                </th>
                {number(format::headline(protocol, standing.score.mean))}
                {tasks.iter().map(cell).collect_view()}
            </tr>
        }
    });
    let class = if tasks.len() > 12 { "matrix dense" } else { "matrix" };
    let (columns, rows) = (columns.collect_view(), rows.collect_view());
    let key = match protocol {
        Protocol::Evolution => {
            format!("EvoScore at γ = {gamma}, easiest task first. A marked corner is a regression.")
        }
        Protocol::Issue => "A tick is a resolved issue, with the easiest first.".into(),
        Protocol::Interactive => {
            "The mean judge score, shaded by how often the task was solved, easiest first.".into()
        }
    };
    let about = key + " Each cell opens its trial.";
    view! {
        <Section id="matrix" title="Runs by task" about>
            <Scroll label="Runs by task">
                <table class=class>
                    <thead><tr><th scope="col">"Run"</th><th scope="col" class="number">"All tasks"</th>{columns}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </Scroll>
            {pages}
        </Section>
    }
    .into_any()
}
