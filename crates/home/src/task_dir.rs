//! A job's task directory: all that an executor and a supervisor share.

mod inside;
mod launch;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use retake_proto::JOB_FORMAT;
use retake_proto::v1::job::Work;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{
    AgentSession, Failure, FailureKind, Job, JobKey, JobResult, LogStream, Usage,
};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

pub use self::launch::{Created, Unstarted};
use crate::processes::{self, Family, Identity};
use crate::sealed::{self, Format, Sealed};
use crate::{Home, environment, files, layout};

/// How long a job that is told to stop has for all the steps that save its work. No such step is
/// otherwise given less.
pub const SAVE_LIMIT: Duration = Duration::from_secs(60);

const AGENT: &str = "agent";
const JOB: &str = "meta/job.json";
const PID: &str = "meta/ai.pid";
const DONE: &str = "meta/ai-done.json";
const MARK: &str = "meta/mark";
const PROGRAM: &str = "meta/retake";
const CHILD: &str = "meta/child.json";
const SPENT: &str = "meta/spent.json";
const STOP: &str = "meta/stop";
const ACKNOWLEDGED: &str = "meta/acknowledged";
const SUPERVISOR_LOG: &str = "meta/supervisor.log";

/// The directory of one job.
///
/// ```text
/// meta/job.json           the assignment
/// meta/ai.pid             the supervisor's pid, locked while it lives
/// meta/ai-done.json       the result, with a checksum and a spare copy
/// meta/…                  what is needed to stop the job, or to clean up after it
/// output, prompt, diff    the logs
/// subagents.jsonl         subagent frames
/// agent/                  RETAKE_TASK_DIR: the only part that the job's commands are given
/// agent/prompt.txt        the prompt, for the agent to read
/// agent/check-output.txt  for a fix attempt, all that the failed check printed
/// agent/reports.json      what the agent reported
/// ```
#[derive(Clone, Debug)]
pub struct TaskDir {
    home: Home,
    key: JobKey,
    path: PathBuf,
}

/// What a task directory says of its job.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Its supervisor lives.
    Alive,
    /// It has ended, and its logs are complete.
    Done(Box<JobResult>),
    /// Its supervisor is gone, and left no result.
    Gone,
    /// Its supervisor is gone, and no copy of its result is intact.
    Damaged,
    /// A newer Retake wrote it, in this format. Leave it as it is.
    Newer(u32),
}

/// What a job's agent has used so far, kept in case its supervisor is killed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// What this job has used.
    pub usage: Option<Usage>,
    /// The conversation that a later job may continue.
    pub session: Option<AgentSession>,
}

impl TaskDir {
    pub(crate) fn at(home: &Home, key: &JobKey) -> io::Result<Self> {
        layout::valid_run(&key.run_id)?;
        Ok(Self { home: home.clone(), key: key.clone(), path: home.jobs().join(key.to_string()) })
    }

    pub(crate) fn key_of(path: &Path) -> Option<JobKey> {
        let (run_id, job_id) = path.file_name()?.to_str()?.split_once('.')?;
        Some(JobKey::new(run_id, job_id.parse().ok()?))
    }

