//! Work on its way to a person, and back.

use std::path::Path;

use tempfile::TempDir;

use crate::cache::Source;
use crate::checkout::tree_in;
use crate::command::{Git, as_path, fields, line_as_path};
use crate::error::on;
use crate::index::{Index, copy_index};
use crate::lfs::LargeFiles;
use crate::merge::is_ancestor;
use crate::remote::Remote;
use crate::{Cache, Checkout, Commit, LocalRepo, Merge, Result, files, ignore};

impl Cache {
    /// Checks out `commit` as for a job, but at `into`, which is absent or empty.
    pub fn check_out_at(&self, commit: &Commit, into: &Path) -> Result<()> {
        let into = files::absolute(into)?;
        let parent = into.parent().unwrap_or(&into);
        files::create_dir(parent)?;
        let beside = TempDir::with_prefix_in(".retake-", parent).map_err(on("write in", parent))?;
        let checkout = Checkout::create(self, &beside.path().join("checkout"), commit)?;
        let names = beside.path().join("names");
        // The repository itself may be out of reach, and only its exchange not.
        if self.note_names(&names).is_ok() {
            checkout.add_names(&names)?;
        }
        // One by one, since a shell may stand in `into`.
        files::create_dir(&into)?;
        files::children(checkout.path())
            .try_for_each(|it| files::rename(&it, &into.join(it.file_name().unwrap_or_default())))
    }

    /// A commit on top of `start` of the files in a job's checkout, as they are just now but for what
    /// `setup` made. It changes nothing there, and does not use the agent's git directory.
    pub fn peek(&self, checkout: &Path, start: &Commit, message: &str) -> Result<Commit> {
        let (tree, dir) = (tree_in(checkout), temporary()?);
        let (index, action) =
            (Index::new(&self.store, &tree, dir.path().join("index")), "read the work");
        index.git().args(["read-tree", start.as_str()]).run(action)?;
        // Git would ask each submodule's own git directory, whose settings are the agent's.
        let submodules: Vec<_> =
            index.entries()?.into_iter().filter(|it| it.gitlink().is_some()).collect();
        index.assume_unchanged(&submodules.iter().map(|it| &it.path).collect::<Vec<_>>())?;
        // A file may go between git's seeing and reading it.
        index.git().args(["add", "--all", "--ignore-errors"]).output(action)?;
        let setup = Checkout::at(self, checkout)?.setup()?;
        let made: Vec<_> = index.list(&[])?.into_iter().filter(|it| setup.created(it)).collect();
        index.remove(&made)?;
        setup.undo_changes(&index)?;
        self.commit(&index.write_tree()?, &[start.as_str()], message)
    }

    /// Fetches a commit, with its LFS files, from a repository on this machine.
    pub fn take_from(&self, repo: &LocalRepo, commit: &Commit) -> Result<()> {
        let remote = Remote::Path(repo.root().to_owned());
        self.obtain_in(&self.store, commit, &[Source::whole(&remote)])?;
        let large = LargeFiles::of(&self.store, commit)?;
        large.map_or(Ok(()), |large| large.fetch(&[&remote, &self.exchange, &self.repo]))
    }

    /// Whether two commits have any history in common.
    pub fn are_related(&self, one: &Commit, other: &Commit) -> Result<bool> {
        let git = self.store.git().args(["merge-base", one.as_str(), other.as_str()]);
        Ok(git.find(&format!("compare {one} with {other}"))?.is_some())
    }

    /// `work`, merged with what a build on `origin` must keep and `work` may have been made without:
    /// that commit, or its parents if the build is to replace it. Conflicts are left marked.
    pub fn catch_up(&self, work: &Commit, origin: &Commit, amend: bool) -> Result<Commit> {
        let kept = if amend { format!("{origin}^@") } else { origin.to_string() };
        let kept = self.store.git().args(["rev-parse", &kept]).text(&format!("read {origin}"))?;
        kept.lines().try_fold(work.clone(), |work, kept| {
            let kept = kept.parse()?;
            if is_ancestor(self.store.git(), &kept, &work)? {
                return Ok(work);
            }
            let (Merge::Clean { commit, .. } | Merge::Conflicted { commit, .. }) =
                self.merge(&kept, &work, "Catch up")?;
            Ok(commit)
        })
    }
}

/// In a checkout that was made for a person, a commit whose files are no work of theirs, or none that
/// is new: as `setup` left them, or as they were last handed back. Its parent stands for those files.
const BASELINE: &str = "refs/retake/baseline";

impl LocalRepo {
    /// Takes its files, as they are now, to stand for `commit`.
    pub fn set_baseline(&self, commit: &Commit) -> Result<()> {
        let baseline = self.commit_tree(&self.tree_of_files()?, &[commit], "Baseline")?;
        let git = self.git().args(["update-ref", BASELINE, baseline.as_str()]);
        git.run("record the files").map(drop)
    }

    /// The commit that its baseline stands for, if it has one.
    pub fn baseline(&self) -> Option<Commit> {
        self.resolve(&format!("{BASELINE}^")).ok()
    }

    /// A commit of its files. With `start`, only what has changed since its baseline is made on top of
    /// that. No ref names it.
    pub fn work_by_hand(&self, start: Option<&Commit>, message: &str) -> Result<Commit> {
        let (head, merging) = (self.resolve("HEAD")?, self.resolve("MERGE_HEAD").ok());
        let mut parents: Vec<_> = start.into_iter().chain([&head]).chain(&merging).collect();
        parents.dedup();
        let mut tree = self.tree_of_files()?;
        if let Some(start) = start {
            let baseline = self.resolve(BASELINE)?;
            let files = self.commit_tree(&tree, &[&baseline], message)?;
            tree = self.tree_with(start, &baseline, &files, &files)?;
        }
        self.commit_tree(&tree, &parents, message)
    }

    /// What `git add --all` would stage, with the user's filters. Their index stays as it is.
    fn tree_of_files(&self) -> Result<String> {
        let (dir, action) = (temporary()?, "record the files");
        let (own, copy) = (self.git_path("index")?, dir.path().join("index"));
        if own.exists() {
            copy_index(&own, &copy)?;
        }
        let git = || Git::within(self.root()).env("GIT_INDEX_FILE", &copy);
        git().args(["add", "--all"]).run(action)?;
        git().arg("write-tree").text(action)
    }

    /// Has git overlook the files that are untracked now, as a snapshot does those that `setup` made.
    pub fn exclude_untracked(&self) -> Result<()> {
        let git =
            self.git().args(["ls-files", "-z", "--others", "--directory", "--exclude-standard"]);
        let untracked = git.run("list the untracked files")?;
        let paths = fields(&untracked).map(|path| as_path(path).components().as_path());
        let patterns: Vec<_> = paths.flat_map(ignore::line_for).collect();
        files::append(&self.git_path("info/exclude")?, &[b"\n", &*patterns].concat())
    }

    fn git_path(&self, name: &str) -> Result<std::path::PathBuf> {
        let git = self.git().args(["rev-parse", "--path-format=absolute", "--git-path", name]);
        Ok(line_as_path(&git.run("find the git directory")?).to_owned())
    }
}

pub(crate) fn temporary() -> Result<TempDir> {
    TempDir::with_prefix("retake-").map_err(on("write in", &std::env::temp_dir()))
}
