//! What a task's build jobs on one executor tell each other, whatever became of their results.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use retake_core::format;
use retake_core::outcome::Built;
use retake_core::plan::TaskSpec;
use retake_proto::v1::{self, AgentCall, AgentSession, BuildJob};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::job::{Step, Supervisor, crashed, permanent, timed_out};
use crate::processes::Family;
use crate::sealed::{self, Sealed};

/// The record beside a task's checkout, and the sole right to both.
pub(super) struct Ledger {
    _lock: File,
    file: PathBuf,
    /// The link to the checkout, which need not exist.
    pub checkout: PathBuf,
    /// Where the task's agent last worked on this executor.
    tree: Option<PathBuf>,
    /// This job, as its entries name it.
    own: Writer,
    last: Option<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    writer: Writer,
    stage: Stage,
    session: Option<AgentSession>,
    #[serde(default)]
    tree: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Writer {
    job_id: u32,
    task_id: u32,
    origin: String,
    agent: String,
    mark: String,
}

/// How far the work has come.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// The checkout is set up, and an agent has started in it.
    Working,
    /// The agent has finished, and its work is only in the checkout.
    Finished(Turn),
    /// Unfinished work is pushed, and the checkout is no longer needed.
    Saved { commit: String },
    /// The candidate is pushed, and the checkout is no longer needed.
    Pushed(Delivery),
}

/// A finished turn, and the commit that was made of it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub turn: Turn,
    pub commit: String,
    pub unresolved: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<v1::Warning>,
    /// The work that the commit leaves out, which must outlive the checkout.
    #[serde(default)]
    pub left_out: Vec<OsString>,
}

/// A turn that an agent finished, with what it reported.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Turn {
    number: u32,
    /// The commit message.
    pub message: String,
    summary: String,
    question: Option<String>,
    subtasks: Vec<v1::TaskSpec>,
    #[serde(default)]
    unreported: bool,
    /// The changes that the agent's own program denied it.
    #[serde(default)]
    pub denied: Vec<String>,
}

impl Turn {
    pub fn new(number: u32, message: String, built: Built, denied: Vec<String>) -> Self {
        let subtasks = built.subtasks.iter().map(Into::into).collect();
        let Built { summary, question, unreported, .. } = built;
        Self { number, message, summary, question, subtasks, unreported, denied }
    }

    /// Whether the agent will go on with the same files, once it has an answer.
    pub fn asks(&self) -> bool {
        self.question.is_some()
    }

    /// Whether the agent will have another turn, whatever it has changed.
    pub fn goes_on(&self) -> bool {
        self.asks() || !self.subtasks.is_empty()
    }

    /// The result, without its commit.
    pub fn built(self) -> Step<Built> {
        let subtasks = self.subtasks.into_iter().map(TaskSpec::try_from);
        let subtasks = subtasks.collect::<Result<_, _>>().map_err(crashed)?;
        let Self { summary, question, unreported, .. } = self;
        Ok(Built { summary, question, subtasks, unreported, ..Built::default() })
    }
}

