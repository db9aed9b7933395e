//! Keeping the files of a large checkout for the next one, which then writes only what differs.
//!
//! Nothing of a job reaches the next. Before a checkout becomes a spare, it loses all that git does
//! not track, the git directory included, and every file that was touched.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::command::as_path;
use crate::error::on;
use crate::index::Index;
use crate::store::Store;
use crate::{Commit, Result, files};

/// A checkout of fewer files is quicker to make anew.
const MIN_FILES: usize = 500;
/// How many spares a cache keeps.
const MAX_SPARES: usize = 8;

/// The places for spares. Moving a directory in or out is one rename, so they need no lock.
pub(crate) struct Spares(PathBuf);

impl Spares {
    pub fn of(store: &Store) -> Self {
        Self(store.path("spares"))
    }

    fn places(&self) -> impl Iterator<Item = PathBuf> {
        (0..MAX_SPARES).map(|place| self.0.join(place.to_string()))
    }

    /// Moves a spare to `dir`, which must not exist, and says whether there was one.
    pub fn take(&self, dir: &Path) -> bool {
        self.places().any(|place| fs::rename(place, dir).is_ok())
    }

    /// Moves `dir` into a free place, if there is one.
    pub fn put(&self, dir: &Path) -> Result<()> {
        files::create_dir(&self.0)?;
        let _ = self.places().find(|place| fs::rename(dir, place).is_ok());
        Ok(())
    }

    /// Each is taken before it is removed, so that no job takes one that is half gone.
    pub fn clear(&self) -> Result<()> {
        let doomed = self.0.with_extension(std::process::id().to_string());
        files::remove(&doomed)?;
        let _ = fs::rename(&self.0, &doomed);
        files::remove(&doomed)
    }
}

/// Leaves in the tree only the files that `index` lists and that are older than `mark`, and says
/// whether those are worth keeping.
///
/// Git cannot do this. It leaves nested git directories, special files and modes, and it compares
/// times only to the second.
pub(crate) fn scrub(index: &Index, mark: &Metadata) -> Result<bool> {
    // An entry takes more than 62 bytes, so most checkouts are ruled out without running git.
    if index.file.metadata().is_ok_and(|file| file.len() < 62 * MIN_FILES as u64) {
        return Ok(false);
    }
    let entries = index.entries()?;
    let tracked = entries.iter().filter(|entry| entry.gitlink().is_none());
    let files: HashSet<&OsStr> = tracked.map(|entry| as_path(&entry.path).as_os_str()).collect();
    if files.len() < MIN_FILES {
        return Ok(false);
    }
    let dirs = files.iter().flat_map(|file| Path::new(file).ancestors().skip(1));
    let dirs: HashSet<&OsStr> = dirs.map(Path::as_os_str).collect();
    let usual_mode = index.tree.join("..").metadata().map_err(on("read", index.tree))?.mode();
    // No program can set this time back.
    let changed = |found: &Metadata| (found.ctime(), found.ctime_nsec());
    let belongs = |path: &Path, found: &Metadata| match found.is_dir() {
        true => dirs.contains(path.as_os_str()) && found.mode() == usual_mode,
        false => files.contains(path.as_os_str()) && changed(found) < changed(mark),
    };
    if !index.tree.symlink_metadata().is_ok_and(|found| belongs("".as_ref(), &found)) {
        return Ok(false);
    }
    let strays = strays(index.tree, belongs).map_err(on("read", index.tree))?;
    strays.iter().try_for_each(|stray| files::remove(stray)).map(|()| true)
}

/// The outermost things in `tree` that do not belong there. It follows no link.
fn strays(tree: &Path, belongs: impl Fn(&Path, &Metadata) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut strays = Vec::new();
    let mut to_visit = vec![PathBuf::new()];
    while let Some(dir) = to_visit.pop() {
        for entry in fs::read_dir(tree.join(&dir))? {
            let entry = entry?;
            let (path, found) = (dir.join(entry.file_name()), entry.metadata()?);
            if !belongs(&path, &found) {
                strays.push(entry.path());
            } else if found.is_dir() {
                to_visit.push(path);
            }
        }
    }
    Ok(strays)
}

/// Whether a spare's files were written under the attributes that `commit` has. Git does not write a
/// file again because its line endings or its filter have changed.
pub(crate) fn fits(index: &Index, commit: &Commit) -> bool {
    let is_attributes = |path: &[u8]| as_path(path).ends_with(".gitattributes");
    let changes = index.changes_since(commit.as_str());
    changes.is_ok_and(|changes| !changes.iter().any(|(entry, _)| is_attributes(&entry.path)))
}
