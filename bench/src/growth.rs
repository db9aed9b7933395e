//! Whether anything gets slower as it gets larger.

use std::time::{Duration, Instant};

use anyhow::Result;
use retake_proto::v1::{
    AppendOutputRequest, JobKey, ListRunsRequest, Plan, TaskSpec, WatchRunRequest,
};
use retake_rpc::Channel;
use serde_json::json;

use crate::lab::{Lab, median, median_of, millis, round, until};
use crate::load::{complete, many, plan, progress, stories, submit};

const LARGE: usize = 100_000;
const SERVER: &[&str] = &["--slots", "0"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// Time per task at 1,000 and 100,000 tasks
    Trees,
    /// An empty store against one with 100,000 finished runs
    Store,
    /// 1,000 executors with 10,000 running jobs
    Fleet,
    /// Stories beside a slow watcher and a chatty agent
    Neighbours,
    /// Memory over ten minutes of stories
    Soak,
}

pub async fn measure(part: Part) -> Result<()> {
    match part {
        Part::Trees => trees().await,
        Part::Store => store().await,
        Part::Fleet => fleet().await,
        Part::Neighbours => neighbours().await,
        Part::Soak => soak().await,
    }
}

fn leaf(index: usize) -> TaskSpec {
    TaskSpec { key: format!("t{index}"), prompt: "Do it.".into(), ..TaskSpec::default() }
}

/// A plan of `count` tasks, the root included.
fn tree(shape: &str, count: usize) -> Result<Plan> {
    let after = |index: usize| index.checked_sub(1).map(|earlier| leaf(earlier).key);
    // Each branch goes down to the limit on depth.
    let branch = |index: usize| {
        let depth = 32.min(count - 1 - index);
        (1..depth).fold(leaf(index), |below, _| TaskSpec { tasks: vec![below], ..leaf(index) })
    };
    let indices = 0..count - 1;
    let mut plan = plan("prompt: Finish.")?;
    plan.root.get_or_insert_default().tasks = match shape {
        "deep" => indices.step_by(32).map(branch).collect(),
        "chained" => {
            indices.map(|i| TaskSpec { needs: after(i).into_iter().collect(), ..leaf(i) }).collect()
        }
        _ => indices.map(leaf).collect(),
    };
    Ok(plan)
}

async fn trees() -> Result<()> {
    for shape in ["wide", "deep", "chained"] {
        let lab = Lab::new()?;
        let server = lab.serve(SERVER)?;
        let _executor = lab.stand_in(&lab, &["--slots", "64"]).await?;
        let mut client = lab.client().await?;
        let mut per_task = async |count: usize, tries| -> Result<f64> {
            let plan = tree(shape, count)?;
            let time = median_of(tries, async || complete(&mut client, plan.clone()).await);
            Ok(time.await?.as_secs_f64() * 1e6 / count as f64)
        };
        let (small, large) = (per_task(1_000, 9).await?, per_task(LARGE, 1).await?);
        let line = json!({
            "tree": shape,
            "us_per_task_at_1000": round(small),
            "us_per_task_at_100000": round(large),
            "ratio": round(large / small),
            "server_peak_mib": server.memory("VmHWM")?,
        });
        println!("{line}");
    }
    Ok(())
}

async fn store() -> Result<()> {
    let one_task = plan("prompt: Do it.")?;
    let mut times = Vec::new();
    // The empty store has the one page of runs that is listed.
    for finished in [100, LARGE] {
        let lab = Lab::new()?;
        let server = lab.serve(SERVER)?;
        let executor = lab.stand_in(&lab, &[]).await?;
        many(&[lab.client().await?], (&one_task, 1), finished, 64).await?;
        drop((executor, server));

        let mut restarts = Vec::new();
        for _ in 0..15 {
            let start = Instant::now();
            let _server = lab.serve(SERVER)?;
            lab.client().await?;
            restarts.push(start.elapsed());
        }
        let _server = lab.serve(SERVER)?;
        let mut client = lab.client().await?;
        let list = async || Ok(client.list_runs(ListRunsRequest::default()).await?);
        let list = median_of(300, list).await?;
        let submit = median_of(300, async || submit(&mut client, one_task.clone()).await).await?;
        times.push([submit, list, median(restarts)]);
    }
    for (index, operation) in ["submit", "list", "restart"].into_iter().enumerate() {
        let (empty, full) = (times[0][index], times[1][index]);
        let ratio = round(full.div_duration_f64(empty));
        println!(
            "{}",
            json!({ "operation": operation, "empty_ms": millis(empty), "full_ms": millis(full), "ratio": ratio })
        );
    }
    Ok(())
}

