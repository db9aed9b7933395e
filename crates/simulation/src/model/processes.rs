//! The services' processes: they start, crash at any moment at which they touch the world, and
//! start again.

use std::time::Duration;

use retake_executor::Handle;
use retake_recovery::Recovery;
use retake_rpc::{Channel, Server};
use retake_scheduler::Scheduler;
use tokio_util::sync::CancellationToken;

use super::{machine, network, store};
use crate::checkers::Breach;
use crate::dice::Fault;
use crate::world::{LEASE, Millis, SECOND, World, with};

/// Who takes a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Scheduler(usize),
    Recovery(usize),
    Executor(usize),
    /// Whoever outlives the services, as people do.
    Outside,
}

/// One process, from its start to its crash.
#[derive(Clone)]
pub(super) struct Life {
    pub(super) part: Part,
    pub(super) ended: CancellationToken,
}

impl Life {
    pub(super) fn of(part: Part) -> Self {
        Self { part, ended: CancellationToken::new() }
    }

    /// Comes before and after all that the process does to the world. It never returns once the
    /// process has crashed, so the tasks that it has spawned can do no more than a dead one's.
    pub(super) async fn step(&self) {
        if self.ended.is_cancelled() || with(|world| world.crashes(self.part)) {
            std::future::pending().await
        }
    }
}

/// A process that is up.
#[derive(Clone)]
pub(crate) struct Process {
    pub(super) life: Life,
    /// Its services, once it listens.
    pub(super) server: Option<Channel>,
    /// If it is an executor, the way to drain it.
    handle: Handle,
}

/// What `retake serve` does for each service.
async fn serve(life: Life, handle: Handle) {
    let (tick, mut server) = (Duration::from_millis(with(|world| world.tick)), Server::default());
    let scheduler = network::channel(&life, Part::Scheduler);
    match life.part {
        Part::Scheduler(_) => {
            let clock = || with(|world| world.wall());
            let config = retake_scheduler::Config { poll: tick, clock, courier: None };
            let scheduler = Scheduler::new(&store::channel(&life).await, config);
            scheduler.host(&mut server).await;
            with(|world| world.listen(&life, &server));
            scheduler.run().await;
        }
        Part::Recovery(_) => {
            let config = retake_recovery::Config { lease: Duration::from_millis(LEASE), tick };
            let recovery = Recovery::new(&store::channel(&life).await, &scheduler, config);
            recovery.host(&mut server).await;
            with(|world| world.listen(&life, &server));
            recovery.run().await;
        }
        Part::Executor(at) => {
            let executor = machine::executor(&life, at, handle);
            let ended = executor.run(scheduler, network::channel(&life, Part::Recovery)).await;
            life.step().await;
            with(|world| {
                world.judge_always(ended.map_err(|error| Breach::new("end", error)));
                world.kill_for_a_while(life.part);
            });
        }
        Part::Outside => {}
    }
}

impl World {
    pub(crate) fn start_everything(&mut self) {
        self.services().for_each(|part| self.start(part));
        self.every(5 * SECOND, Self::tempt_fate);
    }

    fn services(&self) -> impl Iterator<Item = Part> + use<> {
        let replicas = (0..2).flat_map(|at| [Part::Scheduler(at), Part::Recovery(at)]);
        replicas.chain((0..self.machines.len()).map(Part::Executor))
    }

    fn start(&mut self, part: Part) {
        self.note(format_args!("{part:?} starts"));
        self.disturb(0);
        let (life, handle) = (Life::of(part), Handle::default());
        let process = Process { life: life.clone(), server: None, handle: handle.clone() };
        self.processes.insert(part, process);
        tokio::spawn(life.ended.clone().run_until_cancelled_owned(serve(life, handle)));
    }

    fn listen(&mut self, life: &Life, server: &Server) {
        if let Some(process) = self.processes.get_mut(&life.part) {
            process.server = Some(server.channel());
        }
    }

    /// Whether `part` crashes here.
    fn crashes(&mut self, part: Part) -> bool {
        let crashes = match part {
            Part::Scheduler(_) => self.strikes(Fault::SchedulerCrash),
            Part::Recovery(_) => self.strikes(Fault::RecoveryCrash),
            Part::Executor(_) => self.strikes(Fault::ExecutorCrash),
            Part::Outside => false,
        };
        if crashes {
            self.kill_for_a_while(part);
        }
        crashes
    }

    /// Usually a moment, but sometimes long enough for a lease to run out.
    pub(super) fn downtime(&mut self) -> Millis {
        let long = self.dice.percent(15);
        self.dice.u64(if long { LEASE..2 * LEASE } else { 10..3 * SECOND })
    }

    fn kill_for_a_while(&mut self, part: Part) {
        let downtime = self.downtime();
        self.kill(part, downtime);
    }

    fn kill(&mut self, part: Part, downtime: Millis) {
        let Some(process) = self.processes.remove(&part) else { return };
        process.life.ended.cancel();
        self.note(format_args!("{part:?} is killed"));
        if let Part::Executor(at) = part {
            self.machines[at].is_draining = false;
        }
        self.after(downtime, move |world| world.start(part));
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
        if self.store.may_lose_commits() && self.strikes(Fault::CommitsLost) {
            self.fail_over();
        }
        let at = self.dice.usize(..self.machines.len());
        let loses_disk = self.strikes(Fault::MachineLost);
        if loses_disk || self.strikes(Fault::MachineRebooted) {
            self.kill_for_a_while(Part::Executor(at));
            self.lose_machine(at, loses_disk);
        } else if self.strikes(Fault::ExecutorDrained)
            && let Some(process) = self.processes.get(&Part::Executor(at))
        {
            self.machines[at].is_draining = true;
            process.handle.drain();
        }
    }
}
