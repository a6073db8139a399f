//! Search across the trials of a run.

use app::{
    layout::Meta,
    trial::{
        Place,
        search::{self, Hits},
    },
};
use axum::{
    Json,
    extract::{Path, Query, State},
    response::Html,
};
use domain::{RunId, Step, TrialId};
use serde::Serialize;
use store::Store;
use utoipa::ToSchema;

use super::{PAGE, api::Filter};
use crate::web::{self, Result, Viewer, paging::Limit};

pub async fn page(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(place): Query<Place>,
) -> Result<Html<String>> {
    let run = viewer.run(&id).await?;
    let (steps, later) =
        if place.is_filtered() { find(&store, &id, &place, PAGE).await? } else { (vec![], false) };
    let hits = Hits { trials: store.trials(&id).await?, steps, later };
    let meta = Meta::new(format!("Search {}", run.spec.name), "The steps of every trial of a run.");
    Ok(web::page(meta, || search::page(&run, &place, hits)))
}

#[derive(Serialize, ToSchema)]
pub struct Found {
    steps: Vec<Hit>,
    /// Send both back for the next page. `null` at the end.
    trial: Option<TrialId>,
    after: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Hit {
    #[serde(flatten)]
    step: Step,
    trial: TrialId,
}

/// Steps across a run's trials
#[utoipa::path(get, path = "/api/v1/runs/{id}/steps", tag = "runs",
    params(("id" = String, Path), Filter, ("trial" = Option<String>, Query), Limit),
    responses((status = OK, description = "A page of steps", body = Found)))]
pub async fn json(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<RunId>,
    Query(place): Query<Place>,
    Query(limit): Query<Limit>,
) -> Result<Json<Found>> {
    viewer.run(&id).await?;
    let (found, later) = find(&store, &id, &place, limit.get()?).await?;
    let (trial, after) =
        found.last().filter(|_| later).map(|(t, step)| (t.clone(), step.number)).unzip();
    let steps = found.into_iter().map(|(trial, step)| Hit { step, trial }).collect();
    Ok(Json(Found { steps, trial, after }))
}

/// A page of steps, and whether more follow.
async fn find(
    store: &Store,
    run: &RunId,
    place: &Place,
    size: usize,
) -> Result<(Vec<(TrialId, Step)>, bool)> {
    let after = place.trial.as_ref().map(|trial| (trial, place.after.unwrap_or(0)));
    let mut steps = store.find_steps_of_run(run, &place.filter(), after, size + 1).await?;
    let later = steps.len() > size;
    steps.truncate(size);
    Ok((steps, later))
}
