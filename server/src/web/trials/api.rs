use app::trial::Place;
use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::header,
    response::IntoResponse,
};
use domain::{Activity, Report, Round, Step, TrialId, TrialView};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Cursor, Store, redact};

use super::{record, round, step_page};
use crate::web::{Error, Result, Viewer};

const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
pub struct Limit {
    limit: Option<usize>,
}

impl Limit {
    pub fn get(&self) -> Result<usize> {
        match self.limit.unwrap_or(100) {
            limit @ 1..=MAX_LIMIT => Ok(limit),
            limit => Err(Error::BadRequest(format!(
                "limit is {limit}, and must be from 1 to {MAX_LIMIT}"
            ))),
        }
    }
}

#[derive(Serialize)]
pub struct RoundView {
    #[serde(flatten)]
    round: Round,
    #[serde(flatten)]
    activity: Activity,
}

pub async fn trial(viewer: Viewer, Path(id): Path<TrialId>) -> Result<Json<TrialView>> {
    let (run, trial) = viewer.trial(&id).await?;
    Ok(Json(TrialView::new(&run, trial, 1.0)))
}

pub async fn rounds(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<TrialId>,
) -> Result<Json<Vec<RoundView>>> {
    Ok(Json(round_views(&record(&viewer, &store, &id).await?)))
}

fn round_views(record: &app::trial::Record) -> Vec<RoundView> {
    let view = |(number, activity): (&u32, &Activity)| {
        Some(RoundView { round: record.round(*number)?, activity: activity.clone() })
    };
    record.activities.iter().filter_map(view).collect()
}

pub async fn tests(
    viewer: Viewer,
    State(store): State<Store>,
    Path((id, number)): Path<(TrialId, u32)>,
) -> Result<Json<Report>> {
    let ci = round(&record(&viewer, &store, &id).await?, number)?.ci;
    let mut report: Report = store.json(ci.ok_or(Error::NotFound("test run"))?.report).await?;
    for text in report.tracebacks.values_mut().chain([&mut report.output]) {
        *text = redact(text).into_owned();
    }
    Ok(Json(report))
}

/// What a round changed, as a unified diff
#[utoipa::path(get, path = "/api/v1/trials/{id}/rounds/{number}/diff", tag = "trials",
    params(("id" = String, Path), ("number" = u32, Path)),
    responses((status = OK, description = "The diff", body = String)))]
pub async fn diff(
    viewer: Viewer,
    State(store): State<Store>,
    Path((id, number)): Path<(TrialId, u32)>,
) -> Result<impl IntoResponse> {
    let edit = round(&record(&viewer, &store, &id).await?, number)?.edit;
    let files =
        stream::iter(edit.map(|edit| edit.changes).unwrap_or_default()).then(move |change| {
            let store = store.clone();
            async move { super::diff::unified(&store, &change).await }
        });
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(files)))
}

pub async fn steps(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<TrialId>,
    Query(place): Query<Place>,
    Query(limit): Query<Limit>,
) -> Result<Json<Value>> {
    viewer.trial(&id).await?;
    let cursor = match (place.after, place.before) {
        (after, None) => Cursor::After(after.unwrap_or(0)),
        (None, Some(before)) => Cursor::Before(before),
        _ => return Err(Error::BadRequest("give after or before, not both".into())),
    };
    let page = step_page(&store, &id, &place.filter(), cursor, limit.get()?).await?;
    let edge = |step: Option<&Step>, more: bool| step.filter(|_| more).map(|step| step.number);
    let (before, after) =
        (edge(page.steps.first(), page.earlier), edge(page.steps.last(), page.later));
    Ok(Json(json!({ "steps": page.steps, "before": before, "after": after })))
}

pub async fn step(
    viewer: Viewer,
    State(store): State<Store>,
    Path((id, number)): Path<(TrialId, u32)>,
) -> Result<Json<Step>> {
    viewer.trial(&id).await?;
    Ok(Json(super::step(&store, &id, number).await?))
}

/// The whole trial as it stands, written a few steps at a time.
pub async fn download(
    viewer: Viewer,
    State(store): State<Store>,
    Path(id): Path<TrialId>,
) -> Result<impl IntoResponse> {
    const BATCH: u32 = 100;
    let record = record(&viewer, &store, &id).await?;
    let (spec, total) = (&record.run.spec, record.trial.steps);
    let model = spec.endpoint.as_ref().map(|endpoint| &endpoint.model);
    let start = format!(
        r#"{{"run":{},"trial":{},"rounds":{},"steps":["#,
        json!({ "name": spec.name, "suite": spec.suite, "agent": spec.agent, "model": model, "setup": spec.setup }),
        json!(TrialView::new(&record.run, record.trial.clone(), 1.0)),
        json!(round_views(&record)),
    );
    let name = format!("attachment; filename=\"trial-{}.json\"", record.trial.id);
    let steps = stream::iter((0..total).step_by(BATCH as usize)).then(move |after| {
        let (store, id) = (store.clone(), id.clone());
        async move {
            let steps = store.steps(&id, after, BATCH.min(total - after)).await?;
            let comma = |step: &Step| if step.number == 1 { "" } else { "," };
            anyhow::Ok(
                steps.iter().map(|step| format!("{}\n{}", comma(step), json!(step))).collect(),
            )
        }
    });
    let body = stream::iter([Ok(start)]).chain(steps).chain(stream::iter([Ok("]}\n".into())]));
    let headers =
        [(header::CONTENT_TYPE, "application/json".into()), (header::CONTENT_DISPOSITION, name)];
    Ok((headers, Body::from_stream(body)))
}
