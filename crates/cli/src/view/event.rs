//! A run's events, one line each.

use retake_core::text::{first_line, head};
use retake_proto::v1::event::Kind;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{
    Decision, Disposition, Event, JobAssigned, JobEnded, JobRecord, NoticeDeferred, NoticeSettled,
    Phase, RunChange, RunState, Task, TaskMoved, TaskState, Verdict, WaitReason, Word, WordKind,
};

use super::line::{Line, Tone};
use super::words::{self, count, short, task_name};

/// The most bytes of anyone's text that a line quotes.
const MAX_QUOTE: usize = 200;

/// Who wants to see an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Only someone who asked for the whole log.
    Bookkeeping,
    /// Someone who follows the run without its tree.
    Progress,
    /// Also someone who has the tree: a setback, which the tree soon stops showing.
    Setback,
}

/// The event in a line. `task` is the one that it concerns, as it is now.
pub fn describe(event: &Event, task: Option<&Task>) -> (Weight, Line) {
    let (weight, what) = match &event.kind {
        Some(Kind::RunSubmitted(run)) => {
            let line = format!("run {} submitted by {}", run.run_id, run.creator);
            return (Weight::Bookkeeping, plain(line));
        }
        Some(Kind::RunStateChanged(change)) => {
            let line = plain("run ").append(words::run_state(change.state()));
            let weight = if change.state() == RunState::Waiting {
                Weight::Progress
            } else {
                Weight::Bookkeeping
            };
            return (weight, quoting(line, &change.reason));
        }
        Some(Kind::TaskStarted(started)) => {
            (Weight::Bookkeeping, at_commit(plain("started"), &started.base_commit))
        }
        Some(Kind::TaskMoved(moved)) => task_moved(moved),
        Some(Kind::JobAssigned(job)) => (Weight::Progress, job_assigned(job, task)),
        Some(Kind::JobStopRequested(stop)) => {
            (Weight::Bookkeeping, plain(format!("job {} is told to stop", stop.job_id)))
        }
        Some(Kind::JobEnded(ended)) => job_ended(ended, task),
        Some(Kind::LateUsageCounted(late)) => {
            (Weight::Bookkeeping, plain(format!("job {} reported its cost late", late.job_id)))
        }
        Some(Kind::TaskRejected(rejected)) => {
            let rejection = rejected.rejection.clone().unwrap_or_default();
            (Weight::Setback, words::rejection(&rejection).clip(MAX_QUOTE))
        }
        Some(Kind::FixAttemptCreated(_)) => {
            let number = task.map(|task| format!(" (attempt {})", task.attempt + 1));
            let is_fix = task.is_none_or(|task| task.rejection.is_some());
            let what = if is_fix { "gets a fix attempt" } else { "gets a new attempt" };
            (Weight::Progress, plain(what).faint(number.unwrap_or_default()))
        }
        Some(Kind::TaskLanded(landed)) => {
            let word = if landed.head_commit.is_empty() { "accepted" } else { "landed" };
            (Weight::Progress, at_commit(Line::of(Tone::Good, word), &landed.head_commit))
        }
        Some(Kind::SubtasksCreated(created)) => {
            let keys: Vec<_> = created.tasks.iter().map(|task| task.key.as_str()).collect();
            (Weight::Progress, quoting(plain("created subtasks"), &keys.join(", ")))
        }
        Some(Kind::WordGiven(word)) => (Weight::Progress, word_given(word)),
        Some(kind) => later_kind(kind),
        None => (Weight::Bookkeeping, plain("an event that this version does not know")),
    };
    (weight, Line::of(Tone::Strong, task_name(&event.task_path)).plain(": ").append(what))
}

