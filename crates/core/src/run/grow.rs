//! Adding tasks to a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};

use super::{ApplyError, Position, Resolution, Run, RunState, Spent, Stage, Task};
use crate::TaskId;
use crate::event::{Draft, Event, EventKind, Rejected, RejectionCause, Submission};
use crate::plan::{Overrides, Plan, Settings, TaskSpec};

impl Run {
    /// The run that a log's first event begins.
    pub fn begin(event: &Event) -> Result<Self, ApplyError> {
        let EventKind::RunSubmitted(submission) = &event.kind else {
            return Err(ApplyError::NoSubmission);
        };
        let mut run = Self {
            submission: Arc::new(without_tasks(submission)),
            credentials_id: submission.credentials_id.as_str().into(),
            version: 1,
            format: event.format(),
            reopenings: 0,
            state: RunState::Running,
            reason: Arc::default(),
            create_time: event.time,
            update_time: event.time,
            end_time: None,
            base: None,
            earlier_bases: Vec::new(),
            base_branch: submission.plan.base_branch.as_deref().map(Arc::from),
            inherited_base: None,
            update: None,
            notices: Default::default(),
            forge: None,
            head: None,
            branches: Vec::new(),
            positions: OrdMap::new(),
            paths: OrdMap::new(),
            tasks: Vector::new(),
            jobs: Vector::new(),
            queue: OrdMap::new(),
            in_flight: OrdSet::new(),
            waiting: OrdSet::new(),
            halted: OrdSet::new(),
            completed_positions: 0,
            skipped_positions: 0,
            lines: OrdMap::new(),
            places: OrdMap::new(),
            passed: OrdMap::new(),
            menders: OrdMap::new(),
            held_by_base: OrdSet::new(),
        };
        run.add_position(None, &submission.plan.root)?;
        Ok(run)
    }

    /// Adds siblings under `parent`, each numbered before its own subtasks.
    pub(super) fn add_subtasks(
        &mut self,
        parent: TaskId,
        specs: &[TaskSpec],
    ) -> Result<(), ApplyError> {
        let mut anchors = Vec::new();
        for spec in specs {
            let anchor = self.add_position(Some(parent), spec)?;
            anchors.push(anchor);
            let parent = self.task_mut(parent);
            parent.subtasks.push_back(anchor);
            parent.open_subtasks += 1;
        }

        let mut needed_by: BTreeMap<TaskId, Vec<TaskId>> = BTreeMap::new();
        for (spec, anchor) in specs.iter().zip(anchors).filter(|(spec, _)| !spec.needs.is_empty()) {
            let find = |key: &String| {
                let sibling = self.paths.get(&self.path_below(parent, key));
                sibling.copied().ok_or_else(|| ApplyError::BadKey(key.clone()))
            };
            let needs: Arc<[TaskId]> = spec.needs.iter().map(find).collect::<Result<_, _>>()?;
            for &needed in needs.iter() {
                needed_by.entry(needed).or_default().push(anchor);
            }
            self.position_mut(anchor).needs = needs;
        }
        for (needed, dependents) in needed_by {
            let position = self.position_mut(needed);
            position.needed_by = [&position.needed_by, &dependents[..]].concat().into();
        }
        Ok(())
    }

    fn path_below(&self, parent: TaskId, key: &str) -> Arc<str> {
        match self.position(parent) {
            root if root.parent.is_none() => key.into(),
            above => format!("{}/{key}", above.path).into(),
        }
    }

    fn add_position(
        &mut self,
        parent: Option<TaskId>,
        spec: &TaskSpec,
    ) -> Result<TaskId, ApplyError> {
        let anchor = self.next_task_id();
        let (path, inherited) = match parent {
            None => (".".into(), Arc::new(Settings::default())),
            Some(above) => {
                (self.path_below(above, &spec.key), self.position(above).settings.clone())
            }
        };
        if self.paths.insert(path.clone(), anchor).is_some() {
            return Err(ApplyError::BadKey(spec.key.clone()));
        }
        let inherits_all = spec.overrides == Overrides::default();
        let position = Position {
            anchor,
            parent,
            path,
            spec: Arc::new(alone(spec)),
            settings: if inherits_all {
                inherited
            } else {
                Arc::new(inherited.with(&spec.overrides))
            },
            needs: Arc::default(),
            needed_by: Arc::default(),
            budget: spec.budget,
            spent: Spent::default(),
            setbacks: Vec::new(),
            rejections: 0,
            allowed_paths: Vec::new(),
        };
        self.positions.insert(anchor, Arc::new(position));
        self.tasks.push_back(Arc::new(Task::new(anchor, anchor)));
        self.add_subtasks(anchor, &spec.tasks)?;
        Ok(anchor)
    }

