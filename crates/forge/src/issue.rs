//! An issue as a task.

use retake_core::plan::{ForgeKind, MAX_PROMPT_BYTES, Plan};
use retake_core::text;

use crate::connection::{Connection, Connections, address_of};
use crate::error::{Error, Result, unusable};
use crate::forges::{Issue, Remark, Thread};
use crate::text::{incoming, marks};
use crate::{Address, Config};

/// What an issue asks for.
#[derive(Clone, Debug)]
pub struct IssueTask {
    url: String,
    title: String,
    prompt: String,
}

impl IssueTask {
    /// With only what a reader can see, and only the comments of people with write access.
    pub(crate) fn of(connection: &Connection, issue: &Issue, remarks: &[Remark]) -> Result<Self> {
        let title = incoming::plain(&issue.title);
        let mut prompt =
            format!("Resolve this issue.\n\n# {title}\n\n{}", incoming::visible(&issue.body));
        for remark in remarks.iter().filter(|remark| marks::of(&remark.body).is_none()) {
            let said = incoming::visible(&remark.body);
            if !said.is_empty() && connection.trusts(&remark.author)? {
                prompt += &format!("\n\n## Comment by {}\n\n{said}", remark.author.login);
            }
        }
        let (title, prompt) =
            (text::first_line(&title, 250), text::head(&prompt, MAX_PROMPT_BYTES));
        Ok(Self { url: issue.url.clone(), title, prompt })
    }

    /// Makes it the root of a plan.
    pub fn put_in(self, plan: &mut Plan) {
        (plan.issue, plan.root.title, plan.root.prompt) = (Some(self.url), self.title, self.prompt);
    }
}

/// Reads the issue at `url` with this process's tokens, for a run in `repo`.
pub fn read_issue(
    config: &Config,
    namespace: &str,
    (repo, kind): (&str, Option<ForgeKind>),
    url: &str,
) -> Result<IssueTask, Error> {
    let (address, number) = Address::of_issue(url)?;
    let keyring = config.tokens.keyring(namespace, None)?;
    // An address that somebody pasted is no reason to send a token there.
    let is_remote = address_of(config, repo).is_ok_and(|remote| remote.host() == address.host());
    if !is_remote && keyring.recognise(&address).is_none() {
        let host = address.host();
        return Err(unusable(format!("the issue is on {host}, and the remote of {repo} is not")));
    }
    let connection = Connections::default().to(config, &keyring, address, kind)?;
    let issue = connection.forge.issue(number)?;
    IssueTask::of(&connection, &issue, &connection.remarks(Thread::Issue(number))?)
}
