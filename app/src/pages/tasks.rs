//! Every run against every task, and the state of each task.

use domain::{Brief, Entrant, Group, Spread, Task, best_first, evoscore};
use leptos::prelude::*;

use super::{Contest, gamma_form, head, number};
use crate::{
    board::{Choice, at_gamma, paint},
    format::{self, known, plural},
    parts::{Heading, Scroll, Section, Tone, tag},
    paths,
};

/// Runs to a page of the matrix.
pub const PAGE: usize = 50;

/// `page` counts from 1.
pub fn page(contest: &Contest, choice: &Choice, page: usize) -> AnyView {
    let Contest { suite, checks, .. } = contest;
    let group = contest.group(choice);
    let row = |(task, check): (&Task, &Option<Brief>)| {
        let (counts, health) = match check {
            Some(Brief::Ready { target, base_passing, unstable, .. }) => (
                Some([*target, target.saturating_sub(*base_passing)]),
                stability(*unstable as usize),
            ),
            Some(Brief::Rejected { .. }) => (None, tag(Tone::Bad, "rejected")),
            None => (None, tag(Tone::Plain, "not checked yet")),
        };
        let spread = group.and_then(|group| group.spread(&task.id, choice.gamma.0));
        let href = choice.scores().at(&paths::task(&suite.name, &task.id));
        view! {
            <tr>
                <th scope="row"><a href=href>{task.id.clone()}</a></th>
                {[0, 1].map(|at| number(known(counts, |counts| format::count(counts[at].into()))))}
                <td>{health}</td>
                {number(known(spread, range))}
                {number(known(spread.and_then(|spread| spread.agreement), format::score))}
                <td>{separation(spread)}</td>
            </tr>
        }
    };
    let rows = suite.tasks.iter().zip(checks).map(row).collect_view();
    let crumbs = vec![(suite.name.clone(), choice.scores().at(&paths::suite(&suite.name)))];
    let form = gamma_form(choice);
    let about = "The gap is the target tests that fail on the base. Agreement is the correlation of a \
        model's score on a task with its score on the others.";
    view! {
        <Heading title="Tasks" crumbs>{form}</Heading>
        {group.map(|group| matrix(contest, group, choice, page))}
        <Section id="tasks" title="Is each task sound?" about>
            <Scroll label="Tasks">
                <table>
                    {head(["Task", "#Target tests", "#Gap", "Tests", "#Models' scores", "#Agreement", "Separates models"])}
                    <tbody>{rows}</tbody>
                </table>
            </Scroll>
        </Section>
    }
    .into_any()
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

pub fn range(spread: Spread) -> String {
    format!("{} to {}", format::score(spread.lowest), format::score(spread.highest))
}

fn matrix(contest: &Contest, group: &Group, choice: &Choice, page: usize) -> AnyView {
    let (gamma, suite, mut palette) = (choice.gamma.0, &contest.suite.name, contest.palette());
    let tasks = Vec::from_iter(group.tasks());
    let total = |task: &&String| {
        group.entrants.iter().map(|one| evoscore(&one.summary.tasks[*task].curve, gamma)).sum()
    };
    let easiest = best_first(&Vec::from_iter(tasks.iter().map(total)));
    let tasks = Vec::from_iter(easiest.into_iter().map(|at| tasks[at]));
    let columns = tasks.iter().map(|&task| {
        let href = choice.scores().at(&paths::task(suite, task));
        view! { <th scope="col"><a href=href>{task.clone()}</a></th> }
    });
    let rows = group.rows(gamma).into_iter().skip((page - 1) * PAGE).take(PAGE);
    let rows = rows.map(|(Entrant { run, summary }, standing)| {
        let cell = |&task: &&String| {
            let score = &summary.tasks[task];
            let value = evoscore(&score.curve, gamma);
            let regressed = score.regression_free.last() != Some(&1.0);
            let heat = if value < -0.005 { "lost".into() } else { format!("heat-{:.0}", value.abs() * 5.0) };
            let (class, note) = if regressed { (heat + " regressed", ", regressed") } else { (heat, "") };
            let value = format::score(value);
            let href = format!("{}/tasks/{}", paths::run(&run.id), paths::encode(task));
            view! { <td><a class=class href=href title=format!("{task}: {value}{note}")>{value.clone()}</a></td> }
        };
        view! {
            <tr>
                <th scope="row">
                    {paint(run, &mut palette).swatch()}
                    <a href=at_gamma(&paths::run(&run.id), gamma)>{run.spec.name.clone()}</a>
                </th>
                {number(format::score(standing.score.mean))}
                {tasks.iter().map(cell).collect_view()}
            </tr>
        }
    });
    let pages = (1..=group.entrants.len().div_ceil(PAGE)).map(|number| {
        let href = format!("?gamma={gamma}&setup={}&page={number}", group.key());
        let last = (number * PAGE).min(group.entrants.len());
        let runs = format!("{} to {last}", (number - 1) * PAGE + 1);
        view! { <a href=href aria-current=(number == page).then_some("page")>{runs}</a> }
    });
    let pages = (group.entrants.len() > PAGE).then(|| {
        view! { <nav class="tabs" aria-label="Pages of runs">{pages.collect_view()}</nav> }
    });
    let class = if tasks.len() > 12 { "matrix dense" } else { "matrix" };
    let (columns, rows) = (columns.collect_view(), rows.collect_view());
    let about = format!(
        "EvoScore at γ = {gamma}, easiest task first. A marked corner is a regression. Each cell \
         opens its trial."
    );
    view! {
        <Section id="matrix" title="Runs by task" about>
            <Scroll label="Runs by task">
                <table class=class>
                    <thead><tr><th scope="col">"Run"</th><th scope="col" class="number">"Mean"</th>{columns}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </Scroll>
            {pages}
        </Section>
    }
    .into_any()
}
