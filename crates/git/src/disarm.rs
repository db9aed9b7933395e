//! Takes out of a tree's git directories all by which a sandboxed job could have git run a program,
//! or touch a file, once it is used outside the sandbox: by Retake, or by a person who looks in.
//!
//! History, refs and indexes stay. So do repositories that are only data, such as a test's fixtures:
//! git opens none of those unless it is in a `.git`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::command::{Git, line_as_path};
use crate::config::{Config, ConfigText};
use crate::error::on;
use crate::{Error, Result, files, lfs, partial};

/// The settings that stay, whatever their values. `*` stands for a name.
const HARMLESS: &[&str] = &[
    "branch.*.merge",
    "branch.*.remote",
    "commit.gpgsign",
    "core.autocrlf",
    "core.bare",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "extensions.objectformat",
    "extensions.refstorage",
    "gc.auto",
    "index.sparse",
    "lfs.repositoryformatversion",
    "maintenance.auto",
    "remote.*.fetch",
    "remote.*.url",
    "submodule.*.active",
    "submodule.*.url",
    "tag.gpgsign",
    "user.email",
    "user.name",
];

/// Disarms every git directory in `tree`, in which nothing may be running. They may go on
/// borrowing from the caches below `caches_root`, and from nothing else.
pub fn disarm(tree: &Path, caches_root: &Path) -> Result<()> {
    let tree = tree.canonicalize().map_err(on("find", tree))?;
    let (mut unvisited, mut pointers) = (vec![(tree.clone(), false)], Vec::new());
    let mut git_dirs = BTreeSet::new();
    while let Some((dir, is_in_git)) = unvisited.pop() {
        for entry in entries(&dir, is_in_git).map_err(on("read", &dir))? {
            let entry = entry.map_err(on("read", &dir))?;
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(on("read", &dir))?);
            let is_git = is_dot_git(&name);
            // By these, git knows a git directory.
            if is_in_git && ["objects", "commondir"].iter().any(|it| name.eq_ignore_ascii_case(it))
            {
                git_dirs.insert(dir.clone());
            }
            if kind.is_dir() {
                git_dirs.extend(is_git.then(|| entry.path()));
                unvisited.push((entry.path(), is_in_git || is_git));
            } else if is_git && kind.is_file() {
                pointers.push(entry.path());
            } else if (is_git || is_in_git) && !kind.is_file() {
                open_up(&dir).map_err(on("write in", &dir))?;
                files::remove(&entry.path())?;
            }
        }
    }
    pointers.iter().try_for_each(|file| keep_inside(file, &tree))?;
    // Inner ones first, since one may be among another's hooks.
    git_dirs.iter().rev().try_for_each(|dir| disarm_git_dir(dir, caches_root))
}

fn is_dot_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// A directory that cannot be listed may still be entered by a git that knows the way.
fn entries(dir: &Path, is_in_git: bool) -> std::io::Result<fs::ReadDir> {
    if is_in_git || fs::read_dir(dir.join(".")).is_err() {
        open_up(dir)?;
    }
    fs::read_dir(dir)
}

fn open_up(dir: &Path) -> std::io::Result<()> {
    match dir.metadata()?.mode() {
        mode if mode & 0o700 == 0o700 => Ok(()),
        mode => fs::set_permissions(dir, Permissions::from_mode(mode | 0o700)),
    }
}

/// A `.git` that is a file may name only a directory in another `.git` of the tree.
fn keep_inside(pointer: &Path, tree: &Path) -> Result<()> {
    let dir = pointer.parent().unwrap_or(tree);
    let text = fs::read(pointer).unwrap_or_default();
    let named = text.strip_prefix(b"gitdir: ").map(|path| dir.join(line_as_path(path)));
    let is_disarmed = |target: &PathBuf| {
        target.strip_prefix(tree).is_ok_and(|inner| inner.iter().any(is_dot_git))
            && !target.as_os_str().as_bytes().iter().any(u8::is_ascii_control)
    };
    open_up(dir).map_err(on("write in", dir))?;
    match named.and_then(|path| path.canonicalize().ok()).filter(is_disarmed) {
        // Spelt out, it depends on no link that could change.
        Some(target) => {
            files::update(pointer, &[b"gitdir: ", target.as_os_str().as_bytes(), b"\n"].concat())
        }
        None => files::remove(pointer),
    }
}

fn disarm_git_dir(dir: &Path, caches_root: &Path) -> Result<()> {
    files::remove(&dir.join("hooks"))?;
    files::remove(&dir.join("config.worktree"))?;
    let is_worktree = dir.parent().is_some_and(|parent| parent.ends_with("worktrees"))
        && dir.ancestors().nth(2).and_then(Path::file_name).is_some_and(is_dot_git);
    if !is_worktree || fs::read(dir.join("commondir")).ok().as_deref() != Some(b"../..\n") {
        files::remove(&dir.join("commondir"))?;
    }
    let alternates = dir.join("objects/info/alternates");
    let names_only_caches = |text: Vec<u8>| {
        let mut lines = text.split_inclusive(|&byte| byte == b'\n');
        lines.all(|line| is_below(line_as_path(line), caches_root))
    };
    if files::exists(&alternates) && !fs::read(&alternates).is_ok_and(names_only_caches) {
        files::remove(&alternates)?;
    }
    disarm_config(&dir.join("config"), caches_root)
}

fn disarm_config(file: &Path, caches_root: &Path) -> Result<()> {
    if !file.is_file() {
        return files::remove(file);
    }
    let git = Git::within(Path::new("/")).env("GIT_CONFIG", file);
    let config = match Config::read(git, &["--no-includes"]) {
        Err(Error::Git { .. }) => return files::remove(file),
        config => config?,
    };
    let stays = |&(key, value): &(&str, &str)| match key {
        "include.path" => {
            Path::new(value).ends_with(partial::PROMISORS) && is_below(value.as_ref(), caches_root)
        }
        "core.fsmonitor" => value == "false",
        _ => lfs::FILTER.contains(&(key, value)) || HARMLESS.contains(&&*without_name(key)),
    };
    if config.all().all(|setting| stays(&setting)) {
        return Ok(());
    }
    let mut text = ConfigText::default();
    for (key, value) in config.all().filter(stays) {
        text.set(key, value);
    }
    files::replace(file, text.as_bytes())
}

/// `section.*.variable` for `section.name.variable`.
fn without_name(key: &str) -> String {
    let parts = key.split_once('.').and_then(|(a, rest)| Some((a, rest.rsplit_once('.')?.1)));
    parts.map_or_else(|| key.to_owned(), |(section, variable)| format!("{section}.*.{variable}"))
}

fn is_below(path: &Path, root: &Path) -> bool {
    let is_plain = |step: Component<'_>| matches!(step, Component::Normal(_));
    path.strip_prefix(root).is_ok_and(|inner| inner.components().all(is_plain))
}
