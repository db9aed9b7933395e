//! `Commit`, and reading back what it wrote.

use retake_proto::v1::*;
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    events_are_read_back_in_order_by_another_connection,
    a_page_of_events_is_bounded_but_never_empty,
    a_commit_at_another_version_changes_nothing,
    a_commit_that_expects_another_update_time_changes_nothing,
    a_request_keeps_its_first_answer_within_its_namespace,
    a_commit_with_no_events_still_records_its_answers,
    an_assignment_under_an_old_connection_is_fenced,
    a_repeat_outranks_a_conflict_which_outranks_the_fence,
    jobs_are_started_stopped_and_ended,
    a_commit_that_fails_halfway_leaves_nothing,
    a_malformed_commit_is_refused,
    the_longest_keys_fit_every_index,
    the_backlog_has_ready_runs_and_the_latest_end_of_each_pause,
    namespaces_take_turns_in_a_backlog_that_is_full,
    the_statements_of_a_runs_progress_stay_prepared,
    deleting_a_run_leaves_only_its_id_and_the_last_answer,
}

fn events(
    db: &mut Database,
    run_id: &str,
    after_version: u64,
) -> Result<ReadEventsResponse, Error> {
    db.read_events(&ReadEventsRequest { run_id: run_id.into(), after_version })
}

fn first_answer(db: &mut Database, namespace: &str, request_id: &str) -> Option<Answer> {
    let request = GetAnswerRequest { namespace: namespace.into(), request_id: request_id.into() };
    db.get_answer(&request).unwrap().answers.pop()
}

fn events_are_read_back_in_order_by_another_connection(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    db.apply(CommitRequest { expected_version: 1, ..step("run", 4) });
    db.apply(step("run", 5));

    let read = events(&mut place.open(), "run", 2).unwrap();
    let batch = |version, events: &str| StoredBatch { version, events: events.into() };
    let batches = vec![batch(4, "event 4"), batch(5, "event 5")];
    let update_time = step("run", 5).run.unwrap().update_time;
    assert_eq!(read, ReadEventsResponse { version: 5, format: 1, batches, update_time });
    assert_eq!(events(&mut db, "run", 5).unwrap().batches, []);
    assert!(matches!(events(&mut db, "other", 0), Err(Error::NotFound(_))));
}

fn a_page_of_events_is_bounded_but_never_empty(place: &Place) {
    let mut db = place.open();
    for (version, size) in [(1, 2_000_000), (2, 400_000), (3, 400_000), (4, 400_000)] {
        db.apply(CommitRequest { events: vec![0; size], ..step("run", version) });
    }
    let mut page = |after| events(&mut db, "run", after).unwrap().batches.len();
    assert_eq!([page(0), page(1), page(3)], [1, 2, 1]);
}

fn a_commit_at_another_version_changes_nothing(place: &Place) {
    let mut db = place.open();
    db.connect("executor");
    db.apply(step("run", 1));
    db.apply(step("run", 2));
    for (run_id, version) in [("run", 1), ("run", 2), ("run", 4), ("unknown", 2)] {
        let (started_jobs, answers) = (vec![job(1, "executor", 1)], vec![answer("request", "")]);
        let commit = CommitRequest { started_jobs, answers, ..step(run_id, version) };
        assert_eq!(db.outcome(commit), CommitOutcome::VersionConflict);
    }
    assert_eq!(db.version("run"), 2);
    assert_eq!(db.jobs_of("run"), []);
    assert_eq!(first_answer(&mut db, "default", "request"), None);
}

fn a_commit_that_expects_another_update_time_changes_nothing(place: &Place) {
    let mut db = place.open();
    let timed = |version, expected_update_time, time| CommitRequest {
        run: Some(RunRow { update_time: Some(time), ..row("run", version) }),
        expected_update_time,
        ..step("run", version)
    };
    let first = retake_proto::Timestamp { seconds: 5, nanos: 1_000 };
    db.apply(timed(1, None, first));
    assert_eq!(db.outcome(timed(2, Some(at(5)), at(6))), CommitOutcome::VersionConflict);
    assert_eq!(db.outcome(timed(3, Some(first), at(6))), CommitOutcome::VersionConflict);
    for after_version in [0, 1] {
        let read = events(&mut db, "run", after_version).unwrap();
        assert_eq!((read.version, read.update_time), (1, Some(first)));
    }

    db.apply(timed(2, Some(first), at(6)));
    db.apply(timed(3, None, at(7)));
    assert_eq!(events(&mut db, "run", 0).unwrap().update_time, Some(at(7)));
}

