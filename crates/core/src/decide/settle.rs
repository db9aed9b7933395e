//! The state of the run as a whole, which ends every decision.

use super::{Decided, Decider, Refusal};
use crate::event::EventKind;
use crate::run::{RunState, Stage};
use crate::text;

impl Decider {
    pub(super) fn settle(&mut self) -> Decided {
        let state = self.state_of_tasks()?;
        if self.run.state == state || self.run.state == RunState::Deleting {
            return Ok(());
        }
        let reason = if state == RunState::Failed { self.why_stuck() } else { String::new() };
        self.set_state(state, reason)
    }

    pub(super) fn set_state(&mut self, state: RunState, reason: String) -> Decided {
        self.emit(self.run.root()?.id, EventKind::RunStateChanged { state, reason })
    }

    /// A failed task does not fail the run while other work can go on.
    pub(super) fn state_of_tasks(&self) -> Result<RunState, Refusal> {
        let run = &self.run;
        Ok(match run.root()?.stage {
            Stage::Completed => RunState::Completed,
            Stage::Cancelled => RunState::Cancelled,
            // Its one job is the cleanup, and only a run that has ended is deleted.
            _ if run.state == RunState::Deleting => RunState::Failed,
            _ if run.needs().next().is_some() || run.jobs_in_flight().len() > 0 => {
                RunState::Running
            }
            Stage::Ready(_) if run.awaited_run().is_some() || run.awaits_forge() => {
                RunState::Running
            }
            _ if run.waiting_tasks().len() > 0 => RunState::Waiting,
            _ => RunState::Failed,
        })
    }

    fn why_stuck(&self) -> String {
        let mut halted = self.run.halted_tasks();
        let Some(first) = halted.next() else { return "nothing can move".into() };
        let position = self.run.position(first.id);
        let reason = match (&first.stage, position.parent) {
            (Stage::Failed(halt), None) => halt.message.to_string(),
            (Stage::Failed(halt), Some(_)) => {
                format!("`{}` failed: {}", position.path, halt.message)
            }
            _ => format!("`{}` was cancelled", position.path),
        };
        match (text::head(&reason, 1_024), halted.len()) {
            (reason, 0) => reason,
            (reason, more) => format!("{reason} (and {more} more stopped)"),
        }
    }
}
