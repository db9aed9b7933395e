//! What a person at a terminal waits for.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use retake_testkit::Repo;
use serde_json::json;

use crate::lab::{Lab, median, median_of, millis, round, until};

/// Its agent notes the time at which it starts.
const PLAN: &str = r#"
repo: repo
prompt: Start.
agent: clock
agents: { clock: { command: 'date +%s%N > "$HOME/started"' } }
"#;

pub async fn measure() -> Result<()> {
    let labs = (0..9).map(|_| Lab::new()).collect::<Result<Vec<_>>>()?;
    let cold = labs.iter().map(first_agent).collect::<Result<Vec<_>>>()?;
    println!("{}", json!({ "cold_run_to_first_agent_ms": millis(median(cold)) }));

    let lab = Lab::new()?;
    let server = lab.serve(&[])?;
    lab.client().await?;
    lab.run(&["demo"])?;
    let status = median_of(101, async || lab.run(&["status", "last"])).await?;
    println!("{}", json!({ "status_ms": millis(status) }));

    let (before, window) = (server.cpu()?, Duration::from_secs(30));
    tokio::time::sleep(window).await;
    let busy = server.cpu()?.saturating_sub(before).div_duration_f64(window);
    println!(
        "{}",
        json!({ "idle_cpu_percent": round(busy * 100.0), "idle_mib": server.memory("VmRSS")? })
    );

    for lab in &labs {
        let lock = std::fs::File::open(lab.path().join("scheduler.lock"))?;
        until("a background server to leave", async || lock.try_lock().is_ok()).await?;
    }
    Ok(())
}

/// From typing `retake run`, with no server and no database, until the agent is running.
fn first_agent(lab: &Lab) -> Result<Duration> {
    Repo::new(lab.path().join("repo")).commit_file("README", "A repository.\n");
    std::fs::write(lab.path().join("plan.yaml"), PLAN)?;
    let typed = SystemTime::UNIX_EPOCH.elapsed()?;
    lab.run(&["run", "plan.yaml"])?;
    let started = std::fs::read_to_string(lab.path().join("started"))?.trim().parse()?;
    Ok(Duration::from_nanos(started).saturating_sub(typed))
}
