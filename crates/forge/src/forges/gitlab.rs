//! GitLab.

use std::time::Duration;

use http::Method;
use jiff::{SignedDuration, Timestamp};
use retake_proto::v1::PullRequestState;
use serde_json::{Value, json};

use super::{
    Change, Check, CheckState, Fields, Forge, Issue, Labelling, Proposal, Pull, Remark, RemarkKind,
    Thread, User,
};
use crate::Address;
use crate::error::{Result, unless, unusable};
use crate::http::{Dialect, Http, encode};

/// The lowest role that may push.
const DEVELOPER: u64 = 30;
/// How long after a request for changes the notes of the same review may be published.
const REVIEW_SPREAD: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Gitlab {
    http: Http,
    /// `/projects/ID`.
    project: String,
}

impl Gitlab {
    pub fn new(address: &Address, token: &str) -> Self {
        let http = Http::new(Dialect {
            root: format!("{}/api/v4", address.origin),
            headers: vec![("authorization", format!("Bearer {token}"))],
            page_size: ("per_page", 100),
            write_gap: Duration::ZERO,
        });
        Self { http, project: format!("/projects/{}", encode(&address.path)) }
    }

    fn at(&self, path: &str) -> String {
        format!("{}{path}", self.project)
    }

    fn thread(&self, thread: Thread) -> String {
        match thread {
            Thread::Issue(number) => self.at(&format!("/issues/{number}")),
            Thread::Pull(number) => self.at(&format!("/merge_requests/{number}")),
        }
    }

    /// Every note, also those that GitLab itself writes, each with its discussion.
    fn notes(&self, thread: Thread) -> Result<Vec<(Value, Option<String>)>> {
        let discussions = self.http.list(&format!("{}/discussions", self.thread(thread)))?;
        let notes = discussions.iter().flat_map(|it| {
            let id = (it["individual_note"] != true).then(|| it["id"].text());
            it["notes"].as_array().into_iter().flatten().map(move |note| (note.clone(), id.clone()))
        });
        Ok(notes.collect())
    }

    fn id_of(&self, login: &str) -> Result<u64> {
        let found = self.http.first(&format!("/users?username={}", encode(login)))?;
        let id = found.first().map(|user| user["id"].number());
        id.ok_or_else(|| unusable(format!("there is no user {login}")))
    }
}

fn user(user: &Value) -> User {
    let id = user["id"].as_i64().unwrap_or_default();
    User { id, login: user["username"].text(), is_bot: id <= 0 }
}

fn issue(issue: &Value) -> Issue {
    Issue {
        number: issue["iid"].number(),
        url: issue["web_url"].text(),
        title: issue["title"].text(),
        body: issue["description"].text(),
        author: user(&issue["author"]),
        update_time: issue["updated_at"].time(),
    }
}

/// `None` for what GitLab notes by itself, unless that is a request for changes, and for what is
/// meant for members' eyes alone.
fn remark((note, discussion): (Value, Option<String>)) -> Option<Remark> {
    let (position, body) = (&note["position"], note["body"].text());
    let (kind, body) = match position["new_path"].as_str() {
        _ if note["internal"] == true => return None,
        _ if note["system"] == true && body != "requested changes" => return None,
        _ if note["system"] == true => {
            (RemarkKind::Review { asks_for_changes: true }, String::new())
        }
        None => (RemarkKind::Comment, body),
        Some(path) => {
            let line = position["new_line"].as_u64().unwrap_or(position["old_line"].number());
            (RemarkKind::Line { path: path.into(), line }, body)
        }
    };
    let (number, author, time) =
        (note["id"].number(), user(&note["author"]), note["created_at"].time());
    Some(Remark { number, kind, author, body, time, review: None, discussion })
}

fn pull(pull: &Value) -> Pull {
    Pull {
        number: pull["iid"].number(),
        url: pull["web_url"].text(),
        state: match pull["state"].as_str() {
            Some("merged") => PullRequestState::Merged,
            Some("closed") => PullRequestState::Closed,
            _ => PullRequestState::Open,
        },
        head_commit: pull["sha"].text(),
        base: pull["target_branch"].text(),
        body: pull["description"].text(),
        labels: pull["labels"].as_array().into_iter().flatten().map(Fields::text).collect(),
        reviewers: pull["reviewers"].each("username"),
        update_time: pull["updated_at"].time(),
    }
}

