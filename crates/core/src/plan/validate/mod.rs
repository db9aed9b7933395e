//! Whether a plan can run. The rules are the same for a file, a message and an agent's subtasks.

mod pattern;
mod root;
mod settings;
mod siblings;
mod size;
mod values;

use std::collections::HashSet;

pub(crate) use root::git_argument as validate_revision;
use settings::Agents;
pub(super) use settings::MAX_EVALUATORS;
pub(super) use size::Size;
use values::{each, fits, no_nul, require, too_large};

use super::error::Under;
use super::{Defaults, Plan, PlanError, PullRequest, SubtaskLimits, TaskSpec};
use super::{MAX_DEPTH, MAX_PLAN_BYTES, MAX_SUBTASKS_BYTES, MAX_TASKS};

type Checked = Result<(), PlanError>;

const MAX_TITLE_BYTES: usize = 1 << 10;
const NO_REPO: &str = "this needs a repository; set `repo`, or remove it";

impl Plan {
    /// Finds the first reason, if there is one, why this plan cannot run.
    pub fn validate(&self) -> Result<(), PlanError> {
        root::fields(self)?;
        root::repository(self)?;
        require(self.root.needs.is_empty(), "the root has no siblings to need; remove this")
            .under("needs")?;
        let mut tree = Tree {
            origin: Origin::Plan,
            agents: Agents::with(self.agents.keys()),
            lacks_repo: self.repo.is_none(),
            tasks: 1,
            bytes: size::of_root_fields(self),
        };
        tree.task(&self.root, 0)
    }

    /// The same for the options of a pull request that is asked of its run, whose root is given.
    pub(crate) fn validate_pull_request(&self, options: &PullRequest, top: &TaskSpec) -> Checked {
        require(self.repo.is_some(), "the run has no repository")?;
        root::pull_request(options, top.is_backlog())
    }

    /// The same for subtasks that a person adds to its run. They may need those with taken keys.
    pub(crate) fn validate_added(&self, tasks: &[TaskSpec], limits: &SubtaskLimits) -> Checked {
        let (origin, agents) = (Origin::Person(limits), Agents::with(self.agents.keys()));
        let lacks_repo = self.repo.is_none();
        Tree { origin, agents, lacks_repo, tasks: 0, bytes: 0 }.added(tasks, limits)
    }

    /// The same for a person's changes to one of its tasks.
    pub(crate) fn validate_changes(&self, changes: &TaskSpec) -> Checked {
        let TaskSpec { prompt, budget, overrides, .. } = changes.clone();
        let allowed = TaskSpec { prompt, budget, overrides, ..TaskSpec::default() };
        require(*changes == allowed, "only a prompt, a budget and settings can be amended")?;
        require(allowed != TaskSpec::default(), "nothing is amended; give a prompt or a setting")?;
        settings::prompt(&changes.prompt)?;
        settings::overrides(&changes.overrides, &Agents::with(self.agents.keys()))?;
        if self.repo.is_none() {
            settings::without_repo(&changes.overrides)?;
        }
        settings::budget(&changes.budget).under("budget")
    }
}

/// Finds the first reason, if there is one, why an agent may not add these subtasks. Errors name
/// the list `tasks`, and speak to the agent.
///
/// Of the inherited settings only `agent` and `checks` may be set. The caller adds those checks to
/// the inherited ones.
pub fn validate_subtasks(tasks: &[TaskSpec], limits: &SubtaskLimits) -> Result<(), PlanError> {
    let (origin, agents) = (Origin::Agent(limits), Agents::with(&limits.agents));
    Tree { origin, agents, lacks_repo: false, tasks: 0, bytes: 0 }.added(tasks, limits)
}

/// Checks defaults by the rules for a plan, as far as those hold without one.
pub(super) fn defaults(defaults: &Defaults) -> Checked {
    let mut plan = Plan { repo: Some(".".into()), ..Plan::default() };
    plan.fill_in(defaults.clone());
    root::fields(&plan)?;
    settings::overrides(&defaults.overrides, &Agents::with(defaults.agents.keys()))?;
    settings::budget(&defaults.budget).under("budget")
}

