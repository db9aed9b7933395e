//! A scheduler's side of the Work streams, and the slots that they bring.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::decide::{Slot, Slots};
use retake_core::outcome::JobResult;
use retake_core::run::{Need, Run};
use retake_core::{ExecutorId, Time};
use retake_proto::time::to_time;
use retake_proto::v1::{self, Pause, ReadBacklogRequest};

use super::Stream;
use super::network::To;
use super::scheduler::{Answer, Message};
use crate::records::{Key, RunNumber};
use crate::world::World;

#[derive(Default)]
pub(super) struct Fleet {
    pub(super) links: BTreeMap<ExecutorId, Link>,
    pauses: BTreeMap<String, Time>,
    /// The executors that are worth waiting for. `None` until the store has said.
    available: Option<Vec<String>>,
}

pub(super) struct Link {
    pub(super) stream: usize,
    labels: Vec<String>,
    format: u32,
    slots: usize,
    jobs: BTreeSet<Key>,
}

impl Fleet {
    pub(super) fn pause(&mut self, pauses: &[Pause]) {
        for Pause { key, end_time } in pauses {
            let end = self.pauses.entry(key.clone()).or_default();
            *end = to_time(end_time.unwrap_or_default()).max(*end);
        }
    }

    pub(super) fn release(&mut self, stream: usize, job: Key) {
        self.link(stream).map(|link| link.jobs.remove(&job));
    }

    fn link(&mut self, stream: usize) -> Option<&mut Link> {
        self.links.values_mut().find(|link| link.stream == stream)
    }

    fn is_paused(&self, need: &Need, now: Time) -> bool {
        need.pause_key.as_deref().and_then(|key| self.pauses.get(key)).is_some_and(|&end| end > now)
    }

    fn place(&self, need: &Need, prefer: Option<&ExecutorId>, now: Time) -> Option<ExecutorId> {
        if self.is_paused(need, now) {
            return None;
        }
        let home = need.home.as_ref().filter(|home| {
            self.available.as_ref().is_none_or(|ids| ids.iter().any(|id| id == home.as_str()))
                || self.links.get(home).is_some_and(|link| link.slots > 0)
        });
        (self.links.iter())
            .filter(|(id, link)| link.slots > link.jobs.len() && home.is_none_or(|it| it == *id))
            .filter(|(_, link)| need.labels.iter().all(|label| link.labels.contains(label)))
            .filter(|(_, link)| link.format >= need.format)
            .max_by_key(|(id, link)| (Some(*id) == prefer, link.slots - link.jobs.len()))
            .map(|(id, _)| id.clone())
    }

    fn has_room_for(&self, run: &Run, now: Time) -> bool {
        run.needs().any(|need| self.place(need, None, now).is_some())
    }
}

/// Slots taken for a decision that is not committed yet.
pub(super) struct Reservation<'a> {
    pub(super) fleet: &'a mut Fleet,
    pub(super) now: Time,
    pub(super) next: Key,
    /// Each job, after the stream that it is to go out on.
    pub(super) taken: Vec<(usize, Key)>,
}

impl Slots for Reservation<'_> {
    fn take(&mut self, need: &Need, prefer: Option<&ExecutorId>) -> Option<Slot> {
        let id = self.fleet.place(need, prefer, self.now)?;
        let link = self.fleet.links.get_mut(&id)?;
        link.jobs.insert(self.next);
        self.taken.push((link.stream, self.next));
        self.next.job += 1;
        Some(Slot { executor: id, format: link.format })
    }

    fn is_paused(&self, need: &Need) -> bool {
        self.fleet.is_paused(need, self.now)
    }

    fn total(&self) -> usize {
        self.fleet.links.values().map(|link| link.slots).sum()
    }
}

impl World {
    fn fleet_on(&mut self, stream: usize) -> &mut Fleet {
        &mut self.schedulers[self.streams[stream].scheduler].fleet
    }

