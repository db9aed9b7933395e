//! One run of sibling tasks through a `retake` program, and what it cost. The agents, the setup and
//! the check each note their own starts in a file, so that no count rests on Retake's word.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::git::output;
use crate::lab::{Lab, Process, built_retake, round};

/// How many evaluators the review `standard` has.
const EVALUATORS: usize = 4;
/// A conflict may cost one resolution and one review of it.
const JOBS_FOR_A_CONFLICT: usize = 2;

#[derive(clap::Args)]
pub struct Programs {
    /// The `retake` program to measure [default: the one built with this benchmark]
    #[arg(long, value_name = "PROGRAM")]
    retake: Option<PathBuf>,
    /// Another `retake` program, to measure after it
    #[arg(long, value_name = "PROGRAM")]
    beside: Option<PathBuf>,
}

impl Programs {
    /// Their absolute paths, once each has shown that it runs.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        let first = self.retake.clone().map_or_else(built_retake, Ok)?;
        let working = |path: &PathBuf| {
            let path = std::path::absolute(path)?;
            output(Command::new(&path).arg("--version"))?;
            Ok(path)
        };
        [&first].into_iter().chain(&self.beside).map(working).collect()
    }
}

/// A plan whose builders are a shell command, and whose reviewers approve with no finding.
pub struct Trial<'a> {
    pub repo: &'a Path,
    pub base: &'a str,
    pub tasks: Vec<Value>,
    pub review: &'a str,
    pub builder: &'a str,
    pub setup: Option<&'a str>,
    pub check: Option<&'a str>,
    /// Settings that the first release does not know, and so goes without.
    pub newer_settings: Map<String, Value>,
    pub slots: u16,
}

impl Trial<'_> {
    /// Runs the plan to its end on a fresh server. A run that fails is an outcome too.
    pub async fn run(&self, program: &Path) -> Result<Outcome> {
        self.run_in(&Lab::new()?, program).await
    }

    /// The same with the data directory of `lab`, which may have seen a run before.
    pub async fn run_in(&self, lab: &Lab, program: &Path) -> Result<Outcome> {
        // Outside the data directory, which no sandbox opens. The path is part of `setup`, so it must
        // be the same in the lab's next run, or no checkout would count as set up.
        let record = tempfile::TempPath::try_from_path(lab.path().with_added_extension("starts"))?;
        std::fs::write(&record, "")?;
        eprintln!("Running {} tasks with {}", self.tasks.len(), program.display());
        let (plan, starts) = (lab.path().join("plan.json"), &*record);
        let mut settings = self.plan(starts);
        if output(Command::new(program).args(["help", "init"])).is_ok() {
            self.newer_settings.iter().for_each(|(name, value)| settings[name] = value.clone());
        }
        if let Some(Value::Array(writable)) = settings.pointer_mut("/sandbox/write") {
            writable.push(json!(starts));
        }
        std::fs::write(&plan, settings.to_string())?;
        let retake = |args: &[&str]| {
            let mut command = with_users_environment(program);
            command.env("RETAKE_DATA_DIR", lab.path()).env("RETAKE_LOG", "error");
            command.current_dir(lab.path()).args(args);
            command
        };
        let _server = Process(retake(&["serve", "--slots", &self.slots.to_string()]).spawn()?);
        lab.client().await?;

        let start = Instant::now();
        let ended = retake(&["run", "--json"]).arg(plan).output()?;
        let time = start.elapsed();
        let run = serde_json::from_slice(&ended.stdout).with_context(|| {
            format!("the run did not start: {}", String::from_utf8_lossy(&ended.stderr))
        })?;
        if !ended.status.success() {
            eprintln!("{}", String::from_utf8_lossy(&retake(&["status", "last"]).output()?.stdout));
        }
        Ok(Outcome { run, starts: std::fs::read_to_string(starts)?, time })
    }

    fn plan(&self, starts: &Path) -> Value {
        let noted = |what, command: &str| format!("echo {what} >> {}\n{command}", quote(starts));
        let agent = format!(
            "[ \"$RETAKE_PHASE\" = build ] || exec retake report verdict approve\n{}",
            self.builder
        );
        json!({
            "title": "Land every task",
            "repo": self.repo,
            "base": self.base,
            "author": { "name": "Benchmark", "email": "benchmark@example.com" },
            "agent": "script",
            "agents": { "script": { "command": noted("\"$RETAKE_PHASE $RETAKE_TASK\"", &agent) } },
            "review": self.review,
            "setup": self.setup.map(|setup| noted("setup", setup)),
            "checks": self.check.map(|check| noted("check", check)),
            "tasks": self.tasks,
        })
    }
}