fn a_request_keeps_its_first_answer_within_its_namespace(place: &Place) {
    let mut db = place.open();
    let asking = |commit, text| CommitRequest { answers: vec![answer("request", text)], ..commit };
    db.apply(asking(step("one", 1), "first"));
    assert_eq!(db.outcome(asking(step("two", 1), "second")), CommitOutcome::RepeatedRequest);
    let elsewhere = RunRow { namespace: "team".into(), ..row("two", 1) };
    db.apply(asking(CommitRequest { run: Some(elsewhere), ..step("two", 1) }, "third"));

    assert_eq!(first_answer(&mut db, "default", "request"), Some(answer("request", "first")));
    assert_eq!(first_answer(&mut db, "team", "request"), Some(answer("request", "third")));
}

fn a_commit_with_no_events_still_records_its_answers(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    let answers = vec![answer("request", "first"), answer("request", "second"), answer("", "none")];
    db.apply(CommitRequest { expected_version: 1, events: Vec::new(), answers, ..step("run", 1) });
    assert_eq!(first_answer(&mut db, "default", "request"), Some(answer("request", "first")));
    assert_eq!(first_answer(&mut db, "default", ""), None);
    assert_eq!(events(&mut db, "run", 0).unwrap().batches.len(), 1);
}

fn an_assignment_under_an_old_connection_is_fenced(place: &Place) {
    let mut db = place.open();
    assert_eq!([db.connect("moved"), db.connect("moved"), db.connect("steady")], [1, 2, 1]);
    let started_jobs = vec![job(1, "steady", 1), job(2, "moved", 1), job(3, "unknown", 1)];
    let response = db.commit(&CommitRequest { started_jobs, ..step("run", 1) }).unwrap();
    assert_eq!(response.outcome(), CommitOutcome::Fenced);
    assert_eq!(response.fenced_executor_ids, ["moved", "unknown"]);
    db.apply(CommitRequest { started_jobs: vec![job(1, "moved", 2)], ..step("run", 1) });
}

fn a_repeat_outranks_a_conflict_which_outranks_the_fence(place: &Place) {
    let mut db = place.open();
    let answers = vec![answer("request", "")];
    db.apply(CommitRequest { answers: answers.clone(), ..step("run", 1) });
    let fenced =
        |version| CommitRequest { started_jobs: vec![job(1, "gone", 1)], ..step("run", version) };
    assert_eq!(db.outcome(CommitRequest { answers, ..fenced(1) }), CommitOutcome::RepeatedRequest);
    assert_eq!(db.outcome(fenced(1)), CommitOutcome::VersionConflict);
    assert_eq!(db.outcome(fenced(3)), CommitOutcome::VersionConflict);
    assert_eq!(db.outcome(fenced(2)), CommitOutcome::Fenced);
}

fn jobs_are_started_stopped_and_ended(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    db.connect("b");
    let started_jobs = vec![job(10, "a", 1), job(2, "a", 1), job(3, "b", 1), job(4, "b", 1)];
    db.apply(CommitRequest { started_jobs, ..step("run", 1) });
    db.apply(CommitRequest { stopping_job_ids: vec![2], ended_job_ids: vec![4], ..step("run", 2) });

    assert_eq!(job_ids(&db.jobs_of("run")), [2, 3, 10]);
    let owner = Some(query_jobs_request::Owner::ExecutorId("a".into()));
    let of_a = |job_id, stopping| {
        let job = Some(JobKey::new("run", job_id));
        JobRow { job, executor_id: "a".into(), connection: 1, stopping }
    };
    let jobs = db.query_jobs(&QueryJobsRequest { owner }).unwrap().jobs;
    assert_eq!(jobs, [of_a(2, true), of_a(10, false)]);
}

