//! How long it takes to pick up the jobs in flight after all four services were killed.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use retake_proto::v1::WaitRunRequest;
use serde_json::{Value, json};

use crate::lab::{Lab, Process, millis, until};
use crate::load::{progress, submit};

const JOBS: usize = 100;
/// These finish while the services are away.
const FINISHED: usize = JOBS / 2;
/// Each line that is written to the FIFO `gate` lets one agent finish.
const AGENT: &str = "echo >>~/starts; read -r _ <~/gate || true";

pub async fn measure() -> Result<()> {
    let lab = Lab::new()?;
    let read = |name| fs::read_to_string(lab.path().join(name)).unwrap_or_default();
    ensure!(Command::new("mkfifo").arg(lab.path().join("gate")).status()?.success());
    let mut gate = File::options().read(true).write(true).open(lab.path().join("gate"))?;
    let task = |index| json!({ "key": format!("t{index}"), "prompt": "Wait." });
    let tasks: Value = (0..JOBS).map(task).collect();
    let plan = json!({ "agents": { "sh": { "command": AGENT } }, "agent": "sh", "tasks": tasks });
    let plan = retake_core::plan::parse(&plan.to_string())?;

    let services = start(&lab)?;
    let run_id = submit(&mut lab.client().await?, (&plan).into()).await?;
    until("every agent", async || read("starts").len() == JOBS).await?;
    drop(services);
    gate.write_all(&[b'\n'; FINISHED])?;
    until("results on disk", async || results_on_disk(&lab) == FINISHED).await?;

    let began = Instant::now();
    let _services = start(&lab)?;
    let mut client = lab.client().await?;
    let adopted = format!("adopted={}\n", JOBS - FINISHED);
    until("adoption", async || read("executor.log").contains(&adopted)).await?;
    let applied = async || progress(&client, &run_id).await.completed_positions as usize;
    until("the results", async || applied().await == FINISHED).await?;
    let took = began.elapsed();

    gate.write_all(&[b'\n'; JOBS - FINISHED])?;
    client.wait_run(WaitRunRequest { run_id }).await?;
    let line = json!({
        "jobs": JOBS,
        "finished_meanwhile": FINISHED,
        "adopted_or_applied_ms": millis(took),
        "agents_started": read("starts").len(),
    });
    println!("{line}");
    Ok(())
}

/// All four at once, so that each has to wait for those that it calls.
fn start(lab: &Lab) -> Result<Vec<Process>> {
    let start = |service: &str| {
        let log = File::create(lab.path().join(format!("{service}.log")))?;
        let mut command = lab.retake()?;
        command.args(["serve", service, "--slots", &JOBS.to_string()]);
        Ok(Process(command.env("RETAKE_LOG", "info").stderr(log).spawn()?))
    };
    ["store", "scheduler", "recovery", "executor"].into_iter().map(start).collect()
}

fn results_on_disk(lab: &Lab) -> usize {
    let jobs = fs::read_dir(lab.path().join("executor/jobs")).into_iter().flatten();
    jobs.flatten().filter(|job| job.path().join("meta/ai-done.json").exists()).count()
}
