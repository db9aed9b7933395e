//! What tending quiet pull requests takes of GitHub's hourly limit, against the tests' stand-in.
//!
//! In an hour the service polls 60 times, and looks at a quiet pull request at most 11 times. A shorter
//! poll makes the same requests in less time.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use retake_testkit::Repo;
use retake_testkit::forge::{Flavour, Forge, RETAKE, StandIn, WRITER};
use serde_json::json;

use crate::lab::{Lab, Process, round};

const PULL_REQUESTS: usize = 100;
const HOURLY_LIMIT: f64 = 5_000.0;
const POLL: &str = "500ms";

pub async fn measure() -> Result<()> {
    let lab = Lab::new()?;
    let github = StandIn::unjudged(Flavour::Github, &lab.path().join("github"));
    let clone = Repo::init(lab.path().join("repo"), &[]);
    clone.git(&["remote", "add", "origin", &github.url()]);
    clone.git(&["pull", "--quiet", &github.remote(WRITER), "main"]);
    let host = github.url().split('/').nth(2).unwrap_or_default().replace(':', "_");
    let secrets = lab.path().join("forge/secrets/default");
    std::fs::create_dir_all(&secrets)?;
    std::fs::write(secrets.join(host), github.token(RETAKE))?;
    let tasks =
        (0..PULL_REQUESTS).map(|it| json!({ "key": format!("t{it}"), "prompt": "Write a file." }));
    let plan = json!({
        "repo": "repo",
        "agents": { "script": { "command": "echo done >$RETAKE_TASK" } },
        "agent": "script",
        "pull_request": { "per_task": true, "forge": "github" },
        "tasks": Vec::from_iter(tasks),
    });
    std::fs::write(lab.path().join("plan.json"), plan.to_string())?;

    let _engine = lab.serve(&["store", "scheduler", "recovery", "executor"])?;
    let opener = lab.serve(&["forge", "--forge-poll", POLL])?;
    lab.client().await?;
    let start = Instant::now();
    lab.run(&["run", "plan.json"])?;
    ensure!(github.pulls().len() == PULL_REQUESTS, "not all pull requests were opened");
    let (seconds, requests) = (round(start.elapsed().as_secs_f64()), github.seen().len());
    println!("{}", json!({ "opened": PULL_REQUESTS, "seconds": seconds, "requests": requests }));
    drop(opener);

    // A new process has no ETag, so its first look is the dearest.
    let before = github.seen().len();
    let service = lab.serve(&["forge", "--forge-poll", POLL])?;
    for looks in [1, 3, 11] {
        measure_looks(looks, &github, before, &service).await?;
    }
    Ok(())
}

/// Prints what all requests since `before` come to, once it has made this many looks for each.
async fn measure_looks(
    looks: usize,
    github: &StandIn,
    before: usize,
    service: &Process,
) -> Result<()> {
    let start = Instant::now();
    let seen = loop {
        let seen = github.seen().split_off(before);
        if seen.iter().filter(|it| it.line.ends_with("/check-runs")).count()
            >= looks * PULL_REQUESTS
        {
            break seen;
        }
        ensure!(start.elapsed() < Duration::from_secs(1_200), "the service has stopped looking");
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    // GitHub does not count a conditional request that it answers with 304.
    let counted = seen.iter().filter(|it| it.status != 304).count();
    let figures = json!({
        "looks_at_each": looks,
        "polls": seen.iter().filter(|it| it.line.ends_with("/pulls")).count(),
        "requests": seen.len(),
        "counted": counted,
        "percent_of_limit": round(counted as f64 * 100.0 / HOURLY_LIMIT),
        "peak_mib": service.memory("VmHWM")?,
    });
    println!("{figures}");
    Ok(())
}
