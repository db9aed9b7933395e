//! Gitea and Forgejo.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::alike::{self, Alike};
use super::{
    Change, Check, Fields, Forge, Issue, Labelling, Proposal, Pull, Remark, RemarkKind, Thread,
    User,
};
use crate::Address;
use crate::error::{Result, unless, unusable};
use crate::http::{Dialect, Http, encode};

pub(super) struct Gitea(Alike);

impl Gitea {
    pub fn new(address: &Address, token: &str) -> Self {
        let (site, name) = address.site_and_name();
        let http = Http::new(Dialect {
            root: format!("{site}/api/v1"),
            headers: vec![("authorization", format!("token {token}"))],
            page_size: ("limit", 50),
            write_gap: Duration::ZERO,
        });
        Self(Alike { http, repo: format!("/repos/{name}") })
    }

    fn timeline(&self, number: u64) -> Result<Vec<Value>> {
        self.0.list(&format!("/issues/{number}/timeline"))
    }

    /// Who has write access, for a token that may not ask about one person. An organisation's list
    /// also has those who may only read.
    fn writers(&self) -> Result<Vec<Value>> {
        // Only an organisation's repository has teams.
        match unless(&[405], self.0.get("/teams"))? {
            None => self.0.list("/assignees"),
            Some(_) => Err(unusable(
                "only an administrator of this repository is told who has write access: \
                 make the token's account one",
            )),
        }
    }

    fn reviews(&self, number: u64) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        let reviews = self.0.list(&format!("/pulls/{number}/reviews"))?;
        for review in &reviews {
            // Gitea dismisses a review when its author gives the next, which may only add to it.
            let is_upheld = |by: &Value| {
                by["user"]["id"] == review["user"]["id"]
                    && by["state"] == "REQUEST_CHANGES"
                    && by["dismissed"] != true
            };
            let is_dismissed = review["dismissed"] == true && !reviews.iter().any(is_upheld);
            let state = review["state"].text();
            if is_dismissed || matches!(&*state, "PENDING" | "REQUEST_REVIEW") {
                continue;
            }
            let asks_for_changes = state == "REQUEST_CHANGES";
            remarks.push(alike::remark(review, RemarkKind::Review { asks_for_changes }));
            if review["comments_count"].number() > 0 {
                let path = format!("/pulls/{number}/reviews/{}/comments", review["id"].number());
                remarks.extend(self.0.list(&path)?.iter().map(|it| {
                    let line = it["position"].number().max(it["original_position"].number());
                    alike::remark(it, RemarkKind::Line { path: it["path"].text(), line })
                }));
            }
        }
        Ok(remarks)
    }
}

impl Forge for Gitea {
    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.0.http.get("/user")?["login"].text()))
    }

    fn default_branch(&self) -> Result<String> {
        Ok(self.0.get("")?["default_branch"].text())
    }

    fn try_permissions(&self, branch: &str) -> Result<()> {
        self.0.try_opening(branch)?;
        // Comments need a scope of their own, and no issue has this number.
        unless(&[404], self.0.send(Method::PATCH, &format!("/issues/{}", i64::MAX), &json!({})))?;
        if self.0.get("")?["permissions"]["admin"] != true {
            self.writers()?;
        }
        Ok(())
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        match unless(&[403], self.0.may_write(user))? {
            Some(may_write) => Ok(may_write),
            None => Ok(self.writers()?.iter().any(|writer| writer["id"] == user.id)),
        }
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        self.0.issue(number)
    }

    fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let issues =
            self.0.list(&format!("/issues?state=open&type=issues&labels={}", encode(label)))?;
        // Gitea ignores a filter for a label that does not exist.
        let has_it = |issue: &&Value| issue["labels"].each("name").iter().any(|it| it == label);
        Ok(issues.iter().filter(has_it).filter_map(alike::issue).collect())
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        // A label that was taken off has no body.
        let is_it = |it: &&Value| {
            it["type"] == "label" && it["label"]["name"] == label && it["body"] == "1"
        };
        Ok(self.timeline(number)?.iter().rfind(is_it).map(|event| Labelling {
            id: event["id"].number(),
            by: alike::user(&event["user"]),
            time: event["created_at"].time(),
        }))
    }

    /// Gitea tells only when anything last changed, and a comment can hide an edit. So any change
    /// counts, unless the timeline explains it and only people with write access can have edited.
    fn is_edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        let timeline = self.timeline(issue.number)?;
        let is_renaming =
            |it: &Value| it["type"] == "change_title" && it["created_at"].time() >= time;
        let is_explained = timeline.iter().any(|it| it["updated_at"].time() >= issue.update_time);
        Ok(timeline.iter().any(is_renaming)
            || (issue.update_time > time && !(is_explained && self.may_write(&issue.author)?)))
    }

    fn remarks(&self, thread: Thread) -> Result<Vec<Remark>> {
        let mut remarks = self.0.comments(thread)?;
        if let Thread::Pull(number) = thread {
            remarks.extend(self.reviews(number)?);
        }
        Ok(remarks)
    }

    fn say(&self, thread: Thread, _: Option<&Remark>, body: &str) -> Result<()> {
        self.0.comment(thread, body)
    }

    fn edit(&self, _: Thread, remark: &Remark, body: &str) -> Result<()> {
        let path = format!("/issues/comments/{}", remark.number);
        self.0.send(Method::PATCH, &path, &json!({ "body": body })).map(drop)
    }

    fn delete(&self, _: Thread, remark: &Remark) -> Result<()> {
        let path = format!("/issues/comments/{}", remark.number);
        self.0.send(Method::DELETE, &path, &Value::Null).map(drop)
    }

    fn recent_pulls(&self) -> Result<Vec<Pull>> {
        self.0.recent_pulls("sort=recentupdate")
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        Ok(alike::pull(&self.0.get(&format!("/pulls/{number}"))?))
    }

    fn pull_from(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let found = unless(&[404], self.0.get(&format!("/pulls/{}/{branch}", encode(base))))?;
        Ok(found.as_ref().map(alike::pull))
    }

    fn open(&self, proposal: &Proposal<'_>) -> Result<Pull> {
        let Proposal { title, body, branch, base, is_draft } = *proposal;
        let title = format!("{}{title}", if is_draft { "WIP: " } else { "" });
        let body = json!({ "title": title, "body": body, "head": branch, "base": base });
        Ok(alike::pull(&self.0.send(Method::POST, "/pulls", &body)?))
    }

    fn change(&self, number: u64, change: Change<'_>) -> Result<()> {
        self.0.change(number, change)
    }

    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        self.0.statuses(commit, "status")
    }

    /// Gitea's own Actions name a status `WORKFLOW / JOB (EVENT)`.
    fn log(&self, commit: &str, check: &Check, length: usize) -> Result<Option<String>> {
        let Alike { http, repo } = &self.0;
        for run in
            http.list_in(&format!("{repo}/actions/runs?head_sha={commit}"), "workflow_runs")?
        {
            let path = format!("{repo}/actions/runs/{}/jobs", run["id"].number());
            let is_it = |job: &&Value| {
                job["conclusion"] == "failure"
                    && check.name.contains(&format!(" / {} (", job["name"].text()))
            };
            if let Some(job) = http.list_in(&path, "jobs")?.iter().find(is_it) {
                return self.0.job_log(job["id"].number(), length).map(Some);
            }
        }
        Ok(None)
    }
}