    pub(super) fn hear_hello(&mut self, stream: usize, jobs: Vec<Key>) {
        let Stream { executor, executor_id, connection, .. } = &self.streams[stream];
        let (id, connection) = (executor_id.clone(), *connection);
        let (labels, format) =
            (self.executors[*executor].labels.clone(), self.executors[*executor].format);
        if let Some(older) = self.fleet_on(stream).links.get(&id).map(|link| link.stream) {
            if self.streams[older].connection >= connection {
                return self.cut(stream);
            }
            self.detach(older);
        }
        let link = Link { stream, labels, format, slots: 0, jobs: jobs.iter().copied().collect() };
        self.fleet_on(stream).links.insert(id, link);
        if self.streams[stream].cut {
            return self.detach(stream);
        }
        self.hear_heartbeat(stream, jobs);
    }

    pub(super) fn hear_heartbeat(&mut self, stream: usize, mut jobs: Vec<Key>) {
        if self.fleet_on(stream).link(stream).is_none() {
            return;
        }
        let Stream { executor, scheduler, connection, .. } = self.streams[stream];
        let id = self.streams[stream].executor_id.clone();
        let Ok(rows) = self.renew_lease(&id, connection) else { return self.detach(stream) };
        let wanted = rows.iter().filter(|row| !row.stopping).filter_map(|row| row.job.as_ref());
        let wanted: BTreeSet<Key> = wanted.map(Key::from).collect();
        jobs.retain(|job| !wanted.contains(job));
        let slots = self.executors[executor].slots;
        if let Some(link) = self.fleet_on(stream).link(stream) {
            link.slots = slots;
        }
        self.direct(stream, jobs);
        self.wake(scheduler);
    }

    pub(super) fn hear_result(&mut self, stream: usize, result: v1::JobResult) {
        let (key, scheduler) = (Key::from(&result.key()), self.streams[stream].scheduler);
        let Some(link) = self.fleet_on(stream).link(stream) else { return };
        link.jobs.remove(&key);
        let executor = self.streams[stream].executor;
        let message = Message::Result(Box::new(JobResult::from(result)));
        self.post(scheduler, key.run, message, move |world, answer| match answer {
            Answer::Done | Answer::UnknownRun => {
                world.send_on(stream, To::Executor, move |world| world.acknowledge(executor, key));
            }
            Answer::Refused | Answer::Unavailable => world.detach(stream),
        });
    }

    /// Tells an executor which of its jobs to stop.
    pub(super) fn direct(&mut self, stream: usize, unwanted: Vec<Key>) {
        let executor = self.streams[stream].executor;
        if !unwanted.is_empty() {
            self.send_on(stream, To::Executor, move |world| world.stop_jobs(executor, &unwanted));
        }
    }

    /// A scheduler ends a stream, or finds that it has ended.
    pub(super) fn detach(&mut self, stream: usize) {
        self.fleet_on(stream).links.retain(|_, link| link.stream != stream);
        self.cut(stream);
    }

    /// Tells the runs that there are free slots for.
    pub(super) fn wake(&mut self, at: usize) {
        let (scheduler, now) = (&self.schedulers[at], self.wall());
        let due = (scheduler.cache.iter())
            .filter(|(id, run)| scheduler.is_idle(**id) && scheduler.fleet.has_room_for(run, now));
        for run in due.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.post(at, run, Message::Wake, |_, _| {});
        }
    }

    /// Learns what the other replica has done.
    pub(super) fn poll(&mut self, at: usize) {
        let read =
            self.store(|world, now| world.database.read_backlog(&ReadBacklogRequest {}, now));
        let Ok(backlog) = read else { return };
        let fleet = &mut self.schedulers[at].fleet;
        fleet.pause(&backlog.pauses);
        fleet.available = Some(backlog.available_executor_ids);
        for (id, version) in backlog.ready_runs {
            let run = RunNumber::of(&id);
            if self.schedulers[at].cache.get(&run).is_none_or(|known| known.version < version) {
                self.post(at, run, Message::Refresh, |_, _| {});
            }
        }
        self.wake(at);
    }
}
