//! The suite file.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::Read,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use domain::{
    Budget, Contents, Issue, Limits, Protocol, Setup, Source, Suite, Task, is_plain_path,
};
use serde::Deserialize;

use crate::{Loaded, bounded, check_name, dockerfile};

/// What a folder calls it.
pub(crate) const NAME: &str = "suite.toml";
/// The agent gets a repository, and patches are applied with these.
const INSTALL_GIT: &str = "hash git patch || \
    { apt-get update -qq && apt-get install -qq --no-install-recommends git patch; }";
pub(crate) const PYTEST: &str = "pytest==8.3.5";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    #[serde(default)]
    name: String,
    protocol: String,
    #[serde(default)]
    description: String,
    rounds: Option<u32>,
    #[serde(default)]
    budget: Budget,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    task: Vec<TaskEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskEntry {
    id: String,
    source: SourceEntry,
    test_paths: Option<Vec<String>>,
    test_command: Option<Vec<String>>,
    test_dependencies: Option<Vec<String>>,
    #[serde(default)]
    wheels_only: bool,
    #[serde(default)]
    env: BTreeMap<String, String>,
    junit: Option<String>,
    runner_files: Option<Vec<String>>,
    image: Option<String>,
    dockerfile: Option<String>,
    #[serde(default)]
    build: Vec<String>,
    activate: Option<String>,
    #[serde(default)]
    grader_network: bool,
    issue: Option<String>,
    #[serde(default)]
    fail_to_pass: Vec<String>,
}

/// Flat, because serde's own message for an untagged enum names no cause.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceEntry {
    pypi: Option<String>,
    releases: Option<Vec<String>>,
    #[serde(default)]
    sha256: BTreeMap<String, String>,
    git: Option<String>,
    base: Option<String>,
    oracle: Option<String>,
}

pub fn read_file(path: &Path) -> Result<Loaded> {
    let read = || parse(&read_toml(path)?, std::path::absolute(path)?.parent().unwrap_or(path));
    read().with_context(|| format!("cannot read the suite file {}", path.display()))
}

