//! The queue, and usage by day.

use std::sync::Arc;

use app::{layout::Meta, pages};
use axum::{
    Extension, Json,
    extract::{Query, State},
    response::Html,
    routing::get,
};
use domain::{DayUsage, Queue};
use serde::Deserialize;
use store::Store;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Result, Routes, Viewer};
use crate::settings::Settings;

pub fn routes() -> Routes {
    Routes::new()
        .route("/queue", get(queue_page))
        .route("/usage", get(usage_page))
        .api(routes!(queue))
        .api(routes!(usage))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct From {
    /// How many runs to skip: the `next` of the page before.
    offset: Option<u32>,
}

/// The runs that have not ended, in the order of their turns, and the workers
#[utoipa::path(get, path = "/api/v1/queue", tag = "queue", params(From),
    responses((status = OK, description = "Up to 100 runs", body = Queue)))]
async fn queue(
    viewer: Viewer,
    State(store): State<Store>,
    Query(from): Query<From>,
) -> Result<Json<Queue>> {
    let (line, workers) = (store.line().await?, store.workers().await?);
    let blocked = domain::why_idle(workers.iter().map(|worker| worker.waiting.as_deref()));
    let places =
        domain::places_in_line(line, blocked.as_deref(), |run| run.public || viewer.owns(run));
    Ok(Json(Queue::page(places, from.offset.unwrap_or(0), workers)))
}

async fn queue_page(
    viewer: Viewer,
    store: State<Store>,
    from: Query<From>,
) -> Result<Html<String>> {
    let signed_in = viewer.user().is_ok();
    let Json(queue) = queue(viewer, store, from).await?;
    let meta = Meta {
        refresh: true,
        ..Meta::new("Queue", "Which runs play next, and why the others wait.")
    };
    Ok(super::page(meta, || pages::queue::view(&queue, signed_in, store::now())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// Counting today. 30 by default.
    #[param(maximum = 65535)]
    days: Option<u16>,
}

/// Requests, tokens and cost by day: your own, or everyone's for an admin
#[utoipa::path(get, path = "/api/v1/usage", tag = "queue", params(Period),
    responses((status = OK, description = "Newest first", body = Vec<DayUsage>)))]
async fn usage(
    viewer: Viewer,
    State(store): State<Store>,
    Query(period): Query<Period>,
) -> Result<Json<Vec<DayUsage>>> {
    let user = viewer.user()?;
    let only = (!user.is_admin()).then_some(user.name.as_str());
    Ok(Json(store.usage(period.days.unwrap_or(30), only).await?))
}

async fn usage_page(
    viewer: Viewer,
    store: State<Store>,
    Extension(settings): Extension<Arc<Settings>>,
    period: Query<Period>,
) -> Result<Html<String>> {
    let caps = settings.caps();
    let cap = if viewer.user()?.is_admin() { caps.operator } else { caps.submitter };
    let Json(usage) = usage(viewer, store, period).await?;
    let meta = Meta::new("Usage", "Requests, tokens and cost by day.");
    Ok(super::page(meta, || pages::usage::view(&usage, cap)))
}
