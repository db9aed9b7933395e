//! What `setup` and `copy` put in a checkout, which is no part of the agent's work.

use std::collections::HashSet;

use crate::command::{as_path, fields, join_fields, lossy};
use crate::index::{Entry, Index, RepoPath};
use crate::{Checkout, Result, files, submodule};

/// On disk, each item is a NUL-terminated field that starts with one of these.
const TREE_BEFORE: u8 = b'=';
const CREATED: u8 = b'+';
const LEFT_OVER: u8 = b'<';
const CHANGED: u8 = b'~';
const IN_SUBMODULE: u8 = b'>';

#[derive(Default)]
pub(crate) struct Setup {
    /// The tree that it found, which may hold an earlier job's work.
    before: String,
    /// Untracked files, ignored ones too: the agent may change what is ignored.
    created: HashSet<RepoPath>,
    /// Tracked files, as they were left.
    changed: HashSet<Entry>,
    /// What was not clean in submodules, as `submodule::Status` has it.
    pub in_submodules: HashSet<Vec<u8>>,
}

impl Checkout {
    /// Keeps out of every later snapshot what has been put in the tree since it was created,
    /// restored or snapshotted. Call it after `copy` and `setup`, before the agent starts.
    ///
    /// A new file stays out for good. An earlier job's leftover, and a change to a tracked file, stay
    /// out unless the agent changes that file further. It gives the names of those tracked files.
    pub fn record_setup(&self) -> Result<Vec<String>> {
        let index = self.latest_index().draft()?;
        let before = index.write_tree()?;
        let mut items = Vec::new();
        let mut record = |kind: u8, item: &[u8]| items.push([&[kind], item].concat());
        record(TREE_BEFORE, before.as_bytes());
        for entry in index.entries()?.iter().filter(|entry| entry.gitlink().is_some()) {
            let status = submodule::Status::of(&index, &entry.path)?;
            for item in status.iter().flat_map(|status| &status.unclean) {
                record(IN_SUBMODULE, item);
            }
        }
        index.update_tracked()?;
        let changes = index.changes_since(&before)?;
        for (_, after) in &changes {
            record(CHANGED, &after.to_field());
        }
        let is_left_over = self.finder_of_leftovers();
        for path in index.list(&["--others"])? {
            record(if is_left_over(&path) { LEFT_OVER } else { CREATED }, &path);
        }
        files::update(&self.setup_file(), &join_fields(items))?;
        Ok(changes.iter().map(|(_, after)| lossy(&after.path)).collect())
    }

    /// Tells whether an untracked file is as an earlier job left it.
    fn finder_of_leftovers(&self) -> impl Fn(&[u8]) -> bool {
        let ready = self.ready_mark().filter(|_| self.is_warm());
        move |path| {
            ready.as_ref().is_some_and(|ready| {
                let found = self.path().join(as_path(path)).symlink_metadata();
                found.is_ok_and(|found| !files::changed_before(ready, &found))
            })
        }
    }

    pub(crate) fn setup(&self) -> Result<Setup> {
        let (mut setup, is_left_over) = (Setup::default(), self.finder_of_leftovers());
        for field in fields(&files::read_or_empty(&self.setup_file())?) {
            match field {
                [TREE_BEFORE, tree @ ..] => setup.before = lossy(tree),
                [CREATED, path @ ..] => setup.created.extend([path.to_vec()]),
                [LEFT_OVER, path @ ..] if is_left_over(path) => {
                    setup.created.extend([path.to_vec()])
                }
                [CHANGED, entry @ ..] => setup.changed.extend(Entry::parse(entry)),
                [IN_SUBMODULE, item @ ..] => setup.in_submodules.extend([item.to_vec()]),
                _ => {}
            }
        }
        Ok(setup)
    }
}

impl Setup {
    /// Whether it made `path`, or a nested repository that holds it.
    pub fn created(&self, path: &[u8]) -> bool {
        let mut dirs = (0..path.len()).filter(|&end| path[end] == b'/').map(|end| &path[..=end]);
        self.created.contains(path) || dirs.any(|dir| self.created.contains(dir))
    }

    /// Puts back, as it found them, the entries that are still as it left them.
    pub fn undo_changes(&self, index: &Index) -> Result<()> {
        if self.changed.is_empty() {
            return Ok(());
        }
        let changes = index.changes_since(&self.before)?.into_iter();
        let untouched = changes.filter(|(_, now)| self.changed.contains(now));
        index.set(&untouched.map(|(original, _)| original).collect::<Vec<_>>())
    }
}
