//! File operations that survive a crash, and whose errors name the file.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_UNTRUSTED: u64 = 64 << 20;

/// Adds to an error what could not be done, and to which file.
pub fn on<'a>(action: &'a str, path: &'a Path) -> impl Fn(io::Error) -> io::Error + 'a {
    move |error| {
        io::Error::new(error.kind(), format!("could not {action} {}: {error}", path.display()))
    }
}

/// `None` for a file that does not exist.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Creates `dir` and its parents, for this user alone.
pub fn create_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(on("create", dir))
}

/// The content of `file`, if there is such a file.
pub fn read(file: &Path) -> io::Result<Option<Vec<u8>>> {
    optional(fs::read(file)).map_err(on("read", file))
}

/// The content of a file in `dir` that a job could have replaced, if there is one. It is not read
/// through a link, waited for, or read without end.
pub fn read_untrusted(dir: impl AsFd, file: &Path) -> io::Result<Option<Vec<u8>>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = rustix::fs::openat(dir, file, flags, Mode::empty()).map_err(io::Error::from);
    let Some(opened) = optional(opened)?.map(File::from) else { return Ok(None) };
    let found = opened.metadata()?;
    if !found.is_file() || found.len() > MAX_UNTRUSTED {
        return Err(io::Error::other("it is not an ordinary file of at most 64 MiB"));
    }
    let mut content = Vec::new();
    opened.take(MAX_UNTRUSTED).read_to_end(&mut content).map(|_| Some(content))
}

/// The value in `file`, if there is such a file.
pub fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<Option<T>> {
    let parsed = read(file)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(io::Error::from).map_err(on("read", file))
}

/// Gives `file` this content at once and on disk, or not at all. Only this user can read it.
pub fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let dir = file.parent().unwrap_or(file);
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.as_file_mut().write_all(content)?;
        draft.as_file().sync_all()?;
        draft.persist(file)?;
        File::open(dir)?.sync_all()
    };
    write().map_err(on("write", file))
}

/// [`replace`], with a value as JSON.
pub fn replace_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    replace(file, &serde_json::to_vec(value)?)
}

/// Waits until a file or a directory is on disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path).and_then(|opened| opened.sync_all()).map_err(on("sync", path))
}

/// Opens a file that exists to be locked.
pub fn open_lock(file: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(file).map_err(on("open", file))
}

/// The paths in `dir`: none, if there is no such directory.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = optional(fs::read_dir(dir)).map_err(on("list", dir))?.into_iter().flatten();
    entries.map(|entry| Ok(entry.map_err(on("list", dir))?.path())).collect()
}

/// Removes whatever is at `path`. There need not be anything.
pub fn remove(path: &Path) -> io::Result<()> {
    retake_git::remove_all(path).map_err(on("remove", path))
}

/// The files that a shell with this `PATH` could run as `program`, in the order that it tries them.
pub fn executables(program: &Path, path: &OsStr) -> Vec<PathBuf> {
    let mut found: Vec<_> = match program.components().count() {
        1 => std::env::split_paths(path).map(|dir| dir.join(program)).collect(),
        _ => vec![program.to_owned()],
    };
    found.retain(|file| file.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0));
    found
}
