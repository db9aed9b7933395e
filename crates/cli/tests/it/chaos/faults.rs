//! The faults, and their repair. Several may be in force at once.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use super::Tally;
use super::cluster::{Cluster, PROCESSES, PROXIES, service_of};
use crate::harness::eventually;

/// Every crash point, with the largest N that `NAME:N` is given. A supervisor's N is its job.
const CRASH_POINTS: &[(&str, u32)] = &[
    ("store.before-commit", 20),
    ("store.after-commit", 20),
    ("scheduler.before-commit", 4),
    ("scheduler.after-commit", 4),
    ("scheduler.after-assign", 4),
    ("scheduler.before-acknowledge", 4),
    ("recovery.after-register", 2),
    ("recovery.before-queue", 2),
    ("recovery.after-queue", 2),
    ("recovery.after-deliver", 2),
    ("executor.before-register", 2),
    ("executor.after-register", 2),
    ("executor.before-reconcile", 2),
    ("executor.after-reconcile", 2),
    ("executor.before-task-dir", 3),
    ("executor.after-task-dir", 3),
    ("executor.after-spawn", 3),
    ("executor.before-result", 3),
    ("executor.after-result", 3),
    ("executor.before-acknowledge", 3),
    ("executor.after-acknowledge", 3),
    ("executor.before-remove", 3),
    ("executor.after-remove", 3),
    ("supervisor.after-claim", 20),
    ("supervisor.after-agent", 6),
    ("supervisor.between-copies", 20),
    ("supervisor.before-push", 6),
    ("supervisor.after-push", 6),
    ("supervisor.before-result", 20),
];

/// After this many faults the runs have to move, so that the next ones strike something new.
const BURST: usize = 3;

/// What ends a fault.
enum Repair {
    Start(&'static str, Option<String>),
    Thaw(u32),
    Cut(usize),
    StartPostgres,
}

pub struct Faults<'a> {
    cluster: Cluster<'a>,
    random: Rng,
    repairs: Vec<(Instant, Repair)>,
    tally: Tally,
    /// As `RUN.JOB`.
    pub killed_supervisors: HashSet<String>,
}

impl<'a> Faults<'a> {
    pub fn new(cluster: Cluster<'a>, seed: u64) -> Self {
        let (repairs, tally, killed_supervisors) = Default::default();
        Self { cluster, random: Rng::with_seed(seed), repairs, tally, killed_supervisors }
    }

    /// Deals out faults until there have been `kills`. `progress` grows whenever a run moves.
    pub fn deal(&mut self, kills: u64, progress: impl Fn() -> u64) {
        while self.tally.kills() < kills {
            for _ in 0..BURST {
                let until = Instant::now() + Duration::from_millis(self.random.u64(..300));
                self.repair_until("it is time for a fault", || Instant::now() >= until);
                self.strike();
            }
            let before = progress();
            self.repair_until("a run moves", || progress() > before);
        }
    }

    /// Ends every fault, and disarms every crash point.
    pub fn calm(&mut self) {
        for (_, repair) in std::mem::take(&mut self.repairs) {
            self.repair(repair);
        }
        self.cluster.servers.kill();
        self.cluster.servers.start();
    }

    /// Adds what was done to `totals`, and checks that no service took any of it for an error.
    pub fn count(&mut self, totals: &mut Tally) {
        self.tally.0.iter().for_each(|(what, count)| totals.add(what, *count));
        for name in PROCESSES {
            let log = self.cluster.servers.get(name).log();
            let is_grave = |line: &&str| line.contains("panicked") || line.contains(" ERROR ");
            assert_eq!(log.lines().find(is_grave), None, "in the log of `{name}`");
        }
    }

    fn strike(&mut self) {
        // As much is drawn whatever is running, so that a seed gives the same faults.
        let mut random = self.random.fork();
        let process = random.choice(PROCESSES).unwrap();
        match random.u8(..100) {
            0..50 => self.kill(process, &mut random),
            50..53 => PROCESSES.into_iter().for_each(|process| self.kill(process, &mut random)),
            53..65 => self.kill_a_supervisor(&mut random),
            65..71 => self.kill_postgres(&mut random),
            71..83 => self.freeze(&mut random),
            _ => self.break_connections(&mut random),
        }
    }

