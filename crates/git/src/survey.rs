//! Looking at all that an agent left, before git does.
//!
//! Git passes over what it cannot read or store with a warning at most, and stops at a nested
//! repository. So Retake walks the tree itself, and gives each path a fate.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::command::{Git, as_path, lossy};
use crate::index::{Entry, Index, RepoPath};
use crate::setup::Setup;
use crate::submodule::Gitmodules;
use crate::{Difference, Fate, Refusal, Result, files, ignore};

/// Git's limit for a file that it compares line by line.
const TOO_LARGE: u64 = 1023 << 20;

/// What is known of a tree before the walk.
pub(crate) struct Known<'a> {
    pub index: &'a Index<'a>,
    /// What the checkout began with.
    pub ours: &'a [Entry],
    /// What the agent's own git tracks, which may be ignored.
    pub theirs: &'a HashSet<RepoPath>,
    pub gitmodules: &'a Gitmodules,
    pub setup: &'a Setup,
}

/// What the walk found.
#[derive(Default)]
pub(crate) struct Survey {
    pub new_files: Vec<RepoPath>,
    pub new_submodules: Vec<RepoPath>,
    /// Tracked files whose names have changed only in case. On some disks git still finds them.
    pub respelled: Vec<RepoPath>,
    pub differences: Vec<Difference>,
}

struct Walk<'a> {
    known: &'a Known<'a>,
    tracked_files: HashSet<&'a [u8]>,
    submodules: HashSet<&'a [u8]>,
    /// The directories that lead to a tracked file, which are entered even if they are ignored.
    tracked_dirs: HashSet<&'a [u8]>,
    /// The tracked files that have not been met under exactly their names.
    unseen: HashSet<&'a [u8]>,
    to_visit: Vec<RepoPath>,
    survey: Survey,
}

impl Survey {
    /// Walks the tree a level at a time, so that git is asked about ignored paths once for each.
    pub fn take(known: &Known<'_>) -> Result<Self> {
        let paths = known.ours.iter().map(|entry| &entry.path).chain(known.theirs);
        let of_kind = |is_submodule: bool| {
            let entries =
                known.ours.iter().filter(move |it| it.gitlink().is_some() == is_submodule);
            entries.map(|entry| &*entry.path).collect()
        };
        let mut walk = Walk {
            known,
            tracked_files: of_kind(false),
            unseen: of_kind(false),
            submodules: of_kind(true),
            tracked_dirs: paths.flat_map(|path| dirs_above(path)).collect(),
            to_visit: vec![RepoPath::new()],
            survey: Self::default(),
        };
        while !walk.to_visit.is_empty() {
            walk.visit_level()?;
        }
        let folded = |path: &[u8]| lossy(path).to_lowercase();
        let new: HashSet<_> = walk.survey.new_files.iter().map(|path| folded(path)).collect();
        let respelled = walk.unseen.into_iter().filter(|path| new.contains(&folded(path)));
        Ok(Self { respelled: respelled.map(Vec::from).collect(), ..walk.survey })
    }
}

