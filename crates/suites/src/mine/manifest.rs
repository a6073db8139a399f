//! What one file declares.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::{
    lock::{self, Lock},
    requirement::{Requirement, normal},
    setup_py,
};

/// What a dependency is for, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Runtime,
    Test,
    /// Of an extra, or for development. It is installed once the tests miss it.
    Optional,
    /// For documentation, linting or releases. A change to it ends no span.
    Tool,
}

impl Role {
    /// From the name of an extra, a group or a requirements file.
    pub fn of(group: &str) -> Self {
        let group = group.to_ascii_lowercase();
        let has = |wanted: &str| {
            let mut words = group.split(|c: char| !c.is_ascii_alphanumeric());
            words.any(|word| wanted.split(' ').any(|wanted| wanted == word))
        };
        if has("test tests testing pytest unittest") {
            Self::Test
        } else if has("doc docs documentation rtd sphinx lint linting linters style format typing \
            type types typecheck mypy build release publish commit gha")
        {
            Self::Tool
        } else {
            Self::Optional
        }
    }
}

#[derive(Debug, Default)]
pub struct Manifest {
    /// The project's own name.
    pub project: Option<String>,
    pub declared: Vec<Declared>,
    pub lock: Lock,
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub requirement: Requirement,
    pub role: Role,
    /// The extra or group that it belongs to, if any.
    pub group: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Pyproject,
    SetupCfg,
    SetupPy,
    Tox,
    Pipfile,
    Requirements,
    TomlLock,
    PipfileLock,
}

impl Kind {
    pub fn of(path: &str) -> Option<Self> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_list = name.ends_with(".txt") || name.ends_with(".in");
        Some(match (folder, name) {
            ("", "pyproject.toml") => Self::Pyproject,
            ("", "setup.cfg") => Self::SetupCfg,
            ("", "setup.py") => Self::SetupPy,
            ("", "tox.ini") => Self::Tox,
            ("", "Pipfile") => Self::Pipfile,
            ("", "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml") => Self::TomlLock,
            ("", "Pipfile.lock") => Self::PipfileLock,
            ("requirements", _) if is_list => Self::Requirements,
            ("" | "test" | "tests", _) if is_list && name.contains("requirements") => {
                Self::Requirements
            }
            _ => return None,
        })
    }
}

impl Manifest {
    /// `None` if the file is damaged, or is no manifest.
    pub fn parse(path: &str, bytes: &[u8]) -> Option<Self> {
        let (text, mut manifest) = (encoding_rs::UTF_8.decode(bytes).0, Self::default());
        match Kind::of(path)? {
            Kind::Pyproject => manifest.pyproject(&Value::Table(crate::bounded::toml(&text).ok()?)),
            Kind::SetupCfg => manifest.setup_cfg(&text),
            Kind::SetupPy => setup_py::read(&text, &mut manifest)?,
            Kind::Tox => {
                for ((_, key), value) in options(&text) {
                    manifest.lines(Role::Tool, "", if key == "deps" { &value } else { "" });
                }
            }
            Kind::Pipfile => {
                let file = Value::Table(crate::bounded::toml(&text).ok()?);
                manifest.tables(Role::Runtime, "", file.get("packages"));
                manifest.tables(Role::Optional, "", file.get("dev-packages"));
            }
            Kind::Requirements => {
                let stem = path.rsplit_once('.')?.0.replace("requirements", "");
                let role = match stem.trim_matches(['/', '-', '_', '.']) {
                    "" | "base" | "main" | "common" | "core" | "default" | "install" | "prod"
                    | "production" | "runtime" => Role::Runtime,
                    group => Role::of(group),
                };
                manifest.lines(role, "", &text.replace("\r\n", "\n").replace("\\\n", " "));
            }
            Kind::TomlLock => manifest.lock = lock::from_toml(&text)?,
            Kind::PipfileLock => manifest.lock = lock::from_pipfile(&text)?,
        }
        Some(manifest)
    }

    /// One requirement a line, less comments and pip's options.
    pub fn lines(&mut self, role: Role, group: &str, text: &str) {
        for line in text.lines().map(|line| line.trim().replace('\t', " ")) {
            let line = line.split(" #").next().and_then(|line| line.split(" --").next());
            let line = line.unwrap_or_default().trim_start_matches("-e ");
            let parsed = match line.split_once("#egg=").filter(|_| !line.contains(" @ ")) {
                Some((address, name)) => Requirement::parse(name.split('&').next().unwrap_or(name))
                    .map(|named| Requirement { address: Some(address.into()), ..named }),
                None => Requirement::parse(line),
            };
            self.add(role, group, parsed);
        }
    }

    fn add(&mut self, role: Role, group: &str, requirement: Option<Requirement>) {
        let declared = |requirement| Declared { requirement, role, group: normal(group) };
        self.declared.extend(requirement.map(declared));
    }

