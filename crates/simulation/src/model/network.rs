//! Calls, which may be lost, repeated and overtaken, and streams, which keep their order until they
//! break.

use retake_core::ExecutorId;

use super::Part;
use crate::dice::Fault;
use crate::world::{Millis, SECOND, TICK, World};

/// A Work stream.
pub(crate) struct Stream {
    pub(super) executor: usize,
    pub(super) executor_id: ExecutorId,
    pub(super) connection: u64,
    pub(super) scheduler: usize,
    pub(super) cut: bool,
    /// When the last message to the scheduler arrives, and the last to the executor.
    pub(super) busy_until: [Millis; 2],
}

/// An end of a stream.
#[derive(Clone, Copy)]
pub(super) enum To {
    Scheduler,
    Executor,
}

impl World {
    pub(super) fn latency(&mut self) -> Millis {
        let longest = if self.strikes(Fault::MessageDelayed) { 2 * TICK } else { 30 };
        self.dice.u64(1..longest)
    }

    /// Sends a call or its answer.
    pub(super) fn send(&mut self, to: Part, arrive: impl FnOnce(&mut Self) + Clone + 'static) {
        if self.strikes(Fault::MessageLost) {
            return;
        }
        if self.strikes(Fault::MessageRepeated) {
            let delay = self.dice.u64(..5 * SECOND);
            self.after(to, delay, arrive.clone());
        }
        let delay = self.latency();
        self.after(to, delay, arrive);
    }

    /// One of two replicas: mostly one that is up, as behind a load balancer.
    pub(super) fn replica(&mut self, part: fn(usize) -> Part) -> usize {
        let at = self.dice.usize(..2);
        if self.process(part(at)).up { at } else { 1 - at }
    }

    pub(super) fn send_on(
        &mut self,
        stream: usize,
        to: To,
        arrive: impl FnOnce(&mut Self) + 'static,
    ) {
        if !self.streams[stream].cut && self.strikes(Fault::StreamBroken) {
            self.cut(stream);
        }
        if self.streams[stream].cut {
            return;
        }
        let earliest = self.now + self.latency();
        let Stream { executor, scheduler, busy_until, .. } = &mut self.streams[stream];
        let arrival = earliest.max(busy_until[to as usize]);
        busy_until[to as usize] = arrival;
        let (executor, scheduler, delay) = (*executor, *scheduler, arrival - self.now);
        match to {
            To::Scheduler => self.after(Part::Scheduler(scheduler), delay, arrive),
            To::Executor => self.after(Part::Executor(executor), delay, move |world| {
                if world.executors[executor].stream == Some(stream) {
                    arrive(world);
                }
            }),
        }
    }

    /// Breaks a stream. Each end finds out in its own time.
    pub(super) fn cut(&mut self, stream: usize) {
        if std::mem::replace(&mut self.streams[stream].cut, true) {
            return;
        }
        let Stream { executor, scheduler, .. } = self.streams[stream];
        self.note(format_args!("stream {stream} of Executor({executor}) ends"));
        let [first, second] = [(); 2].map(|()| {
            let longest = self.dice.pick([50, 50, TICK]);
            self.dice.u64(..longest)
        });
        self.after(Part::Scheduler(scheduler), first, move |world| world.detach(stream));
        self.after(Part::Executor(executor), second, move |world| {
            if world.executors[executor].stream == Some(stream) {
                world.connect(executor);
            }
        });
    }

    pub(super) fn cut_streams_of(&mut self, part: Part) {
        for stream in 0..self.streams.len() {
            let Stream { executor, scheduler, .. } = self.streams[stream];
            if [Part::Executor(executor), Part::Scheduler(scheduler)].contains(&part) {
                self.cut(stream);
            }
        }
    }
}
