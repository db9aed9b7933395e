//! What it costs to refuse a plan that is far past a limit.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use retake_proto::v1::SubmitRunRequest;
use retake_proto::v1::submit_run_request::Source;
use retake_rpc::Channel;
use serde_json::json;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use crate::lab::{Lab, Process, millis, until};

const DEPTH: usize = 100_000;

pub async fn measure() -> Result<()> {
    let level = |i: usize| format!("x-{i}: &a{i} [{}]\n", format!("*a{},", i - 1).repeat(10));
    let list = format!("[{}],", "a,".repeat(1_000));
    let texts = [
        ("alias bomb", format!("x-0: &a0 []\n{}", (1..30).map(level).collect::<String>())),
        ("100,000 deep", "{tasks: [".repeat(DEPTH)),
        ("1 GiB", "# comment\n".repeat((1 << 30) / 10)),
        ("30 MB of tiny values", format!("x-values: [{}]", list.repeat(15_000))),
    ];
    for (name, text) in texts {
        in_a_file(name, &text).await?;
        let source = Some(Source::PlanText(text));
        in_a_call(name, SubmitRunRequest { source, ..Default::default() }.encode_to_vec()).await?;
    }
    in_a_call("100,000 deep, as a message", deep_request()).await
}

async fn in_a_file(name: &str, text: &str) -> Result<()> {
    let lab = Lab::new()?;
    let file = lab.path().join("plan.yaml");
    std::fs::write(&file, text)?;
    let start = Instant::now();
    let validate = lab.retake()?.arg("validate").arg(file).stderr(Stdio::null()).spawn()?;
    let (mut process, mut peak) = (Process(validate), 0.0);
    until("the refusal", async || process.memory("VmHWM").map(|mib| peak = mib).is_err()).await?;
    let took = millis(start.elapsed());
    ensure!(process.0.wait()?.code() == Some(2), "{name} was not refused as bad input");
    println!("{}", json!({ "plan": name, "in": "a file", "refused_ms": took, "peak_mib": peak }));
    Ok(())
}

/// The request is encoded beforehand, since a client needs longer for that than the server to refuse it.
async fn in_a_call(name: &str, message: Vec<u8>) -> Result<()> {
    let lab = Lab::new()?;
    let server = lab.serve(&["--slots", "0"])?;
    lab.client().await?;
    let length = u32::try_from(message.len())?.to_be_bytes();
    let frame = prost::bytes::Bytes::from([&[0][..], &length, &message].concat());
    let request = http::Request::post("/retake.v1.RunService/SubmitRun")
        .header("content-type", "application/grpc")
        .body(Body::new(http_body_util::Full::new(frame.clone())))?;

    let start = Instant::now();
    let reply = Channel::connect(&lab.socket("scheduler"), None).oneshot(request).await;
    let took = millis(start.elapsed());
    let status = Status::from_header_map(reply.map_err(|error| anyhow!(error))?.headers());
    let line = json!({
        "plan": name,
        "in": "a call",
        "code": format!("{:?}", status.with_context(|| format!("{name} was accepted"))?.code()),
        "refused_ms": took,
        "peak_mib": server.memory("VmHWM")?,
    });
    println!("{line}");
    Ok(())
}

/// A `SubmitRunRequest` whose tasks nest so deep that no encoder that recurses could write it.
fn deep_request() -> Vec<u8> {
    // From the inside out: `tasks` and `root` have the number 8, and `plan` has 1.
    let mut reversed = Vec::new();
    for field in std::iter::repeat_n(8, DEPTH).chain([1]) {
        let mut head = Vec::new();
        encode_key(field, WireType::LengthDelimited, &mut head);
        encode_varint(reversed.len() as u64, &mut head);
        reversed.extend(head.iter().rev());
    }
    reversed.into_iter().rev().collect()
}