/// Who wrote the tasks, which decides their limits.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Plan,
    Agent(&'a SubtaskLimits),
    /// Someone who adds them to a run.
    Person(&'a SubtaskLimits),
}

impl Origin<'_> {
    /// Whether there may be tasks this many levels down.
    pub fn allows_depth(self, depth: usize) -> Checked {
        let cause = match self {
            Self::Plan if depth > MAX_DEPTH => "flatten the tree".into(),
            Self::Person(limits) if depth > limits.depth_left => "add them higher up".into(),
            Self::Agent(limits) if depth > limits.depth_left.min(MAX_DEPTH) => {
                match limits.depth_left {
                    0 => "your task cannot be split, so do the work yourself".into(),
                    left => format!("flatten your subtasks to a depth of {left}"),
                }
            }
            _ => return Ok(()),
        };
        Err(PlanError::new(format!(
            "tasks are nested past the depth limit of {MAX_DEPTH}; {cause}"
        )))
    }

    /// Whether there may be this many tasks.
    pub fn allows_tasks(self, count: usize) -> Checked {
        let cause = match self {
            Self::Plan if count > MAX_TASKS => "split the plan".into(),
            Self::Agent(limits) | Self::Person(limits) if count > limits.tasks_left => {
                format!("you may add at most {}", limits.tasks_left)
            }
            _ => return Ok(()),
        };
        Err(PlanError::new(format!("the run would pass the limit of {MAX_TASKS} tasks; {cause}")))
    }

    /// Whether there may be this much text.
    pub fn allows_bytes(self, bytes: usize) -> Checked {
        let (what, max) = match self {
            Self::Plan => ("the plan", MAX_PLAN_BYTES),
            Self::Person(_) => ("the list of tasks", MAX_PLAN_BYTES),
            Self::Agent(_) => ("the list of subtasks", MAX_SUBTASKS_BYTES),
        };
        if bytes <= max { Ok(()) } else { Err(too_large(what, max)) }
    }
}

/// A walk over tasks, and what it has counted. It recurses no deeper than the depth limit.
struct Tree<'a> {
    origin: Origin<'a>,
    agents: Agents<'a>,
    /// Whether these are the tasks of a plan that has no `repo`.
    lacks_repo: bool,
    tasks: usize,
    bytes: usize,
}

impl Tree<'_> {
    /// Subtasks for a task that exists.
    fn added(mut self, tasks: &[TaskSpec], limits: &SubtaskLimits) -> Checked {
        require(!tasks.is_empty(), "the list is empty; give at least one task").under("tasks")?;
        let taken: HashSet<_> = limits.taken_keys.iter().map(String::as_str).collect();
        each(tasks, |task| {
            require(
                !taken.contains(&*task.key),
                "an earlier subtask has this key; choose a new one",
            )
            .under("key")
        })
        .under("tasks")?;
        // An agent's earlier subtasks have all landed, and an older Retake could not read such a need.
        let may_need = if let Origin::Person(_) = self.origin { taken } else { HashSet::new() };
        self.list(tasks, 1, &may_need).under("tasks")
    }

    /// `earlier` has the keys of the siblings that exist.
    fn list(&mut self, tasks: &[TaskSpec], depth: usize, earlier: &HashSet<&str>) -> Checked {
        if tasks.is_empty() {
            return Ok(());
        }
        self.tasks += tasks.len();
        self.origin.allows_depth(depth)?;
        self.origin.allows_tasks(self.tasks)?;
        each(tasks, |task| self.task(task, depth))?;
        siblings::check(tasks, earlier)
    }

    fn task(&mut self, task: &TaskSpec, depth: usize) -> Checked {
        work(task)?;
        self.bytes += size::of_task(task);
        self.origin.allows_bytes(self.bytes)?;
        if let Origin::Agent(_) = self.origin {
            settings::open_to_agents(&task.overrides)?;
        }
        settings::overrides(&task.overrides, &self.agents)?;
        if self.lacks_repo {
            settings::without_repo(&task.overrides)?;
        }
        settings::budget(&task.budget).under("budget")?;
        self.list(&task.tasks, depth + 1, &HashSet::new()).under("tasks")
    }
}

/// The rules for what a task asks to be done.
fn work(task: &TaskSpec) -> Checked {
    fits(&task.title, "the title", MAX_TITLE_BYTES)
        .and_then(|()| no_nul(&task.title))
        .under("title")?;
    settings::prompt(&task.prompt)?;
    let has_prompt = !task.prompt.trim().is_empty();
    require(has_prompt || !task.split, "there is nothing to split; give this task a `prompt`")
        .under("split")?;
    require(has_prompt || !task.tasks.is_empty(), "nothing to do; give a `prompt` or `tasks`")
        .under("prompt")
}
