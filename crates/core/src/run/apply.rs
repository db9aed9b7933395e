//! How each event changes a run.
//!
//! This only keeps the books. What a fact costs, such as which rejections count against which
//! bound, is for `decide` to say, so that a change of policy cannot change what an old log means.

use std::sync::Arc;

use super::{Job, JobEnd, Phase, Run, Setback, Spent, Stage, TaskSession, Turn};
use crate::event::{Assignment, Disposition, Draft, Event, EventKind, Rejected, Word, WordKind};
use crate::outcome::{FailureCause, FailureKind, JobResult, Outcome};
use crate::{Commit, ExecutorId, JobId, TaskId, Time, Usage};

/// An event that does not fit the run: its log is damaged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApplyError {
    /// The submission is missing, or is not the first event.
    #[error("a log has one submission, as its first event")]
    NoSubmission,
    /// It names a task that does not exist.
    #[error("there is no task {0}")]
    UnknownTask(TaskId),
    /// It names a job that is not in the state that it needs.
    #[error("job {0} is unknown, out of order, or has already ended")]
    BadJob(JobId),
    /// The table of moves forbids it.
    #[error("task {0} is {1} and cannot become {2}")]
    BadMove(TaskId, Stage, Stage),
    /// A key is repeated, or needed and missing.
    #[error("the key `{0}` is repeated or missing")]
    BadKey(String),
    /// It names a notice that is not waiting to be sent.
    #[error("notice {0} is unknown, or has already been settled")]
    UnknownNotice(u32),
    /// It supersedes a task that has not ended, or that has a successor.
    #[error("task {0} cannot be the fix attempt of task {1}")]
    BadFixAttempt(TaskId, TaskId),
}

impl Run {
    /// Applies the next event of the log. After an error the run must be thrown away.
    pub fn apply(&mut self, event: &Event) -> Result<(), ApplyError> {
        let &Event { time, task, ref kind } = event;
        self.task(task).ok_or(ApplyError::UnknownTask(task))?;
        let had_turn = self.turn_beside(task);
        match kind {
            EventKind::RunSubmitted(_) => return Err(ApplyError::NoSubmission),
            EventKind::RunStateChanged { state, reason } => {
                self.state = *state;
                self.reason = reason.as_str().into();
            }
            EventKind::TaskStarted(base) => {
                self.task_mut(task).draft = Draft::on(Some(base.clone()))
            }
            EventKind::TaskMoved(stage) => self.move_task(task, stage, time)?,
            EventKind::JobAssigned(assignment) => self.start_job(task, assignment, time)?,
            EventKind::JobStopRequested(job) => self.job_in_flight(task, *job)?.stopping = true,
            &EventKind::JobEnded { ref result, disposition, .. } => {
                self.end_job(task, JobEnd { time, result: result.clone(), disposition })?;
            }
            &EventKind::LateUsageCounted(job, usage) => self.count_late(job, usage)?,
            EventKind::TaskRejected(rejected) => self.record_rejection(task, rejected),
            EventKind::FixAttemptCreated(fix) => self.add_fix_attempt(task, *fix)?,
            EventKind::TaskLanded(head) => self.move_head(task, head.as_ref()),
            EventKind::SubtasksCreated(specs) => self.add_subtasks(task, specs)?,
            EventKind::WordGiven(word) => self.record_word(task, word),
            EventKind::PlaceKept => self.keep_place(task),
            EventKind::PlaceGivenUp => self.release_place(task),
            EventKind::ReviewNarrowed => self.task_mut(task).has_narrow_review = true,
            EventKind::ChecksWaived(commands) => self.task_mut(task).waived = commands.clone(),
            &EventKind::BaseBlamed { mender } => {
                self.task(mender).ok_or(ApplyError::UnknownTask(mender))?;
                self.note_blame(task, mender);
            }
            EventKind::PathsAllowed { paths, .. } => {
                self.position_mut(task).allowed_paths.extend_from_slice(paths);
            }
            EventKind::CatchUpDue => self.task_mut(task).is_catching_up = true,
            EventKind::CaughtUp { base, commit } => {
                let task = self.task_mut(task);
                task.draft =
                    Draft { base: Some(base.clone()), commit: Some(commit.clone()), amend: true };
                task.is_catching_up = false;
            }
            EventKind::TaskAmended(changes) => self.amend(task, changes),
            EventKind::WorkGiven(work) => self.task_mut(task).given = Some(work.clone()),
            EventKind::UpdateBegun(revision) => self.begin_update(task, revision),
            EventKind::PredecessorCompleted(head) => self.inherited_base = Some(head.clone()),
            EventKind::ForgeRecorded(record) => self.record_forge(record),
            EventKind::CommitAdopted(commit) => self.adopt(task, commit),
            EventKind::NoticeRaised(notice) => self.raise_notice(task, notice, time),
            EventKind::NoticeDeferred { number, until, error } => {
                self.defer_notice(*number, *until, error.as_deref())?;
            }
            EventKind::NoticeSettled { number, error } => {
                self.settle_notice(*number, error.as_deref())?;
            }
        }
        self.requeue(task);
        let has_turn = self.turn_beside(task);
        if has_turn != had_turn {
            had_turn.into_iter().chain(has_turn).for_each(|sibling| self.requeue(sibling));
        }
        self.format = self.format.max(event.format());
        self.version += 1;
        self.update_time = time;
        self.end_time = self.state.has_ended().then(|| self.end_time.unwrap_or(time));
        Ok(())
    }

