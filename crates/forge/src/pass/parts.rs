//! `per_task`: each top-level task that has landed becomes a run of its own, which has only that task's
//! change, checks it, and is then tended like any other.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::plan::Part;
use retake_core::text;
use retake_git::{Combined, Commit, Merge};
use retake_proto::time::to_micros;
use retake_proto::v1::{self, Run, RunState, SplitRunRequest, Task, TaskState};
use retake_rpc::RunClient;

use super::stack::{joint_branch, own_pull};
use super::{Outlook, Pass, has_ended, needs};
use crate::error::{Result, unusable};
use crate::text::description::summary;

/// What has become of the tasks that landed before the one at hand, by their anchors.
type Earlier = BTreeMap<u32, Option<Run>>;

impl Pass<'_, '_> {
    /// Tasks are carried off only while the run stands still, when what is left of its budget is known.
    pub(super) fn split(&mut self) -> Result<Outlook> {
        let run = self.ledger.run.clone();
        let may_split = !matches!(run.state(), RunState::Running | RunState::Cancelled);
        let (mut earlier, mut listed) = (Earlier::new(), Vec::new());
        for task in
            landed_at_top(&run).into_iter().filter(|task| changes(&run, task).next().is_some())
        {
            let run_id = Part::run_id(&run.id, task.anchor_id);
            let known = self.ledger.state.pull_requests.iter().find(|it| it.run_id == run_id);
            let (part, error) = match self.ledger.api.run(&run.namespace, &run_id)? {
                Some(part) => (Some(part), String::new()),
                None if known.is_some_and(|it| it.number > 0) => {
                    (None, "its run was deleted".into())
                }
                None if !may_split => continue,
                None => match self.carry(task, &run_id, &earlier) {
                    Err(error) if error.is_permanent() => (None, error.to_string()),
                    part => (Some(part?), String::new()),
                },
            };
            let mut pull =
                part.as_ref().map_or(v1::PullRequest { error, ..Default::default() }, standing);
            self.is_unfinished |= pull.number == 0 && pull.error.is_empty();
            (pull.run_id, pull.task_path) = (run_id, task.path.clone());
            listed.push(pull);
            earlier.insert(task.anchor_id, part);
        }
        self.ledger.state.pull_requests = listed;
        if run.state() == RunState::Completed {
            self.ledger.state.pushed_commit.clone_from(&run.head_commit);
        }
        Ok(if self.is_unfinished { Outlook::Expectant } else { Outlook::AtRest })
    }

    /// Starts a task's own run. It is stacked on what the task needs, and on whatever else its change
    /// does not apply without.
    fn carry(&self, task: &Task, id: &str, earlier: &Earlier) -> Result<Run> {
        let run = &self.ledger.run;
        let mut needed = needed_anchors(run, task);
        let (need_run_ids, base, commit) = loop {
            let stack = self.stack_for(&needed, earlier)?;
            let base = self.base_for(&stack, !needed.is_empty())?;
            match self.apply(task, &base)? {
                Combined::Clean(commit) => break (stack, base, commit),
                Combined::Conflicted(files) => {
                    let count = needed.len();
                    needed.extend(self.that_touch(&files, earlier)?);
                    if needed.len() == count {
                        let files = text::head(&files.join(", "), 300);
                        return Err(unusable(format!(
                            "its change does not apply on its own, in {files}"
                        )));
                    }
                }
            }
        };
        if need_run_ids.len() > 1 && self.hosted.tips([&joint_branch(id)])? == [None] {
            self.hosted.push(&base, &joint_branch(id), &[&self.commit(&run.base_commit)?])?;
        }
        self.hosted.offer_base(&base, id)?;
        self.hosted.offer_work(&commit, id)?;
        if let Some(home) = &self.config.tokens.personal
            && let Some(variables) = home.left_environment(&run.id)?
        {
            home.write_environment(id, variables)?;
        }
        let (run_id, path, summary) =
            (run.id.clone(), task.path.clone(), summary(run, task).into());
        let request = SplitRunRequest {
            part: Some(v1::Part {
                run_id,
                path,
                commit: commit.to_string(),
                summary,
                need_run_ids,
            }),
            base_commit: base.to_string(),
            options: self.ledger.state.options.clone(),
        };
        let part = self.ledger.api.call(request, RunClient::split_run)?.run.unwrap_or_default();
        fail::fail_point!("forge.after-write");
        Ok(part)
    }

    /// The runs of these tasks whose work is not merged, without those that another of them builds on.
    fn stack_for(&self, needed: &BTreeSet<u32>, earlier: &Earlier) -> Result<Vec<String>> {
        let mut stack = Vec::new();
        for part in needed.iter().filter_map(|anchor| earlier.get(anchor)) {
            let Some(part) = part.as_ref().filter(|part| standing(part).number > 0) else {
                return Err(unusable("it waits for the pull request of a task that it builds on"));
            };
            if !self.unmerged_branches(std::slice::from_ref(&part.id))?.is_empty() {
                stack.push(part);
            }
        }
        let (mut below, mut unvisited) = (BTreeSet::new(), stack.clone());
        while let Some(part) = unvisited.pop() {
            let new: Vec<_> = needs(part).iter().filter(|id| below.insert(*id)).collect();
            unvisited.extend(earlier.values().flatten().filter(|it| new.contains(&&it.id)));
        }
        Ok(stack.iter().map(|part| part.id.clone()).filter(|id| !below.contains(id)).collect())
    }

