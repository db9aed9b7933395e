//! A repository that commits come from or go to.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::command::{Git, line_as_path};
use crate::config::Config;
use crate::error::redact;
use crate::{Commit, Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Remote {
    /// On this machine: a working tree, linked or not, or a bare repository.
    Path(PathBuf),
    /// Anywhere else.
    Url(String),
}

impl Remote {
    pub fn parse(address: &str) -> Result<Self> {
        let has_host = address.split('/').next().is_some_and(|start| start.contains(':'));
        if let Some(path) = local_path(address) {
            Ok(Self::Path(path.components().collect()))
        } else if has_host && !address.starts_with('-') && !address.contains(char::is_control) {
            Ok(Self::Url(address.to_owned()))
        } else {
            let address = redact(address);
            Err(Error::Invalid(format!("{address:?} is neither a URL nor an absolute path")))
        }
    }

    /// The remote that `address` means when written in this one's configuration.
    pub fn resolve(&self, address: &str) -> Result<Self> {
        match (Self::parse(address), self) {
            (Err(_), Self::Path(path)) => Ok(Self::Path(path.join(address))),
            (parsed, _) => parsed,
        }
    }

    pub fn address(&self) -> &OsStr {
        match self {
            Self::Path(path) => path.as_os_str(),
            Self::Url(url) => url.as_ref(),
        }
    }

    /// The repository itself, if it is on this machine.
    pub fn local(&self) -> Result<Option<GitDir>> {
        let Self::Path(path) = self else { return Ok(None) };
        // The places that git itself tries.
        let found = [path.join(".git"), path.clone(), path.with_added_extension("git")]
            .into_iter()
            .find(|dir| dir.ends_with(".git") && dir.is_file() || dir.join("HEAD").is_file());
        match found {
            Some(dir) => Ok(Some(GitDir(dir))),
            None => Err(Error::RepositoryMissing(self.to_string())),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.address().to_string_lossy()))
    }
}

/// Where a repository is, if its address is an absolute path or a `file://` URL.
pub fn local_path(address: &str) -> Option<PathBuf> {
    let decode = |path| OsString::from_vec(percent_decode_str(path).collect());
    let path =
        PathBuf::from(address.strip_prefix("file://").map_or_else(|| address.into(), decode));
    path.is_absolute().then_some(path)
}

/// The git directory of someone else's repository on this machine, for reading.
pub(crate) struct GitDir(PathBuf);

impl GitDir {
    pub fn git(&self) -> Git {
        Git::on(&self.0).offline()
    }

    pub fn is_bare(&self) -> bool {
        !self.0.ends_with(".git")
    }

    /// Where the objects and all else that linked worktrees share are.
    pub fn common(&self) -> Result<PathBuf> {
        if self.0.join("objects").is_dir() {
            return Ok(self.0.clone());
        }
        let git = self.git().args(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        Ok(line_as_path(&git.run(&format!("read {}", self.0.display()))?).to_owned())
    }

    pub fn config(&self) -> Result<Config> {
        Config::read(self.git(), &[])
    }
}

/// The commit that `revision` names for `git`, which runs in `repo`.
pub(crate) fn resolve_revision(git: Git, repo: &Path, revision: &str) -> Result<Commit> {
    // A search of messages takes all that follows as its pattern, and always finds a commit.
    let peel = if revision.starts_with(":/") { "" } else { "^{commit}" };
    let action = format!("resolve {revision:?} in {}", repo.display());
    let git = git.args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
    let output = git.arg(format!("{revision}{peel}")).output(&action)?;
    match crate::command::lossy(&output.stdout).trim().parse() {
        Ok(commit) if output.status.success() => Ok(commit),
        _ if matches!(output.status.code(), Some(0 | 1)) => Err(unknown(&repo.display(), revision)),
        _ => Err(output.failure(&action)),
    }
}

pub(crate) fn unknown(repo: &dyn fmt::Display, revision: &str) -> Error {
    match revision {
        "HEAD" => Error::NoCommits(repo.to_string()),
        _ => Error::UnknownRevision { repo: repo.to_string(), revision: revision.to_owned() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_path_or_a_url_and_never_an_option() {
        let path = Remote::Path("/a b/100%".into());
        assert_eq!(Remote::parse("/a b/100%/").unwrap(), path);
        assert_eq!(Remote::parse("file:///a%20b/100%").unwrap(), path);
        assert!(matches!(Remote::parse("git@git.example:a/b"), Ok(Remote::Url(_))));
        for bad in ["", "relative/a:b", "--upload-pack=a:b", "https://git.example/\n"] {
            assert!(Remote::parse(bad).unwrap_err().is_permanent(), "{bad:?}");
        }
    }
}
