//! Forges for tests: a real Gitea, and stand-ins for GitHub and GitLab. Each has one repository, whose
//! `main` has one commit.

#![expect(clippy::unwrap_used, reason = "a forge that fails fails its test")]

mod description;
mod gitea;
mod github;
mod gitlab;
mod model;
mod stand_in;
mod wire;

pub use gitea::{Gitea, with_gitea};
pub use stand_in::{Flavour, Seen, StandIn};

/// The account whose token Retake is given.
pub const RETAKE: &str = "retake";
/// A person with write access.
pub const WRITER: &str = "ann";
/// A bot with write access.
pub const BOT: &str = "helper-bot";
/// A person with none.
pub const OUTSIDER: &str = "eve";
/// The repository.
const REPOSITORY: &str = "ann/shop";

/// What people do on a forge, and what they see there.
pub trait Forge {
    /// The repository's web address.
    fn url(&self) -> String;
    /// The variable that holds this kind of forge's token.
    fn variable(&self) -> &'static str;
    /// An account's token.
    fn token(&self, who: &str) -> String;

    /// Opens an issue, and returns its number.
    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64;
    /// An issue's web address.
    fn issue_url(&self, number: u64) -> String;
    /// Gives an issue the label `retake`.
    fn label(&self, who: &str, number: u64);
    /// Has an issue's author replace its text.
    fn edit_issue(&self, number: u64, body: &str);
    /// Comments on an issue or a pull request.
    fn comment(&self, who: &str, number: u64, body: &str);
    /// What Retake has said on one, oldest first.
    fn said_by_retake(&self, number: u64) -> Vec<String>;

    /// Every pull request, oldest first.
    fn pulls(&self) -> Vec<Pull>;
    /// Asks for changes, with a comment on the first line of a file.
    fn request_changes(&self, who: &str, number: u64, body: &str, on_line: (&str, &str));
    /// Reports a check as failed, with what it printed.
    fn fail_check(&self, commit: &str, name: &str, output: &str);
    /// Squashes a pull request into its base.
    fn merge(&self, number: u64);

    /// The address at which an account can push.
    fn remote(&self, who: &str) -> String {
        format!("{}.git", self.url()).replace("://", &format!("://{who}:{}@", self.token(who)))
    }
}

/// A pull request, as people see it.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "as every forge names them")]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub is_merged: bool,
    pub is_draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
}
