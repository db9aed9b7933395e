//! Task lists that other tools, or people, have written.

use std::path::Path;

use anyhow::Result;
use retake_core::plan::{Plan, PlanError, TaskSpec, parse_tasks};
use retake_git::LocalRepo;
use retake_import::{COMPANIONS, Imported, Source};

use super::repository::Workplace;
use super::{STANDARD_INPUT, directory_of, in_file, path_from_top, read_text};
use crate::output;

/// Whether a file that is no plan is meant as a list.
pub(super) fn is_list(path: &Path, text: &str) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["md", "markdown", "txt"].iter().any(|it| extension == *it)
        || retake_import::is_task_master(text)
}

/// The tasks in a file that is a list of either kind: as a plan's `tasks`, or another tool's.
pub fn tasks_in(path: &Path) -> Result<Vec<TaskSpec>> {
    let text = read_text(path)?;
    match parse_tasks(&text) {
        Err(_) if is_list(path, &text) => Ok(ListFile::at(path).import(&text, None)?.tasks),
        tasks => tasks.map_err(|error| in_file(path, error)),
    }
}

/// A list's place on this machine.
pub struct ListFile<'a> {
    path: &'a Path,
    repo: Option<LocalRepo>,
}

impl<'a> ListFile<'a> {
    pub fn at(path: &'a Path) -> Self {
        Self { path, repo: LocalRepo::discover(directory_of(path)).ok().flatten() }
    }

    /// What is left to do in it, if that makes a valid plan.
    pub fn import(&self, text: &str, tag: Option<&str>) -> Result<Imported> {
        let dir = directory_of(self.path);
        let in_repository = |file: &Path| path_from_top(self.repo.as_ref()?.root(), file);
        let path = in_repository(self.path).filter(|_| self.path != STANDARD_INPUT);
        let companions = COMPANIONS.iter().filter_map(|name| in_repository(&dir.join(name)));
        let companions: Vec<_> = companions.filter(|it| Some(it) != path.as_ref()).collect();
        let source = Source { text, path: path.as_deref(), companions: &companions, tag };
        let refusal = |error| in_file(self.path, error);
        let imported = retake_import::import(source);
        let imported = imported.map_err(|error| refusal(PlanError::new(error.to_string())))?;
        imported.clone().into_plan().validate().map_err(refusal)?;
        imported.warnings.iter().for_each(output::warn);
        Ok(imported)
    }

    /// Whether `.retake.yaml` or the user's own settings choose a review.
    pub fn has_default_review(&self) -> Result<bool> {
        let mut plan = Plan { repo: self.repo.is_some().then(|| ".".into()), ..Plan::default() };
        let workplace = Workplace::find(&mut plan, directory_of(self.path));
        let defaults = workplace.map_err(|error| in_file(self.path, error))?.defaults()?;
        Ok(defaults.iter().any(|it| it.overrides.review.is_some()))
    }
}
