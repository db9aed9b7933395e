//! Results, to and from `retake-core`.

use retake_core::outcome::{
    AgentSession, BaseFailure, Built, Checked, FailedCheck, Failure, FailureCause, FailureKind,
    Finding, JobResult, LeftOut, Merged, Outcome, Ruling, Severity, Verdict,
};
use retake_core::{Commit, JobId, Money, TaskId, Tokens, Usage};

use crate::convert::{Malformed, all, commit, commit_text, enums, try_all};
use crate::time::{from_time, to_time};
use crate::v1::job_result::Outcome as Kind;
use crate::v1::{self, Decision};

enums!(FailureKind, Unspecified => Crashed:
    Crashed, TimedOut, Inconclusive, Lost, NeverStarted, Stopped, RateLimited, Permanent);
enums!(FailureCause: Outage, ContextOverflow, ShareSpent, BadCredentials, BudgetUsd, BudgetTokens,
    BudgetJobs, MaxAttempts, MaxConflicts, Retries, Unchanged, Base, Protected);
enums!(Severity, Unspecified => Major: Minor, Major, Critical);

/// A cause as the number in a message.
pub(crate) fn cause_code(cause: Option<FailureCause>) -> i32 {
    cause.map_or(v1::FailureCause::Unspecified, Into::into).into()
}

/// The message's `run_id` is left empty.
impl From<&JobResult> for v1::JobResult {
    fn from(result: &JobResult) -> Self {
        let outcome = match &result.outcome {
            Outcome::Failure(failure) => Kind::Failure(failure.into()),
            Outcome::Prepared(base) => Kind::Prepared(v1::Prepared { commit: base.to_string() }),
            Outcome::Built(built) => Kind::Built(v1::Built {
                commit: commit_text(built.commit.as_ref()),
                summary: built.summary.clone(),
                unresolved_files: built.unresolved_files.clone(),
                question: built.question.clone().unwrap_or_default(),
                subtasks: all(&built.subtasks),
                only_resolves: built.only_resolves,
                unreported: built.unreported,
            }),
            Outcome::Checked(Checked { failed, flaky, warm }) => Kind::Checked(v1::Checked {
                warm: *warm,
                failed: failed.as_ref().map(Into::into),
                flaky: flaky.clone(),
            }),
            Outcome::Verdict(verdict) => Kind::Verdict(verdict.into()),
            Outcome::Merged(merged) => Kind::Merged(v1::Merged {
                commit: merged.commit.to_string(),
                conflicted_files: merged.conflicted_files.clone(),
                failed: merged.checked.failed.as_ref().map(Into::into),
                flaky: merged.checked.flaky.clone(),
                warm: merged.checked.warm,
                left_out: all(&merged.left_out),
            }),
            Outcome::Published(branch) => Kind::Published(v1::Published { branch: branch.clone() }),
            Outcome::CleanedUp => Kind::CleanedUp(v1::CleanedUp {}),
        };
        Self {
            run_id: String::new(),
            job_id: result.job.0,
            usage: v1::Usage::known(result.usage),
            session: result.session.as_ref().map(Into::into),
            output_size: result.output_size,
            prompt_size: result.prompt_size,
            diff_size: result.diff_size,
            fix_diff_size: result.fix_diff_size,
            warnings: all(&result.warnings),
            outcome: Some(outcome),
        }
    }
}

/// An outcome that cannot be read becomes a failure that says so: the job has ended all the same,
/// and what it cost still counts.
impl From<v1::JobResult> for JobResult {
    fn from(mut result: v1::JobResult) -> Self {
        let outcome = outcome(result.outcome.take()).unwrap_or_else(|error| {
            let message = format!("the job's result cannot be used: {error}");
            Outcome::Failure(Failure::new(FailureKind::Crashed, message))
        });
        result.with(outcome)
    }
}

impl v1::JobResult {
    /// For a stored result, whose outcome must mean what it meant when it was accepted.
    pub(crate) fn read(mut self) -> Result<JobResult, Malformed> {
        outcome(self.outcome.take()).map(|outcome| self.with(outcome))
    }

    fn with(self, outcome: Outcome) -> JobResult {
        JobResult {
            job: JobId(self.job_id),
            usage: self.usage.unwrap_or_default().into(),
            session: self.session.map(|session| AgentSession {
                id: session.id,
                total: session.total.unwrap_or_default().into(),
            }),
            output_size: self.output_size,
            prompt_size: self.prompt_size,
            diff_size: self.diff_size,
            fix_diff_size: self.fix_diff_size,
            warnings: self.warnings.into_iter().map(Into::into).collect(),
            outcome,
        }
    }
}

fn outcome(kind: Option<Kind>) -> Result<Outcome, Malformed> {
    let required = |text: &str| -> Result<Commit, Malformed> {
        commit(text)?.ok_or(Malformed::Missing("commit"))
    };
    Ok(match kind.ok_or(Malformed::Missing("outcome"))? {
        Kind::Failure(failure) => Outcome::Failure(Failure {
            kind: failure.kind().into(),
            cause: failure.cause().try_into().ok(),
            saved: commit(&failure.saved_commit)?,
            message: failure.message,
            checkout_kept: failure.checkout_kept,
            reset_time: failure.reset_time.map(to_time),
        }),
        Kind::Prepared(prepared) => Outcome::Prepared(required(&prepared.commit)?),
        Kind::Built(built) => Outcome::Built(Built {
            commit: commit(&built.commit)?,
            summary: built.summary,
            unresolved_files: built.unresolved_files,
            question: Some(built.question).filter(|question| !question.is_empty()),
            subtasks: try_all(built.subtasks)?,
            unreported: built.unreported,
            only_resolves: built.only_resolves,
        }),
        Kind::Checked(it) => Outcome::Checked(checked(it.failed, it.flaky, it.warm)?),
        Kind::Verdict(verdict) => Outcome::Verdict(verdict.try_into()?),
        Kind::Merged(merged) => Outcome::Merged(Merged {
            commit: required(&merged.commit)?,
            conflicted_files: merged.conflicted_files,
            checked: checked(merged.failed, merged.flaky, merged.warm)?,
            left_out: merged.left_out.into_iter().map(Into::into).collect(),
        }),
        Kind::Published(published) => Outcome::Published(published.branch),
        Kind::CleanedUp(_) => Outcome::CleanedUp,
    })
}

