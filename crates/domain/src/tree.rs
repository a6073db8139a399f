//! Code states. They live in memory and in containers, and are never unpacked on the host.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// The most that one code state may hold.
pub const MAX_TREE_BYTES: u64 = 512 << 20;
pub const MAX_TREE_FILES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Plain,
    Executable,
    /// The content is the link's target.
    Link,
}

/// A file without its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Entry {
    pub kind: FileKind,
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub entry: Entry,
    pub data: Bytes,
}

impl File {
    pub fn new(kind: FileKind, data: impl Into<Bytes>) -> Self {
        let data = data.into();
        Self { entry: Entry { kind, digest: Digest::of(&data) }, data }
    }
}

/// File contents by digest.
pub type Contents = HashMap<Digest, Bytes>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Change {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// Files by relative path. No path lies beneath another, so none passes through a link.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<String, File>);

/// Whether a path stays inside the folder that it is relative to, and has one spelling.
pub fn is_plain_path(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// Whether `path` is `root` or lies beneath it.
pub fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    /// The file at `root`, or the files beneath it.
    pub fn within(&self, root: &str) -> impl Iterator<Item = (&str, &File)> {
        // '0' is the character after '/'.
        let beneath = self.0.range(format!("{root}/")..format!("{root}0"));
        self.0.get_key_value(root).into_iter().chain(beneath).map(|(p, f)| (p.as_str(), f))
    }

    /// Puts a file in place of whatever stands at, above or beneath its path.
    pub fn insert(&mut self, path: &str, file: File) {
        self.remove_all(path);
        for (slash, _) in path.match_indices('/') {
            self.0.remove(&path[..slash]);
        }
        self.0.insert(path.to_owned(), file);
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    fn remove_all(&mut self, root: &str) {
        let paths: Vec<_> = self.within(root).map(|(path, _)| path.to_owned()).collect();
        paths.iter().for_each(|path| self.remove(path));
    }

    /// This tree, with everything at or beneath `roots` as `other` has it.
    pub fn overlaid(mut self, other: &Tree, roots: &[String]) -> Self {
        for root in roots {
            self.remove_all(root);
            other.within(root).for_each(|(path, file)| self.insert(path, file.clone()));
        }
        self
    }

    /// What turns this tree into `new`, by path.
    pub fn diff(&self, new: &Tree) -> Vec<Change> {
        let added = new.0.keys().filter(|path| !self.0.contains_key(*path));
        let entry = |tree: &Tree, path: &str| tree.get(path).map(|file| file.entry);
        let mut changes: Vec<_> = (self.0.keys().chain(added))
            .map(|path| (path, entry(self, path), entry(new, path)))
            .filter(|(_, old, new)| old != new)
            .map(|(path, old, new)| Change { path: path.clone(), old, new })
            .collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    /// `contents` must hold all that [`needed`] names.
    pub fn apply(&mut self, changes: &[Change], contents: &Contents) {
        for Change { path, new, .. } in changes {
            match *new {
                Some(entry) => {
                    self.insert(path, File { entry, data: contents[&entry.digest].clone() })
                }
                None => self.remove(path),
            }
        }
    }

    /// The contents that `changes` bring, as found in this tree.
    pub fn contents(&self, changes: &[Change]) -> Contents {
        let files = changes.iter().filter_map(|change| self.get(&change.path));
        files.map(|file| (file.entry.digest, file.data.clone())).collect()
    }

    pub fn digest(&self) -> Digest {
        Digest::of_json(&self.iter().map(|(path, file)| (path, file.entry)).collect::<Vec<_>>())
    }
}

impl<P: AsRef<str>> FromIterator<(P, File)> for Tree {
    fn from_iter<I: IntoIterator<Item = (P, File)>>(files: I) -> Self {
        let mut tree = Self::default();
        files.into_iter().for_each(|(path, file)| tree.insert(path.as_ref(), file));
        tree
    }
}

/// The contents that applying `changes` takes.
pub fn needed(changes: &[Change]) -> impl Iterator<Item = Digest> {
    changes.iter().filter_map(|change| Some(change.new?.digest))
}
