//! Events, to and from `retake-core`.

use std::sync::Arc;

use prost::Message;
use retake_core::event::{
    Assignment, Disposition, Draft, Event, EventKind, GivenWork, Rejected, Rejection,
    RejectionCause, Submission,
};
use retake_core::run::{Ask, Halt, Phase, RunState, Stage};
use retake_core::{JobId, Money, TaskId, Time, format};

use crate::convert::{Malformed, all, commit, commit_text, enums, try_all};
use crate::plan::given;
use crate::result::cause_code;
use crate::time::{from_time, to_time};
use crate::v1::event::Kind;
use crate::v1::{self, TaskState, WaitReason};

enums!(Disposition: Accepted, Charged, Excused, Dropped);
enums!(Phase: Prepare, Build, Check, Evaluate, Arbitrate, Land, Publish, Cleanup);
enums!(RejectionCause: Check, Review, Conflict, MergedCheck, Person);
enums!(RunState: Running, Waiting, Completed, Failed, Cancelled, Deleting);

/// The events of one commit, as the store keeps them, after an event of the `previous` time.
pub fn encode_events(previous: Option<Time>, events: &[Event]) -> Vec<u8> {
    v1::EventBatch { previous_time: previous.map(from_time), events: all(events) }.encode_to_vec()
}

/// The reverse of [`encode_events`]. An event of an unknown kind is an error, and never skipped.
pub fn decode_events(bytes: &[u8]) -> Result<(Option<Time>, Vec<Event>), Malformed> {
    let batch = v1::EventBatch::decode(bytes)?;
    Ok((batch.previous_time.map(to_time), try_all(batch.events)?))
}

impl From<&Event> for v1::Event {
    fn from(event: &Event) -> Self {
        Self {
            time: Some(from_time(event.time)),
            task_id: event.task.0,
            kind: Some((&event.kind).into()),
            ..Self::default()
        }
    }
}

impl TryFrom<v1::Event> for Event {
    type Error = Malformed;

    fn try_from(event: v1::Event) -> Result<Self, Malformed> {
        Ok(Self {
            time: to_time(event.time.ok_or(Malformed::Missing("time"))?),
            task: TaskId(event.task_id),
            kind: event.kind.ok_or(Malformed::Missing("kind"))?.try_into()?,
        })
    }
}