    fn move_task(&mut self, id: TaskId, to: &Stage, time: Time) -> Result<(), ApplyError> {
        let task = self.task_mut(id);
        if !task.stage.may_become(to) {
            return Err(ApplyError::BadMove(id, task.stage.clone(), to.clone()));
        }
        let from = std::mem::replace(&mut task.stage, to.clone());
        task.earlier_jobs = task.jobs.len();
        task.halted_in = to.is_halted().then(|| from.clone());
        if !(from.is_halted() && *to == Stage::Skipped) {
            task.end_time = to.has_ended().then_some(time);
        }
        if matches!(to, Stage::Blocked | Stage::Ready(_) | Stage::Waiting(_)) {
            task.start_time.get_or_insert(time);
            task.rejected = None;
        }
        task.mender = None;
        task.is_rechecked =
            from.failed_for(FailureCause::Base) && *to == Stage::Ready(Phase::Check);
        task.has_new_gates &= to.has_ended();
        if matches!(to, Stage::Ready(Phase::Build) | Stage::Blocked) {
            // Its candidate is about to change.
            task.forget_verdicts();
            (task.failed_check, task.only_updates) = (None, false);
            (task.has_narrow_review, task.is_catching_up) = (false, false);
            if task.resolution.is_none() || *to == Stage::Blocked {
                task.waived = Arc::default();
            }
        }
        // Subtasks start from its commit, so that can no longer be replaced.
        task.draft.amend &= *to != Stage::Blocked;
        if matches!(from, Stage::Failed(_)) {
            self.position_mut(id).setbacks.clear();
        }
        self.index_move(id, &from, to);
        Ok(())
    }

    /// Keeps up the sets and counts that spare decisions a walk over the tree.
    fn index_move(&mut self, id: TaskId, from: &Stage, to: &Stage) {
        match from {
            Stage::Waiting(_) => drop(self.waiting.remove(&id)),
            Stage::Failed(_) | Stage::Cancelled => drop(self.halted.remove(&id)),
            _ => {}
        }
        match to {
            Stage::Waiting(_) => drop(self.waiting.insert(id)),
            Stage::Failed(_) | Stage::Cancelled => drop(self.halted.insert(id)),
            Stage::Completed => self.completed_positions += 1,
            Stage::Skipped => {
                let dropped = self.landed_below(id);
                self.completed_positions -= dropped;
                self.skipped_positions += 1 + dropped;
            }
            _ => {}
        }
        if !to.failed_for(FailureCause::Base) {
            self.held_by_base.remove(&id);
        }

        let Some(parent) = self.position(id).parent else { return };
        let landing = Stage::Ready(Phase::Land);
        if to.is_done() {
            self.task_mut(parent).open_subtasks -= 1;
            let anchor = self[id].anchor;
            self.menders.remove(&anchor);
        }
        if *from == landing {
            self.leave_line(id);
        }
        if *to == landing {
            self.join_line(id);
        }
    }

    /// How many positions have landed in this attempt's head, at any depth.
    fn landed_below(&self, id: TaskId) -> usize {
        let subtasks = self[id].subtasks.iter().filter_map(|&anchor| self.current(anchor).ok());
        let landed = subtasks.filter(|task| task.stage == Stage::Completed);
        landed
            .map(|task| {
                1 + self.attempts(task.id).map(|it| self.landed_below(it.id)).sum::<usize>()
            })
            .sum()
    }

