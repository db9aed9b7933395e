//! The landing line: a roll-up's approved subtasks, on their way into its head.
//!
//! One job at a time merges a batch from the front of the line, and checks the result.
//!
//! | The job finds | Then |
//! |---|---|
//! | The checks pass | All that it merged land |
//! | They fail on several | Those are *suspects*, and the next batch is their first half |
//! | They fail on one, or one conflicts | That one is sent back, and *keeps its place* |
//! | One touches the files of a task that has kept its place | It waits *behind* that task |

use imbl::{OrdMap, Vector};

use super::{Job, Phase, Run, Stage};
use crate::outcome::{FailureKind, LeftOut, Merged};
use crate::{Commit, JobId, TaskId};

/// The most candidates that one job merges.
const MAX_BATCH: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// Those that may be merged next, in order.
    queue: Vector<TaskId>,
    /// The others, by the anchor of the task that they wait behind.
    behind: OrdMap<TaskId, Vector<TaskId>>,
    /// Those in the queue whose checks last failed together.
    suspects: Vec<TaskId>,
    /// The latest job that merged for it.
    job: Option<JobId>,
    /// Those that have landed, each with the head that it did so in.
    landed: Vector<(TaskId, Option<Commit>)>,
}

impl Run {
    fn line_of(&self, task: TaskId) -> Option<&Line> {
        self.lines.get(&self.position(task).parent?)
    }

    fn line_mut(&mut self, task: TaskId) -> Option<&mut Line> {
        let parent = self.position(task).parent?;
        Some(self.lines.entry(parent).or_default())
    }

    /// The job that is merging for the line that `task` is in, or would be in.
    pub fn landing_job(&self, task: TaskId) -> Option<&Job> {
        Some(&self[self.line_of(task)?.job?]).filter(|job| job.end.is_none() && !job.stopping)
    }

    /// Whose turn it is in that line. The root has no line, and lands as soon as it is approved.
    pub(crate) fn turn_beside(&self, task: TaskId) -> Option<TaskId> {
        if self.position(task).parent.is_none() {
            return (self[task].stage == Stage::Ready(Phase::Land)).then_some(task);
        }
        let line = self.line_of(task)?;
        let at_work = self.landing_job(task).map(|job| job.step.task);
        at_work.or(line.suspects.first().or(line.queue.front()).copied())
    }

    /// The siblings to merge and check together with `first`, whose turn it is.
    pub(crate) fn companions(&self, first: TaskId) -> Vec<TaskId> {
        // After a job that broke, it goes alone: any of the others may have been the cause.
        let last_failure = self[first].stage_jobs().last().and_then(|&job| self[job].failure());
        let broke = last_failure
            .is_some_and(|it| !matches!(it.kind, FailureKind::Stopped | FailureKind::NeverStarted));
        let Some(line) = self.line_of(first).filter(|_| !broke) else { return Vec::new() };
        let mut batch: Vec<_> = match line.suspects.len() {
            0 => line.queue.iter().take(MAX_BATCH).copied().collect(),
            suspects => line.suspects[..suspects.div_ceil(2)].to_vec(),
        };
        // One run of the checks serves them all. Other checks could leave files that mislead them.
        batch.retain(|&it| {
            it != first && !self[it].changes_nothing() && self.have_same_checks(first, it)
        });
        batch
    }

    /// The attempts that conflicted in the line of `task`, and whose positions have kept their places.
    pub fn places_beside(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let parent = self.position(task).parent.into_iter();
        parent.flat_map(|it| {
            self.places.range((it, TaskId(0))..=(it, TaskId(u32::MAX))).map(|(_, &by)| by)
        })
    }

    /// Whether a task's position has kept its place.
    pub fn has_place(&self, task: TaskId) -> bool {
        self.place_key(task).is_some_and(|key| self.places.contains_key(&key))
    }

    /// The anchors of all positions that have.
    pub(crate) fn place_holders(&self) -> impl Iterator<Item = TaskId> {
        self.places.keys().map(|&(_, anchor)| anchor)
    }

    fn place_key(&self, task: TaskId) -> Option<(TaskId, TaskId)> {
        Some((self.position(task).parent?, self[task].anchor))
    }

