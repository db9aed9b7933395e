//! `init`: a `.retake.yaml` for the repository, from what its base shows and what works there.

mod file;
mod node;
mod project;
mod python;
mod recipe;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Args;
use retake_core::plan::{Overrides, Plan, TaskSpec};
use retake_git::LocalRepo;
use serde_json::json;

use self::project::Project;
use self::recipe::Recipe;
use super::check;
use crate::context::Context;
use crate::exit::{Exit, bad_input, from_git};
use crate::plan::{DEFAULTS_FILE, PlanArgs, Purpose, path_from_top};
use crate::view::line::{Line, Tone};
use crate::{output, view};

#[derive(Debug, Args)]
pub struct InitArgs {
    /// The directory of the project, if that is not the top of the repository
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Print the file instead of writing it, and run nothing
    #[arg(long)]
    print: bool,
}

pub async fn init(context: &Context, args: &InitArgs) -> Result<Exit> {
    let project = find_project(args)?;
    let mut recipe = Recipe::for_project(&project).ok_or_else(|| {
        bad_input(format!(
            "found nothing to check in the last commit: no Cargo.toml, package.json, pyproject.toml, \
             go.mod or Makefile with tests. Pass --workdir if the project is in a subdirectory, or \
             write `setup` and `checks` in {DEFAULTS_FILE} yourself"
        ))
    })?;
    if args.print {
        context.refuse_json("--print gives YAML")?;
        return output::bytes(file::text(&project, &recipe).as_bytes()).map(|()| Exit::Success);
    }
    let path = project.root().join(DEFAULTS_FILE);
    if path.symlink_metadata().is_ok() {
        let (check, print) =
            (context.hints.command("check"), context.hints.command("init --print"));
        return Err(bad_input(format!(
            "{} is there already, and is left as it is. `{check}` proves it, and `{print}` shows a new one",
            path.display()
        )));
    }
    if !try_guesses(context, &project, &mut recipe).await? {
        return Ok(Exit::Interrupted);
    }
    File::create_new(&path)
        .and_then(|mut file| file.write_all(file::text(&project, &recipe).as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    output::note([Line::of(Tone::Plain, format!("Wrote {}", path.display()))]);
    prove(context, &project, &path).await
}

fn find_project(args: &InitArgs) -> Result<Project> {
    let repo = LocalRepo::discover(Path::new(".")).map_err(from_git)?;
    let repo = repo.ok_or_else(|| bad_input("this is no git repository: run `init` in one"))?;
    let workdir = args.workdir.as_deref().map(|dir| {
        path_from_top(repo.root(), dir).ok_or_else(|| {
            bad_input(format!("--workdir: {} is no directory of this repository", dir.display()))
        })
    });
    Project::new(repo.clone(), workdir.transpose()?.unwrap_or_default()).map_err(from_git)
}

/// Finds out which of the recipe's guesses hold on the base. Says whether it was left to finish.
async fn try_guesses(context: &Context, project: &Project, recipe: &mut Recipe) -> Result<bool> {
    if recipe.guesses.is_empty() {
        return Ok(true);
    }
    let tasks = recipe.guesses.iter().enumerate().map(|(number, guess)| TaskSpec {
        key: format!("guess-{number}"),
        prompt: "Nothing.".into(),
        overrides: Overrides {
            setup: Some(recipe.setup().into()),
            workdir: Some(project.workdir.as_str().into()),
            checks: Some([guess.probe().as_str().into()].into()),
            confirm_checks: Some(false),
            ..Overrides::default()
        },
        ..TaskSpec::default()
    });
    let root = TaskSpec { tasks: tasks.collect(), ..TaskSpec::default() };
    let plan = Plan { repo: project.root().to_str().map(Into::into), root, ..Plan::default() };
    let heading = Line::of(Tone::Faint, "Trying linters and formatters on the base");
    let Some(results) = check::on_base(context, &plan, heading).await? else { return Ok(false) };
    recipe.guesses.iter_mut().for_each(|it| it.holds = results.has_passed(&it.probe()));
    Ok(true)
}

/// Checks the base with the file as it was written.
async fn prove(context: &Context, project: &Project, path: &Path) -> Result<Exit> {
    let plan = PlanArgs::default().load(Purpose::Check)?;
    let Some(results) = check::on_base(context, &plan, view::plan::checking(&plan)).await? else {
        return Ok(Exit::Interrupted);
    };
    let suggestions = Vec::from_iter(project.changelog_advice());
    if context.json {
        let file = path.to_string_lossy();
        output::json(&json!({ "file": file, "check": results, "suggestions": suggestions }))?;
    } else {
        let next = match results.passed {
            true => format!("Commit it, and try `{}`.", context.hints.command("run -p '…'")),
            false => format!("Edit {DEFAULTS_FILE}, and run `{}`.", context.hints.command("check")),
        };
        let advice = suggestions.into_iter().chain([next]).map(|it| Line::of(Tone::Plain, it));
        output::print(results.lines().into_iter().chain(advice))?;
    }
    Ok(Exit::success_if(results.passed))
}
