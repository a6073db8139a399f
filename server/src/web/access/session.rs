//! How a request says who sent it: an API token in a header, or a session in a cookie.

use std::sync::Arc;

use axum::{
    Extension,
    extract::Request,
    http::{HeaderMap, HeaderName, HeaderValue, header},
    middleware::Next,
    response::{AppendHeaders, Response},
};
use cookie::{Cookie, SameSite, time::Duration};
use domain::User;
use store::{Purpose, Store};

use crate::{
    settings::Settings,
    web::{Error, Result},
};

pub const SESSION: &str = "longhaul-session";

pub fn cookies(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(Cookie::split_parse).flatten()
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    cookies(headers).find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// A session that has ended is no error, since a browser goes on sending it.
pub async fn user(store: &Store, headers: &HeaderMap) -> Result<Option<User>> {
    if let Some(token) = bearer(headers) {
        let holder = store.holder(Purpose::ApiToken, token).await?;
        return holder.map(Some).ok_or(Error::SignedOut("This API token is wrong or revoked."));
    }
    let Some(secret) = cookie(headers, SESSION) else { return Ok(None) };
    Ok(store.holder(Purpose::Session, &secret).await?)
}

/// With no `seconds` it lasts until the browser closes. [`protect`] makes it `Secure`.
pub fn set_cookie(
    name: &str,
    value: &str,
    seconds: impl Into<Option<i64>>,
) -> AppendHeaders<[(HeaderName, String); 1]> {
    let mut cookie =
        Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax).build();
    cookie.set_max_age(seconds.into().map(Duration::seconds));
    AppendHeaders([(header::SET_COOKIE, cookie.to_string())])
}

/// The header is believed from anyone, since a liar only spoils their own cookies.
pub fn is_tls(settings: &Settings, headers: &HeaderMap) -> bool {
    settings.public_url.as_ref().is_some_and(|url| url.starts_with("https:"))
        || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
}

/// Keeps cookies off plain HTTP, and what a signed-in person sees out of their browser's cache.
pub async fn protect(
    Extension(settings): Extension<Arc<Settings>>,
    request: Request,
    next: Next,
) -> Response {
    let asked = request.headers();
    let tls = is_tls(&settings, asked);
    let personal = asked.contains_key(header::AUTHORIZATION) || cookie(asked, SESSION).is_some();
    let personal = personal && !request.uri().path().starts_with("/assets/");
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    if personal {
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    for (_, line) in headers.iter_mut().filter(|(name, _)| tls && *name == header::SET_COOKIE) {
        let secure = HeaderValue::from_bytes(&[line.as_bytes(), b"; Secure"].concat());
        *line = secure.expect("it was a header before");
    }
    response
}
