//! Many siblings that land at once: independent ones with a slow check, and ones that all conflict.

use std::path::PathBuf;

use anyhow::Result;
use retake_testkit::Repo;
use serde_json::{Value, json};

use crate::figures::{self, Column};
use crate::lab::Lab;
use crate::trial::{Outcome, Programs, Trial, agent_job_floor};

const SLOTS: u16 = 8;
const SIBLINGS: usize = 32;
const CHECK_SECONDS: usize = 3;

/// Adds the task's line. After a conflict that line is there, and only the markers have to go.
const CHANGELOG_BUILDER: &str = r#"
if grep -qx -- "- $RETAKE_TASK" CHANGELOG.md; then
    kept=$(grep -Ev '^(<{7}|\|{7}|={7}|>{7})' CHANGELOG.md)
    printf '%s\n' "$kept" > CHANGELOG.md
else
    echo "- $RETAKE_TASK" >> CHANGELOG.md
fi
"#;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// 32 tasks that each add a file, with a check of 3 s and no review
    Siblings,
    /// 8 tasks that each add a line to one changelog, under `standard`
    #[value(name = "changelog-8")]
    Changelog8,
    /// The same with 40 tasks
    #[value(name = "changelog-40")]
    Changelog40,
}

pub async fn measure(part: Part, programs: &Programs) -> Result<()> {
    let programs = programs.paths()?;
    let lab = Lab::new()?;
    let repo = Repo::new(lab.path().join("repo"));
    repo.commit_file("CHANGELOG.md", "# Changes\n\n");
    match part {
        Part::Siblings => siblings(&repo, &programs).await,
        Part::Changelog8 => changelog(&repo, 8, &programs).await,
        Part::Changelog40 => changelog(&repo, 40, &programs).await,
    }
}

async fn siblings(repo: &Repo, programs: &[PathBuf]) -> Result<()> {
    let check = format!("sleep {CHECK_SECONDS}");
    let builder = r#"echo "$RETAKE_TASK" > "$RETAKE_TASK""#;
    let trial = Trial { check: Some(&check), ..trial(repo, SIBLINGS, "none", builder) };
    let target = vec![
        ("tasks_landed", json!(SIBLINGS)),
        ("check_runs", json!(44)),
        ("seconds", json!(SIBLINGS * CHECK_SECONDS / 3)),
    ];
    let mut columns = vec![Column { name: "target".into(), figures: target }];
    for program in programs {
        let outcome = trial.run(program).await?;
        let files = outcome.branch().map(|branch| repo.files(branch)).unwrap_or_default();
        let mut figures = landed(&outcome, keys(SIBLINGS).all(|key| files.contains(&key)));
        figures.push(("check_runs", json!(outcome.starts_of("check"))));
        figures.push(("seconds", json!(outcome.seconds())));
        columns.push(Column { name: program.display().to_string(), figures });
    }
    figures::print("siblings", &columns);
    Ok(())
}

async fn changelog(repo: &Repo, tasks: usize, programs: &[PathBuf]) -> Result<()> {
    let trial = trial(repo, tasks, "standard", CHANGELOG_BUILDER);
    let floor = vec![("tasks_landed", json!(tasks)), ("agent_jobs", json!(agent_job_floor(tasks)))];
    let mut columns = vec![Column { name: "floor".into(), figures: floor }];
    for program in programs {
        let outcome = trial.run(program).await?;
        let log = outcome.branch().map(|branch| repo.show(branch, "CHANGELOG.md"));
        let mut lines: Vec<_> = log.iter().flat_map(|log| log.lines().skip(2)).collect();
        lines.sort_unstable();
        let has_each_once = lines.into_iter().eq(keys(tasks).map(|key| format!("- {key}")));
        let mut figures = landed(&outcome, has_each_once);
        figures.extend(outcome.agent_figures());
        figures.push(("seconds", json!(outcome.seconds())));
        columns.push(Column { name: program.display().to_string(), figures });
    }
    figures::print(&format!("changelog-{tasks}"), &columns);
    Ok(())
}

fn trial<'a>(repo: &'a Repo, tasks: usize, review: &'a str, builder: &'a str) -> Trial<'a> {
    Trial {
        repo: repo.path(),
        base: "main",
        tasks: keys(tasks)
            .map(|key| json!({ "key": key, "prompt": format!("Add {key}.") }))
            .collect(),
        review,
        builder,
        setup: None,
        check: None,
        newer_settings: serde_json::Map::new(),
        slots: SLOTS,
    }
}

/// The tasks' keys, which sort as their numbers do.
fn keys(tasks: usize) -> impl Iterator<Item = String> {
    (1..=tasks).map(|number| format!("task-{number:02}"))
}

fn landed(outcome: &Outcome, branch_has_all: bool) -> Vec<(&'static str, Value)> {
    vec![("all_landed", json!(branch_has_all)), ("tasks_landed", json!(outcome.landed()))]
}
