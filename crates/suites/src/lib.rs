//! Suite files, the code that they name, and the images that their tests run in.

pub mod agents;
mod bounded;
pub mod dataset;
pub mod dockerfile;
mod environment;
mod file;
mod git;
mod load;
pub mod mine;
mod names;
mod pip;
mod pypi;
pub mod scenario;

use std::time::Duration;

use anyhow::{Result, ensure};
use domain::{History, MAX_TREE_BYTES, MAX_TREE_FILES, Source};
use sandbox::Docker;

pub use environment::{Drafts, build_environment, describe, pin_environment, restore_environment};
pub use file::{parse, read_file};
pub use load::{FUNNEL, Loaded, Refusal, STARTER, built_in, load};
pub use names::{check_name, name_like};

/// Fetches every code state of a task. None of its code runs.
pub async fn fetch(source: &Source, docker: &Docker) -> Result<History> {
    match source {
        Source::Pypi { pypi, releases, sha256 } => {
            pypi::history(docker, pypi, releases, sha256).await
        }
        Source::Git { git, base, oracle } => git::history(git, base, oracle).await,
        _ => anyhow::bail!("a dataset brings its own code"),
    }
}

fn web_client() -> reqwest::Result<reqwest::Client> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("longhaul/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(120))
        .build()
}

async fn read_json<T: serde::de::DeserializeOwned>(mut reply: reqwest::Response) -> Result<T> {
    const MAX_BYTES: usize = 64 << 20;
    let mut bytes = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() <= MAX_BYTES, "it is over {} MiB", MAX_BYTES >> 20);
    }
    Ok(serde_json::from_slice(&bytes)?)
}

/// A history is held in memory while its task is played.
fn check_size(bytes: u64) -> Result<()> {
    let most = MAX_TREE_BYTES >> 20;
    ensure!(bytes <= MAX_TREE_BYTES, "the task's code is over the limit of {most} MB");
    Ok(())
}

fn check_files(count: usize) -> Result<()> {
    ensure!(count <= MAX_TREE_FILES, "it has over {MAX_TREE_FILES} files");
    Ok(())
}
