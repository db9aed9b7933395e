//! Promise 5: a commit lands only if it passed its plan's checks and review, or a named person
//! overrode them. What is published is exactly what landed.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::event::{Disposition, Event, EventKind, WordKind};
use retake_core::outcome::{Outcome, Verdict};
use retake_core::plan::{Arbiter, Settings};
use retake_core::run::{Run, RunState, Stage};
use retake_core::{Commit, TaskId};
use retake_proto::v1::Job;
use retake_proto::v1::job::Work;

use super::{Checked, Committed};
use crate::model::Git;
use crate::records::{Key, Records};
use crate::world::World;

const CHECKER: &str = "landing";

#[derive(Default)]
pub(crate) struct Account {
    /// The commit that a person approved for a task, and whether the task had failed then.
    approvals: BTreeMap<TaskId, (String, bool)>,
    failed: BTreeSet<TaskId>,
    /// The changes that landed, each as the work of the position whose agent made it.
    landed: BTreeSet<Key>,
    rejected: BTreeSet<Commit>,
    /// Commits that may be in the history even if they were once rejected: those that landed, those
    /// that a person let through by an override, and those that subtasks started from.
    kept: BTreeSet<Commit>,
}

pub(super) fn happened(world: &mut World, commit: &Committed<'_>, event: &Event) -> Checked {
    let (id, candidate) = (event.task, &commit.run[event.task].draft.commit);
    let account = &mut world.records.runs[commit.number.0].landings;
    match &event.kind {
        EventKind::TaskMoved(Stage::Failed(_)) => drop(account.failed.insert(id)),
        EventKind::TaskMoved(_) => drop(account.failed.remove(&id)),
        EventKind::WordGiven(word) if word.kind == WordKind::Approve && !word.person.is_empty() => {
            account.approvals.insert(id, (word.subject.clone(), account.failed.contains(&id)));
            account.kept.extend(candidate.clone().filter(|_| account.failed.contains(&id)));
        }
        EventKind::SubtasksCreated(_) => {
            account.approvals.remove(&id);
            account.kept.extend(candidate.clone());
        }
        EventKind::TaskRejected(rejected) => {
            account.rejected.extend(rejected.restart.commit.clone())
        }
        // A commit that failed its checks by chance is as good as any other once it has passed them.
        EventKind::JobEnded { result, disposition: Disposition::Accepted, .. }
            if result.outcome == Outcome::Checked(None) =>
        {
            account.rejected.retain(|rejected| Some(rejected) != candidate.as_ref());
        }
        EventKind::TaskLanded(head) => {
            account.kept.extend(candidate.iter().chain(head).cloned());
            passed_its_gates(&world.records, commit, id)?;
            return landed(world, commit, id, head.as_ref());
        }
        _ => {}
    }
    Ok(())
}

fn passed_its_gates(records: &Records, commit: &Committed<'_>, task: TaskId) -> Checked {
    let record = records.run(commit.number);
    let candidate = commit.run[task].draft.commit.as_ref().map_or("", Commit::as_str);
    let (settings, needs_approval) = record.terms(&commit.run.position(task).path);
    let approval = record.landings.approvals.get(&task).filter(|(seen, _)| seen == candidate);
    ensure!(approval.is_some() || !needs_approval, "task {task} landed without its approval");
    if approval.is_some_and(|&(_, overrides)| overrides) {
        return Ok(());
    }
    let (mut checked, mut arbitrated, mut verdicts) = (false, false, BTreeMap::new());
    let jobs = records.jobs_of(commit.number).filter(|(_, job)| job.step.task == task);
    for (job, result) in jobs.filter_map(|(_, job)| job.accepted()) {
        match (&job.work, &result.outcome) {
            (Some(Work::Build(_)), _) => (checked, arbitrated, verdicts) = Default::default(),
            (Some(Work::Check(check)), Outcome::Checked(failed)) if check.commit == candidate => {
                checked = failed.is_none() && *check.commands == *settings.checks;
            }
            (Some(Work::Evaluate(review)), Outcome::Verdict(it)) if review.commit == candidate => {
                verdicts.insert(&review.evaluator, approves(it, 0));
            }
            (Some(Work::Arbitrate(review)), Outcome::Verdict(it)) if review.commit == candidate => {
                arbitrated = approves(it, review.finding_count);
            }
            _ => {}
        }
    }
    ensure!(checked || settings.checks.is_empty(), "task {task} landed without passing its checks");
    ensure!(
        is_reviewed(&settings, &verdicts, arbitrated),
        "task {task} landed without passing its review"
    );
    Ok(())
}

