//! Checking a log against the promises.
//!
//! The audit keeps its own account of what each candidate has passed, apart from the decisions, so
//! that a fault in those cannot hide itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::event::{Disposition, Event, EventKind, WordKind};
use crate::outcome::{Checked, Outcome};
use crate::plan::Arbiter;
use crate::run::{ApplyError, Job, Phase, Run, RunState, Stage, Task, Wait};
use crate::warning::Warning;
use crate::{Commit, TaskId};

/// A replay that notes every broken promise.
#[derive(Debug, Default)]
pub struct Audit {
    run: Option<Run>,
    passed: BTreeMap<TaskId, Passed>,
    /// The commands that each commit has passed.
    checked: BTreeMap<Commit, BTreeSet<String>>,
    violations: Vec<String>,
}

/// What a task's present candidate has passed.
#[derive(Debug, Default)]
struct Passed {
    checks: bool,
    approvals: BTreeMap<usize, bool>,
    has_findings: bool,
    only_resolves: bool,
    arbiter: bool,
    person: bool,
    overridden: bool,
    has_markers: bool,
    has_objections: bool,
    /// Whether it is the run's reviewed result, at most merged with a new base.
    only_updates: bool,
    /// A clean merge: the head that it was made with, and its commit.
    merge: Option<(Option<Commit>, Commit)>,
}

impl Audit {
    /// Replays the events of one commit. After an error the log cannot be followed further.
    pub fn commit(&mut self, events: &[Event]) -> Result<(), ApplyError> {
        let mut events_left = events.iter();
        let mut run = match self.run.take() {
            Some(run) => run,
            None => Run::begin(events_left.next().ok_or(ApplyError::NoSubmission)?)?,
        };
        for event in events_left {
            run.task(event.task).ok_or(ApplyError::UnknownTask(event.task))?;
            if let Some(fault) = self.fault_in(&run, event) {
                self.violations.push(format!(
                    "event {}: task {} {fault}",
                    run.version + 1,
                    event.task
                ));
            }
            let before = matches!(event.kind, EventKind::TaskAmended(_)).then(|| run.clone());
            run.apply(event)?;
            before.inspect(|before| self.note_amendment(before, &run));
        }
        for event in events.iter().filter(|event| matches!(event.kind, EventKind::TaskRejected(_)))
        {
            if run.current(event.task).is_ok_and(|t| t.id == event.task && !t.stage.is_halted()) {
                let fault =
                    "was rejected with neither a fix attempt nor a failure in the same commit";
                self.violations.push(format!("event {}: task {} {fault}", run.version, event.task));
            }
        }
        self.run = Some(run);
        Ok(())
    }

    /// The run so far.
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }

    /// What was wrong on the way, and what is wrong now.
    pub fn violations(&self) -> Vec<String> {
        let mut all = self.violations.clone();
        if let Some(run) = &self.run {
            let stuck = run.tasks_from(TaskId::ROOT).filter(|task| is_stuck(run, task));
            all.extend(
                stuck.map(|task| format!("task {} is {} for no reason", task.id, task.stage)),
            );
            let can_move = run.ready_count() + run.jobs_in_flight().len() > 0;
            let is_held = run.awaited_run().is_some() || run.awaits_forge();
            if run.state == RunState::Running && !can_move && !is_held {
                all.push("the run is running, but has no job".into());
            }
        }
        all
    }

    /// Looks at an event before it is applied.
    fn fault_in(&mut self, run: &Run, event: &Event) -> Option<&'static str> {
        let task = &run[event.task];
        let passed = self.passed.entry(task.id).or_default();
        match &event.kind {
            EventKind::JobAssigned(job) => {
                let is_in_line = |&id: &TaskId| {
                    run.task(id).is_some_and(|it| it.stage == Stage::Ready(Phase::Land))
                };
                let due = run.is_ready(run.step(task.id, job.phase, job.evaluator))
                    && job.companions.iter().all(is_in_line);
                return (!due).then_some("was given a job that was running, done or not due");
            }
            EventKind::JobEnded { result, disposition: Disposition::Accepted, .. } => {
                let job = run.job(result.job)?;
                self.note(run, job, &result.outcome);
                if let Some(passed) = self.passed.get_mut(&task.id) {
                    passed.has_objections |= result.warnings.iter().any(Warning::is_objection);
                }
                return job.stopping.then_some("accepted the result of a phase that had moved on");
            }
            EventKind::WordGiven(word) if word.kind == WordKind::Approve => {
                passed.person = true;
                passed.overridden = matches!(task.stage, Stage::Failed(_));
            }
            EventKind::UpdateBegun(_) | EventKind::CommitAdopted(_) => passed.only_updates = true,
            // Its candidate is about to change, by subtasks that nothing of its own has seen.
            EventKind::TaskMoved(Stage::Blocked) => {
                let &mut Passed { has_markers, has_objections, .. } = passed;
                *passed = Passed { has_markers, has_objections, ..Passed::default() };
            }
            EventKind::PathsAllowed { .. } => passed.has_objections = false,
            EventKind::ChecksWaived(_) if !passed.overridden => {
                return Some("had checks waived without a person's override");
            }
            EventKind::ReviewNarrowed if !passed.only_resolves || task.resolution.is_none() => {
                return Some("was spared its review, though it does more than resolve a conflict");
            }
            EventKind::TaskLanded(head) => {
                return passed.fault_in_landing(run, task, head.as_ref(), &self.checked);
            }
            _ => {}
        }
        None
    }

    /// What a candidate passed under other terms no longer counts.
    fn note_amendment(&mut self, before: &Run, after: &Run) {
        for (&task, passed) in &mut self.passed {
            let (old, new) = (before.settings(task), after.settings(task));
            passed.checks &= (&old.checks, &old.setup) == (&new.checks, &new.setup);
            if (&old.review, &old.conflict_review) != (&new.review, &new.conflict_review) {
                passed.approvals.clear();
                (passed.arbiter, passed.has_findings) = (false, false);
            }
        }
    }

    /// Takes in a result that was accepted.
    fn note(&mut self, run: &Run, job: &Job, outcome: &Outcome) {
        let (tasks, commit) = match outcome {
            Outcome::Merged(merged) if !merged.conflicted_files.is_empty() => return,
            Outcome::Merged(merged) => (job.merged_tasks(merged), Some(&merged.commit)),
            _ => (vec![job.step.task], run[job.step.task].draft.commit.as_ref()),
        };
        for &task in &tasks {
            self.passed.entry(task).or_default().note(job, outcome, run.parent_head(task));
            let Some((commit, Checked { failed, .. })) = commit.zip(outcome.checked()) else {
                continue;
            };
            let commands = run.checks_of(task).map(|check| &check.command);
            let before_failure =
                commands.take_while(|it| failed.as_ref().is_none_or(|f| f.command != **it));
            let is_known = |command: &String| run.checks_of(task).any(|it| it.command == *command);
            if failed.as_ref().is_none_or(|failed| is_known(&failed.command)) {
                self.checked.entry(commit.clone()).or_default().extend(before_failure.cloned());
            }
        }
    }
}