impl v1::Usage {
    /// The message for `usage`, unless nothing was reported.
    pub fn known(usage: Usage) -> Option<Self> {
        let tokens = usage.tokens.map(|Tokens { input, output, cache_read, cache_write }| {
            v1::Tokens { input, output, cache_read, cache_write }
        });
        let Usage { cost, estimated, incomplete, .. } = usage;
        let cost_usd = cost.map(Money::usd);
        (!usage.is_unknown()).then_some(Self { cost_usd, tokens, estimated, incomplete })
    }
}

impl From<v1::Usage> for Usage {
    fn from(usage: v1::Usage) -> Self {
        let tokens = usage.tokens.map(|v1::Tokens { input, output, cache_read, cache_write }| {
            Tokens { input, output, cache_read, cache_write }
        });
        let v1::Usage { cost_usd, estimated, incomplete, .. } = usage;
        Self { cost: cost_usd.map(Money::from_usd), tokens, estimated, incomplete }
    }
}

impl From<&AgentSession> for v1::AgentSession {
    fn from(session: &AgentSession) -> Self {
        Self { id: session.id.clone(), total: v1::Usage::known(session.total) }
    }
}

impl From<&Failure> for v1::Failure {
    fn from(failure: &Failure) -> Self {
        Self {
            kind: v1::FailureKind::from(failure.kind).into(),
            cause: cause_code(failure.cause),
            message: failure.message.clone(),
            saved_commit: commit_text(failure.saved.as_ref()),
            checkout_kept: failure.checkout_kept,
            reset_time: failure.reset_time.map(from_time),
        }
    }
}

impl From<&FailedCheck> for v1::FailedCheck {
    fn from(check: &FailedCheck) -> Self {
        let on_base = check.on_base.clone().map(|base| v1::BaseFailure {
            commit: base.commit.to_string(),
            output: base.output,
            missing_program: base.missing_program.unwrap_or_default(),
        });
        Self { command: check.command.clone(), output: check.output.clone(), on_base }
    }
}

fn checked(
    failed: Option<v1::FailedCheck>,
    flaky: Vec<String>,
    warm: bool,
) -> Result<Checked, Malformed> {
    let Some(v1::FailedCheck { command, output, on_base }) = failed else {
        return Ok(Checked { failed: None, flaky, warm });
    };
    let on_base = on_base.map(|base| {
        Ok::<_, Malformed>(BaseFailure {
            commit: commit(&base.commit)?.ok_or(Malformed::Missing("commit"))?,
            output: base.output,
            missing_program: Some(base.missing_program).filter(|name| !name.is_empty()),
        })
    });
    Ok(Checked {
        failed: Some(FailedCheck { command, output, on_base: on_base.transpose()? }),
        flaky,
        warm,
    })
}

impl From<&LeftOut> for v1::LeftOut {
    fn from(left_out: &LeftOut) -> Self {
        Self { task_id: left_out.task.0, behind_task_id: left_out.behind.map_or(0, |it| it.0) }
    }
}

impl From<v1::LeftOut> for LeftOut {
    fn from(v1::LeftOut { task_id, behind_task_id }: v1::LeftOut) -> Self {
        Self {
            task: TaskId(task_id),
            behind: (behind_task_id != 0).then_some(TaskId(behind_task_id)),
        }
    }
}

impl From<&Verdict> for v1::Verdict {
    fn from(verdict: &Verdict) -> Self {
        let ruling =
            |Ruling { finding, upheld, reason }: Ruling| v1::Ruling { finding, upheld, reason };
        Self {
            decision: if verdict.approved { Decision::Approve } else { Decision::Reject }.into(),
            findings: all(&verdict.findings),
            reason: verdict.reason.clone(),
            rulings: verdict.rulings.iter().cloned().map(ruling).collect(),
        }
    }
}

impl TryFrom<v1::Verdict> for Verdict {
    type Error = Malformed;

    fn try_from(verdict: v1::Verdict) -> Result<Self, Malformed> {
        let approved = match verdict.decision() {
            Decision::Approve => true,
            Decision::Reject => false,
            Decision::Unspecified => return Err(Malformed::Missing("decision")),
        };
        let ruling = |v1::Ruling { finding, upheld, reason }| Ruling { finding, upheld, reason };
        Ok(Self {
            approved,
            findings: verdict.findings.into_iter().map(Into::into).collect(),
            reason: verdict.reason,
            rulings: verdict.rulings.into_iter().map(ruling).collect(),
        })
    }
}

impl From<&Finding> for v1::Finding {
    fn from(finding: &Finding) -> Self {
        let Finding { severity, file, line, text, source } = finding.clone();
        Self { severity: v1::Severity::from(severity).into(), file, line, text, source }
    }
}

impl From<v1::Finding> for Finding {
    fn from(finding: v1::Finding) -> Self {
        let severity = finding.severity().into();
        let v1::Finding { file, line, text, source, .. } = finding;
        Self { severity, file, line, text, source }
    }
}