impl From<&EventKind> for Kind {
    #[expect(clippy::too_many_lines, reason = "it is a table, with a row for each kind")]
    fn from(kind: &EventKind) -> Self {
        match kind {
            EventKind::RunSubmitted(submission) => Self::RunSubmitted(submission.as_ref().into()),
            EventKind::RunStateChanged { state, reason } => {
                let state = v1::RunState::from(*state).into();
                Self::RunStateChanged(v1::RunStateChanged { state, reason: reason.clone() })
            }
            EventKind::TaskStarted(base) => {
                Self::TaskStarted(v1::TaskStarted { base_commit: base.to_string() })
            }
            EventKind::TaskMoved(stage) => Self::TaskMoved(stage.into()),
            EventKind::JobAssigned(job) => Self::JobAssigned(job.into()),
            EventKind::JobStopRequested(job) => {
                Self::JobStopRequested(v1::JobStopRequested { job_id: job.0 })
            }
            EventKind::JobEnded { result, disposition, pause_until } => {
                Self::JobEnded(v1::JobEnded {
                    result: Some(result.as_ref().into()),
                    disposition: v1::Disposition::from(*disposition).into(),
                    pause_end_time: pause_until.map(from_time),
                })
            }
            EventKind::LateUsageCounted(job, usage) => {
                let usage = v1::Usage::known(*usage);
                Self::LateUsageCounted(v1::LateUsageCounted { job_id: job.0, usage })
            }
            EventKind::TaskRejected(rejected) => Self::TaskRejected(v1::TaskRejected {
                rejection: Some((&rejected.rejection).into()),
                base_commit: commit_text(rejected.restart.base.as_ref()),
                origin_commit: commit_text(rejected.restart.commit.as_ref()),
                amend: rejected.restart.amend,
            }),
            EventKind::FixAttemptCreated(fix) => {
                Self::FixAttemptCreated(v1::FixAttemptCreated { fix_task_id: fix.0 })
            }
            EventKind::TaskLanded(head) => {
                Self::TaskLanded(v1::TaskLanded { head_commit: commit_text(head.as_ref()) })
            }
            EventKind::SubtasksCreated(specs) => {
                Self::SubtasksCreated(v1::SubtasksCreated { tasks: all(specs.iter()) })
            }
            EventKind::WordGiven(word) => Self::WordGiven(word.as_ref().into()),
            EventKind::PlaceKept => Self::PlaceKept(v1::PlaceKept {}),
            EventKind::PlaceGivenUp => Self::PlaceGivenUp(v1::PlaceGivenUp {}),
            EventKind::ReviewNarrowed => Self::ReviewNarrowed(v1::ReviewNarrowed {}),
            EventKind::ChecksWaived(commands) => {
                Self::ChecksWaived(v1::ChecksWaived { commands: commands.to_vec() })
            }
            EventKind::BaseBlamed { mender } => {
                Self::BaseBlamed(v1::BaseBlamed { mender_task_id: mender.0 })
            }
            EventKind::PathsAllowed { person, paths } => Self::PathsAllowed(v1::PathsAllowed {
                person: person.clone(),
                paths: paths.clone(),
            }),
            EventKind::CatchUpDue => Self::CatchUpDue(v1::CatchUpDue {}),
            EventKind::CaughtUp { base, commit } => Self::CaughtUp(v1::CaughtUp {
                base_commit: base.to_string(),
                commit: commit.to_string(),
            }),
            EventKind::TaskAmended(changes) => {
                Self::TaskAmended(v1::TaskAmended { changes: Some(changes.as_ref().into()) })
            }
            EventKind::WorkGiven(work) => Self::WorkGiven(v1::WorkGiven {
                commit: commit_text(work.commit.as_ref()),
                person: work.person.clone().unwrap_or_default(),
                summary: work.summary.clone(),
            }),
            EventKind::UpdateBegun(revision) => {
                Self::UpdateBegun(v1::UpdateBegun { revision: revision.clone() })
            }
            EventKind::PredecessorCompleted(head) => {
                Self::PredecessorCompleted(v1::PredecessorCompleted {
                    head_commit: head.to_string(),
                })
            }
            EventKind::ForgeRecorded(record) => {
                Self::ForgeRecorded(v1::ForgeRecorded { state: Some(record.as_ref().into()) })
            }
            EventKind::CommitAdopted(commit) => {
                Self::CommitAdopted(v1::CommitAdopted { commit: commit.to_string() })
            }
            EventKind::NoticeRaised(notice) => Self::NoticeRaised(notice.as_ref().into()),
            EventKind::NoticeDeferred { number, until, error } => {
                Self::NoticeDeferred(v1::NoticeDeferred {
                    number: *number,
                    next_time: Some(from_time(*until)),
                    error: error.clone().unwrap_or_default(),
                })
            }
            EventKind::NoticeSettled { number, error } => Self::NoticeSettled(v1::NoticeSettled {
                number: *number,
                error: error.clone().unwrap_or_default(),
            }),
        }
    }
}

impl TryFrom<Kind> for EventKind {
    type Error = Malformed;

