//! A mission's open work packages as a plan.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::plan::{Plan, TaskSpec};
use retake_core::text::first_line;

use crate::error::{Error, Result};
use crate::lane::Lane;
use crate::log::{History, Transition, reduce};
use crate::meta::Meta;
use crate::package::Package;
use crate::record::{is_foreign, working_run};
use crate::resolve::Mission;

/// The label whose value is the slug of a run's mission.
pub const LABEL: &str = "spec-kitty-mission";
const MAX_TITLE: usize = 200;

/// What it takes to finish a mission.
#[derive(Clone, Debug)]
pub struct MissionPlan {
    /// One subtask for each open work package, with its id as the key. There may be none. It has no
    /// repository and no settings yet.
    pub plan: Plan,
    /// What the user should know before it runs.
    pub warnings: Vec<String>,
    /// A run that, as far as the log knows, is still working on one of these work packages.
    pub unfinished_run: Option<String>,
}

impl Mission {
    /// Plans the work packages that are neither approved, done nor canceled.
    pub fn plan(&self) -> Result<MissionPlan> {
        let (log, packages) = (self.status_dir.read_log()?, self.packages()?);
        if packages.is_empty() {
            let cause = "there is no `tasks/WP*.md` here; give a mission that has work packages";
            return Err(Error::invalid(&self.dir, cause));
        }
        let states = reduce(&log);
        let lane = |id: &str| states.get(id).map(|state| state.lane).unwrap_or_default();
        let is_open = |id: &str| !lane(id).is_accepted() && lane(id) != Lane::Canceled;

        let (mut plan, mut warnings) = (Plan::default(), Vec::new());
        for (id, package) in packages.iter().filter(|(id, _)| is_open(id)) {
            let mut prompt = format!("{}\n\n{}", package.body, self.guidance());
            for event in log.get(id).map(to_mend).unwrap_or_default() {
                let quote = self.quote(event)?;
                prompt += &format!("\n## An earlier review asked for changes\n\n{}\n", quote.text);
                warnings.extend(quote.warning);
            }
            plan.root.tasks.push(TaskSpec {
                key: id.clone(),
                title: first_line(&package.title, MAX_TITLE),
                prompt,
                needs: needs(package, &packages, is_open)?,
                ..TaskSpec::default()
            });
        }
        warnings.extend(states.keys().filter_map(|&id| match lane(id) {
            Lane::Approved => Some(format!(
                "{id} is approved but not done: the run has its work only if the base commit does"
            )),
            _ if is_open(id) && !packages.contains_key(id) => {
                Some(format!("{id} is open in the log, but has no file in `tasks`: it is left out"))
            }
            _ => None,
        }));
        plan.root.title =
            first_line(Meta::read(&self.dir)?.title().unwrap_or(&self.slug), MAX_TITLE);
        plan.labels.insert(LABEL.into(), self.slug.clone());
        let latest = log.values().filter_map(|history| history.transitions.last());
        let unfinished_run = latest.filter_map(working_run).next().map(str::to_owned);
        Ok(MissionPlan { plan, warnings, unfinished_run })
    }

    /// A work package's own text tells its agent to claim it and to move it between lanes.
    fn guidance(&self) -> String {
        let tops = self.repository.iter().flat_map(|it| [&it.checkout, &it.root]);
        let dir = tops.flat_map(|top| self.dir.strip_prefix(top)).next().unwrap_or(&self.dir);
        format!(
            "## About this work package\n\nIt is part of the Spec Kitty mission in `{}`. Retake \
             keeps that mission's status, branches and reviews. Whatever the text above says, run \
             no `spec-kitty` command that changes them, and leave the mission's log alone.\n",
            dir.display()
        )
    }
}

/// The latest feedback, and a person's latest rejection if that is another event.
fn to_mend(history: &History) -> Vec<&Transition> {
    let feedback = history.open_feedback().map(|(event, _)| event);
    let rejection = history.open_rejections().rfind(|event| is_foreign(event));
    let mut events: Vec<_> = feedback.into_iter().chain(rejection).collect();
    events.sort_by_key(|event| event.line);
    events.dedup_by_key(|event| event.line);
    events
}

fn needs(
    package: &Package,
    packages: &BTreeMap<String, Package>,
    is_open: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let open: BTreeSet<_> = package.dependencies.iter().filter(|id| is_open(id)).cloned().collect();
    if let Some(unknown) = open.iter().find(|&id| !packages.contains_key(id)) {
        let cause = format!("there is no work package `{unknown}`; remove it from `dependencies`");
        return Err(Error::invalid(&package.file, cause));
    }
    Ok(open.into_iter().collect())
}
