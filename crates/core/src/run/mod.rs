//! The state of a run: what its events add up to.
//!
//! A [`Run`] is built of persistent collections, so a copy costs the same however large the tree is.
//! That is what lets a decision be a pure function, and readers hold a snapshot without a lock.

mod account;
mod agents;
mod allowed;
mod amend;
mod apply;
mod base;
mod budgets;
mod checks;
mod forge;
mod grow;
mod guidance;
mod job_terms;
mod line;
mod notices;
mod phase;
mod queue;
mod stage;
mod task;
mod verdicts;
mod waiting;
mod warnings;

use std::ops::Index;
use std::sync::Arc;

pub use allowed::TaskAction;
pub use apply::ApplyError;
use base::Update;
use checks::{CheckKey, Pass};
pub use guidance::Hearers;
use imbl::{OrdMap, OrdSet, Vector};
pub use job_terms::{CheckTerms, MAX_TURNS, RESULT_GRACE};
use line::Line;
use notices::Notices;
pub use notices::PendingNotice;
pub use phase::Phase;
pub use queue::{Need, Step};
pub use stage::{Ask, Halt, RunState, Stage};
pub use task::{Job, JobEnd, Position, Resolution, Setback, Spent, Task, TaskSession, Turn};
pub use waiting::Wait;

use crate::attempt::{Edge, Lookup, Node, ResolveError, current_attempt};
use crate::event::Submission;
use crate::plan::{Plan, Settings};
use crate::{Commit, JobId, RunId, TaskId, Time, text};

/// One submitted plan and all that came of it. Only events change it.
#[derive(Clone, Debug)]
pub struct Run {
    /// With a plan whose tasks have been moved into `positions`.
    submission: Arc<Submission>,
    /// Tells the keys that its jobs now have from others.
    pub(crate) credentials_id: Arc<str>,
    /// How many events it has.
    pub version: u64,
    /// The lowest [format](crate::format) whose readers understand them all.
    pub format: u32,
    /// How often a person has retried anything in it.
    pub reopenings: u32,
    /// Where it stands.
    pub state: RunState,
    /// Why it failed.
    pub reason: Arc<str>,
    /// When it was submitted.
    pub create_time: Time,
    /// The time of its last event.
    pub update_time: Time,
    /// When it ended, if it has.
    pub end_time: Option<Time>,
    /// The commit that it started from, or that it was last updated onto.
    pub base: Option<Commit>,
    /// The bases that it had before, oldest first.
    pub earlier_bases: Vec<Commit>,
    /// The branch whose moves an update follows. The first release kept none.
    pub base_branch: Option<Arc<str>>,
    /// The result of the run that it was queued after, once there is one.
    inherited_base: Option<Commit>,
    /// The update that has begun, and not yet landed.
    update: Option<Update>,
    notices: Notices,
    forge: Option<forge::Recorded>,
    /// The commit that holds what has landed so far.
    pub head: Option<Commit>,
    /// The branches that it has published, oldest first.
    pub branches: Vec<Arc<str>>,
    positions: OrdMap<TaskId, Arc<Position>>,
    paths: OrdMap<Arc<str>, TaskId>,
    tasks: Vector<Arc<Task>>,
    jobs: Vector<Arc<Job>>,
    /// Steps that need an executor, by what they need of it.
    queue: OrdMap<Need, OrdSet<Step>>,
    in_flight: OrdSet<JobId>,
    waiting: OrdSet<TaskId>,
    halted: OrdSet<TaskId>,
    completed_positions: usize,
    skipped_positions: usize,
    /// By the roll-up that they lead into.
    lines: OrdMap<TaskId, Line>,
    /// By roll-up and anchor, the attempt that conflicted at each position that has kept its place.
    places: OrdMap<(TaskId, TaskId), TaskId>,
    /// The checks that each commit is known to pass.
    passed: OrdMap<Commit, Vec<Pass>>,
    /// By anchor, the check that each unfinished position has kept its attempts in order to mend.
    menders: OrdMap<TaskId, CheckKey>,
    held_by_base: OrdSet<TaskId>,
}

