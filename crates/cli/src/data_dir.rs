//! The directory that holds a machine's sockets, database and checkouts.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::exit::bad_input;

/// A data directory that exists. Its path is absolute.
#[derive(Clone, Debug)]
pub struct DataDir {
    path: PathBuf,
    is_named: bool,
}

impl DataDir {
    /// Opens `path`, or else the platform's default. A new directory is private to this user.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let is_named = path.is_some();
        let path = match path {
            Some(path) => std::path::absolute(path).context("cannot resolve --data-dir")?,
            None => default_path(dirs::state_dir(), dirs::data_local_dir(), dirs::home_dir())
                .ok_or_else(|| bad_input("there is no home directory: pass --data-dir"))?,
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(|error| {
            bad_input(format!(
                "cannot use {} as the data directory: {error}; pass another with --data-dir",
                path.display()
            ))
        })?;
        Ok(Self { path, is_named })
    }

    /// The directory itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the user named it, as opposed to leaving it to the platform's default.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Where a service listens. The public API is on the scheduler's socket.
    pub fn socket(&self, service: &str) -> PathBuf {
        self.path.join(format!("{service}.sock"))
    }

    /// The executor's own directory.
    pub fn executor(&self) -> PathBuf {
        self.path.join("executor")
    }

    /// The SQLite database.
    pub fn database(&self) -> PathBuf {
        self.path.join("retake.db")
    }

    /// What a background server printed.
    pub fn server_log(&self) -> PathBuf {
        self.path.join("server.log")
    }

    /// The command line's own git caches.
    pub fn caches(&self) -> PathBuf {
        self.path.join("client-caches")
    }

    /// The forge service's own directory.
    pub fn forge(&self) -> PathBuf {
        self.path.join("forge")
    }

    /// Where the demo's repositories go.
    pub fn demos(&self) -> PathBuf {
        self.path.join("demos")
    }
}

/// macOS has no directory for `state`, and the one for `data` has a space in its name, at which
/// Makefiles break. So that one is used only if an earlier Retake has.
fn default_path(
    state: Option<PathBuf>,
    data: Option<PathBuf>,
    home: Option<PathBuf>,
) -> Option<PathBuf> {
    let earlier = || data.filter(|dir| dir.join("retake").is_dir());
    Some(state.or_else(earlier).or(home.map(|home| home.join(".local/state")))?.join("retake"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::exit::Exit;

    #[test]
    fn a_new_directory_is_private() {
        let parent = tempfile::tempdir().unwrap();
        let dir = DataDir::open(Some(&parent.path().join("a/b"))).unwrap();
        assert_eq!(dir.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }

    #[test]
    fn on_a_mac_the_default_has_no_space_unless_an_earlier_directory_is_there() {
        let home = tempfile::tempdir().unwrap();
        let data = home.path().join("Library/Application Support");
        let default = || default_path(None, Some(data.clone()), Some(home.path().into())).unwrap();
        assert_eq!(default(), home.path().join(".local/state/retake"));
        std::fs::create_dir_all(data.join("retake")).unwrap();
        assert_eq!(default(), data.join("retake"));
    }

    #[test]
    fn a_file_in_the_way_is_bad_input() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(Exit::of(&DataDir::open(Some(file.path())).unwrap_err()), Exit::BadInput);
    }
}
