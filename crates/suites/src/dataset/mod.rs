//! SWE-bench data in the forms that people have it, as a suite of the issue protocol.

mod files;
mod folders;
mod hub;
mod row;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use domain::{Contents, Digest, Protocol, Setup, Suite};
use serde::Serialize;
use serde_json::Value;

use crate::file::check_name;

const DEFAULT_SPLIT: &str = "test";

/// Where a dataset is.
pub enum Origin {
    File(PathBuf),
    Folder(PathBuf),
    Hub(hub::Repository),
}

pub struct Dataset {
    /// Without the tasks that were refused.
    pub suite: Suite,
    /// The [`Instance`](domain::Instance) of each task, to be stored before the suite is.
    pub instances: Contents,
    pub refused: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    /// The file, and the line or row in it.
    pub place: String,
    pub id: Option<String>,
    pub reason: String,
}

/// One row as it was read, or why it could not be.
struct Record {
    place: String,
    row: Result<Value>,
}

impl Origin {
    /// `None` for what is, or was meant to be, a suite file.
    pub fn of(source: &Path) -> Option<Self> {
        if source.to_str().and_then(crate::built_in).is_some() {
            None
        } else if source.is_dir() {
            (!source.join("suite.toml").exists()).then(|| Self::Folder(source.into()))
        } else if files::holds_rows(source) {
            Some(Self::File(source.into()))
        } else {
            hub::Repository::named(source).map(Self::Hub)
        }
    }

    /// `progress` is told of a download's file, its bytes so far and its size.
    pub async fn load(
        self,
        name: Option<&str>,
        split: Option<&str>,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<Dataset> {
        ensure!(
            split.is_none() || !matches!(self, Self::File(_)),
            "a file holds one split: leave out --split"
        );
        let split = split.unwrap_or(DEFAULT_SPLIT).trim().to_lowercase();
        let (title, revision, records) = match self {
            Self::File(path) => (title(&path)?, None, files::read(&path)?),
            Self::Folder(path) => (title(&path)?, None, folders::read(&path, &split)?),
            Self::Hub(repository) => {
                let (revision, records) = (repository.read(&split, progress).await)
                    .with_context(|| format!("cannot download the dataset {}", repository.id))?;
                (repository.id, Some(revision), records)
            }
        };
        ensure!(!records.is_empty(), "{title} has no rows");
        let name = name.map_or_else(|| default_name(&title, &split), str::to_owned);
        check_name(&name).context("the suite's name, which --name sets")?;
        let revision = revision.map(|id| format!(" at revision {id}")).unwrap_or_default();
        let split = if split == DEFAULT_SPLIT { String::new() } else { format!(", split {split}") };
        Ok(Dataset::new(name, &format!("{title}{revision}{split}"), records))
    }
}

impl Dataset {
    fn new(name: String, source: &str, records: Vec<Record>) -> Self {
        let (mut tasks, mut instances, mut refused) = (Vec::new(), Contents::new(), Vec::new());
        let (mut ids, rows) = (HashSet::new(), records.len());
        for Record { place, row } in records {
            let id = row.as_ref().ok().and_then(|row| row["instance_id"].as_str().map(Into::into));
            let task = row.and_then(|row| row::task(&row)).and_then(|(task, instance)| {
                let is_new = ids.insert(task.id.clone());
                is_new.then_some((task, instance)).ok_or(anyhow!("an earlier row has the same id"))
            });
            match task {
                Ok((task, instance)) => {
                    tasks.push(task);
                    instances.insert(Digest::of(&instance), instance.into());
                }
                Err(error) => refused.push(Refusal { place, id, reason: format!("{error:#}") }),
            }
        }
        let description = match refused.is_empty() {
            true => format!("The tasks of {source}."),
            false => format!("{} of the {rows} tasks of {source}.", tasks.len()),
        };
        let suite = Suite { name, protocol: Protocol::Issue, description, setup: setup(), tasks };
        Self { suite, instances, refused }
    }
}

/// These repositories are far larger than a suite file's, and some compile before they test.
fn setup() -> Setup {
    let mut setup = Setup { rounds: 1, ..Setup::default() };
    setup.budget.steps = 250;
    setup.limits.memory_mb = 8192;
    setup.limits.disk_mb = 4096;
    setup.limits.processes = 4096;
    setup.limits.test_seconds = 1800;
    setup
}

/// The last part of a path that names a dataset, as `data/test.parquet` does not, and its split.
fn title(path: &Path) -> Result<String> {
    let path = if path.is_dir() { path.canonicalize()? } else { std::path::absolute(path)? };
    let path = if path.is_dir() { path } else { path.with_extension("") };
    let (mut title, general) = (Vec::new(), ["data", "tasks", "test", "dev", "train"]);
    for part in path.iter().rev().map(|part| part.to_string_lossy()) {
        match general.iter().find(|word| files::is_split(&part, word)) {
            Some(&word @ ("dev" | "train")) => title.push(word.into()),
            Some(_) => {}
            None => return Ok([vec![part], title].concat().join(" ")),
        }
    }
    Ok("dataset".into())
}

fn default_name(title: &str, split: &str) -> String {
    let title = title.rsplit('/').next().unwrap_or(title).to_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words.chain((split != DEFAULT_SPLIT).then_some(split))).join("-")
}
