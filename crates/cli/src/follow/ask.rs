//! Asking the person at the terminal for their word on one task.

use anyhow::Result;
use retake_proto::v1::{Run, Task, TaskState, WaitReason};

use crate::api::Api;
use crate::commands::{diff, word};
use crate::context::Context;
use crate::output;
use crate::view::line::{Line, Tone};

/// What is being asked of the person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Answer,
    Decide { has_diff: bool },
    Feedback,
}

/// What their line means.
#[derive(Debug, PartialEq, Eq)]
enum Reply<'a> {
    Later,
    Answer(&'a str),
    Approve,
    Reject(&'a str),
    ShowDiff,
    Next(Step),
}

/// How a line left the question.
pub enum Outcome {
    Open,
    Postponed,
    Settled,
}

/// A question that is on the screen.
pub struct Question {
    /// As it was shown.
    task: Task,
    step: Step,
}

/// Tells one wait of a task from its next, which comes after another job.
pub fn wait_key(task: &Task) -> (u32, u32) {
    (task.id, task.jobs.last().map_or(0, |job| job.id))
}

impl Question {
    pub fn about(task: &Task) -> Self {
        let step = match task.waiting.as_ref().map(|waiting| waiting.reason()) {
            Some(WaitReason::Answer) => Step::Answer,
            reason => Step::Decide {
                has_diff: reason == Some(WaitReason::Approval) && !task.commit.is_empty(),
            },
        };
        Self { task: task.clone(), step }
    }

    pub fn task(&self) -> &Task {
        &self.task
    }

    /// Whether `task`, as it is now, still waits for what was asked.
    pub fn is_open(&self, task: &Task) -> bool {
        task.state() == TaskState::Waiting && wait_key(task) == wait_key(&self.task)
    }

    /// Prints the prompt, and leaves the cursor after it.
    pub fn prompt(&self) -> Result<()> {
        let (question, choices) = match self.step {
            Step::Answer => ("Your answer", "Enter for later"),
            Step::Decide { has_diff: true } => {
                ("Approve?", "y, n, d for the diff, Enter for later")
            }
            Step::Decide { has_diff: false } => ("Approve?", "y, n, Enter for later"),
            Step::Feedback => ("What must change?", "Enter for later"),
        };
        let line = Line::of(Tone::Attention, question).faint(format!(" ({choices})")).plain(" > ");
        output::bytes(line.paint(console::colors_enabled()).as_bytes())
    }

    /// Does what the person's line says.
    pub async fn hear(
        &mut self,
        context: &Context,
        api: &Api,
        run: &Run,
        line: &str,
    ) -> Result<Outcome> {
        let Task { path, commit, .. } = &self.task;
        let to = word::Addressee { run: &run.id, path, wait_id: word::wait_id(&self.task) };
        match interpret(self.step, line.trim()) {
            Reply::Later => return Ok(Outcome::Postponed),
            Reply::Next(step) => self.step = step,
            Reply::ShowDiff => diff::of_task(context, api, run, &self.task, false).await?,
            Reply::Answer(text) => {
                return word::send_answer(api, to, text).await.map(settled);
            }
            Reply::Reject(text) => {
                return word::send_rejection(api, to, text, Vec::new()).await.map(settled);
            }
            Reply::Approve => {
                return word::send_approval(api, to, commit, false).await.map(settled);
            }
        }
        Ok(Outcome::Open)
    }
}

fn settled<T>(_reply: T) -> Outcome {
    Outcome::Settled
}

fn interpret(step: Step, line: &str) -> Reply<'_> {
    match (step, line.to_lowercase().as_str()) {
        (_, "") => Reply::Later,
        (Step::Answer, _) => Reply::Answer(line),
        (Step::Feedback, _) => Reply::Reject(line),
        (Step::Decide { .. }, "y" | "yes") => Reply::Approve,
        (Step::Decide { .. }, "n" | "no") => Reply::Next(Step::Feedback),
        (Step::Decide { has_diff: true }, "d" | "diff") => Reply::ShowDiff,
        (Step::Decide { .. }, _) => Reply::Next(step),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        let step = Step::Decide { has_diff: false };
        assert_eq!(interpret(step, "Yes"), Reply::Approve);
        assert_eq!(interpret(step, "yes, but"), Reply::Next(step));
        assert_eq!(interpret(step, ""), Reply::Later);
        assert_eq!(interpret(step, "n"), Reply::Next(Step::Feedback));
        assert_eq!(interpret(Step::Feedback, "Y"), Reply::Reject("Y"));
    }
}
