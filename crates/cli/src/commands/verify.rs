//! `verify`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use retake_proto::v1::{ListRunsRequest, VerifyRunRequest, VerifyRunResponse};
use retake_rpc::RunClient;

use crate::api::Api;
use crate::context::Context;
use crate::exit::{Exit, if_found};
use crate::output;
use crate::view::line::{Line, Tone};
use crate::view::words::count;

#[derive(Debug, Args)]
pub struct VerifyArgs {
    /// A run's id, the start of one, or `last` [default: every run]
    run: Option<String>,
}

pub async fn verify(context: &Context, args: VerifyArgs) -> Result<Exit> {
    let api = context.api()?;
    let results = match &args.run {
        Some(name) => BTreeMap::from([(name.clone(), one(&api, name).await?)]),
        None => every(&api).await?,
    };
    let violations: usize = results.values().map(|result| result.violations.len()).sum();
    match (context.json, args.run) {
        (true, Some(name)) => output::json(&results.get(&name))?,
        (true, None) => output::json(&results)?,
        (false, _) => output::print(describe(&results, violations))?,
    }
    Ok(Exit::success_if(violations == 0))
}

async fn one(api: &Api, run: &str) -> Result<VerifyRunResponse> {
    api.call(VerifyRunRequest { run_id: run.into() }, RunClient::verify_run).await
}

async fn every(api: &Api) -> Result<BTreeMap<String, VerifyRunResponse>> {
    let mut results = BTreeMap::new();
    for run in api.runs(ListRunsRequest::default(), usize::MAX).await? {
        let result = match if_found(one(api, &run.id).await) {
            Ok(Some(result)) => result,
            // It was deleted in the meantime.
            Ok(None) => continue,
            Err(error) if Exit::of(&error) == Exit::Unreachable => return Err(error),
            // One run that cannot be read must not hide the state of the others.
            Err(error) => VerifyRunResponse { version: 0, violations: vec![error.to_string()] },
        };
        results.insert(run.id, result);
    }
    Ok(results)
}

fn describe(results: &BTreeMap<String, VerifyRunResponse>, violations: usize) -> Vec<Line> {
    let found = results.iter().flat_map(|(run, result)| {
        result.violations.iter().map(move |it| Line::of(Tone::Bad, format!("{run}: ")).plain(it))
    });
    let events = count(results.values().map(|result| result.version).sum::<u64>(), "event");
    let total =
        Line::of(Tone::Plain, format!("Replayed {events} of {}: ", count(results.len(), "run")));
    let total = match violations {
        0 => total.with(Tone::Good, "no violations"),
        _ => total.with(Tone::Bad, count(violations, "violation")),
    };
    found.chain([total]).collect()
}