impl Run {
    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.submission.id
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.submission.namespace
    }

    /// Who submitted it.
    pub fn creator(&self) -> &str {
        &self.submission.creator
    }

    /// Its plan, but for the tasks, which are its positions.
    pub fn plan(&self) -> &Plan {
        &self.submission.plan
    }

    /// Whether it only runs its plan's `setup` and checks on the base.
    pub fn is_check_only(&self) -> bool {
        self.submission.check_only
    }

    /// Whether it works in a repository.
    pub fn has_repo(&self) -> bool {
        self.plan().repo.is_some()
    }

    /// A task, if it has one of that id. Ids that came from the run itself can simply index it.
    pub fn task(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get((id.0 as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// A job, if it has one of that id.
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get((id.0 as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// Its tasks from `first` on, by id.
    pub fn tasks_from(&self, first: TaskId) -> impl Iterator<Item = &Task> {
        (first.0.max(1)..).map_while(|id| self.task(TaskId(id)))
    }

    /// The position that a task stands in.
    pub fn position(&self, task: TaskId) -> &Position {
        &self.positions[&self[task].anchor]
    }

    /// A task's position, and those above it up to the root's.
    pub fn lineage(&self, task: TaskId) -> impl Iterator<Item = &Position> {
        std::iter::successors(Some(self.position(task)), |position| {
            position.parent.map(|parent| self.position(parent))
        })
    }

    /// A task, and the attempts before it, latest first.
    pub fn attempts(&self, task: TaskId) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(&self[task]), |task| task.supersedes.map(|id| &self[id]))
    }

    /// The settings in force for a task.
    pub fn settings(&self, task: TaskId) -> &Settings {
        &self.position(task).settings
    }

    /// The current attempt at the position that `task` stands in.
    pub fn current(&self, task: TaskId) -> Result<&Task, ResolveError> {
        current_attempt(self, task).map(|id| &self[id])
    }

    /// The root's current attempt.
    pub fn root(&self) -> Result<&Task, ResolveError> {
        self.current(TaskId::ROOT)
    }

    /// The anchor of the position with this path. No path, or `.`, is the root.
    pub fn find(&self, path: &str) -> Result<TaskId, ResolveError> {
        let unknown = || ResolveError::UnknownPath(text::head(path, 200));
        match path.strip_prefix("./").unwrap_or(path).trim_matches('/') {
            "" => Ok(TaskId::ROOT),
            path => self.paths.get(path).copied().ok_or_else(unknown),
        }
    }

    /// Its jobs in flight.
    pub fn jobs_in_flight(&self) -> impl ExactSizeIterator<Item = &Job> {
        self.in_flight.iter().map(|&id| &self[id])
    }

    /// A task's jobs in flight.
    pub fn jobs_in_flight_of(&self, task: TaskId) -> impl Iterator<Item = &Job> {
        self[task].jobs.iter().filter(|&id| self.in_flight.contains(id)).map(|&id| &self[id])
    }

    /// The tasks that wait for a person.
    pub fn waiting_tasks(&self) -> impl ExactSizeIterator<Item = &Task> {
        self.waiting.iter().map(|&id| &self[id])
    }

    /// The tasks that failed or were cancelled.
    pub fn halted_tasks(&self) -> impl ExactSizeIterator<Item = &Task> {
        self.halted.iter().map(|&id| &self[id])
    }

    /// How many positions it has.
    pub fn position_count(&self) -> usize {
        self.positions.len()
    }

    /// How many positions have a current attempt that is completed, and was not dropped by a skip.
    pub fn completed_count(&self) -> usize {
        self.completed_positions
    }

    /// How many have one that was skipped, or that landed in one which was.
    pub fn skipped_count(&self) -> usize {
        self.skipped_positions
    }

    /// How many tasks it has, counting every attempt.
    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    pub(crate) fn next_task_id(&self) -> TaskId {
        TaskId(self.tasks.len() as u32 + 1)
    }

    /// The id that its next job will get.
    pub fn next_job_id(&self) -> JobId {
        JobId(self.jobs.len() as u32 + 1)
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        Arc::make_mut(&mut self.tasks[id.0 as usize - 1])
    }

    fn job_mut(&mut self, id: JobId) -> &mut Job {
        Arc::make_mut(&mut self.jobs[id.0 as usize - 1])
    }

    fn position_mut(&mut self, task: TaskId) -> &mut Position {
        let anchor = self[task].anchor;
        Arc::make_mut(&mut self.positions[&anchor])
    }
}

impl Index<TaskId> for Run {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.tasks[id.0 as usize - 1]
    }
}

impl Index<JobId> for Run {
    type Output = Job;

    fn index(&self, id: JobId) -> &Job {
        &self.jobs[id.0 as usize - 1]
    }
}

impl Lookup for Run {
    fn task(&self, id: TaskId) -> Result<Node, ResolveError> {
        let task = self.task(id).ok_or(ResolveError::Unknown(id))?;
        let position = self.position(id);
        let dependencies = match task.supersedes {
            Some(earlier) => vec![Edge::Supersedes(earlier)],
            None => position.needs.iter().copied().map(Edge::Needs).collect(),
        };
        Ok(Node { parent: position.parent, dependencies })
    }

    fn dependents(&self, id: TaskId) -> Result<Vec<TaskId>, ResolveError> {
        Ok(self.task(id).ok_or(ResolveError::Unknown(id))?.superseded_by.into_iter().collect())
    }
}