    /// The siblings of `task` that landed after the head `from`, up to the head `to`, latest first.
    pub(crate) fn landed_between<'a>(
        &'a self,
        task: TaskId,
        from: Option<&'a Commit>,
        to: Option<&'a Commit>,
    ) -> impl Iterator<Item = TaskId> {
        let landed = self.line_of(task).into_iter().flat_map(|line| line.landed.iter().rev());
        landed
            .skip_while(move |(_, head)| head.as_ref() != to)
            .take_while(move |(_, head)| head.as_ref() != from)
            .map(|&(task, _)| task)
    }

    /// The head in which the last subtask of `task`, or of an attempt before it, landed.
    pub fn landed_head(&self, task: TaskId) -> Option<&Commit> {
        self.attempts(task).find_map(|it| self.lines.get(&it.id)?.landed.back()?.1.as_ref())
    }

    pub(super) fn join_line(&mut self, task: TaskId) {
        let has_place = self.has_place(task);
        match self.line_mut(task) {
            Some(line) if has_place => line.queue.push_front(task),
            Some(line) => line.queue.push_back(task),
            None => {}
        }
    }

    pub(super) fn leave_line(&mut self, task: TaskId) {
        let behind = self.task_mut(task).behind.take();
        let Some(line) = self.line_mut(task) else { return };
        line.suspects.retain(|&suspect| suspect != task);
        let among = behind.and_then(|it| line.behind.get_mut(&it)).unwrap_or(&mut line.queue);
        if let Some(index) = among.index_of(&task) {
            among.remove(index);
        }
    }

    /// Has `task` wait behind a sibling, if that still has its place.
    pub(super) fn wait_behind(&mut self, task: TaskId, sibling: TaskId) {
        let anchor = self[sibling].anchor;
        if !self.has_place(sibling) || self[task].stage != Stage::Ready(Phase::Land) {
            return;
        }
        self.leave_line(task);
        self.task_mut(task).behind = Some(anchor);
        if let Some(line) = self.line_mut(task) {
            line.behind.entry(anchor).or_default().push_back(task);
        }
    }

    pub(super) fn keep_place(&mut self, task: TaskId) {
        self.places.extend(self.place_key(task).map(|key| (key, task)));
    }

    /// Those that waited behind the position of `task` go to the front of the line.
    pub(super) fn release_place(&mut self, task: TaskId) {
        let Some((key, _)) = self.place_key(task).and_then(|key| self.places.remove_with_key(&key))
        else {
            return;
        };
        let Some(line) = self.lines.get_mut(&key.0) else { return };
        let released = line.behind.remove(&key.1).unwrap_or_default();
        line.queue = released.clone() + std::mem::take(&mut line.queue);
        released.into_iter().for_each(|task| self.task_mut(task).behind = None);
    }

    pub(super) fn note_landing_job(&mut self, task: TaskId, job: JobId) {
        if let Some(line) = self.line_mut(task) {
            line.job = Some(job);
        }
    }

    /// Whether a merge accounts for its job's candidates, and gets the line any further.
    pub(crate) fn fits_its_job(&self, job: JobId, merged: &Merged) -> bool {
        let job = &self[job];
        let parent = |task| self.task(task).map(|_| self.position(task).parent);
        let is_sound = |&LeftOut { task, behind }: &LeftOut| {
            job.step.phase() == Phase::Land
                && job.tasks().any(|own| own == task)
                && behind.is_none_or(|it| {
                    parent(it) == parent(task) && self[it].anchor != self[task].anchor
                })
        };
        merged.left_out.iter().all(is_sound)
            && match job.merged_tasks(merged).len() {
                0 => {
                    merged.conflicted_files.is_empty()
                        && merged.left_out.iter().all(|it| it.behind.is_some())
                }
                1 => true,
                _ => merged.conflicted_files.is_empty(),
            }
    }

    /// Takes in what a land job found out about its batch.
    pub(super) fn note_merge(&mut self, job: JobId, merged: &Merged) {
        for left_out in &merged.left_out {
            left_out.behind.into_iter().for_each(|it| self.wait_behind(left_out.task, it));
        }
        let (first, tasks) = (self[job].step.task, self[job].merged_tasks(merged));
        if let Some(line) = self.line_mut(first).filter(|_| merged.checked.failed.is_some()) {
            line.suspects = tasks;
        }
    }

    pub(super) fn note_landing(&mut self, task: TaskId, head: Option<&Commit>) {
        self.release_place(task);
        if let Some(line) = self.line_mut(task) {
            line.landed.push_back((task, head.cloned()));
        }
    }
}