impl Passed {
    fn note(&mut self, job: &Job, outcome: &Outcome, head: Option<&Commit>) {
        match outcome {
            Outcome::Built(built) => {
                let has_markers = !built.unresolved_files.is_empty();
                *self = Self { has_markers, only_resolves: built.only_resolves, ..Self::default() };
            }
            Outcome::Checked(checked) => self.checks = checked.failed.is_none(),
            Outcome::Verdict(verdict) if job.step.phase() == Phase::Arbitrate => {
                self.arbiter = verdict.approved
            }
            Outcome::Verdict(verdict) => {
                self.approvals.insert(job.step.evaluator, verdict.approved);
                self.has_findings |= !verdict.findings.is_empty();
            }
            Outcome::Merged(merged)
                if job.step.phase() == Phase::Land && merged.checked.failed.is_none() =>
            {
                self.merge = Some((head.cloned(), merged.commit.clone()));
            }
            _ => {}
        }
    }

    fn fault_in_landing(
        &self,
        run: &Run,
        task: &Task,
        head: Option<&Commit>,
        checked: &BTreeMap<Commit, BTreeSet<String>>,
    ) -> Option<&'static str> {
        let position = run.position(task.id);
        let (review, before) = (run.review(task.id), run.parent_head(task.id));
        let passes = |commit: Option<&Commit>| {
            let passed = commit.and_then(|commit| checked.get(commit));
            run.checks_of(task.id).all(|check| passed.is_some_and(|it| it.contains(&check.command)))
        };
        let evaluators = review.evaluators.len();
        let approvals = self.approvals.values().filter(|&&approved| approved).count();
        let reviewed = evaluators == 0
            || self.only_updates
            || self.approvals.len() == evaluators
                && match review.arbiter {
                    Arbiter::All => approvals == evaluators,
                    Arbiter::Majority => approvals * 2 > evaluators,
                    Arbiter::Agent { only_for_findings, .. } => {
                        self.arbiter
                            || (only_for_findings && approvals == evaluators && !self.has_findings)
                    }
                };
        let follows = position.parent.is_none() || task.draft.base.as_ref() == before;
        let holds_both = (follows && head == task.draft.commit.as_ref())
            || (task.changes_nothing() && head == before)
            || self.merge.as_ref().is_some_and(|(onto, merge)| {
                // The first of a batch moves the head, and the others find it there.
                Some(merge) == head && (before == onto.as_ref() || before == head)
            });
        let is_merge = head != task.draft.commit.as_ref() && !task.changes_nothing();
        let rolled_up = task.subtasks.iter().all(|&anchor| is_done(run, anchor));
        if self.only_updates && head == run.head.as_ref() && run.new_base() == run.base.as_ref() {
            return None;
        }
        [
            (!run.lacks_new_base(task.id), "landed without the base that it was updated onto"),
            (
                self.overridden || self.checks || passes(task.draft.commit.as_ref()),
                "landed without passing its checks",
            ),
            (self.overridden || reviewed, "landed without passing its review"),
            (self.person || !position.spec.approval, "landed without a person's approval"),
            (!self.has_markers, "landed with conflict markers"),
            (
                self.overridden || !self.has_objections,
                "landed in spite of an objection to its files",
            ),
            (rolled_up, "landed ahead of a subtask"),
            (holds_both, "landed a head that lacks its own work or its siblings'"),
            (!is_merge || passes(head), "landed a merge that has not passed its checks"),
        ]
        .into_iter()
        .find_map(|(kept, fault)| (!kept).then_some(fault))
    }
}

fn is_done(run: &Run, anchor: TaskId) -> bool {
    run.current(anchor).is_ok_and(|current| current.stage.is_done())
}

/// Whether a task is not moving and cannot say what it waits for.
fn is_stuck(run: &Run, task: &Task) -> bool {
    match run.wait_of(task.id) {
        Some(Wait::Needs(tasks) | Wait::Subtasks(tasks)) => tasks.is_empty(),
        Some(_) => false,
        None => !task.stage.has_ended() && run.jobs_in_flight_of(task.id).next().is_none(),
    }
}
