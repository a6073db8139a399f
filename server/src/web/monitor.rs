//! What an operator watches: health, metrics and the log of requests.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension,
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, Method, header},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use domain::Digest;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use store::Store;

use super::{Result, Routes, Viewer, access::session::bearer};
use crate::settings::Settings;

pub const METRICS: &str = "/metrics";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Requests {
    count: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

pub fn routes() -> Routes {
    Routes::new().route("/healthz", get(health)).route(METRICS, get(metrics))
}

impl Requests {
    pub fn new() -> Arc<Self> {
        let histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let seconds = Family::new_with_constructor(histogram as fn() -> _);
        Arc::new(Self { count: Family::default(), seconds })
    }
}

/// Counts and logs a request.
pub async fn observe(
    Extension(requests): Extension<Arc<Requests>>,
    matched: Option<MatchedPath>,
    request: Request,
    next: Next,
) -> Response {
    // The route's pattern: a path may hold a token, and there is no end of paths.
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let (method, started) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    requests.count.get_or_create(&[("route", route.into()), ("status", status.to_string())]).inc();
    requests.seconds.get_or_create(&[("route", route.into())]).observe(seconds);
    // Open pages ask every two seconds, which would bury all else.
    if matches!(method, Method::GET | Method::HEAD) && status < 500 {
        tracing::debug!(%method, route, status, seconds, "request");
    } else {
        tracing::info!(%method, route, status, seconds, "request");
    }
    response
}

/// A missing engine is no failure here: the site still serves, and a restart would not help.
async fn health(State(store): State<Store>) -> Result<&'static str> {
    store.revision().await?;
    Ok("ok\n")
}

/// Not for everyone, since it counts private runs and their trials.
async fn metrics(
    viewer: Result<Viewer>,
    headers: HeaderMap,
    State(store): State<Store>,
    Extension(settings): Extension<Arc<Settings>>,
    Extension(requests): Extension<Arc<Requests>>,
) -> Result<Response> {
    // By digest, so that the time taken tells nothing of the token.
    let tokens = bearer(&headers).zip(settings.metrics_token.as_deref());
    if tokens.is_none_or(|(given, set)| Digest::of(given) != Digest::of(set)) {
        viewer?.admin()?;
    }
    let (line, workers) = (store.line().await?, store.workers().await?);
    let runs = Family::<Labels<1>, Gauge>::default();
    for state in ["awaiting approval", "queued", "running", "paused"] {
        runs.get_or_create(&[("state", state.into())]).set(0);
    }
    for entry in &line {
        runs.get_or_create(&[("state", entry.run.state.to_string())]).inc();
    }
    let mut registry = Registry::with_prefix("longhaul");
    registry.register("http_requests", "Requests answered", requests.count.clone());
    registry.register("http_request_seconds", "Time to a reply's head", requests.seconds.clone());
    registry.register("runs", "Runs that have not ended", runs);
    let ready = workers.iter().filter(|worker| worker.waiting.is_none()).count();
    let trials =
        |count: fn(&domain::Load) -> u32| line.iter().map(|e| u64::from(count(&e.load))).sum();
    let free = fs4::available_space(store.folder()).map_err(anyhow::Error::from)?;
    for (name, help, value) in [
        ("trials_running", "Trials being played", trials(|load| load.playing)),
        ("trials_queued", "Trials of those runs still to start", trials(domain::Load::waiting)),
        ("workers", "Workers that are alive", workers.len() as u64),
        ("workers_ready", "Workers that have an engine and disk space", ready as u64),
        ("disk_free_bytes", "Space on the data folder's disk", free),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}
