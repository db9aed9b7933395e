//! Who an executor is: an id, kept in its directory and tied to that very directory.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use retake_home::Home;
use tracing::warn;

const FILE: &str = "identity";
const STORE_FILE: &str = "store";

/// What tells a directory from its copies. The device's number is no part of it, because that
/// changes when a volume is mounted again.
#[derive(Clone, Copy, Debug)]
struct Fingerprint {
    inode: u64,
    /// In nanoseconds. Zero where the file system does not say.
    born: u128,
}

impl Fingerprint {
    fn of(directory: &Path) -> io::Result<Self> {
        let metadata = directory.metadata()?;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self { inode: metadata.ino(), born: born.unwrap_or_default().as_nanos() })
    }

    fn matches(self, other: Self) -> bool {
        self.inode == other.inode && (self.born == other.born || self.born.min(other.born) == 0)
    }
}

/// The directory's id. A new directory gets a new one, and so does a copy.
pub(super) fn establish(home: &Home) -> io::Result<String> {
    let here = Fingerprint::of(home.path())?;
    match read(&home.path().join(FILE))? {
        Some((id, there)) if here.matches(there) => return Ok(id),
        Some((original, _)) => {
            warn!(
                original,
                "{} is a copy of another executor's directory: it gets a new identity, and leaves \
                 that executor's jobs to it",
                home.path().display()
            );
            // Here they would look like dead jobs, whose processes are to be killed.
            home.task_dirs()?.iter().try_for_each(|dir| dir.remove())?;
        }
        None => {}
    }
    let id = uuid::Uuid::new_v4().simple().to_string();
    home.write_file(FILE, &format!("{id} {} {}\n", here.inode, here.born))?;
    Ok(id)
}

/// Takes the side of the store with this id, unless the directory holds another store's jobs. That
/// one would know none of them, and have them stopped and their results dropped.
pub(super) fn join_store(home: &Home, store_id: &str) -> io::Result<bool> {
    match fs::read_to_string(home.path().join(STORE_FILE)) {
        Ok(known) if known == store_id => Ok(true),
        Ok(_) if !home.task_dirs()?.is_empty() => Ok(false),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => home.write_file(STORE_FILE, store_id).map(|()| true),
    }
}

fn read(file: &Path) -> io::Result<Option<(String, Fingerprint)>> {
    let bytes = match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let damaged = || {
        let message = format!("its file `{FILE}` is damaged; remove that to get a new identity");
        io::Error::new(ErrorKind::InvalidData, message)
    };
    parse(&bytes).map(Some).ok_or_else(damaged)
}

fn parse(bytes: &[u8]) -> Option<(String, Fingerprint)> {
    let mut words = str::from_utf8(bytes).ok()?.strip_suffix('\n')?.split(' ');
    let (id, inode, born) = (words.next()?, words.next()?, words.next()?);
    Some((id.to_owned(), Fingerprint { inode: inode.parse().ok()?, born: born.parse().ok()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(path: &Path) -> io::Result<String> {
        establish(&Home::new(path)?)
    }

    #[test]
    fn a_renamed_directory_keeps_its_identity() {
        let root = tempfile::tempdir().unwrap();
        let (before, after) = (root.path().join("before"), root.path().join("after"));
        fs::create_dir(&before).unwrap();
        let first = id(&before).unwrap();
        fs::rename(&before, &after).unwrap();
        assert_eq!(id(&after).unwrap(), first);
    }

    #[test]
    fn a_damaged_identity_is_refused_with_the_fix() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(FILE), "abc 12 3").unwrap();
        assert!(id(root.path()).unwrap_err().to_string().contains("remove that"));
    }

    #[test]
    fn birth_times_tell_equal_inodes_apart_where_both_are_known() {
        let born = |born| Fingerprint { inode: 2, born };
        assert!(!born(1).matches(born(2)));
        assert!(born(1).matches(born(0)));
        assert!(!born(0).matches(Fingerprint { inode: 3, born: 0 }));
    }
}
