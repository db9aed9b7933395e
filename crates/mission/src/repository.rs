//! The git repository around a mission.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result, cannot};
use crate::files;

/// A repository's places, all absolute and without links.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The main checkout.
    pub root: PathBuf,
    /// The checkout that the search started in.
    pub checkout: PathBuf,
    /// The git directory that all checkouts share.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The nearest one at or above `dir`. Like git, the search never climbs into a ceiling.
    pub fn around(dir: &Path, ceilings: &[PathBuf]) -> Result<Option<Self>> {
        let ceilings = ceilings.iter().filter(|ceiling| ceiling.is_absolute());
        let ceilings: Vec<_> = ceilings.filter_map(|ceiling| ceiling.canonicalize().ok()).collect();
        let is_open = |above: &&Path| *above == dir || !ceilings.iter().any(|it| it == above);
        for candidate in dir.ancestors().take_while(is_open) {
            if let Some(dot_git) = files::real_path(&candidate.join(".git"))? {
                return Self::at(candidate, dot_git).map(Some);
            }
        }
        Ok(None)
    }

    fn at(checkout: &Path, dot_git: PathBuf) -> Result<Self> {
        let git_dir = if dot_git.is_dir() {
            dot_git
        } else {
            let cause = "this points to no git directory; try `git worktree repair`";
            follow(&dot_git, "gitdir:")?.ok_or_else(|| Error::invalid(&dot_git, cause))?
        };
        // Only a linked worktree has this file: a submodule is a root of its own.
        let shared = follow(&git_dir.join("commondir"), "")?;
        let main = shared.as_deref().filter(|dir| dir.ends_with(".git")).and_then(Path::parent);
        Ok(Self {
            root: main.unwrap_or(checkout).to_owned(),
            checkout: checkout.to_owned(),
            common_dir: shared.unwrap_or(git_dir),
        })
    }

    /// Whether it has this branch, as its own or as any remote's.
    pub fn has_branch(&self, branch: &str) -> Result<bool> {
        let list = ["for-each-ref", "--format=%(refname)", "refs/heads/", "refs/remotes/"];
        Ok(git(&self.root, &list)?.lines().any(|name| {
            let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
            name.strip_prefix("refs/heads/").or_else(remote) == Some(branch)
        }))
    }
}

/// The branch that a checkout is on, unless its HEAD is detached.
pub fn current_branch(checkout: &Path) -> Result<Option<String>> {
    let name = git(checkout, &["branch", "--show-current"])?;
    Ok(Some(name.trim_end().to_owned()).filter(|name| !name.is_empty()))
}

/// The directory that one of git's pointer files names, if both exist.
fn follow(file: &Path, prefix: &str) -> Result<Option<PathBuf>> {
    let text = files::read_text(file)?;
    match text.as_deref().and_then(|text| text.strip_prefix(prefix)).zip(file.parent()) {
        Some((target, dir)) => files::real_path(&dir.join(target.trim())),
        None => Ok(None),
    }
}

fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    for name in retake_git::REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    let output = command.args(args).current_dir(dir).stdin(Stdio::null()).output();
    let output = output.map_err(cannot("run git in", dir))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::invalid(dir, format!("git cannot read this: {}", said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