/// The kinds of event that format 2 brought.
fn later_kind(kind: &Kind) -> (Weight, Line) {
    let news = |text: &str| (Weight::Progress, plain(text));
    let quiet = |line| (Weight::Bookkeeping, line);
    match kind {
        Kind::PlaceKept(_) => news("keeps its place in the landing line"),
        Kind::PlaceGivenUp(_) => news("gives up its place in the landing line"),
        Kind::PathsAllowed(allowed) => {
            let line = plain(format!("{} allows its changes to", allowed.person));
            (Weight::Progress, quoting(line, &allowed.paths.join(", ")))
        }
        Kind::ReviewNarrowed(_) => news("only its resolution is reviewed"),
        Kind::ChecksWaived(waived) => (
            Weight::Progress,
            quoting(plain("lands without the checks"), &waived.commands.join(", ")),
        ),
        Kind::BaseBlamed(_) => {
            (Weight::Setback, Line::of(Tone::Attention, "a check fails on the base too"))
        }
        Kind::CatchUpDue(_) => news("is merged with its new base, and checked again"),
        Kind::CaughtUp(merge) => quiet(at_commit(plain("merged with its new base"), &merge.commit)),
        Kind::TaskAmended(_) => quiet(plain("has new terms")),
        Kind::WorkGiven(work) => {
            quiet(at_commit(plain("takes its work with no agent"), &work.commit))
        }
        Kind::UpdateBegun(update) => quiet(quoting(plain("is updated onto"), &update.revision)),
        Kind::PredecessorCompleted(_) => news("the run that it waited for has completed"),
        Kind::ForgeRecorded(_) => quiet(plain("has news of its pull request")),
        Kind::CommitAdopted(it) => quiet(at_commit(plain("takes over the work"), &it.commit)),
        Kind::NoticeRaised(notice) => quiet(quoting(plain("raised a notice"), &notice.text)),
        Kind::NoticeDeferred(NoticeDeferred { number, error, .. }) if error.is_empty() => {
            quiet(plain(format!("sends notice {number}")))
        }
        Kind::NoticeDeferred(NoticeDeferred { number, error, .. }) => {
            (Weight::Setback, quoting(plain(format!("notice {number} has not arrived")), error))
        }
        Kind::NoticeSettled(NoticeSettled { number, error }) if error.is_empty() => {
            quiet(plain(format!("notice {number} has arrived")))
        }
        Kind::NoticeSettled(NoticeSettled { number, error }) => {
            (Weight::Setback, quoting(plain(format!("notice {number} is given up")), error))
        }
        _ => quiet(plain("changed")),
    }
}

fn plain(text: impl std::fmt::Display) -> Line {
    Line::of(Tone::Plain, text)
}

fn quoting(line: Line, text: &str) -> Line {
    let words: Vec<_> = text.split_whitespace().take(MAX_QUOTE).collect();
    match head(&words.join(" "), MAX_QUOTE) {
        quote if quote.is_empty() => line,
        quote => line.plain(": ").plain(quote),
    }
}

fn at_commit(line: Line, commit: &str) -> Line {
    if commit.is_empty() { line } else { line.faint(format!(" at {}", short(commit))) }
}

fn job(task: Option<&Task>, id: u32) -> Option<&JobRecord> {
    task?.jobs.iter().find(|job| job.id == id)
}

fn task_moved(moved: &TaskMoved) -> (Weight, Line) {
    let quiet = |text: &str| (Weight::Bookkeeping, plain(text));
    match moved.state() {
        TaskState::Failed => {
            (Weight::Setback, quoting(Line::of(Tone::Bad, "failed"), &moved.reason))
        }
        TaskState::Cancelled if moved.skipped => (Weight::Progress, plain("skipped")),
        TaskState::Cancelled => (Weight::Progress, plain("cancelled")),
        TaskState::Waiting => {
            let what = match moved.wait_reason() {
                WaitReason::Answer => "waits for an answer",
                WaitReason::SubtaskApproval => "waits for approval of its subtasks",
                _ => "waits for approval",
            };
            (Weight::Progress, Line::of(Tone::Attention, what))
        }
        TaskState::Ready => quiet(&format!("ready to {}", words::phase(moved.phase()))),
        TaskState::Blocked => quiet("waits for its subtasks"),
        TaskState::Pending => quiet("pending"),
        TaskState::Completed => quiet("completed"),
        TaskState::Rejected => quiet("rejected"),
        TaskState::Running | TaskState::Unspecified => quiet("moved"),
    }
}

fn job_assigned(assigned: &JobAssigned, task: Option<&Task>) -> Line {
    let evaluator = job(task, assigned.job_id).map_or("", |job| &job.evaluator);
    let line = quoting(Line::of(Tone::Busy, words::doing(assigned.phase())), evaluator);
    match assigned.agent.as_str() {
        "" => line.faint(format!(" (job {})", assigned.job_id)),
        agent => line.faint(format!(" (job {}, {agent})", assigned.job_id)),
    }
}

