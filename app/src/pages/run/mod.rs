//! One run: its scores, its trials and how it was set up.

mod controls;
mod scores;
mod setup;
mod trials;

use domain::{
    Group, Origin, Protocol, Provenance, Run, RunState, Share, Summary, Trial, User, best_first,
};
use leptos::prelude::*;

use super::{account::sharing, gamma_form, import, interactive, live, progress};
use crate::{
    board::Choice,
    chart::{self, Curve, Figure, Measure, Paint, Subject},
    format::{self, known},
    layout::Meta,
    parts::{Heading, Section, Tone, notice, standing, tag},
    paths,
};
pub use trials::Pages;
pub(crate) use trials::outcome;

pub struct RunPage {
    pub run: Run,
    pub trials: Vec<Trial>,
    pub summary: Summary,
    pub choice: Choice,
    /// The reader, with the run's share links, if the run is theirs to manage.
    pub owner: Option<(User, Vec<Share>)>,
}

impl RunPage {
    pub fn new(run: Run, trials: Vec<Trial>, choice: &Choice) -> Self {
        let choice = Choice { gamma: choice.gamma, ..Choice::default() };
        Self { summary: Summary::of(&run, &trials), run, trials, choice, owner: None }
    }

    pub fn meta(&self) -> Meta {
        let Self { run, summary, choice, .. } = self;
        let (protocol, gamma) = (run.spec.protocol, choice.gamma.0);
        let score =
            known(summary.metrics(gamma).headline(), |value| format::headline(protocol, value));
        let at = if protocol == Protocol::Evolution {
            format!(" at γ = {gamma}")
        } else {
            String::new()
        };
        let (metric, scored) = (format::metric(protocol), progress::coverage(summary.coverage));
        let description = format!("{metric} {score}{at}, with {scored} trials scored.");
        let title = format!("{} on {}", run.spec.name, run.spec.suite);
        Meta { refresh: run.state.is_open(), ..Meta::new(title, description) }
    }

    /// `group` is the one that the run ranks in, and `waiting` why no worker takes trials.
    pub fn view(&self, pages: Pages, group: Option<&Group>, waiting: Option<&str>) -> AnyView {
        let Self { run, summary, choice, .. } = self;
        let board = Choice { setup: group.map(Group::key).unwrap_or_default(), ..choice.clone() };
        let crumbs = vec![(run.spec.suite.clone(), board.at(&paths::suite(&run.spec.suite)))];
        let api = format!("/api/v1/runs/{}", run.id);
        let actions = view! {
            {gamma_form(run.spec.protocol, choice)}
            <a class="button" href=paths::search(&run.id)>"Search steps"</a>
            <a class="button" href=format!("/compare?a={}", run.id)>"Compare"</a>
            {import::downloads(&api, choice.at(&api), run.spec.protocol, true)}
        };
        let why = progress::why_unranked(run, summary.coverage);
        let (origin, uploaded) = (Origin::of(run), run.spec.provenance == Provenance::Uploaded);
        let decisions = self.owner.as_ref().map(|(user, _)| sharing::decisions(run, user));
        let links =
            self.owner.as_ref().map(|(_, shares)| sharing::links(run, &self.trials, shares));
        let status = view! {
            <div class="cluster">
                {progress::state(run)}
                {tag(Tone::Plain, run.spec.provenance.to_string())}
                {standing(&origin)}
                {run.spec.agent.is_baseline().then(|| tag(Tone::Plain, "baseline"))}
                <span class="muted">{format!("{} trials scored", progress::coverage(summary.coverage))}</span>
                {decisions.map(|buttons| view! { <div class="cluster decisions">{buttons}</div> })}
            </div>
            {run.state.is_open().then(|| (progress::bar(summary.coverage), progress::waiting_notice(waiting)))}
            {summary.version.is_none().then(|| {
                let tone = if matches!(run.state, RunState::Paused(_)) { Tone::Warn } else { Tone::Plain };
                notice(tone, format!("{why}. It has no rank, and its figures cover only the trials that are scored."))
            })}
            {uploaded.then(|| notice(Tone::Plain, "These patches were made elsewhere and only graded here, so they take no rank."))}
            {import::caveat(run)}
            {self.scores(group)}
        };
        let download = format!("{}/chart.svg", paths::run(&run.id));
        let chart = self.figure().map(|figure| figure.view("run", download, ()));
        let setup = self.setup();
        view! {
            <Heading title=run.spec.name.clone() crumbs>{actions}</Heading>
            {live("controls", self.owner.as_ref().map(|_| controls::view(run, summary.coverage)))}
            {live("status", status)}
            {live("results", (self.trials(pages), self.flags(pages)))}
            {live("details", view! {
                <Section id="setup" title="Course and setup"><div class="side-by-side">{chart} {setup}</div></Section>
            })}
            {links}
        }
        .into_any()
    }

    /// `None` for an issue run with no model, which takes no steps.
    pub fn figure(&self) -> Option<Figure> {
        let Self { run, summary, .. } = self;
        if run.spec.protocol == Protocol::Evolution {
            return Some(self.course());
        }
        if run.spec.protocol == Protocol::Interactive {
            return Some(interactive::figure(run, &self.trials));
        }
        let href = paths::run(&run.id) + "#trials";
        let subject = Subject { name: run.spec.name.clone(), href, paint: Paint::Nth(0) };
        (summary.usage.requests > 0 && summary.score.is_some() || run.spec.endpoint.is_some())
            .then(|| chart::by_replies(&[(subject, &summary.turns)]))
    }

    fn course(&self) -> Figure {
        let rounds = self.run.spec.setup.rounds;
        let curve = |(at, trial): (usize, &Trial)| Curve {
            subject: Subject {
                name: self.label(trial),
                href: paths::trial(&trial.id),
                paint: Paint::Nth(at),
            },
            values: match trial.is_scored() {
                true => trial.progress.score(rounds).curve,
                false => trial.progress.changes().collect(),
            },
        };
        let mut curves = Vec::from_iter(self.trials.iter().enumerate().map(curve));
        curves.retain(|curve| !curve.values.is_empty());
        let order =
            best_first(&Vec::from_iter(curves.iter().map(|curve| curve.values.iter().sum())));
        let mean =
            self.summary.score.iter().filter(|_| self.summary.tasks.len() > 1).map(|score| {
                let href = paths::run(&self.run.id) + "#trials";
                let subject = Subject { name: "mean".into(), href, paint: Paint::Baseline };
                Curve { subject, values: score.curve.clone() }
            });
        let curves = Vec::from_iter(mean.chain(order.into_iter().map(|at| curves[at].clone())));
        chart::by_round(Measure::Change, "Task", &curves, rounds)
    }

    fn label(&self, trial: &Trial) -> String {
        crate::trial::record::title(&self.run, trial)
    }
}