impl Forge for Gitlab {
    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.http.get("/user")?["username"].text()))
    }

    fn default_branch(&self) -> Result<String> {
        Ok(self.http.get(&self.project)?["default_branch"].text())
    }

    fn try_permissions(&self, branch: &str) -> Result<()> {
        let body = json!({ "title": "Retake", "source_branch": branch, "target_branch": branch });
        let tried = self.http.send(Method::POST, &self.at("/merge_requests"), &body);
        unless(&[400, 409, 422], tried).map(drop)
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        let member = unless(&[404], self.http.get(&self.at(&format!("/members/all/{}", user.id))))?;
        Ok(member.is_some_and(|member| member["access_level"].number() >= DEVELOPER)
            && self.http.get(&format!("/users/{}", user.id))?["bot"] != true)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        Ok(issue(&self.http.get(&self.thread(Thread::Issue(number)))?))
    }

    fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let path = self.at(&format!("/issues?state=opened&labels={}", encode(label)));
        Ok(self.http.list(&path)?.iter().map(issue).collect())
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        let events =
            self.http.list(&self.at(&format!("/issues/{number}/resource_label_events")))?;
        let added =
            events.iter().filter(|it| it["action"] == "add" && it["label"]["name"] == label);
        Ok(added.max_by_key(|event| event["id"].number()).map(|event| Labelling {
            id: event["id"].number(),
            by: user(&event["user"]),
            time: event["created_at"].time(),
        }))
    }

    fn is_edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        Ok(self.notes(Thread::Issue(issue.number))?.iter().any(|(note, _)| {
            let body = note["body"].text();
            let is_edit =
                body.contains("changed the description") || body.contains("changed title");
            note["system"] == true && is_edit && note["created_at"].time() >= time
        }))
    }

    /// The API does not say which notes a review had. They are taken to be those of its author that no
    /// earlier review has.
    fn remarks(&self, thread: Thread) -> Result<Vec<Remark>> {
        let remarks = self.notes(thread)?.into_iter().filter_map(remark);
        let (mut reviews, mut notes): (Vec<_>, Vec<_>) =
            remarks.partition(|it| matches!(it.kind, RemarkKind::Review { .. }));
        reviews.sort_by_key(|review| review.number);
        for note in &mut notes {
            let has_it = |review: &&Remark| {
                review.author.id == note.author.id
                    && note.time.duration_since(review.time) <= REVIEW_SPREAD
            };
            // One that came just after a review, and before the next, is the next one's.
            let later = reviews.iter().filter(has_it).find(|review| review.time >= note.time);
            note.review = later.or(reviews.iter().rfind(has_it)).map(|review| review.number);
        }
        Ok([reviews, notes].concat())
    }

    fn say(&self, thread: Thread, below: Option<&Remark>, body: &str) -> Result<()> {
        let discussion = below.and_then(|remark| remark.discussion.as_deref());
        let within =
            discussion.map(|id| format!("/discussions/{}", encode(id))).unwrap_or_default();
        let path = format!("{}{within}/notes", self.thread(thread));
        self.http.send(Method::POST, &path, &json!({ "body": body })).map(drop)
    }

    fn edit(&self, thread: Thread, remark: &Remark, body: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.thread(thread), remark.number);
        self.http.send(Method::PUT, &path, &json!({ "body": body })).map(drop)
    }

    fn delete(&self, thread: Thread, remark: &Remark) -> Result<()> {
        let path = format!("{}/notes/{}", self.thread(thread), remark.number);
        self.http.send(Method::DELETE, &path, &Value::Null).map(drop)
    }

    fn recent_pulls(&self) -> Result<Vec<Pull>> {
        let path = self.at("/merge_requests?state=all&order_by=updated_at&sort=desc");
        Ok(self.http.first(&path)?.iter().map(pull).collect())
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        Ok(pull(&self.http.get(&self.thread(Thread::Pull(number)))?))
    }

    fn pull_from(&self, branch: &str, _: &str) -> Result<Option<Pull>> {
        let path = self.at(&format!("/merge_requests?state=all&source_branch={}", encode(branch)));
        // Anybody's fork can have a branch of that name.
        let is_ours = |it: &&Value| it["source_project_id"] == it["target_project_id"];
        Ok(self.http.list(&path)?.iter().find(is_ours).map(pull))
    }

    fn open(&self, proposal: &Proposal<'_>) -> Result<Pull> {
        let Proposal { title, body, branch, base, is_draft } = *proposal;
        let body = json!({
            "title": format!("{}{title}", if is_draft { "Draft: " } else { "" }),
            "description": body,
            "source_branch": branch,
            "target_branch": base,
        });
        Ok(pull(&self.http.send(Method::POST, &self.at("/merge_requests"), &body)?))
    }

    fn change(&self, number: u64, change: Change<'_>) -> Result<()> {
        let body = match change {
            Change::Body(body) => json!({ "description": body }),
            Change::Base(base) => json!({ "target_branch": base }),
            Change::Labels(names) => json!({ "add_labels": names }),
            Change::Reviewers(names) => {
                let ids = names.iter().map(|name| self.id_of(name)).collect::<Result<Vec<_>>>()?;
                json!({ "reviewer_ids": ids })
            }
        };
        self.http.send(Method::PUT, &self.thread(Thread::Pull(number)), &body).map(drop)
    }

    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let check = |status: &Value| Check {
            name: status["name"].text(),
            state: match status["status"].as_str() {
                Some("pending" | "running" | "preparing") => CheckState::Pending,
                Some("failed") if status["allow_failure"] != true => CheckState::Failed,
                _ => CheckState::Passed,
            },
            summary: status["description"].text(),
            url: status["target_url"].text(),
            job: status["id"].as_u64(),
        };
        let path = self.at(&format!("/repository/commits/{commit}/statuses"));
        Ok(self.http.list(&path)?.iter().map(check).collect())
    }

    fn log(&self, _: &str, check: &Check, length: usize) -> Result<Option<String>> {
        check
            .job
            .map(|job| self.http.log(&self.at(&format!("/jobs/{job}/trace")), length))
            .transpose()
    }
}
