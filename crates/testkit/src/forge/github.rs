//! GitHub's API over the model.

use serde_json::{Value, json};

use super::model::{Failure, Item, Kind, Model, Note, id_of, text, texts, time};
use super::wire::Request;
use super::{BOT, OUTSIDER, Pull, REPOSITORY, RETAKE};

/// The status and the body of the reply to a request for `path`, or `None` for what is not found.
pub(super) fn answer(model: &mut Model, request: &Request, path: &str) -> Option<(u16, Value)> {
    if path == "/user" {
        return Some((200, json!({ "login": RETAKE, "id": id_of(RETAKE) })));
    }
    let steps: Vec<_> =
        path.strip_prefix(&format!("/repos/{REPOSITORY}"))?.split('/').skip(1).collect();
    match &*request.method {
        "GET" => read(model, request, &steps).map(|body| (200, body)),
        method => write(model, method, &steps, &request.json()),
    }
}

pub(super) fn last_edit(model: &Model, query: &Value) -> Value {
    let edited = model.item(&query["variables"]["number"].to_string()).and_then(|it| it.edited);
    json!({ "data": { "repository": { "issue": { "lastEditedAt": edited.map(time) } } } })
}

fn read(model: &Model, request: &Request, steps: &[&str]) -> Option<Value> {
    let notes = |number, wanted: fn(&Kind) -> bool| {
        Some(model.notes_on(model.item(number)?).filter(|it| wanted(&it.kind)).map(note).collect())
    };
    let parameters = request.parameters();
    match *steps {
        [] => Some(json!({ "default_branch": "main" })),
        ["collaborators", login, "permission"] => {
            Some(json!({ "permission": if login == OUTSIDER { "read" } else { "write" } }))
        }
        ["issues"] => {
            Some(model.issues_with(&parameters["labels"]).map(|it| issue(model, it)).collect())
        }
        ["issues", number] => Some(issue(model, model.item(number)?)),
        ["issues", number, "events"] => {
            let event = |(who, at): &(String, u64)| {
                let label = json!({ "name": "retake", "color": "ffffff" });
                json!({ "id": at, "event": "labeled", "label": label, "actor": user(who), "created_at": time(*at) })
            };
            Some(model.item(number)?.labelled.iter().map(event).collect())
        }
        ["issues", number, "comments"] => notes(number, |kind| *kind == Kind::Comment),
        ["pulls", number, "reviews"] => notes(number, |kind| *kind == Kind::RequestForChanges),
        ["pulls", number, "comments"] => notes(number, |kind| matches!(kind, Kind::Line { .. })),
        ["pulls"] => {
            let head = parameters.get("head");
            let is_wanted =
                |it: &&Item| head.is_none_or(|head| *head == format!("ann:{}", it.pull.branch));
            Some(model.pulls().into_iter().filter(is_wanted).map(|it| pull(model, it)).collect())
        }
        ["pulls", number] => Some(pull(model, model.item(number)?)),
        ["commits", _, "status"] => Some(json!({ "state": "pending", "statuses": [] })),
        ["commits", commit, "check-runs"] => {
            let run = |it: &Failure| {
                let app = json!({ "slug": "github-actions" });
                json!({ "id": it.id, "name": it.name, "status": "completed", "conclusion": "failure", "app": app })
            };
            let runs: Vec<_> =
                model.failures.iter().filter(|it| it.commit == commit).map(run).collect();
            Some(json!({ "total_count": runs.len(), "check_runs": runs }))
        }
        _ => None,
    }
}

fn write(model: &mut Model, method: &str, steps: &[&str], body: &Value) -> Option<(u16, Value)> {
    let said = text(&body["body"]);
    Some(match (method, steps) {
        ("POST", ["pulls"]) => {
            let [title, branch, base] = ["title", "head", "base"].map(|it| text(&body[it]));
            let is_draft = body["draft"] == true;
            match model.propose(Pull {
                title,
                body: said,
                branch,
                base,
                is_draft,
                ..Pull::default()
            }) {
                Some(_) => (201, pull(model, model.items.last()?)),
                None => (422, json!({ "message": "Validation Failed" })),
            }
        }
        ("PATCH", ["pulls", number]) => {
            let it = &mut model.change(number.parse().ok()?).pull;
            it.body = body["body"].as_str().unwrap_or(&it.body).into();
            it.base = body["base"].as_str().unwrap_or(&it.base).into();
            (200, pull(model, model.item(number)?))
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => {
            model.change(number.parse().ok()?).pull.reviewers.extend(texts(&body["reviewers"]));
            (201, pull(model, model.item(number)?))
        }
        ("POST", ["issues", number, "labels"]) => {
            model.change(number.parse().ok()?).pull.labels.extend(texts(&body["labels"]));
            (200, json!([]))
        }
        ("POST", ["issues", number, "comments"]) => {
            (201, note(model.note(number.parse().ok()?, RETAKE, &said, Kind::Comment)))
        }
        ("POST", ["pulls", number, "comments", first, "replies"]) => {
            let first = model.notes.iter().find(|it| it.id.to_string() == *first)?;
            let Kind::Line { path, review, .. } = first.kind.clone() else { return None };
            let kind = Kind::Line { path, review, first: Some(first.id) };
            (201, note(model.note(number.parse().ok()?, RETAKE, &said, kind)))
        }
        ("PATCH", ["issues" | "pulls", "comments", id]) => {
            (200, note(model.rewrite(id, Some(&said))?))
        }
        ("DELETE", ["issues" | "pulls", "comments", id]) => {
            model.rewrite(id, None);
            (204, Value::Null)
        }
        _ => return None,
    })
}

fn user(login: &str) -> Value {
    json!({ "login": login, "id": id_of(login), "type": if login == BOT { "Bot" } else { "User" } })
}

fn issue(model: &Model, Item { pull: it, author, updated, .. }: &Item) -> Value {
    json!({
        "number": it.number,
        "html_url": format!("{}/issues/{}", model.url, it.number),
        "title": it.title,
        "body": it.body,
        "user": user(author),
        "updated_at": time(*updated),
    })
}

fn pull(model: &Model, Item { pull: it, updated, .. }: &Item) -> Value {
    json!({
        "number": it.number,
        "html_url": format!("{}/pull/{}", model.url, it.number),
        "state": if it.is_merged { "closed" } else { "open" },
        "merged_at": it.is_merged.then(|| time(*updated)),
        "title": it.title,
        "body": it.body,
        "head": { "ref": it.branch, "sha": model.tip(&it.branch) },
        "base": { "ref": it.base },
        "labels": Vec::from_iter(it.labels.iter().map(|name| json!({ "name": name }))),
        "requested_reviewers": Vec::from_iter(it.reviewers.iter().map(|login| user(login))),
        "updated_at": time(*updated),
    })
}

fn note(Note { id, author, body, kind, .. }: &Note) -> Value {
    let mut note = json!({ "id": id, "user": user(author), "body": body });
    note[if *kind == Kind::RequestForChanges { "submitted_at" } else { "created_at" }] =
        time(*id).into();
    match kind {
        Kind::Comment => {}
        Kind::RequestForChanges => note["state"] = "CHANGES_REQUESTED".into(),
        Kind::Line { path, review, first } => {
            (note["path"], note["line"]) = (json!(path), json!(1));
            note["pull_request_review_id"] = json!(review);
            first.inspect(|first| note["in_reply_to_id"] = json!(first));
        }
    }
    note
}
