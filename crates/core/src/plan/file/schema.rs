//! Which fields a plan file has, and where each goes.

use std::sync::Arc;

use super::node::{Entry, Node, Value};
use super::values::{
    Fields, Read, count, dollars, duration, expected, flag, list, named, text, texts,
};
use crate::plan::error::{Under, choose};
use crate::plan::validate::Origin;
use crate::plan::{
    Agent, Arbiter, Author, Budget, Check, Defaults, EnvValue, Evaluator, Overrides, Plan,
    PlanError, Review, TaskSpec,
};

const ROOT: &[&str] = &["repo", "base", "exchange", "copy", "labels", "agents", "author"];
const TASK: &[&str] = &["key", "title", "prompt", "needs", "approval", "split", "budget", "tasks"];
const INHERITED: &[&str] = &[
    "agent",
    "setup",
    "timeout",
    "check_timeout",
    "idle_timeout",
    "setup_timeout",
    "retries",
    "max_attempts",
    "max_conflicts",
    "checks",
    "confirm_checks",
    "review",
    "conflict_review",
    "runs_on",
    "approve_subtasks",
];
/// What a defaults file has beside the inherited settings.
const DEFAULTS: &[&str] = &["agents", "copy", "exchange", "labels", "budget"];

/// Top-level fields that hold anchors, or that are there for an editor.
fn is_aside(name: &str) -> bool {
    name.starts_with("x-") || name == "$schema"
}

pub fn plan(node: &Node) -> Read<Plan> {
    if let Value::Null = node.value {
        return Err(PlanError::new("the plan is empty; give it a `prompt` or `tasks`"));
    }
    let fields = Fields::unchecked(node, "such as `prompt` or `tasks`")?;
    fields.only(&[TASK, INHERITED, ROOT], is_aside)?;
    Ok(Plan {
        repo: fields.get("repo", text)?,
        base: fields.get("base", text)?,
        exchange: fields.get("exchange", text)?,
        copy: fields.or_default("copy", texts)?,
        labels: fields.or_default("labels", |node| named(node, |_, value| text(value)))?,
        agents: fields.or_default("agents", |node| named(node, agent))?,
        author: fields.get("author", author)?,
        root: Tasks { origin: Origin::Plan, count: 1 }.task(&fields, 0)?,
    })
}

/// Whether a plan sets `copy`, if only to an empty list.
pub fn has_copy(node: &Node) -> bool {
    matches!(
        Fields::unchecked(node, "").and_then(|plan| plan.get("copy", |_| Ok(()))),
        Ok(Some(()))
    )
}

pub fn defaults(node: &Node) -> Read<Defaults> {
    if let Value::Null = node.value {
        return Ok(Defaults::default());
    }
    let fields = Fields::unchecked(node, "such as `agent` or `checks`")?;
    let mut plans_own = [ROOT, TASK].concat();
    plans_own.retain(|name| !DEFAULTS.contains(name));
    fields.none_of(&plans_own, "this has no default; set it in each plan")?;
    fields.only(&[INHERITED, DEFAULTS], is_aside)?;
    let Plan { exchange, copy, labels, agents, root, .. } = plan(node)?;
    Ok(Defaults { exchange, copy, labels, agents, budget: root.budget, overrides: root.overrides })
}

/// The value of `tasks` in a list that an agent made.
pub fn subtasks(node: &Node, origin: Origin) -> Read<Vec<TaskSpec>> {
    Fields::of(node, &["tasks"])?
        .or_default("tasks", |node| Tasks { origin, count: 0 }.list(node, 1))
}

/// Reads tasks, and stops at their limits before it has built what lies beyond them.
struct Tasks<'a> {
    origin: Origin<'a>,
    count: usize,
}

impl Tasks<'_> {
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
            Origin::Agent(_) => "only the root of the plan has this field; remove it",
        };
        list(node, |item| {
            let fields = Fields::unchecked(item, "such as `key` and `prompt`")?;
            fields.none_of(ROOT, misplaced)?;
            fields.only(&[TASK, INHERITED], |_| false)?;
            self.task(&fields, depth)
        })
    }

    fn task(&mut self, fields: &Fields, depth: usize) -> Read<TaskSpec> {
        Ok(TaskSpec {
            key: fields.or_default("key", text)?,
            title: fields.or_default("title", text)?,
            prompt: fields.or_default("prompt", text)?,
            needs: fields.or_default("needs", texts)?,
            approval: fields.or_default("approval", flag)?,
            split: fields.or_default("split", flag)?,
            budget: fields.or_default("budget", budget)?,
            overrides: overrides(fields)?,
            tasks: fields.or_default("tasks", |node| self.list(node, depth + 1))?,
        })
    }
}

