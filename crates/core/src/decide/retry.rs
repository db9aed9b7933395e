//! A person reopens what failed or was cancelled.

use std::collections::BTreeSet;

use super::{Decided, Decider, Refusal};
use crate::event::{Word, WordKind};
use crate::outcome::FailureCause;
use crate::plan::Budget;
use crate::run::{Phase, Position, Stage, TaskAction};
use crate::{TaskId, text};

impl Decider {
    /// Reopens the halted tasks at and below `target`, and those above that would hold them back.
    pub(super) fn retry(&mut self, target: TaskId, word: Word) -> Decided {
        if let Some(agent) =
            word.agent.as_ref().filter(|name| self.run.plan().agent(name).is_none())
        {
            return Err(Refusal::Invalid(format!(
                "the plan has no agent `{}`",
                text::head(agent, 200)
            )));
        }
        // A budget or the keys may also be changed while there is nothing to reopen.
        let changes_terms = !word.budget.is_unlimited() || word.credentials_id.is_some();
        if !changes_terms || self.run[target].stage.has_ended() {
            self.allow(target, TaskAction::Retry)?;
        }
        let mut halted: Vec<_> = self.run.retried_with(target).map(|task| task.id).collect();
        halted.sort_by_cached_key(|&task| self.run.lineage(task).count());

        let bare = Word::new(&word.person, WordKind::Retry, "");
        if !word.budget.is_unlimited() {
            for holder in self.budget_holders(target, &halted)? {
                self.record(holder, Word { budget: word.budget, ..bare.clone() })?;
            }
        }
        // Feedback is recorded once: prompts carry what was said to a task's ancestors.
        let subject = word.budget.to_string();
        self.record(target, Word { subject, budget: Budget::default(), ..word.clone() })?;
        if word.agent.is_some() {
            for task in self.on_the_agents_of(&halted, target) {
                self.record(task, Word { agent: word.agent.clone(), ..bare.clone() })?;
            }
        }
        for &task in &halted {
            self.reopen(task, !word.text.is_empty() && !self.run.is_check_only())?;
        }
        // What they waited for may have been skipped meanwhile.
        halted.into_iter().try_for_each(|task| {
            self.try_start(task)?;
            self.try_roll_up(task)
        })
    }

    /// The halted tasks below `target`, and those yet to build there that would meet the same agents.
    fn on_the_agents_of(&self, halted: &[TaskId], target: TaskId) -> Vec<TaskId> {
        let agent = |task| &self.run.settings(task).agent;
        let given_up: BTreeSet<_> = halted.iter().map(|&task| agent(task)).collect();
        let yet_to_build =
            |stage: &Stage| stage.is_halted() || matches!(stage, Stage::Pending | Stage::Blocked);
        (self.run.tasks_from(TaskId::ROOT))
            .filter(|task| yet_to_build(&task.stage) && given_up.contains(agent(task.id)))
            .map(|task| task.id)
            .filter(|&task| task != target && self.run.is_within(task, target))
            .collect()
    }

    /// Whose budget a new one replaces: those that stopped the tasks, or else the nearest over the
    /// target, or else the run's.
    fn budget_holders(&self, target: TaskId, halted: &[TaskId]) -> Result<Vec<TaskId>, Refusal> {
        let spent = |position: &&Position| position.exhausted_budget().is_some();
        let over_halted = halted.iter().flat_map(|&task| self.run.lineage(task));
        let mut anchors: BTreeSet<_> = over_halted.filter(spent).map(|over| over.anchor).collect();
        if anchors.is_empty() {
            let nearest = self.run.lineage(target).find(|over| !over.budget.is_unlimited());
            anchors.insert(nearest.map_or(TaskId::ROOT, |over| over.anchor));
        }
        anchors.into_iter().map(|anchor| Ok(self.run.current(anchor)?.id)).collect()
    }

    /// Reopens the cancelled tasks above one that is to go on, but nothing else below them.
    pub(super) fn reopen_above(&mut self, task: TaskId) -> Decided {
        let above: Vec<_> = self.run.lineage(task).filter_map(|position| position.parent).collect();
        above.into_iter().rev().try_for_each(|task| {
            self.reopen(task, false)?;
            self.try_start(task)
        })
    }

    /// A task goes on where it stopped, so that nothing is paid for twice. Only feedback or a new
    /// prompt sends it back to its agent.
    pub(super) fn reopen(&mut self, id: TaskId, has_feedback: bool) -> Decided {
        let task = &self.run[id];
        let has_feedback = has_feedback || task.has_new_prompt;
        match task.halted_in.clone() {
            None => Ok(()),
            // The machine may have been put right, and then no agent is needed.
            Some(_) if task.stage.failed_for(FailureCause::Base) && !has_feedback => {
                self.enter(id, Phase::Check)
            }
            Some(_) if task.rejected.is_some() => self.supersede(id),
            Some(stage) if has_feedback && stage.can_take_a_turn() => self.enter(id, Phase::Build),
            Some(_) if task.has_new_gates && task.has_candidate() => self.check(id),
            Some(stage) => self.move_to(id, stage),
        }
    }
}
