//! A full disk: what fills it, and the reserve that lets a person do something about it.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::{Home, files};

/// The reserve is in pieces, since a job that is still writing may take the first that is released.
const PIECES: u64 = 4;
const PIECE_SIZE: u64 = 2 << 20;
/// A disk that cannot take this much has no room for a database's commit or a job's result.
const LEAST_ROOM: usize = 256 << 10;

/// An executor's disk that is full.
#[derive(Debug)]
pub struct FullDisk {
    home: PathBuf,
    largest: Option<Checkout>,
}

#[derive(Debug)]
struct Checkout {
    run_id: String,
    path: PathBuf,
    bytes: u64,
}

impl FullDisk {
    /// The run that has the largest checkout.
    pub fn run_id(&self) -> Option<&str> {
        self.largest.as_ref().map(|checkout| checkout.run_id.as_str())
    }
}

impl fmt::Display for FullDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the disk of {} is full, so no job can start or end there", self.home.display())?;
        let Some(Checkout { path, bytes, .. }) = &self.largest else { return Ok(()) };
        write!(f, ". Its largest checkout is {} ({} MiB)", path.display(), bytes.div_ceil(1 << 20))
    }
}

impl Home {
    /// Whether a small file is refused for want of space.
    pub fn is_full(&self) -> bool {
        let file = tempfile::tempfile_in(self.path());
        file.and_then(|mut file| file.write_all(&vec![b'.'; LEAST_ROOM])).is_err_and(|error| {
            matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        })
    }

    /// What fills the disk, if it is full. It then measures every checkout, which may be slow.
    pub fn full_disk(&self) -> Option<FullDisk> {
        if !self.is_full() {
            return None;
        }
        let mut checkouts = Vec::new();
        for run_id in self.runs().unwrap_or_default().into_keys() {
            let paths = self.checkouts(&run_id).and_then(|dir| files::children(&dir));
            for path in paths.unwrap_or_default().into_iter().filter(|path| path.is_dir()) {
                checkouts.push(Checkout {
                    run_id: run_id.clone(),
                    bytes: size_of_tree(&path),
                    path,
                });
            }
        }
        let largest = checkouts.into_iter().max_by_key(|checkout| checkout.bytes);
        Some(FullDisk { home: self.path().to_owned(), largest })
    }

    /// Sets aside the pieces of the reserve that are missing, if the disk has room to spare.
    pub fn keep_reserve(&self) -> io::Result<()> {
        for piece in self.pieces().filter(|piece| !piece.exists()) {
            let disk = statvfs(self.path())?;
            if disk.f_bavail.saturating_mul(disk.f_frsize) < 2 * PIECES * PIECE_SIZE {
                break;
            }
            let mut file = File::create(&piece).map_err(files::on("create", &piece))?;
            if fallocate(&file, FallocateFlags::empty(), 0, PIECE_SIZE).is_err() {
                file.write_all(&vec![b'.'; PIECE_SIZE as usize])
                    .map_err(files::on("write", &piece))?;
            }
        }
        Ok(())
    }

    /// Gives one piece of the reserve back to the disk, and says whether any was left.
    pub fn release_reserve(&self) -> bool {
        self.pieces().any(|piece| fs::remove_file(piece).is_ok())
    }

    fn pieces(&self) -> impl Iterator<Item = PathBuf> {
        (0..PIECES).map(|number| self.path().join(format!("reserve-{number}")))
    }
}

/// The space that the files below `root` take. It follows no link.
pub(crate) fn size_of_tree(root: &Path) -> u64 {
    let (mut bytes, mut dirs) = (0, vec![root.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.blocks() * 512;
            dirs.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
