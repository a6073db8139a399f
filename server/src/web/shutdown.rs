//! Live streams never finish by themselves, and would keep a stopping server waiting.

use axum::{body::Body, extract::State, http::header, response::Response};
use futures::StreamExt;
use tokio_util::sync::CancellationToken;

/// A browser reconnects by itself, from its last step.
pub async fn end_stream(State(stop): State<CancellationToken>, response: Response) -> Response {
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
        return response;
    }
    response
        .map(|body| Body::from_stream(body.into_data_stream().take_until(stop.cancelled_owned())))
}
