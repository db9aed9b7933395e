//! Undoing what a command did to a checkout's tracked files.

use std::path::PathBuf;

use crate::command::as_path;
use crate::index::Index;
use crate::{Checkout, Commit, Result, files};

impl Checkout {
    /// Notes the tracked files as they are now. Those of the last snapshot count as tracked.
    pub fn remember_files(&self) -> Result<()> {
        self.latest_index().copy_to(self.remembered().file)?.update_tracked()
    }

    /// The tracked files that have changed since [`remember_files`](Self::remember_files).
    pub fn edited_files(&self) -> Result<Vec<PathBuf>> {
        let edited = self.remembered().list(&["--modified"])?;
        Ok(edited.iter().map(|path| as_path(path).to_owned()).collect())
    }

    /// Makes some of those what they were.
    pub fn restore_files(&self, paths: &[PathBuf]) -> Result<()> {
        self.remembered().write_files(paths)
    }

    /// Makes the tracked files and the git directory anew, at `commit`. All that is untracked stays.
    pub fn renew(&self, commit: &Commit) -> Result<()> {
        files::remove(&self.git_dir())?;
        self.write_files(commit)
    }

    fn remembered(&self) -> Index<'_> {
        Index::new(&self.cache.store, self.path(), self.dir.join("remembered"))
    }
}
