//! The files that `build.rs` embedded.

use axum::{
    extract::Path,
    http::{HeaderMap, HeaderValue, header},
    response::IntoResponse,
};

use super::{Error, Result, gzip::Gzipped};

/// Named for the content of all the files, so that a browser may keep them for good.
pub const FOLDER: &str = concat!("/assets/", env!("ASSETS_HASH"));

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub async fn file(
    Path((hash, name)): Path<(String, String)>,
    request: HeaderMap,
) -> Result<impl IntoResponse> {
    let found = FILES.iter().find(|(known, _)| *known == name && hash == env!("ASSETS_HASH"));
    let &(_, bytes) = found.ok_or(Error::NotFound("file"))?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    };
    let content_type = HeaderValue::from_static(content_type);
    let file = Gzipped { content_type, bytes: bytes.into() }.reply(&request);
    Ok(([(header::CACHE_CONTROL, "public, max-age=31536000, immutable")], file))
}
