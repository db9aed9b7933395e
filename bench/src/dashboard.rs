//! How long the dashboard takes to open what is large, in headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use retake_proto::v1::{
    AppendOutputRequest, JobKey, ListChangedFilesRequest, ListRunsRequest, LogStream,
};
use retake_rpc::Channel;
use retake_testkit::{Browser, Repo};
use serde_json::{Value, json};

use crate::lab::{Lab, Process, median_of, millis, until};
use crate::load::{complete, many, plan, submit};

/// With their root, 10,000 tasks: 99 roll-ups of 100.
const GROUPS: usize = 99;
const LEAVES: usize = 100;
const LOG_BYTES: u64 = 30_000_000;

const FILES: usize = 1_000;
const LOCK_LINES: usize = 130_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// A run of 10,000 tasks
    Tree,
    /// A log of 30 MB
    Log,
    /// A change of 1,000 files, one of them a lock file of 130,000 lines
    Change,
    /// A search of many runs
    Search,
}

pub async fn measure(part: Part, runs: usize) -> Result<()> {
    let browser = Browser::find().with_context(|| format!("this needs {}", Browser::NEEDS))?;
    match part {
        Part::Tree => tree(&browser).await,
        Part::Log => log(&browser).await,
        Part::Change => change(&browser).await,
        Part::Search => search(&browser, runs).await,
    }
}

async fn change(browser: &Browser) -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(&[])?;
    let repo = Repo::new(lab.path().join("repo"));
    let script = format!(
        "seq -f 'checksum = \"%060g\"' {LOCK_LINES} >Cargo.lock; mkdir src
         for n in $(seq 2 {FILES}); do seq -f \"let x$n = %g;\" 30 >src/file$n.rs; done"
    );
    let agents = json!({ "script": { "command": script } });
    let text =
        json!({ "repo": repo.path(), "prompt": "Write.", "agent": "script", "agents": agents });
    let mut client = lab.client().await?;
    let run = complete(&mut client, (&retake_core::plan::parse(&text.to_string())?).into()).await?;
    let request = ListChangedFilesRequest { run_id: run.id.clone(), ..Default::default() };
    let call = median_of(7, async || {
        let files = client.list_changed_files(request.clone()).await?.into_inner().files;
        ensure!(files.len() == FILES, "{} files were listed", files.len());
        Ok(())
    });
    let call = millis(call.await?);
    let sights =
        json!({ "list_ms": format!(".index > :nth-child({FILES})"), "first_lines_ms": ".line" });
    let times = open(browser, &lab, &format!("/runs/{}?tab=changes", run.id), &sights)?;
    println!("{}", json!({ "open": "change", "files": FILES, "call_ms": call, "times": times }));
    Ok(())
}

/// The oldest run alone matches, so that every other is looked through.
async fn search(browser: &Browser, runs: usize) -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(&["--slots", "0"])?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let mut client = lab.client().await?;
    let titled = |title, week| plan(&format!("prompt: {title}\nlabels: {{sprint: week {week}}}"));
    complete(&mut client, titled("Find the needle", 42)?).await?;
    let usual = titled("Add a --json flag to the commands that print a table", 41)?;
    many(&[client.clone()], (&usual, 1), runs.saturating_sub(1), 64).await?;
    for words in ["needle", "\"sprint=week 42\"", "the week needle", "json"] {
        let request = ListRunsRequest { search: words.into(), ..Default::default() };
        let found = client.list_runs(request.clone()).await?.into_inner().runs.len();
        let call = median_of(7, async || Ok(client.list_runs(request.clone()).await?)).await?;
        let call = millis(call);
        println!("{}", json!({ "search": words, "runs": runs, "found": found, "call_ms": call }));
    }
    let times = open(browser, &lab, "/?q=needle", &json!({ "found_ms": ".rows .run-row" }))?;
    println!("{}", json!({ "open": "search", "runs": runs, "times": times }));
    Ok(())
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
