//! A branch fit for a pull request: the one place where the user's signing and hooks happen.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::command::{Git, line_as_path};
use crate::commit::clean_message;
use crate::error::on;
use crate::{Commit, Error, Identity, LocalRepo, Result, files, ignore};

/// What to export, and how.
#[derive(Clone, Copy, Debug)]
pub struct Export<'a> {
    /// Where the work started. History up to here is kept as it is.
    pub base: &'a Commit,
    /// Where it ended.
    pub head: &'a Commit,
    /// The name of a branch that does not exist yet.
    pub branch: &'a str,
    /// Make one commit with this message, as `git commit` would: with the user's hooks.
    pub squash: Option<&'a str>,
    /// Sign each commit with the user's key.
    pub sign: bool,
    /// Leave out the hooks that `git commit --no-verify` does.
    pub no_verify: bool,
}

impl LocalRepo {
    /// Creates a branch and returns its commit. The working tree, index and HEAD stay as they are.
    pub fn export(&self, export: Export<'_>) -> Result<Commit> {
        let name = self.new_branch_ref(export.branch)?;
        self.resolve(export.base.as_str())?;
        self.resolve(export.head.as_str())?;
        let tip = match export.squash {
            Some(message) => self.squash(export, message)?,
            None if export.sign => self.sign_each(export.base, export.head)?,
            None => export.head.clone(),
        };
        // The empty old value refuses a branch that has appeared in the meantime.
        let git = self.git().args(["update-ref", "-m", "retake export", &name, tip.as_str(), ""]);
        git.run(&format!("create the branch {}", export.branch))?;
        Ok(tip)
    }

    fn new_branch_ref(&self, branch: &str) -> Result<String> {
        let action = "check the name of the branch";
        let name = format!("refs/heads/{branch}");
        let ask = |args: &[&str]| self.git().args(args).find(action);
        if branch.starts_with('-')
            || branch == "HEAD"
            || ask(&["check-ref-format", &name])?.is_none()
        {
            return Err(Error::Invalid(format!("{branch:?} is not a valid name for a branch")));
        }
        // HEAD can name a branch that has no commit yet, and would move if it got one.
        let current = ask(&["symbolic-ref", "--quiet", "HEAD"])?.unwrap_or_default();
        if current.trim_ascii_end() == name.as_bytes()
            || ask(&["show-ref", "--verify", "--quiet", &name])?.is_some()
        {
            return Err(Error::BranchExists(branch.to_owned()));
        }
        Ok(name)
    }

    /// Commits in a temporary linked worktree, which shares the user's settings and hooks.
    fn squash(&self, export: Export<'_>, message: &str) -> Result<Commit> {
        let temporary = tempfile::TempDir::with_prefix("retake-export-")
            .map_err(on("write in", &std::env::temp_dir()))?;
        let tree = files::absolute(&temporary.path().join("retake-export"))?;
        let add =
            self.git().args(["worktree", "add", "--quiet", "--detach", "--no-checkout", "--"]);
        add.arg(&tree).arg(export.base.as_str()).run("make a temporary checkout")?;
        let commit = self.commit_in(&tree, export, message);
        let removed = files::remove(&tree).and_then(|()| {
            let git = self.git().args(["worktree", "remove", "--force", "--"]).arg(&tree);
            git.run("remove the temporary checkout")
        });
        commit.and_then(|commit| removed.map(|_| commit))
    }

    fn commit_in(&self, tree: &Path, export: Export<'_>, message: &str) -> Result<Commit> {
        let action = "commit the squashed change";
        // A relative `core.hooksPath` often names untracked files of the user's own working tree.
        let ask = self.git_as_user().args(["rev-parse", "--path-format=absolute", "--git-path"]);
        let mut hooks = OsString::from("core.hooksPath=");
        hooks.push(line_as_path(&ask.arg("hooks").run(action)?));

        Git::within(tree).args(["read-tree", "--reset", "-u", export.head.as_str()]).run(action)?;
        let mut lent = OsString::from("core.excludesFile=");
        lent.push(self.lend_ignored_files(tree)?);
        committer(|| Git::as_user(tree))?
            .config(hooks)
            .config(lent)
            .args(["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"])
            .args(export.sign.then_some("--gpg-sign"))
            .args(export.no_verify.then_some("--no-verify"))
            .input(clean_message(message))
            .run(action)?;
        Git::within(tree).args(["rev-parse", "HEAD"]).text(action)?.parse()
    }

