//! A run's page, and what can be done with a run.

pub mod compare;
mod controls;
mod exports;
mod publishing;

use std::sync::Arc;

use app::{
    board::Choice,
    pages::{
        badge,
        run::{Pages, RunPage},
    },
    paths,
};
use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    response::{Html, Redirect, Response},
    routing::get,
};
use domain::{RunId, RunView};
use serde::Deserialize;
use store::Store;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Cache, Error, Result, Routes, Viewer, blocking, svg};

pub fn routes(cache: &Arc<Cache>) -> Routes {
    Routes::new()
        .route("/runs/{id}", get(page).layer(Extension(cache.clone())))
        .route("/runs/{id}/badge.svg", get(badge))
        .route("/runs/{id}/chart.svg", get(chart))
        .route("/runs/{id}/tasks/{task}", get(task))
        .route("/compare", get(compare::compare))
        .api(routes!(json))
        .merge(controls::routes())
        .merge(exports::routes())
        .merge(publishing::routes())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AtGamma {
    /// Above 1 favours late rounds, and below 1 early ones
    #[param(exclusive_minimum = 0, default = 1)]
    gamma: Option<f64>,
}

impl AtGamma {
    pub fn get(&self) -> Result<f64> {
        match self.gamma.unwrap_or(1.0) {
            gamma if gamma.is_finite() && gamma > 0.0 => Ok(gamma),
            gamma => {
                Err(Error::BadRequest(format!("gamma is {gamma}, and must be a number above 0")))
            }
        }
    }
}

/// A run, with its scores and its trials
#[utoipa::path(get, path = "/api/v1/runs/{id}", tag = "runs",
    params(("id" = String, Path), AtGamma),
    responses((status = OK, description = "The run", body = RunView)))]
async fn json(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(gamma): Query<AtGamma>,
) -> Result<Json<RunView>> {
    let gamma = gamma.get()?;
    let run = viewer.run(&id).await?;
    Ok(Json(RunView::new(run, store.trials(&id).await?, gamma)))
}

async fn load(viewer: &Viewer, store: &Store, id: &RunId, choice: &Choice) -> Result<RunPage> {
    Ok(RunPage::new(viewer.run(id).await?, store.trials(id).await?, choice))
}

async fn page(
    viewer: Viewer,
    State(store): State<Store>,
    Extension(cache): Extension<Arc<Cache>>,
    Path(id): Path<RunId>,
    Query(choice): Query<Choice>,
    Query(pages): Query<Pages>,
) -> Result<Html<String>> {
    let mut page = load(&viewer, &store, &id, &choice).await?;
    if viewer.owns(&page.run) {
        page.owner = Some((viewer.user()?.clone(), store.shares(&id).await?));
    }
    let now = cache.now().await?;
    let contest = match page.summary.version {
        Some(_) => Some(now.contest(&page.run.spec.suite).await?),
        None => None,
    };
    blocking(move || {
        let mut groups = contest.iter().flat_map(|contest| contest.board.all_groups());
        let group = groups.find(|group| group.entrants.iter().any(|one| one.run.id == id));
        super::page(page.meta(), || page.view(pages, group, now.waiting()))
    })
    .await
}

async fn badge(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(choice): Query<Choice>,
) -> Result<Response> {
    let RunPage { run, summary, .. } = load(&viewer, &store, &id, &choice).await?;
    svg(Some(badge::svg(&run, &summary, choice.gamma.0)))
}

async fn chart(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
) -> Result<Response> {
    svg(load(&viewer, &store, &id, &Choice::default())
        .await?
        .figure()
        .and_then(|figure| figure.svg))
}

/// Leads to the run's trial of a task or, where it has replicates, to their rows on its page.
async fn task(
    viewer: Viewer,
    State(store): State<Store>,
    Path((id, task)): Path<(RunId, String)>,
) -> Result<Redirect> {
    let run = viewer.run(&id).await?;
    let trials = store.trials(&id).await?;
    let trial = trials.iter().find(|trial| trial.task == task).ok_or(Error::NotFound("trial"))?;
    Ok(Redirect::to(&match run.spec.replicates {
        1 => paths::trial(&trial.id),
        _ => Pages::of_task(&run, &trials, &task),
    }))
}
