//! What commands have done to a checkout since Retake wrote it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::command::{Git, as_path};
use crate::index::Index;
use crate::{Checkout, Commit, Result, files};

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
        git.args(paths).run("remove untracked files")?;
        // Git passes over what is inside a nested repository.
        for path in paths.iter().map(Path::new).filter(|path| self.has_really(path)) {
            let git = self.index().git().args(["--literal-pathspecs", "ls-files", "--"]).arg(path);
            if git.run("list the files of the checkout")?.is_empty() {
                files::remove(&self.path().join(path))?;
            }
        }
        Ok(())
    }

    /// Whether something is at `path`, and no link leads there.
    fn has_really(&self, path: &Path) -> bool {
        let mut dirs = path.components().as_path().ancestors().skip(1);
        files::exists(&self.path().join(path))
            && !dirs.any(|dir| self.path().join(dir).is_symlink())
    }

    /// The tracked files that are no longer as Retake wrote them.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        let paths = self.index().list(&["--modified"])?;
        Ok(paths.iter().map(|path| as_path(path).to_owned()).collect())
    }

    /// Removes the untracked files that `is_chosen`. Of ignored ones it looks only at the outermost.
    pub fn remove_untracked_if(&self, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
        let index = self.index();
        let mut paths = outermost(&index, &["--ignored", "--exclude-standard"])?;
        let others = index.list(&["--others", "--exclude-standard"])?;
        paths.extend(others.iter().map(|path| as_path(path).to_owned()));
        let mut chosen = paths.iter().filter(|path| is_chosen(path));
        chosen.try_for_each(|path| files::remove(&self.path().join(path)))
    }

    /// Where the history of the agent's HEAD leaves that of `base`, if it has switched to a commit that
    /// lacks `base`.
    pub fn fork_before(&self, base: &Commit) -> Option<Commit> {
        let git = Git::on(&self.git_dir()).args(["merge-base", "HEAD", base.as_str()]);
        git.text("read the agent's HEAD").ok()?.parse().ok().filter(|fork| fork != base)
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
