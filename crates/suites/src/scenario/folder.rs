//! From one folder to a task.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use domain::{
    Contents, Digest, File, FileKind, Goal, Limits, Rubric, Scenario, Source, Task, Tree,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{TASK_FILE, config::Config};
use crate::{
    bounded, check_name,
    dataset::files::unix_text,
    dockerfile::{self, DOCKERFILE},
};

/// All that is read of a folder.
const READ: [&str; 11] = [
    TASK_FILE,
    "instruction.md",
    "user_simulation_prompt.md",
    "canonical_goals.json",
    "oracle_intents.json",
    "reference_patch.json",
    "original_session.json",
    "analysis.json",
    "README.md",
    "environment",
    "tests",
];
/// Each goes whole into a model's context.
const PROMPTS: [&str; 4] =
    ["instruction.md", "user_simulation_prompt.md", "canonical_goals.json", "oracle_intents.json"];
/// The longest that is published has 79 KB.
const MAX_PROMPT_BYTES: usize = 512 << 10;
/// What an agent's own program writes as the user, in a recorded session.
const NOT_A_PERSON: [&str; 5] =
    ["[Request interrupted", "<local-command-", "<command-", "<task-", "Base directory"];

pub struct Folder {
    /// It has the network if it asks for it.
    pub task: Task,
    /// Empty without a Dockerfile.
    pub context: Tree,
    pub limits: Limits,
    /// All that the task names by digest, to be stored before it is.
    pub contents: Contents,
}

/// The task's id is the folder's name.
pub fn read(folder: &Path) -> Result<Folder> {
    let folder = folder.canonicalize()?;
    Folder::of(&folder.file_name().unwrap_or_default().to_string_lossy(), &files(&folder)?)
}

pub(super) fn files(folder: &Path) -> Result<Tree> {
    dockerfile::files(folder, |name| READ.contains(&name))
}

impl Folder {
    pub(super) fn of(id: &str, files: &Tree) -> Result<Self> {
        check_name(id).context("its name")?;
        let config = text(files, TASK_FILE)?.with_context(|| format!("it has no {TASK_FILE}"))?;
        let config = Config::parse(&config).context(TASK_FILE)?;
        let (tests, mut context) = (inside(files, "tests")?, inside(files, "environment")?);
        let image = config.environment.docker_image.as_deref().map(str::trim);
        let image = image.filter(|name| !name.is_empty()).map(str::to_owned);
        check_compose(&context)?;
        if context.get(DOCKERFILE).is_none() {
            ensure!(image.is_some(), "it has no environment/Dockerfile, and names no docker_image");
            context = Tree::default();
        }

        for name in PROMPTS {
            let bytes = files.get(name).map_or(0, |file| file.data.len());
            ensure!(bytes <= MAX_PROMPT_BYTES, "its {name} is over {} KB", MAX_PROMPT_BYTES >> 10);
        }
        let reference = json::<Value>(files, "reference_patch.json")?.unwrap_or_default();
        let intents = json::<Intents>(files, "oracle_intents.json")?.unwrap_or_default().intents;
        let scenario = Scenario {
            instruction: prompt(files, "instruction.md")?,
            user: prompt(files, "user_simulation_prompt.md")?,
            user_messages: user_messages(files)?.unwrap_or(intents.len() + 1) as u32,
            intents: intents.into_iter().map(|intent| intent.text).collect(),
            rubric: rubric(files)?,
            patch: reference["patch"].as_str().filter(|it| !it.trim().is_empty()).map(Into::into),
            readme: text(files, "README.md")?.unwrap_or_default(),
            folder: config.environment.workdir.clone(),
            tests: Tree::default().diff(&tests),
        };

        let stored = serde_json::to_vec(&scenario)?;
        let url = reference["_repo_url"].as_str().unwrap_or_default();
        let repository = url.trim_end_matches('/').rsplit('/').next().filter(|it| !it.is_empty());
        let repository = repository.unwrap_or(id).trim_end_matches(".git").into();
        let source = Source::Folder { repository, scenario: Digest::of(&stored) };
        let mut contents = tests.contents(&scenario.tests);
        contents.insert(Digest::of(&stored), stored.into());
        let task = Task {
            image,
            context: dockerfile::store(&context, &mut contents)?,
            network: config.asks_for_network().context(TASK_FILE)?,
            env: config.environment.env.clone(),
            ..Task::new(id.into(), source)
        };
        let limits = config.limits().context(TASK_FILE)?;
        Ok(Self { task, context, limits, contents })
    }
}

