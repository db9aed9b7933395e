//! How long `retake stats` takes over many runs, each with a builder and four evaluators to count.

use anyhow::{Context, Result, ensure};
use retake_proto::v1::GetStatsResponse;
use serde_json::json;

use crate::lab::{Lab, median_of, millis};
use crate::load::{PHASES, many, story};

pub async fn measure(runs: usize) -> Result<()> {
    let lab = Lab::new()?;
    let _server = lab.serve(&["--slots", "0"])?;
    let _executor = lab.stand_in(&lab, &[]).await?;
    let mut plan = story()?;
    plan.labels.insert("team".into(), "search".into());
    many(&[lab.client().await?], (&plan, PHASES), runs, 64).await?;

    for filter in [&[][..], &["--since=30d"], &["--label=team=search"]] {
        let stats = async || {
            let printed = lab.run(&[&["stats", "--json"], filter].concat())?;
            let reply: GetStatsResponse = serde_json::from_str(&printed)?;
            let landed = reply.stats.and_then(|it| it.agents.first().map(|agent| agent.landed));
            ensure!(landed.context("no agent was counted")? == runs as u64, "wrong: {printed}");
            Ok(())
        };
        let time = median_of(5, stats).await?;
        println!("{}", json!({ "runs": runs, "filter": filter, "stats_ms": millis(time) }));
    }
    Ok(())
}
