//! What `retake check` found.

use std::collections::HashMap;

use retake_proto::v1::event::Kind;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{Checked, Event, RunState, Task, TaskSpec, TaskState};
use serde::Serialize;

use super::line::{Line, Tone, block};
use super::model::RunView;
use super::words::{code, short};

/// How `setup` and the checks ended on the base. This is also the command's JSON.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub passed: bool,
    base_commit: String,
    /// One for each different `setup` and checks that the plan has.
    sets: Vec<Set>,
    /// Why the run stopped, if no set says.
    #[serde(skip_serializing_if = "String::is_empty")]
    error: String,
}

#[derive(Debug, Serialize)]
struct Set {
    title: String,
    commands: Vec<Command>,
    /// Why its job gave no result.
    #[serde(skip_serializing_if = "String::is_empty")]
    error: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    advice: String,
}

#[derive(Debug, Serialize)]
struct Command {
    kind: CommandKind,
    command: String,
    result: CommandResult,
    /// The end of what it printed, if it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum CommandKind {
    Setup,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum CommandResult {
    Passed,
    /// It failed, and passed when it was run again.
    Flaky,
    Failed,
    NotRun,
}

impl Results {
    /// Reads a run that only checked the base, with all its events.
    pub fn of(view: &RunView, events: &[Event]) -> Self {
        let (mut specs, mut checked) = (&[][..], HashMap::new());
        for event in events {
            match &event.kind {
                Some(Kind::RunSubmitted(run)) => {
                    let root = run.plan.as_ref().and_then(|plan| plan.root.as_ref());
                    specs = root.map_or(&[], |root| &root.tasks);
                }
                Some(Kind::JobEnded(ended)) => {
                    let outcome = ended.result.as_ref().and_then(|it| it.outcome.as_ref());
                    if let Some(Outcome::Checked(result)) = outcome {
                        checked.insert(event.task_id, result);
                    }
                }
                _ => {}
            }
        }
        let sets = specs.iter().filter_map(|spec| {
            let task = view.tasks().rfind(|task| task.path == spec.key)?;
            Some(Set::of(spec, task, checked.get(&task.id).copied()))
        });
        let run = view.run();
        let is_told = view.tasks().any(|it| it.parent_id != 0 && it.state() == TaskState::Failed);
        let error = match run.state() {
            RunState::Cancelled => "someone cancelled the run".into(),
            _ if is_told => String::new(),
            _ => run.reason.clone(),
        };
        let (passed, base_commit) = (run.state() == RunState::Completed, run.base_commit.clone());
        Self { passed, base_commit, sets: sets.collect(), error }
    }

    /// Whether this command was reached, and succeeded.
    pub fn has_passed(&self, command: &str) -> bool {
        let mut commands = self.sets.iter().flat_map(|set| &set.commands);
        commands.any(|it| it.command == command && it.result == CommandResult::Passed)
    }

    /// A line for each command, the output of those that failed, and the verdict.
    pub fn lines(&self) -> Vec<Line> {
        let mut parts: Vec<_> = self.sets.iter().map(|it| it.lines(self.sets.len() > 1)).collect();
        let base = match short(&self.base_commit) {
            "" => "The plan".to_owned(),
            commit => format!("The base {commit}"),
        };
        let mut commands = self.sets.iter().flat_map(|set| &set.commands);
        let verdict = if self.passed {
            Line::of(Tone::Good, format!("{base} passes."))
        } else if commands.any(|command| command.result == CommandResult::Failed) {
            Line::of(Tone::Bad, format!("{base} fails."))
        } else {
            Line::of(Tone::Bad, "The base could not be checked.")
        };
        parts.push([verdict].into_iter().chain(block("", Tone::Plain, &self.error)).collect());
        parts.join(&Line::default())
    }
}

impl Set {
    fn of(spec: &TaskSpec, task: &Task, checked: Option<&Checked>) -> Self {
        let setup = spec.setup.as_ref().filter(|setup| !setup.is_empty());
        let checks = spec.checks.as_ref().map_or(&[][..], |checks| &checks.values);
        // The server gives a `setup` with no checks this one, so that it is run.
        let checks = if setup.is_some() && checks == ["true"] { &[] } else { checks };
        let failed = checked.and_then(|checked| checked.failed.as_ref());
        // They run in order, until one fails.
        let mut is_reached = failed.is_some() || task.state() == TaskState::Completed;
        let commands = (setup.map(|setup| (CommandKind::Setup, setup)).into_iter())
            .chain(checks.iter().map(|check| (CommandKind::Check, check)));
        let commands = commands.map(|(kind, command)| {
            let failure = failed.filter(|failed| is_reached && failed.command == *command);
            let result = match failure {
                Some(_) => CommandResult::Failed,
                None if !is_reached => CommandResult::NotRun,
                None if task.flaky_checks.contains(command) => CommandResult::Flaky,
                None => CommandResult::Passed,
            };
            is_reached &= failure.is_none();
            let output = failure.map(|failure| failure.output.clone()).unwrap_or_default();
            Command { kind, command: command.clone(), result, output }
        });
        let missing = failed.and_then(|it| it.on_base.as_ref()).map(|base| &base.missing_program);
        let advice = missing.filter(|name| !name.is_empty()).map(|name| {
            format!("`{name}` was not found. Install it where Retake runs, or have `setup` do so.")
        });
        Self {
            title: task.title.clone(),
            commands: commands.collect(),
            error: if failed.is_none() { task.failure.clone() } else { String::new() },
            advice: advice.unwrap_or_default(),
        }
    }

    fn lines(&self, has_title: bool) -> Vec<Line> {
        let mut lines = Vec::from_iter(has_title.then(|| Line::of(Tone::Strong, &self.title)));
        for Command { kind, command, result, output } in &self.commands {
            let (tone, mark, word) = match result {
                CommandResult::Passed => (Tone::Good, "✓", "passed"),
                CommandResult::Flaky => (Tone::Attention, "✓", "is flaky: it failed, then passed"),
                CommandResult::Failed => (Tone::Bad, "✗", "failed"),
                CommandResult::NotRun => (Tone::Faint, "·", "was not run"),
            };
            let kind = if *kind == CommandKind::Setup { "setup" } else { "check" };
            let what = format!(" {kind} {} ", code(command));
            lines.push(Line::of(tone, mark).plain(what).with(tone, word));
            lines.extend(block("    ", Tone::Plain, output));
        }
        lines.extend(block("", Tone::Bad, &self.error));
        lines.extend(block("", Tone::Attention, &self.advice));
        lines
    }
}