impl Supervisor<'_> {
    /// Waits until no other job works on the task here, and reads what the last one left.
    pub(super) fn open_ledger(&self, build: &BuildJob) -> Step<Ledger> {
        let job = self.job;
        let checkout = match job.repository {
            Some(_) => {
                self.checkouts()?;
                self.dir.home().task_checkout(&job.run_id, job.task_id).map_err(crashed)?
            }
            None => self.plain_dir()?,
        };
        let lock = files::open_lock(&checkout.with_extension("lock")).map_err(crashed)?;
        let late =
            timed_out("an earlier job held the checkout", self.setup_timeout, "setup_timeout");
        self.wait_for_lock(|| lock.try_lock(), self.setup_deadline, &late)?;
        let own = Writer {
            job_id: job.job_id,
            task_id: job.task_id,
            origin: build.origin_commit.clone(),
            agent: build.call.as_ref().map(|call| call.name.clone()).unwrap_or_default(),
            mark: self.watch.mark.clone(),
        };
        let file = checkout.with_extension("json");
        let last = match sealed::read::<Entry>(&file).map_err(crashed)? {
            Sealed::Intact(entry) => Some(entry),
            Sealed::Absent => None,
            // The checkout may hold work, of a job that is not known.
            Sealed::Damaged => {
                let writer = Writer { job_id: 0, ..own.clone() };
                Some(Entry { writer, stage: Stage::Working, session: None, tree: None })
            }
            Sealed::Newer(_) => {
                let file = file.display();
                return Err(permanent(format!(
                    "a newer Retake wrote {file}: upgrade this executor"
                )));
            }
        };
        if let Some(Entry { writer, stage: Stage::Working, .. }) = &last {
            // If its supervisor was killed, its agent may still be writing.
            Family { mark: &writer.mark, root: None }.kill().map_err(crashed)?;
        }
        let tree = last.as_ref().and_then(|entry| entry.tree.clone());
        // Work from another origin would undo what this origin has gained since.
        let last =
            last.filter(|it| it.writer.task_id == own.task_id && it.writer.origin == own.origin);
        Ok(Ledger { _lock: lock, file, checkout, tree, own, last })
    }
}

impl Ledger {
    pub fn stage(&self) -> Option<&Stage> {
        self.last.as_ref().map(|entry| &entry.stage)
    }

    /// Whether the checkout may hold work that is nowhere else.
    pub fn holds_checkout(&self) -> bool {
        matches!(self.stage(), Some(Stage::Working | Stage::Finished(_)))
    }

    /// Whether what is here is at least as fresh as what that job saved.
    pub fn is_as_fresh_as(&self, job_id: u32) -> bool {
        self.last.as_ref().is_some_and(|entry| entry.writer.job_id >= job_id)
    }

    pub fn finished_turn(&self, number: u32) -> Option<Turn> {
        match self.stage()? {
            Stage::Finished(turn) | Stage::Pushed(Delivery { turn, .. })
                if turn.number == number =>
            {
                Some(turn.clone())
            }
            _ => None,
        }
    }

    /// The session that this job's agent last had here.
    pub fn last_session(&self) -> Option<AgentSession> {
        self.last.as_ref().filter(|entry| entry.writer.agent == self.own.agent)?.session.clone()
    }

    /// The session to continue. The job's own is out of date if a result never arrived.
    pub fn session(&self, call: &AgentCall) -> Option<AgentSession> {
        let spent = |session: &AgentSession| {
            let usage = retake_core::Usage::from(session.total.unwrap_or_default());
            (usage.cost, usage.tokens.map(retake_core::Tokens::total))
        };
        match (call.session.clone(), self.last_session()) {
            (Some(named), Some(here)) if named.id == here.id && spent(&here) > spent(&named) => {
                Some(here)
            }
            (named, here) => named.or(here),
        }
    }

    /// Notes where the agent works now, and says whether it last worked elsewhere.
    pub fn move_to(&mut self, tree: &Path) -> bool {
        // JSON has no room for a path that is not text.
        let tree = PathBuf::from(&*tree.to_string_lossy());
        self.tree.replace(tree.clone()).is_some_and(|last| last != tree)
    }

    pub fn record(&mut self, stage: Stage, session: Option<&AgentSession>) -> io::Result<()> {
        let (writer, tree) = (self.own.clone(), self.tree.clone());
        let entry = Entry { writer, stage, session: session.cloned(), tree };
        sealed::write(&self.file, format::FIRST, &entry)?;
        self.last = Some(entry);
        Ok(())
    }

    /// Withdraws any claim that the checkout holds work, before the checkout is replaced.
    pub fn release_checkout(&mut self) -> io::Result<()> {
        if self.holds_checkout() || self.last.is_none() {
            sealed::remove(&self.file)?;
            self.last = None;
        }
        Ok(())
    }
}
