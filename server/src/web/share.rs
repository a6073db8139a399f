//! Share links. The token arrives as `?share=`, and a cookie carries it on from there.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Uri, header},
    middleware::Next,
    response::Response,
};
use store::Store;

use super::Result;

const COOKIE: &str = "longhaul-share-";
const MAX_TOKENS: usize = 64;

/// Every token that a request brings, valid or not.
pub fn tokens(uri: &Uri, headers: &HeaderMap) -> Vec<String> {
    let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookies = cookies.flat_map(|line| line.rsplit(';'));
    let kept =
        cookies.filter_map(|cookie| Some(cookie.trim().strip_prefix(COOKIE)?.split_once('=')?.1));
    in_address(uri).into_iter().chain(kept).take(MAX_TOKENS).map(String::from).collect()
}

fn in_address(uri: &Uri) -> Option<&str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix("share="))
}

/// Sets the cookie, and keeps whatever a token may have opened out of caches and search engines.
pub async fn remember(
    State(store): State<Store>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if request.uri().path().starts_with("/assets/")
        || tokens(request.uri(), request.headers()).is_empty()
    {
        return Ok(next.run(request).await);
    }
    let mut cookie = None;
    if let Some(token) = in_address(request.uri())
        && let Some(share) = store.share(token).await?
    {
        let tls =
            request.headers().get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let secure = if tls { "; Secure" } else { "" };
        let text = format!("{COOKIE}{}={token}; Path=/; HttpOnly; SameSite=Lax{secure}", share.id);
        cookie = HeaderValue::try_from(text).ok();
    }
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.insert("x-robots-tag", HeaderValue::from_static("noindex"));
    Ok(response)
}
