//! `SumStats`.

use retake_proto::v1::*;
use retake_store::Database;

use crate::support::*;

suite! {
    the_stats_of_the_runs_that_match_are_added_up,
    a_run_is_uncounted_from_when_it_moves_on_or_its_stats_are_damaged,
}

fn stats(agent: &str, tasks: u64) -> Option<Stats> {
    let usage = Some(Usage { cost_usd: Some(0.1), ..Usage::default() });
    let agents = vec![AgentStats { agent: agent.into(), tasks, usage, ..AgentStats::default() }];
    Some(Stats { runs: 1, agents, ..Stats::default() })
}

fn sum(db: &mut Database, query: GetStatsRequest, namespaces: &[&str]) -> SumStatsResponse {
    let namespaces = namespaces.iter().map(|&it| it.into()).collect();
    db.sum_stats(&SumStatsRequest { query: Some(query), namespaces }).unwrap()
}

fn the_stats_of_the_runs_that_match_are_added_up(place: &Place) {
    let mut db = place.open();
    for (tasks, agent, namespace, team) in
        [(1_u32, "a", "x", "red"), (2, "a", "x", "blue"), (4, "a", "y", "red"), (8, "b", "z", "%")]
    {
        let (namespace, update_time) = (namespace.into(), Some(at(tasks.into())));
        let run = Some(RunRow { namespace, update_time, ..row(&format!("run{tasks}"), 1) });
        let (labels, stats) = ([("team".into(), team.into())].into(), stats(agent, tasks.into()));
        db.commit(&CommitRequest { run, labels, stats, ..step("", 1) }).unwrap();
    }
    let all = GetStatsRequest::default;
    let agents = sum(&mut db, all(), &[]).stats.unwrap().agents;
    let rows: Vec<_> =
        agents.iter().map(|it| (&*it.agent, it.tasks, it.usage.unwrap().cost_usd)).collect();
    assert_eq!(rows, [("b", 8, Some(0.1)), ("a", 7, Some(0.3))]);

    let team = |name: &str| [("team".into(), name.into())].into();
    for (query, namespaces, tasks) in [
        (GetStatsRequest { labels: team("red"), ..all() }, &[][..], 5),
        (GetStatsRequest { labels: team("%"), ..all() }, &[], 8),
        (GetStatsRequest { min_update_time: Some(at(4)), ..all() }, &[], 12),
        (GetStatsRequest { namespace: "x".into(), ..all() }, &[], 3),
        (all(), &["y", "z"], 12),
        (GetStatsRequest { namespace: "x".into(), ..all() }, &["y"], 0),
    ] {
        let agents = sum(&mut db, query.clone(), namespaces).stats.unwrap().agents;
        assert_eq!(agents.iter().map(|it| it.tasks).sum::<u64>(), tasks, "{query:?}");
    }
}

fn a_run_is_uncounted_from_when_it_moves_on_or_its_stats_are_damaged(place: &Place) {
    let mut db = place.open();
    for id in ["reopened", "damaged", "whole"] {
        db.commit(&step(id, 1)).unwrap();
        db.commit(&CommitRequest { stats: stats("a", 1), ..step(id, 2) }).unwrap();
    }
    db.commit(&step("reopened", 3)).unwrap();
    let junk = if matches!(place, Place::Sqlite(_)) { "x'ff'" } else { r"'\xff'" };
    place.run(&format!("UPDATE runs SET stats = {junk} WHERE id = 'damaged'"));

    let mut found = sum(&mut db, GetStatsRequest::default(), &[]);
    found.uncounted_run_ids.sort();
    assert_eq!((found.stats.unwrap().runs, found.uncounted_runs), (1, 2));
    assert_eq!(found.uncounted_run_ids, ["damaged", "reopened"]);
}