    fn pyproject(&mut self, file: &Value) {
        let at = |path: &str| path.split('.').try_fold(file, |value, key| value.get(key));
        let groups = |path: &str| at(path).and_then(Value::as_table).into_iter().flatten();
        let name = ["project.name", "tool.poetry.name", "tool.flit.metadata.module"];
        self.project = name.into_iter().find_map(|path| at(path)?.as_str()).map(normal);

        self.list(Role::Runtime, "", at("project.dependencies"));
        self.list(Role::Runtime, "", at("tool.flit.metadata.requires"));
        self.list(Role::Optional, "", at("tool.uv.dev-dependencies"));
        for path in [
            "project.optional-dependencies",
            "dependency-groups",
            "tool.pdm.dev-dependencies",
            "tool.flit.metadata.requires-extra",
        ] {
            groups(path).for_each(|(group, list)| self.list(Role::of(group), group, Some(list)));
        }
        for (group, table) in groups("tool.hatch.envs") {
            self.list(Role::of(group), "", table.get("dependencies"));
            self.list(Role::of(group), "", table.get("extra-dependencies"));
        }
        self.tables(Role::Runtime, "", at("tool.poetry.dependencies"));
        self.tables(Role::Optional, "", at("tool.poetry.dev-dependencies"));
        for (group, table) in groups("tool.poetry.group") {
            self.tables(Role::of(group), group, table.get("dependencies"));
        }
        for Declared { requirement, .. } in &mut self.declared {
            let own = groups("tool.uv.sources").find(|(name, _)| normal(name) == requirement.name);
            requirement.address = own.map(|(_, at)| at.to_string()).or(requirement.address.take());
        }
    }

    fn list(&mut self, role: Role, group: &str, list: Option<&Value>) {
        let items = list.and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).for_each(|item| self.lines(role, group, item));
    }

    /// Poetry's and Pipenv's form: by name, a version, or a table, or a list of tables.
    fn tables(&mut self, role: Role, group: &str, tables: Option<&Value>) {
        let named = tables.and_then(Value::as_table).into_iter().flatten();
        for (name, value) in named.filter(|(name, _)| *name != "python") {
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let short = || Table::from_iter([("version".to_owned(), value.clone())]);
                let table = value.as_table().cloned().unwrap_or_else(short);
                let optional = table.get("optional").and_then(Value::as_bool) == Some(true);
                let role = if optional { role.max(Role::Optional) } else { role };
                self.add(role, group, from_table(name, &table));
            }
        }
    }

    fn setup_cfg(&mut self, text: &str) {
        for ((section, key), value) in options(text) {
            // `file:` names a requirements file, which is read by itself.
            match (section.as_str(), key.replace('-', "_").as_str()) {
                ("metadata", "name") => self.project = Some(normal(&value)),
                ("options", "install_requires") => self.lines(Role::Runtime, "", &value),
                ("options", "tests_require") => self.lines(Role::Test, "", &value),
                ("options.extras_require", _) => self.lines(Role::of(&key), &key, &value),
                _ => {}
            }
        }
    }
}

fn from_table(name: &str, table: &Table) -> Option<Requirement> {
    let text = |key: &str| table.get(key).and_then(Value::as_str);
    let extras = table.get("extras").and_then(Value::as_array).into_iter().flatten();
    let extras = Vec::from_iter(extras.filter_map(Value::as_str)).join(",");
    let pythons = text("python").map(ranges).into_iter().flatten().filter_map(|range| {
        let (operator, number) = range.split_at(range.find(|c: char| c.is_ascii_digit())?);
        Some(format!("python_version {operator} '{number}'"))
    });
    let markers = text("markers").map(|markers| format!("({markers})"));
    let marker = Vec::from_iter(pythons.chain(markers)).join(" and ");
    let versions = text("version").map(ranges).unwrap_or_default().join(",");
    let requirement = Requirement::parse(&format!("{name}[{extras}]{versions};{marker}"))
        .or_else(|| Requirement::parse(name))?;
    let place = ["git", "path", "url", "file", "rev", "ref", "tag", "branch"].map(text);
    let address = Vec::from_iter(place.into_iter().flatten()).join("@");
    Some(Requirement { address: (!address.is_empty()).then_some(address), ..requirement })
}

/// Poetry's constraint as pip's. pip has no "or", so that allows any version.
fn ranges(constraint: &str) -> Vec<String> {
    let range = |part: &str| {
        let number = part.trim_start_matches(['^', '~']).trim();
        let digits = Vec::from_iter(number.split('.').map_while(|n| n.parse::<u32>().ok()));
        let below = |place: usize| {
            let next = digits.iter().take(place + 1).enumerate();
            let next = next.map(|(at, n)| (u64::from(*n) + u64::from(at == place)).to_string());
            vec![format!(">={number}"), format!("<{}", Vec::from_iter(next).join("."))]
        };
        let last = digits.len().saturating_sub(1);
        match part.chars().next() {
            None | Some('*') => Vec::new(),
            Some('^') => below(digits.iter().position(|n| *n > 0).unwrap_or(last)),
            Some('~') if !part.starts_with("~=") => below(last.min(1)),
            Some('0'..='9') => vec![format!("=={part}")],
            Some(_) => vec![part.replace(' ', "")],
        }
    };
    let parts = constraint.split(',').filter(|_| !constraint.contains('|'));
    parts.map(str::trim).flat_map(range).collect()
}

/// By section and key, as Python's `configparser` has them: indented lines carry a value on,
/// across comments and empty lines.
fn options(text: &str) -> BTreeMap<(String, String), String> {
    let (mut options, mut section, mut key) = (BTreeMap::<_, String>::new(), "", "");
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let mut value = line;
        if let Some(header) = line.strip_prefix('[') {
            (section, key, value) = (header.split(']').next().unwrap_or(header), "", "");
        } else if !line.starts_with([' ', '\t'])
            && let Some((name, rest)) = line.split_once(['=', ':'])
        {
            (key, value) = (name.trim(), rest);
        }
        options.entry((section.into(), key.to_lowercase())).or_default().extend([value, "\n"]);
    }
    options
}
