//! Datasets on Hugging Face.

use std::{env, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{self, HeaderMap},
};
use serde::Deserialize;
use tokio::{
    fs,
    io::{AsyncWrite, AsyncWriteExt},
    time::sleep,
};

use super::files;
use crate::mine::github::next_link;

/// A page lists a thousand files.
const MAX_PAGES: usize = 1000;
const ENDPOINT: &str = "https://huggingface.co";
const ALIASES: [(&str, &str); 5] = [
    ("verified", "SWE-bench/SWE-bench_Verified"),
    ("lite", "SWE-bench/SWE-bench_Lite"),
    ("full", "SWE-bench/SWE-bench"),
    ("multilingual", "SWE-bench/SWE-bench_Multilingual"),
    ("swe-ci", "skylenage-ai/SWE-CI"),
];
/// How often in a row a download may break off with no new byte.
const STALLS: u32 = 3;
/// How often a request is sent to a hub that is busy.
const TRIES: u32 = 6;
/// Its limits last five minutes.
const MAX_WAIT: u64 = 600;

pub struct Repository {
    pub id: String,
    pub revision: String,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    path: String,
}

impl Repository {
    pub(super) fn at(id: &str, revision: &str) -> Self {
        Self { id: id.into(), revision: revision.into() }
    }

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
        Some(Self::at(id, revision))
    }

    /// The files. From now on the revision is the commit that it named.
    pub(super) async fn list(
        &mut self,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<Vec<String>> {
        let (hub, api) = (Hub::new()?, format!("api/datasets/{}", self.id));
        let waiting = |wait: &str| progress(&format!("the list of files {wait}"), 0, None);
        let url = hub.url(api.split('/').chain(["revision", &self.revision]));
        let commit = crate::read_json::<Commit>(hub.get(&url, 0, waiting).await?).await;
        self.revision = commit.context("the reply names no commit")?.sha;

        // That reply lists files too, but of a large dataset only some.
        let mut url = hub.url(api.split('/').chain(["tree", &self.revision]));
        let (mut paths, mut query) = (Vec::new(), Some("recursive=true".to_owned()));
        for _ in 0..MAX_PAGES {
            url.set_query(query.as_deref());
            let reply = hub.get(&url, 0, waiting).await?;
            // Only the query: a mirror's link may name another host, which is not to have the token.
            query = next_link(reply.headers()).and_then(|next| next.query().map(Into::into));
            let page: Vec<Entry> =
                crate::read_json(reply).await.context("the reply lists no files")?;
            paths.extend(page.into_iter().filter(|it| it.r#type == "file").map(|it| it.path));
            crate::check_files(paths.len())?;
            if query.is_none() {
                return Ok(paths);
            }
        }
        bail!("its list of files has over {MAX_PAGES} pages")
    }

    pub(super) async fn read(
        &self,
        path: &str,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<Bytes> {
        let mut data = Vec::new();
        self.copy(path, &mut data, 0, files::check_size, progress).await?;
        Ok(data.into())
    }

    /// Completes `file`, whatever an earlier download of the same commit's file left in it.
    pub(super) async fn download(
        &self,
        path: &str,
        file: &Path,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<()> {
        fs::create_dir_all(file.parent().unwrap_or(file)).await?;
        let mut file = fs::File::options().append(true).create(true).open(file).await?;
        let had = file.metadata().await?.len();
        self.copy(path, &mut file, had, |_| Ok(()), progress).await
    }

    /// Writes what follows the first `had` bytes of a file, and goes on where a connection breaks.
    async fn copy(
        &self,
        path: &str,
        to: &mut (impl AsyncWrite + Unpin),
        mut had: u64,
        check_size: fn(u64) -> Result<()>,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<()> {
        let (hub, mut stalls) = (Hub::new()?, 0);
        let route = format!("datasets/{}/resolve/{}/{path}", self.id, self.revision);
        let url = hub.url(route.split('/'));
        loop {
            let start = had;
            let attempt = async {
                let waiting = |wait: &str| progress(&format!("{path} {wait}"), start, None);
                let mut reply = hub.get(&url, start, waiting).await?;
                let Some(mut at) = first_byte(&reply, start)? else { return Ok(()) };
                let size = reply.content_length().map(|rest| at.saturating_add(rest));
                progress(path, had, size);
                // An error is without the URL, which a redirect may have signed.
                while let Some(chunk) = reply.chunk().await.map_err(reqwest::Error::without_url)? {
                    let known = (had - at).min(chunk.len() as u64);
                    at += chunk.len() as u64;
                    check_size(size.unwrap_or(at))?;
                    to.write_all(&chunk[known as usize..]).await?;
                    had = had.max(at);
                    progress(path, had, size);
                }
                anyhow::Ok(())
            };
            let result = attempt.await;
            to.flush().await?;
            stalls = if had > start { 0 } else { stalls + 1 };
            if stalls == STALLS || !result.as_ref().is_err_and(|it| it.is::<reqwest::Error>()) {
                return result;
            }
            sleep(Duration::from_secs(stalls.into())).await;
        }
    }
}

/// Where in its file a reply starts, since a server may ignore the range. `None` if past the end.
fn first_byte(reply: &Response, asked: u64) -> Result<Option<u64>> {
    match reply.status() {
        StatusCode::RANGE_NOT_SATISFIABLE => Ok(None),
        StatusCode::PARTIAL_CONTENT => {
            let range = text(reply.headers(), "content-range");
            ensure!(range.starts_with(&format!("bytes {asked}-")), "a wrong range was sent");
            Ok(Some(asked))
        }
        _ => Ok(Some(0)),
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
        Ok(Self {
            client: crate::web_client()?,
            endpoint: (endpoint.filter(|url| ["http", "https"].contains(&url.scheme())))
                .context("HF_ENDPOINT must be an http or https URL")?,
            token: variable("HF_TOKEN"),
        })
    }

    fn url<'a>(&self, route: impl Iterator<Item = &'a str>) -> Url {
        let mut url = self.endpoint.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(route);
        url
    }

    /// Asks for the bytes after the first `skip`. `waiting` hears when it will ask again, and why.
    async fn get(&self, url: &Url, skip: u64, waiting: impl Fn(&str)) -> Result<Response> {
        let (host, mut tries) = (url.host_str().unwrap_or_default(), 1);
        loop {
            let mut request = self.client.get(url.clone());
            if skip > 0 {
                request = request.header(header::RANGE, format!("bytes={skip}-"));
            }
            if let Some(token) = &self.token {
                request = request.bearer_auth(token.trim());
            }
            let reply = request.send().await.map_err(reqwest::Error::without_url);
            let reply = reply.with_context(|| format!("{host} cannot be reached"))?;
            let (status, headers) = (reply.status(), reply.headers());
            if status == 200 || (skip > 0 && matches!(status.as_u16(), 206 | 416)) {
                return Ok(reply);
            }
            let cause = match text(headers, "x-error-message") {
                "" => format!("{host} answered {status}"),
                said => format!("{host} answered {status} ({said:.300})"),
            };
            match wait(status, headers, tries).filter(|&wait| tries < TRIES && wait <= MAX_WAIT) {
                Some(wait) => {
                    waiting(&format!("in {wait} s, since {cause}"));
                    sleep(Duration::from_secs(wait)).await;
                }
                None => bail!("{cause}{}", hint(status, headers)),
            }
            tries += 1;
        }
    }
}

/// The seconds to wait after a refusal, if waiting helps.
fn wait(status: StatusCode, headers: &HeaderMap, tries: u32) -> Option<u64> {
    // Every reply has a header such as `"api";r=0;t=55`: the requests and whole seconds left.
    let limit = text(headers, "ratelimit").replace(' ', "");
    let left = limit.split_once(";r=0;t=").and_then(|(_, rest)| rest.split([';', ',']).next());
    let reset = left.and_then(|left| left.parse::<u32>().ok()).map(|left| u64::from(left) + 1);
    let asked = reset.filter(|_| status == 429).or(text(headers, "retry-after").parse().ok());
    let is_busy = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504);
    is_busy.then(|| asked.unwrap_or(1 << (tries - 1)))
}

fn hint(status: StatusCode, headers: &HeaderMap) -> &'static str {
    match status.as_u16() {
        _ if text(headers, "x-error-code") == "GatedRepo" => {
            ": ask for access on the dataset's page, and set HF_TOKEN"
        }
        // To a stranger, a dataset that does not exist looks like a private one.
        401 | 403 => ": check the name, and set HF_TOKEN if it is private",
        404 => ": there is no such folder here, and no such dataset or revision there",
        429 => ": set HF_TOKEN, or try again later",
        _ => "",
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
