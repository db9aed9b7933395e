//! File operations that survive a crash and say what failed.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::on;

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(on("find", path))
}

/// Whether anything is at `path`, a dangling link included.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a file was last changed, in any way, before `mark` was. No program can set that time back.
pub(crate) fn changed_before(file: &Metadata, mark: &Metadata) -> bool {
    (file.ctime(), file.ctime_nsec()) < (mark.ctime(), mark.ctime_nsec())
}

pub(crate) fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).map_err(on("create", dir))
}

/// The content of `file`, which is empty if there is no such file.
pub(crate) fn read_or_empty(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        content => content.map_err(on("read", file)),
    }
}

/// Adds to a file that nobody else reads yet, creating it and its directory if need be.
pub(crate) fn append(file: &Path, content: &[u8]) -> Result<()> {
    file.parent().map_or(Ok(()), create_dir)?;
    let opened = File::options().create(true).append(true).open(file);
    opened.and_then(|mut opened| opened.write_all(content)).map_err(on("write", file))
}

/// Gives `file` this content at once, on disk, or not at all.
pub(crate) fn replace(file: &Path, mut content: impl Read) -> Result<()> {
    let dir = file.parent().unwrap_or(file);
    let mut write = || {
        fs::create_dir_all(dir)?;
        let mode = Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(dir)?;
        io::copy(&mut content, draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        draft.persist(file)?;
        File::open(dir)?.sync_all()
    };
    write().map_err(on("write", file))
}

/// [`replace`], unless `file` already has this content.
pub(crate) fn update(file: &Path, content: &[u8]) -> Result<()> {
    if read_or_empty(file)? == content { Ok(()) } else { replace(file, content) }
}

pub(crate) fn sync(file: &Path) -> Result<()> {
    File::open(file).and_then(|opened| opened.sync_all()).map_err(on("sync", file))
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(on("write", to))
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    remove_all(path).map_err(on("remove", path))
}

/// Removes whatever is at `path`, read-only directories too, and follows no link.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let removed = path.symlink_metadata().and_then(|metadata| {
        if !metadata.is_dir() {
            return fs::remove_file(path);
        }
        fs::remove_dir_all(path).or_else(|_| {
            make_writable(path)?;
            fs::remove_dir_all(path)
        })
    });
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn make_writable(root: &Path) -> io::Result<()> {
    let mut dirs = vec![root.to_owned()];
    while let Some(dir) = dirs.pop() {
        fs::set_permissions(&dir, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                dirs.push(entry.path());
            }
        }
    }
    Ok(())
}

/// Removes the lock files that a killed git left in `git_dir`, where no git may be writing now.
pub(crate) fn remove_git_locks(git_dir: &Path) -> Result<()> {
    let is_lock = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "lock");
    let mut paths: Vec<_> = children(git_dir).filter(is_lock).collect();
    paths.push(git_dir.join("refs"));
    while let Some(path) = paths.pop() {
        if is_lock(&path) {
            remove(&path)?;
        } else if !path.is_symlink() {
            paths.extend(children(&path));
        }
    }
    Ok(())
}

/// The paths in `dir`: none, if it cannot be read.
pub(crate) fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
