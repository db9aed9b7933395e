//! A repository whose commits are sets of changes, with parents.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::Commit;

use crate::records::{Key, RunNumber};

#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(crate) parents: Vec<Commit>,
    /// Each change is named after the job that made it, or that found it on the base.
    pub(crate) changes: BTreeSet<Key>,
    pub(crate) has_markers: bool,
    /// Whether it has the base's fault, which no change has mended yet.
    pub(super) is_broken: bool,
    /// The job that made it. The repository's own commits have none.
    pub(crate) maker: Option<Key>,
}

#[derive(Default)]
pub(crate) struct Git {
    commits: BTreeMap<Commit, Node>,
    /// `refs/retake/<run>/<job>`.
    pub(crate) refs: BTreeMap<Key, Commit>,
    pub(crate) branches: BTreeMap<String, Commit>,
    /// The tip of the branch that each run started from.
    pub(super) mains: BTreeMap<RunNumber, Commit>,
    /// The one file that each change touches.
    pub(super) files: BTreeMap<Key, u32>,
}

impl Git {
    pub(super) fn commit(&mut self, node: Node) -> Commit {
        let id = Commit::from(format!("{:07x}{:033}", self.commits.len() + 1, 0).as_str());
        self.commits.insert(id.clone(), node);
        id
    }

    /// A commit. One that does not exist holds nothing.
    pub(crate) fn node(&self, id: &Commit) -> &Node {
        static EMPTY: Node = Node {
            parents: Vec::new(),
            changes: BTreeSet::new(),
            has_markers: false,
            is_broken: false,
            maker: None,
        };
        self.commits.get(id).unwrap_or(&EMPTY)
    }

    /// The files touched by the changes that `to` has and `from` lacks.
    pub(crate) fn files_between(&self, from: &Commit, to: &Commit) -> BTreeSet<u32> {
        let changes = self.node(to).changes.difference(&self.node(from).changes);
        changes.filter_map(|change| self.files.get(change)).copied().collect()
    }

    /// Whether two commits have changed a file in common since they parted.
    pub(super) fn overlap(&self, one: &Commit, other: &Commit) -> bool {
        !self.files_between(one, other).is_disjoint(&self.files_between(other, one))
    }

    /// The given commits and all their ancestors.
    pub(crate) fn history<'a>(
        &'a self,
        tips: impl IntoIterator<Item = &'a Commit>,
    ) -> BTreeSet<&'a Commit> {
        let (mut seen, mut open) = (BTreeSet::new(), Vec::from_iter(tips));
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                open.extend(&self.node(id).parents);
            }
        }
        seen
    }

    /// Removes a run's refs that are strict ancestors of `head`.
    pub(super) fn prune(&mut self, run: RunNumber, head: &Commit) {
        let below: BTreeSet<Commit> =
            self.history(&self.node(head).parents).into_iter().cloned().collect();
        self.refs.retain(|key, commit| key.run != run || !below.contains(commit));
    }
}
