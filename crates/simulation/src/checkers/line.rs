//! Promise 5, for heads: none is accepted unchecked. And the landing line's own rules: a kept place
//! holds against those that touch its files, but only while its task can get on.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::event::{Event, EventKind, WordKind};
use retake_core::run::{Phase, Stage};
use retake_core::{Commit, TaskId, format};

use super::landing::finds_nothing_to_update;
use super::{Checked, Committed};
use crate::records::JobRecord;
use crate::world::World;

const CHECKER: &str = "line";

#[derive(Default)]
pub(crate) struct Account {
    /// By anchor, the files of each position that has kept its place.
    places: BTreeMap<TaskId, BTreeSet<u32>>,
    /// By anchor, the checks that a person's override covers.
    waivers: BTreeMap<TaskId, Vec<String>>,
    /// The positions whose work is approved, and that only have a merge to mend.
    mending_merges: BTreeSet<TaskId>,
    /// Those whose checks were amended, or that a person added subtasks to, which is a reason to check again.
    pub(super) amended: BTreeSet<TaskId>,
}

pub(super) fn happened(world: &mut World, commit: &Committed<'_>, event: &Event) -> Checked {
    let task = &commit.run[event.task];
    let (anchor, account) = (task.anchor, &mut world.records.runs[commit.number.0].line);
    match &event.kind {
        EventKind::PlaceKept => {
            let change = task.draft.base.as_ref().zip(task.draft.commit.as_ref());
            let files = change.map(|(base, commit)| world.git.files_between(base, commit));
            account.places.insert(anchor, files.unwrap_or_default());
            account.mending_merges.insert(anchor);
        }
        EventKind::WordGiven(word) if word.kind == WordKind::Add => {
            account.amended.insert(anchor);
        }
        EventKind::TaskLanded(_) if finds_nothing_to_update(commit.run, task) => {}
        EventKind::PlaceGivenUp => drop(account.places.remove(&anchor)),
        EventKind::ChecksWaived(commands) => {
            drop(account.waivers.insert(anchor, commands.to_vec()))
        }
        EventKind::TaskMoved(Stage::Ready(Phase::Build))
            if !account.mending_merges.contains(&anchor) =>
        {
            account.waivers.remove(&anchor);
        }
        EventKind::JobAssigned(job)
            if job.phase == Phase::Check && !account.amended.contains(&anchor) =>
        {
            return is_worth_checking(world, commit, event.task, &commit.run[job.job].onto);
        }
        EventKind::TaskLanded(head) => {
            let had_place = account.places.remove(&anchor).is_some();
            let waived = account.waivers.remove(&anchor).unwrap_or_default();
            account.mending_merges.remove(&anchor);
            let (Some(head), Some(candidate)) = (head, &task.draft.commit) else { return Ok(()) };
            is_checked(world, commit, event.task, candidate, &waived)?;
            is_checked_cold(world, commit, event.task, candidate, &waived)?;
            if !task.changes_nothing() {
                is_checked(world, commit, event.task, head, &waived)?;
            }
            return if had_place { Ok(()) } else { passes_nobody(world, commit, event.task, head) };
        }
        _ => {}
    }
    Ok(())
}

/// A task's candidate, or the head that it joins, has passed every check of that task, in a job whose result counted.
fn is_checked(
    world: &World,
    commit: &Committed<'_>,
    task: TaskId,
    head: &Commit,
    waived: &[String],
) -> Checked {
    let (settings, _) = world.records.run(commit.number).terms(&commit.run.position(task).path);
    for check in settings.checks.iter().filter(|check| !waived.contains(&check.command)) {
        ensure!(
            world.records.has_passed(commit.number, head, &check.command, |_| true),
            "task {task} landed, though {} has not passed `{}`",
            head.short(),
            check.command
        );
    }
    Ok(())
}

/// A check that no task above has, and so each of the root's, has passed cold on the task's candidate.
fn is_checked_cold(
    world: &World,
    commit: &Committed<'_>,
    task: TaskId,
    candidate: &Commit,
    waived: &[String],
) -> Checked {
    let record = world.records.run(commit.number);
    let mut lineage = commit.run.lineage(task).map(|position| record.terms(&position.path).0);
    let Some(own) = lineage.next().filter(|own| own.cold_check) else { return Ok(()) };
    let above: Vec<_> = lineage.flat_map(|settings| settings.checks.to_vec()).collect();
    for check in own.checks.iter().filter(|it| !waived.contains(&it.command) && !above.contains(it))
    {
        ensure!(
            world.records.has_passed(commit.number, candidate, &check.command, |job| !job.was_warm),
            "task {task} landed, though {} has passed `{}` only warm",
            candidate.short(),
            check.command
        );
    }
    Ok(())
}

/// A position's candidate is not checked again once it has passed cold.
fn is_worth_checking(
    world: &World,
    commit: &Committed<'_>,
    id: TaskId,
    merges_onto: &Option<Commit>,
) -> Checked {
    let (task, records) = (&commit.run[id], &world.records);
    let (Some(candidate), None) = (&task.draft.commit, merges_onto) else { return Ok(()) };
    let (settings, _) = records.run(commit.number).terms(&commit.run.position(id).path);
    let is_own = |job: &JobRecord| commit.run[job.step.task].anchor == task.anchor && !job.was_warm;
    let has_passed = |command| records.has_passed(commit.number, candidate, command, is_own);
    ensure!(
        !settings.checks.iter().all(|check| has_passed(&check.command)),
        "task {id} is checked again on {}, which has passed",
        candidate.short()
    );
    Ok(())
}

/// A task lands ahead of none whose kept files it touches. An old executor cannot tell.
fn passes_nobody(world: &World, commit: &Committed<'_>, id: TaskId, head: &Commit) -> Checked {
    let task = &commit.run[id];
    let maker = world.git.node(head).maker.and_then(|job| world.records.jobs.get(&job));
    let is_old_merge = Some(head) != task.draft.commit.as_ref()
        && maker
            .and_then(|job| job.assignment.as_ref())
            .is_some_and(|it| it.format < format::BATCHES);
    let (Some(base), Some(candidate), false) = (&task.draft.base, &task.draft.commit, is_old_merge)
    else {
        return Ok(());
    };
    let files = world.git.files_between(base, candidate);
    for (&holder, kept) in &world.records.run(commit.number).line.places {
        let is_sibling = commit.run.position(holder).parent == commit.run.position(id).parent;
        ensure!(
            !is_sibling || kept.is_disjoint(&files),
            "task {id} passed task {holder}, and touches its files"
        );
    }
    Ok(())
}

pub(super) fn committed(world: &World, commit: &Committed<'_>) -> Checked {
    for &anchor in world.records.run(commit.number).line.places.keys() {
        let is_under_way =
            commit.run.current(anchor).is_ok_and(|task| matches!(task.stage, Stage::Ready(_)));
        ensure!(is_under_way, "task {anchor} keeps its place, though it cannot get on");
    }
    Ok(())
}
