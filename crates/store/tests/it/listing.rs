//! `QueryRuns`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use prost::Message;
use retake_proto::v1::*;
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    any_mix_of_filters_pages_through_the_matching_runs_newest_first,
    pages_hold_100_runs_by_default_and_1000_at_most,
    a_page_of_large_summaries_ends_early,
    a_bad_page_token_is_refused,
    a_search_finds_words_in_titles_and_labels_also_of_runs_from_before_its_table,
}

type Labels = BTreeMap<String, String>;

/// Texts that `LIKE`, a locale or C strings would get wrong.
const TEXTS: [&str; 7] = ["a", "A", "%", "_", "\0", "\x01", "é'"];

fn pages(db: &mut Database, mut query: ListRunsRequest, id_prefix: &str) -> Vec<Vec<RunRow>> {
    let mut pages = Vec::new();
    loop {
        let request = QueryRunsRequest {
            query: Some(query.clone()),
            id_prefix: id_prefix.into(),
            namespaces: Vec::new(),
        };
        let page = db.query_runs(&request).unwrap();
        pages.push(page.runs);
        query.page_token = page.next_page_token;
        if query.page_token.is_empty() {
            return pages;
        }
    }
}

fn text(random: &mut Rng) -> String {
    random.choice(TEXTS).unwrap().into()
}

fn labels(random: &mut Rng, count: usize) -> Labels {
    let mut text = || random.choice(["x", "\0"]).unwrap().to_owned();
    (0..count).map(|_| (text(), text())).collect()
}

fn random_query(random: &mut Rng) -> ListRunsRequest {
    let label_count = random.choice([0, 0, 1, 2]).unwrap();
    ListRunsRequest {
        namespace: if random.u8(..4) == 0 { text(random) } else { String::new() },
        states: (0..random.usize(..3)).map(|_| random.i32(1..4)).collect(),
        labels: labels(random, label_count),
        min_update_time: (random.u8(..3) == 0).then(|| at(random.i64(0..10))),
        max_update_time: (random.u8(..3) == 0).then(|| at(random.i64(0..10))),
        needs_person: random.u8(..4) == 0,
        has_forge: false,
        page_size: random.u32(..20),
        page_token: String::new(),
        search: if random.u8(..3) == 0 { text(random) } else { String::new() },
    }
}

fn title(run: &RunRow) -> String {
    Run::decode(&*run.summary).unwrap().title
}

fn is_match(query: &ListRunsRequest, run: &RunRow, labels: &Labels) -> bool {
    let changed = run.update_time.unwrap().seconds;
    let word = query.search.to_lowercase();
    (query.namespace.is_empty() || query.namespace == run.namespace)
        && (query.states.is_empty() || query.states.contains(&run.state))
        && query.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
        && query.min_update_time.is_none_or(|min| changed >= min.seconds)
        && query.max_update_time.is_none_or(|max| changed < max.seconds)
        && (run.needs_person || !query.needs_person)
        && (title(run).to_lowercase().contains(&word) || run.run_id.starts_with(&word))
}

fn any_mix_of_filters_pages_through_the_matching_runs_newest_first(place: &Place) {
    let (mut db, random) = (place.open(), &mut Rng::with_seed(7));
    let mut runs = Vec::new();
    for number in 0..100 {
        let run = RunRow {
            namespace: text(random),
            state: random.i32(1..4),
            needs_person: random.bool(),
            summary: Run { title: text(random), ..Run::default() }.encode_to_vec(),
            create_time: Some(at(random.i64(0..10))),
            update_time: Some(at(random.i64(0..10))),
            ..row(&format!("{}{}{number}", text(random), text(random)), 1)
        };
        let labels = labels(random, 3);
        db.apply(CommitRequest { run: Some(run.clone()), labels: labels.clone(), ..step("", 1) });
        runs.push((run, labels));
    }
    runs.sort_by_key(|(run, _)| Reverse((run.create_time.unwrap().seconds, run.run_id.clone())));

    for _ in 0..300 {
        let query = random_query(random);
        let prefix = if random.u8(..4) == 0 { text(random) } else { String::new() };
        let matching = runs.iter().filter(|(run, labels)| is_match(&query, run, labels));
        let mut expected: Vec<_> = matching.map(|(run, _)| run.clone()).collect();
        expected.retain(|run| run.run_id.starts_with(&prefix));
        assert_eq!(
            pages(&mut db, query.clone(), &prefix).concat(),
            expected,
            "{query:?} {prefix:?}"
        );
    }
}