pub(crate) fn read_toml(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(bounded::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    bounded::check_size(bytes.len())?;
    Ok(formats::text(&bytes)?.into())
}

/// Paths are relative to `folder`. The suite's name is not checked, since it may yet be replaced.
pub fn parse(text: &str, folder: &Path) -> Result<Loaded> {
    let file: SuiteFile = bounded::toml(text)?;
    let protocol = match file.protocol.trim().to_lowercase().as_str() {
        "evolution" => Protocol::Evolution,
        "issue" => Protocol::Issue,
        "interactive" => bail!("an interactive suite has no suite file: add its task folders"),
        other => bail!("the protocol is {other:?}, and must be \"evolution\" or \"issue\""),
    };
    let mut setup = Setup { budget: file.budget, limits: file.limits, ..Setup::default() };
    setup.rounds = match (protocol, file.rounds) {
        (Protocol::Evolution | Protocol::Interactive, rounds) => rounds.unwrap_or(setup.rounds),
        (Protocol::Issue, None | Some(1)) => 1,
        (Protocol::Issue, Some(_)) => bail!("an issue has one round, so leave out `rounds`"),
    };
    setup.validate(protocol).map_err(anyhow::Error::msg)?;

    ensure!(!file.task.is_empty(), "the suite has no [[task]]");
    let (mut ids, mut tasks, mut contents) = (HashSet::new(), Vec::new(), Contents::new());
    for entry in file.task {
        let id = entry.id.clone();
        ensure!(ids.insert(id.clone()), "two tasks have the id {id:?}");
        let task = task(entry, protocol, folder, &mut contents);
        tasks.push(task.with_context(|| format!("task {:?}", &id[..id.floor_char_boundary(200)]))?);
    }
    let SuiteFile { name, description, .. } = file;
    let suite = Suite { name, protocol, description, setup, tasks, funnel: None };
    Ok(Loaded { suite, contents, refused: Vec::new() })
}

fn task(
    entry: TaskEntry,
    protocol: Protocol,
    folder: &Path,
    contents: &mut Contents,
) -> Result<Task> {
    let context = match &entry.dockerfile {
        Some(path) => {
            ensure!(
                entry.image.is_none()
                    && entry.build.is_empty()
                    && entry.test_dependencies.is_none(),
                "a `dockerfile` takes the place of `image`, `build` and `test_dependencies`"
            );
            let context = dockerfile::named(&folder.join(path));
            dockerfile::store(
                &context.with_context(|| format!("the dockerfile {path}"))?,
                contents,
            )?
        }
        None => None,
    };
    let junit = entry.junit.as_deref().map(plain);
    if let Some(place) = &junit {
        ensure!(entry.test_command.is_some(), "`junit` needs the `test_command` that writes it");
        ensure!(
            is_plain_path(place.strip_prefix("/tmp/").unwrap_or(place)),
            "`junit` must name a file or folder inside the repository or /tmp"
        );
    }
    let runner_files =
        entry.runner_files.map(|files| Vec::from_iter(files.iter().map(|f| plain(f))));
    ensure!(
        runner_files.iter().all(|files| {
            files.len() <= 200 && files.iter().all(|file| is_plain_path(file) && file.len() <= 200)
        }),
        "`runner_files` takes up to 200 names inside the repository, each of up to 200 bytes"
    );
    let TaskEntry { id, env, image, mut build, activate, grader_network, fail_to_pass, .. } = entry;
    let issue = match (protocol, entry.issue) {
        (Protocol::Issue, Some(text)) if !text.trim().is_empty() => {
            build.splice(..0, context.is_none().then(|| INSTALL_GIT.into()));
            Some(Issue { text: text.trim().into(), fail_to_pass })
        }
        (Protocol::Issue, _) => bail!("it needs the `issue` text"),
        (Protocol::Evolution, None) if fail_to_pass.is_empty() && !grader_network => None,
        (Protocol::Evolution | Protocol::Interactive, _) => {
            bail!("`issue`, `fail_to_pass` and `grader_network` need protocol = \"issue\"")
        }
    };
    check_name(&id).context("its id")?;
    let test_paths = entry.test_paths.unwrap_or_else(|| vec!["tests".into()]);
    let test_paths = Vec::from_iter(test_paths.iter().map(|path| plain(path)));
    ensure!(!test_paths.is_empty(), "test_paths is empty");
    if let Some(path) = test_paths.iter().find(|path: &&String| !is_plain_path(path)) {
        bail!("the test path {path:?} must name a file or folder inside the repository");
    }
    let test_command = entry.test_command.unwrap_or_else(|| {
        let pytest = ["python", "-m", "pytest", "--continue-on-collection-errors"];
        pytest.map(String::from).into_iter().chain(test_paths.clone()).collect()
    });
    ensure!(
        test_command.first().is_some_and(|program| !program.contains(' ')),
        "test_command must be a list of words, such as [\"python\", \"-m\", \"pytest\"]"
    );
    let is_variable = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if let Some(name) = env.keys().find(|name| !is_variable(name)) {
        bail!("{name:?} cannot be the name of an environment variable");
    }
    let pytest =
        (image.is_none() && context.is_none() && junit.is_none()).then(|| PYTEST.to_owned());
    let test_dependencies = entry.test_dependencies.unwrap_or_else(|| Vec::from_iter(pytest));
    let source = source(entry.source, folder)?;
    Ok(Task {
        id,
        source,
        test_paths,
        test_command,
        test_dependencies,
        wheels_only: entry.wheels_only,
        junit,
        runner_files,
        env,
        image,
        build,
        activate,
        grader_network,
        issue,
        context,
        network: false,
    })
}

/// A path as people write it.
fn plain(path: &str) -> String {
    path.replace('\\', "/").trim_start_matches("./").trim_end_matches('/').into()
}

fn source(entry: SourceEntry, folder: &Path) -> Result<Source> {
    let SourceEntry { pypi, releases, mut sha256, git, base, oracle } = entry;
    match ((pypi, releases), (git, base, oracle)) {
        ((Some(pypi), Some(releases)), (None, None, None)) => {
            check_name(&pypi).context("its PyPI project")?;
            ensure!(releases.len() >= 2, "`releases` needs at least a base and an oracle");
            let listed = HashSet::<_>::from_iter(&releases);
            for (release, hash) in &mut sha256 {
                ensure!(listed.contains(release), "sha256 pins {release:?}, not a listed release");
                hash.make_ascii_lowercase();
                let is_hash = hash.len() == 64 && hash.chars().all(|c| c.is_ascii_hexdigit());
                ensure!(is_hash, "the sha256 of {release} must be 64 hexadecimal digits");
            }
            Ok(Source::Pypi { pypi, releases, sha256 })
        }
        ((None, None), (Some(git), Some(base), Some(oracle))) if sha256.is_empty() => {
            check_address(&git)?;
            let git = match folder.join(&git).canonicalize() {
                Ok(path) => path.to_string_lossy().into_owned(),
                Err(_) if git.contains(':') => git,
                Err(error) => bail!("the git repository {}: {error}", folder.join(git).display()),
            };
            Ok(Source::Git { git, base, oracle })
        }
        _ => bail!("its source must be {{ pypi, releases }} or {{ git, base, oracle }}"),
    }
}

pub(crate) fn check_address(git: &str) -> Result<()> {
    let host = git.strip_prefix("http").and_then(|url| url.split('/').nth(2));
    ensure!(
        !host.is_some_and(|host| host.contains('@')),
        "the git URL holds a login, which pages would show: use git's credential helper"
    );
    Ok(())
}
