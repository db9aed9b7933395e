//! Where a plan is likely to work on something other than its checkouts. These only warn.

use std::path::{Path, PathBuf};
use std::{env, fs};

use retake_core::plan::{Check, Plan, Settings, TaskSpec};
use retake_git::{Commit, LocalRepo};

use crate::output;

/// Commands that name one of these most likely bring their own Python environment.
const OWN_PYTHON: [&str; 7] = ["venv", "uv", "poetry", "tox", "nox", "hatch", "pdm"];

/// The warnings for a plan whose repository is on this machine.
pub fn of(plan: &Plan, repo: &LocalRepo, base: &Commit) -> Vec<String> {
    let (settings, root) = (Settings::default().with(&plan.root.overrides), repo.root());
    let all = [
        about_prompts(&plan.root, root),
        about_python(&settings, root),
        about_cargo(&settings),
        about_workdir(&settings, repo, base),
    ];
    all.into_iter().flatten().collect()
}

fn about_prompts(task: &TaskSpec, root: &Path) -> Option<String> {
    let inside = format!("{}/", root.display());
    let Some((_, rest)) = task.prompt.split_once(&inside) else {
        return task.tasks.iter().find_map(|task| about_prompts(task, root));
    };
    let path = rest.split(|c: char| c.is_whitespace() || "`'\",)".contains(c)).next()?;
    Some(format!(
        "a prompt names {inside}{path}, which is in your own clone. An agent that edits it there \
         changes your files, and not its commit: write the path from the repository's top"
    ))
}

fn about_python(settings: &Settings, root: &Path) -> Option<String> {
    let environment = env::var_os("VIRTUAL_ENV").or_else(|| env::var_os("CONDA_PREFIX"))?;
    let environment = PathBuf::from(environment);
    let brings_own = |check: &Check| OWN_PYTHON.iter().any(|name| check.mentions(name));
    if settings.checks.iter().all(brings_own) {
        return None;
    }
    // An editable install is a small file there that has the path of the source.
    let (root, children) = (root.to_str()?, |dir: PathBuf| fs::read_dir(dir).into_iter().flatten());
    let pythons = children(environment.join("lib")).flatten();
    let mut files = pythons.flat_map(|it| children(it.path().join("site-packages"))).flatten();
    let is_editable = files.any(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        (name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__"))
            && fs::read_to_string(file.path()).is_ok_and(|text| text.contains(root))
    });
    is_editable.then(|| {
        format!(
            "the active virtualenv {} imports your own clone, so checks that use it will test that \
             and not the agents' work. Have `setup` make one in each checkout, as `retake init` does",
            environment.display()
        )
    })
}

fn about_cargo(settings: &Settings) -> Option<String> {
    let shared = |name| env::var_os(name).is_some_and(|dir| Path::new(&dir).is_absolute());
    let name = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"].into_iter().find(|&name| {
        settings.checks.iter().any(|check| match check.mentions(name) {
            true => check.mentions("RETAKE_CACHE_DIR"),
            false => check.mentions("cargo") && shared(name),
        })
    })?;
    Some(format!(
        "{name} has checkouts share one directory, in which cargo can take another task's build \
         for this one's, and pass a check on it. Unset it: each checkout keeps its own `target` warm"
    ))
}

fn about_workdir(settings: &Settings, repo: &LocalRepo, base: &Commit) -> Option<String> {
    let dir = Some(settings.directory()).filter(|dir| !dir.is_empty())? + "/";
    let is_there = repo.files(base).ok()?.iter().any(|file| file.starts_with(&dir));
    (!is_there).then(|| format!("the base has no directory {dir}, so `workdir` starts empty"))
}

/// A prompt that is typed in `dir` may well mean that directory, which the agent cannot know.
pub fn tell_of_subdirectory(plan: &mut Plan, dir: &Path) {
    let root = plan.repo.as_deref().filter(|_| plan.root.overrides.workdir.is_none());
    let Some(here) = root.and_then(|root| path_from_top(Path::new(root), dir)) else { return };
    if !here.is_empty() {
        output::warn(format!(
            "you are in {here}, but the agent and the checks work at the top of the repository; \
             `--workdir .` has them work here"
        ));
        let told = format!("\n\nThis was asked from the directory {here} of the repository.");
        plan.root.prompt.push_str(&told);
    }
}

/// The way from `root` to the directory `dir`, if that exists and is inside.
pub fn path_from_top(root: &Path, dir: &Path) -> Option<String> {
    let (root, dir) = (root.canonicalize().ok()?, dir.canonicalize().ok()?);
    Some(dir.strip_prefix(root).ok()?.to_str()?.to_owned())
}
