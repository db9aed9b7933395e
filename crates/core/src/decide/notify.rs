//! Telling people. A notice is raised in the commit of what it tells of, and sent until it arrives.

use std::sync::Arc;
use std::time::Duration;

use super::{Decided, Decider, Refusal, Slots};
use crate::event::{EventKind, Notice};
use crate::plan::Occasion;
use crate::run::{Ask, RunState, Stage};
use crate::{TaskId, Time, text};

/// How long one try at sending a notice may take.
pub const SEND_LIMIT: Duration = Duration::from_secs(15);
/// How long no other scheduler tries, once one has begun.
const CLAIM: Duration = Duration::from_secs(20);
/// The seconds from each try that fails to the next. After the last, the notice is given up.
const PAUSES: [u64; 8] = [2, 10, 60, 300, 1_800, 3_600, 7_200, 18_000];
/// A shorter pause is not worth telling. Nor is one that comes within `SAME_PAUSE` of the last.
const LONG_PAUSE: Duration = Duration::from_secs(300);
const SAME_PAUSE: Duration = Duration::from_secs(3_600);
const MAX_QUOTE: usize = 2_000;

impl Decider {
    /// Raises the notices for what this decision has done.
    pub(super) fn raise_notices(&mut self) -> Decided {
        if self.run.plan().notify.is_empty() {
            return Ok(());
        }
        for index in 0..self.events.len() {
            let task = self.events[index].task;
            match self.events[index].kind {
                EventKind::TaskMoved(Stage::Waiting(ask))
                    if self.run[task].stage == Stage::Waiting(ask) =>
                {
                    self.raise(task, Occasion::Person, &self.request(task, ask), None)?;
                }
                // A deletion that fails leaves the run as it was, which is no news.
                EventKind::RunStateChanged { state, .. }
                    if state.has_ended() && self.run.objection_to_all().is_none() =>
                {
                    self.raise(task, Occasion::End, &self.ending(), None)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The pause may have come of another run's job, so it shows only in what gets no slot.
    pub(super) fn tell_of_pause(&mut self, slots: &dyn Slots) -> Decided {
        let is_told = self.run.last_told_pause_end().is_some_and(|end| self.now < end + SAME_PAUSE);
        if self.run.plan().notify.is_empty() || is_told {
            return Ok(());
        }
        let end =
            self.run.needs().filter_map(|need| need.pause_end(|key| slots.pause_end(key))).max();
        let Some(end) = end.filter(|&end| end >= self.now + LONG_PAUSE) else { return Ok(()) };
        let minutes = (end.0 - self.now.0).unsigned_abs().div_ceil(60_000_000);
        let length = humantime::format_duration(Duration::from_secs(minutes * 60));
        let news = format!("is paused for {length}, by a rate limit or an outage.");
        self.raise(self.run.root()?.id, Occasion::Pause, &news, Some(end))
    }

    fn request(&self, task: TaskId, ask: Ask) -> String {
        let position = self.run.position(task);
        let who = position.parent.map_or("it".into(), |_| format!("`{}`", position.path));
        match ask {
            Ask::Answer => {
                format!(
                    "needs you: {who} asks: {}",
                    text::head(&self.run.question(task), MAX_QUOTE)
                )
            }
            Ask::Approval => format!("needs you: {who} waits for approval."),
            Ask::SubtaskApproval => format!("needs you: {who} waits for approval of its subtasks."),
        }
    }

    fn ending(&self) -> String {
        match (self.run.state, self.run.branches.last()) {
            (RunState::Completed, Some(branch)) => format!("has completed, on branch {branch}."),
            (RunState::Completed, None) => "has completed.".into(),
            (RunState::Cancelled, _) => "was cancelled.".into(),
            _ => format!("has failed: {}", self.run.reason),
        }
    }

    /// `news` follows the run's name.
    fn raise(
        &mut self,
        task: TaskId,
        occasion: Occasion,
        news: &str,
        pause_end: Option<Time>,
    ) -> Decided {
        let text = match self.run.position(TaskId::ROOT).spec.headline() {
            title if title.is_empty() => format!("Run {} {news}", self.run.id()),
            title => format!("Run {} ({title}) {news}", self.run.id()),
        };
        for target in 0..self.run.plan().notify.len() {
            if self.run.plan().notify[target].wants(occasion) {
                let notice = Notice { target, occasion, text: text.clone(), pause_end };
                self.emit(task, EventKind::NoticeRaised(Arc::new(notice)))?;
            }
        }
        Ok(())
    }

    pub(super) fn claim_notice(&mut self, number: u32) -> Decided {
        let due = self.run.pending_notice(number).filter(|pending| pending.due <= self.now);
        let task = due.ok_or_else(|| Refusal::NotNow("the notice is not due".into()))?.task;
        self.emit(task, EventKind::NoticeDeferred { number, until: self.now + CLAIM, error: None })
    }

    pub(super) fn notice_tried(&mut self, number: u32, outcome: Result<(), String>) -> Decided {
        let Some(pending) = self.run.pending_notice(number) else { return Ok(()) };
        let error = outcome.err().map(|error| text::head(&error, 500));
        let pause =
            PAUSES.get(pending.tries.saturating_sub(1) as usize).filter(|_| error.is_some());
        let event = match pause {
            Some(&seconds) => {
                let until = self.now + Duration::from_secs(seconds);
                EventKind::NoticeDeferred { number, until, error }
            }
            None => EventKind::NoticeSettled { number, error },
        };
        self.emit(pending.task, event)
    }
}
