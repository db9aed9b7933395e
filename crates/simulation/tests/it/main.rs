//! A quick share of the simulation's seeds.
#![cfg(test)]

use retake_simulation::{Fault, Totals, simulate};

const SEEDS: u64 = 400;

/// What the seeds must bring about between them, by group of the totals.
const REACHED: &[(&str, &str)] = &[
    ("commits", "COMMITTED FENCED REPEATED_REQUEST VERSION_CONFLICT"),
    ("events", "FixAttemptCreated JobStopRequested LateUsageCounted SubtasksCreated TaskLanded"),
    ("events", "BaseBlamed CaughtUp ChecksWaived PlaceGivenUp PlaceKept ReviewNarrowed"),
    ("events", "TaskAmended UpdateBegun WorkGiven"),
    ("expiries", "Orphaned Overdue"),
    ("failed tasks", "Base BudgetJobs BudgetTokens BudgetUsd MaxAttempts MaxConflicts Retries"),
    ("failures", "Crashed Inconclusive Lost NeverStarted Permanent RateLimited Stopped TimedOut"),
    ("failures", "ContextOverflow Outage ShareSpent"),
    ("jobs", "Arbitrate Build Check Cleanup Evaluate Land Prepare Publish"),
    ("left out", "Behind Conflict"),
    ("log lines", "LateResult MissingJob Panic Reloaded RepeatedResult SilentPeer"),
    ("rejections", "Check Conflict MergedCheck Person Review"),
    ("results", "Accepted Charged Dropped Excused"),
    ("runs", "Cancelled Completed Deleted Failed"),
    ("task directories found", "Abandoned Acknowledged Done Running"),
    ("terms of jobs", "Batch Escalated Fallback OldFormat Share"),
    ("waits", "Answer Approval SubtaskApproval"),
    ("words", "Add Amend Answer Approve Cancel Delete HandBack Reject Retry Skip Tell Update"),
];

#[test]
fn every_promise_holds_under_every_kind_of_fault() {
    let mut totals = Totals::default();
    for seed in 0..SEEDS {
        let report = simulate(seed, false);
        if let Some(violation) = report.violation {
            panic!("{violation}");
        }
        totals += report.totals;
    }
    let faults = Fault::ALL.iter().map(|fault| ("faults", fault.name()));
    let rest =
        REACHED.iter().flat_map(|&(group, names)| names.split(' ').map(move |it| (group, it)));
    for (group, name) in faults.chain(rest) {
        assert!(totals.get(group, name) > 0, "no seed reached {group}: {name}\n{totals}");
    }
}

#[test]
fn a_seed_gives_the_same_trace_twice_and_another_seed_does_not() {
    for seed in 0..10 {
        let (first, second) = (simulate(seed, true), simulate(seed, true));
        assert_eq!(first.trace, second.trace);
        assert_ne!(first.trace, simulate(seed + 1, true).trace);
    }
}

#[test]
fn tracing_a_seed_does_not_change_what_happens() {
    for seed in 0..10 {
        assert_eq!(simulate(seed, true).totals, simulate(seed, false).totals);
    }
}
