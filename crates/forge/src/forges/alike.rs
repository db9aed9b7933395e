//! What Gitea's API has in common with GitHub's, which it was modelled on.

use http::Method;
use retake_proto::v1::PullRequestState;
use serde_json::{Value, json};

use super::{Change, Check, CheckState, Fields, Issue, Pull, Remark, RemarkKind, Thread, User};
use crate::error::{Result, unless, unusable};
use crate::http::{Http, encode};

pub(super) struct Alike {
    pub http: Http,
    /// `/repos/OWNER/NAME`.
    pub repo: String,
}

impl Alike {
    pub fn get(&self, path: &str) -> Result<Value> {
        self.http.get(&format!("{}{path}", self.repo))
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.http.list(&format!("{}{path}", self.repo))
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.http.send(method, &format!("{}{path}", self.repo), body)
    }

    pub fn account(&self) -> Result<Option<String>> {
        Ok(unless(&[403], self.http.get("/user"))?.map(|user| user["login"].text()))
    }

    pub fn try_opening(&self, branch: &str) -> Result<()> {
        let body = json!({ "title": "Retake", "head": branch, "base": branch });
        unless(&[409, 422], self.send(Method::POST, "/pulls", &body)).map(drop)
    }

    pub fn may_write(&self, user: &User) -> Result<bool> {
        let path = format!("/collaborators/{}/permission", encode(&user.login));
        let found = unless(&[404], self.get(&path))?.unwrap_or_default();
        Ok(matches!(found["permission"].as_str(), Some("write" | "admin" | "owner")))
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        let found = self.get(&format!("/issues/{number}"))?;
        issue(&found).ok_or_else(|| unusable(format!("#{number} is a pull request, not an issue")))
    }

    pub fn comments(&self, thread: Thread) -> Result<Vec<Remark>> {
        let comments = self.list(&format!("/issues/{}/comments", thread.number()))?;
        Ok(comments.iter().map(|it| remark(it, RemarkKind::Comment)).collect())
    }

    pub fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        let path = format!("/issues/{}/comments", thread.number());
        self.send(Method::POST, &path, &json!({ "body": body })).map(drop)
    }

    pub fn recent_pulls(&self, order: &str) -> Result<Vec<Pull>> {
        let pulls = self.http.first(&format!("{}/pulls?state=all&{order}", self.repo))?;
        Ok(pulls.iter().map(pull).collect())
    }

    pub fn change(&self, number: u64, change: Change<'_>) -> Result<()> {
        let own = format!("/pulls/{number}");
        let (method, path, body) = match change {
            Change::Body(body) => (Method::PATCH, own, json!({ "body": body })),
            Change::Base(base) => (Method::PATCH, own, json!({ "base": base })),
            Change::Labels(names) => {
                (Method::POST, format!("/issues/{number}/labels"), json!({ "labels": names }))
            }
            Change::Reviewers(names) => {
                let (teams, people): (Vec<_>, Vec<_>) =
                    names.iter().partition(|it| it.contains('/'));
                let teams: Vec<_> = teams.iter().filter_map(|it| it.rsplit('/').next()).collect();
                let body = json!({ "reviewers": people, "team_reviewers": teams });
                (Method::POST, format!("{own}/requested_reviewers"), body)
            }
        };
        self.send(method, &path, &body).map(drop)
    }

    /// The commit's statuses, each of which has its state in this field.
    pub fn statuses(&self, commit: &str, field: &str) -> Result<Vec<Check>> {
        let path = format!("{}/commits/{commit}/status", self.repo);
        let check = |status: &Value| Check {
            name: status["context"].text(),
            state: match status[field].as_str() {
                Some("pending") => CheckState::Pending,
                Some("failure" | "error") => CheckState::Failed,
                _ => CheckState::Passed,
            },
            summary: status["description"].text(),
            url: status["target_url"].text(),
            job: None,
        };
        Ok(self.http.list_in(&path, "statuses")?.iter().map(check).collect())
    }

    pub fn job_log(&self, job: u64, length: usize) -> Result<String> {
        self.http.log(&format!("{}/actions/jobs/{job}/logs", self.repo), length)
    }
}

/// Gitea's API does not say who is a bot, so there the name has to.
pub(super) fn user(user: &Value) -> User {
    let (id, login) = (user["id"].as_i64().unwrap_or_default(), user["login"].text());
    let is_named_so = ["[bot]", "-bot", "_bot"].iter().any(|end| login.ends_with(end));
    User { id, is_bot: id <= 0 || is_named_so || user["type"] == "Bot", login }
}

/// `None` for a pull request, which is an issue too.
pub(super) fn issue(issue: &Value) -> Option<Issue> {
    issue["pull_request"].is_null().then(|| Issue {
        number: issue["number"].number(),
        url: issue["html_url"].text(),
        title: issue["title"].text(),
        body: issue["body"].text(),
        author: user(&issue["user"]),
        update_time: issue["updated_at"].time(),
    })
}

pub(super) fn remark(remark: &Value, kind: RemarkKind) -> Remark {
    Remark {
        number: remark["id"].number(),
        kind,
        author: user(&remark["user"]),
        body: remark["body"].text(),
        time: remark["created_at"].time().max(remark["submitted_at"].time()),
        review: remark["pull_request_review_id"].as_u64(),
        discussion: None,
    }
}

pub(super) fn pull(pull: &Value) -> Pull {
    Pull {
        number: pull["number"].number(),
        url: pull["html_url"].text(),
        state: match pull["state"].as_str() {
            _ if pull["merged_at"].is_string() => PullRequestState::Merged,
            Some("closed") => PullRequestState::Closed,
            _ => PullRequestState::Open,
        },
        head_commit: pull["head"]["sha"].text(),
        base: pull["base"]["ref"].text(),
        body: pull["body"].text(),
        labels: pull["labels"].each("name"),
        reviewers: pull["requested_reviewers"].each("login"),
        update_time: pull["updated_at"].time(),
    }
}
