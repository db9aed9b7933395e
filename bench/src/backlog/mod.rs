//! A repository's commits, replayed as sibling tasks under `standard` with its own setup and check.

mod builder;
mod history;
mod needs;
mod probe;
#[cfg(test)]
mod tests;
mod weave;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use retake_core::plan::{Settings, parse_defaults};
use serde_json::{Map, Value, json};

pub use self::builder::Builder;
use self::history::History;
use self::needs::Needs;
use self::probe::Probe;
use crate::figures::{self, Column};
use crate::git::Git;
use crate::lab::{Lab, median, round};
use crate::trial::{Outcome, Programs, Trial, agent_job_floor, quote};

const FLOORS: &str = "\
The floors are the cost with no conflict, and with one landing for all the tasks:
  agent jobs  a build and four evaluators for each task, and the root's four evaluators
  check runs  one for each task, and one for the merged result unless a task needs all the others
  setups      one for each build and each check run, if each has a new checkout. Warm ones can do with fewer
  seconds     those setups and checks at their median times without Retake: along the longest chain
              of needs, or spread over the slots if that takes longer. It supposes a core for each slot
A real conflict is a task that conflicted, however often. It justifies one resolution and one review.";

#[derive(clap::Args)]
pub struct Backlog {
    /// The repository's path or URL. It is only read
    repo: OsString,
    /// The commits, as FROM..TO. First parents are followed, so a merge is one task
    range: String,
    /// The shell command that prepares a checkout
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The shell command that every commit of the range passes
    #[arg(long, value_name = "COMMAND", required_unless_present = "defaults")]
    check: Option<String>,
    /// A .retake.yaml to take `setup`, `setup_inputs`, `checks` and `format` from
    #[arg(long, value_name = "FILE", conflicts_with_all = ["setup", "check"])]
    defaults: Option<PathBuf>,
    /// Measure the first program once more, with the checkouts that it has left
    #[arg(long)]
    again: bool,
    /// Measure the first program inside a sandbox too
    #[arg(long)]
    sandbox: bool,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    #[command(flatten)]
    programs: Programs,
}

impl Backlog {
    pub async fn measure(mut self) -> Result<()> {
        let newer_settings = self.take_defaults()?;
        let check = self.check.as_deref().unwrap_or_default();
        let programs = self.programs.paths()?;
        let lab = Lab::new()?;
        let history =
            History::read(Git::mirror(&self.repo, &lab.path().join("repo.git"))?, &self.range)?;
        let weaves = history.weaves(&(0..history.commits.len()).collect())?;

        eprintln!(
            "Checking each of {} commits with only those that it needs",
            history.commits.len()
        );
        let mut needs = Needs::to_apply(&history, &weaves);
        let mut probe = Probe::new(&history, &weaves, self.setup.as_deref(), check);
        let mut tasks = Vec::new();
        for (index, commit) in history.commits.iter().enumerate() {
            let added = needs.add_to_pass(index, |commits| probe.failure(commits));
            added.with_context(|| format!("cannot replay commit {}", commit.key))?;
            let key = |&earlier: &usize| &history.commits[earlier].key;
            let reasons: serde_json::Map<_, _> = needs.0[index]
                .iter()
                .map(|(earlier, why)| (key(earlier).clone(), json!(why)))
                .collect();
            println!(
                "{}",
                json!({ "commit": commit.key, "subject": commit.subject, "needs": reasons })
            );
            tasks.push(json!({
                "key": commit.key,
                "title": commit.title(),
                "prompt": format!("Make this change: {}", commit.subject),
                "needs": needs.0[index].keys().map(key).collect::<Vec<_>>(),
            }));
        }

        let wide_resolutions = lab.path().join("wide-resolutions");
        let builder = format!(
            "exec {} builder {} {}..{} {}",
            quote(&std::env::current_exe()?),
            quote(&history.git.0),
            history.base,
            history.end,
            quote(&wide_resolutions),
        );
        let mut confined = newer_settings.clone();
        let read = [&std::env::current_exe()?, &history.git.0];
        confined.insert("sandbox".into(), json!({ "read": read, "write": [&wide_resolutions] }));
        let mut trial = Trial {
            repo: &history.git.0,
            base: &history.base,
            tasks,
            review: "standard",
            builder: &builder,
            setup: self.setup.as_deref(),
            check: Some(check),
            newer_settings: Map::new(),
            slots: self.slots,
        };
        let mut columns = vec![self.floors(&needs, probe)];
        let plain = programs.iter().map(|program| (program, "", &newer_settings));
        let sandboxed = self.sandbox.then_some((&programs[0], ", sandboxed", &confined));
        for (program, how, settings) in plain.chain(sandboxed) {
            trial.newer_settings = settings.clone();
            let runs = if self.again && *program == programs[0] { 2 } else { 1 };
            let data = Lab::new()?;
            for remark in &["", ", again"][..runs] {
                std::fs::write(&wide_resolutions, "")?;
                let outcome = trial.run_in(&data, program).await?;
                let wide = std::fs::read_to_string(&wide_resolutions)?.lines().count();
                let figures = figures_of(&outcome, wide, &history)?;
                columns
                    .push(Column { name: format!("{}{how}{remark}", program.display()), figures });
            }
        }
        figures::print("backlog", &columns);
        eprintln!("{FLOORS}");
        Ok(())
    }