fn overrides(fields: &Fields) -> Read<Overrides> {
    Ok(Overrides {
        agent: fields.get("agent", text)?,
        setup: fields.get("setup", text)?.map(Arc::from),
        timeout: fields.get("timeout", duration)?,
        check_timeout: fields.get("check_timeout", duration)?,
        idle_timeout: fields.get("idle_timeout", duration)?,
        setup_timeout: fields.get("setup_timeout", duration)?,
        retries: fields.get("retries", count)?,
        max_attempts: fields.get("max_attempts", count)?,
        max_conflicts: fields.get("max_conflicts", count)?,
        checks: fields.get("checks", |node| list(node, check))?.map(Arc::from),
        confirm_checks: fields.get("confirm_checks", flag)?,
        review: fields.get("review", review)?.map(Arc::new),
        conflict_review: fields.get("conflict_review", review)?.map(|it| Some(Arc::new(it))),
        runs_on: fields.get("runs_on", texts)?.map(Arc::from),
        approve_subtasks: fields.get("approve_subtasks", flag)?,
    })
}

fn check(node: &Node) -> Read<Check> {
    let is_field = |entry: &Entry| matches!(&*entry.key, "command" | "exclusive");
    // Any other mapping is a command with `: ` in it, which `text` says to quote.
    if !matches!(&node.value, Value::Map(entries) if entries.iter().any(is_field)) {
        return Ok(Check { command: text(node)?, exclusive: false });
    }
    let fields = Fields::of(node, &["command", "exclusive"])?;
    Ok(Check {
        command: fields.or_default("command", text)?,
        exclusive: fields.or_default("exclusive", flag)?,
    })
}

fn budget(node: &Node) -> Read<Budget> {
    let fields = Fields::of(node, &["usd", "tokens", "jobs"])?;
    Ok(Budget {
        usd: fields.get("usd", dollars)?,
        tokens: fields.get("tokens", count)?,
        jobs: fields.get("jobs", count)?,
    })
}

fn review(node: &Node) -> Read<Review> {
    if let Value::Text(preset) = &node.value {
        return Review::from_fields(Some(preset.parse()?), Vec::new(), None);
    }
    let fields = Fields::of(node, &["preset", "evaluators", "arbiter"])?;
    Review::from_fields(
        fields.get("preset", |node| text(node)?.parse())?,
        fields.or_default("evaluators", |node| list(node, evaluator))?,
        fields.get("arbiter", arbiter)?,
    )
}

fn evaluator(node: &Node) -> Read<Evaluator> {
    if let Value::Text(_) = node.value {
        return Ok(Evaluator { name: text(node)?, agent: None, prompt: String::new() });
    }
    let fields = Fields::of(node, &["name", "agent", "prompt"])?;
    Ok(Evaluator {
        name: fields.or_default("name", text)?,
        agent: fields.get("agent", text)?,
        prompt: fields.or_default("prompt", text)?,
    })
}

fn arbiter(node: &Node) -> Read<Arbiter> {
    if let Value::Text(_) = node.value {
        return rule(node);
    }
    let fields = Fields::of(node, &["rule", "agent", "prompt"])?;
    match (fields.get("rule", rule)?, fields.get("agent", text)?, fields.get("prompt", text)?) {
        (None, agent, prompt) => Ok(Arbiter::Agent {
            agent,
            prompt: prompt.unwrap_or_default(),
            only_for_findings: false,
        }),
        (Some(rule), None, None) => Ok(rule),
        (Some(_), ..) => {
            let cause = "an arbiter is a `rule`, or an `agent` with a `prompt`; remove one";
            Err(PlanError::new(cause)).under("rule")
        }
    }
}

fn rule(node: &Node) -> Read<Arbiter> {
    choose("rule", &text(node)?, &[("all", &Arbiter::All), ("majority", &Arbiter::Majority)])
        .cloned()
}

fn agent(name: &str, node: &Node) -> Read<Agent> {
    let fields = Fields::of(node, &["kind", "command", "program", "args", "model", "env"])?;
    let kind = fields.get("kind", |node| text(node)?.parse())?;
    let command = fields.or_default("command", text)?;
    let program = fields.get("program", text)?;
    let mut agent = match Agent::built_in(name) {
        // `claude: { model: opus }` adjusts the agent that is built in.
        Some(built_in) if kind.is_none() && command.is_empty() => {
            Agent { program: program.unwrap_or(built_in.program), ..built_in }
        }
        _ => Agent::from_fields(kind, command, program.unwrap_or_default())?,
    };
    agent.args.extend(fields.or_default("args", texts)?);
    agent.model = fields.get("model", text)?;
    agent.env = fields.or_default("env", |node| named(node, |_, value| variable(value)))?;
    Ok(agent)
}

fn variable(node: &Node) -> Read<EnvValue> {
    match node.value {
        Value::Map(_) => {
            Fields::of(node, &["secret"])?.or_default("secret", text).map(EnvValue::Secret)
        }
        _ => text(node).map(EnvValue::Text),
    }
}

fn author(node: &Node) -> Read<Author> {
    let fields = Fields::of(node, &["name", "email"])?;
    Ok(Author { name: fields.or_default("name", text)?, email: fields.or_default("email", text)? })
}
