//! GitLab's API over the model.

use serde_json::{Value, json};

use super::model::{ACCOUNTS, Failure, Item, Kind, Model, Note, id_of, text, texts, time};
use super::wire::Request;
use super::{BOT, OUTSIDER, Pull, REPOSITORY, RETAKE};

/// Corrects GitLab's description (of 19.6) where the API's own documentation contradicts it.
pub(super) fn correct(description: &mut Value) {
    let list_of = |name: &str| {
        let items = json!({ "$ref": format!("#/components/schemas/APIEntities{name}") });
        json!({ "type": "array", "items": items })
    };
    for (name, field, schema) in [
        ("Discussion", "notes", list_of("Note")),
        ("MergeRequest", "reviewers", list_of("UserBasic")),
        ("MergeRequestBasic", "reviewers", list_of("UserBasic")),
        ("Member", "access_level", json!({ "type": "integer" })),
    ] {
        let name = format!("APIEntities{name}");
        description["components"]["schemas"][name]["properties"][field] = schema;
    }
    for kind in ["issues", "merge_requests"] {
        let path = format!("/api/v4/projects/{{id}}/{kind}/{{noteable_id}}/notes/{{note_id}}");
        description["paths"][path]["delete"]["responses"]["204"] = json!({});
    }
}

/// The status and the body of the reply to a request for `path`, or `None` for what is not found.
pub(super) fn answer(model: &mut Model, request: &Request, path: &str) -> Option<(u16, Value)> {
    let steps: Vec<_> = path.split('/').skip(1).collect();
    let found = match (&*request.method, &*steps) {
        ("GET", ["user"]) => user(RETAKE),
        ("GET", ["users"]) => json!([user(&request.parameters()["username"])]),
        ("GET", ["users", id]) => json!({ "username": login(id)?, "bot": login(id)? == BOT }),
        (_, ["projects", name, ..]) if *name != REPOSITORY.replace('/', "%2F") => return None,
        ("GET", ["projects", _, rest @ ..]) => read(model, request, rest)?,
        (method, ["projects", _, rest @ ..]) => return write(model, method, rest, &request.json()),
        _ => return None,
    };
    Some((200, found))
}

fn read(model: &Model, request: &Request, steps: &[&str]) -> Option<Value> {
    let parameters = request.parameters();
    Some(match *steps {
        [] => json!({ "default_branch": "main" }),
        ["members", "all", id] => {
            json!({ "access_level": if login(id)? == OUTSIDER { 20 } else { 30 } })
        }
        ["issues"] => model.issues_with(&parameters["labels"]).map(|it| issue(model, it)).collect(),
        ["issues", number] => issue(model, model.item(number)?),
        ["issues", number, "resource_label_events"] => {
            let event = |(who, at): &(String, u64)| {
                let label = json!({ "name": "retake" });
                json!({ "id": at, "action": "add", "label": label, "user": user(who), "created_at": time(*at) })
            };
            model.item(number)?.labelled.iter().map(event).collect()
        }
        ["issues" | "merge_requests", number, "discussions"] => {
            discussions(model, model.item(number)?)
        }
        ["merge_requests"] => {
            let branch = parameters.get("source_branch");
            let is_wanted = |it: &&Item| branch.is_none_or(|branch| *branch == it.pull.branch);
            model.pulls().into_iter().filter(is_wanted).map(|it| pull(model, it)).collect()
        }
        ["merge_requests", number] => pull(model, model.item(number)?),
        ["repository", "commits", commit, "statuses"] => {
            let status = |it: &Failure| json!({ "id": it.id, "name": it.name, "status": "failed", "allow_failure": false });
            model.failures.iter().filter(|it| it.commit == commit).map(status).collect()
        }
        _ => return None,
    })
}

