//! How people change a run as it goes: they add to it, amend it, do a task by hand, or update it.

use retake_core::decide::Action;
use retake_core::format;
use retake_core::run::{Run, RunState, Task};

use super::git::Node;
use super::plans;
use crate::records::{Key, RunNumber};
use crate::world::World;

/// People's refs are numbered above those of any job.
const FIRST_REF_BY_HAND: u32 = 1 << 20;

/// The summary of what a person hands back.
pub(super) const BY_HAND: &str = "By hand.";

impl World {
    /// A change that the executors are new enough to carry out.
    pub(super) fn change(&mut self, run: &Run, task: &Task) -> Action {
        // With no repository, a task is tied to whichever machine has its files.
        let needed = if run.has_repo() { &self.machines[..1] } else { &self.machines[..] };
        let has_new_executors = needed.iter().all(|machine| machine.format >= format::BATCHES);
        match self.dice.u32(..10) {
            _ if !has_new_executors => self.addition(run, task),
            0..=6 if run.state == RunState::Completed && task.anchor.0 == 1 => Action::Update(None),
            0..=3 => Action::Amend(Box::new(plans::changes(&mut self.dice))),
            4..=6 => self.work_by_hand(run, task),
            _ => self.addition(run, task),
        }
    }

    fn addition(&mut self, run: &Run, parent: &Task) -> Action {
        let mut spec = plans::addition(&mut self.dice, format!("a{}", self.records.requests));
        let sibling = parent.subtasks.last().filter(|_| self.dice.percent(40));
        spec.needs.extend(sibling.map(|&anchor| run.position(anchor).spec.key.clone()));
        Action::Add(vec![spec])
    }

    /// Pushes a commit on top of what the task has so far.
    fn work_by_hand(&mut self, run: &Run, task: &Task) -> Action {
        let Some(start) = task.draft.commit.clone() else { return self.addition(run, task) };
        let node =
            Node { parents: vec![start.clone()], maker: None, ..self.git.node(&start).clone() };
        let commit = self.git.commit(node);
        let job = FIRST_REF_BY_HAND + self.records.requests;
        self.git.refs.insert(Key { run: RunNumber::of(run.id().as_str()), job }, commit.clone());
        Action::HandBack { commit: commit.to_string(), summary: BY_HAND.into() }
    }
}