    /// Its job.
    pub fn key(&self) -> &JobKey {
        &self.key
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One of its logs. They only ever grow, and all but `FixDiff` exist from the start.
    pub fn log(&self, stream: LogStream) -> PathBuf {
        self.path.join(match stream {
            LogStream::Unspecified | LogStream::Output => "output",
            LogStream::Prompt => "prompt",
            LogStream::Diff => "diff",
            LogStream::FixDiff => "fix-diff",
        })
    }

    /// Its `SubagentFrame`s, one in protobuf's JSON on each line. The file exists from the start and
    /// only ever grows. The last line may be incomplete, and one that does not parse is to be skipped.
    pub fn frames(&self) -> PathBuf {
        self.path.join("subagents.jsonl")
    }

    /// The assignment.
    pub fn job(&self) -> io::Result<Job> {
        let file = self.path.join(JOB);
        if let Some(format) = self.newer_format() {
            let message = format!("its format is {format}, which needs a newer Retake");
            return Err(files::on("read", &file)(io::Error::new(ErrorKind::Unsupported, message)));
        }
        files::read_json(&file)?.ok_or_else(|| files::on("read", &file)(ErrorKind::NotFound.into()))
    }

    /// Tests the lock, and then looks for the result. In the other order, a supervisor that finished
    /// in between would seem to have left none.
    pub fn state(&self) -> io::Result<State> {
        if self.is_alive()? {
            return Ok(State::Alive);
        }
        Ok(match sealed::read::<JobResult>(&self.path.join(DONE))? {
            Sealed::Intact(result) if result.key() == self.key => State::Done(Box::new(result)),
            Sealed::Intact(_) | Sealed::Damaged => State::Damaged,
            Sealed::Newer(format) => State::Newer(format),
            Sealed::Absent => self.newer_format().map_or(State::Gone, State::Newer),
        })
    }

    /// Whether its supervisor lives.
    pub fn is_alive(&self) -> io::Result<bool> {
        // Readers share the lock, so that they never take each other for a supervisor.
        match self.open_pid()?.map(|file| file.try_lock_shared()) {
            None | Some(Ok(())) => Ok(false),
            Some(Err(TryLockError::WouldBlock)) => Ok(true),
            Some(Err(TryLockError::Error(error))) => Err(files::on("lock", &self.path)(error)),
        }
    }

    /// Blocks until its supervisor is gone, whoever started it.
    pub fn wait(&self) -> io::Result<()> {
        let Some(file) = self.open_pid()? else { return Ok(()) };
        loop {
            match file.lock_shared() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                locked => return locked.map_err(files::on("lock", &self.path)),
            }
        }
    }

    /// Asks the supervisor to save what there is and to end as `STOPPED`. Safe to repeat.
    pub fn request_stop(&self) -> io::Result<()> {
        let stop = self.path.join(STOP);
        // An empty file needs no space. If even that fails, the signal still ends the job.
        let marked = File::create(&stop).map_err(files::on("write", &stop));
        // A supervisor that has not written its pid yet will see the marker when it has.
        self.signal(None, Signal::TERM)?;
        marked.and_then(|_| files::sync(&self.path.join("meta")))
    }

    /// Signals the supervisor, but only while it holds its lock, and so its pid. Whoever started it
    /// knows that pid even before it is recorded.
    pub fn signal(&self, child: Option<Pid>, signal: Signal) -> io::Result<()> {
        match child.or(self.recorded_pid()?) {
            Some(pid) if self.is_alive()? => match kill_process(pid, signal) {
                Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(()),
                Err(error) => Err(files::on("signal the job in", &self.path)(error.into())),
            },
            _ => Ok(()),
        }
    }

    /// Whether the calling process is one of this job's, and so would be ended with it.
    pub fn owns_this_process(&self) -> bool {
        let has_mark = std::env::var_os(environment::MARK).is_some_and(|own| {
            fs::read(self.path.join(MARK)).is_ok_and(|mark| mark == own.as_encoded_bytes())
        });
        // An agent program may keep its variables from the commands that it runs.
        let is_ancestor = |pid| processes::ancestors().any(|ancestor| ancestor == pid);
        let descends = self.recorded_pid().ok().flatten().is_some_and(is_ancestor);
        has_mark || (descends && self.is_alive().unwrap_or(false))
    }

    /// Whether a stop was requested.
    pub fn stop_requested(&self) -> bool {
        self.path.join(STOP).exists()
    }

    /// Ends what a killed supervisor left running, and returns when that is gone. Call it for a job
    /// that is [`State::Gone`] before its slot is used again. While the supervisor lives it does nothing.
    pub fn end_leftovers(&self) -> io::Result<()> {
        let mark = files::read(&self.path.join(MARK))?.unwrap_or_default();
        if mark.is_empty() || self.is_alive()? {
            return Ok(());
        }
        // The executor and the watchdog both come here, and neither may return before the other is done.
        let turn = File::open(self.path.join(MARK));
        let _turn = turn.and_then(|file| file.lock().map(|()| file));
        let child: Option<Identity> = files::read_json(&self.path.join(CHILD)).unwrap_or_default();
        let root = child.and_then(|child| child.current());
        Family { mark: &String::from_utf8_lossy(&mark), root }.end()
    }

