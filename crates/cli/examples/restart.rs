//! How long a restart takes: `cargo run --example restart -- PATH/TO/retake [JOBS]`.
//!
//! With JOBS (100) agents running, it kills all four services, lets half the agents finish, starts the
//! services again, and times until every job is adopted or has its result applied. It prints one line
//! of JSON.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{GetRunRequest, Run, RunState, SubmitRunRequest};
use retake_rpc::{Address, Channel, RunClient};
use serde_json::json;

const SERVICES: [&str; 4] = ["store", "scheduler", "recovery", "executor"];
const RUN: &str = "restart";
/// Each line that is written to the FIFO `gate` lets one agent finish.
const AGENT: &str = r#"echo >>"$LAB/starts"; read -r _ <"$LAB/gate" || true"#;
const PATIENCE: Duration = Duration::from_secs(120);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let binary = args.next().context("usage: restart PATH/TO/retake [JOBS]")?;
    let jobs: usize = args.next().map_or(Ok(100), |jobs| jobs.parse())?;
    let directory = tempfile::tempdir()?;
    let lab = Lab { binary: binary.into(), root: directory.path(), jobs };
    let finished = jobs / 2;

    ensure!(Command::new("mkfifo").arg(lab.root.join("gate")).status()?.success());
    let mut gate = File::options().read(true).write(true).open(lab.root.join("gate"))?;
    let services = lab.start()?;
    until("the run is submitted", async || lab.submit().await.is_ok()).await?;
    until("every agent runs", async || lab.starts() == jobs).await?;
    drop(services);
    gate.write_all(&b"\n".repeat(finished))?;
    until("half have their results", async || lab.written_results() == finished).await?;

    let start = Instant::now();
    let _services = lab.start()?;
    let adopted = format!("adopted={}\n", jobs - finished);
    let timed = |ended: Result<()>| ended.map(|()| start.elapsed().as_secs_f64());
    let has_adopted = async || lab.read("executor.log").contains(&adopted);
    let has_applied = async || {
        let progress = lab.run().await.and_then(|run| run.progress);
        progress.is_some_and(|it| it.completed_positions as usize == finished)
    };
    let (adopted, applied) = tokio::try_join!(
        async { timed(until("the live jobs are adopted", has_adopted).await) },
        async { timed(until("the results are applied", has_applied).await) },
    )?;

    gate.write_all(&b"\n".repeat(jobs - finished))?;
    let has_completed =
        async || lab.run().await.is_some_and(|it| it.state() == RunState::Completed);
    until("the run completes", has_completed).await?;
    ensure!(lab.starts() == jobs, "{} agents were started for {jobs} jobs", lab.starts());
    let report = json!({
        "jobs": jobs,
        "finished_meanwhile": finished,
        "agents_started": lab.starts(),
        "adopted_seconds": adopted,
        "applied_seconds": applied,
        "seconds": adopted.max(applied),
    });
    println!("{report}");
    Ok(())
}

struct Lab<'a> {
    binary: PathBuf,
    root: &'a Path,
    jobs: usize,
}

/// A service, which is killed with SIGKILL when this is dropped.
struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Lab<'_> {
    /// Starts all four at once, so that each has to wait for those that it calls.
    fn start(&self) -> Result<Vec<Service>> {
        let start = |service: &str| {
            let mut command = Command::new(&self.binary);
            command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            command.env("LAB", self.root).env("RETAKE_DATA_DIR", self.root.join("data"));
            command.args(["serve", service, "--slots", &self.jobs.to_string()]);
            let log = File::create(self.root.join(format!("{service}.log")))?;
            let child = command.stdin(Stdio::null()).stderr(log).spawn();
            child.map(Service).with_context(|| format!("cannot start {}", self.binary.display()))
        };
        SERVICES.into_iter().map(start).collect()
    }

    fn api(&self) -> RunClient {
        Channel::connect(&Address::Unix(self.root.join("data/scheduler.sock")), None).runs()
    }

    async fn submit(&self) -> Result<()> {
        let task = |number| json!({"key": format!("t{number}"), "prompt": "Wait."});
        let tasks: Vec<_> = (0..self.jobs).map(task).collect();
        let plan = json!({"agents": {"sh": {"command": AGENT}}, "agent": "sh", "tasks": tasks});
        let request = SubmitRunRequest {
            source: Some(Source::PlanText(plan.to_string())),
            request_id: RUN.into(),
            run_id: RUN.into(),
            ..SubmitRunRequest::default()
        };
        self.api().submit_run(request).await?;
        Ok(())
    }

    async fn run(&self) -> Option<Run> {
        let request = GetRunRequest { run_id: RUN.into(), page_size: 1, ..Default::default() };
        self.api().get_run(request).await.ok()?.into_inner().run
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap_or_default()
    }

    fn starts(&self) -> usize {
        self.read("starts").len()
    }

    fn written_results(&self) -> usize {
        let jobs = fs::read_dir(self.root.join("data/executor/jobs")).into_iter().flatten();
        jobs.flatten().filter(|job| job.path().join("meta/ai-done.json").exists()).count()
    }
}

async fn until(what: &str, holds: impl AsyncFn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds().await {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}