    fn try_from(kind: Kind) -> Result<Self, Malformed> {
        Ok(match kind {
            Kind::RunSubmitted(submitted) => Self::RunSubmitted(Arc::new(submitted.try_into()?)),
            Kind::RunStateChanged(changed) => {
                Self::RunStateChanged { state: changed.state().try_into()?, reason: changed.reason }
            }
            Kind::TaskStarted(started) => {
                Self::TaskStarted(commit(&started.base_commit)?.ok_or(Malformed::Missing("base"))?)
            }
            Kind::TaskMoved(moved) => Self::TaskMoved(moved.try_into()?),
            Kind::JobAssigned(assigned) => Self::JobAssigned(assigned.try_into()?),
            Kind::JobStopRequested(stop) => Self::JobStopRequested(JobId(stop.job_id)),
            Kind::JobEnded(ended) => Self::JobEnded {
                disposition: ended.disposition().try_into()?,
                pause_until: ended.pause_end_time.map(to_time),
                result: Arc::new(ended.result.ok_or(Malformed::Missing("result"))?.read()?),
            },
            Kind::LateUsageCounted(late) => {
                Self::LateUsageCounted(JobId(late.job_id), late.usage.unwrap_or_default().into())
            }
            Kind::TaskRejected(rejected) => Self::TaskRejected(Arc::new(Rejected {
                rejection: rejected.rejection.ok_or(Malformed::Missing("rejection"))?.try_into()?,
                restart: Draft {
                    base: commit(&rejected.base_commit)?,
                    commit: commit(&rejected.origin_commit)?,
                    amend: rejected.amend,
                },
            })),
            Kind::FixAttemptCreated(created) => {
                Self::FixAttemptCreated(TaskId(created.fix_task_id))
            }
            Kind::TaskLanded(landed) => Self::TaskLanded(commit(&landed.head_commit)?),
            Kind::SubtasksCreated(created) => Self::SubtasksCreated(try_all(created.tasks)?.into()),
            Kind::WordGiven(word) => Self::WordGiven(Arc::new(word.try_into()?)),
            Kind::PlaceKept(_) => Self::PlaceKept,
            Kind::PlaceGivenUp(_) => Self::PlaceGivenUp,
            Kind::ReviewNarrowed(_) => Self::ReviewNarrowed,
            Kind::ChecksWaived(waived) => Self::ChecksWaived(waived.commands.into()),
            Kind::BaseBlamed(blamed) => Self::BaseBlamed { mender: TaskId(blamed.mender_task_id) },
            Kind::PathsAllowed(v1::PathsAllowed { person, paths }) => {
                Self::PathsAllowed { person, paths }
            }
            Kind::CatchUpDue(_) => Self::CatchUpDue,
            Kind::CaughtUp(merge) => Self::CaughtUp {
                base: commit(&merge.base_commit)?.ok_or(Malformed::Missing("base"))?,
                commit: commit(&merge.commit)?.ok_or(Malformed::Missing("commit"))?,
            },
            Kind::TaskAmended(amended) => {
                Self::TaskAmended(Arc::new(amended.changes.unwrap_or_default().try_into()?))
            }
            Kind::WorkGiven(work) => Self::WorkGiven(Arc::new(GivenWork {
                commit: commit(&work.commit)?,
                person: given(work.person),
                summary: work.summary,
            })),
            Kind::UpdateBegun(begun) => Self::UpdateBegun(begun.revision),
            Kind::PredecessorCompleted(other) => Self::PredecessorCompleted(
                commit(&other.head_commit)?.ok_or(Malformed::Missing("head"))?,
            ),
            Kind::ForgeRecorded(recorded) => {
                Self::ForgeRecorded(Arc::new((&recorded.state.unwrap_or_default()).into()))
            }
            Kind::CommitAdopted(adopted) => {
                Self::CommitAdopted(commit(&adopted.commit)?.ok_or(Malformed::Commit)?)
            }
            Kind::NoticeRaised(raised) => Self::NoticeRaised(Arc::new(raised.try_into()?)),
            Kind::NoticeDeferred(v1::NoticeDeferred { number, next_time, error }) => {
                let until = to_time(next_time.unwrap_or_default());
                Self::NoticeDeferred { number, until, error: given(error) }
            }
            Kind::NoticeSettled(v1::NoticeSettled { number, error }) => {
                Self::NoticeSettled { number, error: given(error) }
            }
        })
    }
}

impl From<&Submission> for v1::RunSubmitted {
    fn from(submission: &Submission) -> Self {
        Self {
            run_id: submission.id.to_string(),
            namespace: submission.namespace.clone(),
            creator: submission.creator.clone(),
            credentials_id: submission.credentials_id.clone(),
            check_only: submission.check_only,
            after_run_id: submission.after.as_ref().map(ToString::to_string).unwrap_or_default(),
            plan: Some((&submission.plan).into()),
        }
    }
}

impl TryFrom<v1::RunSubmitted> for Submission {
    type Error = Malformed;

    fn try_from(submitted: v1::RunSubmitted) -> Result<Self, Malformed> {
        Ok(Self {
            id: submitted.run_id.as_str().into(),
            namespace: submitted.namespace,
            creator: submitted.creator,
            credentials_id: submitted.credentials_id,
            check_only: submitted.check_only,
            after: given(submitted.after_run_id).as_deref().map(Into::into),
            plan: submitted.plan.ok_or(Malformed::Missing("plan"))?.try_into()?,
        })
    }
}

