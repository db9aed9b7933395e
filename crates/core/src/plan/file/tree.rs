//! The fields of the root and of every task, and the walk that reads them.

use std::collections::BTreeMap;

use super::fields::{Field, Fields, Mapping, mapping, names};
use super::node::{Node, Value};
use super::notify::Notifications;
use super::pull_request::Wanted;
use super::shape::Shape;
use super::values::{Read, expected, list};
use crate::plan::validate::Origin;
use crate::plan::{Agent, Author, Budget, Defaults, Overrides, Plan, PlanError, TaskSpec};

mapping! {
    struct RootFields {
        /// A git URL, or a path relative to this file. Without it there is no git, and nothing lands.
        repo: String,
        /// The branch, tag or commit to start from. Default: the repository's HEAD.
        base: String,
        /// The remote through which unlanded commits travel. Default: `repo`.
        exchange: String,
        /// Ignored files that checkouts need, such as .env.
        copy: Vec<String>,
        /// Names and values for finding the run again.
        labels: BTreeMap<String, String>,
        /// Agents by name.
        agents: BTreeMap<String, Agent>,
        /// Whose name commits carry. Default: the executor's git identity.
        author: Author,
        /// Whom to tell when the run needs a person, pauses for long, or ends.
        notify: Notifications,
        /// Opens a pull request for the result, and tends it until it is merged or closed.
        pull_request: Wanted,
    }
}

mapping! {
    struct TaskFields {
        /// The task's name, unique among its siblings.
        key: String,
        /// One line for people. Default: the prompt's first line.
        title: String,
        /// What the agent is to do. Only a task with subtasks may have none.
        prompt: String,
        /// Keys of siblings that must land first.
        needs: Vec<String>,
        /// Whether a person approves before the task lands.
        approval: bool,
        /// Whether the agent is asked to plan subtasks first.
        split: bool,
        /// What the task and all below it may spend.
        budget: Budget,
    }
}

/// Apart from the others, because [`Tasks`] has to count as it reads this field.
const SUBTASKS: Field = Field {
    name: "tasks",
    description: "Subtasks. They land before the task's own prompt is run.",
    shape: Shape::Subtasks,
};

/// The fields of every task.
pub const TASK: &[&[Field]] = &[TaskFields::FIELDS, &[SUBTASKS], Overrides::FIELDS];
/// The fields that only the root has.
pub const ROOT: &[&[Field]] = &[RootFields::FIELDS];
/// What a defaults file has beside the inherited settings.
const DEFAULTS: &[&str] =
    &["agents", "copy", "exchange", "labels", "notify", "pull_request", "budget"];

/// Top-level fields that hold anchors, or that are there for an editor.
fn is_aside(name: &str) -> bool {
    name.starts_with("x-") || name == "$schema"
}

pub fn plan(node: &Node) -> Read<Plan> {
    if let Value::Null = node.value {
        return Err(PlanError::new("the plan is empty; give it a `prompt` or `tasks`"));
    }
    let fields = Fields::unchecked(node, "such as `prompt` or `tasks`")?;
    fields.only(&names(&[TASK, ROOT].concat()), is_aside)?;
    let RootFields { repo, base, exchange, copy, labels, agents, author, notify, pull_request } =
        RootFields::pick(&fields)?;
    Ok(Plan {
        repo,
        base,
        base_branch: None,
        exchange,
        copy: copy.unwrap_or_default(),
        labels: labels.unwrap_or_default(),
        agents: agents.unwrap_or_default(),
        author,
        notify: notify.map(|Notifications(all)| all).unwrap_or_default(),
        pull_request: pull_request.and_then(|Wanted(options)| options),
        issue: None,
        part: None,
        root: Tasks { origin: Origin::Plan, count: 1 }.task(&fields, 0)?,
    })
}

/// Whether a plan sets a field, if only to an empty list or to `false`.
pub fn sets(node: &Node, field: &str) -> bool {
    matches!(Fields::unchecked(node, "").and_then(|plan| plan.get(field, |_| Ok(()))), Ok(Some(())))
}

pub fn defaults(node: &Node) -> Read<Defaults> {
    if let Value::Null = node.value {
        return Ok(Defaults::default());
    }
    let fields = Fields::unchecked(node, "such as `agent` or `checks`")?;
    let allowed = [&names(&[Overrides::FIELDS]), DEFAULTS].concat();
    let mut plans_own = names(&[TASK, ROOT].concat());
    plans_own.retain(|name| !allowed.contains(name));
    fields.none_of(&plans_own, "this has no default; set it in each plan")?;
    fields.only(&allowed, is_aside)?;
    let Plan { exchange, copy, labels, agents, notify, pull_request, root, .. } = plan(node)?;
    let TaskSpec { budget, overrides, .. } = root;
    Ok(Defaults { exchange, copy, labels, agents, notify, pull_request, budget, overrides })
}

/// The value of `tasks` in a list that is added to a run.
pub fn subtasks(node: &Node, origin: Origin) -> Read<Vec<TaskSpec>> {
    Tasks { origin, count: 0 }.below(&Fields::of(node, &[SUBTASKS.name])?, 0)
}

/// Reads tasks, and stops at their limits before it has built what lies beyond them.
struct Tasks<'a> {
    origin: Origin<'a>,
    count: usize,
}

impl Tasks<'_> {
    /// The subtasks of the task at `depth`.
    fn below(&mut self, fields: &Fields, depth: usize) -> Read<Vec<TaskSpec>> {
        Ok(fields.get(SUBTASKS.name, |node| self.list(node, depth + 1))?.unwrap_or_default())
    }

    fn list(&mut self, node: &Node, depth: usize) -> Read<Vec<TaskSpec>> {
        let Value::List(items) = &node.value else {
            return Err(expected("a list of tasks, each as `- key: …`", node));
        };
        if !items.is_empty() {
            self.count += items.len();
            self.origin.allows_depth(depth)?;
            self.origin.allows_tasks(self.count)?;
        }
        let misplaced = match self.origin {
            Origin::Plan => "only the root has this field; move it to the top of the plan",
            Origin::Agent(_) | Origin::Person(_) => {
                "only the root of the plan has this field; remove it"
            }
        };
        let (known, roots_own) = (names(TASK), names(ROOT));
        list(node, |item| {
            let fields = Fields::unchecked(item, "such as `key` and `prompt`")?;
            fields.none_of(&roots_own, misplaced)?;
            fields.only(&known, |_| false)?;
            self.task(&fields, depth)
        })
    }

    fn task(&mut self, fields: &Fields, depth: usize) -> Read<TaskSpec> {
        let TaskFields { key, title, prompt, needs, approval, split, budget } =
            TaskFields::pick(fields)?;
        Ok(TaskSpec {
            key: key.unwrap_or_default(),
            title: title.unwrap_or_default(),
            prompt: prompt.unwrap_or_default(),
            needs: needs.unwrap_or_default(),
            approval: approval.unwrap_or_default(),
            split: split.unwrap_or_default(),
            budget: budget.unwrap_or_default(),
            overrides: Overrides::pick(fields)?,
            tasks: self.below(fields, depth)?,
        })
    }
}
