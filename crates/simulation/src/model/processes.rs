//! Processes start, crash before any of their steps, and start again.

use super::Scheduler;
use crate::dice::Fault;
use crate::world::{LEASE, Millis, SECOND, World};

/// Who takes a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Scheduler(usize),
    Recovery(usize),
    Executor(usize),
    /// Whatever outlives the services: the database, supervisors and people.
    Outside,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Process {
    /// Changes whenever it stops or starts, which voids the steps that it had ahead.
    pub(crate) life: u32,
    pub(crate) up: bool,
}

impl World {
    pub(crate) fn process(&self, part: Part) -> Process {
        self.processes.get(&part).copied().unwrap_or(Process { life: 0, up: part == Part::Outside })
    }

    pub(crate) fn start_everything(&mut self) {
        self.services().for_each(|part| self.start(part));
        self.every(Part::Outside, 5 * SECOND, Self::tempt_fate);
    }

    fn services(&self) -> impl Iterator<Item = Part> + use<> {
        let replicas = (0..2).flat_map(|at| [Part::Scheduler(at), Part::Recovery(at)]);
        replicas.chain((0..self.executors.len()).map(Part::Executor))
    }

    fn start(&mut self, part: Part) {
        self.processes.insert(part, Process { life: self.process(part).life + 1, up: true });
        self.note(format_args!("{part:?} starts"));
        match part {
            Part::Scheduler(at) => self.start_scheduler(at),
            Part::Recovery(at) => self.start_recovery(at),
            Part::Executor(at) => self.start_executor(at),
            Part::Outside => {}
        }
    }

    /// Whether `part` crashes here.
    pub(crate) fn crashes(&mut self, part: Part) -> bool {
        let crashes = match part {
            Part::Scheduler(_) => self.strikes(Fault::SchedulerCrash),
            Part::Recovery(_) => self.strikes(Fault::RecoveryCrash),
            Part::Executor(_) => self.strikes(Fault::ExecutorCrash),
            Part::Outside => false,
        };
        if crashes {
            let downtime = self.downtime();
            self.kill(part, downtime);
        }
        crashes
    }

    /// Usually a moment, but sometimes long enough for a lease to run out.
    pub(super) fn downtime(&mut self) -> Millis {
        let long = self.dice.percent(15);
        self.dice.u64(if long { LEASE..2 * LEASE } else { 10..3 * SECOND })
    }

    fn kill(&mut self, part: Part, downtime: Millis) {
        let Process { life, up: true } = self.process(part) else { return };
        self.processes.insert(part, Process { life: life + 1, up: false });
        self.note(format_args!("{part:?} is killed"));
        match part {
            Part::Scheduler(at) => self.schedulers[at] = Scheduler::default(),
            Part::Executor(at) => self.executors[at].stream = None,
            Part::Recovery(_) | Part::Outside => {}
        }
        self.cut_streams_of(part);
        self.after(Part::Outside, downtime, move |world| world.start(part));
    }

    /// The faults that are no step of any process.
    fn tempt_fate(&mut self) {
        if self.strikes(Fault::Outage) {
            let downtime = self.dice.pick([SECOND, 3 * LEASE]);
            for part in self.services() {
                let boot = self.dice.u64(..3 * SECOND);
                self.kill(part, downtime + boot);
            }
        }
        if self.strikes(Fault::ClockJump) {
            self.skew += self.dice.pick([-60, -2, 90, 8 * 3_600]) * SECOND as i64;
        }
        let at = self.dice.usize(..self.executors.len());
        let loses_disk = self.strikes(Fault::MachineLost);
        if loses_disk || self.strikes(Fault::MachineRebooted) {
            let downtime = self.downtime();
            self.kill(Part::Executor(at), downtime);
            self.lose_machine(at, loses_disk);
        }
    }
}