    pub(super) fn add_fix_attempt(&mut self, of: TaskId, id: TaskId) -> Result<(), ApplyError> {
        let earlier = &self[of];
        let has_ended = matches!(earlier.stage, Stage::Rejected | Stage::Completed);
        if !has_ended || earlier.superseded_by.is_some() || id != self.next_task_id() {
            return Err(ApplyError::BadFixAttempt(id, of));
        }
        let (draft, resolution) = match &earlier.rejected {
            Some(rejected) => (rejected.restart.clone(), resolution_after(earlier, rejected)),
            None if earlier.stage == Stage::Completed => {
                (Draft::on(self.parent_head(of).cloned()), None)
            }
            None => (earlier.draft.clone(), earlier.resolution.clone()),
        };
        let fix = Task {
            // An override holds until the work that it was given for has landed.
            waived: if resolution.is_some() { earlier.waived.clone() } else { Arc::default() },
            resolution,
            attempt: earlier.attempt + 1,
            supersedes: Some(of),
            draft,
            home: earlier.home.clone(),
            ..Task::new(id, earlier.anchor)
        };
        if earlier.stage == Stage::Completed {
            self.completed_positions -= 1;
            if let Some(parent) = self.position(of).parent {
                self.task_mut(parent).open_subtasks += 1;
            }
        }
        self.task_mut(of).superseded_by = Some(id);
        self.tasks.push_back(Arc::new(fix));
        self.pass_on_open_subtasks(of, id);
        Ok(())
    }

    /// Subtasks that a person added while an attempt was building wait for its successor instead.
    fn pass_on_open_subtasks(&mut self, from: TaskId, to: TaskId) {
        if self[from].open_subtasks == 0 {
            return;
        }
        let is_done = |&anchor: &TaskId| self.current(anchor).is_ok_and(|it| it.stage.is_done());
        let (done, open): (Vector<_>, Vector<_>) =
            self[from].subtasks.iter().copied().partition(is_done);
        open.iter().for_each(|&anchor| self.position_mut(anchor).parent = Some(to));
        let earlier = self.task_mut(from);
        (earlier.subtasks, earlier.open_subtasks) = (done, 0);
        let later = self.task_mut(to);
        (later.open_subtasks, later.subtasks) = (open.len(), open);
    }
}

/// The merge that the fix attempt of `earlier` mends, if the task's own work is already approved.
fn resolution_after(earlier: &Task, rejected: &Rejected) -> Option<Arc<Resolution>> {
    let Rejected { rejection, restart } = rejected;
    match rejection.cause {
        RejectionCause::Check | RejectionCause::Review => earlier.resolution.clone(),
        RejectionCause::Conflict | RejectionCause::MergedCheck
            if !earlier.is_catching_up || earlier.only_updates =>
        {
            let files = rejection.findings.iter().map(|finding| finding.file.clone());
            let files = files.filter(|file| !file.is_empty()).collect();
            Some(Arc::new(Resolution {
                approved: earlier.id,
                merge: restart.commit.clone()?,
                files,
            }))
        }
        _ => None,
    }
}

/// A copy that leaves out the subtasks, without copying them first.
fn alone(spec: &TaskSpec) -> TaskSpec {
    TaskSpec {
        key: spec.key.clone(),
        title: spec.title.clone(),
        prompt: spec.prompt.clone(),
        needs: spec.needs.clone(),
        overrides: spec.overrides.clone(),
        tasks: Vec::new(),
        ..*spec
    }
}

fn without_tasks(submission: &Submission) -> Submission {
    let Submission { id, namespace, creator, credentials_id, check_only, after, plan } = submission;
    Submission {
        id: id.clone(),
        namespace: namespace.clone(),
        creator: creator.clone(),
        credentials_id: credentials_id.clone(),
        check_only: *check_only,
        after: after.clone(),
        plan: Plan {
            repo: plan.repo.clone(),
            base: plan.base.clone(),
            base_branch: plan.base_branch.clone(),
            notify: plan.notify.clone(),
            pull_request: plan.pull_request.clone(),
            issue: plan.issue.clone(),
            part: plan.part.clone(),
            exchange: plan.exchange.clone(),
            copy: plan.copy.clone(),
            labels: plan.labels.clone(),
            agents: plan.agents.clone(),
            author: plan.author.clone(),
            root: TaskSpec::default(),
        },
    }
}
