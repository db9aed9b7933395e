//! The supervisor: one job, from its task directory to its result.

mod agent;
mod build;
mod check;
mod copy;
mod git;
mod land;
mod ports;
mod read_diff;
mod redact;
mod refs;
mod repair;
mod review;
mod sandbox;
mod secrets;
mod setup;
mod shell;
mod workspace;

use std::cell::{Cell, OnceCell};
use std::fmt::Display;
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fail::fail_point;
use retake_core::JobId;
use retake_core::outcome::{Failure, FailureKind, JobResult, Outcome};
use retake_core::run::Phase;
use retake_core::warning::Warning;
use retake_git::Cache;
use retake_home::Spent;
use retake_proto::v1::job::Work;
use retake_proto::v1::{self, Job, LogStream};
use sha2::{Digest, Sha256};

pub use self::copy::copy_files;
use self::ports::Ports;
pub use self::read_diff::read_diff;
use self::sandbox::Confinement;
use self::secrets::Secrets;
use crate::log::Log;
use crate::mask::Mask;
use crate::watch::{Watch, say};
use crate::{TaskDir, watchdog};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_SETUP_TIMEOUT: Duration = Duration::from_secs(1800);
/// How often a job looks whether another has let go of a lock.
const LOCK_POLL: Duration = Duration::from_millis(50);
/// Longer than any job, and short enough to add to the clock.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// The result of a step of a job.
type Step<T> = Result<T, Failure>;

/// `retake supervise <task dir>`, as [`retake_home::Unstarted::spawn`] starts it.
///
/// It takes over the process: its session, its signals and its children. It fails only if it could
/// write no result.
pub fn supervise(task_dir: &Path) -> ExitCode {
    match TaskDir::open(task_dir).and_then(|dir| run(&dir)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&error.to_string());
            ExitCode::FAILURE
        }
    }
}

fn run(dir: &TaskDir) -> io::Result<()> {
    let watch = Watch::start(dir)?;
    fail_point!("supervisor.after-claim");
    let mut output = Log::open(&dir.log(LogStream::Output))?;
    let mut spent = Spent::default();
    let mut notes = Notes::default();
    let outcome = match dir.job() {
        Ok(job) => perform(&job, dir, &watch, &mut output, &mut spent, &mut notes),
        Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
        Err(error) => Err(crashed(error)),
    }
    .unwrap_or_else(Outcome::Failure);
    let Notes { warnings, diff_size, fix_diff_size } = notes;
    let mut result = JobResult {
        warnings,
        prompt_size: dir.size_of(LogStream::Prompt),
        diff_size,
        fix_diff_size,
        ..JobResult::new(JobId(dir.key().job_id), outcome)
    };
    result.clip();
    match watch.end_descendants() {
        Ok(()) => watchdog::dismiss(),
        Err(error) => say(&error.to_string()),
    }
    let result = v1::JobResult {
        run_id: dir.key().run_id.clone(),
        usage: dir.usage_with(&spent),
        session: spent.session,
        ..(&result).into()
    };
    fail_point!("supervisor.before-result");
    watch.insist(|| {
        // The end of a log is not worth a result.
        output.close().ok();
        dir.finish(&v1::JobResult { output_size: dir.size_of(LogStream::Output), ..result.clone() })
    })
}

fn perform(
    job: &Job,
    dir: &TaskDir,
    watch: &Watch,
    output: &mut Log,
    spent: &mut Spent,
    notes: &mut Notes,
) -> Step<Outcome> {
    let secrets = &Secrets::of(job)?;
    let mask = &secrets.mask(job)?;
    let setup_timeout = limit(job.setup_timeout.as_ref()).unwrap_or(DEFAULT_SETUP_TIMEOUT);
    let mut supervisor = Supervisor {
        job,
        dir,
        watch,
        secrets,
        mask,
        confinement: &Confinement::of(job)?,
        has_told_of_sandbox: false,
        still_armed: None,
        output,
        spent,
        notes,
        timeout: limit(job.timeout.as_ref()).unwrap_or(DEFAULT_TIMEOUT),
        setup_timeout,
        setup_deadline: Instant::now() + setup_timeout,
        prompt_additions: Vec::new(),
        denied: Vec::new(),
        setup: setup::Progress::Unknown,
        ports: OnceCell::new(),
        cache: OnceCell::new(),
        git_failure: Cell::new(None),
    };
    let mut outcome = supervisor.work_despite_damage().unwrap_or_else(Outcome::Failure);
    redact::outcome(mask, &mut outcome);
    Ok(outcome)
}

/// What a result has beside its outcome.
#[derive(Default)]
struct Notes {
    warnings: Vec<Warning>,
    diff_size: u64,
    fix_diff_size: u64,
}

