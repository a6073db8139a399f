//! What can go wrong with a request, and how it is told.

use app::{
    layout::{Meta, error_page},
    paths,
};
use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::access::limits::BODY_BYTES;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Also for what is private, so that the two cannot be told apart.
    #[error("There is no such {0}, or it is not public.")]
    NotFound(&'static str),
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    SignedOut(&'static str),
    #[error("{0}")]
    Forbidden(String),
    /// The request is sound, but not as things stand.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    TooMany(String),
    #[error("That was too often. Try again in {0} seconds.")]
    TooFast(u64),
    #[error("Something failed on the server. Its log says what.")]
    Internal(#[from] anyhow::Error),
}

impl Error {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::SignedOut(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooMany(_) | Self::TooFast(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if let Self::Internal(error) = &self {
            tracing::error!("{error:#}");
        }
        let hint = match self {
            Self::SignedOut(_) => Some([(header::WWW_AUTHENTICATE, "Bearer".into())]),
            Self::TooFast(seconds) => Some([(header::RETRY_AFTER, seconds.to_string())]),
            _ => None,
        };
        (self.status(), hint, self.to_string()).into_response()
    }
}

/// The body of every error in the API.
#[derive(Serialize, ToSchema)]
pub struct Failure {
    #[schema(inline)]
    error: Cause,
}

#[derive(Serialize, ToSchema)]
struct Cause {
    status: u16,
    message: String,
}

/// Turns the text of an error, ours or one of axum's, into JSON for the API and a page elsewhere.
pub async fn present(request: Request, next: Next) -> Response {
    // A scraper would take the sign-in page for metrics.
    let api = request.uri().path().starts_with("/api/")
        || request.uri().path() == super::monitor::METRICS;
    let (uri, reading) = (request.uri().clone(), request.method().is_safe());
    let response = next.run(request).await;
    let status = response.status();
    // A form that comes back with its error is a page already.
    let kind = response.headers().get(header::CONTENT_TYPE);
    if status.as_u16() < 400 || kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        return response;
    }
    if status == StatusCode::UNAUTHORIZED && !api {
        let back =
            uri.path_and_query().filter(|_| reading).map_or("/account", |back| back.as_str());
        return Redirect::to(&format!("/login?next={}", paths::encode(back))).into_response();
    }
    let (mut parts, body) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    parts.headers.remove(header::CONTENT_LENGTH);
    let title = status.canonical_reason().unwrap_or("Error");
    let text = to_bytes(body, 1 << 16).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => title.into(),
        // These are axum's words.
        text if status == StatusCode::PAYLOAD_TOO_LARGE && text.starts_with("Failed to buffer") => {
            format!("A request's body may be at most {} KiB.", BODY_BYTES >> 10).into()
        }
        text => text,
    };
    if api {
        let error = Cause { status: status.as_u16(), message: message.into() };
        return (parts, Json(Failure { error })).into_response();
    }
    let page =
        super::page(Meta::new(title, &*message), || error_page(title.into(), message.into()));
    (parts, page).into_response()
}
