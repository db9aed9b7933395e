//! From a file or a prompt to the plan that is submitted. Whatever this machine can tell is wrong
//! with it is refused here, before anything runs.

mod agents;
mod cautions;
mod flags;
mod list;
mod repository;
mod sandbox;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use retake_core::plan::{self, MAX_PLAN_BYTES, Plan, PlanError, PlanFile, Preset, Settings};

pub use self::cautions::path_from_top;
pub use self::flags::{Flags, SettingFlags};
pub use self::list::{ListFile, tasks_in};
pub use self::repository::DEFAULTS_FILE;
use self::repository::Workplace;
pub use self::sandbox::find_means;
use crate::context::Context;
use crate::exit::bad_input;
use crate::output;

/// In place of a file or a text.
const STANDARD_INPUT: &str = "-";

#[derive(Debug, Default, Args)]
pub struct PlanArgs {
    /// A plan in YAML or JSON, a task list that `import` reads, or - for standard input
    #[arg(required_unless_present_any = ["prompt", "issue"], conflicts_with = "prompt")]
    plan: Option<PathBuf>,
    /// In place of a plan, one task in this repository; - reads it from standard input
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// In place of a plan, the issue at this address, with its comments. The run is sandboxed
    #[arg(long, value_name = "URL", conflicts_with_all = ["plan", "prompt"])]
    issue: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

/// What a plan is loaded for, which decides whether its agents' programs must be on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    RunHere,
    RunElsewhere,
    Validate,
    /// Running only its `setup` and checks.
    Check,
}

impl Purpose {
    /// Running on the server that the user means.
    pub fn to_run(context: &Context) -> Result<Self> {
        Ok(if context.is_local()? { Self::RunHere } else { Self::RunElsewhere })
    }

    /// Refuses, or warns of, what this machine lacks for a plan, and what is amiss with its agents.
    pub fn admit(self, plan: &Plan) -> Result<()> {
        if self == Purpose::Check {
            return Ok(());
        }
        match (self, agents::find_programs(plan).and_then(|()| find_means(plan))) {
            (Purpose::RunHere, Err(missing)) => return Err(bad_input(missing)),
            (Purpose::Validate, Err(missing)) => output::warn(missing),
            _ => {}
        }
        if let Some(unbounded) = agents::unbounded(plan) {
            output::warn(unbounded);
        }
        Ok(())
    }
}

impl PlanArgs {
    /// As if `file` and `--no-pr` had been the only arguments.
    pub fn file(file: PathBuf) -> Self {
        let mut args = Self { plan: Some(file), ..Self::default() };
        args.flags.no_pr = true;
        args
    }

    /// The plan, complete and valid.
    pub fn load(&self, purpose: Purpose) -> Result<Plan> {
        let mut plan = match (&self.plan, &self.prompt, &self.issue) {
            (Some(file), ..) => self.load_file(file)?,
            (_, Some(prompt), _) => self.load_prompt(prompt, Path::new("."))?,
            (_, _, Some(url)) => self.load_issue(url)?,
            (None, None, None) => self.load_settings(Path::new("."))?,
        };
        plan.pull_request.take_if(|_| self.flags.no_pr);
        purpose.admit(&plan)?;
        Ok(plan)
    }

    fn load_file(&self, path: &Path) -> Result<Plan> {
        let in_file = |error| in_file(path, error);
        let bytes = read(path)?;
        let text = plan::decode(&bytes).map_err(in_file)?;
        let dir = directory_of(path);
        let mut file = match PlanFile::read(&text) {
            Err(_) if list::is_list(path, &text) => {
                let plan = ListFile::at(path).import(&text, None)?.into_plan();
                return in_repository(plan, &self.flags, dir, "a task list is run in one");
            }
            file => file.map_err(in_file)?,
        };
        self.flags.apply(&mut file.plan);
        let workplace =
            Workplace::find(&mut file.plan, dir).map_err(|it| in_file(file.locate(it)))?;
        workplace.take_workdir(&mut file.plan, &self.flags);
        workplace.defaults()?.into_iter().for_each(|defaults| file.fill_in(defaults));
        workplace.complete(&mut file.plan, Some(path)).map_err(|it| in_file(file.locate(it)))?;
        file.finish().map_err(in_file)
    }

