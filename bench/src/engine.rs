//! Stories through the public API, the scheduler, the store and the Work stream.

use anyhow::{Context, Result};
use retake_rpc::RunClient;
use retake_testkit::Postgres;
use serde_json::json;

use crate::lab::{Lab, Process, millis, round};
use crate::load::{PHASES, stories};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// One process on SQLite
    Sqlite,
    /// Separate processes on PostgreSQL
    Postgres,
    /// The same with two schedulers, each with an executor and half of the clients
    TwoSchedulers,
}

pub async fn measure(part: Part) -> Result<()> {
    let lab = Lab::new()?;
    if part == Part::Sqlite {
        let server = lab.serve(&["--slots", "0"])?;
        let _executor = lab.stand_in(&lab, &[]).await?;
        return report("sqlite", &[lab.client().await?], &[server]).await;
    }

    let postgres =
        Postgres::start().context("this benchmark needs PostgreSQL's server programs")?;
    postgres.make_durable();
    let store = lab.serve(&["store", "--database-url", &postgres.create_database()])?;
    let mut servers = vec![store, lab.serve(&["scheduler"])?, lab.serve(&["recovery"])?];
    let _executor = lab.stand_in(&lab, &[]).await?;
    if part == Part::Postgres {
        return report("postgres", &[lab.client().await?], &servers).await;
    }

    let second = Lab::new()?;
    servers.push(second.serve(&["scheduler", "--store", &lab.socket("store").to_string()])?);
    let _second_executor = second.stand_in(&lab, &[]).await?;
    report("two-schedulers", &[lab.client().await?, second.client().await?], &servers).await
}

async fn report(setup: &str, clients: &[RunClient], servers: &[Process]) -> Result<()> {
    let cpu = || servers.iter().map(Process::cpu).sum::<Result<std::time::Duration>>();
    stories(clients, 500, 64).await?;
    for (count, in_flight) in [(200, 1), (3_000, 64)] {
        let before = cpu()?;
        let timing = stories(clients, count, in_flight).await?;
        let spent = cpu()?.saturating_sub(before);
        let line = json!({
            "setup": setup,
            "stories": count,
            "in_flight": in_flight,
            "phases_per_s": timing.phases_per_s(),
            "story_p50_ms": millis(timing.median),
            "server_cpu_us_per_phase": spent.as_micros() as usize / (count * PHASES),
        });
        println!("{line}");
    }
    let peak = servers.iter().map(|server| server.memory("VmHWM")).sum::<Result<f64>>()?;
    println!("{}", json!({ "setup": setup, "server_peak_mib": round(peak) }));
    Ok(())
}
