use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Change, Contents, Digest, Tree, needed};

/// The maintainers' own code states, base first and oracle last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub revisions: Vec<Revision>,
    /// Stored apart, file by file: see [`Self::needed`].
    #[serde(skip)]
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// A release number or a commit.
    pub label: String,
    /// From the revision before, or from nothing for the base.
    pub changes: Vec<Change>,
}

impl History {
    pub fn push(&mut self, label: &str, before: &Tree, after: &Tree) {
        let changes = before.diff(after);
        self.contents.extend(after.contents(&changes));
        self.revisions.push(Revision { label: label.into(), changes });
    }

    pub fn oracle(&self) -> usize {
        self.revisions.len() - 1
    }

    /// What `contents` must hold.
    pub fn needed(&self) -> HashSet<Digest> {
        self.revisions.iter().flat_map(|revision| needed(&revision.changes)).collect()
    }

    pub fn tree(&self, revision: usize) -> Tree {
        let mut tree = Tree::default();
        for revision in &self.revisions[..=revision] {
            tree.apply(&revision.changes, &self.contents);
        }
        tree
    }

    /// A revision as it is graded: with the oracle's tests in place of its own.
    pub fn with_tests(&self, revision: usize, test_paths: &[String]) -> Tree {
        self.tree(revision).overlaid(&self.tree(self.oracle()), test_paths)
    }
}
