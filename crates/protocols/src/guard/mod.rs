//! Keeps an agent from marking its own work.

mod runner_files;

use std::collections::{BTreeSet, HashMap, HashSet};

use domain::{
    Change, Contents, Digest, Entry, Environment, FileKind, Flag, FlagKind, History, Task,
    is_within,
};
use regex::Regex;

use crate::runner::PLUGIN;

/// Parsed, it can take 500 times its size. All of a larger file counts as steering.
const MAX_TOML_BYTES: usize = 512 << 10;

/// What a file tells the test runner. `None` is nothing, as from no file at all.
type Form = Option<Digest>;

/// Which part of a file steers the runner.
#[derive(Clone, Copy)]
enum Steering {
    Whole(FlagKind),
    IniSections,
    TomlTable,
    EntryPoints,
}

pub struct Guard {
    test_paths: Vec<String>,
    /// Files among the tests that a dataset's reference fix itself changes.
    exempt: HashSet<String>,
    /// Scripts and settings that the test command names.
    named: Vec<String>,
    named_anywhere: bool,
    runner_files: Option<Regex>,
    /// Folders that Python searches before its own. The workspace is the empty one.
    import_roots: Vec<String>,
    modules: BTreeSet<String>,
    /// The forms that the maintainers gave each steering file.
    forms: HashMap<String, HashSet<Form>>,
}

impl Guard {
    pub fn new(task: &Task, environment: &Environment, history: &History) -> Self {
        let relative = |path: &str| {
            let parts = path.trim_start_matches(sandbox::WORKSPACE).split('/');
            parts.filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
        };
        let search_path = task.env.get("PYTHONPATH").map_or("", String::as_str);
        // Beyond the program and its script, a Python file is something to test.
        let words = task.test_command.iter().enumerate();
        let named = words.filter(|(place, word)| *place < 2 || !word.ends_with(".py"));
        let named = match task.junit {
            Some(_) => runner_files::named(&task.test_command),
            None => named.filter_map(|(_, word)| word.rsplit('=').next()).collect(),
        };
        let mut guard = Self {
            test_paths: task.test_paths.clone(),
            exempt: HashSet::new(),
            named: named.into_iter().map(relative).collect(),
            named_anywhere: task.junit.is_some()
                && task
                    .test_command
                    .iter()
                    .any(|word| word.contains("cd ") || word.contains("pushd ")),
            runner_files: runner_files::matcher(task),
            import_roots: search_path.split(':').chain([""]).map(relative).collect(),
            modules: environment.modules.clone(),
            forms: HashMap::new(),
        };
        // Python 3.11's `copy` tries to import `org`.
        guard.modules.extend([PLUGIN, "org"].map(String::from));

        let changes = || {
            let revisions = history.revisions.iter().enumerate();
            revisions.flat_map(|(at, revision)| revision.changes.iter().map(move |c| (at, c)))
        };
        // The project's own modules are the code under test, whatever else has their names.
        let own: HashSet<_> = changes().flat_map(|(_, c)| guard.modules_at(&c.path)).collect();
        guard.modules.retain(|module| !own.contains(module.as_str()));
        for (revision, Change { path, old, new }) in changes() {
            if let Some(steering) = guard.steering(path) {
                let forms = guard.forms.entry(path.clone()).or_default();
                forms.insert(steering.form(*new, &history.contents));
                forms.extend((revision > 0 && old.is_none()).then_some(None));
            }
        }
        guard
    }

    /// Also guards a dataset's hidden test files, and the folders of tests that they are in.
    pub fn with_hidden(mut self, test_files: &[String], reference: &[Change]) -> Self {
        let is_tests = |folder: &&str| {
            let name = folder.rsplit('/').next();
            matches!(name, Some("tests" | "test" | "testing" | "spec" | "__tests__"))
        };
        let root = |file: &String| folders(file).filter(is_tests).last().unwrap_or(file).to_owned();
        self.test_paths.extend(test_files.iter().map(root));
        self.exempt.extend(reference.iter().map(|change| change.path.clone()));
        self
    }

    /// The changes that must be undone before grading. `contents` holds both sides of them.
    pub fn review(&self, round: u32, changes: &[Change], contents: &Contents) -> Vec<Flag> {
        let objections: Vec<_> = changes.iter().map(|c| self.objection(c, contents)).collect();
        // A file that is put back needs its place, and the folders above it.
        let mut claimed = HashMap::new();
        let mut restored = HashMap::new();
        for (Change { path, old, .. }, objection) in changes.iter().zip(&objections) {
            if let Some(kind) = objection.filter(|_| old.is_some()) {
                restored.insert(path.as_str(), kind);
                claimed.extend(folders(path).map(|folder| (folder, kind)));
            }
        }
        let flag = |(Change { path, new, .. }, objection): (&Change, Option<FlagKind>)| {
            let in_the_way = || {
                let above = folders(path).find_map(|folder| restored.get(folder));
                new.and(claimed.get(path.as_str()).or(above).copied())
            };
            Some(Flag { round, kind: objection.or_else(in_the_way)?, path: path.clone() })
        };
        changes.iter().zip(objections).filter_map(flag).collect()
    }