#[derive(Default, Deserialize)]
struct Intents {
    intents: Vec<Intent>,
}

#[derive(Deserialize)]
struct Intent {
    text: String,
}

fn rubric(files: &Tree) -> Result<Option<Rubric>> {
    const FILE: &str = "canonical_goals.json";
    #[derive(Deserialize)]
    struct Written {
        completeness_goals: Vec<WrittenGoal>,
    }
    #[derive(Deserialize)]
    struct WrittenGoal {
        id: String,
        goal: String,
        #[serde(default)]
        tier: String,
        weight: f64,
    }
    let Some(written) = json::<Written>(files, FILE)? else { return Ok(None) };
    let goal = |WrittenGoal { id, goal, tier, weight }| Goal {
        id: id.trim().into(),
        text: goal,
        tier: tier.trim().to_lowercase().replace(['-', ' '], "_"),
        weight,
    };
    let rubric = Rubric { goals: written.completeness_goals.into_iter().map(goal).collect() };
    rubric.validate().map_err(|cause| anyhow!("{FILE}: {cause}"))?;
    Ok(Some(rubric))
}

fn user_messages(files: &Tree) -> Result<Option<usize>> {
    let is_written = |text: &&str| !NOT_A_PERSON.iter().any(|start| text.starts_with(start));
    let analysis = json::<Value>(files, "analysis.json")?.unwrap_or_default();
    if let Some(listed) = analysis["user_messages"].as_array() {
        return Ok(Some(listed.iter().filter_map(Value::as_str).filter(is_written).count()));
    }
    let session = json::<Value>(files, "original_session.json")?.unwrap_or_default();
    Ok(session["messages"].as_array().map(|messages| {
        let users = messages.iter().filter(|message| message["role"] == "user");
        users.filter_map(|message| message["content"].as_str()).filter(is_written).count()
    }))
}

fn check_compose(context: &Tree) -> Result<()> {
    const FILE: &str = "docker-compose.yaml";
    let compose: Value = bounded::yaml(&text(context, FILE)?.unwrap_or_default()).context(FILE)?;
    let mut services = compose["services"].as_object().into_iter().flat_map(|all| all.keys());
    ensure!(services.all(|name| name == "main"), "its {FILE} has more services than `main`");
    Ok(())
}

/// The files of a folder. A script that a checkout has given CRLF would not run.
fn inside(files: &Tree, folder: &str) -> Result<Tree> {
    ensure!(files.get(folder).is_none(), "its {folder} is a link or a file, and must be a folder");
    let file = |(path, file): (&str, &File)| {
        let is_script = path.ends_with(".sh") || path.ends_with(DOCKERFILE);
        let text = is_script.then(|| unix_text(&file.data).ok()).flatten();
        let file = text.map_or_else(|| file.clone(), |text| File::new(file.entry.kind, text));
        (path[folder.len() + 1..].to_owned(), file)
    };
    Ok(files.within(folder).map(file).collect())
}

fn prompt(files: &Tree, name: &str) -> Result<String> {
    let text = text(files, name)?.filter(|text| !text.trim().is_empty());
    let text = text.with_context(|| format!("its {name} is missing or empty"))?;
    Ok(text.trim().into())
}

fn json<T: DeserializeOwned>(files: &Tree, name: &str) -> Result<Option<T>> {
    let parse = |text: String| bounded::json(&text).context(name.to_owned());
    text(files, name)?.map(parse).transpose()
}

fn text(files: &Tree, name: &str) -> Result<Option<String>> {
    let Some(file) = files.get(name) else { return Ok(None) };
    ensure!(file.entry.kind != FileKind::Link, "its {name} is a link, and must be a file");
    unix_text(&file.data).map(Some).context(name.to_owned())
}
