//! A person speaks: finding the task, and the words that only inform it.

use std::sync::Arc;

use super::{Decided, Decider, Refusal, Tending};
use crate::TaskId;
use crate::event::{EventKind, Word, WordKind};
use crate::outcome::{Finding, MAX_FINDINGS, MAX_FINDINGS_TEXT, MAX_TEXT};
use crate::plan::{Budget, TaskSpec};
use crate::run::{Ask, Phase, Stage, TaskAction};

const MAX_NAME: usize = 200;

/// A person's word.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Their name.
    pub person: String,
    /// The position. If empty, the root, or the one task that waits for this word.
    pub path: String,
    /// The [wait](crate::run::Run::wait_id) that they answer, if they say.
    pub wait_id: String,
    /// What they do.
    pub action: Action,
}

/// What a person can do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Answer a task's question.
    Answer(String),
    /// Approve a candidate, or a list of subtasks.
    Approve {
        /// The commit that they saw, or its start, if they say.
        commit: String,
        /// Whether to land a task that failed on its checks or its review.
        override_rejection: bool,
    },
    /// Reject with this feedback.
    Reject(Feedback),
    /// Give guidance.
    Tell {
        /// The guidance.
        text: String,
        /// Whether to start the next turn now.
        interrupt: bool,
    },
    /// Reopen what failed or was cancelled.
    Retry {
        /// Guidance, if any.
        feedback: String,
        /// Another agent.
        agent: Option<String>,
        /// New limits.
        budget: Budget,
        /// What tells the keys that its jobs now have from others, if they were given any.
        credentials_id: Option<String>,
    },
    /// Cancel a subtree.
    Cancel,
    /// Drop a subtree, and go on without it.
    Skip {
        /// Why, if they say.
        reason: String,
        /// Whether the tasks that need it start without it, instead of being skipped too.
        keep_dependents: bool,
    },
    /// Add these subtasks.
    Add(Vec<TaskSpec>),
    /// Take the prompt, budget and settings that this has.
    Amend(Box<TaskSpec>),
    /// Make a commit's files the task's work.
    HandBack {
        /// Its full id.
        commit: String,
        /// What they did, if they say.
        summary: String,
    },
    /// Move the run onto this revision, or else onto the branch that it started from.
    Update(Option<String>),
    /// Record what the run has on its forge, and act on what was said there.
    Tend(Tending),
    /// Delete the run.
    Delete {
        /// Whether to leave its refs.
        keep_refs: bool,
    },
}

/// What a person wants changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feedback {
    /// In general.
    pub text: String,
    /// In some files and lines.
    pub comments: Vec<Finding>,
    /// The commit that they saw, or its start, if they say.
    pub commit: String,
}

impl From<String> for Feedback {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Feedback {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Feedback {
    /// Its general text, if all of it is within the limits. Only comments can stand in for that text.
    fn validate(&self) -> Result<&str, Refusal> {
        let size: usize = self.comments.iter().map(|it| it.file.len() + it.text.len()).sum();
        if self.comments.len() > MAX_FINDINGS || size > MAX_FINDINGS_TEXT {
            return Err(Refusal::Invalid(format!(
                "a rejection takes at most {MAX_FINDINGS} comments, with {MAX_FINDINGS_TEXT} bytes in all: \
                 leave some for the next round"
            )));
        }
        for comment in &self.comments {
            required(&comment.text)?;
            if comment.file.is_empty() {
                return Err(Refusal::Invalid("a comment names no file: give its path".into()));
            }
        }
        if self.comments.is_empty() { required(&self.text) } else { bounded(&self.text) }
    }
}

impl Decider {
    pub(super) fn obey(&mut self, command: Command) -> Decided {
        validate_name("person", &command.person)?;
        let task = self.addressee(&command)?;
        let Command { person, action, wait_id, .. } = command;
        if !wait_id.is_empty() && self.run.wait_id(task) != Some(wait_id) {
            return Err(self.not_now(task, "it no longer waits for what you saw; look at it again"));
        }
        let word = |kind, text: &str| Word::new(&person, kind, text);
        match action {
            Action::Delete { keep_refs } => self.delete(word(WordKind::Delete, ""), keep_refs),
            _ if let Some(why) = self.run.objection_to_all() => Err(Refusal::NotNow(why.into())),
            Action::Answer(text) => self.answer(task, word(WordKind::Answer, required(&text)?)),
            Action::Approve { commit, override_rejection } => {
                self.approve(task, word(WordKind::Approve, ""), &commit, override_rejection)
            }
            Action::Reject(feedback) => {
                self.turn_down(task, word(WordKind::Reject, feedback.validate()?), feedback, None)
            }
            Action::Tell { text, interrupt } => {
                self.tell(task, word(WordKind::Tell, required(&text)?), interrupt)
            }
            Action::Retry { feedback, agent, budget, credentials_id } => {
                validate_name("credentials_id", credentials_id.as_deref().unwrap_or_default())?;
                let credentials_id = credentials_id.filter(|id| **id != *self.run.credentials_id);
                let word = word(WordKind::Retry, bounded(&feedback)?);
                self.retry(task, Word { agent, budget, credentials_id, ..word })
            }
            Action::Cancel => self.cancel(task, word(WordKind::Cancel, "")),
            Action::Skip { reason, keep_dependents } => {
                self.skip(task, word(WordKind::Skip, bounded(&reason)?), keep_dependents)
            }
            Action::Add(specs) => self.add(task, word(WordKind::Add, ""), specs),
            Action::Amend(changes) => self.amend(task, word(WordKind::Amend, ""), *changes),
            Action::HandBack { commit, summary } => {
                self.hand_back(task, word(WordKind::HandBack, ""), &commit, bounded(&summary)?)
            }
            Action::Tend(tending) => self.tend(task, &person, tending),
            Action::Update(onto) => self.update(task, word(WordKind::Update, ""), onto),
        }
    }