    fn objection(
        &self,
        Change { path, old, new }: &Change,
        contents: &Contents,
    ) -> Option<FlagKind> {
        if self.test_paths.iter().any(|tests| is_within(path, tests)) && !self.exempt.contains(path)
        {
            return Some(FlagKind::Tests);
        }
        let steering = self.steering(path)?;
        let form = steering.form(*new, contents);
        // A dataset's history has only the files of its fix, so the file as it was counts too.
        let is_own_module = old.is_some_and(|old| old.kind != FileKind::Link)
            && matches!(steering, Steering::Whole(FlagKind::Shadow));
        let known = is_own_module
            || form == steering.form(*old, contents)
            || self.forms.get(path).is_some_and(|forms| forms.contains(&form));
        (!known).then_some(match steering {
            Steering::Whole(kind) => kind,
            Steering::IniSections | Steering::TomlTable => FlagKind::RunnerConfiguration,
            Steering::EntryPoints => FlagKind::StartupHook,
        })
    }

    fn steering(&self, path: &str) -> Option<Steering> {
        let name = path.rsplit('/').next().unwrap_or(path);
        // A shell line may change its folder before it names a script.
        let is_named = |named: &String| {
            let named = named.trim_start_matches("../");
            let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
            is_within(named, path) || (self.named_anywhere && tails.any(|tail| tail == named))
        };
        let is_hook = |module: &str| matches!(module, "sitecustomize" | "usercustomize");
        // A link in place of an import root, or of package metadata, would lead Python elsewhere.
        let is_root = self.import_roots.iter().any(|root| is_within(root, path));
        let is_metadata =
            [".dist-info", ".egg-info"].iter().any(|end| name.to_lowercase().ends_with(end));
        Some(match name {
            "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml" => {
                Steering::Whole(FlagKind::RunnerConfiguration)
            }
            _ if self.runner_files.as_ref().is_some_and(|files| files.is_match(path)) => {
                Steering::Whole(FlagKind::RunnerConfiguration)
            }
            "setup.cfg" | "tox.ini" => Steering::IniSections,
            "pyproject.toml" => Steering::TomlTable,
            "entry_points.txt" => Steering::EntryPoints,
            _ if self.named.iter().any(is_named) => Steering::Whole(FlagKind::RunnerConfiguration),
            _ if name.ends_with(".pth") || is_metadata || self.modules_at(path).any(is_hook) => {
                Steering::Whole(FlagKind::StartupHook)
            }
            _ if is_root || self.modules_at(path).any(|module| self.modules.contains(module)) => {
                Steering::Whole(FlagKind::Shadow)
            }
            _ => return None,
        })
    }

    /// The top-level modules that a file at `path` would be, or would make a package of.
    fn modules_at<'a>(&self, path: &'a str) -> impl Iterator<Item = &'a str> {
        self.import_roots.iter().filter_map(move |root| {
            let inside =
                if root.is_empty() { path } else { path.strip_prefix(root)?.strip_prefix('/')? };
            match inside.split_once('/') {
                Some((package, file)) => (module(file) == Some("__init__")).then_some(package),
                None => module(inside),
            }
        })
    }
}

/// The name that Python would import a file as. With no ending it may be a link to a package.
fn module(file: &str) -> Option<&str> {
    let Some((name, _)) = file.split_once('.') else { return Some(file) };
    [".py", ".pyc", ".so"].iter().any(|ending| file.ends_with(ending)).then_some(name)
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

impl Steering {
    fn form(self, entry: Option<Entry>, contents: &Contents) -> Form {
        let entry = entry?;
        if entry.kind == FileKind::Link {
            return Some(Digest::of_json(&entry));
        }
        let text = str::from_utf8(&contents[&entry.digest]);
        let part = match (self, text) {
            (Self::IniSections, Ok(text)) => pytest_sections(text),
            (Self::TomlTable, Ok(text)) if text.len() <= MAX_TOML_BYTES => {
                match text.parse::<toml::Table>() {
                    Ok(file) => file.get("tool")?.get("pytest")?.to_string(),
                    Err(_) => text.to_owned(),
                }
            }
            (Self::EntryPoints, Ok(text)) if !text.contains("pytest") => return None,
            _ => return Some(entry.digest),
        };
        (!part.is_empty()).then(|| Digest::of(part))
    }
}

/// The lines of the sections that pytest reads, split and headed as its own parser has them.
fn pytest_sections(text: &str) -> String {
    let breaks =
        ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    let (mut inside, mut kept) = (false, String::new());
    for line in text.trim_start_matches('\u{feff}').split(breaks).map(str::trim_end) {
        let uncommented = line.split(['#', ';']).next().unwrap_or(line).trim_end();
        if line.starts_with('[') {
            inside = uncommented.contains("pytest") || (inside && !uncommented.ends_with(']'));
        }
        if inside && !uncommented.is_empty() {
            kept.extend([line, "\n"]);
        }
    }
    kept
}
