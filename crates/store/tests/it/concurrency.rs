//! Several stores on one database, all active.

use std::sync::atomic::{AtomicBool, Ordering};

use retake_proto::v1::*;

use crate::support::*;

suite! {
    stores_that_start_at_once_migrate_once,
    each_version_goes_to_exactly_one_store,
    a_request_sent_to_many_stores_is_carried_out_once,
    every_connection_gets_its_own_number,
    no_old_assignment_appears_after_a_new_connection_is_given,
    a_deadlock_is_tried_again,
}

fn stores_that_start_at_once_migrate_once(place: &Place) {
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| place.open().ping().unwrap());
        }
    });
    assert_eq!(place.count("service_clock"), 1);
}

fn each_version_goes_to_exactly_one_store(place: &Place) {
    let won = race(place, 6, |_, db| {
        let wins = |&version: &u64| db.outcome(step("run", version)) == CommitOutcome::Committed;
        (1..=40).filter(wins).collect::<Vec<_>>()
    });
    let mut won = won.concat();
    won.sort();
    assert_eq!(won, Vec::from_iter(1..=40));
    assert_eq!(place.count("event_batches"), 40);
}

fn a_request_sent_to_many_stores_is_carried_out_once(place: &Place) {
    let outcomes = race(place, 6, |store, db| {
        let submit = |request: u32| {
            // Twins make the same run, or, when its id is random, one each.
            let run_id = format!("{request}.{}", store * (request % 2));
            let answers = vec![answer(&request.to_string(), "")];
            db.outcome(CommitRequest { answers, ..step(&run_id, 1) })
        };
        (0..30).map(submit).collect::<Vec<_>>()
    });
    let count = |wanted| outcomes.concat().into_iter().filter(|&outcome| outcome == wanted).count();
    assert_eq!((count(CommitOutcome::Committed), count(CommitOutcome::RepeatedRequest)), (30, 150));
    assert_eq!(place.count("runs"), 30);
}

fn every_connection_gets_its_own_number(place: &Place) {
    let mut numbers = race(place, 6, |_, db| [(); 10].map(|()| db.connect("a"))).concat();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=60));
}

fn no_old_assignment_appears_after_a_new_connection_is_given(place: &Place) {
    let (mut assigner, mut connector) = (place.open(), place.open());
    for round in 0..20 {
        let (run_id, old) = (&format!("run{round}"), connector.connect("a"));
        let is_assigning = AtomicBool::new(false);
        let seen = std::thread::scope(|scope| {
            scope.spawn(|| {
                for version in 1..=5 {
                    // Many jobs, so that the connection is likely to come in mid-commit.
                    let started_jobs = (0..30).map(|n| job(version * 30 + n, "a", old)).collect();
                    let commit = CommitRequest { started_jobs, ..step(run_id, version.into()) };
                    let outcome = assigner.commit(&commit);
                    is_assigning.store(true, Ordering::SeqCst);
                    if outcome.unwrap().outcome() == CommitOutcome::Fenced {
                        break;
                    }
                }
            });
            while !is_assigning.load(Ordering::SeqCst) {
                std::thread::yield_now();
            }
            connector.connect("a");
            connector.jobs_of(run_id).len()
        });
        assert_eq!(connector.jobs_of(run_id).len(), seen);
    }
}

fn a_deadlock_is_tried_again(place: &Place) {
    let pause = |key: u32| Pause { key: key.to_string(), end_time: Some(at(1)) };
    race(place, 2, |store, db| {
        let mut pauses: Vec<_> = (0..300).map(pause).collect();
        if store == 1 {
            pauses.reverse();
        }
        db.apply(CommitRequest { pauses, ..step(&format!("run{store}"), 1) });
    });
    assert_eq!((place.count("event_batches"), place.count("pauses")), (2, 300));
}
