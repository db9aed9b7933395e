//! `demo`: writes the project and the plan in `demo/`, and runs them like any other.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use clap::Args;

use super::start;
use crate::api::random_id;
use crate::context::Context;
use crate::exit::{Exit, bad_input, from_git};
use crate::output;
use crate::plan::PlanArgs;
use crate::view::line::{Line, Tone};

const PLAN: &str = include_str!("../../demo/plan.yaml");
/// The plan's line that makes its agents slow enough to watch, and the line that does not.
const PAUSE: (&str, &str) = (r#"PAUSE: "0.3""#, r#"PAUSE: "0""#);

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../demo/todo/", $name)))),*] };
}

const PROJECT: &[(&str, &str)] = files![
    "CHANGELOG.md",
    "README.md",
    "agents/arbiter.sh",
    "agents/builder.sh",
    "agents/reviewer.sh",
    "commands/add.sh",
    "commands/list.sh",
    "test.sh",
    "tests/add.sh",
    "todo",
];

#[derive(Debug, Args)]
pub struct DemoArgs {
    /// Where to put the project and its plan [default: a new directory in the data directory]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Only write them, and print the plan's path
    #[arg(long)]
    prepare: bool,
}

pub async fn demo(context: &Context, args: DemoArgs) -> Result<Exit> {
    let dir = match args.dir {
        Some(dir) => std::path::absolute(dir)?,
        None => context.data_dir()?.demos().join(random_id()),
    };
    let plan = prepare(&dir, output::is_terminal() && !context.json)?;
    if args.prepare {
        match context.json {
            true => output::json(&serde_json::json!({ "plan": plan.to_string_lossy() }))?,
            false => output::print([Line::of(Tone::Plain, plan.display())])?,
        }
        return Ok(Exit::Success);
    }
    output::note([
        Line::of(Tone::Plain, "Scripted agents add two commands to a small to-do list program."),
        Line::of(
            Tone::Plain,
            "Their mistakes are staged. The checks, reviews and merges are real.",
        ),
        Line::default(),
        Line::of(Tone::Faint, "Plan        ").plain(plan.display()),
    ]);
    start::run(context, &PlanArgs::file(plan).into()).await
}

/// Writes the repository and the plan, and returns the plan's path.
fn prepare(dir: &Path, is_watched: bool) -> Result<PathBuf> {
    let (plan, repo) = (dir.join("plan.yaml"), dir.join("todo"));
    if let Some(taken) = [&plan, &repo].into_iter().find(|it| it.symlink_metadata().is_ok()) {
        return Err(bad_input(format!("{} exists already: choose another --dir", taken.display())));
    }
    let text = if is_watched { PLAN.to_owned() } else { PLAN.replace(PAUSE.0, PAUSE.1) };
    let files = PROJECT.iter().map(|&(name, text)| (repo.join(name), text));
    for (path, text) in files.chain([(plan.clone(), text.as_str())]) {
        create(&path, text)
            .map_err(|it| bad_input(format!("cannot write {}: {it}", path.display())))?;
    }
    git(&repo, &["init", "--quiet", "--template=", "--initial-branch=main"])?;
    git(&repo, &["add", "--force", "."])?;
    git(&repo, &["commit", "--quiet", "--message=Start a to-do list"])?;
    Ok(plan)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if text.starts_with("#!") { 0o777 } else { 0o666 };
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(text.as_bytes())
}

/// Runs git without the user's settings, which could ask for a signature or run hooks.
fn git(repo: &Path, args: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    for variable in retake_git::REPOSITORY_VARIABLES {
        git.env_remove(variable);
    }
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Retake demo", "-c", "user.email=demo@example.invalid"]);
    let output = match git.args(args).current_dir(repo).stdin(Stdio::null()).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(from_git(retake_git::Error::GitMissing));
        }
        output => output.context("cannot run git")?,
    };
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cannot make the demo's repository: {said}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Purpose;

    #[test]
    fn the_project_passes_its_tests_and_its_plan_is_valid() {
        let dir = tempfile::tempdir().unwrap();
        let plan = prepare(dir.path(), false).unwrap();
        assert!(PLAN.contains(PAUSE.0) && !fs::read_to_string(&plan).unwrap().contains(PAUSE.0));
        PlanArgs::file(plan).load(Purpose::RunHere).unwrap();
        let tests = Command::new("sh").arg("test.sh").current_dir(dir.path().join("todo")).output();
        assert!(tests.unwrap().status.success());
    }

    #[test]
    fn nothing_that_exists_is_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("plan.yaml"), "mine").unwrap();
        assert_eq!(Exit::of(&prepare(dir.path(), false).unwrap_err()), Exit::BadInput);
        assert_eq!(fs::read_to_string(dir.path().join("plan.yaml")).unwrap(), "mine");
    }
}