fn a_commit_that_fails_halfway_leaves_nothing(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    let started_jobs = vec![job(1, "a", 1), job(1, "a", 1)];
    let failed = db.commit(&CommitRequest { started_jobs, ..step("run", 1) });
    assert!(matches!(failed, Err(Error::Internal(_))), "{failed:?}");
    db.apply(step("run", 1));
    assert_eq!(db.jobs_of("run"), []);
}

fn a_malformed_commit_is_refused(place: &Place) {
    let mut db = place.open();
    let no_deadline = StartedJob { deadline: None, ..job(1, "a", 1) };
    for commit in [
        CommitRequest::default(),
        step("", 1),
        CommitRequest { expected_version: 1, ..step("run", 1) },
        CommitRequest { expected_version: 2, ..step("run", 1) },
        CommitRequest { expected_version: 0, ..step("run", u64::MAX) },
        CommitRequest { started_jobs: vec![no_deadline], ..step("run", 1) },
        CommitRequest { answers: vec![answer(&"x".repeat(801), "")], ..step("run", 1) },
    ] {
        assert!(matches!(db.commit(&commit), Err(Error::Invalid(_))), "{commit:?}");
    }
}

fn the_longest_keys_fit_every_index(place: &Place) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut key = || (0..800).map(|_| random.alphanumeric()).collect::<String>();
    let run = Some(RunRow { namespace: key(), ..row(&key(), 1) });
    let (labels, answers) = ([(key(), key())].into(), vec![answer(&key(), "")]);
    place.open().apply(CommitRequest { run, labels, answers, ..step("", 1) });
}

fn the_backlog_has_ready_runs_and_the_latest_end_of_each_pause(place: &Place) {
    let mut db = place.open();
    let ready = |run_id, version| CommitRequest {
        run: Some(RunRow { has_ready_jobs: true, ..row(run_id, version) }),
        ..step(run_id, version)
    };
    let pause = |key: &str, end| Pause { key: key.into(), end_time: Some(at(end)) };
    db.apply(CommitRequest { pauses: vec![pause("a", 20), pause("b", 20)], ..ready("one", 1) });
    db.apply(CommitRequest { pauses: vec![pause("a", 15), pause("b", 30)], ..ready("one", 2) });
    db.apply(CommitRequest { pauses: vec![pause("over", 10)], ..ready("two", 1) });
    db.apply(step("two", 2));

    let backlog = db.read_backlog(&ReadBacklogRequest {}, at(10)).unwrap();
    assert_eq!(backlog.ready_runs, [("one".to_owned(), 2)].into());
    assert_eq!(backlog.pauses, [pause("a", 20), pause("b", 30)]);
}

fn namespaces_take_turns_in_a_backlog_that_is_full(place: &Place) {
    let mut db = place.open();
    let no_bytes = if matches!(place, Place::Sqlite(_)) { "x''" } else { "''" };
    for (namespace, runs, start) in [("old", 10_001, 0), ("big", 6_000, 20_000), ("new", 2, 30_000)]
    {
        place.run(&format!(
            "WITH RECURSIVE numbers (n) AS
                 (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs})
             INSERT INTO runs
             SELECT '{namespace}' || n, 7, 1, '{namespace}', 1, FALSE, TRUE, {start} + n, 0, {no_bytes},
                    NULL
             FROM numbers"
        ));
    }
    let ready = db.read_backlog(&ReadBacklogRequest {}, at(0)).unwrap().ready_runs;
    assert_eq!(ready.len(), 10_000);
    for (namespace, share) in [("new", 2), ("old", 4_999), ("big", 4_999)] {
        let is_listed = |number| ready.get(&format!("{namespace}{number}")) == Some(&7);
        assert!((1..=share).all(is_listed), "the oldest {share} of {namespace}");
    }
}

