//! All that is outside the services, and its time.
//!
//! The services' tasks run on one thread, in a tokio runtime whose clock jumps ahead whenever they
//! all wait. They reach the world of that thread through [`with`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use retake_core::Time;
use retake_proto::Timestamp;
use retake_proto::time::from_time;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::checkers::{self, Breach, Checked};
use crate::dice::{Dice, Fault};
use crate::model::{Git, Machine, Part, Process, Store};
use crate::records::Records;
use crate::{Report, Totals, Violation, watch};

/// Simulated milliseconds.
pub(crate) type Millis = u64;

pub(crate) const SECOND: Millis = 1_000;
pub(crate) const LEASE: Millis = 120 * SECOND;
/// How long the calm may last before everything has to be over.
const PATIENCE: Millis = 3 * 3_600 * SECOND;
/// Far more steps than any seed needs, so that a loop which takes no time is caught too.
const MAX_STEPS: u64 = 5_000_000;
const EPOCH: Millis = 1_800_000_000 * SECOND;

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

/// Takes a step in this thread's world.
#[expect(clippy::expect_used, reason = "tasks run only while `run` has a world in place")]
pub(crate) fn with<T>(step: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| step(world.as_mut().expect("there is a world").advance()))
}

/// The same, unless there is no world or a step is under way.
pub(crate) fn if_free(step: impl FnOnce(&mut World)) {
    WORLD.with(|world| {
        if let Ok(Some(world)) = world.try_borrow_mut().as_deref_mut() {
            step(world.advance());
        }
    });
}

pub(crate) async fn sleep(time: Millis) {
    tokio::time::sleep(Duration::from_millis(time)).await;
}

/// Runs a seed until all is over, or a promise is broken.
pub(crate) async fn run(seed: u64, traced: bool) -> Result<Report, retake_store::Error> {
    let world = World::new(seed, traced)?;
    let breached = world.breached.clone();
    WORLD.set(Some(world));
    with(World::start_everything);
    with(World::plan_runs);
    let until_over = async {
        while !with(World::is_over) {
            sleep(3 * SECOND).await;
        }
    };
    breached.run_until_cancelled(until_over).await;
    let report = with(World::finish);
    WORLD.take();
    Ok(report)
}

pub(crate) struct World {
    seed: u64,
    pub(crate) dice: Dice,
    start: Instant,
    pub(crate) now: Millis,
    /// How far the wall clock has jumped.
    pub(crate) skew: i64,
    /// How often the services poll and sweep. Most seeds do so seldom, which saves time.
    pub(crate) tick: Millis,
    /// When the faults end.
    pub(crate) calm_from: Millis,
    /// Until when a fault may still keep a service from knowing what the store has.
    pub(crate) disturbed_until: Millis,
    steps: u64,
    /// How many steps are yet to be taken by [`Self::after`].
    appointments: usize,

    pub(crate) store: Store,
    /// Those that are up.
    pub(crate) processes: BTreeMap<Part, Process>,
    pub(crate) machines: Vec<Machine>,
    pub(crate) git: Git,

    pub(crate) records: Records,
    pub(crate) totals: Totals,
    trace: Option<Vec<String>>,
    violation: Option<Violation>,
    breached: CancellationToken,
}

impl World {
    fn new(seed: u64, traced: bool) -> Result<Self, retake_store::Error> {
        let mut dice = Dice::new(seed);
        let (storm, tick) = match dice.u32(..100) {
            // With no fault, and the real tick, it shows how runs share the slots.
            0..4 => (0..1, SECOND),
            // Some storms outlast leases and deadlines, so that expiries meet faults too.
            4..12 => (2 * LEASE..3 * LEASE, 15 * SECOND),
            _ => (10 * SECOND..LEASE / 2, 15 * SECOND),
        };
        Ok(Self {
            seed,
            start: Instant::now(),
            now: 0,
            skew: 0,
            tick,
            calm_from: dice.u64(storm),
            disturbed_until: 0,
            steps: 0,
            appointments: 0,
            store: Store::new(dice.percent(8))?,
            processes: BTreeMap::new(),
            machines: Machine::fleet(&mut dice),
            git: Git::default(),
            records: Records::default(),
            totals: Totals::default(),
            trace: traced.then(Vec::new),
            violation: None,
            breached: CancellationToken::new(),
            dice,
        })
    }

    fn advance(&mut self) -> &mut Self {
        (self.now, self.steps) = (self.start.elapsed().as_millis() as Millis, self.steps + 1);
        if (self.now > self.calm_from + PATIENCE || self.steps > MAX_STEPS)
            && self.violation.is_none()
        {
            let stuck = checkers::bounds::out_of_time(self);
            self.judge_always(stuck);
        }
        self
    }

    fn is_over(&mut self) -> bool {
        self.is_calm() && self.appointments == 0 && checkers::bounds::unfinished(self).is_none()
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.now >= self.calm_from
    }

    /// Notes that the effect of a fault lasts for this long.
    pub(crate) fn disturb(&mut self, time: Millis) {
        self.disturbed_until = self.disturbed_until.max(self.calm_from).max(self.now + time);
    }

    pub(crate) fn wall(&self) -> Time {
        Time(((EPOCH + self.now) as i64 + self.skew) * 1_000)
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        from_time(self.wall())
    }

    /// Has a step taken later.
    pub(crate) fn after(&mut self, delay: Millis, step: impl FnOnce(&mut Self) + Send + 'static) {
        self.appointments += 1;
        tokio::spawn(async move {
            sleep(delay).await;
            with(|world| {
                world.appointments -= 1;
                step(world);
            });
        });
    }

    /// Has a step taken about once in each `period`, for ever.
    pub(crate) fn every(&mut self, period: Millis, step: impl Fn(&mut Self) + Send + 'static) {
        tokio::spawn(async move {
            loop {
                sleep(with(|world| world.dice.u64(period * 3 / 4..=period))).await;
                with(&step);
            }
        });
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
        if let (Some(trace), None) = (&mut self.trace, &self.violation) {
            trace.push(format!("{:>5}.{:03} {line}", self.now / SECOND, self.now % SECOND));
        }
    }

    /// Takes a checker's word on a promise that holds only while the store keeps what it has taken.
    pub(crate) fn judge(&mut self, checked: Checked) {
        if !self.store.has_lost_commits {
            self.judge_always(checked);
        }
    }

    /// Takes a checker's word. The first breach ends the simulation.
    pub(crate) fn judge_always(&mut self, checked: Checked) {
        if let (Err(Breach { checker, message }), None) = (checked, &self.violation) {
            self.note(format_args!("VIOLATION: {message}"));
            self.violation = Some(Violation { seed: self.seed, checker, message });
            self.breached.cancel();
        }
    }

    fn finish(&mut self) -> Report {
        if watch::take_panic() {
            self.violation = None;
            self.judge_always(Err(Breach::new("no-panic", "the code panicked")));
        }
        if self.violation.is_none() {
            let verdict = checkers::at_the_end(self);
            self.judge_always(verdict);
        }
        self.totals.count("seeds", if self.violation.is_some() { "failed" } else { "passed" });
        let (totals, trace) = (std::mem::take(&mut self.totals), self.trace.take());
        Report { totals, trace: trace.unwrap_or_default(), violation: self.violation.take() }
    }
}
