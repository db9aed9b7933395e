//! What a sandbox adds to a job: a chain of trivial tasks, without one and with each means.

use std::os::unix::fs::symlink;
use std::time::Instant;

use anyhow::{Context, Result};
use retake_testkit::{Repo, find_program};
use serde_json::{Value, json};

use crate::lab::{Lab, Process, median, millis};

const JOBS: u32 = 20;
const ROUNDS: usize = 5;

pub async fn measure() -> Result<()> {
    for (means, sandbox) in [
        ("bubblewrap", json!(true)),
        ("bubblewrap", json!({ "network": [] })),
        ("landlock", json!(true)),
    ] {
        let lab = Lab::new()?;
        Repo::new(lab.path().join("repo"));
        // Retake takes Landlock where it finds no `bwrap`.
        let bin = tempfile::tempdir()?;
        for name in ["sh", "git"].into_iter().chain((means == "bubblewrap").then_some("bwrap")) {
            let program = find_program(name).with_context(|| format!("{name} is not on PATH"))?;
            symlink(program, bin.path().join(name))?;
        }
        let _server = Process(lab.retake()?.env("PATH", bin.path()).arg("serve").spawn()?);
        lab.client().await?;

        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (setting, times) in [&json!(false), &sandbox].into_iter().zip(&mut times) {
                std::fs::write(lab.path().join("plan.json"), chain(setting).to_string())?;
                let start = Instant::now();
                lab.run(&["run", "plan.json"])?;
                times.push(start.elapsed() / JOBS);
            }
        }
        let [without, with] = times.map(median);
        let line = json!({
            "means": means,
            "sandbox": sandbox,
            "job_ms": millis(with),
            "without_ms": millis(without),
            "added_ms": millis(with.saturating_sub(without)),
        });
        println!("{line}");
    }
    Ok(())
}

fn chain(sandbox: &Value) -> Value {
    let task = |number: u32| {
        let needs = Vec::from_iter(number.checked_sub(1).map(|before| format!("t{before}")));
        json!({ "key": format!("t{number}"), "prompt": "Rest.", "needs": needs })
    };
    json!({
        "repo": "repo",
        "sandbox": sandbox,
        "agent": "script",
        "agents": { "script": { "command": "echo $RETAKE_JOB > note" } },
        "tasks": (0..JOBS).map(task).collect::<Vec<_>>(),
    })
}