fn job_ended(ended: &JobEnded, task: Option<&Task>) -> (Weight, Line) {
    let Some(result) = &ended.result else { return (Weight::Bookkeeping, plain("a job ended")) };
    let quiet = |line| (Weight::Bookkeeping, line);
    let (weight, line) = match &result.outcome {
        _ if ended.disposition() == Disposition::Dropped => {
            quiet(plain(format!("job {} ended, no longer wanted", result.job_id)))
        }
        Some(Outcome::Failure(failure)) => {
            let line = Line::of(Tone::Bad, format!("job {} gave no result", result.job_id));
            (Weight::Setback, quoting(line, &failure.message))
        }
        Some(Outcome::Built(built)) if !built.question.is_empty() => {
            (Weight::Progress, quoting(Line::of(Tone::Attention, "asks"), &built.question))
        }
        Some(Outcome::Built(built)) => {
            (Weight::Progress, quoting(plain("built"), &first_line(&built.summary, MAX_QUOTE)))
        }
        Some(Outcome::Checked(checked)) => match &checked.failed {
            None if !checked.flaky.is_empty() => flaky(&checked.flaky),
            None => (Weight::Progress, plain("checks passed")),
            Some(check) => quiet(quoting(plain("a check failed"), &check.command)),
        },
        Some(Outcome::Verdict(given)) => {
            (Weight::Progress, verdict(given, job(task, result.job_id)))
        }
        Some(Outcome::Prepared(base)) => quiet(at_commit(plain("pinned the base"), &base.commit)),
        Some(Outcome::Merged(merged)) if !merged.flaky.is_empty() => flaky(&merged.flaky),
        Some(Outcome::Merged(merged)) => quiet(at_commit(plain("merged"), &merged.commit)),
        Some(Outcome::Published(published)) => {
            (Weight::Progress, Line::of(Tone::Good, "published ").plain(&published.branch))
        }
        Some(Outcome::CleanedUp(_)) => quiet(plain("removed the run's refs")),
        None => quiet(plain(format!("job {} ended", result.job_id))),
    };
    let cost = words::dollars(result.usage.as_ref()).map(|money| format!(" ({money})"));
    (weight, line.faint(cost.unwrap_or_default()))
}

fn flaky(commands: &[String]) -> (Weight, Line) {
    let line = Line::of(Tone::Attention, "a flaky check failed, and then passed");
    (Weight::Progress, quoting(line, &commands.join(", ")))
}

fn verdict(verdict: &Verdict, job: Option<&JobRecord>) -> Line {
    let who = match job {
        Some(job) if job.phase() == Phase::Arbitrate => "the arbiter",
        Some(job) => &job.evaluator,
        None => "a reviewer",
    };
    let line = plain(who).plain(" ");
    let line = match verdict.decision() {
        Decision::Approve => line.with(Tone::Good, "approves"),
        _ => line.with(Tone::Bad, "rejects"),
    };
    let more = verdict.findings.len().saturating_sub(1);
    match verdict.findings.first() {
        Some(first) if more > 0 => {
            quoting(line, &first.text).faint(format!(" (and {})", count(more, "more finding")))
        }
        Some(only) => quoting(line, &only.text),
        None => quoting(line, &verdict.reason),
    }
}

fn word_given(word: &Word) -> Line {
    let changed = |did| quoting(plain(format!("{} {did}", word.person)), &word.subject);
    match word.change() {
        RunChange::Add => return changed("added"),
        RunChange::Amend => return changed("amended"),
        RunChange::HandBack => return changed("handed back"),
        RunChange::Update => return changed("updates it onto"),
        RunChange::Unspecified => {}
    }
    let did = match word.kind() {
        WordKind::Answer => "answered",
        WordKind::Approve if word.overrode => "landed it in spite of its checks and review",
        WordKind::Approve => "approved",
        WordKind::Reject => "rejected",
        WordKind::Tell if word.interrupted => "interrupted it",
        WordKind::Tell | WordKind::Unspecified => "said",
        WordKind::Retry => "retried",
        WordKind::Cancel if word.skip => "skipped it",
        WordKind::Cancel => "cancelled",
        WordKind::Delete => "deleted the run",
    };
    quoting(plain(format!("{} {did}", word.person)), &word.text)
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::{Failure, Finding, JobResult};

    use super::*;
    use crate::view::fixtures::task;

    fn ended(outcome: Outcome, disposition: Disposition) -> Event {
        let result = Some(JobResult { job_id: 7, outcome: Some(outcome), ..JobResult::default() });
        let ended = JobEnded { result, disposition: disposition.into(), pause_end_time: None };
        Event { task_path: "api".into(), kind: Some(Kind::JobEnded(ended)), ..Event::default() }
    }

    #[test]
    fn a_verdict_names_its_evaluator_and_stays_on_one_line() {
        let mut task = task(2, 1, "api", TaskState::Running);
        task.jobs = vec![JobRecord { id: 7, evaluator: "tests".into(), ..JobRecord::default() }];
        let findings = vec![Finding { text: "No test.\nAt all.".into(), ..Finding::default() }];
        let verdict = Verdict { decision: Decision::Reject.into(), findings, ..Verdict::default() };
        let event = ended(Outcome::Verdict(verdict), Disposition::Accepted);
        assert_eq!(
            describe(&event, Some(&task)).1.to_string(),
            "api: tests rejects: No test. At all."
        );
    }

    #[test]
    fn a_failure_is_a_setback_unless_the_job_was_no_longer_wanted() {
        let weight = |disposition| {
            describe(&ended(Outcome::Failure(Failure::default()), disposition), None).0
        };
        assert_eq!(weight(Disposition::Charged), Weight::Setback);
        assert_eq!(weight(Disposition::Dropped), Weight::Bookkeeping);
    }
}
