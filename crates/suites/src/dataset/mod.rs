//! SWE-bench's and SWE-CI's data, in the forms that people have it, as a suite.

pub(crate) mod files;
mod folders;
mod hub;
mod row;
mod swe_ci;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use domain::{Archives, Protocol};

pub use swe_ci::{Fetch, oracle_in};

use crate::{
    Loaded, check_name, file,
    load::Gathered,
    names::{default_name, title},
};

const DEFAULT_SPLIT: &str = "test";

/// Where a dataset is.
pub(crate) enum Origin {
    File(PathBuf),
    Folder(PathBuf),
    Hub(hub::Repository),
}

/// One row as it was read, or why it could not be.
struct Record {
    place: String,
    /// JSON, which is parsed one row at a time, since values take far more memory than their text.
    row: Result<Bytes>,
}

/// A split, as it was read.
struct Rows {
    title: String,
    revision: Option<String>,
    split: String,
    records: Vec<Record>,
    /// Makes them SWE-CI's rows.
    layout: Option<swe_ci::Layout>,
}

impl Origin {
    /// `None` for what is, or was meant to be, a suite file.
    pub fn of(source: &Path) -> Option<Self> {
        if source.is_dir() {
            (!source.join(file::NAME).exists()).then(|| Self::Folder(source.into()))
        } else if files::holds_rows(source) || files::has_extension(source, "csv") {
            Some(Self::File(source.into()))
        } else {
            hub::Repository::named(source).map(Self::Hub)
        }
    }

    pub async fn load(
        self,
        split: Option<&str>,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<Loaded> {
        ensure!(
            split.is_none() || !matches!(self, Self::File(_)),
            "a file holds one split: leave out --split"
        );
        let split = split.map(|split| split.trim().to_lowercase());
        let rows = match self {
            Self::File(path) => Rows::file(&path)?,
            Self::Folder(path) => Rows::folder(&path, split)?,
            Self::Hub(mut repository) => (Rows::hub(&mut repository, split, progress).await)
                .with_context(|| format!("cannot download the dataset {}", repository.id))?,
        };
        let Rows { title, revision, split, records, layout } = rows;
        ensure!(!records.is_empty(), "{title} has no rows");
        let split = Some(&*split).filter(|split| *split != default_split(layout.is_some()));
        let name = default_name(&title, split);
        let revision = revision.map(|id| format!(" at revision {id}")).unwrap_or_default();
        let split = split.map(|split| format!(", split {split}")).unwrap_or_default();
        Ok(gather(name, &format!("{title}{revision}{split}"), records, layout))
    }
}

impl Rows {
    fn file(path: &Path) -> Result<Self> {
        if files::has_extension(path, "csv") {
            // The archives are beside the table's folder, or else beside the table.
            let path = std::path::absolute(path)?;
            let mut above = path.ancestors().skip(1).take(2);
            let folder = above.find(|folder| folder.join("data").is_dir());
            let missing = || format!("{} has no folder `data` beside or above it", path.display());
            return Self::table(folder.with_context(missing)?, &path);
        }
        let (title, records) = (title(path)?, files::read(path)?);
        Ok(Self { title, revision: None, split: DEFAULT_SPLIT.into(), records, layout: None })
    }

    fn folder(path: &Path, split: Option<String>) -> Result<Self> {
        let tables = swe_ci::tables_in(path);
        let split = split.unwrap_or(default_split(!tables.is_empty()).into());
        if !tables.is_empty() {
            let table = swe_ci::of_split(&tables, &split);
            let table = table.with_context(|| format!("the folder {}", path.display()))?;
            return Self::table(path, &path.join(table));
        }
        let (title, records) = (title(path)?, folders::read(path, &split)?);
        Ok(Self { title, revision: None, split, records, layout: None })
    }

    fn table(folder: &Path, table: &Path) -> Result<Self> {
        let name = table.display().to_string();
        let records = files::bytes(table).and_then(|data| swe_ci::parse(&name, &data));
        Ok(Self {
            title: title(folder)?,
            revision: None,
            split: swe_ci::split_of(table),
            records: records.with_context(|| format!("cannot read {name}"))?,
            layout: Some(swe_ci::Layout::folder(folder)?),
        })
    }

    async fn hub(
        repository: &mut hub::Repository,
        split: Option<String>,
        progress: impl Fn(&str, u64, Option<u64>),
    ) -> Result<Self> {
        let paths = repository.list(&progress).await?;
        let (title, revision) = (repository.id.clone(), repository.revision.clone());
        let tables = swe_ci::tables(&paths);
        let split = split.unwrap_or(default_split(!tables.is_empty()).into());
        let (mut records, mut layout) = (Vec::new(), None);
        if tables.is_empty() {
            for path in files::of_split(paths, &split)? {
                let data = repository.read(&path, &progress).await;
                records.extend(data.and_then(|data| files::parse(&path, data)).context(path)?);
            }
        } else {
            let table = swe_ci::of_split(&tables, &split)?;
            let data = repository.read(table, &progress).await;
            records =
                data.and_then(|data| swe_ci::parse(table, &data)).context(table.to_owned())?;
            let archives = Archives::Hub { dataset: title.clone(), revision: revision.clone() };
            layout = Some(swe_ci::Layout { archives, listed: paths.into_iter().collect() });
        }
        Ok(Self { title, revision: Some(revision), split, records, layout })
    }
}

fn default_split(is_swe_ci: bool) -> &'static str {
    if is_swe_ci { swe_ci::DEFAULT_SPLIT } else { DEFAULT_SPLIT }
}

fn gather(
    name: String,
    source: &str,
    records: Vec<Record>,
    layout: Option<swe_ci::Layout>,
) -> Loaded {
    let (protocol, setup, column) = match layout {
        Some(_) => (Protocol::Evolution, swe_ci::setup(), "task_id"),
        None => (Protocol::Issue, row::setup(), "instance_id"),
    };
    let (mut gathered, mut ids) = (Gathered::default(), HashSet::new());
    for Record { place, row } in records {
        let row = row.and_then(files::row);
        let id = row.as_ref().ok().and_then(|row| row[column].as_str().map(Into::into));
        let task = row.and_then(|row| {
            let (task, contents) = match &layout {
                Some(layout) => (layout.task(&row)?, Default::default()),
                None => row::task(&row)?,
            };
            ensure!(ids.insert(task.id.clone()), "an earlier row has the same id");
            Ok((task, contents))
        });
        gathered.add(place, id, task);
    }
    gathered.finish(name, source, protocol, setup)
}
