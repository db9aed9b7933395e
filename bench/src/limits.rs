//! What it costs to refuse a plan that is far past a limit.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use retake_proto::v1::SubmitRunRequest;
use retake_proto::v1::submit_run_request::Source;
use serde_json::json;

use crate::lab::{Lab, Process, millis, until};

pub async fn measure() -> Result<()> {
    let level = |i: usize| format!("x-{i}: &a{i} [{}]\n", format!("*a{},", i - 1).repeat(10));
    let list = format!("[{}],", "a,".repeat(1_000));
    refuse("alias bomb", format!("x-0: &a0 []\n{}", (1..30).map(level).collect::<String>()))
        .await?;
    refuse("100,000 deep", "{tasks: [".repeat(100_000)).await?;
    refuse("1 GiB", "# comment\n".repeat((1 << 30) / 10)).await?;
    refuse("30 MB of tiny values", format!("x-values: [{}]", list.repeat(15_000))).await
}

async fn refuse(plan: &str, text: String) -> Result<()> {
    let lab = Lab::new()?;
    let report = |way: &str, start: Instant, peak: f64| {
        let took = millis(start.elapsed());
        println!("{}", json!({ "plan": plan, "in": way, "refused_ms": took, "peak_mib": peak }));
    };

    let file = lab.path().join("plan.yaml");
    std::fs::write(&file, &text)?;
    let start = Instant::now();
    let mut validate = lab.retake()?;
    validate.arg("validate").arg(file).stderr(Stdio::null());
    let (mut process, mut peak) = (Process(validate.spawn()?), 0.0);
    until("the refusal", async || process.memory("VmHWM").map(|mib| peak = mib).is_err()).await?;
    ensure!(process.0.wait()?.code() == Some(2), "{plan} was not refused as bad input");
    report("a file", start, peak);

    let server = lab.serve(&["--slots", "0"])?;
    let mut client = lab.client().await?;
    let request = SubmitRunRequest { source: Some(Source::PlanText(text)), ..Default::default() };
    let start = Instant::now();
    client.submit_run(request).await.err().with_context(|| format!("{plan} was accepted"))?;
    report("a call", start, server.memory("VmHWM")?);
    Ok(())
}
