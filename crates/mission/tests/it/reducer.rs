use serde_json::{Value, json};

use crate::world::{World, event};

fn state(world: &World, events: &[Value]) -> String {
    world.log(events);
    let package = &world.mission().status().unwrap().work_packages["WP01"];
    let verdict = package.verdict.iter().map(|verdict| format!(" {verdict}"));
    verdict.fold(package.lane.to_string(), |lane, verdict| lane + &verdict)
}

/// Each case is a log, with its events joined by `, `, and the lane and verdict that it gives.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let world = World::new();
    for (log, expected) in cases {
        let events: Vec<_> = log.split(", ").map(event).collect();
        assert_eq!(state(&world, &events), *expected, "{log}");
    }
}

#[test]
fn events_count_by_time_and_then_id_and_only_in_step_or_forced() {
    check(&[
        ("2 A claimed in_progress, 1 B planned claimed", "in_progress"),
        ("1 B claimed in_progress, 1 A planned claimed", "in_progress"),
        ("1 A planned claimed, 2 B approved done", "claimed"),
        ("1 A planned claimed, 2 B approved done force", "done"),
    ]);
}

#[test]
fn the_first_copy_of_an_id_counts_unless_all_are_seeds() {
    check(&[
        ("1 A planned claimed, 1 A planned blocked", "claimed"),
        ("1 A planned claimed seed, 1 A planned blocked", "claimed"),
        ("1 A planned claimed seed, 1 A planned blocked seed", "blocked"),
        ("1 A planned claimed wp=WP02, 1 A planned done, 0 B genesis planned", "planned"),
        // A missing field sorts as null, which follows any text.
        ("1 A planned blocked seed, 1 A planned claimed seed ref=x", "claimed"),
    ]);
}

#[test]
fn nothing_leaves_approved_before_it_arrives() {
    check(&[
        ("0 Z for_review in_review, 1 A approved done, 1 B in_review approved", "done"),
        (
            "0 Z for_review in_review, 1 A approved planned, 2 B planned claimed, 3 C in_review approved",
            "claimed",
        ),
        ("0 Z for_review in_review, 1 A approved done, 2 B in_review approved seed", "approved"),
        // The first departure is matched, so the second arrival does not draw it along.
        ("1 A in_review approved, 2 B approved planned, 3 C in_review approved force", "approved"),
    ]);
}

#[test]
fn a_rollback_wins_its_instant_and_applies_from_any_lane() {
    check(&[
        ("1 A in_review approved, 1 B in_review planned", "planned"),
        ("1 A in_review planned, 1 B in_review approved force", "planned"),
        ("1 A in_review approved, 2 B in_review planned", "planned"),
        ("1 A planned blocked, 2 B for_review planned", "blocked"),
        ("1 A planned blocked, 2 B for_review planned ref=", "planned"),
    ]);
}

#[test]
fn a_rollback_seed_beats_only_its_bare_sibling_and_other_such_seeds() {
    check(&[
        ("1 A in_review approved, 1 B in_review planned seed", "planned"),
        ("1 A in_review approved, 2 B in_review planned seed", "planned"),
        ("1 A in_review approved, 2 B in_review planned seed, 3 C approved done", "done"),
        ("1 A in_progress approved, 2 B in_review planned seed", "approved"),
        ("1 A in_review planned seed, 2 B in_review claimed seed", "claimed"),
        ("1 A in_review planned seed, 1 B in_review approved", "planned"),
        ("1 A in_review planned seed, 2 B in_review approved", "planned"),
    ]);
}

#[test]
fn a_seed_yields_to_real_events() {
    check(&[
        ("1 A in_review planned seed, 1 B in_progress for_review", "for_review"),
        ("1 A planned claimed seed, 2 B in_progress for_review", "for_review"),
        ("1 A planned claimed seed, 2 B in_progress for_review seed", "claimed"),
    ]);
}

#[test]
fn a_verdict_is_kept_until_it_is_replaced_or_a_review_ends_without_one() {
    check(&[
        ("1 A in_review approved verdict=approved, 2 B approved done", "done approved"),
        (
            "1 A in_review planned verdict=changes_requested, 2 B in_review approved force",
            "approved",
        ),
    ]);
}

#[test]
fn a_seed_that_is_out_of_step_fills_only_a_verdict_that_nothing_firm_wrote() {
    check(&[
        ("1 A approved done, 2 B in_review approved seed verdict=approved", "done approved"),
        ("1 A in_review done, 2 B in_review approved seed verdict=approved", "done"),
        ("1 A in_review done seed, 2 B in_review approved seed verdict=approved", "done approved"),
        ("1 A in_review planned seed, 2 B in_review approved seed verdict=approved", "planned"),
        // One that loses its instant to a rollback gives nothing.
        ("1 A for_review planned ref=x, 1 B in_review approved seed verdict=approved", "planned"),
    ]);
}

#[test]
fn a_structured_actor_is_its_tool_or_else_its_role() {
    let world = World::new();
    for (tool, expected) in
        [(json!(null), "done"), (json!(""), "done"), (json!("codex"), "claimed")]
    {
        let mut first = event("1 A planned claimed");
        first["actor"] =
            json!({"role": "migration:x", "tool": tool, "profile": null, "model": null});
        assert_eq!(state(&world, &[first, event("2 B approved done")]), expected);
    }
}
