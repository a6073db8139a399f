//! How a request says who sent it: an API token in a header, or a session in a cookie.

use axum::http::{HeaderMap, header};
use cookie::Cookie;
use domain::User;
use store::{Purpose, Store};

use super::{Error, Result};

pub const SESSION: &str = "longhaul-session";

pub fn cookies(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(Cookie::split_parse).flatten()
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    cookies(headers).find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
}

/// A session that has ended is no error, since a browser goes on sending it.
pub async fn user(store: &Store, headers: &HeaderMap) -> Result<Option<User>> {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    if let Some((scheme, token)) = given.and_then(|value| value.split_once(' '))
        && scheme.eq_ignore_ascii_case("bearer")
    {
        let holder = store.holder(Purpose::ApiToken, token.trim()).await?;
        return holder.map(Some).ok_or(Error::SignedOut("This API token is wrong or revoked."));
    }
    let Some(secret) = cookie(headers, SESSION) else { return Ok(None) };
    Ok(store.holder(Purpose::Session, &secret).await?)
}