    fn kill(&mut self, process: &'static str, random: &mut Rng) {
        let service = service_of(process);
        let is_its = |name: &str| {
            name.starts_with(service) || service == "executor" && name.starts_with("supervisor")
        };
        let points: Vec<_> = CRASH_POINTS.iter().filter(|(name, _)| is_its(name)).collect();
        let (point, most) = random.choice(points).unwrap();
        let point =
            Some(format!("{point}:{}", random.u32(1..=*most))).filter(|_| random.u8(..3) > 0);
        let server = self.cluster.servers.get(process);
        if server.is_running() {
            server.kill();
            self.tally.add(&format!("killed: {service}"), 1);
            self.later(random.u64(..600), Repair::Start(process, point));
        }
    }

    fn kill_a_supervisor(&mut self, random: &mut Rng) {
        let mut processes = self.cluster.sandbox.processes();
        processes.retain(|process| process.command.contains("/retake supervise "));
        if let Some(supervisor) = random.choice(processes) {
            let job = supervisor.command.trim_end().rsplit('/').next().unwrap();
            self.killed_supervisors.insert(job.into());
            self.cluster.sandbox.signal(supervisor.pid, Signal::KILL);
            self.tally.add("killed: supervisor", 1);
        }
    }

    fn kill_postgres(&mut self, random: &mut Rng) {
        let is_down = self.repairs.iter().any(|(_, it)| matches!(it, Repair::StartPostgres));
        if let Some(postgres) = self.cluster.postgres.filter(|_| !is_down) {
            postgres.kill();
            self.tally.add("killed: PostgreSQL", 1);
            self.later(random.u64(..600), Repair::StartPostgres);
        }
    }

    fn freeze(&mut self, random: &mut Rng) {
        let mut processes = self.cluster.sandbox.processes();
        let is_ours =
            |command: &str| command.contains(" serve ") || command.contains(" supervise ");
        processes.retain(|process| is_ours(&process.command));
        // One in five lasts longer than an executor waits for its scheduler.
        let millis = if random.u8(..5) == 0 { 4_000 } else { random.u64(..1_000) };
        if let Some(process) = random.choice(processes) {
            self.cluster.sandbox.signal(process.pid, Signal::STOP);
            self.tally.add("freezes", 1);
            self.later(millis, Repair::Thaw(process.pid));
        }
    }

    fn break_connections(&mut self, random: &mut Rng) {
        let index = random.usize(..PROXIES.len());
        let proxy = &self.cluster.proxies[index];
        match random.u8(..3) {
            0 => proxy.lose_requests(),
            1 => proxy.lose_replies(),
            _ => {}
        }
        self.tally.add("cuts of connections", 1);
        self.later(random.u64(..600), Repair::Cut(index));
    }

    fn later(&mut self, millis: u64, repair: Repair) {
        self.repairs.push((Instant::now() + Duration::from_millis(millis), repair));
    }

    fn repair_until(&mut self, what: &str, done: impl Fn() -> bool) {
        eventually(what, || {
            let now = Instant::now();
            let due: Vec<_> = self.repairs.extract_if(.., |(at, _)| *at <= now).collect();
            due.into_iter().for_each(|(_, repair)| self.repair(repair));
            PROCESSES.into_iter().for_each(|process| self.notice_end(process));
            done()
        });
    }

    /// Has a process that ended by itself started again, if it had a reason to end.
    fn notice_end(&mut self, process: &'static str) {
        let is_known =
            |(_, it): &(_, Repair)| matches!(it, Repair::Start(name, _) if *name == process);
        let server = self.cluster.servers.get(process);
        if server.is_running() || self.repairs.iter().any(is_known) {
            return;
        }
        let log = server.log();
        let life = log.rsplit("listening on http").next().unwrap();
        match life.split_once("crashing at ").and_then(|(_, rest)| rest.lines().next()) {
            Some(point) => self.tally.add(&format!("killed at {point}"), 1),
            // A store does not start without its database.
            None if process == "store" && self.cluster.postgres.is_some() => {}
            None => panic!("`{process}` ended by itself, with {}:\n{life}", server.ended()),
        }
        self.later(100, Repair::Start(process, None));
    }

    fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Start(process, point) => {
                let armed = point.as_deref().map(|point| ("RETAKE_CRASH_AT", point));
                self.cluster.servers.get(process).start_with(armed.as_slice());
            }
            Repair::Thaw(pid) => self.cluster.sandbox.signal(pid, Signal::CONT),
            Repair::Cut(index) => self.cluster.proxies[index].cut(),
            Repair::StartPostgres => self.cluster.postgres.unwrap().restart(),
        }
    }
}