impl Walk<'_> {
    fn visit_level(&mut self) -> Result<()> {
        let (mut tracked, mut others) = (Vec::new(), Vec::new());
        for dir in std::mem::take(&mut self.to_visit) {
            for (path, found) in self.list(&dir) {
                let is_tracked = match found.is_dir() {
                    true => self.tracked_dirs.contains(&*path) || self.submodules.contains(&*path),
                    false => self.tracked_files.contains(&*path) || self.is_forced(&path),
                };
                if is_tracked { &mut tracked } else { &mut others }.push((path, found));
            }
        }
        let paths: Vec<_> = others.iter().map(|(path, _)| path).collect();
        let ignored = ignore::among(self.known.index.git(), &paths)?;
        for (path, found) in others {
            let as_listed = if found.is_dir() { [&*path, b"/"].concat() } else { path.clone() };
            if ignored.contains(&path) || self.known.setup.created(&as_listed) {
                self.note(&path, Fate::Ignored);
            } else {
                tracked.push((path, found));
            }
        }
        for (path, found) in tracked {
            if found.is_dir() { self.take_dir(path) } else { self.take_file(path, &found)? }
        }
        Ok(())
    }

    fn is_forced(&self, path: &[u8]) -> bool {
        self.known.theirs.contains(path) && !self.known.setup.created(path)
    }

    /// What is in a directory, but for git's own.
    fn list(&mut self, dir: &[u8]) -> Vec<(RepoPath, Metadata)> {
        let on_disk = self.known.index.on_disk(dir);
        let entry = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry?;
            let path = as_path(dir).join(entry.file_name());
            Ok((path.as_os_str().as_bytes().to_vec(), entry.metadata()?))
        };
        let listed = fs::read_dir(&on_disk).and_then(|entries| entries.map(entry).collect());
        let mut listed: Vec<(RepoPath, Metadata)> = listed.unwrap_or_else(|_| {
            self.note(dir, Fate::Refused(Refusal::Unreadable));
            Vec::new()
        });
        listed.retain(|(path, _)| !as_path(path).ends_with(".git"));
        // Git takes rules that it cannot read for no rules.
        for name in [".gitignore", ".gitattributes"] {
            make_readable(&on_disk.join(name));
        }
        listed
    }

    fn take_dir(&mut self, path: RepoPath) {
        let on_disk = self.known.index.on_disk(&path);
        if !make_readable(&on_disk) {
            return self.note(&path, Fate::Refused(Refusal::Unreadable));
        }
        let is_repository = files::exists(&on_disk.join(".git"));
        let is_listed = self.known.gitmodules.lists(&path);
        if self.submodules.contains(&*path) && (is_repository || is_listed) {
            return;
        }
        let is_new = || !self.tracked_files.iter().any(|it| dirs_above(it).any(|dir| dir == path));
        if is_repository && is_listed && is_new() {
            self.survey.new_submodules.push(path);
        } else if is_linked_worktree(&on_disk) && is_new() {
            if has_work_of_its_own(&on_disk, self.known.index.tree) {
                self.note(&path, Fate::Worktree);
            }
        } else {
            if is_repository {
                self.note(&path, Fate::NestedRepository);
            }
            self.to_visit.push(path);
        }
    }

    fn take_file(&mut self, path: RepoPath, found: &Metadata) -> Result<()> {
        let is_tracked = self.unseen.remove(&*path);
        let is_shut = found.mode() & 0o444 != 0o444;
        if !found.is_file() && !found.is_symlink() {
            let fate = if is_tracked { Fate::Refused(Refusal::NotAFile) } else { Fate::Unstorable };
            self.note(&path, fate);
        } else if found.is_file() && is_shut && !make_readable(&self.known.index.on_disk(&path)) {
            self.note(&path, Fate::Refused(Refusal::Unreadable));
        } else if found.len() >= TOO_LARGE && self.would_be_compared(&path)? {
            self.note(&path, Fate::Refused(Refusal::TooLarge));
        } else if !is_tracked {
            self.survey.new_files.push(path);
        }
        Ok(())
    }

    /// Whether a file is new or changed, and is not replaced by a pointer on its way in.
    fn would_be_compared(&self, path: &[u8]) -> Result<bool> {
        let index = self.known.index;
        let is_changed = !self.tracked_files.contains(path)
            || index.list(&["--modified"])?.iter().any(|changed| changed == path);
        Ok(is_changed && index.filters_of(&[path])?.is_empty())
    }

    fn note(&mut self, path: &[u8], fate: Fate) {
        self.survey.differences.push(Difference::at(path, fate));
    }
}

fn dirs_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end])
}

/// Gives its owner back the right to read a file or a directory, and says whether it can be read.
pub(crate) fn make_readable(path: &Path) -> bool {
    let found = path.symlink_metadata().ok().filter(|it| it.is_dir() || it.is_file());
    let Some(found) = found else { return false };
    let needed = if found.is_dir() { 0o500 } else { 0o400 };
    if found.mode() & needed != needed {
        // If that is refused, it may still be open to others.
        fs::set_permissions(path, fs::Permissions::from_mode(found.mode() | needed)).ok();
    }
    File::open(if found.is_dir() { path.join(".") } else { path.to_owned() }).is_ok()
}

fn is_linked_worktree(dir: &Path) -> bool {
    let link = dir.join(".git");
    let text = link.is_file().then(|| fs::read_to_string(link).ok()).flatten().unwrap_or_default();
    let git_dir = text.trim_end().strip_prefix("gitdir: ").map(Path::new);
    git_dir.and_then(Path::parent).is_some_and(|parent| parent.ends_with("worktrees"))
}

/// Whether a worktree has edits, or commits that `tree` lacks. In doubt it has.
fn has_work_of_its_own(worktree: &Path, tree: &Path) -> bool {
    let ask = |dir: &Path, args: &[&str]| {
        Git::on(&dir.join(".git")).work_tree(dir).args(args).text("read a worktree").ok()
    };
    let is_clean = ask(worktree, &["status", "--porcelain", "--untracked-files=normal"])
        .is_some_and(|changes| changes.is_empty());
    let is_merged = ask(worktree, &["rev-parse", "HEAD"])
        .and_then(|head| ask(tree, &["merge-base", "--is-ancestor", &head, "HEAD"]));
    !is_clean || is_merged.is_none()
}