    /// The commit that a change is put on: the run's base, or all that it builds on.
    fn base_for(&self, stack: &[String], has_needs: bool) -> Result<Commit> {
        let mut branches = self.unmerged_branches(stack)?;
        if branches.is_empty() && has_needs {
            branches.extend(self.ledger.options().base);
        }
        let mut base = self.commit(&self.ledger.run.base_commit)?;
        for branch in branches {
            let [tip] = self.hosted.tips([&branch])?;
            let tip = tip.ok_or_else(|| unusable(format!("the branch {branch} is gone")))?;
            if self.hosted.is_ancestor(&base, &tip)? {
                base = tip;
                continue;
            }
            base = match self.hosted.cache().merge(&base, &tip, &format!("Merge {branch}"))? {
                Merge::Clean { commit, .. } => commit,
                Merge::Conflicted { .. } => {
                    return Err(unusable(
                        "the pull requests that it builds on conflict: merge those first",
                    ));
                }
            };
        }
        Ok(base)
    }

    fn apply(&self, task: &Task, base: &Commit) -> Result<Combined> {
        let (run, mut head) = (&self.ledger.run, base.clone());
        for attempt in changes(run, task) {
            let said =
                Some(summary(run, attempt)).filter(|it| !it.is_empty()).unwrap_or(&task.title);
            let change = (&self.commit(&attempt.base_commit)?, &self.commit(&attempt.commit)?);
            match self.hosted.apply_change(&head, change, &text::defused(said))? {
                Combined::Clean(commit) => head = commit,
                conflict => return Ok(conflict),
            }
        }
        Ok(Combined::Clean(head))
    }

    /// The anchors of the earlier tasks that changed any of these files.
    fn that_touch(&self, files: &[String], earlier: &Earlier) -> Result<Vec<u32>> {
        let run = &self.ledger.run;
        let mut anchors = Vec::new();
        for task in landed_at_top(run).into_iter().filter(|it| earlier.contains_key(&it.anchor_id))
        {
            for attempt in changes(run, task) {
                let (from, to) =
                    (self.commit(&attempt.base_commit)?, self.commit(&attempt.commit)?);
                let changed = self.hosted.cache().changed_files(&from, &to)?;
                anchors
                    .extend(files.iter().any(|it| changed.contains(it)).then_some(task.anchor_id));
            }
        }
        Ok(anchors)
    }
}

/// The current attempts of the top-level tasks that have landed, in that order.
fn landed_at_top(run: &Run) -> Vec<&Task> {
    let is_top = |task: &&Task| task.current && task.parent_id != 0 && !task.path.contains('/');
    let has_landed = |task: &&Task| task.state() == TaskState::Completed && !task.skipped;
    let mut tasks: Vec<_> = run.tasks.iter().filter(is_top).filter(has_landed).collect();
    tasks.sort_by_key(|task| (task.end_time.as_ref().map(to_micros), task.id));
    tasks
}

/// The attempts at a task's position that landed a change.
fn changes<'a>(run: &'a Run, task: &'a Task) -> impl Iterator<Item = &'a Task> {
    let attempts = run.tasks.iter().filter(|it| it.anchor_id == task.anchor_id);
    attempts.filter(|it| it.state() == TaskState::Completed && it.commit != it.base_commit)
}

/// The anchors of all that a task needs, however indirectly, and that changed anything.
fn needed_anchors(run: &Run, task: &Task) -> BTreeSet<u32> {
    let (mut found, mut unvisited) = (BTreeSet::new(), task.need_ids.clone());
    let at = |anchor| run.tasks.iter().find(|it| it.id == anchor);
    while let Some(anchor) = unvisited.pop() {
        if found.insert(anchor) {
            unvisited.extend(at(anchor).into_iter().flat_map(|need| &need.need_ids));
        }
    }
    found.retain(|&anchor| at(anchor).is_some_and(|need| changes(run, need).next().is_some()));
    found
}

/// A part's pull request, or why it has none.
fn standing(part: &Run) -> v1::PullRequest {
    let state = part.forge.clone().unwrap_or_default();
    let error = match part.state() {
        _ if !state.error.is_empty() => state.error.clone(),
        RunState::Waiting => "its run waits for a person".into(),
        RunState::Cancelled => "its run was cancelled".into(),
        RunState::Completed if part.head_commit == part.base_commit => "it changes nothing".into(),
        _ if has_ended(part) => part.reason.clone(),
        _ => String::new(),
    };
    let error = text::head(&error, 300);
    own_pull(&part.id, &state).cloned().unwrap_or(v1::PullRequest { error, ..Default::default() })
}
