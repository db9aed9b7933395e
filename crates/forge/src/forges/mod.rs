//! The one interface behind which each forge is a module, and what it speaks of.

mod alike;
mod gitea;
mod github;
mod gitlab;

use jiff::Timestamp;
use retake_core::plan::ForgeKind;
use retake_proto::v1::PullRequestState;
use serde_json::Value;

use crate::Address;
use crate::error::{Result, unusable};
use crate::http::probe;

/// One repository, through its forge's API.
pub(crate) trait Forge {
    /// The login that the token belongs to. An app's has none.
    fn account(&self) -> Result<Option<String>>;
    fn default_branch(&self) -> Result<String>;
    /// Makes requests that cannot succeed, to see whether they are refused for want of permission.
    fn try_permissions(&self, branch: &str) -> Result<()>;
    /// Whether this is a person with write access.
    fn may_write(&self, user: &User) -> Result<bool>;

    fn issue(&self, number: u64) -> Result<Issue>;
    /// The open issues that have this label.
    fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>>;
    /// When an issue was last given this label.
    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>>;
    /// Whether its title or its text may have changed since then.
    fn is_edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool>;

    /// All that was said, in any order.
    fn remarks(&self, thread: Thread) -> Result<Vec<Remark>>;
    /// Comments, in the discussion of a remark if one is given and the forge has those.
    fn say(&self, thread: Thread, below: Option<&Remark>, body: &str) -> Result<()>;
    fn edit(&self, thread: Thread, remark: &Remark, body: &str) -> Result<()>;
    fn delete(&self, thread: Thread, remark: &Remark) -> Result<()>;

    /// One page of pull requests in any state, those that changed last first.
    fn recent_pulls(&self) -> Result<Vec<Pull>>;
    fn pull(&self, number: u64) -> Result<Pull>;
    /// The pull request from a branch of this repository, in any state.
    fn pull_from(&self, branch: &str, base: &str) -> Result<Option<Pull>>;
    fn open(&self, proposal: &Proposal<'_>) -> Result<Pull>;
    fn change(&self, number: u64, change: Change<'_>) -> Result<()>;

    /// The latest result of each check on a commit.
    fn checks(&self, commit: &str) -> Result<Vec<Check>>;
    /// The last bytes that a check printed, if the forge has them.
    fn log(&self, commit: &str, check: &Check, length: usize) -> Result<Option<String>>;
}

pub(crate) fn connect(kind: ForgeKind, address: &Address, token: &str) -> Box<dyn Forge> {
    match kind {
        ForgeKind::Github => Box::new(github::Github::new(address, token)),
        ForgeKind::Gitlab => Box::new(gitlab::Gitlab::new(address, token)),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(address, token)),
    }
}

/// Tells a forge by its host's name, or else by which API answers. It sends no token.
pub(crate) fn guess(address: &Address) -> Result<ForgeKind> {
    match address.host() {
        host if github::is_cloud(host) => return Ok(ForgeKind::Github),
        "gitlab.com" => return Ok(ForgeKind::Gitlab),
        "codeberg.org" | "gitea.com" => return Ok(ForgeKind::Gitea),
        _ => {}
    }
    let (site, _) = address.site_and_name();
    for (kind, url) in [
        (ForgeKind::Gitea, format!("{site}/api/v1/version")),
        (ForgeKind::Gitlab, format!("{}/api/v4/version", address.origin)),
        (ForgeKind::Github, format!("{site}/api/v3/meta")),
    ] {
        if let (200 | 401 | 403, true) = probe(&url, None)? {
            return Ok(kind);
        }
    }
    Err(unusable(format!(
        "cannot tell which forge {} is: set `forge` in `pull_request` to github, gitlab or gitea",
        address.origin
    )))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct User {
    pub id: i64,
    pub login: String,
    pub is_bot: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: User,
    pub update_time: Timestamp,
}

pub(crate) struct Labelling {
    pub id: u64,
    pub by: User,
    pub time: Timestamp,
}

/// Where comments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Thread {
    Issue(u64),
    Pull(u64),
}

impl Thread {
    fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

/// A comment or a review.
#[derive(Clone, Debug)]
pub(crate) struct Remark {
    /// Unique among those of its kind.
    pub number: u64,
    pub kind: RemarkKind,
    pub author: User,
    pub body: String,
    pub time: Timestamp,
    /// The number of the review that it is part of.
    pub review: Option<u64>,
    /// The discussion that it is in, if a reply can join that.
    pub discussion: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RemarkKind {
    Comment,
    Review { asks_for_changes: bool },
    Line { path: String, line: u64 },
}

impl Remark {
    /// Unique in its repository. Runs store these.
    pub fn id(&self) -> String {
        let kind = match self.kind {
            RemarkKind::Comment => "comment",
            RemarkKind::Review { .. } => "review",
            RemarkKind::Line { .. } => "line",
        };
        format!("{kind}-{}", self.number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
    pub head_commit: String,
    pub base: String,
    pub body: String,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub update_time: Timestamp,
}

/// A pull request that is to be opened.
pub(crate) struct Proposal<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub branch: &'a str,
    pub base: &'a str,
    pub is_draft: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Body(&'a str),
    Base(&'a str),
    Labels(&'a [String]),
    Reviewers(&'a [String]),
}

/// A result of CI.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub name: String,
    pub state: CheckState,
    pub summary: String,
    pub url: String,
    /// The job whose log the forge has.
    pub job: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckState {
    Pending,
    Failed,
    /// Or ended in a way that is no verdict on the change.
    Passed,
}

/// Reading a reply. What is missing is empty, which no rule takes for permission.
trait Fields {
    fn text(&self) -> String;
    fn number(&self) -> u64;
    fn time(&self) -> Timestamp;
    /// This field of each of its items.
    fn each(&self, field: &str) -> Vec<String>;
}

impl Fields for Value {
    fn text(&self) -> String {
        self.as_str().unwrap_or_default().to_owned()
    }

    fn number(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn time(&self) -> Timestamp {
        self.as_str().and_then(|time| time.parse().ok()).unwrap_or_default()
    }

    fn each(&self, field: &str) -> Vec<String> {
        self.as_array().into_iter().flatten().map(|item| item[field].text()).collect()
    }
}