/// To prepare one anew costs as much as to run it.
fn the_statements_of_a_runs_progress_stay_prepared(place: &Place) {
    watch_statements();
    let mut db = place.open();
    let Statements { run, kept } = statements_of(|| {
        db.connect("a");
        let in_session =
            |id| StartedJob { new_task_session_id: format!("{id}"), ..job(id, "a", 1) };
        db.apply(CommitRequest {
            started_jobs: (1..=4).map(in_session).collect(),
            answers: vec![answer("id", "")],
            labels: [("key".into(), "value".into())].into(),
            pauses: vec![Pause { key: "key".into(), end_time: Some(at(9)) }],
            ..step("run", 1)
        });
        db.append_log(&output("run", 0, "text")).unwrap();
        for time in [0, 20, 40, 60] {
            db.sweep_at(time);
        }
        let run_ids = vec!["run".into(), "other".into()];
        let renewal = RenewLeaseRequest { executor_id: "a".into(), connection: 1, run_ids };
        db.renew_lease(&renewal, at(60)).unwrap();
        db.renew_lease(&renewal, at(90)).unwrap();
        db.queue(pending("run", 1, false, ""));
        db.query_results(&QueryResultsRequest::default()).unwrap();
        let job = Some(JobKey::new("run", 1));
        db.remove_result(&RemoveResultRequest { job, presumed: false }).unwrap();
        db.apply(CommitRequest {
            stopping_job_ids: vec![4],
            ended_job_ids: vec![1, 2, 3],
            expected_update_time: Some(at(0)),
            ..step("run", 2)
        });
        db.apply(step("run", 3));
        events(&mut db, "run", 0).unwrap();
        db.read_backlog(&ReadBacklogRequest {}, at(0)).unwrap();
    });
    assert!(run.iter().any(|statement| statement.starts_with("UPDATE")));
    for statement in run.iter().filter(|it| !it.starts_with("BEGIN") && *it != "COMMIT") {
        let text = statement.split(" -- binds").next().unwrap();
        assert!(kept.iter().any(|kept| kept == text), "{statement}");
    }
}

fn deleting_a_run_leaves_only_its_id_and_the_last_answer(place: &Place) {
    let mut db = place.open();
    db.connect("a");
    for run_id in ["doomed", "kept"] {
        let task_session_id = format!("{run_id}.1");
        let job = StartedJob { new_task_session_id: task_session_id.clone(), ..job(1, "a", 1) };
        let (labels, answers) = ([("k".into(), "v".into())].into(), vec![answer(run_id, "")]);
        db.apply(CommitRequest { started_jobs: vec![job], labels, answers, ..step(run_id, 1) });
        db.append_log(&output(run_id, 0, "text")).unwrap();
        db.queue(pending(run_id, 1, false, ""));
        let frames = vec![SubagentFrame { tool_call_id: "call".into(), ..Default::default() }];
        let frames = UpsertSubagentContextsRequest {
            task_session_id,
            task_id: 1,
            frames,
            ..Default::default()
        };
        db.upsert_subagent_contexts(&frames, at(0)).unwrap();
    }

    db.apply(CommitRequest {
        delete: true,
        answers: vec![answer("delete", "")],
        ..step("doomed", 2)
    });

    let tables =
        "event_batches labels jobs log_chunks pending_results task_sessions subagent_contexts";
    for table in tables.split(' ') {
        assert_eq!(place.count(table), 1, "{table}");
        assert_eq!(place.count(&format!("{table} WHERE run_id = 'kept'")), 1, "{table}");
    }
    assert!(matches!(events(&mut db, "doomed", 0), Err(Error::NotFound(_))));
    assert_eq!(first_answer(&mut db, "default", "doomed"), None);
    assert_eq!(first_answer(&mut db, "default", "delete"), Some(answer("delete", "")));
    for version in 1..=3 {
        assert_eq!(db.outcome(step("doomed", version)), CommitOutcome::VersionConflict);
    }
    let run_ids = ["kept", "doomed", "unknown"].map(String::from).into();
    let renewal = RenewLeaseRequest { executor_id: "a".into(), connection: 1, run_ids };
    assert_eq!(db.renew_lease(&renewal, at(0)).unwrap().deleted_run_ids, ["doomed"]);
}