/// A verdict that is not valid approves nothing.
fn approves(verdict: &Verdict, finding_count: u32) -> bool {
    verdict.approved
        && verdict.findings.iter().all(|finding| !finding.text.is_empty())
        && verdict.rulings.iter().all(|ruling| ruling.finding <= finding_count)
}

fn is_reviewed(settings: &Settings, verdicts: &BTreeMap<&String, bool>, arbitrated: bool) -> bool {
    let (all, approvals) =
        (settings.review.evaluators.len(), verdicts.values().filter(|it| **it).count());
    verdicts.len() == all
        && match settings.review.arbiter {
            Arbiter::All => approvals == all,
            Arbiter::Majority => approvals * 2 > all,
            Arbiter::Agent { .. } => arbitrated,
        }
}

fn landed(world: &mut World, commit: &Committed<'_>, id: TaskId, head: Option<&Commit>) -> Checked {
    let (World { git, records, .. }, task) = (world, &commit.run[id]);
    let (Some(head), Some(candidate)) = (head, &task.draft.commit) else {
        ensure!(!commit.run.has_repo(), "task {id} landed no commit");
        return Ok(());
    };
    ensure!(!git.node(head).has_markers, "task {id} landed conflict markers");
    for (key, job) in records.jobs_of(commit.number) {
        if let Some(Outcome::Merged(merged)) = job.result.as_ref().map(|result| &result.outcome) {
            let is_bad = merged.commit == *head && merged.failed.is_some();
            ensure!(
                !is_bad || head == candidate || task.changes_nothing(),
                "the merge of {key} failed its checks, and landed"
            );
        }
    }
    let is_own = |change: &&Key| {
        records.jobs.get(change).is_some_and(|job| commit.run[job.step.task].anchor == task.anchor)
    };
    let own: Vec<Key> = git.node(candidate).changes.iter().filter(is_own).copied().collect();
    records.runs[commit.number.0].landings.landed.extend(own);
    Ok(())
}

pub(super) fn assigned(world: &World, key: Key, job: &Job) -> Checked {
    let (Some(Work::Publish(publish)), true) = (&job.work, is_wanted(&world.records, key)) else {
        return Ok(());
    };
    let (head, account) =
        (Commit::from(publish.commit.as_str()), &world.records.run(key.run).landings);
    let published = &world.git.node(&head).changes;
    ensure!(
        *published == account.landed,
        "{key} publishes other changes than those that landed: {:?} differ",
        published.symmetric_difference(&account.landed).map(Key::to_string).collect::<Vec<_>>()
    );
    for commit in world.git.history([&head]) {
        let node = world.git.node(commit);
        let is_rejected = account.rejected.contains(commit) && !account.kept.contains(commit);
        ensure!(
            !is_rejected || node.maker.is_none(),
            "{key} publishes the rejected commit {}",
            commit.short()
        );
        ensure!(!node.has_markers, "{key} publishes conflict markers, in {}", commit.short());
    }
    Ok(())
}

/// A job may reach its executor long after its run has moved on.
pub(super) fn is_wanted(records: &Records, key: Key) -> bool {
    !records.run(key.run).deleted && records.jobs.get(&key).is_some_and(|job| job.end.is_none())
}

pub(super) fn at_the_end(git: &Git, run: &Run) -> Checked {
    if run.state == RunState::Completed && run.has_repo() {
        let published = run.branches.last().and_then(|branch| git.branches.get(&**branch));
        let is_published = published.is_some() && published == run.head.as_ref();
        ensure!(is_published, "{} is completed, but its branch does not hold its head", run.id());
    }
    Ok(())
}
