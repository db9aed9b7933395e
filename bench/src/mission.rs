//! How long `retake mission status` takes on a large log.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::lab::{Lab, median_of, millis};

const EVENTS: usize = 100_000;
const PACKAGES: usize = 20;
/// The lanes that a work package goes round: rejected once, approved, and reopened.
const ROUND: [&str; 11] = [
    "planned",
    "claimed",
    "in_progress",
    "for_review",
    "in_review",
    "planned",
    "claimed",
    "in_progress",
    "for_review",
    "in_review",
    "approved",
];

pub async fn measure() -> Result<()> {
    let lab = Lab::new()?;
    let log: String = (0..EVENTS).map(|index| format!("{}\n", event(index))).collect();
    std::fs::write(lab.path().join("status.events.jsonl"), &log)?;
    let time = median_of(5, async || {
        let status: Value = serde_json::from_str(&lab.run(&["mission", "status", ".", "--json"])?)?;
        let lane = &status["workPackages"]["WP00"]["lane"];
        ensure!(lane == ROUND[EVENTS / PACKAGES % ROUND.len()], "WP00 is {lane}");
        Ok(())
    });
    let line = json!({ "events": EVENTS, "bytes": log.len(), "status_ms": millis(time.await?) });
    println!("{line}");
    Ok(())
}

fn event(index: usize) -> Value {
    let (package, step) = (format!("WP{:02}", index % PACKAGES), index / PACKAGES);
    let [from, to] = [step, step + 1].map(|step| ROUND[step % ROUND.len()]);
    let reference = format!("review-cycle://benchmark/{package}-name/review-cycle-{step}.md");
    let verdict = if to == "approved" { "approved" } else { "changes_requested" };
    let review = json!({ "reviewer": "reviewer", "verdict": verdict, "reference": reference });
    json!({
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
        "review_ref": (from == "in_review").then_some(&reference),
        "review_result": (from == "in_review").then_some(review),
    })
}
