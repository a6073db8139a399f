//! Datasets on Hugging Face.

use std::{env, path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use reqwest::{Client, Response, Url};
use serde::Deserialize;

use super::{Record, files};

const ENDPOINT: &str = "https://huggingface.co";
const ALIASES: [(&str, &str); 4] = [
    ("verified", "SWE-bench/SWE-bench_Verified"),
    ("lite", "SWE-bench/SWE-bench_Lite"),
    ("full", "SWE-bench/SWE-bench"),
    ("multilingual", "SWE-bench/SWE-bench_Multilingual"),
];

pub struct Repository {
    pub id: String,
    revision: String,
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Repository {
    /// An alias or `OWNER/NAME`, with or without `@REVISION`. A mistyped path is none of these.
    pub(super) fn named(source: &Path) -> Option<Self> {
        let text = source.to_str().filter(|_| !source.exists())?;
        let (name, revision) = text.split_once('@').unwrap_or((text, "main"));
        let short = name.to_lowercase().replace('_', "-");
        let short =
            if short == "swe-bench" { "full" } else { short.trim_start_matches("swe-bench-") };
        let id = match ALIASES.iter().find(|(alias, _)| *alias == short) {
            Some((_, id)) => id,
            None => {
                let (owner, rest) = name.split_once('/')?;
                let is_name = [owner, rest].iter().all(|part| super::check_name(part).is_ok());
                (is_name && !rest.ends_with(".toml")).then_some(name)?
            }
        };
        Some(Self { id: id.into(), revision: revision.into() })
    }

    /// The commit that the revision names now, and a split's rows at that commit.
    pub(super) async fn read(
        &self,
        split: &str,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<(String, Vec<Record>)> {
        let (hub, route) = (Hub::new()?, format!("api/datasets/{}/revision", self.id));
        let listing = hub.get(route.split('/').chain([&*self.revision])).await?.json().await;
        let Listing { sha, siblings } = listing.context("the reply is no list of files")?;
        let mut records = Vec::new();
        for path in files::of_split(siblings.into_iter().map(|s| s.rfilename).collect(), split)? {
            let read = async {
                let route = format!("datasets/{}/resolve/{sha}/{path}", self.id);
                let mut reply = hub.get(route.split('/')).await?;
                let (size, mut data) = (reply.content_length(), Vec::new());
                // Without the URL, which a redirect may have signed.
                while let Some(chunk) = reply.chunk().await.map_err(|e| e.without_url())? {
                    data.extend_from_slice(&chunk);
                    files::check_size(size.unwrap_or(data.len() as u64))?;
                    progress(&path, data.len() as u64, size);
                }
                files::parse(&path, data.into())
            };
            records.extend(read.await.with_context(|| path.clone())?);
        }
        Ok((sha, records))
    }
}

struct Hub {
    /// Follows redirects, and keeps the token from any other host.
    client: Client,
    endpoint: Url,
    token: Option<String>,
}

impl Hub {
    fn new() -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let endpoint = Url::parse(&variable("HF_ENDPOINT").unwrap_or(ENDPOINT.into())).ok();
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self {
            client: Client::builder()
                .user_agent(concat!("longhaul/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(Duration::from_secs(20))
                .read_timeout(Duration::from_secs(120))
                .build()?,
            endpoint: (endpoint.filter(|url| ["http", "https"].contains(&url.scheme())))
                .context("HF_ENDPOINT must be an http or https URL")?,
            token: variable("HF_TOKEN"),
        })
    }

    async fn get(&self, route: impl Iterator<Item = &str>) -> Result<Response> {
        let (mut url, host) = (self.endpoint.clone(), self.endpoint.host_str().unwrap_or_default());
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(route);
        let mut request = self.client.get(url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let reply = request.send().await.map_err(reqwest::Error::without_url);
        let reply = reply.with_context(|| format!("{host} cannot be reached"))?;
        let hint = match reply.status().as_u16() {
            200 => return Ok(reply),
            // To a stranger, a dataset that does not exist looks like a private one.
            401 | 403 => ": check the name, and set HF_TOKEN if it is private or gated",
            404 => ": there is no such folder here, and no such dataset or revision there",
            _ => "",
        };
        bail!("{host} answered {}{hint}", reply.status())
    }
}
