//! From whatever `suite add` is given to a suite, of any protocol.

use std::{fs::File, io::BufReader, path::Path};

use anyhow::{Context, Result, ensure};
use domain::{Contents, Funnel, Protocol, Setup, Suite, Task};
use serde::Serialize;

use crate::{check_name, dataset, file, scenario};

/// The suite that a new server starts with.
pub const STARTER: &str = "starter";
/// The file in which a miner leaves its funnel, beside the tasks.
pub const FUNNEL: &str = "funnel.json";
const MAX_FUNNEL_BYTES: u64 = 256 << 20;
/// Of what is kept of it, which is loaded with the suite's every page.
const MAX_ABRIDGED_BYTES: usize = 4 << 20;

pub struct Loaded {
    /// Without the tasks that were refused.
    pub suite: Suite,
    /// What the tasks name by digest, to be stored before the suite is.
    pub contents: Contents,
    pub refused: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    /// The folder, or the file and the line or row in it.
    pub place: String,
    pub id: Option<String>,
    pub reason: String,
}

/// A `name` replaces the source's own. `progress` is told of a download's file, its bytes so far
/// and its size.
pub async fn load(
    source: &Path,
    name: Option<&str>,
    split: Option<&str>,
    progress: impl Fn(&str, u64, Option<u64>),
) -> Result<Loaded> {
    let file = if source.is_dir() { source.join(file::NAME) } else { source.into() };
    let whole = || {
        ensure!(split.is_none(), "only a dataset has splits: leave out --split");
        Ok(())
    };
    let mut loaded = if let Some(origin) = scenario::Origin::of(source) {
        whole()?;
        origin.load().await?
    } else if let Some(loaded) = source.to_str().filter(|_| !file.exists()).and_then(built_in) {
        whole().and(loaded)?
    } else if let Some(origin) = dataset::Origin::of(source) {
        origin.load(split, progress).await?
    } else {
        whole()?;
        file::read_file(&file)?
    };
    let suite = &mut loaded.suite;
    if let Some(name) = name {
        suite.name = name.into();
    }
    check_name(&suite.name).context("the suite's name, which --name sets")?;
    suite.funnel = funnel_beside(&file)?;
    Ok(loaded)
}

/// `None` if no suite of this name is built in.
pub fn built_in(name: &str) -> Option<Result<Loaded>> {
    let parse = |text| file::parse(text, Path::new(""));
    match name {
        STARTER => Some(parse(include_str!("../starter.toml"))),
        "starter-issues" => Some(parse(include_str!("../starter-issues.toml"))),
        scenario::STARTER => Some(scenario::starter()),
        _ => None,
    }
}

/// That of a mined folder, whether or not its suite `file` is there.
fn funnel_beside(file: &Path) -> Result<Option<Funnel>> {
    let path = file.with_file_name(FUNNEL);
    let read = || {
        let file = File::open(&path)?;
        ensure!(
            file.metadata()?.len() <= MAX_FUNNEL_BYTES,
            "it is over {} MB",
            MAX_FUNNEL_BYTES >> 20
        );
        let funnel = serde_json::from_reader::<_, Funnel>(BufReader::new(file))?.abridged();
        let (bytes, most) = (serde_json::to_vec(&funnel)?.len(), MAX_ABRIDGED_BYTES >> 20);
        ensure!(bytes <= MAX_ABRIDGED_BYTES, "what a page would show of it is over {most} MB");
        Ok(funnel)
    };
    let funnel = (file.ends_with(file::NAME) && path.is_file()).then(read).transpose();
    funnel.with_context(|| format!("cannot read {}", path.display()))
}

/// The tasks of a source as they are read, where one bad task does not spoil the rest.
#[derive(Default)]
pub(crate) struct Gathered {
    tasks: Vec<Task>,
    contents: Contents,
    refused: Vec<Refusal>,
}

impl Gathered {
    pub fn add(&mut self, place: String, id: Option<String>, task: Result<(Task, Contents)>) {
        match task {
            Ok((task, contents)) => {
                self.tasks.push(task);
                self.contents.extend(contents);
            }
            Err(error) => self.refused.push(Refusal { place, id, reason: format!("{error:#}") }),
        }
    }

    pub fn finish(self, name: String, source: &str, protocol: Protocol, setup: Setup) -> Loaded {
        let Self { tasks, contents, refused } = self;
        let description = match (tasks.len(), refused.len()) {
            (_, 0) => format!("The tasks of {source}."),
            (good, lost) => format!("{good} of the {} tasks of {source}.", good + lost),
        };
        let suite = Suite { name, protocol, description, setup, tasks, funnel: None };
        Loaded { suite, contents, refused }
    }
}
