//! Commit ids, and the making of Retake's own commits.

use std::fmt;
use std::str::FromStr;

use crate::{Cache, Error, Result};

/// The full id of a commit, SHA-1 or SHA-256, in lower-case hex. Make one with `parse`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Commit(String);

impl Commit {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn object_format(&self) -> &'static str {
        if self.0.len() == 64 { "sha256" } else { "sha1" }
    }
}

impl FromStr for Commit {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        if matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(id.to_ascii_lowercase()))
        } else {
            Err(Error::Invalid(format!("{id:?} is not a full commit id")))
        }
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Who commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Git's `user.name`.
    pub name: String,
    /// Git's `user.email`.
    pub email: String,
}

impl Identity {
    /// `identity` as git will accept it, with a stand-in for whichever part is unusable.
    pub(crate) fn or_fallback(identity: Option<&Self>) -> Self {
        let usable = |part: Option<&String>, fallback: &str| {
            part.filter(|part| part.contains(char::is_alphanumeric))
                .map_or_else(|| fallback.to_owned(), |part| part.replace(char::is_control, ""))
        };
        Self {
            name: usable(identity.map(|identity| &identity.name), "Retake"),
            email: usable(identity.map(|identity| &identity.email), "retake@localhost"),
        }
    }
}

/// `message` as git will store it: without NUL, never empty, and ending in one newline.
pub(crate) fn clean_message(message: &str) -> String {
    match message.replace('\0', "").trim() {
        "" => "(no message)\n".to_owned(),
        text => format!("{text}\n"),
    }
}

impl Cache {
    /// The first parent of a commit that Retake made.
    pub fn parent_of(&self, commit: &Commit) -> Result<Commit> {
        let git = self.store.git().args(["rev-parse", &format!("{commit}^")]);
        git.text(&format!("read {commit}"))?.parse()
    }

    /// Makes an unsigned commit in the cache.
    pub(crate) fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<Commit> {
        self.store
            .git()
            .env("GIT_AUTHOR_NAME", &self.identity.name)
            .env("GIT_AUTHOR_EMAIL", &self.identity.email)
            .env("GIT_COMMITTER_NAME", &self.identity.name)
            .env("GIT_COMMITTER_EMAIL", &self.identity.email)
            .args(["commit-tree", "--no-gpg-sign", tree])
            .args(parents.iter().flat_map(|parent| ["-p", parent]))
            .input(clean_message(message))
            .text("make a commit")?
            .parse()
    }
}