    fn load_prompt(&self, prompt: &str, dir: &Path) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.root.prompt = read_prompt(prompt)?;
        let advice = "-p works on the repository that you are in";
        let mut plan = in_repository(plan, &self.flags, dir, advice)?;
        cautions::tell_of_subdirectory(&mut plan, dir);
        Ok(plan)
    }

    /// The issue's text is yet to take the prompt's place.
    fn load_issue(&self, url: &str) -> Result<Plan> {
        let mut plan = Plan { issue: Some(url.into()), ..Plan::default() };
        plan.root.prompt = "Resolve the issue.".into();
        let advice = "--issue works on the repository that you are in";
        // Others wrote it. The flags can override this, and the repository's settings cannot.
        plan.root.overrides.sandbox = Some(std::sync::Arc::new(true.into()));
        in_repository(plan, &self.flags, Path::new("."), advice)
    }

    /// Only the flags and the repository's defaults, for a command that needs no task.
    fn load_settings(&self, dir: &Path) -> Result<Plan> {
        let mut plan = Plan::default();
        // A plan is not valid without something to do.
        plan.root.prompt = "Nothing.".into();
        let plan = in_repository(plan, &self.flags, dir, "run this in one, or name a plan")?;
        let settings = Settings::default().with(&plan.root.overrides);
        if settings.setup.is_empty() && settings.checks.is_empty() {
            return Err(bad_input(
                "there is nothing to check: give --check or --setup, name a plan, \
                 or put `checks` in .retake.yaml",
            ));
        }
        Ok(plan)
    }
}

/// Completes a plan that has no file, for the repository around `dir`. `advice` is for there being none.
pub fn in_repository(mut plan: Plan, flags: &Flags, dir: &Path, advice: &str) -> Result<Plan> {
    plan.repo = Some(".".into());
    flags.apply(&mut plan);
    // A root with no prompt has nothing to split, so that falls to its subtasks.
    if plan.root.prompt.is_empty() && std::mem::take(&mut plan.root.split) {
        plan.root.tasks.iter_mut().for_each(|task| task.split = true);
    }
    let workplace = Workplace::find(&mut plan, dir)
        .map_err(|error| bad_input(format!("{}; {advice}", error.cause)))?;
    workplace.take_workdir(&mut plan, flags);
    workplace.defaults()?.into_iter().for_each(|defaults| plan.fill_in(defaults));
    plan.root.overrides.review.get_or_insert_with(|| flags::review(Preset::Standard));
    workplace.complete(&mut plan, None).and_then(|()| plan.validate()).map_err(bad_input)?;
    Ok(plan)
}

/// The plan of a text that was typed or pasted for `dir`. If it `is_prompt`, it is reviewed as with `-p`.
pub fn pasted(text: &str, is_prompt: bool, dir: &Path, purpose: Purpose) -> Result<Plan> {
    let mut file = PlanFile::read(text)?;
    let workplace = Workplace::find(&mut file.plan, dir).map_err(|it| file.locate(it))?;
    workplace.defaults()?.into_iter().for_each(|defaults| file.fill_in(defaults));
    if is_prompt {
        file.plan.root.overrides.review.get_or_insert_with(|| flags::review(Preset::Standard));
    }
    workplace.complete(&mut file.plan, None).map_err(|it| file.locate(it))?;
    let plan = file.finish()?;
    purpose.admit(&plan).map(|()| plan)
}

/// The value of `-p`, which may stand for standard input.
pub fn read_prompt(given: &str) -> Result<String> {
    let prompt = if given == STANDARD_INPUT { read_text(Path::new(given))? } else { given.into() };
    if prompt.trim().is_empty() {
        return Err(bad_input("the prompt is empty: say what the agent is to do"));
    }
    Ok(prompt)
}

/// A file's text, or that of standard input.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(plan::decode(&read(path)?).map_err(|error| in_file(path, error))?.into())
}

fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|dir| dir.is_dir()).unwrap_or(Path::new("."))
}

/// At most one byte more than a plan may have, so that the limit is refused by name.
fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = if path == STANDARD_INPUT {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error| {
        let is_prose = path.to_string_lossy().contains(' ');
        let advice = if is_prose { "; to run a prompt, put -p before it" } else { "" };
        bad_input(format!("cannot read {}: {error}{advice}", path.display()))
    })
}

/// As `file:line:column: field: cause`, which editors and terminals can follow.
fn in_file(path: &Path, error: PlanError) -> anyhow::Error {
    let place = error.location.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
    let name = if path == STANDARD_INPUT { Path::new("standard input") } else { path };
    bad_input(format!("{}{place}: {}", name.display(), PlanError { location: None, ..error }))
}

#[cfg(test)]
mod tests;
