//! How jobs end, and the limits on what they may say.

use crate::plan::TaskSpec;
use crate::warning::{self, Warning};
use crate::{Commit, JobId, TaskId, Time, Usage, text};

/// The longest summary, question, reason or message, in bytes.
pub const MAX_TEXT: usize = 16 * 1024;
/// The most findings in one verdict.
pub const MAX_FINDINGS: usize = 50;
/// The most bytes in all the findings of one verdict.
pub const MAX_FINDINGS_TEXT: usize = 64 * 1024;
/// The longest reason of one ruling, in bytes.
pub const MAX_RULING_TEXT: usize = 500;
/// The most file names in a list of conflicts, and the longest of them in bytes.
const MAX_FILES: usize = 200;
const MAX_FILE_NAME: usize = 300;
/// The most bytes of a check's command that a result repeats.
const MAX_COMMAND: usize = 1024;

/// How a job ended.
#[derive(Clone, Debug, PartialEq)]
pub struct JobResult {
    /// The job.
    pub job: JobId,
    /// What this job alone used.
    pub usage: Usage,
    /// The conversation that a later job may continue.
    pub session: Option<AgentSession>,
    /// The final length of its output.
    pub output_size: u64,
    /// The same for its prompt.
    pub prompt_size: u64,
    /// The length of its whole patch.
    pub diff_size: u64,
    /// The same for a fix attempt's own patch.
    pub fix_diff_size: u64,
    /// What it noticed that a person should know.
    pub warnings: Vec<Warning>,
    /// The phase's own result, or a failure.
    pub outcome: Outcome,
}

/// A conversation that an agent program keeps on its executor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSession {
    /// The program's own id for it.
    pub id: String,
    /// The totals that the program last reported for it.
    pub total: Usage,
}

/// A phase's result, or a failure.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The job gave no result.
    Failure(Failure),
    /// The base is this commit.
    Prepared(Commit),
    /// An agent's turn ended.
    Built(Built),
    /// The checks ran.
    Checked(Checked),
    /// A reviewer decided.
    Verdict(Verdict),
    /// Candidates were merged.
    Merged(Merged),
    /// The branch of this name exists.
    Published(String),
    /// The run's refs are gone.
    CleanedUp,
}

/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Decides whether the phase is retried, and at what cost.
    pub kind: FailureKind,
    /// What lies behind its kind, if that is known.
    pub cause: Option<FailureCause>,
    /// The same for people.
    pub message: String,
    /// A pushed snapshot of unfinished work.
    pub saved: Option<Commit>,
    /// Whether the executor holds work that was not pushed.
    pub checkout_kept: bool,
    /// When a rate limit ends, if the agent said.
    pub reset_time: Option<Time>,
}

impl Failure {
    /// A failure that left nothing behind.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            cause: None,
            message: message.into(),
            saved: None,
            checkout_kept: false,
            reset_time: None,
        }
    }
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The agent, or a step around it, failed.
    Crashed,
    /// A step passed its time limit.
    TimedOut,
    /// A reviewer gave no valid verdict.
    Inconclusive,
    /// The supervisor or its executor is gone.
    Lost,
    /// The assignment never reached the executor's disk.
    NeverStarted,
    /// Retake stopped it.
    Stopped,
    /// The agent met a rate or usage limit.
    RateLimited,
    /// A retry cannot help.
    Permanent,
}

/// Why a job or a task failed. Code goes by this, and never by the words of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// The model's provider is down, or cannot be reached.
    Outage,
    /// The agent's conversation no longer fits its model.
    ContextOverflow,
    /// The agent used up the share of the budget that its job was given.
    ShareSpent,
    /// The agent's key or login is missing, or was refused.
    BadCredentials,
    /// A budget's dollars are spent.
    BudgetUsd,
    /// A budget's tokens are spent.
    BudgetTokens,
    /// A budget's jobs are spent.
    BudgetJobs,
    /// `max_attempts` is spent.
    MaxAttempts,
    /// `max_conflicts` is spent.
    MaxConflicts,
    /// `retries` is spent.
    Retries,
    /// A fix attempt changed nothing.
    Unchanged,
    /// A check fails on the base too.
    Base,
    /// The builder keeps changing protected paths.
    Protected,
}