    /// The current attempt that a command is for.
    fn addressee(&self, Command { path, action, .. }: &Command) -> Result<TaskId, Refusal> {
        let awaits = |stage: &Stage| match action {
            Action::Answer(_) => *stage == Stage::Waiting(Ask::Answer),
            Action::Approve { .. } | Action::Reject(_) => *stage != Stage::Waiting(Ask::Answer),
            _ => false,
        };
        let mut waiting = self.run.waiting_tasks().filter(|t| path.is_empty() && awaits(&t.stage));
        match (waiting.next(), waiting.next()) {
            (Some(only), None) => Ok(only.id),
            (Some(one), Some(other)) => {
                let [one, other] = [one, other].map(|task| &self.run.position(task.id).path);
                Err(Refusal::Invalid(format!(
                    "several tasks wait: name one, such as `{one}` or `{other}`"
                )))
            }
            (None, _) => Ok(self.run.current(self.run.find(path)?)?.id),
        }
    }

    pub(super) fn record(&mut self, task: TaskId, word: Word) -> Decided {
        self.emit(task, EventKind::WordGiven(Arc::new(word)))
    }

    /// Says where a task stands, and then `why` that is no place for the command.
    pub(super) fn not_now(&self, task: TaskId, why: &str) -> Refusal {
        let (path, stage) = (&self.run.position(task).path, &self.run[task].stage);
        Refusal::NotNow(format!("`{path}` is {stage}: {why}"))
    }

    /// Refuses an action that does not fit where a task stands.
    pub(super) fn allow(&self, task: TaskId, action: TaskAction) -> Decided {
        self.run.objection(task, action).map_or(Ok(()), |why| Err(self.not_now(task, why)))
    }

    pub(super) fn answer(&mut self, task: TaskId, word: Word) -> Decided {
        self.allow(task, TaskAction::Answer)?;
        self.record(task, Word { subject: self.run.question(task), ..word })?;
        self.enter(task, Phase::Build)
    }

    fn tell(&mut self, task: TaskId, word: Word, interrupt: bool) -> Decided {
        self.allow(task, TaskAction::Tell)?;
        let interrupted = interrupt && self.run[task].stage.can_take_a_turn();
        self.record(task, Word { interrupted, ..word })?;
        if interrupted {
            return self.enter(task, Phase::Build);
        }
        Ok(())
    }
}

pub(super) fn validate_name(field: &str, name: &str) -> Decided {
    if name.len() > MAX_NAME || name.contains(char::is_control) {
        return Err(Refusal::Invalid(format!("`{field}` is one line of at most {MAX_NAME} bytes")));
    }
    Ok(())
}

fn bounded(text: &str) -> Result<&str, Refusal> {
    if text.len() > MAX_TEXT {
        return Err(Refusal::Invalid(format!(
            "the text is longer than {MAX_TEXT} bytes: shorten it"
        )));
    }
    Ok(text.trim())
}

pub(super) fn required(text: &str) -> Result<&str, Refusal> {
    match bounded(text)? {
        "" => Err(Refusal::Invalid("the text is empty: say what the agent should know".into())),
        text => Ok(text),
    }
}
