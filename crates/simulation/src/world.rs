//! Simulated time, and the agenda of all that is yet to happen in it.

use std::collections::BTreeMap;
use std::fmt;

use retake_core::Time;
use retake_proto::Timestamp;
use retake_proto::time::from_time;
use retake_store::{Database, Error};

use crate::checkers::{self, Checked};
use crate::dice::{Dice, Fault};
use crate::model::{Executor, Git, Part, Process, Scheduler, Stream};
use crate::records::Records;
use crate::{Report, Totals, Violation};

/// Simulated milliseconds.
pub(crate) type Millis = u64;

pub(crate) const SECOND: Millis = 1_000;
/// How often services poll, sweep and send heartbeats.
pub(crate) const TICK: Millis = 15 * SECOND;
/// The most that one sweep adds to the service clock.
pub(crate) const MAX_STEP: Millis = TICK * 3 / 2;
pub(crate) const LEASE: Millis = 4 * TICK;
/// How long the calm may last before everything has to be over.
const PATIENCE: Millis = 3 * 3_600 * SECOND;
/// Far more steps than any seed needs, so that a loop which takes no time is caught too.
const MAX_STEPS: u64 = 200_000;
const EPOCH: Millis = 1_800_000_000 * SECOND;

/// One step of one life of a process.
struct Appointment {
    part: Part,
    life: u32,
    /// Whether it comes round for ever, and so is no sign of work.
    routine: bool,
    step: Box<dyn FnOnce(&mut World)>,
}

pub(crate) struct World {
    seed: u64,
    pub(crate) dice: Dice,
    pub(crate) now: Millis,
    /// How far the wall clock has jumped.
    pub(crate) skew: i64,
    /// When the faults end.
    pub(crate) calm_from: Millis,
    agenda: BTreeMap<(Millis, u64), Appointment>,
    appointments: u64,

    pub(crate) database: Database,
    pub(crate) store_back_at: Millis,
    pub(crate) drains_resume_at: Millis,
    pub(crate) processes: BTreeMap<Part, Process>,
    pub(crate) schedulers: [Scheduler; 2],
    pub(crate) executors: Vec<Executor>,
    pub(crate) streams: Vec<Stream>,
    pub(crate) git: Git,

    pub(crate) records: Records,
    pub(crate) totals: Totals,
    trace: Option<Vec<String>>,
    violation: Option<Violation>,
}

impl World {
    pub(crate) fn new(seed: u64, traced: bool) -> Result<Self, Error> {
        let mut dice = Dice::new(seed);
        // Some storms outlast leases and deadlines, so that expiries meet faults too.
        let storm = if dice.percent(10) { 2 * LEASE..4 * LEASE } else { 10 * SECOND..LEASE };
        Ok(Self {
            seed,
            now: 0,
            skew: 0,
            calm_from: dice.u64(storm),
            agenda: BTreeMap::new(),
            appointments: 0,
            database: Database::in_memory()?,
            store_back_at: 0,
            drains_resume_at: 0,
            processes: BTreeMap::new(),
            schedulers: Default::default(),
            executors: Executor::fleet(&mut dice),
            streams: Vec::new(),
            git: Git::default(),
            records: Records::default(),
            totals: Totals::default(),
            trace: traced.then(Vec::new),
            violation: None,
            dice,
        })
    }

    /// Runs until all is over, or a promise is broken.
    pub(crate) fn run(&mut self) {
        self.start_everything();
        self.plan_runs();
        while self.violation.is_none() && !self.is_over() {
            if self.now > self.calm_from + PATIENCE || self.appointments > MAX_STEPS {
                let stuck = checkers::bounds::out_of_time(self);
                return self.judge(stuck);
            }
            self.step();
        }
        if self.violation.is_none() {
            let verdict = checkers::at_the_end(self);
            self.judge(verdict);
        }
    }

    fn step(&mut self) {
        let Some(((time, _), Appointment { part, life, step, .. })) = self.agenda.pop_first()
        else {
            return;
        };
        self.now = time;
        if self.process(part) == (Process { life, up: true }) && !self.crashes(part) {
            step(self);
        }
    }

    fn is_over(&mut self) -> bool {
        self.is_calm()
            && self.agenda.values().all(|appointment| appointment.routine)
            && checkers::bounds::unfinished(self).is_none()
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.now >= self.calm_from
    }

    pub(crate) fn wall(&self) -> Time {
        Time(((EPOCH + self.now) as i64 + self.skew) * 1_000)
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        from_time(self.wall())
    }

    /// Has `part` take a step later, unless it crashes first.
    pub(crate) fn after(
        &mut self,
        part: Part,
        delay: Millis,
        step: impl FnOnce(&mut Self) + 'static,
    ) {
        self.appoint(part, delay, false, Box::new(step));
    }

    /// Has `part` take a step about once in each `period`, for as long as it lives.
    pub(crate) fn every(&mut self, part: Part, period: Millis, step: impl Fn(&mut Self) + 'static) {
        let delay = self.dice.u64(period * 3 / 4..=period);
        let again = move |world: &mut Self| {
            step(world);
            world.every(part, period, step);
        };
        self.appoint(part, delay, true, Box::new(again));
    }

    fn appoint(
        &mut self,
        part: Part,
        delay: Millis,
        routine: bool,
        step: Box<dyn FnOnce(&mut Self)>,
    ) {
        self.appointments += 1;
        let appointment = Appointment { part, life: self.process(part).life, routine, step };
        self.agenda.insert((self.now + delay, self.appointments), appointment);
    }

    /// Whether this fault strikes here.
    pub(crate) fn strikes(&mut self, fault: Fault) -> bool {
        let strikes = !self.is_calm() && self.dice.rolls(fault);
        if strikes {
            self.totals.count("faults", fault.name());
            self.note(format_args!("FAULT: {}", fault.name()));
        }
        strikes
    }

    /// Adds a line to the trace.
    pub(crate) fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>5}.{:03} {line}", self.now / SECOND, self.now % SECOND));
        }
    }

    /// Takes a checker's word. The first breach ends the simulation.
    pub(crate) fn judge(&mut self, checked: Checked) {
        if let (Err(checkers::Breach { checker, message }), None) = (checked, &self.violation) {
            self.note(format_args!("VIOLATION: {message}"));
            self.violation = Some(Violation { seed: self.seed, checker, message });
        }
    }

    pub(crate) fn report(mut self) -> Report {
        self.totals.count("seeds", if self.violation.is_some() { "failed" } else { "passed" });
        let trace = self.trace.unwrap_or_default();
        Report { totals: self.totals, trace, violation: self.violation }
    }
}
