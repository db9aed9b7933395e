//! GitHub and GitHub Enterprise.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::alike::{self, Alike};
use super::{
    Change, Check, CheckState, Fields, Forge, Issue, Labelling, Proposal, Pull, Remark, RemarkKind,
    Thread, User,
};
use crate::Address;
use crate::error::{Error, Result};
use crate::http::{Dialect, Http, encode};

/// The REST API does not tell an edit from a comment or a label.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

pub(super) struct Github {
    api: Alike,
    graphql: String,
    owner: String,
    name: String,
}

/// Whether GitHub itself runs this host.
pub(super) fn is_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

impl Github {
    pub fn new(address: &Address, token: &str) -> Self {
        let (site, full_name) = address.site_and_name();
        let is_cloud = is_cloud(address.host());
        let (root, graphql) = if is_cloud {
            let root = format!("https://api.{}", address.authority());
            (root.clone(), root + "/graphql")
        } else {
            (format!("{site}/api/v3"), format!("{site}/api/graphql"))
        };
        let headers = vec![
            ("authorization", format!("Bearer {token}")),
            ("accept", "application/vnd.github+json".into()),
            ("x-github-api-version", "2022-11-28".into()),
        ];
        let write_gap = Duration::from_secs(is_cloud.into());
        let http = Http::new(Dialect { root, headers, page_size: ("per_page", 100), write_gap });
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let api = Alike { http, repo: format!("/repos/{full_name}") };
        Self { api, graphql, owner: owner.into(), name: name.into() }
    }

    fn events(&self, number: u64) -> Result<Vec<Value>> {
        self.api.list(&format!("/issues/{number}/events"))
    }

    fn reviews(&self, number: u64) -> Result<Vec<Remark>> {
        let mut reviews = self.api.list(&format!("/pulls/{number}/reviews"))?;
        reviews.retain(|it| !matches!(it["state"].as_str(), Some("PENDING" | "DISMISSED")));
        // Every comment on a line belongs to a review.
        let lines = match reviews.is_empty() {
            true => Vec::new(),
            false => self.api.list(&format!("/pulls/{number}/comments"))?,
        };
        let counts =
            |it: &&Value| reviews.iter().any(|of| of["id"] == it["pull_request_review_id"]);
        let lines = lines.iter().filter(counts).map(|it| {
            let line = it["line"].as_u64().unwrap_or(it["original_line"].number());
            let first = it["in_reply_to_id"].as_u64().unwrap_or(it["id"].number());
            let remark = alike::remark(it, RemarkKind::Line { path: it["path"].text(), line });
            Remark { discussion: Some(first.to_string()), ..remark }
        });
        let review = |it: &Value| {
            let asks_for_changes = it["state"] == "CHANGES_REQUESTED";
            alike::remark(it, RemarkKind::Review { asks_for_changes })
        };
        Ok(reviews.iter().map(review).chain(lines).collect())
    }
}

fn path_of(remark: &Remark) -> String {
    let kind = if remark.kind == RemarkKind::Comment { "issues" } else { "pulls" };
    format!("/{kind}/comments/{}", remark.number)
}

impl Forge for Github {
    fn account(&self) -> Result<Option<String>> {
        self.api.account()
    }

    fn default_branch(&self) -> Result<String> {
        Ok(self.api.get("")?["default_branch"].text())
    }

    fn try_permissions(&self, branch: &str) -> Result<()> {
        self.api.try_opening(branch)
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        self.api.may_write(user)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        self.api.issue(number)
    }

    fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let issues = self.api.list(&format!("/issues?state=open&labels={}", encode(label)))?;
        Ok(issues.iter().filter_map(alike::issue).collect())
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        let is_it = |event: &&Value| {
            event["event"] == "labeled" && event["label"]["name"].text().eq_ignore_ascii_case(label)
        };
        Ok(self.events(number)?.iter().rfind(is_it).map(|event| Labelling {
            id: event["id"].number(),
            by: alike::user(&event["actor"]),
            time: event["created_at"].time(),
        }))
    }

    fn is_edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        let variables = json!({ "owner": self.owner, "name": self.name, "number": issue.number });
        let query = json!({ "query": LAST_EDIT, "variables": variables });
        let reply = self.api.http.query(&self.graphql, &query)?;
        let edit = reply["data"]["repository"]["issue"].get("lastEditedAt").ok_or_else(|| {
            Error::Later(format!("GitHub does not say when #{} was edited", issue.number))
        })?;
        let is_renaming = |it: &Value| it["event"] == "renamed" && it["created_at"].time() >= time;
        Ok(edit.time() >= time || self.events(issue.number)?.iter().any(is_renaming))
    }

    fn remarks(&self, thread: Thread) -> Result<Vec<Remark>> {
        let mut remarks = self.api.comments(thread)?;
        if let Thread::Pull(number) = thread {
            remarks.extend(self.reviews(number)?);
        }
        Ok(remarks)
    }

    fn say(&self, thread: Thread, below: Option<&Remark>, body: &str) -> Result<()> {
        let Some(first) = below.and_then(|remark| remark.discussion.as_ref()) else {
            return self.api.comment(thread, body);
        };
        let path = format!("/pulls/{}/comments/{first}/replies", thread.number());
        self.api.send(Method::POST, &path, &json!({ "body": body })).map(drop)
    }

    fn edit(&self, _: Thread, remark: &Remark, body: &str) -> Result<()> {
        self.api.send(Method::PATCH, &path_of(remark), &json!({ "body": body })).map(drop)
    }

    fn delete(&self, _: Thread, remark: &Remark) -> Result<()> {
        self.api.send(Method::DELETE, &path_of(remark), &Value::Null).map(drop)
    }

    fn recent_pulls(&self) -> Result<Vec<Pull>> {
        self.api.recent_pulls("sort=updated&direction=desc")
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        Ok(alike::pull(&self.api.get(&format!("/pulls/{number}"))?))
    }

    fn pull_from(&self, branch: &str, _: &str) -> Result<Option<Pull>> {
        let head = encode(&format!("{}:{branch}", self.owner));
        Ok(self.api.list(&format!("/pulls?state=all&head={head}"))?.first().map(alike::pull))
    }

    fn open(&self, proposal: &Proposal<'_>) -> Result<Pull> {
        let Proposal { title, body, branch, base, is_draft } = proposal;
        let body = json!({ "title": title, "body": body, "head": branch, "base": base, "draft": is_draft });
        Ok(alike::pull(&self.api.send(Method::POST, "/pulls", &body)?))
    }

    fn change(&self, number: u64, change: Change<'_>) -> Result<()> {
        self.api.change(number, change)
    }

    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let path = format!("{}/commits/{commit}/check-runs", self.api.repo);
        let check = |run: &Value| Check {
            name: run["name"].text(),
            state: match run["conclusion"].as_str() {
                None => CheckState::Pending,
                Some("failure" | "timed_out") => CheckState::Failed,
                Some(_) => CheckState::Passed,
            },
            summary: ["title", "summary", "text"].map(|it| run["output"][it].text()).join("\n\n"),
            url: run["html_url"].text(),
            job: run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
        };
        let mut checks = self.api.statuses(commit, "state")?;
        checks.extend(self.api.http.list_in(&path, "check_runs")?.iter().map(check));
        Ok(checks)
    }

    fn log(&self, _: &str, check: &Check, length: usize) -> Result<Option<String>> {
        check.job.map(|job| self.api.job_log(job, length)).transpose()
    }
}
