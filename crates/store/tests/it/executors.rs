//! Executors' connections and drains.

use retake_proto::v1::*;
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    an_executor_is_listed_as_it_last_connected,
    only_the_newest_connection_renews_a_lease,
    an_executor_with_no_job_is_shown_as_lost_after_a_lease_of_silence,
    the_wall_clock_takes_no_job_and_no_lease_from_an_executor,
    a_drain_lasts_until_the_executor_is_restarted,
    a_drain_finds_an_id_first_and_then_the_name_last_heard_from,
    executors_are_paged_in_bytewise_order,
}

fn renew(db: &mut Database, id: &str, connection: u64) -> Result<RenewLeaseResponse, Error> {
    db.renew_lease(
        &RenewLeaseRequest { executor_id: id.into(), connection, run_ids: vec![] },
        at(0),
    )
}

fn drain(db: &mut Database, executor: &str) -> Result<Executor, Error> {
    let response =
        db.mark_draining(&MarkDrainingRequest { executor: executor.into(), undo: false }, at(0))?;
    Ok(response.executor.unwrap())
}

fn heartbeat(db: &mut Database, id: &str, time: i64) {
    let request = RenewLeaseRequest { executor_id: id.into(), connection: 1, run_ids: vec![] };
    db.renew_lease(&request, at(time)).unwrap();
}

fn shown_live(db: &mut Database, time: i64) -> Vec<String> {
    let page = db.query_executors(&QueryExecutorsRequest::default(), at(time)).unwrap().page;
    page.unwrap().executors.into_iter().filter(|it| it.live).map(|it| it.id).collect()
}

fn an_executor_is_listed_as_it_last_connected(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    let labels = vec!["gpu".to_owned(), "nul\0".to_owned()];
    let offered =
        Executor { id: "a".into(), name: "nul\0".into(), labels, slots: 4, ..Default::default() };
    let request = ConnectExecutorRequest { executor: Some(offered.clone()), ..hello("", "") };
    assert_eq!(db.connect_executor(&request, at(7)).unwrap().connection, 2);
    db.apply(CommitRequest { started_jobs: vec![job(1, "a", 2)], ..step("run", 1) });

    let listed = Executor { running_jobs: 1, live: true, heartbeat_time: Some(at(7)), ..offered };
    assert_eq!(db.executors(), [listed]);
}

fn only_the_newest_connection_renews_a_lease(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    db.apply(CommitRequest { started_jobs: vec![job(1, "a", 1)], ..step("run", 1) });
    db.connect("a");
    assert_eq!(job_ids(&renew(&mut db, "a", 2).unwrap().jobs), [1]);
    for (id, connection) in [("a", 1), ("a", 3), ("unknown", 1)] {
        assert!(matches!(renew(&mut db, id, connection), Err(Error::StaleConnection(_))));
    }
}

fn an_executor_with_no_job_is_shown_as_lost_after_a_lease_of_silence(place: &Place) {
    let mut db = place.open();
    db.connect("alive");
    db.connect("dead");
    for time in (0..100).step_by(5) {
        db.sweep_at(time);
        let expected = if time < 30 { &["alive", "dead"][..] } else { &["alive"] };
        assert_eq!(shown_live(&mut db, time), expected, "at {time} s");
        heartbeat(&mut db, "alive", time);
    }
    let drain = MarkDrainingRequest { executor: "dead".into(), undo: false };
    assert!(!db.mark_draining(&drain, at(100)).unwrap().executor.unwrap().live);

    heartbeat(&mut db, "dead", 100);
    assert_eq!(shown_live(&mut db, 100), ["alive", "dead"]);

    // The wall clock is set back.
    heartbeat(&mut db, "dead", 10);
    assert_eq!(shown_live(&mut db, 40), ["alive"]);
}

fn the_wall_clock_takes_no_job_and_no_lease_from_an_executor(place: &Place) {
    let mut db = place.open();
    db.connect("busy");
    db.connect("idle");
    db.apply(CommitRequest { started_jobs: vec![job(1, "busy", 1)], ..step("run", 1) });
    db.sweep_at(0);
    assert_eq!(db.sweep_at(3600), SweepResponse::default());
    assert_eq!(shown_live(&mut db, 3600), ["busy"]);
    let backlog = db.read_backlog(&ReadBacklogRequest {}, at(3600)).unwrap();
    assert_eq!(backlog.available_executor_ids, ["busy", "idle"]);
}

fn a_drain_lasts_until_the_executor_is_restarted(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    db.connect("b");
    assert!(drain(&mut db, "a").unwrap().draining);
    let connection = db.connect("a");
    assert!(renew(&mut db, "a", connection).unwrap().draining);
    let backlog = db.read_backlog(&ReadBacklogRequest {}, at(0)).unwrap();
    assert_eq!(backlog.available_executor_ids, ["b"]);

    let restart = ConnectExecutorRequest { restarted: true, ..hello("a", "host") };
    let connection = db.connect_executor(&restart, at(0)).unwrap().connection;
    assert!(!renew(&mut db, "a", connection).unwrap().draining);
}

fn a_drain_finds_an_id_first_and_then_the_name_last_heard_from(place: &Place) {
    let mut db = place.open();
    for (id, name, time) in [("a", "host", 1), ("b", "host", 3), ("c", "host", 2), ("d", "a", 9)] {
        db.connect_executor(&hello(id, name), at(time)).unwrap();
    }
    assert_eq!(drain(&mut db, "host").unwrap().id, "b");
    assert_eq!(drain(&mut db, "a").unwrap().id, "a");
    assert!(matches!(drain(&mut db, "no\0one"), Err(Error::NotFound(_))));
}

fn executors_are_paged_in_bytewise_order(place: &Place) {
    let mut db = place.open();
    for id in ["é", "b", "a", "Z", "_"] {
        db.connect(id);
    }
    let mut query = ListExecutorsRequest { page_size: 2, page_token: String::new() };
    for expected in [&["Z", "_"][..], &["a", "b"], &["é"]] {
        let request = QueryExecutorsRequest { query: Some(query.clone()) };
        let page = db.query_executors(&request, at(0)).unwrap().page.unwrap();
        assert_eq!(page.executors.iter().map(|e| &e.id).collect::<Vec<_>>(), expected);
        query.page_token = page.next_page_token;
    }
    assert_eq!(query.page_token, "");
}