async fn fleet() -> Result<()> {
    let lab = Lab::new()?;
    let server = lab.serve(SERVER)?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let _fleet =
        lab.stand_in(&lab, &["--executors=1000", "--slots=10", "--hold", "--label=held"]).await?;
    let mut client = lab.client().await?;

    let start = Instant::now();
    let mut held = tree("wide", 10_001)?;
    held.root.get_or_insert_default().runs_on =
        plan("prompt: x\nruns_on: held")?.root.and_then(|root| root.runs_on);
    let run_id = submit(&mut client, held).await?;
    until("10,000 running jobs", async || progress(&client, &run_id).await.running_jobs == 10_000)
        .await?;
    let filled = start.elapsed();

    let (cpu, window) = (server.cpu()?, Duration::from_secs(20));
    tokio::time::sleep(window).await;
    let busy = server.cpu()?.saturating_sub(cpu).div_duration_f64(window);
    let beside = stories(std::slice::from_ref(&client), 200, 1).await?;
    let line = json!({
        "executors": 1_000,
        "running_jobs": progress(&client, &run_id).await.running_jobs,
        "filled_in_ms": millis(filled),
        "server_cpu_percent": round(busy * 100.0),
        "story_p50_ms": millis(beside.median),
        "server_peak_mib": server.memory("VmHWM")?,
    });
    println!("{line}");
    Ok(())
}

async fn neighbours() -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(SERVER)?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let clients = [lab.client().await?];
    let mut other = lab.client().await?;
    let run_id = complete(&mut other, tree("wide", 20_000)?).await?.id;
    let measure = async |beside: &str| -> Result<()> {
        let timing = stories(&clients, 3_000, 64).await?;
        let (speed, median) = (timing.phases_per_s(), millis(timing.median));
        println!("{}", json!({ "beside": beside, "phases_per_s": speed, "story_p50_ms": median }));
        Ok(())
    };
    measure("nothing").await?;

    let watch = WatchRunRequest { run_id: run_id.clone(), ..WatchRunRequest::default() };
    let unread = other.watch_run(watch).await?;
    measure("a watcher that never reads").await?;
    drop(unread);

    tokio::select! {
        measured = measure("an agent that prints 5 MiB a second") => measured,
        failed = chatter(&lab, JobKey::new(run_id, 1)) => failed,
    }
}

async fn chatter(lab: &Lab, job: JobKey) -> Result<()> {
    let mut scheduler = Channel::connect(&lab.socket("scheduler"), None).work();
    let data = vec![b'x'; 512 * 1024];
    let mut output = AppendOutputRequest { job: Some(job), stream: 1, offset: 0, data };
    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    loop {
        ticks.tick().await;
        output.offset = scheduler.append_output(output.clone()).await?.into_inner().size;
    }
}

async fn soak() -> Result<()> {
    let lab = Lab::new()?;
    let server = lab.serve(SERVER)?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let clients = [lab.client().await?];
    let (start, mut done) = (Instant::now(), 0);
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    for minute in 1..=10 {
        while start.elapsed().as_secs() < minute * 60 {
            ticks.tick().await;
            stories(&clients, 128, 64).await?;
            done += 128;
        }
        println!(
            "{}",
            json!({ "minute": minute, "stories": done, "server_mib": server.memory("VmRSS")? })
        );
    }
    Ok(())
}
