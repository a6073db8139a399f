//! `/compare`: two runs as `a` and `b`, or two trials as `left` and `right`.

use std::num::NonZeroUsize;

use app::{
    compare::{
        runs::{Comparison, Side},
        trials::{self, Column},
    },
    layout::Meta,
    trial::Place,
};
use axum::{
    extract::{Query, State},
    response::Html,
};
use domain::{Run, RunId, Summary, TrialId};
use serde::Deserialize;
use store::{Cursor, Store};

use super::AtGamma;
use crate::web::{
    Error, Result, Viewer, page,
    trials::{PAGE, record, step_page},
};

/// How many of the newest runs or trials a picker offers.
const CHOICES: u32 = 500;

#[derive(Deserialize)]
pub struct Choice {
    suite: Option<String>,
    a: Option<RunId>,
    b: Option<RunId>,
    #[serde(default)]
    disagreements: bool,
    page: Option<NonZeroUsize>,
    left: Option<TrialId>,
    right: Option<TrialId>,
    round: Option<u32>,
}

pub async fn compare(
    viewer: Viewer,
    State(store): State<Store>,
    Query(choice): Query<Choice>,
    Query(gamma): Query<AtGamma>,
) -> Result<Html<String>> {
    match (&choice.left, &choice.right) {
        (Some(left), Some(right)) => {
            side_by_side(&viewer, &store, [left, right], choice.round).await
        }
        (Some(only), None) | (None, Some(only)) => pick_trial(&viewer, &store, only).await,
        (None, None) => runs(&viewer, &store, choice, gamma.get()?).await,
    }
}

async fn runs(viewer: &Viewer, store: &Store, choice: Choice, gamma: f64) -> Result<Html<String>> {
    let side = async |id: Option<RunId>| {
        let Some(id) = id else { return Result::Ok(None) };
        let (run, trials) = (viewer.run(&id).await?, store.trials(&id).await?);
        Ok(Some(Side { summary: Summary::of(&run, &trials), run, trials }))
    };
    let sides = [side(choice.a).await?, side(choice.b).await?];
    let chosen = Vec::from_iter(sides.iter().flatten().map(|side| side.run.clone()));
    if let [a, b] = &chosen[..] {
        of_one_suite(a, b)?;
    }
    let mut suites = store.suite_names().await?;
    let theirs = chosen.first().map(|run| run.spec.suite.clone());
    let unlisted = theirs.clone().filter(|name| !suites.contains(name));
    suites.extend(unlisted);
    let suite = theirs.or(choice.suite).or(suites.first().cloned());
    let mut choices = match &suite {
        Some(name) if suites.contains(name) => store.public_runs(name, None, CHOICES).await?,
        Some(_) => return Err(Error::NotFound("suite")),
        None => Vec::new(),
    };
    for run in chosen {
        if choices.iter().all(|choice| choice.id != run.id) {
            choices.push(run);
        }
    }
    let comparison = Comparison {
        suites,
        suite,
        choices,
        sides,
        gamma,
        disagreements: choice.disagreements,
        page: choice.page,
    };
    let meta =
        Meta::new(comparison.title(), "Two runs task by task, with their paired difference.");
    Ok(page(meta, || comparison.view()))
}

pub fn of_one_suite(a: &Run, b: &Run) -> Result<()> {
    let (a, b) = (&a.spec.suite, &b.spec.suite);
    let differ = || Error::BadRequest(format!("These runs are of different suites, {a} and {b}."));
    (a == b).then_some(()).ok_or_else(differ)
}

async fn pick_trial(viewer: &Viewer, store: &Store, id: &TrialId) -> Result<Html<String>> {
    let (run, trial) = viewer.trial(id).await?;
    let mut others = store.public_trials(&run.spec.suite, &trial.task, CHOICES).await?;
    others.retain(|(_, other)| other.id != *id);
    let meta = Meta::new("Compare", format!("Other trials of {}.", trial.task));
    Ok(page(meta, || trials::picker(&run, &trial, &others)))
}

async fn side_by_side(
    viewer: &Viewer,
    store: &Store,
    [left, right]: [&TrialId; 2],
    round: Option<u32>,
) -> Result<Html<String>> {
    let [a, b] = [record(viewer, store, left).await?, record(viewer, store, right).await?];
    let last = a.last_round().max(b.last_round());
    let number = round.unwrap_or(last.min(1));
    if number > last {
        return Err(Error::NotFound("round"));
    }
    let title = format!("{} and {} on {}", a.run.spec.name, b.run.spec.name, a.trial.task);
    let filter = Place { round: Some(number), ..Place::default() }.filter();
    let steps = |id| step_page(store, id, &filter, Cursor::After(0), PAGE);
    let columns = [
        Column { record: a, page: steps(left).await? },
        Column { record: b, page: steps(right).await? },
    ];
    Ok(page(Meta::new(title, "Two trials side by side."), || trials::page(&columns, number)))
}