impl From<&Assignment> for v1::JobAssigned {
    fn from(job: &Assignment) -> Self {
        Self {
            job_id: job.job.0,
            phase: v1::Phase::from(job.phase).into(),
            evaluator: job.evaluator as u32,
            executor_id: job.executor.to_string(),
            format: job.format,
            companion_ids: job.companions.iter().map(|task| task.0).collect(),
            share_usd: job.share.map(Money::usd),
            agent: job.agent.clone().unwrap_or_default(),
        }
    }
}

impl TryFrom<v1::JobAssigned> for Assignment {
    type Error = Malformed;

    fn try_from(assigned: v1::JobAssigned) -> Result<Self, Malformed> {
        Ok(Self {
            job: JobId(assigned.job_id),
            phase: assigned.phase().try_into()?,
            evaluator: assigned.evaluator as usize,
            executor: assigned.executor_id.as_str().into(),
            format: assigned.format.max(format::FIRST),
            companions: assigned.companion_ids.into_iter().map(TaskId).collect(),
            share: assigned.share_usd.map(Money::from_usd),
            agent: crate::plan::given(assigned.agent),
        })
    }
}

impl From<&Stage> for v1::TaskMoved {
    fn from(stage: &Stage) -> Self {
        let mut moved = Self::default();
        let state = match stage {
            Stage::Pending => TaskState::Pending,
            Stage::Blocked => TaskState::Blocked,
            Stage::Ready(phase) => {
                moved.set_phase((*phase).into());
                TaskState::Ready
            }
            Stage::Waiting(ask) => {
                moved.set_wait_reason((*ask).into());
                TaskState::Waiting
            }
            Stage::Completed => TaskState::Completed,
            Stage::Rejected => TaskState::Rejected,
            Stage::Failed(Halt { cause, message }) => {
                (moved.cause, moved.reason) = (cause_code(*cause), message.to_string());
                TaskState::Failed
            }
            Stage::Cancelled | Stage::Skipped => TaskState::Cancelled,
        };
        Self { state: state.into(), skipped: *stage == Stage::Skipped, ..moved }
    }
}

impl TryFrom<v1::TaskMoved> for Stage {
    type Error = Malformed;

    fn try_from(moved: v1::TaskMoved) -> Result<Self, Malformed> {
        Ok(match moved.state() {
            TaskState::Pending => Self::Pending,
            TaskState::Blocked => Self::Blocked,
            TaskState::Ready => Self::Ready(moved.phase().try_into()?),
            TaskState::Waiting => Self::Waiting(match moved.wait_reason() {
                WaitReason::Answer => Ask::Answer,
                WaitReason::Approval => Ask::Approval,
                WaitReason::SubtaskApproval => Ask::SubtaskApproval,
                _ => return Err(Malformed::Missing("wait_reason")),
            }),
            TaskState::Completed => Self::Completed,
            TaskState::Rejected => Self::Rejected,
            TaskState::Failed => Self::Failed(Halt {
                cause: moved.cause().try_into().ok(),
                message: moved.reason.into(),
            }),
            TaskState::Cancelled if moved.skipped => Self::Skipped,
            TaskState::Cancelled => Self::Cancelled,
            TaskState::Unspecified | TaskState::Running => return Err(Malformed::Missing("state")),
        })
    }
}

impl From<Ask> for WaitReason {
    fn from(ask: Ask) -> Self {
        match ask {
            Ask::Answer => Self::Answer,
            Ask::Approval => Self::Approval,
            Ask::SubtaskApproval => Self::SubtaskApproval,
        }
    }
}

impl From<&Rejection> for v1::Rejection {
    fn from(rejection: &Rejection) -> Self {
        Self {
            cause: v1::RejectionCause::from(rejection.cause).into(),
            findings: all(&rejection.findings),
            reason: rejection.reason.clone(),
        }
    }
}

impl TryFrom<v1::Rejection> for Rejection {
    type Error = Malformed;

    fn try_from(rejection: v1::Rejection) -> Result<Self, Malformed> {
        Ok(Self {
            cause: rejection.cause().try_into()?,
            findings: rejection.findings.into_iter().map(Into::into).collect(),
            reason: rejection.reason,
        })
    }
}