    /// Takes `setup` and the checks, as one, from `--defaults`, and gives the rest.
    fn take_defaults(&mut self) -> Result<Map<String, Value>> {
        let Some(file) = &self.defaults else { return Ok(Map::new()) };
        let text =
            std::fs::read_to_string(file).with_context(|| format!("cannot read {file:?}"))?;
        let settings = Settings::default().with(&parse_defaults(&text)?.overrides);
        let checks: Vec<_> = settings.checks.iter().map(|it| format!("({})", it.command)).collect();
        self.check = Some(checks.join(" && "));
        self.setup = Some(settings.setup.to_string()).filter(|setup| !setup.is_empty());
        let lists = [("setup_inputs", &settings.setup_inputs), ("format", &settings.format)];
        Ok(lists.into_iter().map(|(name, list)| (name.into(), json!(**list))).collect())
    }

    fn floors(&self, needs: &Needs, probe: Probe) -> Column {
        let tasks = needs.0.len();
        let merged = usize::from(needs.closure(tasks.checked_sub(1)).len() < tasks);
        let [setup, check] =
            [probe.setup_times, probe.check_times].map(|times| median(times).as_secs_f64());
        let building = (needs.longest_chain() as f64).max(tasks as f64 / f64::from(self.slots));
        let seconds = building * (2.0 * setup + check) + merged as f64 * (setup + check);
        let figures = vec![
            ("tasks_landed", json!(tasks)),
            ("agent_jobs", json!(agent_job_floor(tasks))),
            ("setups", json!(if self.setup.is_some() { 2 * tasks + merged } else { 0 })),
            ("check_runs", json!(tasks + merged)),
            ("seconds", json!(round(seconds))),
            ("one_setup_seconds", json!(round(setup))),
            ("one_check_seconds", json!(round(check))),
        ];
        Column { name: "floor".into(), figures }
    }
}

fn figures_of(
    outcome: &Outcome,
    wide_resolutions: usize,
    history: &History,
) -> Result<Vec<(&'static str, Value)>> {
    let diff = |branch| history.git.text(&["diff-tree", "-r", "--name-only", branch, &history.end]);
    let diff = outcome.branch().map(diff).transpose()?;
    let differing = diff.as_ref().map(|names| names.lines().collect::<Vec<_>>());
    let all_landed = outcome.branch().is_some() && outcome.landed() == history.commits.len();
    let mut figures = vec![
        ("all_landed", json!(all_landed)),
        ("tasks_landed", json!(outcome.landed())),
        ("tree_equals_end_of_range", json!(differing.as_ref().map(Vec::is_empty))),
        ("files_that_differ", json!(differing)),
    ];
    figures.extend(outcome.agent_figures());
    figures.extend([
        ("resolutions_beyond_the_markers", json!(wide_resolutions)),
        ("warnings", json!(outcome.warnings())),
        ("setups", json!(outcome.starts_of("setup"))),
        ("check_runs", json!(outcome.starts_of("check"))),
        ("seconds", json!(outcome.seconds())),
    ]);
    Ok(figures)
}