fn write(model: &mut Model, method: &str, steps: &[&str], body: &Value) -> Option<(u16, Value)> {
    let said = text(&body["body"]);
    Some(match (method, steps) {
        ("POST", ["merge_requests"]) => {
            let fields = ["title", "description", "source_branch", "target_branch"];
            let [title, body, branch, base] = fields.map(|it| text(&body[it]));
            let is_draft = title.starts_with("Draft: ");
            match model.propose(Pull { title, body, branch, base, is_draft, ..Pull::default() }) {
                Some(_) => (201, pull(model, model.items.last()?)),
                None => (422, json!({ "message": ["You must select different branches"] })),
            }
        }
        ("PUT", ["merge_requests", number]) => {
            let it = &mut model.change(number.parse().ok()?).pull;
            it.body = body["description"].as_str().unwrap_or(&it.body).into();
            it.base = body["target_branch"].as_str().unwrap_or(&it.base).into();
            it.labels.extend(texts(&body["add_labels"]));
            let reviewers = body["reviewer_ids"].as_array().into_iter().flatten();
            it.reviewers
                .extend(reviewers.filter_map(|id| Some(login(&id.to_string())?.to_owned())));
            (200, pull(model, model.item(number)?))
        }
        ("POST", [_, number, "notes"]) => {
            (201, note(model.note(number.parse().ok()?, RETAKE, &said, Kind::Comment)))
        }
        ("POST", [_, number, "discussions", first, "notes"]) => {
            let first = model.notes.iter().find(|it| it.id.to_string() == *first)?;
            let Kind::Line { path, review, .. } = first.kind.clone() else { return None };
            let kind = Kind::Line { path, review, first: Some(first.id) };
            (201, note(model.note(number.parse().ok()?, RETAKE, &said, kind)))
        }
        ("PUT", [_, _, "notes", id]) => (200, note(model.rewrite(id, Some(&said))?)),
        ("DELETE", [_, _, "notes", id]) => {
            model.rewrite(id, None);
            (204, Value::Null)
        }
        _ => return None,
    })
}

fn login(id: &str) -> Option<&'static str> {
    ACCOUNTS.into_iter().find(|login| id_of(login).to_string() == id)
}

fn user(login: &str) -> Value {
    json!({ "username": login, "id": id_of(login) })
}

fn issue(model: &Model, Item { pull: it, author, updated, .. }: &Item) -> Value {
    json!({
        "iid": it.number,
        "web_url": format!("{}/-/issues/{}", model.url, it.number),
        "title": it.title,
        "description": it.body,
        "author": user(author),
        "updated_at": time(*updated),
    })
}

fn pull(model: &Model, Item { pull: it, updated, .. }: &Item) -> Value {
    json!({
        "iid": it.number,
        "web_url": format!("{}/-/merge_requests/{}", model.url, it.number),
        "state": if it.is_merged { "merged" } else { "opened" },
        "title": it.title,
        "description": it.body,
        "sha": model.tip(&it.branch),
        "source_branch": it.branch,
        "target_branch": it.base,
        "source_project_id": 1,
        "target_project_id": 1,
        "labels": it.labels,
        "reviewers": Vec::from_iter(it.reviewers.iter().map(|login| user(login))),
        "updated_at": time(*updated),
    })
}

/// A request for changes is a note with its text, and one by the system.
fn discussions(model: &Model, item: &Item) -> Value {
    let alone = |note: Value| json!({ "id": note["id"].to_string(), "individual_note": true, "notes": [note] });
    let system = |id: u64, author: &str, body: &str| {
        alone(
            json!({ "id": id + 1_000_000, "author": user(author), "body": body, "system": true, "created_at": time(id) }),
        )
    };
    let mut all =
        Vec::from_iter(item.edited.map(|at| system(at, &item.author, "changed the description")));
    for it in model.notes_on(item) {
        match it.kind {
            Kind::Comment => all.push(alone(note(it))),
            Kind::RequestForChanges => {
                all.extend([alone(note(it)), system(it.id, &it.author, "requested changes")])
            }
            Kind::Line { first: Some(_), .. } => {}
            Kind::Line { first: None, .. } => {
                let is_reply = |other: &&Note| matches!(other.kind, Kind::Line { first, .. } if first == Some(it.id));
                let notes: Vec<_> =
                    [it].into_iter().chain(model.notes.iter().filter(is_reply)).map(note).collect();
                all.push(
                    json!({ "id": it.id.to_string(), "individual_note": false, "notes": notes }),
                );
            }
        }
    }
    all.into()
}

fn note(Note { id, author, body, kind, .. }: &Note) -> Value {
    let mut note = json!({ "id": id, "author": user(author), "body": body, "system": false, "created_at": time(*id) });
    if let Kind::Line { path, .. } = kind {
        note["position"] = json!({ "new_path": path, "new_line": 1 });
    }
    note
}
