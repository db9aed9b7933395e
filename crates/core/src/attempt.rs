//! The attempt resolver: which task represents a position.
//!
//! That is resolved, never stored, and [`current_attempt`] is the only place that decides it.

use crate::TaskId;

/// The most fix attempts that a walk follows. No position is given that many.
pub const MAX_LINKS: u32 = 100;

/// How the resolver sees a run.
pub trait Lookup {
    /// A task's place in the tree.
    fn task(&self, id: TaskId) -> Result<Node, ResolveError>;

    /// The tasks that depend on `id`. Those that only need it may be left out.
    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>, ResolveError>;
}

/// A task's place in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The task that it is a subtask of.
    pub parent: Option<TaskId>,
    /// What it depends on.
    pub dependencies: Vec<Edge>,
}

/// A dependency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// On a sibling position, which must land first.
    Needs(TaskId),
    /// On the attempt before.
    Supersedes(TaskId),
}

/// Why a position has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResolveError {
    /// The run has no such task.
    #[error("there is no task {0}")]
    Unknown(TaskId),
    /// The run has no position with this path.
    #[error("there is no task `{0}`: `retake status` shows their paths")]
    UnknownPath(String),
    /// The lookup itself failed.
    #[error("a task could not be read: {0}")]
    Lookup(String),
    /// The chain is longer than any that Retake makes.
    #[error("task {0} has more than {MAX_LINKS} fix attempts, so its data is damaged")]
    Endless(TaskId),
}

/// The last attempt at the position that `anchor`, or any later attempt, stands in.
pub fn current_attempt(lookup: &impl Lookup, anchor: TaskId) -> Result<TaskId, ResolveError> {
    let parent = lookup.task(anchor)?.parent;
    let mut current = anchor;
    for _ in 0..=MAX_LINKS {
        match fix_attempt(lookup, current, parent)? {
            Some(fix) => current = fix,
            None => return Ok(current),
        }
    }
    Err(ResolveError::Endless(anchor))
}

fn fix_attempt(
    lookup: &impl Lookup,
    task: TaskId,
    parent: Option<TaskId>,
) -> Result<Option<TaskId>, ResolveError> {
    for dependent in lookup.dependents(task)? {
        let node = lookup.task(dependent)?;
        if node.parent == parent && node.dependencies == [Edge::Supersedes(task)] {
            return Ok(Some(dependent));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Default)]
    struct Table {
        nodes: BTreeMap<TaskId, Node>,
        broken: bool,
    }

    impl Table {
        fn with(mut self, id: u32, parent: Option<u32>, dependencies: &[Edge]) -> Self {
            let node = Node { parent: parent.map(TaskId), dependencies: dependencies.to_vec() };
            self.nodes.insert(TaskId(id), node);
            self
        }

        fn chain(parent: Option<u32>, links: u32) -> Self {
            let anchor = Self::default().with(10, parent, &[]);
            (10..10 + links).fold(anchor, |table, id| table.with(id + 1, parent, &[fixes(id)]))
        }

        fn resolve(&self, id: u32) -> Result<u32, ResolveError> {
            current_attempt(self, TaskId(id)).map(|current| current.0)
        }
    }

    impl Lookup for Table {
        fn task(&self, id: TaskId) -> Result<Node, ResolveError> {
            self.nodes.get(&id).cloned().ok_or(ResolveError::Unknown(id))
        }

        fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>, ResolveError> {
            if self.broken {
                return Err(ResolveError::Lookup("broken".into()));
            }
            let to_it = |edge: &Edge| [Edge::Needs(id), Edge::Supersedes(id)].contains(edge);
            let found = self.nodes.iter().filter(|(_, node)| node.dependencies.iter().any(to_it));
            Ok(found.map(|(id, _)| *id).collect())
        }
    }

    fn fixes(id: u32) -> Edge {
        Edge::Supersedes(TaskId(id))
    }

    fn needs(id: u32) -> Edge {
        Edge::Needs(TaskId(id))
    }

    #[test]
    fn with_no_fix_attempt_it_is_the_anchor() {
        assert_eq!(Table::chain(None, 0).resolve(10), Ok(10));
    }

    #[test]
    fn a_chain_gives_its_last_link_from_any_link_at_the_root_or_below() {
        for parent in [None, Some(1)] {
            assert_eq!(Table::chain(parent, 1).resolve(10), Ok(11));
            for link in 10..=13 {
                assert_eq!(Table::chain(parent, 3).resolve(link), Ok(13));
            }
        }
    }

    #[test]
    fn a_dependent_with_another_parent_is_not_a_fix_attempt() {
        assert_eq!(Table::chain(Some(1), 0).with(11, Some(2), &[fixes(10)]).resolve(10), Ok(10));
        assert_eq!(Table::chain(None, 0).with(11, Some(10), &[fixes(10)]).resolve(10), Ok(10));
    }

    #[test]
    fn a_dependent_with_several_dependencies_is_not_a_fix_attempt() {
        let table = Table::chain(Some(1), 0).with(11, Some(1), &[fixes(10), needs(9)]);
        assert_eq!(table.resolve(10), Ok(10));
    }

    #[test]
    fn a_sibling_that_merely_needs_the_task_is_not_a_fix_attempt() {
        let table = Table::chain(Some(1), 0).with(11, Some(1), &[needs(10)]);
        assert_eq!(table.resolve(10), Ok(10));
        assert_eq!(table.with(12, Some(1), &[fixes(10)]).resolve(10), Ok(12));
    }

    #[test]
    fn an_unknown_anchor_or_a_failing_lookup_is_an_error() {
        assert_eq!(Table::default().resolve(7), Err(ResolveError::Unknown(TaskId(7))));
        let broken = Table { broken: true, ..Table::chain(None, 1) };
        assert!(matches!(broken.resolve(10), Err(ResolveError::Lookup(_))));
    }

    #[test]
    fn more_than_a_hundred_links_or_a_cycle_is_an_error() {
        let endless = Err(ResolveError::Endless(TaskId(10)));
        assert_eq!(Table::chain(None, 100).resolve(10), Ok(110));
        assert_eq!(Table::chain(None, 101).resolve(10), endless);
        assert_eq!(Table::chain(None, 1).with(10, None, &[fixes(11)]).resolve(10), endless);
    }
}
