//! The forge service records what a run has on its forge, and takes a step in the same commit. So a
//! review that began a round is never forgotten, and never begins a second.

use std::sync::Arc;

use super::person::required;
use super::{Decided, Decider, Feedback, Refusal};
use crate::event::{EventKind, ForgeRecord, Word, WordKind};
use crate::run::Stage;
use crate::{Commit, TaskId, text};

/// What the forge service asks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tending {
    /// The run's version, as the service saw it.
    pub version: u64,
    /// The new record.
    pub record: Arc<ForgeRecord>,
    /// What else happens.
    pub step: Option<Step>,
}

/// What the forge service can do to a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Fail a run that waits for the service, for this reason.
    Refuse(String),
    /// Begin a round for an agent.
    Change {
        /// What must change.
        feedback: String,
        /// The commit to start from, in place of the run's head.
        from: Option<Commit>,
    },
    /// Begin a round that merges with a base.
    Update {
        /// The base.
        onto: Commit,
        /// The commit to merge, in place of the run's head.
        from: Option<Commit>,
    },
    /// Answer a task's question.
    Answer(String),
}

impl Decider {
    pub(super) fn tend(&mut self, task: TaskId, person: &str, tending: Tending) -> Decided {
        let Tending { version, record, step } = tending;
        let begins_round = matches!(step, Some(Step::Change { .. } | Step::Update { .. }));
        if self.run.has_recorded_since(version) || (begins_round && self.run.version != version) {
            return Err(Refusal::NotNow("the run has changed meanwhile: read it again".into()));
        }
        let (root, was_waiting) = (self.run.root()?.id, self.run.awaits_forge());
        self.emit(root, EventKind::ForgeRecorded(record))?;
        let word = |kind, text| Word::new(person, kind, text);
        match step {
            Some(Step::Refuse(why)) if was_waiting && !self.run.state.has_ended() => {
                self.fail(root, None, &text::head(&why, 1_024))
            }
            None | Some(Step::Refuse(_)) => Ok(()),
            Some(Step::Answer(text)) => self.answer(task, word(WordKind::Answer, required(&text)?)),
            Some(Step::Change { feedback, from }) if self.run[root].stage == Stage::Completed => {
                self.turn_down(
                    root,
                    word(WordKind::Reject, required(&feedback)?),
                    Feedback::default(),
                    from,
                )
            }
            Some(Step::Change { feedback, .. }) => {
                self.retry(root, word(WordKind::Retry, required(&feedback)?))
            }
            Some(Step::Update { onto, from }) => {
                self.update(root, word(WordKind::Update, ""), Some(onto.to_string()))?;
                let round = self.run.root()?.id;
                from.map_or(Ok(()), |commit| self.emit(round, EventKind::CommitAdopted(commit)))
            }
        }
    }
}
