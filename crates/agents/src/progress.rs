//! What adapters have learnt so far, turned into actions that say each thing once.

use std::collections::BTreeSet;
use std::path::Path;

use crate::denials::Denials;
use crate::subagent::status;
use crate::usage::Cumulative;
use crate::{Action, Conclusion, Failure, SubagentFrame, Usage};

/// The most ids that any one collection remembers, so that no output can exhaust memory.
pub(crate) const MAX_TRACKED: usize = 10_000;

/// How far an agent is from its end. Each is told as the [`Action`] of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Working,
    Waiting,
    Finished,
}

#[derive(Debug)]
pub(crate) struct Progress {
    pub(crate) denials: Denials,
    actions: Vec<Action>,
    session_id: Option<String>,
    cumulative: Cumulative,
    earlier: Usage,
    /// The sum of the single requests seen, which is all there is if no total ever comes.
    requests: Usage,
    usage: Usage,
    running_subagents: BTreeSet<String>,
    activity: Activity,
    gave_up: bool,
}

impl Progress {
    pub(crate) fn new(cumulative: Cumulative, earlier: Usage, working_dir: &Path) -> Self {
        Self {
            denials: Denials::new(working_dir),
            actions: Vec::new(),
            session_id: None,
            cumulative,
            earlier,
            requests: Usage::default(),
            usage: Usage::default(),
            running_subagents: BTreeSet::new(),
            activity: Activity::Working,
            gave_up: false,
        }
    }

    pub(crate) fn write(&mut self, bytes: Vec<u8>) {
        self.actions.push(Action::Write(bytes));
    }

    pub(crate) fn close_stdin(&mut self) {
        self.actions.push(Action::CloseStdin);
    }

    pub(crate) fn session(&mut self, id: &str) {
        if !id.is_empty() && self.session_id.as_deref() != Some(id) {
            self.session_id = Some(id.to_owned());
            self.actions.push(Action::Session(id.to_owned()));
        }
    }

    /// The program's running total, which takes the place of its earlier ones.
    pub(crate) fn total_usage(&mut self, reported: Usage) {
        self.raise_usage(self.cumulative.own_share(reported, self.earlier));
    }

    /// What one request to the model used.
    pub(crate) fn request_usage(&mut self, request: Usage) {
        self.requests = self.requests + request;
        self.raise_usage(self.requests);
    }

    fn raise_usage(&mut self, at_least: Usage) {
        let usage = self.usage.at_least(at_least);
        if usage != self.usage {
            self.usage = usage;
            self.actions.push(Action::Usage(usage));
        }
    }

    pub(crate) fn subagent(&mut self, frame: SubagentFrame) {
        match frame.tool_status.as_deref() {
            Some(status::RUNNING) if self.running_subagents.len() < MAX_TRACKED => {
                self.running_subagents.insert(frame.tool_call_id.clone());
            }
            Some(status::RUNNING) | None => {}
            Some(_) => {
                self.running_subagents.remove(&frame.tool_call_id);
            }
        }
        self.actions.push(Action::Subagent(Box::new(frame)));
    }

    pub(crate) fn is_running_subagent(&self, tool_call_id: &str) -> bool {
        self.running_subagents.contains(tool_call_id)
    }

    pub(crate) fn set_activity(&mut self, activity: Activity) {
        if std::mem::replace(&mut self.activity, activity) != activity {
            self.actions.push(match activity {
                Activity::Working => Action::Working,
                Activity::Waiting => Action::Waiting,
                Activity::Finished => Action::Finished,
            });
        }
    }

    pub(crate) fn give_up(&mut self) {
        if !std::mem::replace(&mut self.gave_up, true) {
            self.actions.push(Action::GiveUp);
        }
    }

    pub(crate) fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    pub(crate) fn conclude(self, outcome: Result<String, Failure>) -> Conclusion {
        let last_status = if outcome.is_ok() { status::COMPLETED } else { status::CANCELLED };
        let unreported = self.running_subagents.iter();
        Conclusion {
            outcome: outcome.and_then(|message| self.denials.check().map(|()| message)),
            denied: self.denials.outstanding(),
            usage: self.usage,
            session_id: self.session_id,
            subagents: unreported.map(|id| SubagentFrame::with_status(id, last_status)).collect(),
        }
    }
}
