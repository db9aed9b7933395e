//! File operations that survive a crash, and whose errors name the file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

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