/// What an agent's turn left.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Built {
    /// The candidate, if there is a repository.
    pub commit: Option<Commit>,
    /// What the agent says that it did.
    pub summary: String,
    /// Files in which the change has conflict markers.
    pub unresolved_files: Vec<String>,
    /// A question for a person.
    pub question: Option<String>,
    /// Subtasks to finish before the next turn.
    pub subtasks: Vec<TaskSpec>,
    /// Whether it resolves a conflict, and changes no more than that needs.
    pub only_resolves: bool,
    /// Whether a model ended its turn without any report. The summary is then its last message.
    pub unreported: bool,
}

/// What came of running checks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    /// The first that failed, if any did.
    pub failed: Option<FailedCheck>,
    /// Those that failed, and then passed when they were run again.
    pub flaky: Vec<String>,
    /// Whether they passed beside files that an earlier job had left.
    pub warm: bool,
}

/// A check that did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    /// The shell command.
    pub command: String,
    /// The end of its output, and how it ended.
    pub output: String,
    /// Set if it ends the same way without the change.
    pub on_base: Option<BaseFailure>,
}

/// How a check, or `setup`, fails without a task's change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseFailure {
    /// The commit that it was run on.
    pub commit: Commit,
    /// The end of its output there, and how it ended.
    pub output: String,
    /// A program that the shell did not find, if that is the cause.
    pub missing_program: Option<String>,
}

/// Candidates merged with their parent's head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merged {
    /// The last merge commit. After a conflict it merges only one candidate, and has the markers.
    pub commit: Commit,
    /// The files that conflicted.
    pub conflicted_files: Vec<String>,
    /// What the checks made of the merged tree.
    pub checked: Checked,
    /// The job's candidates that the commit does not merge.
    pub left_out: Vec<LeftOut>,
}

/// A candidate that stays in the landing line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// Its task.
    pub task: TaskId,
    /// The sibling whose place it must wait behind, as it touches that one's files.
    pub behind: Option<TaskId>,
}

/// An evaluator's or an arbiter's result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Approve, or reject.
    pub approved: bool,
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// The reason for the decision.
    pub reason: String,
    /// An arbiter's word on the evaluators' findings.
    pub rulings: Vec<Ruling>,
}

/// One thing that is wrong with a candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The file, or nothing.
    pub file: String,
    /// The line in that file, or zero.
    pub line: u32,
    /// What is wrong.
    pub text: String,
    /// Who found it.
    pub source: String,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing, but no reason to reject.
    Minor,
    /// Must be fixed.
    #[default]
    Major,
    /// Loses data, breaks users or opens a hole.
    Critical,
}

/// An arbiter's word on one finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    /// The finding's number: from 1, through the evaluators in their order.
    pub finding: u32,
    /// Upheld, or dismissed.
    pub upheld: bool,
    /// Why.
    pub reason: String,
}

/// Why a verdict is not valid. The messages are addressed to the reviewer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidVerdict {
    /// A rejection names nothing to fix.
    #[error("a rejection needs at least one finding, so that the builder knows what to fix")]
    NoFinding,
    /// A finding has no text.
    #[error("a finding is blank: say what is wrong")]
    BlankFinding,
    /// A ruling is on a finding that does not exist.
    #[error("there is no finding {0} to rule on: the evaluators made {1}")]
    UnknownFinding(u32, usize),
    /// Two rulings are on one finding.
    #[error("finding {0} is ruled on twice: uphold it or dismiss it")]
    RuledTwice(u32),
    /// It passes a limit.
    #[error(
        "a verdict holds at most {MAX_FINDINGS} findings and {MAX_FINDINGS_TEXT} bytes of them: \
         keep the ones that matter most"
    )]
    TooLong,
}

