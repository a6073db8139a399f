//! Lock files: uv's, Poetry's, PDM's, Pipenv's and `pylock.toml`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::requirement::{Requirement, normal};

/// By package.
pub type Lock = BTreeMap<String, Locked>;

#[derive(Debug, Default)]
pub struct Locked {
    /// Several, where the lock covers several Pythons.
    pub versions: BTreeSet<String>,
    pub needs: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default, alias = "packages")]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Option<String>,
    #[serde(default)]
    source: Value,
    #[serde(default)]
    dependencies: Value,
}

pub fn from_toml(text: &str) -> Option<Lock> {
    // Nearly all of a lock file is lists of downloads, one a line, which say nothing new.
    let is_download = |line: &str| {
        let line = line.trim_start().strip_prefix('{').unwrap_or_default().trim_start();
        line.starts_with("url =") || line.starts_with("file =")
    };
    let text: String = text.split_inclusive('\n').filter(|line| !is_download(line)).collect();
    let mut lock = Lock::new();
    for Package { name, version, source, dependencies } in
        crate::bounded::toml::<File>(&text).ok()?.package
    {
        // uv lists the project itself, with its version.
        if source.get("editable").or(source.get("virtual")).is_some() {
            continue;
        }
        let need =
            |need: &Value| Some(Requirement::parse(need.as_str().or(need["name"].as_str())?)?.name);
        let locked = lock.entry(normal(&name)).or_default();
        locked.versions.extend(version);
        match &dependencies {
            Value::Object(table) => locked.needs.extend(table.keys().map(|name| normal(name))),
            Value::Array(list) => locked.needs.extend(list.iter().filter_map(need)),
            _ => {}
        }
    }
    Some(lock)
}

pub fn from_pipfile(text: &str) -> Option<Lock> {
    let file: Value = crate::bounded::json(text).ok()?;
    let locked = |(name, package): (&String, &Value)| {
        let version = package["version"].as_str().map(|pin| pin.trim_start_matches('=').into());
        (normal(name), Locked { versions: version.into_iter().collect(), needs: Vec::new() })
    };
    // It does not say what needs what, so the tools among "develop" cannot be told apart.
    Some(file["default"].as_object().into_iter().flatten().map(locked).collect())
}

/// These packages, and all that they need.
pub fn reach<'a>(lock: &'a Lock, roots: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(name) = next.pop() {
        if reached.insert(name) {
            next.extend(lock.get(name).into_iter().flat_map(|l| &l.needs).map(String::as_str));
        }
    }
    reached
}
