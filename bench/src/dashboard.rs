//! How long the dashboard takes to open what is large, in headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use retake_proto::v1::{AppendOutputRequest, JobKey, LogStream};
use retake_rpc::Channel;
use retake_testkit::Browser;
use serde_json::{Value, json};

use crate::lab::{Lab, Process, until};
use crate::load::{complete, plan, submit};

/// With their root, 10,000 tasks: 99 roll-ups of 100.
const GROUPS: usize = 99;
const LEAVES: usize = 100;
const LOG_BYTES: u64 = 30_000_000;

pub async fn measure() -> Result<()> {
    let browser = Browser::find().with_context(|| format!("this needs {}", Browser::NEEDS))?;
    tree(&browser).await?;
    log(&browser).await
}

async fn tree(browser: &Browser) -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(&["--slots", "0"])?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let leaf = |index| json!({ "key": format!("t{index}"), "prompt": format!("Do part {index}.") });
    let leaves: Vec<_> = (0..LEAVES).map(leaf).collect();
    let group = |index| json!({ "key": format!("g{index}"), "tasks": leaves });
    let groups: Value = (0..GROUPS).map(group).collect();
    let run = complete(&mut lab.client().await?, plan(&format!("tasks: {groups}"))?).await?;
    let tasks = run.progress.unwrap_or_default().tasks;
    for view in ["tree", "timeline"] {
        let sights = json!({ "first_rows_ms": ".position", "all_ms": ".tasks[aria-busy=false]" });
        let times = open(browser, &lab, &format!("/runs/{}?view={view}", run.id), &sights)?;
        println!("{}", json!({ "open": view, "tasks": tasks, "times": times }));
    }
    Ok(())
}

/// A supervisor keeps less than this of one job, so the log is sent as an executor would send it.
async fn log(browser: &Browser) -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(&["--slots", "0"])?;
    let _executor = lab.stand_in(&lab, &["--hold"]).await?;
    let run = submit(&mut lab.client().await?, plan("prompt: Talk.")?).await?;
    let mut scheduler = Channel::connect(&lab.socket("scheduler"), None).work();
    let mut output = AppendOutputRequest {
        job: Some(JobKey::new(&run, 1)),
        stream: LogStream::Output.into(),
        offset: 0,
        data: "test parser::reads_a_list_with_trailing_commas ... ok\n".repeat(4_000).into(),
    };
    let is_taken = async || scheduler.append_output(output.clone()).await.is_ok();
    until("the job to start", is_taken).await?;
    while output.offset < LOG_BYTES {
        output.offset = scheduler.append_output(output.clone()).await?.into_inner().size;
    }
    let sights = json!({ "last_lines_ms": ".terminal" });
    let times = open(browser, &lab, &format!("/runs/{run}?tab=log"), &sights)?;
    println!("{}", json!({ "open": "log", "bytes": output.offset, "times": times }));
    Ok(())
}

/// The median times from opening `link` until each of the selectors in `sights` is painted.
fn open(browser: &Browser, lab: &Lab, link: &str, sights: &Value) -> Result<Value> {
    let mut ui = lab.retake()?;
    ui.args(["ui", "--listen=127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = ui.spawn()?;
    let (printed, _ui) = (child.stdout.take(), Process(child));
    let address = printed.and_then(|it| BufReader::new(it).lines().next());
    let address = address.context("`retake ui` printed no address")??;
    let mut script = browser.script("measure", Command::new);
    let output = script.args([&address, link, &sights.to_string()]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