fn pages_hold_100_runs_by_default_and_1000_at_most(place: &Place) {
    let mut db = place.open();
    let no_bytes = if matches!(place, Place::Sqlite(_)) { "x''" } else { "''" };
    place.run(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2500)
         INSERT INTO runs
         SELECT 'run' || n, 1, 1, 'default', 3, FALSE, FALSE, n, n * 1000, {no_bytes}, NULL FROM numbers"
    ));
    let mut sizes = |query| pages(&mut db, query, "").iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!(sizes(ListRunsRequest::default()), [100; 25]);
    let all = ListRunsRequest { page_size: u32::MAX, ..Default::default() };
    assert_eq!(sizes(all.clone()), [1000, 1000, 500]);
    // So many match that the search goes by creation, not by change.
    let changed = ListRunsRequest {
        max_update_time: Some(retake_proto::time::from_micros(2_400_000)),
        ..all
    };
    assert_eq!(sizes(changed), [1000, 1000, 399]);
}

fn a_page_of_large_summaries_ends_early(place: &Place) {
    let mut db = place.open();
    for run_id in ["a", "b", "c", "d"] {
        let run = Some(RunRow { summary: vec![0; 1 << 20], ..row(run_id, 1) });
        db.apply(CommitRequest { run, ..step(run_id, 1) });
    }
    let sizes: Vec<_> =
        pages(&mut db, ListRunsRequest::default(), "").iter().map(Vec::len).collect();
    assert_eq!(sizes, [2, 2]);
}

fn a_bad_page_token_is_refused(place: &Place) {
    let mut db = place.open();
    for token in ["x", "0", "ff", "0801", "é0", "\0\0"] {
        let query = Some(ListRunsRequest { page_token: token.into(), ..Default::default() });
        let refused = db.query_runs(&QueryRunsRequest { query, ..Default::default() });
        assert!(matches!(refused, Err(Error::Invalid(_))), "{token:?}: {refused:?}");
    }
}

fn a_search_finds_words_in_titles_and_labels_also_of_runs_from_before_its_table(place: &Place) {
    let commit = |run_id, version, title: &str, sprint: &str| {
        let labels = [("sprint".into(), sprint.into())].into();
        let summary = Run { title: title.into(), labels, ..Run::default() }.encode_to_vec();
        let run = Some(RunRow { summary, ..row(run_id, version) });
        CommitRequest { run, retitled: true, ..step(run_id, version) }
    };
    let mut db = place.open();
    db.apply(commit("aaa42", 1, "Set DEBUG=1 in the ÉTÉ build", "week 41"));
    db.apply(commit("bbb", 1, "Week of fixes", "week 42"));
    place
        .run("DROP TABLE run_texts; DELETE FROM __diesel_schema_migrations WHERE version = '0003'");
    let mut db = place.open();
    db.apply(commit("ccc", 1, "Before", "none"));
    db.apply(commit("ccc", 2, "After", "none"));
    for (search, expected) in [
        ("sprint=week 42", &["bbb"][..]),
        ("debug=1 été", &["aaa42"]),
        ("week", &["bbb", "aaa42"]),
        ("\"week of\"", &["bbb"]),
        ("AAA4", &["aaa42"]),
        ("after", &["ccc"]),
        ("before", &[]),
    ] {
        let query = ListRunsRequest { search: search.into(), page_size: 1, ..Default::default() };
        let found = pages(&mut db, query, "").concat();
        assert_eq!(found.iter().map(|run| &run.run_id).collect::<Vec<_>>(), expected, "{search}");
    }
}
