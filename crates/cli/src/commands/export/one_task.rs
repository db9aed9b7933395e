//! One task's change on the run's base, after the changes of what it needs.

use std::collections::BTreeSet;
use std::iter::successors;

use anyhow::Result;
use retake_git::{Combined, Commit, LocalRepo};
use retake_proto::time::to_micros;
use retake_proto::v1::Task;

use super::contents::{Contents, bases, lacking};
use crate::exit::{bad_input, from_git};
use crate::view::landed::{Landed, summary};
use crate::view::model::RunView;

/// A task's change does not apply, in these files.
struct Conflict<'a>(&'a Task, Vec<String>);

pub fn with_its_needs<'a>(
    view: &'a RunView,
    landed: &[Landed<'a>],
    path: &str,
    repo: &LocalRepo,
) -> Result<Contents<'a>> {
    let path = path.trim_start_matches("./").trim_matches('/');
    let own =
        landed.iter().map(|it| it.task).rfind(|task| task.path == path && task.parent_id != 0);
    let own = own
        .ok_or_else(|| bad_input(format!("no subtask `{path}` has landed; see `retake status`")))?;
    let needed = needs_of(view, own);
    let mut tasks: Vec<_> = landed.iter().map(|it| it.task).collect();
    tasks.retain(|task| needed.contains(&task.anchor_id) && task.commit != task.base_commit);
    tasks.sort_by_key(|task| (task.end_time.as_ref().map(to_micros), task.id));
    let absent = tasks.iter().map(|task| &*task.commit).filter(|id| repo.resolve(id).is_err());
    if let absent @ [_, ..] = &*absent.collect::<Vec<_>>() {
        return Err(lacking(repo, &view.run().exchange, absent));
    }

    // After an update, a change may fit only the base that it was made on.
    let mut refusal = String::new();
    for base in bases(view.run())? {
        match apply_all(view, &tasks, &base, repo)? {
            Ok(head) => {
                let checked = own.commit.parse().map_err(from_git)?;
                let is_checked = repo.have_same_files(&head, &checked).map_err(from_git)?;
                let mut named = BTreeSet::new();
                let unchecked = tasks.iter().filter(|it| !is_checked && named.insert(it.anchor_id));
                let unchecked = unchecked.copied().collect();
                return Ok(Contents { base, head, tasks, unchecked, left_out: Vec::new() });
            }
            Err(Conflict(task, files)) => {
                refusal = format!(
                    "{} builds on other tasks than those that it `needs`, in {}; export the whole run",
                    task.path,
                    files.join(", ")
                );
            }
        }
    }
    Err(bad_input(refusal))
}

/// The anchors of a task, and of all that it or a task above it needs, however indirectly.
fn needs_of(view: &RunView, task: &Task) -> BTreeSet<u32> {
    let mut unvisited = vec![task.anchor_id];
    unvisited.extend(view.above(task).flat_map(|above| &above.need_ids));
    let mut found = BTreeSet::new();
    while let Some(anchor) = unvisited.pop() {
        if found.insert(anchor) {
            unvisited.extend(view.at(anchor).into_iter().flat_map(|task| &task.need_ids));
        }
    }
    found
}

fn apply_all<'a>(
    view: &'a RunView,
    tasks: &[&'a Task],
    base: &Commit,
    repo: &LocalRepo,
) -> Result<Result<Commit, Conflict<'a>>> {
    let mut head = base.clone();
    'tasks: for &task in tasks {
        let message = Some(summary(view, task)).filter(|it| !it.is_empty()).unwrap_or(&task.title);
        // What it was before it met its siblings in a conflict may be what fits without them.
        let before = |task: &&Task| view.task(task.supersedes_id).filter(|_| task.resolution);
        let versions =
            successors(Some(task), before).filter(|it| it.id == task.id || !it.resolution);
        let mut conflicts = Vec::new();
        for version in versions {
            let [from, to] = [&version.base_commit, &version.commit].map(|id| id.parse());
            let change = (&from.map_err(from_git)?, &to.map_err(from_git)?);
            match repo.apply_change(&head, change, message).map_err(from_git)? {
                Combined::Conflicted(files) => conflicts = files,
                Combined::Clean(commit) => {
                    head = commit;
                    continue 'tasks;
                }
            }
        }
        return Ok(Err(Conflict(task, conflicts)));
    }
    Ok(Ok(head))
}
