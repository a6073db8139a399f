//! External agents: their files, and the bundles that they are installed in.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind,
    path::Path,
    sync::Mutex,
};

use anyhow::{Context, Result, bail, ensure};
use domain::{Agent, AgentName, Digest, MAX_AGENT_NAME_BYTES, Program};
use sandbox::{BASE_IMAGE, BUNDLE, Docker, quote};

use crate::pip::Pip;

/// In the data folder, which only the operator can write to.
const FOLDER: &str = "agents";
const SHIPPED: [(&str, &str); 4] = [
    ("claude-code", include_str!("../agents/claude-code.toml")),
    ("codex", include_str!("../agents/codex.toml")),
    ("mini-swe-agent", include_str!("../agents/mini-swe-agent.toml")),
    ("opencode", include_str!("../agents/opencode.toml")),
];
const INSTALL: &str = include_str!("install.sh");

/// The bundles that were found whole, each with the time at which its volume was made.
static WHOLE: Mutex<BTreeSet<(String, String)>> = Mutex::new(BTreeSet::new());

/// Every agent, or what is wrong with its file. The operator's replaces ours of the same name.
pub fn all(data: &Path) -> Result<BTreeMap<AgentName, Result<Program>>> {
    let mut agents = BTreeMap::from_iter(SHIPPED.map(|(name, text)| (name.into(), parse(text))));
    let entries = match fs::read_dir(data.join(FOLDER)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(agents),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            agents.insert((*stem).into(), name(&stem).and_then(|_| read(&path)));
        }
    }
    Ok(agents)
}

pub fn find(data: &Path, name: AgentName) -> Result<Program> {
    let mut agents = all(data)?;
    let names = Vec::from_iter(agents.keys().map(ToString::to_string)).join(", ");
    let Some(found) = agents.remove(&name) else {
        bail!(
            "there is no agent {:?}: give aci, shell, {names}, noop, oracle, history or halfway",
            name.to_string()
        );
    };
    found.with_context(|| format!("the file of the agent {name} is wrong"))
}

/// Checks a file, and copies it into the data folder under its own name.
pub fn add(data: &Path, file: &Path) -> Result<(AgentName, Program)> {
    let name = name(&file.file_stem().unwrap_or_default().to_string_lossy())?;
    let program = read(file).with_context(|| format!("cannot take {}", file.display()))?;
    let (folder, text) = (data.join(FOLDER), fs::read(file)?);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(format!("{name}.toml")), text)?;
    Ok((name, program))
}

fn name(stem: &str) -> Result<AgentName> {
    let plain = stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    ensure!(
        plain && (1..=MAX_AGENT_NAME_BYTES).contains(&stem.len()),
        "an agent's file is named with up to {MAX_AGENT_NAME_BYTES} letters, digits, dots, hyphens \
         and underscores"
    );
    match stem.parse()? {
        Agent::External(name) => Ok(name),
        taken => bail!("{taken} is the name of a built-in agent"),
    }
}

fn read(path: &Path) -> Result<Program> {
    parse(&crate::file::read_toml(path)?)
}

fn parse(text: &str) -> Result<Program> {
    crate::bounded::check_toml(text)?;
    // A carriage return would be part of a script's words. The source is left out of an error,
    // which a submitter may see.
    let program: Program = toml::from_str(&text.replace("\r\n", "\n")).map_err(|error| {
        let before = error.span().and_then(|at| text.as_bytes().get(..at.start));
        let line = formats::line_after(before.unwrap_or_default());
        anyhow::anyhow!("near line {line}: {}", error.message())
    })?;
    ensure!((1..=40).contains(&program.version.trim().len()), "`version` needs 1 to 40 characters");
    ensure!(!program.dialects.is_empty(), "`dialects` needs chat, responses or anthropic");
    ensure!(!program.start.trim().is_empty(), "`start` needs a command");
    Ok(program)
}

/// The name of a program's bundle, which is installed if the engine lacks it. `waiting` is awaited
/// first, if so.
pub async fn bundle(
    docker: &Docker,
    program: &Program,
    waiting: impl Future<Output = Result<()>>,
) -> Result<String> {
    let Program { version, python, install, .. } = program;
    let recipe = Digest::of_json(&(version, python, install, INSTALL));
    let name = format!("longhaul-agent-{}", recipe.short());
    let whole = || WHOLE.lock().expect("nothing panics under this lock");
    let made = docker.bundle_made(&name).await?;
    if made.is_some_and(|made| whole().contains(&(name.clone(), made))) {
        return Ok(name);
    }
    let mut builder = docker.build_bundle(&docker.pull(BASE_IMAGE).await?, &name).await?;
    // The lock lasts as long as the container, and holds off other servers of this engine too.
    let look = format!("exec 9<{BUNDLE} && flock 9 && test -e {BUNDLE}/.whole");
    if !builder.run(&look, &[], 1 << 10).await.succeeded() {
        waiting.await?;
        let (version, install) = (quote(version), quote(install));
        let script =
            format!("bash -ec {} install {BUNDLE} {version} {python} {install}", quote(INSTALL));
        Pip::over(builder).await?.run(&script, &[]).await.context("the agent did not install")?;
    }
    let made = docker.bundle_made(&name).await?;
    whole().extend(made.map(|made| (name.clone(), made)));
    Ok(name)
}