    fn start_job(&mut self, task: TaskId, new: &Assignment, time: Time) -> Result<(), ApplyError> {
        let (id, step) = (new.job, self.step(task, new.phase, new.evaluator));
        let evaluators = &self.review(task).evaluators;
        let are_known = new.companions.iter().all(|&it| self.task(it).is_some());
        if id != self.next_job_id() || step.evaluator >= evaluators.len().max(1) || !are_known {
            return Err(ApplyError::BadJob(id));
        }
        let evaluator = evaluators.get(step.evaluator).filter(|_| new.phase == Phase::Evaluate);
        let evaluator: Option<Arc<str>> = evaluator.map(|it| it.name.as_str().into());
        let merges =
            new.phase == Phase::Land || (new.phase == Phase::Check && self[task].is_catching_up);
        let onto = self.parent_head(task).filter(|_| merges).cloned();
        let agent = new.agent.as_deref().or(self.own_agent(step)).map(str::to_owned);
        let pause_key = agent.as_ref().and_then(|agent| self.pause_key(agent));
        // A conversation belongs to the agent that began it.
        let began = self[task].session.as_ref().and_then(|it| self[it.turn.session].agent());
        let is_same_agent = began == agent.as_deref();
        let review = evaluator.is_some().then(|| self.review(task).clone());
        let task = self.task_mut(step.task);
        task.jobs.push(id);
        task.review = review.or(task.review.take());
        let mut turn = Turn { session: id, number: 1 };
        if step.phase() == Phase::Build && agent.is_some() {
            let fresh = TaskSession { turn: Turn { number: 0, ..turn }, kept: None };
            task.session.take_if(|_| !is_same_agent);
            let session = task.session.get_or_insert(fresh);
            session.turn.number += 1;
            turn = session.turn;
        }
        if agent.is_some() {
            self.spend(step.task, |spent| {
                spent.jobs += 1;
                spent.reserved.0 = spent.reserved.0.saturating_add(new.share.unwrap_or_default().0);
            });
        }
        if new.phase == Phase::Land {
            self.note_landing_job(step.task, id);
        }
        self.in_flight.insert(id);
        self.jobs.push_back(Arc::new(Job {
            id,
            step,
            executor: new.executor.clone(),
            format: new.format,
            evaluator,
            onto,
            companions: new.companions.clone(),
            share: new.share,
            call: agent.map(|agent| (agent, turn)),
            pause_key,
            start_time: time,
            stopping: false,
            usage: Usage::default(),
            end: None,
        }));
        Ok(())
    }

    fn job_in_flight(&mut self, task: TaskId, id: JobId) -> Result<&mut Job, ApplyError> {
        if self.in_flight.contains(&id) && self[id].step.task == task {
            return Ok(self.job_mut(id));
        }
        Err(ApplyError::BadJob(id))
    }

    fn end_job(&mut self, task: TaskId, end: JobEnd) -> Result<(), ApplyError> {
        let (result, disposition) = (end.result.clone(), end.disposition);
        let job = self.job_in_flight(task, result.job)?;
        job.usage = result.usage;
        job.end = Some(end);
        let (step, executor, share) =
            (job.step, job.executor.clone(), job.share.unwrap_or_default());
        let has_agent = job.call.is_some();
        self.in_flight.remove(&result.job);

        if has_agent {
            let excused = disposition == Disposition::Excused;
            self.spend(task, |spent| {
                spent.usage += result.usage;
                spent.reserved.0 = spent.reserved.0.saturating_sub(share.0);
                spent.jobs -= u64::from(excused);
                spent.unpriced_jobs += u64::from(!excused && result.usage.cost.is_none());
            });
        }
        if step.phase() == Phase::Build {
            self.keep_work(task, &result, executor);
        }
        if disposition == Disposition::Accepted {
            self.accept(result.job, &result.outcome)?;
        }
        Ok(())
    }

    /// Remembers what a build left for the next to go on from, whatever was made of its result.
    fn keep_work(&mut self, id: TaskId, result: &JobResult, executor: ExecutorId) {
        let has_repo = self.has_repo();
        let task = self.task_mut(id);
        let (saved, kept) = match &result.outcome {
            Outcome::Failure(failure) if failure.kind == FailureKind::NeverStarted => return,
            Outcome::Failure(failure) => (failure.saved.as_ref(), failure.checkout_kept),
            Outcome::Built(built) => (built.commit.as_ref(), false),
            _ => (None, false),
        };
        if let Some(commit) = saved {
            task.saved = Some((result.job, commit.clone()));
        }
        task.home = (kept || !has_repo).then(|| executor.clone());
        if let (Some(session), Some(record)) = (&mut task.session, &result.session) {
            session.kept = Some((executor, record.clone()));
        }
        let overflow = Some(FailureCause::ContextOverflow);
        if matches!(&result.outcome, Outcome::Failure(failure) if failure.cause == overflow) {
            task.session = None;
        }
    }

