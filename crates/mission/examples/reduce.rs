//! Measures how long a log takes to read and reduce, and prints that as a line of JSON.
//!
//! `cargo run --release -p retake-mission --example reduce [EVENTS [WORK_PACKAGES]]`

use std::error::Error;
use std::time::Instant;

use retake_mission::{Lane, Mission};
use serde_json::json;

const RUNS: usize = 5;
/// A work package goes round and round: rejected once, approved, and reopened.
const ROUND: [Lane; 11] = {
    use Lane::*;
    [
        Planned, Claimed, InProgress, ForReview, InReview, Planned, Claimed, InProgress, ForReview,
        InReview, Approved,
    ]
};

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |n, default| std::env::args().nth(n).map_or(Ok(default), |text| text.parse());
    let (events, packages): (usize, usize) = (argument(1, 100_000)?, argument(2, 20)?.max(1));
    let dir = tempfile::tempdir()?;
    let log: String = (0..events).map(|index| line(index, packages)).collect();
    std::fs::write(dir.path().join("status.events.jsonl"), &log)?;

    let mut seconds = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let status = Mission::open(dir.path())?.status()?;
        seconds.push(start.elapsed().as_secs_f64());
        let expected = ROUND[events.div_ceil(packages) % ROUND.len()];
        if status.work_packages.get("WP00").map(|package| package.lane) != Some(expected) {
            return Err(format!("WP00 should be {expected}").into());
        }
    }
    seconds.sort_by(f64::total_cmp);
    let result = json!({
        "benchmark": "mission_reduce",
        "events": events,
        "work_packages": packages,
        "bytes": log.len(),
        "median_seconds": seconds[RUNS / 2],
        "max_seconds": seconds[RUNS - 1],
    });
    println!("{result}");
    Ok(())
}

fn line(index: usize, packages: usize) -> String {
    let (package, step) = (format!("WP{:02}", index % packages), index / packages);
    let [from, to] = [step, step + 1].map(|step| ROUND[step % ROUND.len()]);
    let reference = format!("review-cycle://benchmark/{package}-name/review-cycle-{step}.md");
    let verdict = if to == Lane::Approved { "approved" } else { "changes_requested" };
    let review = json!({ "reviewer": "reviewer", "verdict": verdict, "reference": reference });
    let event = json!({
        "event_id": format!("01KZ{:022X}", (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)),
        "mission_id": "01KZ0000000000000000000000",
        "mission_slug": "benchmark-01KZ0000",
        "wp_id": package,
        "from_lane": from,
        "to_lane": to,
        "at": format!("2026-01-01T00:00:00.{index:09}+00:00"),
        "actor": { "role": "implementer", "profile": null, "tool": "agent", "model": "model" },
        "force": false,
        "execution_mode": "worktree",
        "reason": "moved to the next lane after the usual work",
        "evidence": null,
        "policy_metadata": null,
        "review_ref": (from == Lane::InReview).then_some(&reference),
        "review_result": (from == Lane::InReview).then_some(review),
    });
    format!("{event}\n")
}