    /// The result to report for a job that left none: `LOST`, with all that it is known to have used.
    /// `cause` is for people, such as "the supervisor was killed". If no supervisor ever took the job
    /// up, it is `NEVER_STARTED`.
    pub fn lost(&self, cause: &str) -> JobResult {
        let said = files::read(&self.path.join(SUPERVISOR_LOG)).ok().flatten().unwrap_or_default();
        let message = match String::from_utf8_lossy(&said).trim() {
            "" => cause.to_owned(),
            said => format!("{cause}. It last said: {}", retake_core::text::tail(said, 2000)),
        };
        // The pid is not synced, but the prompt is, before any agent starts.
        let has_no_pid = self.path.join(PID).metadata().is_ok_and(|file| file.len() == 0);
        let never_started = has_no_pid && !self.prompt_file().exists();
        let failure = Failure {
            kind: if never_started { FailureKind::NeverStarted } else { FailureKind::Lost }.into(),
            message,
            checkout_kept: self.job().map_or(true, |job| matches!(job.work, Some(Work::Build(_)))),
            ..Failure::default()
        };
        let spent = self.spent();
        JobResult {
            run_id: self.key.run_id.clone(),
            job_id: self.key.job_id,
            usage: self.usage_with(&spent),
            session: spent.session,
            output_size: self.size_of(LogStream::Output),
            prompt_size: self.size_of(LogStream::Prompt),
            outcome: Some(Outcome::Failure(failure)),
            ..JobResult::default()
        }
    }

    /// Writes the job's result, on disk. Only its supervisor may, or anyone once that is gone.
    pub fn finish(&self, result: &JobResult) -> io::Result<()> {
        sealed::write(&self.path.join(DONE), self.format().unwrap_or(JOB_FORMAT), result)
    }

    /// Records that the job's result is stored, so that only its logs remain to be sent.
    pub fn acknowledge(&self) -> io::Result<()> {
        let file = self.path.join(ACKNOWLEDGED);
        // Not synced: if it is lost, the result is sent again, which is harmless.
        File::create(&file).map(drop).map_err(files::on("write", &file))
    }

    /// Whether [`acknowledge`](Self::acknowledge) was called.
    pub fn is_acknowledged(&self) -> bool {
        self.path.join(ACKNOWLEDGED).exists()
    }

    /// Removes it, at once as far as readers can tell. Safe to repeat.
    pub fn remove(&self) -> io::Result<()> {
        // A killed supervisor leaves its checkout behind. One that resists goes with the run.
        self.home.pool().discard(&self.throwaway_checkout()?).ok();
        // A full disk may have no room for the scratch directory, and needs this most.
        let moved = self.home.scratch().and_then(|to| fs::rename(&self.path, &to).map(|()| to));
        files::remove(moved.as_ref().unwrap_or(&self.path))
    }

    /// The `retake` that its supervisor runs from.
    pub fn program(&self) -> Option<PathBuf> {
        fs::read_link(self.path.join(PROGRAM)).ok()
    }

    /// The link to the checkout of a job whose changes are not kept.
    pub fn throwaway_checkout(&self) -> io::Result<PathBuf> {
        Ok(self.home.checkouts(&self.key.run_id)?.join(format!("job-{}", self.key.job_id)))
    }

    /// What the agent's output showed, and what it reported.
    pub fn usage_with(&self, spent: &Spent) -> Option<Usage> {
        let mut usage = retake_core::Usage::from(spent.usage.unwrap_or_default());
        // Of an agent's reports, only this field matters once its supervisor is gone.
        let reported: Option<Spent> = self.read_reports().unwrap_or_default();
        usage += reported.and_then(|it| it.usage).unwrap_or_default().into();
        Usage::known(usage)
    }

    fn spent(&self) -> Spent {
        files::read_json(&self.path.join(SPENT)).ok().flatten().unwrap_or_default()
    }

    /// How long one of its logs is so far.
    pub fn size_of(&self, stream: LogStream) -> u64 {
        self.log(stream).metadata().map_or(0, |metadata| metadata.len())
    }

    fn recorded_pid(&self) -> io::Result<Option<Pid>> {
        let bytes = files::read(&self.path.join(PID))?.unwrap_or_default();
        let pid = str::from_utf8(&bytes).ok().and_then(|pid| pid.strip_suffix('\n')?.parse().ok());
        Ok(pid.filter(|&pid: &i32| pid > 1).and_then(Pid::from_raw))
    }

    fn open_pid(&self) -> io::Result<Option<File>> {
        let file = self.path.join(PID);
        files::optional(File::open(&file)).map_err(files::on("open", &file))
    }

    fn newer_format(&self) -> Option<u32> {
        self.format().filter(|&format| format > JOB_FORMAT)
    }

    fn format(&self) -> Option<u32> {
        files::read_json(&self.path.join(JOB)).ok()?.map(|Format { format }| format)
    }
}