/// What every step of a job can use.
struct Supervisor<'a> {
    job: &'a Job,
    dir: &'a TaskDir,
    watch: &'a Watch,
    secrets: &'a Secrets,
    mask: &'a Mask,
    confinement: &'a Confinement,
    /// Whether the output says what the sandbox keeps from the job.
    has_told_of_sandbox: bool,
    /// Why the tree of its latest sandboxed command could not be made safe for git.
    still_armed: Option<Failure>,
    output: &'a mut Log,
    spent: &'a mut Spent,
    notes: &'a mut Notes,
    /// For the agent, or for all the checks.
    timeout: Duration,
    setup_timeout: Duration,
    /// For all that comes before the agent or the checks.
    setup_deadline: Instant,
    /// What the agent is told beside its prompt, as only this machine knows it.
    prompt_additions: Vec<String>,
    /// The changes that the agent's own program denied it in its latest turn.
    denied: Vec<String>,
    /// What `setup` has done in the job's present checkout.
    setup: setup::Progress,
    /// The ports that its commands are offered, once it has run one.
    ports: OnceCell<Option<Ports>>,
    /// The cache of the job's repository, once it has been opened.
    cache: OnceCell<Cache>,
    /// The message of the latest git step that failed.
    git_failure: Cell<Option<String>>,
}

impl Supervisor<'_> {
    fn work(&mut self) -> Step<Outcome> {
        let outcome = match &self.job.work {
            Some(Work::Prepare(prepare)) => self.prepare(prepare),
            Some(Work::Build(build)) => self.build(build),
            Some(Work::Check(check)) => self.check(check),
            Some(Work::Evaluate(review) | Work::Arbitrate(review)) => self.review(review),
            Some(Work::Land(land)) => self.land(land),
            Some(Work::Publish(publish)) => self.publish(publish),
            Some(Work::Cleanup(_)) => self.clean_up(),
            None => Err(permanent("this executor does not know this kind of job: upgrade it")),
        }?;
        self.prune();
        Ok(outcome)
    }

    /// Takes a lock, unless the job is told to end or it is `deadline` first. That gives `late`.
    fn wait_for_lock(
        &self,
        try_lock: impl Fn() -> Result<(), TryLockError>,
        deadline: Instant,
        late: &Failure,
    ) -> Step<()> {
        loop {
            self.watch.check()?;
            match try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(error)) => return Err(crashed(error)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    return Err(late.clone());
                }
                Err(TryLockError::WouldBlock) => self.watch.pause(LOCK_POLL),
            }
        }
    }

    /// Adds a warning to the result and to the output, unless they have it already.
    fn warn(&mut self, mut warning: Warning) {
        redact::warning(self.mask, &mut warning);
        if !self.notes.warnings.contains(&warning) {
            self.note(format_args!("warning: {warning}"));
            self.notes.warnings.push(warning);
        }
    }

    /// Adds a line of Retake's own to the output.
    fn note(&mut self, text: impl Display) {
        self.output.note(&self.mask.text(&text.to_string()));
    }
}

/// The job's `RETAKE_PHASE`.
pub(crate) fn phase(job: &Job) -> &'static str {
    let phase = match job.work {
        Some(Work::Prepare(_)) => Phase::Prepare,
        Some(Work::Build(_)) => Phase::Build,
        Some(Work::Check(_)) => Phase::Check,
        Some(Work::Evaluate(_)) => Phase::Evaluate,
        Some(Work::Arbitrate(_)) => Phase::Arbitrate,
        Some(Work::Land(_)) => Phase::Land,
        Some(Work::Publish(_)) => Phase::Publish,
        Some(Work::Cleanup(_)) => Phase::Cleanup,
        None => return "unknown",
    };
    phase.name()
}

/// The agent that the job runs, if it runs one.
pub(crate) fn call(job: &Job) -> Option<&v1::AgentCall> {
    match job.work.as_ref()? {
        Work::Build(build) => build.call.as_ref(),
        Work::Evaluate(review) | Work::Arbitrate(review) => review.call.as_ref(),
        _ => None,
    }
}

/// A time limit, unless it is absent or zero.
fn limit(duration: Option<&retake_proto::Duration>) -> Option<Duration> {
    let duration = retake_proto::time::to_duration(duration?);
    (!duration.is_zero()).then(|| duration.min(FOREVER))
}

/// `None` for text that was not given.
fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// A file's name that stands for these texts.
fn name_for(texts: &[&str]) -> String {
    let digest = Sha256::digest(texts.join("\0"));
    digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

fn crashed(cause: impl Display) -> Failure {
    Failure::new(FailureKind::Crashed, cause.to_string())
}

fn permanent(cause: impl Display) -> Failure {
    Failure::new(FailureKind::Permanent, cause.to_string())
}

/// `what` took longer than `limit`, which the plan's `setting` sets.
fn timed_out(what: &str, limit: Duration, setting: &str) -> Failure {
    let limit = humantime::format_duration(limit);
    let message = format!("{what} for more than {limit}. Raise `{setting}` if that is expected.");
    Failure::new(FailureKind::TimedOut, message)
}
