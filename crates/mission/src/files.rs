//! Files and directories. Only absence is ever taken for an answer; every other failure is an error.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, cannot};

/// The most that is read of any file but the log.
const MAX_DOCUMENT: u64 = 2 << 20;

fn if_present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    use ErrorKind::{NotADirectory, NotFound};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(cannot("read", path)(error)),
    }
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(if_present(fs::metadata(path), path)?.is_some())
}

/// The absolute path without links, if there is such a file.
pub fn real_path(path: &Path) -> Result<Option<PathBuf>> {
    if_present(path.canonicalize(), path)
}

/// A file's bytes, if it exists.
pub fn read(path: &Path, max: u64) -> Result<Option<Vec<u8>>> {
    let Some(metadata) = if_present(fs::metadata(path), path)? else { return Ok(None) };
    // Opening a FIFO would wait for ever.
    if !metadata.is_file() {
        return Err(Error::invalid(path, "this is not a regular file; replace it with one"));
    }
    if metadata.len() > max {
        let cause = format!("this is larger than {} MiB; shorten it", max >> 20);
        return Err(Error::invalid(path, cause));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let read = File::open(path).and_then(|file| file.take(max).read_to_end(&mut bytes));
    Ok(if_present(read, path)?.map(|_| bytes))
}

/// A file's text, fit for a prompt, whichever editor wrote it.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read(path, MAX_DOCUMENT)?.map(|bytes| {
        String::from_utf8_lossy(without_bom(&bytes)).replace("\r\n", "\n").replace('\0', "\u{fffd}")
    }))
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The names in a directory, sorted. A missing directory has none.
pub fn names(dir: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(dir), dir)?.into_iter().flatten() {
        names.extend(entry.map_err(cannot("read", dir))?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}

/// Puts a whole file in place and on disk, or leaves things as they were. Needs the mission's lock.
pub fn replace(dir: &Path, name: &str, parts: &[&[u8]]) -> Result<()> {
    // The name is fixed, so that the next write clears away what a killed one left.
    let (path, draft) = (dir.join(name), dir.join(".retake.tmp"));
    if path.is_symlink() {
        return Err(Error::invalid(&path, "this is a symbolic link; replace it with the file"));
    }
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = File::create_new(&draft)?;
        if let Ok(metadata) = fs::metadata(&path) {
            file.set_permissions(metadata.permissions())?;
        }
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.sync_all()?;
        fs::rename(&draft, &path)?;
        File::open(dir)?.sync_all()
    };
    write().map_err(cannot("write", &path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Whether `text` can only name an ordinary entry of a directory.
pub fn is_segment(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('.') && !text.contains(['/', '\\', '\0'])
}
