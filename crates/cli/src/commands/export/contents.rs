//! What goes into an exported branch: a run's result, or all that has landed so far.

use anyhow::Result;
use retake_git::{Combined, Commit, LocalRepo};
use retake_proto::v1::{Run, RunState, Task};

use crate::exit::{bad_input, from_git};
use crate::view::hints::quote;
use crate::view::landed::{Landed, nested_roll_ups};
use crate::view::model::RunView;

/// A commit to export, and what it holds.
pub struct Contents<'a> {
    pub base: Commit,
    pub head: Commit,
    /// The attempts whose work is in it.
    pub tasks: Vec<&'a Task>,
    /// The tasks whose work was put together in a way that no check has seen.
    pub unchecked: Vec<&'a Task>,
    /// Those that were not added.
    pub left_out: Vec<LeftOut<'a>>,
}

/// An unfinished roll-up whose landed work conflicts with the rest.
pub struct LeftOut<'a> {
    pub task: &'a Task,
    pub files: Vec<String>,
}

/// The last round that the root has landed.
pub fn result<'a>(run: &Run, landed: &[Landed<'a>], repo: &LocalRepo) -> Result<Contents<'a>> {
    let tasks: Vec<_> = landed.iter().filter(|it| it.held_in.is_none()).map(|it| it.task).collect();
    // The run's head moves on when the subtasks of a later round land.
    let earlier = tasks.iter().rfind(|it| it.parent_id == 0 && run.state() != RunState::Completed);
    let head = earlier.map_or(&run.head_commit, |root| &root.commit);
    let (source, name) = match &*run.branch {
        "" => (&run.exchange, head),
        _ => (&run.repo, &run.branch),
    };
    let head = repo.resolve(head).map_err(|_| lacking(repo, source, &[name]))?;
    Ok(Contents { base: base(run)?, head, tasks, unchecked: Vec::new(), left_out: Vec::new() })
}

/// The run's head, merged with what has landed in each unfinished roll-up below the root.
pub fn so_far<'a>(
    view: &'a RunView,
    landed: &[Landed<'a>],
    repo: &LocalRepo,
) -> Result<Contents<'a>> {
    let (run, roll_ups) = (view.run(), nested_roll_ups(view, landed));
    let needed = roll_ups.iter().map(|task| &*task.landed_commit).chain([&*run.head_commit]);
    let absent: Vec<_> = needed.filter(|commit| repo.resolve(commit).is_err()).collect();
    if !absent.is_empty() {
        return Err(lacking(repo, &run.exchange, &absent));
    }
    let mut head: Commit = run.head_commit.parse().map_err(from_git)?;
    let (mut unchecked, mut left_out) = (Vec::new(), Vec::<LeftOut>::new());
    // The work below a roll-up builds on that roll-up's, and would bring it back in.
    let is_left_out = |task: &Task, left_out: &[LeftOut]| {
        let mut lineage = [task].into_iter().chain(view.above(task));
        lineage.any(|task| left_out.iter().any(|it| it.task.anchor_id == task.anchor_id))
    };
    for task in roll_ups {
        if is_left_out(task, &left_out) {
            continue;
        }
        let message = format!("Merge what has landed in {}", task.path);
        let commit = task.landed_commit.parse().map_err(from_git)?;
        match repo.combine(&head, &commit, &message).map_err(from_git)? {
            Combined::Clean(merge) if merge == head => {}
            Combined::Clean(merge) => {
                head = merge;
                unchecked.push(task);
            }
            Combined::Conflicted(files) => left_out.push(LeftOut { task, files }),
        }
    }
    let holder = |it: &Landed| it.held_in.and_then(|anchor| view.at(anchor));
    let kept = landed.iter().filter(|it| !holder(it).is_some_and(|by| is_left_out(by, &left_out)));
    Ok(Contents {
        base: base(run)?,
        head,
        tasks: kept.map(|it| it.task).collect(),
        unchecked,
        left_out,
    })
}

fn base(run: &Run) -> Result<Commit> {
    run.base_commit.parse().map_err(from_git)
}

/// The run's base, and then those that it had before it was updated.
pub fn bases(run: &Run) -> Result<Vec<Commit>> {
    let all = [&run.base_commit].into_iter().chain(run.earlier_base_commits.iter().rev());
    all.map(|id| id.parse().map_err(from_git)).collect()
}

pub fn lacking(repo: &LocalRepo, source: &str, revisions: &[&str]) -> anyhow::Error {
    let fetch = format!("git fetch {} {}", quote(source), revisions.join(" "));
    let root = repo.root().display();
    bad_input(format!("{root} does not have the run's commits; get them with `{fetch}`"))
}
