//! Reads the task lists of other tools as plans: Markdown, as Spec Kit, OpenSpec, Kiro, superpowers and
//! people write it, and Task Master's JSON.
//!
//! Nothing here does I/O. No item is reworded: a prompt has its lines as the file does.

mod markdown;
mod task_master;

use std::collections::HashSet;

use retake_core::plan::{MAX_TASKS, Plan, TaskSpec};
use retake_core::text;
use serde::Serialize;

const MAX_TITLE: usize = 200;
const MAX_KEY: usize = 40;

/// A task list, and where an agent finds it.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The file's text.
    pub text: &'a str,
    /// Its path from the top of its repository, if it is in one.
    pub path: Option<&'a str>,
    /// Such paths of the documents that it goes with.
    pub companions: &'a [String],
    /// Which of Task Master's lists to take.
    pub tag: Option<&'a str>,
}

/// What a list has left to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    /// The list's own title, if it has one.
    pub title: String,
    /// At least one task.
    pub tasks: Vec<TaskSpec>,
    /// What the user should know of.
    pub warnings: Vec<String>,
}

/// Why a file gives no plan.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is no list.
    #[error("it has no tasks; to run its text as one prompt, pass it to `-p -`")]
    NoTasks,
    /// It has nothing left to do.
    #[error("every item in it is ticked; to run its text as one prompt, pass it to `-p -`")]
    AllDone,
    /// It has more than a plan may.
    #[error("it has more than {MAX_TASKS} tasks; split it, or put its items under headings")]
    TooMany,
    /// It is JSON of another shape.
    #[error("it is not a list of Task Master's: {0}")]
    Json(#[from] serde_json::Error),
    /// It has several lists, and not the one that was asked for.
    #[error("choose one of its tags with `retake import --tag`: {}", .0.join(", "))]
    WhichTag(Vec<String>),
}

/// The names of the documents that these tools keep beside a list.
pub const COMPANIONS: &[&str] = &[
    "proposal.md",
    "requirements.md",
    "spec.md",
    "specs",
    "plan.md",
    "design.md",
    "data-model.md",
    "contracts",
    "research.md",
    "quickstart.md",
    "../docs/prd.md",
    "../docs/prd.txt",
];

/// Whether `text` is meant as a list of Task Master's.
pub fn is_task_master(text: &str) -> bool {
    task_master::lists(text).is_ok_and(|lists| lists.values().any(|tasks| !tasks.is_empty()))
}

/// Reads a list of either kind.
pub fn import(source: Source<'_>) -> Result<Imported, Error> {
    let text = source.text.replace("\r\n", "\n").replace('\r', "\n");
    let mut imported = match text.trim_start().strip_prefix('{').map(str::trim_start) {
        Some(rest) if rest.starts_with(['"', '}']) => task_master::read(&text, source.tag)?,
        _ => markdown::read(&text, source.path.is_some())?,
    };
    let guidance = guidance(source);
    for task in &mut imported.tasks {
        task.title = title(&task.title);
        task.prompt = format!("{}\n{guidance}", task.prompt.trim_matches('\n').trim_end());
    }
    Ok(Imported { title: title(&imported.title), ..imported })
}

fn title(text: &str) -> String {
    text::first_line(text, MAX_TITLE).replace(char::is_control, " ")
}

fn guidance(Source { path, companions, .. }: Source<'_>) -> String {
    let Some(path) = path else { return String::new() };
    let mut text = format!(
        "\nThis is one part of the list in `{path}`, which gives the background. Do only this part, \
         and leave that file as it is.\n"
    );
    if !companions.is_empty() {
        text += &format!("Read what you need of `{}` first.\n", companions.join("`, `"));
    }
    text
}

impl Imported {
    /// The plan, with no repository and no settings.
    pub fn into_plan(self) -> Plan {
        let root = TaskSpec { title: self.title, tasks: self.tasks, ..TaskSpec::default() };
        Plan { root, ..Plan::default() }
    }

    /// The plan as a file that is to lie in its repository, with this preset as its review.
    pub fn to_yaml(&self, review: Option<&str>) -> Result<String, impl std::error::Error + use<>> {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(skip_serializing_if = "str::is_empty")]
            title: &'a str,
            repo: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            review: Option<&'a str>,
            tasks: Vec<Task<'a>>,
        }
        #[derive(Serialize)]
        struct Task<'a> {
            key: &'a str,
            title: &'a str,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            needs: &'a [String],
            prompt: &'a str,
        }
        let tasks = self.tasks.iter().map(|TaskSpec { key, title, needs, prompt, .. }| Task {
            key,
            title,
            needs,
            prompt,
        });
        serde_saphyr::to_string(&File {
            title: &self.title,
            repo: ".",
            review,
            tasks: tasks.collect(),
        })
    }
}

/// Makes keys of names, and no key twice.
#[derive(Default)]
struct Keys(HashSet<String>);

impl Keys {
    fn for_name(&mut self, name: &str) -> String {
        let mut key = String::new();
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '.';
        for word in name.split(|c| !is_in_word(c)).map(|word| word.trim_matches('.')) {
            if key.len() + word.len() >= MAX_KEY {
                break;
            }
            if !word.is_empty() {
                key += if key.is_empty() { "" } else { "-" };
                key += &word.to_ascii_lowercase();
            }
        }
        if key.is_empty() {
            key = format!("task-{}", self.0.len() + 1);
        }
        while !self.0.insert(key.clone()) {
            key = format!("{key}-{}", self.0.len() + 1);
        }
        key
    }
}
