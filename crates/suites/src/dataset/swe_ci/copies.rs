//! The dataset's images were built from the oracle's configuration, and so may hold its code.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use domain::{File, History, Limits, Source, Task, is_within};
use sandbox::{Docker, Sandbox, Spec, quote};

/// A shorter file may be the same by chance.
const LEAST_BYTES: usize = 64;
/// Fewer may be a file that was vendored, or a `setup.py` that was copied for its dependencies.
const COPIES: usize = 3;
/// As many as one command has room for.
const SOUGHT: usize = 500;

/// Where an agent could read a file that only the oracle has, if the image holds the oracle's code.
pub async fn oracle_in(
    docker: &Docker,
    task: &Task,
    image: &str,
    history: &History,
) -> Result<Option<String>> {
    let (base, oracle) = (history.tree(0), history.tree(history.oracle()));
    let known = HashSet::<_>::from_iter(base.iter().map(|(_, file)| file.entry.digest));
    let is_own = |(path, file): &(&str, &File)| {
        let is_test = task.test_paths.iter().any(|tests| is_within(path, tests));
        let is_new = file.data.len() >= LEAST_BYTES && !known.contains(&file.entry.digest);
        path.ends_with(".py") && *path != "setup.py" && !is_test && is_new
    };
    let own = oracle.iter().filter(is_own).take(SOUGHT);
    let own = own.map(|(_, file)| format!("{}:{}", file.data.len(), file.entry.digest));
    let own = Vec::from_iter(HashSet::<_>::from_iter(own));
    if own.is_empty() || !matches!(task.source, Source::SweCi { .. }) {
        return Ok(None);
    }
    let spec = Spec::of(task, image, Limits::default());
    let mut sandbox = Sandbox::start(Arc::new(docker.clone()), spec).await?;
    let program = quote(include_str!("copies.py"));
    let script = format!("python -c {program} {} >/tmp/copies", own.join(" "));
    let output = sandbox.shell(&script, Duration::from_secs(600)).await?;
    ensure!(output.succeeded(), "the image cannot be searched: {}", output.text());
    let listed = sandbox.read("/tmp/copies", 16 << 20).await?.context("the list of copies")?;
    let listed = String::from_utf8_lossy(&listed);
    let found = BTreeMap::from_iter(listed.lines().filter_map(|line| line.split_once(' ')));
    let is_copy = found.len() >= COPIES.min(own.len());
    Ok(found.into_values().min().filter(|_| is_copy).map(str::to_owned))
}
