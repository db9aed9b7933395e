//! The notices that a run has yet to send. They are part of its log, so a restart loses none.

use std::sync::Arc;

use imbl::OrdMap;

use super::{ApplyError, Run};
use crate::event::Notice;
use crate::{TaskId, Time};

#[derive(Clone, Debug, Default)]
pub(super) struct Notices {
    count: u32,
    pending: OrdMap<u32, PendingNotice>,
    /// By target, why its latest try failed.
    errors: OrdMap<usize, Arc<str>>,
    /// The end of the last pause that one told of.
    last_pause_end: Option<Time>,
}

/// A notice that has not arrived.
#[derive(Clone, Debug)]
pub struct PendingNotice {
    /// Its number in the run.
    pub number: u32,
    /// What it says.
    pub notice: Arc<Notice>,
    /// The task that it concerns.
    pub task: TaskId,
    /// When it was raised.
    pub time: Time,
    /// How many tries have begun.
    pub tries: u32,
    /// When it may next be tried.
    pub due: Time,
}

impl Run {
    /// Its notices that have not arrived, oldest first.
    pub fn pending_notices(&self) -> impl Iterator<Item = &PendingNotice> {
        self.notices.pending.values()
    }

    /// One of those.
    pub fn pending_notice(&self, number: u32) -> Option<&PendingNotice> {
        self.notices.pending.get(&number)
    }

    /// Why the latest try at one of its targets failed, if one did.
    pub fn notify_error(&self) -> Option<&str> {
        self.notices.errors.values().next().map(|error| &**error)
    }

    /// Whether a scheduler has something to do for it that is no job.
    pub fn has_errands(&self) -> bool {
        !self.notices.pending.is_empty()
            || (self.awaited_run().is_some() && !self.state.has_ended())
    }

    pub(crate) fn last_told_pause_end(&self) -> Option<Time> {
        self.notices.last_pause_end
    }

    pub(super) fn raise_notice(&mut self, task: TaskId, notice: &Arc<Notice>, time: Time) {
        let notices = &mut self.notices;
        notices.count += 1;
        notices.last_pause_end = notice.pause_end.or(notices.last_pause_end);
        let (number, notice) = (notices.count, notice.clone());
        let pending = PendingNotice { number, notice, task, time, tries: 0, due: Time::default() };
        notices.pending.insert(number, pending);
    }

    pub(super) fn defer_notice(
        &mut self,
        number: u32,
        until: Time,
        error: Option<&str>,
    ) -> Result<(), ApplyError> {
        let Notices { pending, errors, .. } = &mut self.notices;
        let pending = pending.get_mut(&number).ok_or(ApplyError::UnknownNotice(number))?;
        pending.due = until;
        match error {
            Some(error) => drop(errors.insert(pending.notice.target, error.into())),
            None => pending.tries += 1,
        }
        Ok(())
    }

    pub(super) fn settle_notice(
        &mut self,
        number: u32,
        error: Option<&str>,
    ) -> Result<(), ApplyError> {
        let Notices { pending, errors, .. } = &mut self.notices;
        let target =
            pending.remove(&number).ok_or(ApplyError::UnknownNotice(number))?.notice.target;
        match error {
            Some(error) => errors.insert(target, error.into()),
            None => errors.remove(&target),
        };
        Ok(())
    }
}
