//! What a plan takes from a repository on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use retake_core::plan::{self, Author, Defaults, Plan, PlanError, is_local_path};
use retake_git::{Identity, LocalRepo};

use super::{Flags, cautions, in_file, read};
use crate::view::words::count;
use crate::{output, programs};

pub const DEFAULTS_FILE: &str = ".retake.yaml";
/// How many uncommitted paths a warning names.
const NAMED: usize = 3;

/// A plan's repository, if it has one and that is on this machine.
pub struct Workplace(Option<LocalRepo>);

impl Workplace {
    /// Finds the repositories that the plan names relative to `dir`, and names them absolutely.
    pub fn find(plan: &mut Plan, dir: &Path) -> Result<Self, PlanError> {
        let repo = settle(&mut plan.repo, dir).map_err(|error| error.under("repo"))?;
        settle(&mut plan.exchange, dir).map_err(|error| error.under("exchange"))?;
        Ok(Self(repo))
    }

    /// What its `.retake.yaml` says as that file is now, and then what the user's own settings do.
    pub fn defaults(&self) -> Result<[Defaults; 2]> {
        let project = self.0.as_ref().map(|repo| repo.root().join(DEFAULTS_FILE));
        let (mut project, own) = (defaults_in(project)?, defaults_in(own_settings_file())?);
        // A repository may add to the user's sandbox, but cannot turn it off or open every host.
        if let Some(floor) = own.overrides.sandbox.as_ref().filter(|it| it.is_on) {
            project.overrides.sandbox.take_if(|sandbox| !sandbox.is_on);
            for sandbox in project.overrides.sandbox.iter_mut().map(Arc::make_mut) {
                sandbox.network = sandbox.network.take().or_else(|| floor.network.clone());
            }
        }
        Ok([project, own])
    }

    /// Inside the repository, `--workdir` is a path as the shell would take it. Elsewhere it starts at
    /// the repository's top, as a plan's does.
    pub fn take_workdir(&self, plan: &mut Plan, flags: &Flags) {
        let Some((repo, dir)) = self.0.as_ref().zip(flags.settings.workdir.as_ref()) else {
            return;
        };
        if let Some(inside) = cautions::path_from_top(repo.root(), dir) {
            plan.root.overrides.workdir = Some(inside.into());
        }
    }

    /// Pins the base, finds the files to copy, and fills in the author.
    pub fn complete(&self, plan: &mut Plan, plan_file: Option<&Path>) -> Result<(), PlanError> {
        let Some(repo) = &self.0 else {
            if plan.repo.is_some() && plan.author.is_none() {
                plan.author = own_identity();
            }
            return Ok(());
        };
        let field = if plan.base.is_some() { "base" } else { "repo" };
        let base = repo.resolve(plan.base.as_deref().unwrap_or("HEAD"));
        let base = base.map_err(|error| refusal(error).under(field))?;
        if let Some(index) = plan.copy.iter().position(|file| !repo.root().join(file).exists()) {
            let cause = format!("{} has no such file to copy", repo.root().display());
            return Err(PlanError::new(format!("{}: {cause}", plan.copy[index]))
                .item(index)
                .under("copy"));
        }
        if repo.resolve("refs/heads/retake").is_ok() {
            let cause = "git cannot make the branch retake/<run id> beside the branch `retake`; rename that";
            return Err(PlanError::new(cause).under("repo"));
        }
        if repo.resolve("HEAD").is_ok_and(|head| head == base) {
            warn_of_edits(repo, &plan.copy, plan_file);
        }
        cautions::of(plan, repo, &base).iter().for_each(output::warn);
        plan.base_branch = repo.branch_of(plan.base.as_deref().unwrap_or("HEAD"));
        plan.base = Some(base.to_string());
        if plan.author.is_none() {
            let identity = repo.identity().map_err(refusal)?;
            plan.author = identity.map(|Identity { name, email }| Author { name, email });
        }
        Ok(())
    }
}

/// On macOS too, since that is where people who use a terminal look.
fn own_settings_file() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
    let dir = chosen.map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".config")));
    Some(dir?.join("retake/settings.yaml"))
}

fn defaults_in(file: Option<PathBuf>) -> Result<Defaults> {
    let Some(path) = file.filter(|path| path.exists()) else { return Ok(Defaults::default()) };
    let in_file = |error| in_file(&path, error);
    let bytes = read(&path)?;
    let text = plan::decode(&bytes).map_err(in_file)?;
    let mut defaults = plan::parse_defaults(&text).map_err(in_file)?;
    let dir = path.parent().unwrap_or(&path);
    settle(&mut defaults.exchange, dir).map_err(|error| in_file(error.under("exchange")))?;
    Ok(defaults)
}

/// If `address` is a path, finds its repository and replaces it with that repository's top.
fn settle(address: &mut Option<String>, dir: &Path) -> Result<Option<LocalRepo>, PlanError> {
    let Some(address) = address.as_mut().filter(|it| is_local_path(it)) else { return Ok(None) };
    let path = dir.join(&*address);
    let repo = LocalRepo::discover(&path).map_err(refusal)?.ok_or_else(|| {
        let path = std::path::absolute(&path).unwrap_or(path);
        PlanError::new(format!("there is no git repository at {}", path.display()))
    })?;
    let root = repo.root().to_str().ok_or_else(|| PlanError::new("its path is not UTF-8"))?;
    root.clone_into(address);
    Ok(Some(repo))
}

fn refusal(error: retake_git::Error) -> PlanError {
    PlanError::new(error.to_string())
}

fn own_identity() -> Option<Author> {
    let setting = |key| programs::git_says(&["config", key]);
    Some(Author { name: setting("user.name")?, email: setting("user.email")? })
}

/// The plan, its defaults and what it copies are read from the working tree, so they are not lost.
fn warn_of_edits(repo: &LocalRepo, copied: &[String], plan_file: Option<&Path>) {
    let plan_file = plan_file.and_then(|file| file.canonicalize().ok());
    let mut edits = repo.uncommitted().unwrap_or_default();
    edits.retain(|path| {
        path != DEFAULTS_FILE
            && !copied.iter().any(|copy| path.starts_with(copy))
            && plan_file.as_ref() != Some(&repo.root().join(path))
    });
    if edits.is_empty() {
        return;
    }
    let mut names: Vec<_> = edits.iter().take(NAMED).map(|it| it.display().to_string()).collect();
    if edits.len() > NAMED {
        names.push(format!("and {}", count(edits.len() - NAMED, "other")));
    }
    output::warn(format!("uncommitted edits are left out of the run: {}", names.join(", ")));
}
