//! Plans as text, in YAML or JSON.
//!
//! The text becomes a bounded tree of nodes ([`yaml`]), and the tree a plan ([`tree`]). An error
//! from any later step names a field, and the tree gives that field's line.

mod encoding;
mod fields;
#[cfg(test)]
mod json_schema;
mod node;
mod notify;
mod parts;
mod pull_request;
mod sandbox;
mod shape;
mod tree;
mod values;
mod yaml;

pub use encoding::decode;
pub(super) use fields::{Field, Fields, Mapping, mapping};
use node::{Entry, Node, Value};
pub(super) use shape::Shape;

use super::validate::{self, Origin};
use super::{
    Defaults, MAX_DEPTH, MAX_TASKS, Plan, PlanError, SubtaskLimits, TaskSpec, validate_subtasks,
};

/// Reads and validates a plan.
pub fn parse(text: &str) -> Result<Plan, PlanError> {
    PlanFile::read(text)?.finish()
}

/// Reads and validates the subtasks that an agent made: a list, or a mapping with `tasks`.
pub fn parse_subtasks(text: &str, limits: &SubtaskLimits) -> Result<Vec<TaskSpec>, PlanError> {
    read_list(text, Origin::Agent(limits), |tasks| validate_subtasks(tasks, limits))
}

/// Reads the same from a person. Only the run that they are added to can validate them.
pub fn parse_tasks(text: &str) -> Result<Vec<TaskSpec>, PlanError> {
    let (depth_left, tasks_left) = (MAX_DEPTH, MAX_TASKS);
    let limits = SubtaskLimits { depth_left, tasks_left, ..SubtaskLimits::default() };
    read_list(text, Origin::Person(&limits), |_| Ok(()))
}

fn read_list(
    text: &str,
    origin: Origin,
    validate: impl Fn(&[TaskSpec]) -> Result<(), PlanError>,
) -> Result<Vec<TaskSpec>, PlanError> {
    let mut root = yaml::load(text, origin)?;
    if !matches!(root.value, Value::Map(_)) {
        root.value = Value::Map([Entry { key: "tasks".into(), node: root.clone() }].into());
    }
    tree::subtasks(&root, origin)
        .and_then(|tasks| validate(&tasks).map(|()| tasks))
        .map_err(|error| root.locate(error))
}

/// Reads and validates a defaults file. It has to define the agents that it names.
pub fn parse_defaults(text: &str) -> Result<Defaults, PlanError> {
    let root = yaml::load(text, Origin::Plan)?;
    tree::defaults(&root)
        .and_then(|defaults| validate::defaults(&defaults).map(|()| defaults))
        .map_err(|error| root.locate(error))
}

/// A plan that has been read but not yet validated, and that still knows its lines.
///
/// In between, a caller can look at `repo`, resolve paths and fill in that repository's defaults.
#[derive(Debug)]
pub struct PlanFile<'a> {
    /// The plan so far.
    pub plan: Plan,
    root: Node<'a>,
}

impl<'a> PlanFile<'a> {
    /// Reads a plan, and refuses only what is not in a plan's shape.
    pub fn read(text: &'a str) -> Result<Self, PlanError> {
        let root = yaml::load(text, Origin::Plan)?;
        let plan = tree::plan(&root).map_err(|error| root.locate(error))?;
        Ok(Self { plan, root })
    }

    /// As [`Plan::fill_in`], except that a written `copy: []` or `pull_request: false` wins too.
    pub fn fill_in(&mut self, mut defaults: Defaults) {
        if tree::sets(&self.root, "copy") {
            defaults.copy.clear();
        }
        if tree::sets(&self.root, "pull_request") && self.plan.pull_request.is_none() {
            defaults.pull_request = None;
        }
        self.plan.fill_in(defaults);
    }

    /// Gives an error the line of its field, as in
    /// `file.locate(PlanError::new("no such repository").under("repo"))`.
    pub fn locate(&self, error: PlanError) -> PlanError {
        self.root.locate(error)
    }

    /// Validates the plan.
    pub fn finish(self) -> Result<Plan, PlanError> {
        self.plan.validate().map_err(|error| self.locate(error))?;
        Ok(self.plan)
    }
}
