//! Promise 4: a rejection, its findings and its fix attempt are one commit, and the fix attempt's
//! prompt has the findings.

use std::collections::BTreeMap;

use retake_core::TaskId;
use retake_core::event::{Event, EventKind, WordKind};
use retake_core::outcome::{Finding, Outcome, Verdict};
use retake_core::run::{Phase, Stage};
use retake_proto::v1::Job;
use retake_proto::v1::job::Work;

use super::{Checked, Committed};
use crate::records::{Key, Records};

const CHECKER: &str = "findings";

/// The texts that a fix attempt's prompts must hold, by position and attempt.
pub(crate) type Owed = BTreeMap<(u32, u32), Vec<String>>;

pub(super) fn happened(records: &mut Records, commit: &Committed<'_>, event: &Event) -> Checked {
    let task = &commit.run[event.task];
    if matches!(event.kind, EventKind::FixAttemptCreated(_)) && commit.events.iter().any(is_change)
    {
        records.runs[commit.number.0]
            .findings
            .entry((task.anchor.0, task.attempt + 1))
            .or_default();
    }
    // A person has overruled its findings.
    if matches!(event.kind, EventKind::TaskLanded(_)) {
        records.runs[commit.number.0].findings.remove(&(task.anchor.0, task.attempt + 1));
    }
    let EventKind::TaskRejected(_) = event.kind else { return Ok(()) };
    let mut own = commit.events.iter().filter(|other| other.task == task.id).map(|it| &it.kind);
    ensure!(
        own.clone().any(|kind| {
            matches!(kind, EventKind::FixAttemptCreated(_) | EventKind::TaskMoved(Stage::Failed(_)))
        }),
        "task {} was rejected with neither a fix attempt nor a failure",
        task.id
    );
    let by_person = own.find_map(|kind| match kind {
        EventKind::WordGiven(word) if word.kind == WordKind::Reject => {
            Some(vec![word.text.clone()])
        }
        _ => None,
    });
    let mut owed = by_person.unwrap_or_else(|| by_jobs(records, commit, task.id));
    // A fix attempt that changed nothing leaves its findings to the next builder.
    let before = task.supersedes.and_then(|earlier| commit.run[earlier].rejected.as_ref());
    if owed.is_empty() && before.is_some_and(|it| it.restart.commit == task.draft.commit) {
        let unmended = records.run(commit.number).findings.get(&(task.anchor.0, task.attempt));
        owed = unmended.cloned().unwrap_or_default();
    }
    ensure!(!owed.is_empty(), "task {} was rejected, though nobody found fault with it", task.id);
    records.runs[commit.number.0].findings.insert((task.anchor.0, task.attempt + 1), owed);
    Ok(())
}

/// Whether a person changes the run, which may begin an attempt with no rejection.
fn is_change(event: &Event) -> bool {
    use WordKind::{Add, Amend, HandBack, Update};
    matches!(&event.kind, EventKind::WordGiven(it) if matches!(it.kind, Add | Amend | HandBack | Update))
}

/// What the task's own jobs found wrong with its last candidate.
fn by_jobs(records: &Records, commit: &Committed<'_>, task: TaskId) -> Vec<String> {
    let jobs = records.jobs_of(commit.number).rev().map(|(_, job)| job);
    let mut verdicts: BTreeMap<usize, &Verdict> = BTreeMap::new();
    let mut arbiter = None;
    for job in jobs.filter(|job| job.step.task == task || job.companions.contains(&task)) {
        let Some((_, result)) = job.accepted() else { continue };
        match &result.outcome {
            Outcome::Verdict(it) if job.step.phase() == Phase::Arbitrate => {
                arbiter = arbiter.or(Some(it))
            }
            Outcome::Verdict(it) => drop(verdicts.entry(job.step.evaluator).or_insert(it)),
            // Verdicts outlast an amendment of the checks.
            Outcome::Checked(checked) if checked.failed.is_none() => {}
            _ if !verdicts.is_empty() => break,
            Outcome::Built(built) => return built.unresolved_files.clone(),
            Outcome::Checked(checked) => {
                return checked.failed.iter().map(|it| it.output.clone()).collect();
            }
            Outcome::Merged(merged) => {
                let output = merged.checked.failed.iter().map(|it| it.output.clone());
                return output.chain(merged.conflicted_files.clone()).collect();
            }
            _ => break,
        }
    }
    let text = |finding: &Finding| finding.text.clone();
    let Some(arbiter) = arbiter else {
        return verdicts
            .values()
            .filter(|it| !it.approved)
            .flat_map(|it| &it.findings)
            .map(text)
            .collect();
    };
    let upheld = |number| arbiter.rulings.iter().any(|it| it.finding == number && it.upheld);
    let numbered = (1..).zip(verdicts.values().flat_map(|verdict| &verdict.findings));
    numbered.filter(|it| upheld(it.0)).map(|it| it.1).chain(&arbiter.findings).map(text).collect()
}

pub(super) fn assigned(records: &Records, key: Key, job: &Job) -> Checked {
    let (Some(Work::Build(build)), 2..) = (&job.work, job.attempt) else { return Ok(()) };
    let Some(prompt) = build.call.as_ref().map(|call| &call.prompt) else { return Ok(()) };
    let owed = records.run(key.run).findings.get(&(job.anchor_id, job.attempt));
    ensure!(owed.is_some(), "{key} builds a fix attempt, though nothing was rejected");
    for finding in owed.into_iter().flatten() {
        ensure!(prompt.contains(finding), "the prompt of {key} lacks `{finding}`");
    }
    Ok(())
}
