//! Undoing what a command did to a checkout's tracked files.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::command::{as_path, join_fields};
use crate::index::Index;
use crate::{Checkout, Result};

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
        if paths.is_empty() {
            return Ok(());
        }
        let paths = join_fields(paths.iter().map(|path| path.as_os_str().as_bytes()));
        let git = self.remembered().git().args(["checkout-index", "--force", "--index"]);
        git.args(["-z", "--stdin"]).input(paths).run("restore tracked files").map(drop)
    }

    fn remembered(&self) -> Index<'_> {
        Index::new(&self.cache.store, self.path(), self.dir.join("remembered"))
    }
}
