//! Keeping a checkout for a later job, in the same place, since virtualenvs and compilers' caches
//! hold its path.
//!
//! A retired checkout has the tracked files that nobody touched, and its *leftovers*: what git ignores.
//! All else goes, the git directory included. So a file that differs for the next job is newer than
//! anything that was built from it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::checkout::{INDEX, READY};
use crate::command::{as_path, fields, join_fields};
use crate::error::on;
use crate::index::Index;
use crate::status::outermost;
use crate::{Cache, Checkout, Commit, Result, files, ignore};

/// A directory beside the working tree that lasts as long as its leftovers do.
pub const KEPT_WHILE_WARM: &str = "warm";
const LEFTOVERS: &str = "leftovers";
/// Files that only a virtualenv or a cache has.
const TOOL_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
/// A checkout of fewer files, with no leftovers, is quicker to make anew.
const MIN_FILES: usize = 500;

/// What a checkout keeps of the job that had it before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Nothing that a new checkout would not have.
    Cold,
    /// The leftovers, as far as the new commit ignores them too.
    Warm,
}

impl Checkout {
    /// As [`create`](Self::create), but from what was [retired](Self::retire) in `dir`, if anything was.
    pub fn reuse(cache: &Cache, dir: &Path, commit: &Commit, start: Start) -> Result<Self> {
        let checkout = Self::at(cache, dir)?;
        if checkout.dir.join(LEFTOVERS).exists() && !checkout.dir.join(READY).exists() {
            // Whatever is wrong with it, a new one will do.
            if fits(&checkout.index(), commit) && checkout.revive(commit, start).is_ok() {
                return Ok(checkout);
            }
        }
        Self::create(cache, dir, commit)
    }

    fn revive(&self, commit: &Commit, start: Start) -> Result<()> {
        let list = self.dir.join(LEFTOVERS);
        if start == Start::Cold {
            for path in fields(&files::read_or_empty(&list)?) {
                files::remove(&self.index().on_disk(path))?;
            }
            files::remove(&self.dir.join(KEPT_WHILE_WARM))?;
            files::remove(&list)?;
        }
        self.write_files(commit)?;
        if self.is_warm() {
            let clean = self.index().git().args(["clean", "--force", "--force", "-d", "--quiet"]);
            clean.run("remove what the commit does not ignore")?;
        }
        self.mark_ready()
    }

    /// Whether it started with leftovers.
    pub fn is_warm(&self) -> bool {
        self.dir.join(LEFTOVERS).metadata().is_ok_and(|list| list.len() > 0)
    }

    /// Ends its use, and says whether what is left is worth keeping. Nothing may be running in it.
    ///
    /// No leftover is kept that `is_private`, which is asked of the outermost ones.
    pub fn retire(&self, is_private: impl Fn(&Path) -> bool) -> Result<bool> {
        let ready = self.dir.join(READY);
        let mark = ready.metadata().map_err(on("read", &ready))?;
        files::remove(&ready)?;
        let index = self.index();
        if !index.tree.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(false);
        }
        let mut leftovers = leftovers(&index)?;
        leftovers.retain(|path| !is_private(path));
        let entries = index.entries()?;
        let tracked = entries.iter().filter(|entry| entry.gitlink().is_none());
        let tracked: HashSet<_> = tracked.map(|entry| as_path(&entry.path).as_os_str()).collect();
        if leftovers.is_empty() && tracked.len() < MIN_FILES {
            return Ok(false);
        }
        let Some(strays) = strays(index.tree, &tracked, &mark).map_err(on("read", index.tree))?
        else {
            return Ok(false);
        };
        leftovers.retain(|path| strays.contains(path));
        for stray in strays.difference(&leftovers) {
            files::remove(&index.tree.join(stray))?;
        }
        let is_kept = |path: &PathBuf| {
            path == index.tree
                || path.ends_with(INDEX)
                || (path.ends_with(KEPT_WHILE_WARM) && !leftovers.is_empty())
        };
        files::children(&self.dir)
            .filter(|path| !is_kept(path))
            .try_for_each(|path| files::remove(&path))?;
        let list = join_fields(leftovers.iter().map(|path| path.as_os_str().as_bytes()));
        files::replace(&self.dir.join(LEFTOVERS), list.as_slice()).map(|()| true)
    }
}

/// The outermost ignored paths, but for those that would have git overlook a later job's work: rules
/// of their own, and directories that only such rules hide, unless they are plainly a tool's.
fn leftovers(index: &Index) -> Result<HashSet<PathBuf>> {
    let listed = outermost(index, &["--ignored", "--exclude-standard"])?;
    let names: Vec<_> = listed.iter().map(|path| path.as_os_str().as_bytes()).collect();
    let named_by_a_rule = ignore::among(index.git(), &names)?;
    let is_kept = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        let is_a_tools = || {
            name.as_bytes().starts_with(b".")
                || TOOL_MARKS.iter().any(|mark| index.tree.join(path).join(mark).exists())
        };
        ![".gitignore", ".gitattributes"].iter().any(|rules| name == *rules)
            && (named_by_a_rule.contains(path.as_os_str().as_bytes()) || is_a_tools())
    };
    Ok(listed.iter().filter(|path| is_kept(path)).cloned().collect())
}

/// The outermost things in `tree` that are not `tracked` files older than `mark`, or the directories
/// that lead to those. `None` if the tree itself is not as it was made. It follows no link.
///
/// Git cannot tell. It overlooks nested git directories, special files and modes, and it compares
/// times only to the second.
fn strays(
    tree: &Path,
    tracked: &HashSet<&OsStr>,
    mark: &Metadata,
) -> io::Result<Option<HashSet<PathBuf>>> {
    let dirs = tracked.iter().flat_map(|file| Path::new(file).ancestors().skip(1));
    let dirs: HashSet<&OsStr> = dirs.map(Path::as_os_str).collect();
    let usual_mode = tree.join("..").metadata()?.mode();
    if tree.symlink_metadata()?.mode() != usual_mode {
        return Ok(None);
    }
    let (mut strays, mut to_visit) = (HashSet::new(), vec![PathBuf::new()]);
    while let Some(dir) = to_visit.pop() {
        for entry in fs::read_dir(tree.join(&dir))? {
            let entry = entry?;
            let (path, found) = (dir.join(entry.file_name()), entry.metadata()?);
            if found.is_dir() && dirs.contains(path.as_os_str()) && found.mode() == usual_mode {
                to_visit.push(path);
            } else if found.is_dir()
                || !tracked.contains(path.as_os_str())
                || !files::changed_before(&found, mark)
            {
                strays.insert(path);
            }
        }
    }
    Ok(Some(strays))
}

/// Whether a retired checkout's files were written under the attributes that `commit` has. Git does
/// not write a file again because its line endings or its filter have changed.
fn fits(index: &Index, commit: &Commit) -> bool {
    let is_attributes = |path: &[u8]| as_path(path).ends_with(".gitattributes");
    let changes = index.changes_since(commit.as_str());
    changes.is_ok_and(|changes| !changes.iter().any(|(entry, _)| is_attributes(&entry.path)))
}