    /// Links the user's ignored files into `tree`, since hooks run tools from `node_modules` and the
    /// like. Gives a file of patterns that keeps the links from a hook's `git add`.
    fn lend_ignored_files(&self, tree: &Path) -> Result<PathBuf> {
        let mut patterns = Vec::new();
        for path in self.ignored()? {
            let link = tree.join(&path);
            let has_place = link
                .ancestors()
                .skip(1)
                .take_while(|dir| *dir != tree)
                .all(|dir| dir.symlink_metadata().is_ok_and(|found| found.is_dir()));
            if has_place && !files::exists(&link) {
                symlink(self.root().join(&path), &link).map_err(on("create", &link))?;
                patterns.extend(ignore::line_for(&path));
            }
        }
        let file = tree.with_file_name("lent");
        files::append(&file, &patterns).map(|()| file)
    }

    /// Remakes `base..head` with the same trees, authors, messages and shape, signed.
    fn sign_each(&self, base: &Commit, head: &Commit) -> Result<Commit> {
        let mut signed = HashMap::new();
        for original in self.originals([format!("{base}..{head}")])? {
            let parents = original.parents.iter().map(|old| signed.get(old).unwrap_or(old));
            let git = committer(|| self.git_as_user())?;
            let new = original.remake(git, "--gpg-sign", &original.tree, parents)?;
            signed.insert(original.id, new);
        }
        Ok(signed.remove(head).unwrap_or_else(|| head.clone()))
    }

    /// The commits that `git rev-list` finds with these arguments, parents first.
    pub(crate) fn originals(
        &self,
        range: impl IntoIterator<Item = String>,
    ) -> Result<Vec<Original>> {
        let log = self
            .git()
            .args(["rev-list", "--reverse", "--topo-order", "--no-commit-header", "--date=raw"])
            .args(["--encoding=UTF-8", "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00"])
            .args(range)
            .arg("--")
            .text("list the commits to export")?;
        let fields: Vec<_> = log.split('\0').map(str::to_owned).collect();
        let read = |[id, tree, parents, name, email, date, message]: [String; 7]| {
            let parents = parents.split_whitespace().map(str::parse).collect::<Result<_>>()?;
            Ok(Original { id: id.trim_start().parse()?, tree, parents, name, email, date, message })
        };
        fields.as_chunks().0.iter().cloned().map(read).collect()
    }
}

/// A commit that is to be made again.
pub(crate) struct Original {
    pub id: Commit,
    pub tree: String,
    pub parents: Vec<Commit>,
    name: String,
    email: String,
    date: String,
    message: String,
}

impl Original {
    /// A commit with its author and its message.
    pub fn remake<'a>(
        &self,
        git: Git,
        signing: &str,
        tree: &str,
        parents: impl IntoIterator<Item = &'a Commit>,
    ) -> Result<Commit> {
        git.config("i18n.commitEncoding=UTF-8")
            .env("GIT_AUTHOR_NAME", &self.name)
            .env("GIT_AUTHOR_EMAIL", &self.email)
            .env("GIT_AUTHOR_DATE", format!("@{}", self.date))
            .args(["commit-tree", signing, tree])
            .args(parents.into_iter().flat_map(|parent| ["-p", parent.as_str()]))
            .input(&*self.message)
            .text(&format!("make {} again with {signing}", self.id))?
            .parse()
    }
}

/// The user's git, with a stand-in identity if it would refuse to commit for want of one.
pub(crate) fn committer(git: impl Fn() -> Git) -> Result<Git> {
    let asked = git().args(["var", "GIT_COMMITTER_IDENT"]).output("ask who commits")?;
    if asked.status.success() {
        return Ok(git());
    }
    let Identity { name, email } = Identity::or_fallback(None);
    Ok(git().config(format!("user.name={name}")).config(format!("user.email={email}")))
}
