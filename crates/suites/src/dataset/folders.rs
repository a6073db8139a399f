//! A task folder, a folder of them, or a dataset that was downloaded whole.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::{Record, files};
use crate::{bounded, dockerfile::DOCKERFILE};

const TASK_FILE: &str = "task.yaml";
/// The columns that a task folder keeps in files of their own.
const COLUMNS: [(&str, &str); 4] = [
    ("patch", "gold.patch"),
    ("test_patch", "test.patch"),
    ("eval_script", "eval.sh"),
    ("problem_statement", "problem_statement.md"),
];

pub fn read(folder: &Path, split: &str) -> Result<Vec<Record>> {
    if folder.join(TASK_FILE).exists() {
        return Ok(vec![record(folder, task(folder))]);
    }
    many(folder, split).with_context(|| format!("cannot read the folder {}", folder.display()))
}

fn many(folder: &Path, split: &str) -> Result<Vec<Record>> {
    // Deep enough for `tasks/ID/task.yaml`. Hugging Face's cache is made of links.
    let walk = WalkDir::new(folder).min_depth(1).max_depth(3).follow_links(true);
    let walk = walk.sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let (mut folders, mut paths) = (Vec::new(), Vec::new());
    for entry in walk {
        let path = entry?.into_path();
        folders.extend(path.parent().filter(|_| path.ends_with(TASK_FILE)).map(Path::to_owned));
        paths.push(path.strip_prefix(folder)?.to_string_lossy().into_owned());
    }
    let mut tasks = Vec::new();
    if folders.is_empty() {
        for path in files::of_split(paths, split)? {
            tasks.extend(files::read(&folder.join(path))?);
        }
        return Ok(tasks);
    }
    for folder in folders {
        let row = task(&folder);
        let own = row.as_ref().ok().and_then(|row| row["split"].as_str());
        if own.is_none_or(|own| own.eq_ignore_ascii_case(split)) {
            tasks.push(record(&folder, row));
        }
    }
    ensure!(!tasks.is_empty(), "none of its tasks is in the split {split:?}, which --split sets");
    Ok(tasks)
}

fn record(folder: &Path, row: Result<Value>) -> Record {
    Record { place: folder.display().to_string(), row: row.map(|row| row.to_string().into()) }
}

fn task(folder: &Path) -> Result<Value> {
    let mut row: Map<String, Value> =
        bounded::yaml(&text(folder, TASK_FILE)?).context(TASK_FILE)?;
    let tests = bounded::json::<Map<_, _>>(&text(folder, "tests.json")?);
    row.extend(tests.context("tests.json")?);
    for (column, file) in COLUMNS {
        row.insert(column.into(), text(folder, file)?.into());
    }
    if folder.join(DOCKERFILE).exists() {
        row.insert(DOCKERFILE.into(), text(folder, DOCKERFILE)?.into());
    }
    row.insert("test_assets".into(), folder.join("test_assets").exists().into());
    Ok(row.into())
}

fn text(folder: &Path, file: &'static str) -> Result<String> {
    let data = files::bytes(&folder.join(file)).context(file)?;
    files::unix_text(&data).context(file)
}