impl Verdict {
    /// Checks a verdict that may rule on `finding_count` findings. An evaluator's rules on none.
    pub fn validate(&self, finding_count: usize) -> Result<(), InvalidVerdict> {
        let bytes: usize = self.findings.iter().map(|f| f.text.len() + f.file.len()).sum();
        if self.findings.len() > MAX_FINDINGS || bytes > MAX_FINDINGS_TEXT {
            return Err(InvalidVerdict::TooLong);
        }
        if self.findings.iter().any(|finding| finding.text.trim().is_empty()) {
            return Err(InvalidVerdict::BlankFinding);
        }
        let mut ruled = vec![false; finding_count];
        for &Ruling { finding, .. } in &self.rulings {
            let seen = (finding as usize).checked_sub(1).and_then(|index| ruled.get_mut(index));
            let seen = seen.ok_or(InvalidVerdict::UnknownFinding(finding, finding_count))?;
            if std::mem::replace(seen, true) {
                return Err(InvalidVerdict::RuledTwice(finding));
            }
        }
        let names_a_fault = !self.findings.is_empty() || self.rulings.iter().any(|r| r.upheld);
        if self.approved || names_a_fault { Ok(()) } else { Err(InvalidVerdict::NoFinding) }
    }
}

impl JobResult {
    /// A result with nothing but its outcome.
    pub fn new(job: JobId, outcome: Outcome) -> Self {
        Self {
            job,
            usage: Usage::default(),
            session: None,
            output_size: 0,
            prompt_size: 0,
            diff_size: 0,
            fix_diff_size: 0,
            warnings: Vec::new(),
            outcome,
        }
    }

    /// Cuts free text to its limits, so that no event or reply can grow without bound.
    pub fn clip(&mut self) {
        self.outcome.clip();
        warning::tidy(&mut self.warnings);
    }
}

impl Outcome {
    /// What came of the checks, if its job ran any.
    pub fn checked(&self) -> Option<&Checked> {
        match self {
            Self::Checked(checked) | Self::Merged(Merged { checked, .. }) => Some(checked),
            _ => None,
        }
    }

    fn clip(&mut self) {
        let clip = |text: &mut String| *text = text::head(text, MAX_TEXT);
        match self {
            Self::Failure(failure) => clip(&mut failure.message),
            Self::Built(built) => {
                clip(&mut built.summary);
                built.question.iter_mut().for_each(clip);
                clip_files(&mut built.unresolved_files);
            }
            Self::Checked(checked) => checked.clip(),
            Self::Verdict(verdict) => {
                clip(&mut verdict.reason);
                verdict.findings.iter_mut().for_each(|finding| finding.source.clear());
                for ruling in &mut verdict.rulings {
                    ruling.reason = text::head(&ruling.reason, MAX_RULING_TEXT);
                }
            }
            Self::Merged(merged) => {
                clip_files(&mut merged.conflicted_files);
                merged.checked.clip();
            }
            Self::Prepared(_) | Self::Published(_) | Self::CleanedUp => {}
        }
    }
}

impl Checked {
    fn clip(&mut self) {
        self.flaky.truncate(MAX_FILES);
        self.flaky.iter_mut().for_each(|command| *command = text::head(command, MAX_COMMAND));
        let Some(FailedCheck { command, output, on_base }) = &mut self.failed else { return };
        *command = text::head(command, MAX_COMMAND);
        *output = text::tail(output, MAX_TEXT);
        if let Some(BaseFailure { output, missing_program, .. }) = on_base {
            *output = text::tail(output, MAX_TEXT);
            missing_program.take_if(|name| name.len() > MAX_FILE_NAME);
        }
    }
}

fn clip_files(files: &mut Vec<String>) {
    files.truncate(MAX_FILES);
    files.iter_mut().for_each(|file| *file = text::tail(file, MAX_FILE_NAME));
}
