//! The chaos run: real processes, git and databases, under faults that a seed chooses.
//!
//! Each round keeps some runs going while it deals out faults, then calms down, and checks every run
//! against what its agents recorded themselves. `scripts/chaos` runs more of it.
//!
//! A seed gives the same faults, but the system's timing decides where they strike.

mod cluster;
mod faults;
mod judge;
mod proxy;
mod workload;

use std::collections::BTreeMap;
use std::fmt;
use std::process::Command;

use retake_testkit::Postgres;
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
use self::faults::Faults;
use self::workload::Workload;
use crate::harness::{Means, Sandbox};

const QUICK_KILLS: u64 = 25;
const KILLS_PER_ROUND: u64 = 50;
const RUNS_AT_ONCE: usize = 2;

#[test]
fn nothing_is_lost_or_paid_for_twice_on_sqlite() {
    chaos("SQLite", None, None);
}

#[test]
fn nothing_is_lost_or_paid_for_twice_inside_bubblewrap() {
    chaos("SQLite, inside bubblewrap", None, Some(Means::Bubblewrap));
}

#[test]
#[ignore = "scripts/chaos runs it"]
fn nothing_is_lost_or_paid_for_twice_inside_landlock() {
    chaos("SQLite, inside Landlock", None, Some(Means::Landlock));
}

#[test]
fn nothing_is_lost_or_paid_for_twice_on_postgresql() {
    if let Some(postgres) = Postgres::start() {
        chaos("PostgreSQL", Some(&postgres), None);
    }
}

fn chaos(database: &str, postgres: Option<&Postgres>, means: Option<Means>) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let wanted = setting("RETAKE_CHAOS_KILLS").unwrap_or(QUICK_KILLS);
    let mut seed = setting("RETAKE_CHAOS_SEED").unwrap_or(1);
    // A build in the meantime must not change the program under test.
    let directory = tempfile::tempdir().unwrap();
    let binary = directory.path().join("retake");
    let copied = Command::new("cp").arg(env!("CARGO_BIN_EXE_retake")).arg(&binary).status();
    assert!(copied.unwrap().success());

    let mut totals = Tally::default();
    while totals.kills() < wanted {
        let kills = KILLS_PER_ROUND.min(wanted - totals.kills());
        println!("{database}: a round of {kills} kills, with seed {seed}");
        let sandbox = Sandbox::new().with_binary(&binary);
        if means.is_some_and(|means| !sandbox.enforce_by(means)) {
            return;
        }
        let cluster = Cluster::start(&sandbox, postgres);
        let workload = Workload::new(&sandbox, cluster.api(), means.is_some());
        round(cluster, &workload, seed, kills, &mut totals);
        seed += 1;
    }
    println!("{database}: passed {} kills\n{totals}", totals.kills());
}

fn round(cluster: Cluster<'_>, workload: &Workload, seed: u64, kills: u64, tally: &mut Tally) {
    let sandbox = cluster.sandbox;
    let mut faults = Faults::new(cluster, seed);
    let calm = CancellationToken::new();
    let runs: Vec<_> = std::thread::scope(|scope| {
        let client = || {
            let next = || (!calm.is_cancelled()).then(|| workload.run_to_its_end());
            std::iter::from_fn(next).collect::<Vec<_>>()
        };
        let clients: Vec<_> = (0..RUNS_AT_ONCE).map(|_| scope.spawn(client)).collect();
        // Clients stop submitting after a failure too.
        let storm = calm.clone().drop_guard();
        faults.deal(kills, || workload.progress());
        drop(storm);
        faults.calm();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    faults.count(tally);
    judge::round(sandbox, &workload.repo, &runs, &faults.killed_supervisors, tally);
}

/// How often each thing happened.
#[derive(Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, what: &str, count: u64) {
        *self.0.entry(what.into()).or_default() += count;
    }

    fn kills(&self) -> u64 {
        self.0.iter().filter(|(what, _)| what.starts_with("killed")).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>8}  {what}"))
    }
}