    fn accept(&mut self, job: JobId, outcome: &Outcome) -> Result<(), ApplyError> {
        let step = self[job].step;
        match outcome {
            Outcome::Prepared(base) => self.note_pinned(base),
            Outcome::Published(branch) => self.branches.push(branch.as_str().into()),
            Outcome::Built(built) => {
                let task = self.task_mut(step.task);
                // Only a commit that the task made itself may be replaced.
                task.draft.amend |= built.commit != task.draft.commit;
                task.draft.amend &= built.commit != task.draft.base;
                task.draft.commit.clone_from(&built.commit);
                task.saved = None;
                task.has_new_prompt &= task.work_to_take().is_some();
                task.turn += 1;
                if !built.summary.is_empty() {
                    task.summary = built.summary.as_str().into();
                }
                task.built = Some(Arc::new(built.clone()));
            }
            Outcome::Verdict(verdict) if step.phase() == Phase::Evaluate => {
                let verdicts = &mut self.task_mut(step.task).verdicts;
                verdicts.resize(verdicts.len().max(step.evaluator + 1), None);
                verdicts[step.evaluator] = Some(Arc::new(verdict.clone()));
            }
            Outcome::Verdict(verdict) => {
                self.task_mut(step.task).arbitration = Some(Arc::new(verdict.clone()));
            }
            Outcome::Checked(checked) => {
                let candidate = self[step.task].draft.commit.clone();
                self.note_checks(job, &[step.task], candidate.as_ref(), checked);
            }
            Outcome::Merged(merged) => {
                if !self.fits_its_job(job, merged) {
                    return Err(ApplyError::BadJob(job));
                }
                if merged.conflicted_files.is_empty() {
                    let tasks = self[job].merged_tasks(merged);
                    self.note_checks(job, &tasks, Some(&merged.commit), &merged.checked);
                }
                if step.phase() == Phase::Land {
                    self.note_merge(job, merged);
                }
            }
            Outcome::Failure(_) | Outcome::CleanedUp => {}
        }
        Ok(())
    }

    fn count_late(&mut self, id: JobId, usage: Usage) -> Result<(), ApplyError> {
        let job = self.job(id).filter(|job| job.end.is_some() && job.usage.is_unknown());
        let job = job.ok_or(ApplyError::BadJob(id))?;
        let was_unpriced = job.call.is_some() && job.disposition() != Some(Disposition::Excused);
        self.spend(job.step.task, |spent| {
            spent.usage += usage;
            spent.unpriced_jobs -= u64::from(was_unpriced && usage.cost.is_some());
        });
        self.job_mut(id).usage = usage;
        Ok(())
    }

    /// Changes the account of a task's position, and of every position above it.
    fn spend(&mut self, task: TaskId, change: impl Fn(&mut Spent)) {
        let mut next = Some(task);
        while let Some(task) = next {
            let position = self.position_mut(task);
            change(&mut position.spent);
            next = position.parent;
        }
    }

    fn record_rejection(&mut self, id: TaskId, rejected: &Arc<Rejected>) {
        self.task_mut(id).rejected = Some(rejected.clone());
        let (cause, was_rechecked) = (rejected.rejection.cause, self[id].is_rechecked);
        let position = self.position_mut(id);
        position.setbacks.push(Setback { cause, was_rechecked });
        position.rejections += usize::from(!cause.is_conflict() && !was_rechecked);
    }

    fn move_head(&mut self, id: TaskId, head: Option<&Commit>) {
        self.note_landing(id, head);
        let parent = self.position(id).parent;
        match parent {
            Some(parent) => self.task_mut(parent).draft.commit = head.cloned(),
            None => self.finish_update(),
        }
        if parent.is_none_or(|parent| self[parent].anchor == TaskId::ROOT) {
            self.head = head.cloned();
        }
    }

    fn record_word(&mut self, id: TaskId, word: &Arc<Word>) {
        self.reopenings += u32::from(matches!(word.kind, WordKind::Retry | WordKind::Amend));
        let next_job = self.next_job_id();
        let task = self.task_mut(id);
        task.words.push(word.clone());
        task.jobs_after_words.push(next_job);
        task.turn += u32::from(!word.text.is_empty());
        if let Some(agent) = &word.agent {
            task.session = None;
            let settings = Arc::make_mut(&mut self.position_mut(id).settings);
            (settings.agent, settings.escalate) = (agent.clone(), Arc::default());
        }
        if let Some(credentials_id) = &word.credentials_id {
            self.credentials_id = credentials_id.as_str().into();
            let ready: Vec<_> = self.queue.values().flatten().map(|step| step.task).collect();
            ready.into_iter().for_each(|task| self.requeue(task));
        }
        if !word.budget.is_unlimited() {
            let position = self.position_mut(id);
            position.budget = word.budget.or(position.budget);
        }
    }
}
