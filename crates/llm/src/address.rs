use domain::Api;
use url::Url;

use crate::dialect;

/// The base URL that someone meant by what they pasted. An error never repeats the input, which
/// may hold a key.
pub fn normalize_url(pasted: &str, api: Api) -> Result<String, String> {
    let url = Url::parse(pasted.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("the endpoint must be a URL that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("the endpoint's URL is shown on pages, so it may not hold a name or \
                    password: give the key separately"
            .into());
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("the endpoint's URL is shown on pages, so it may not have a ? or # part: \
                    give the key separately"
            .into());
    }
    let path = url.path().trim_end_matches('/');
    let routes = [Api::Chat, Api::Responses, Api::Anthropic].map(|api| dialect::of(api).route());
    let mut base = routes.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path).to_owned();
    if api == Api::Anthropic && !base.ends_with("/v1") {
        base.push_str("/v1");
    }
    url.set_path(&base);
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
