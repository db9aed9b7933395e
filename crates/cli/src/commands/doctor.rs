//! `doctor`.

use std::time::Duration;

use anyhow::{Context as _, Result};
use retake_core::plan::{Agent, Isolation};
use retake_home::Home;
use retake_sandbox::Machine;
use serde::Serialize;

use crate::api::{Api, random_id};
use crate::context::Context;
use crate::exit::Exit;
use crate::view::line::{Line, Tone};
use crate::view::table::Table;
use crate::view::words::count;
use crate::{full_disk, output, programs};

const OLDEST_GIT: (u32, u32) = (2, 39);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    /// Something that only some plans need.
    Absent,
    Problem,
}

#[derive(Debug, Serialize)]
struct Check {
    name: &'static str,
    health: Health,
    detail: String,
}

impl Check {
    fn of(name: &'static str, result: &Result<String>) -> Self {
        match result {
            Ok(detail) => Self { name, health: Health::Ok, detail: detail.clone() },
            Err(error) => Self { name, health: Health::Problem, detail: format!("{error:#}") },
        }
    }

    fn optional(name: &'static str, program: &str, needed_by: &str) -> Self {
        let (health, detail) = match programs::find(program) {
            Some(path) => (Health::Ok, path.display().to_string()),
            None => (Health::Absent, format!("not on PATH; only {needed_by} need it")),
        };
        Self { name, health, detail }
    }
}

pub async fn doctor(context: &Context) -> Result<Exit> {
    let mut checks = vec![
        Check::of("git", &git(programs::git_says(&["--version"]))),
        Check::optional("git-lfs", "git-lfs", "repositories with LFS files"),
        Check::of("data directory", &data_dir(context)),
        sandbox(),
    ];
    if context.is_local().unwrap_or(false) && context.data_dir().is_ok() {
        checks.push(Check::of("pool", &pool(context)));
    }
    let api = context.api();
    let server = match api {
        Ok(api) => api.greet().await.map(|()| api),
        Err(error) => Err(error),
    };
    let failure = server.as_ref().err().map(Exit::of);
    match server {
        Ok(api) => checks.extend([
            Check::of("server", &Ok(api.address().to_string())),
            Check::of("executors", &executors(context, &api).await),
        ]),
        Err(error) => checks.push(Check::of("server", &Err(error))),
    }
    checks.extend(Agent::built_in_names().filter_map(|name| {
        Some(Check::optional(name, &Agent::built_in(name)?.program, "tasks for this agent"))
    }));
    if context.json {
        output::json_list("checks", &checks)?;
    } else {
        output::print(table(&checks))?;
    }
    Ok(failure.unwrap_or(Exit::success_if(checks.iter().all(|it| it.health != Health::Problem))))
}

fn git(said: Option<String>) -> Result<String> {
    let advice = format!("install git {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1);
    let said = said.with_context(|| format!("not on PATH; {advice}"))?;
    let version = said.trim_start_matches("git version ");
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    let is_recent = numbers.next().zip(numbers.next()).is_some_and(|found| found >= OLDEST_GIT);
    anyhow::ensure!(is_recent, "{version} is too old; {advice}");
    Ok(version.to_owned())
}

fn sandbox() -> Check {
    let machine = Machine::examine(true);
    let health = if machine.isolation() == Isolation::None { Health::Absent } else { Health::Ok };
    Check { name: "sandbox", health, detail: machine.to_string() }
}

fn data_dir(context: &Context) -> Result<String> {
    let dir = context.data_dir()?;
    let probe = dir.path().join(format!("probe-{}", random_id()));
    let written = std::fs::write(&probe, "Can this be written?");
    written
        .and(std::fs::remove_file(&probe))
        .with_context(|| format!("cannot write in {}", dir.path().display()))?;
    Ok(dir.path().display().to_string())
}

fn pool(context: &Context) -> Result<String> {
    let pool = Home::new(context.data_dir()?.executor())?.pool();
    let waiting = super::tidy::warm_checkouts(pool.size(Duration::ZERO)?);
    Ok(format!("{waiting}, of at most {} MiB", pool.limit() >> 20))
}

async fn executors(context: &Context, api: &Api) -> Result<String> {
    if let Some(full) = full_disk::explain(context, api) {
        anyhow::bail!(full);
    }
    let mut executors = api.fleet().await?.executors;
    executors.retain(|executor| executor.live && !executor.draining && executor.slots > 0);
    anyhow::ensure!(
        !executors.is_empty(),
        "none takes jobs; start one with `retake serve executor`"
    );
    let slots: u64 = executors.iter().map(|executor| u64::from(executor.slots)).sum();
    Ok(format!("{} live, with {}", executors.len(), count(slots, "slot")))
}

fn table(checks: &[Check]) -> Vec<Line> {
    let mut table = Table::default();
    for Check { name, health, detail } in checks {
        let (tone, mark) = match health {
            Health::Ok => (Tone::Good, "✓ "),
            Health::Absent => (Tone::Faint, "– "),
            Health::Problem => (Tone::Bad, "✗ "),
        };
        table.row([Line::of(tone, mark).plain(name), Line::of(Tone::Plain, detail)]);
    }
    table.lines()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_must_be_there_and_recent() {
        let check = |said: &str| git(Some(format!("git version {said}"))).is_ok();
        assert!(check("2.39.5 (Apple Git-154)") && check("2.100.0") && check("3.0.0"));
        assert!(!check("2.9.5") && !check("unknown") && git(None).is_err());
    }
}
