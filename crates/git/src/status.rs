//! What commands have done to a checkout since Retake wrote it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::command::as_path;
use crate::index::Index;
use crate::{Checkout, Result, files};

impl Checkout {
    /// The outermost files and directories that are not tracked, ignored or not.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        outermost(&self.index(), &[])
    }

    /// Removes what is not tracked at or below `paths`, ignored or not.
    pub fn remove_untracked(&self, paths: &[impl AsRef<OsStr>]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = self.index().git().arg("--literal-pathspecs");
        let git = git.args(["clean", "--force", "--force", "-d", "-x", "--quiet", "--"]);
        git.args(paths).run("remove untracked files").map(drop)
    }

    /// The tracked files that are no longer as Retake wrote them.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        let paths = self.index().list(&["--modified"])?;
        Ok(paths.iter().map(|path| as_path(path).to_owned()).collect())
    }

    /// Makes the paths that `is_chosen` what they were when Retake wrote the tree. Of those that are not
    /// tracked, it looks only at the outermost.
    pub fn undo_changes(&self, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
        for path in self.untracked()?.iter().filter(|path| is_chosen(path)) {
            files::remove(&self.path().join(path))?;
        }
        let mut modified = self.modified()?;
        modified.retain(|path| is_chosen(path));
        self.index().write_files(&modified)
    }

    /// Stands for the names and present contents of the tracked files that these lines of a `.gitignore`
    /// match. `None` if they match none.
    pub fn digest_of(&self, patterns: &[String]) -> Result<Option<String>> {
        let index = self.latest_index();
        let patterns: Vec<_> = patterns.iter().map(|it| format!("--exclude={it}")).collect();
        let options = ["--cached", "--ignored"].into_iter().chain(patterns.iter().map(|it| &**it));
        let paths = index.list(&options.collect::<Vec<_>>())?;
        let mut digest = Sha256::new();
        for path in &paths {
            let file = index.on_disk(path);
            let content = if file.is_file() { files::read_or_empty(&file)? } else { Vec::new() };
            digest.update(Sha256::digest(path));
            digest.update(Sha256::digest(content));
        }
        let digest = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok((!paths.is_empty()).then_some(digest))
    }
}

/// The outermost untracked paths that `ls-files` gives with `options`.
pub(crate) fn outermost(index: &Index, options: &[&str]) -> Result<Vec<PathBuf>> {
    let paths = index.list(&[&["--others", "--directory"], options].concat())?;
    Ok(paths.iter().map(|path| as_path(path).components().collect()).collect())
}
