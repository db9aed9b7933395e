//! Task Master's `tasks.json`: one list, or one for each tag.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use retake_core::plan::{MAX_TASKS, TaskSpec};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Imported, Keys};

const DEFAULT_TAG: &str = "master";
const CLOSED: [&str; 3] = ["done", "completed", "cancelled"];

#[derive(Deserialize)]
struct List {
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    id: Id,
    title: String,
    status: Option<String>,
    description: Option<String>,
    details: Option<String>,
    acceptance_criteria: Option<String>,
    test_strategy: Option<String>,
    dependencies: Option<Vec<Id>>,
    subtasks: Option<Vec<Task>>,
}

/// The same task is `3` in one place and `"3"` in another.
#[derive(Deserialize)]
struct Id(Value);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::String(text) => text.fmt(f),
            other => other.fmt(f),
        }
    }
}

impl Task {
    fn is_open(&self) -> bool {
        !self.status.as_deref().is_some_and(|status| CLOSED.contains(&status))
    }

    /// Its texts, and those of its open subtasks, under a heading that starts with `label`.
    fn write(&self, label: &str, prompt: &mut String) {
        *prompt += &format!("{label} {}: {}\n\n", self.id, self.title);
        for (name, text) in [
            ("", &self.description),
            ("", &self.details),
            ("Acceptance criteria: ", &self.acceptance_criteria),
            ("How to test it: ", &self.test_strategy),
        ] {
            let text = text.iter().filter(|text| !text.trim().is_empty());
            prompt.extend(text.map(|text| format!("{name}{text}\n\n")));
        }
        let subtasks = self.subtasks.iter().flatten().filter(|it| it.is_open());
        subtasks.for_each(|subtask| subtask.write("### Subtask", prompt));
    }
}

pub(crate) fn lists(text: &str) -> serde_json::Result<BTreeMap<String, Vec<Task>>> {
    let file: Value = serde_json::from_str(text)?;
    let tags = match file.get("tasks") {
        Some(Value::Array(_)) => [(DEFAULT_TAG.into(), List::deserialize(file)?)].into(),
        _ => BTreeMap::<String, List>::deserialize(file)?,
    };
    Ok(tags.into_iter().map(|(tag, list)| (tag, list.tasks)).collect())
}

pub(crate) fn read(text: &str, wanted: Option<&str>) -> Result<Imported, Error> {
    let mut lists = lists(text)?;
    if lists.values().all(Vec::is_empty) {
        return Err(Error::NoTasks);
    }
    let has_work = |tasks: &[Task]| tasks.iter().any(Task::is_open);
    let open: Vec<_> = lists.iter().filter(|it| has_work(it.1)).map(|it| it.0.clone()).collect();
    let tag = match (wanted, &*open) {
        (Some(tag), _) => tag,
        (None, []) => return Err(Error::AllDone),
        (None, [only]) => only,
        (None, _) if open.iter().any(|tag| tag == DEFAULT_TAG) => DEFAULT_TAG,
        (None, _) => return Err(Error::WhichTag(open)),
    };
    let all = lists.remove(tag).ok_or_else(|| Error::WhichTag(lists.into_keys().collect()))?;
    let mut imported = tasks_of(&all)?;
    let others: Vec<_> = open.iter().map(String::as_str).filter(|other| *other != tag).collect();
    if !others.is_empty() {
        let others = others.join(", ");
        imported.warnings.push(format!(
            "only the tag {tag} is taken; `retake import --tag` takes one of these instead: {others}"
        ));
    }
    Ok(imported)
}

fn tasks_of(all: &[Task]) -> Result<Imported, Error> {
    if all.iter().filter(|task| task.is_open()).count() > MAX_TASKS {
        return Err(Error::TooMany);
    }
    let (mut imported, mut keys) = (Imported::default(), Keys::default());
    let mut key_of = |task: &Task| keys.for_name(&format!("task {}", task.id));
    let keyed: Vec<_> =
        all.iter().map(|task| (task, task.is_open().then(|| key_of(task)))).collect();
    let by_id: HashMap<_, _> = keyed.iter().map(|(task, key)| (task.id.to_string(), key)).collect();
    for (task, key) in keyed.iter().filter_map(|(task, key)| Some((task, key.clone()?))) {
        let mut spec = TaskSpec { key, title: task.title.clone(), ..TaskSpec::default() };
        task.write("## Task", &mut spec.prompt);
        for id in task.dependencies.iter().flatten().map(Id::to_string) {
            // `3.2` is a subtask of 3.
            match by_id.get(&id).or_else(|| by_id.get(id.split_once('.')?.0)) {
                Some(Some(key)) if *key != spec.key && !spec.needs.contains(key) => {
                    spec.needs.push(key.clone());
                }
                Some(_) => {}
                None => imported.warnings.push(format!(
                    "task {} depends on {id}, which the list does not have",
                    task.id
                )),
            }
        }
        imported.tasks.push(spec);
    }
    if imported.tasks.is_empty() { Err(Error::AllDone) } else { Ok(imported) }
}