/// A command that keeps the user's environment, which a real setup needs, but not their settings
/// for Retake, which could name another server.
pub fn with_users_environment(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"RETAKE_") {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

/// A path as one word of a shell command.
pub fn quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// Under `standard`: a build and the evaluators for each task, and the evaluators of the root.
pub fn agent_job_floor(tasks: usize) -> usize {
    tasks * (1 + EVALUATORS) + EVALUATORS
}

pub struct Outcome {
    /// What `retake run --json` printed.
    run: Value,
    /// A line for each start: `setup`, `check`, or an agent's phase and task.
    starts: String,
    time: Duration,
}

impl Outcome {
    /// The branch with the result, if the run completed.
    pub fn branch(&self) -> Option<&str> {
        self.run["branch"].as_str().filter(|_| self.run["state"] == "RUN_STATE_COMPLETED")
    }

    pub fn seconds(&self) -> f64 {
        round(self.time.as_secs_f64())
    }

    /// How often `setup`, `check` or an agent in the phase of that name was started.
    pub fn starts_of(&self, what: &str) -> usize {
        self.starts.lines().filter(|line| line.split(' ').next() == Some(what)).count()
    }

    pub fn landed(&self) -> usize {
        self.attempts().filter(|task| task["state"] == "TASK_STATE_COMPLETED").count()
    }

    /// Each warning of any attempt, with its task and its paths.
    pub fn warnings(&self) -> Vec<Value> {
        let tasks = self.run["tasks"].as_array().into_iter().flatten();
        let of_task = |task: &Value| -> Vec<_> {
            let warnings = task["warnings"].as_array().into_iter().flatten();
            warnings.map(|it| json!([task["path"], it["kind"], it["paths"]])).collect()
        };
        tasks.flat_map(of_task).collect()
    }

    /// Every attempt at every task but the root.
    fn attempts(&self) -> impl Iterator<Item = &Value> {
        self.run["tasks"].as_array().into_iter().flatten().filter(|task| task["path"] != ".")
    }

    /// The agent jobs of a run under `standard`, against what its conflicts justify. A task has one
    /// real conflict at most: if it conflicts again, that comes from the order in which Retake worked.
    pub fn agent_figures(&self) -> Vec<(&'static str, Value)> {
        let conflicts: Vec<_> = self
            .attempts()
            .filter(|task| task["rejection"]["cause"] == "REJECTION_CAUSE_CONFLICT")
            .filter_map(|task| task["path"].as_str())
            .collect();
        let conflicted: BTreeSet<_> = conflicts.iter().copied().collect();
        let mut jobs = BTreeMap::<&str, usize>::new();
        for (_phase, task) in self.starts.lines().filter_map(|line| line.split_once(' ')) {
            *jobs.entry(task).or_default() += 1;
        }
        // Task by task, so that one which stopped early does not hide what another wasted.
        let allowed = |task| match task {
            "." => EVALUATORS,
            _ if conflicted.contains(task) => 1 + EVALUATORS + JOBS_FOR_A_CONFLICT,
            _ => 1 + EVALUATORS,
        };
        let excess: usize =
            jobs.iter().map(|(task, jobs)| jobs.saturating_sub(allowed(task))).sum();
        vec![
            ("agent_jobs", json!(jobs.values().sum::<usize>())),
            ("builds", json!(self.starts_of("build"))),
            ("evaluations", json!(self.starts_of("evaluate"))),
            ("arbitrations", json!(self.starts_of("arbitrate"))),
            ("real_conflicts", json!(conflicted.len())),
            ("repeated_conflicts", json!(conflicts.len() - conflicted.len())),
            ("jobs_above_floor_and_2_per_real_conflict", json!(excess)),
            ("no_agent_job_wasted", json!(excess == 0)),
        ]
    }
}
