//! Promise 5: a commit lands only if it passed its plan's checks and review, or a named person
//! overrode them. What is published is exactly what landed.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::event::{Event, EventKind, WordKind};
use retake_core::outcome::{Outcome, Verdict};
use retake_core::plan::{Arbiter, Review};
use retake_core::run::{Phase, Run, RunState, Stage, Task};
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
    /// The rounds that only merge what has been reviewed with a new base.
    bare_updates: BTreeSet<TaskId>,
    /// The changes that have landed in each roll-up, by its anchor. `None` is the run itself.
    landed: BTreeMap<Option<TaskId>, BTreeSet<Key>>,
    rejected: BTreeSet<Commit>,
    /// Commits that may be in the history even if they were once rejected: those that landed, those
    /// that a person let through by an override, those that subtasks started from, and those that only
    /// their base had held up.
    kept: BTreeSet<Commit>,
}

pub(super) fn happened(world: &mut World, commit: &Committed<'_>, event: &Event) -> Checked {
    let (id, candidate) = (event.task, &commit.run[event.task].draft.commit);
    let account = &mut world.records.runs[commit.number.0].landings;
    if let EventKind::TaskMoved(stage) = &event.kind {
        account.failed.remove(&id);
        if matches!(stage, Stage::Blocked | Stage::Ready(Phase::Build)) {
            account.bare_updates.remove(&id);
        }
    }
    match &event.kind {
        EventKind::TaskMoved(Stage::Failed(_)) => drop(account.failed.insert(id)),
        EventKind::UpdateBegun(_) => drop(account.bare_updates.insert(id)),
        EventKind::WordGiven(word) if word.kind == WordKind::Approve && !word.person.is_empty() => {
            account.approvals.insert(id, (word.subject.clone(), account.failed.contains(&id)));
            account.kept.extend(candidate.clone().filter(|_| account.failed.contains(&id)));
        }
        EventKind::SubtasksCreated(_) | EventKind::TaskMoved(Stage::Blocked) => {
            account.approvals.remove(&id);
            account.kept.extend(candidate.clone());
        }
        EventKind::TaskRejected(rejected) => {
            account.rejected.extend(rejected.restart.commit.clone())
        }
        EventKind::CatchUpDue => account.kept.extend(candidate.clone()),
        // A commit that failed its checks by chance is as good as any other once it is approved.
        EventKind::PlaceKept => account.rejected.retain(|it| Some(it) != candidate.as_ref()),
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
    let is_bare_update = record.landings.bare_updates.contains(&task);
    let is_as_it_was = is_bare_update && finds_nothing_to_update(commit.run, &commit.run[task]);
    ensure!(
        approval.is_some() || !needs_approval || is_as_it_was,
        "task {task} landed without its approval"
    );
    if is_bare_update || approval.is_some_and(|&(_, overrides)| overrides) {
        return Ok(());
    }
    let (mut checked, mut only_resolves) = (false, false);
    let (mut verdicts, mut arbitrated) = (BTreeMap::new(), None);
    let jobs = records.jobs_of(commit.number).filter(|(_, job)| job.step.task == task);
    for (job, result) in jobs.filter_map(|(_, job)| job.accepted()) {
        match (&job.work, &result.outcome) {
            (_, Outcome::Built(built)) => {
                (checked, arbitrated, verdicts) = Default::default();
                only_resolves =
                    built.only_resolves && built.commit == commit.run[task].draft.commit;
            }
            (Some(Work::Check(check)), Outcome::Checked(it)) if check.commit == candidate => {
                checked = it.failed.is_none();
            }
            (Some(Work::Evaluate(review)), Outcome::Verdict(it)) if review.commit == candidate => {
                verdicts.insert(review.evaluator.as_str(), it);
            }
            (Some(Work::Arbitrate(review)), Outcome::Verdict(it)) if review.commit == candidate => {
                arbitrated = Some(approves(it, review.finding_count));
            }
            _ => {}
        }
    }
    // With a repository, `line` holds each head to the checks.
    ensure!(
        checked || settings.checks.is_empty() || commit.run.has_repo(),
        "task {task} landed without passing its checks"
    );
    let is_narrow = only_resolves && commit.run[task].subtasks.is_empty();
    let narrow = settings.conflict_review.as_ref().filter(|_| is_narrow);
    ensure!(
        is_reviewed(narrow.unwrap_or(&settings.review), &verdicts, arbitrated),
        "task {task} landed without passing exactly its review"
    );
    Ok(())
}

/// Whether a round of the root has only looked at a base that has not moved, and leaves all as it is.
pub(super) fn finds_nothing_to_update(run: &Run, task: &Task) -> bool {
    task.only_updates && task.jobs.iter().all(|&job| run[job].step.phase() == Phase::Prepare)
}

/// A verdict that is not valid approves nothing.
fn approves(verdict: &Verdict, finding_count: u32) -> bool {
    verdict.approved
        && verdict.findings.iter().all(|finding| !finding.text.is_empty())
        && verdict.rulings.iter().all(|ruling| ruling.finding <= finding_count)
}

/// `arbitrated` is the arbiter's decision, if one was called.
fn is_reviewed(
    review: &Review,
    verdicts: &BTreeMap<&str, &Verdict>,
    arbitrated: Option<bool>,
) -> bool {
    let (all, approvals) = (verdicts.len(), verdicts.values().filter(|it| approves(it, 0)).count());
    let is_clean = approvals == all && verdicts.values().all(|it| it.findings.is_empty());
    verdicts.keys().eq(review.evaluators.iter().map(|it| &it.name))
        && match review.arbiter {
            Arbiter::All => approvals == all,
            Arbiter::Majority => approvals * 2 > all,
            Arbiter::Agent { only_for_findings: true, .. } if is_clean => arbitrated.is_none(),
            Arbiter::Agent { .. } => arbitrated == Some(true),
        }
}

fn landed(world: &mut World, commit: &Committed<'_>, id: TaskId, head: Option<&Commit>) -> Checked {
    let (World { git, records, .. }, task) = (world, &commit.run[id]);
    let (Some(head), Some(candidate)) = (head, &task.draft.commit) else {
        ensure!(!commit.run.has_repo(), "task {id} landed no commit");
        return Ok(());
    };
    ensure!(!git.node(head).has_markers, "task {id} landed conflict markers");
    let is_own = |change: &&Key| {
        let job = records.jobs.get(change).filter(|job| job.step.phase() == Phase::Build);
        job.is_some_and(|job| commit.run[job.step.task].anchor == task.anchor)
    };
    let own: Vec<Key> = git.node(candidate).changes.iter().filter(is_own).copied().collect();
    let landed = &mut records.runs[commit.number.0].landings.landed;
    let below = landed.get(&Some(task.anchor)).cloned().unwrap_or_default();
    let parent = commit.run.position(id).parent.map(|parent| commit.run[parent].anchor);
    landed.entry(parent).or_default().extend(own.into_iter().chain(below));
    Ok(())
}

pub(super) fn assigned(world: &World, key: Key, job: &Job) -> Checked {
    let (Some(Work::Publish(publish)), true) = (&job.work, is_wanted(&world.records, key)) else {
        return Ok(());
    };
    let (head, account) =
        (Commit::from(publish.commit.as_str()), &world.records.run(key.run).landings);
    let mut landed = account.landed.get(&None).cloned().unwrap_or_default();
    let base = world.records.run(key.run).stored().and_then(|run| run.base.as_ref());
    landed.extend(base.into_iter().flat_map(|base| &world.git.node(base).changes));
    let published = &world.git.node(&head).changes;
    ensure!(
        *published == landed,
        "{key} publishes other changes than those that landed: {:?} differ",
        published.symmetric_difference(&landed).map(Key::to_string).collect::<Vec<_>>()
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
