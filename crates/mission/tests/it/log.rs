use retake_mission::{Error, Lane};
use serde_json::{Value, json};

use crate::world::{CYCLE, LOG, World, event, lines, rejection};

fn annotation(second: u32, package: &str, delta: Value) -> Value {
    json!({
        "kind": "annotation", "event_id": format!("{second:026}"), "wp_id": package, "actor": "ann",
        "at": format!("2026-01-01T00:00:{second:02}+00:00"), "delta": delta,
    })
}

#[test]
fn a_damaged_line_is_named_by_every_reader() {
    let world = World::new();
    let mut no_actor = event("2 B planned claimed");
    no_actor.as_object_mut().unwrap().remove("actor");
    let cases: [(Vec<u8>, &str); 7] = [
        (b"{\"event_id\": \"cut".into(), "not valid JSON"),
        (b"<<<<<<< HEAD".into(), "not a JSON object"),
        (b"[]".into(), "not a JSON object"),
        (b"{\"reason\": \"\xff\"}".into(), "UTF-8"),
        (br#"{"kind": "note", "event_type": "X"}"#.into(), "unknown kind"),
        (event("2 B planned doing").to_string().into(), "doing"),
        (no_actor.to_string().into(), "actor"),
    ];
    for (line, cause) in cases {
        world.repo.write(LOG, [format!("{}\n\n", rejection(CYCLE)).into_bytes(), line].concat());
        let mission = world.mission();
        for error in [mission.status().err(), mission.feedback("WP01").err(), mission.plan().err()]
        {
            let error = error.unwrap();
            assert!(matches!(error, Error::DamagedLog { line: 3, .. }), "{error}");
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

#[test]
fn line_endings_a_byte_order_mark_and_blank_lines_change_nothing() {
    let world = World::new();
    let events = [rejection(CYCLE), event("2 B planned claimed")];
    world.log(&events);
    let plain = world.mission().status().unwrap();
    assert_eq!(plain.work_packages["WP01"].lane, Lane::Claimed);
    world.repo.write(LOG, format!("\u{feff}{}\r\n\r\n \t\n{}", events[0], events[1]));
    assert_eq!(world.mission().status().unwrap(), plain);
}

#[test]
fn events_of_the_whole_mission_are_skipped_whatever_they_hold() {
    let world = World::new();
    world.log(&[
        json!({"event_type": null, "wp_id": 7, "kind": null}),
        json!({"type": "RetrospectiveCaptured", "at": {}}),
        json!({"event_name": "retrospective.requested", "actor": {"kind": "human"}}),
    ]);
    assert!(world.mission().status().unwrap().work_packages.is_empty());
}

#[test]
fn what_spec_kitty_tolerates_is_tolerated() {
    let world = World::new();
    let mut odd = event("2 B done claimed");
    for (key, value) in [("force", json!(1)), ("actor", json!(null)), ("review_result", json!({}))]
    {
        odd[key] = value;
    }
    let repeated_key = odd.to_string().replacen('{', r#"{"to_lane": "blocked", "#, 1);
    world
        .repo
        .write(LOG, lines(&[event("1 A in_review planned verdict=rejected")]) + &repeated_key);
    let status = serde_json::to_value(world.mission().status().unwrap()).unwrap();
    let expected = json!({"lane": "claimed", "verdict": "rejected", "feedbackRef": null});
    assert_eq!(status["workPackages"]["WP01"], expected);
}

#[test]
fn a_work_package_with_only_annotations_is_uninitialized() {
    let world = World::new();
    world.log(&[annotation(1, "WP09", json!({"note": "later"}))]);
    assert_eq!(world.mission().status().unwrap().work_packages["WP09"].lane, Lane::Uninitialized);
}

#[test]
fn only_the_latest_complete_override_opens_the_gate() {
    let world = World::new();
    let review = |second, reason| {
        let review = json!({"at": "now", "actor": "ann", "wp_id": "WP01", "reason": reason});
        annotation(second, "WP01", json!({ "review": review }))
    };
    let findings = |annotations: &[Value]| {
        let forced = [rejection(CYCLE), event("2 B planned approved force")];
        world.log(&[&forced, annotations].concat());
        world.mission().status().unwrap().gate_findings
    };
    assert_eq!(findings(&[]), ["WP01"]);
    assert!(findings(&[review(3, "agreed"), annotation(4, "WP01", json!({}))]).is_empty());
    assert_eq!(findings(&[review(4, ""), review(3, "agreed")]), ["WP01"]);
}
