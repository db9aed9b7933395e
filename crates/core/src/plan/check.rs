//! Commands that a candidate must pass, and the plan that does nothing but run them.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Overrides, Plan, Settings, TaskSpec};

/// A shell command that must succeed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    /// Run by `sh -c` in a checkout.
    pub command: String,
    /// Whether it runs with no other check of the repository on its executor.
    pub exclusive: bool,
}

impl From<&str> for Check {
    fn from(command: &str) -> Self {
        Self { command: command.to_owned(), exclusive: false }
    }
}

impl Check {
    /// Whether the command has `name` in it as a whole word, such as a variable or a program.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        self.command.match_indices(name).any(|(at, _)| {
            !self.command[..at].ends_with(is_in_word)
                && !self.command[at + name.len()..].starts_with(is_in_word)
        })
    }
}

impl Plan {
    /// The same repository, with one subtask for each different `setup` and checks that this plan
    /// has, and nothing else. `None` if it has neither.
    pub(crate) fn only_checks(self) -> Option<Self> {
        let (mut tasks, mut seen) = (Vec::new(), HashSet::new());
        let mut unvisited = vec![(&self.root, "the root".to_owned(), Settings::default())];
        while let Some((spec, name, inherited)) = unvisited.pop() {
            let settings = inherited.with(&spec.overrides);
            let subtasks = spec.tasks.iter().rev();
            unvisited.extend(subtasks.map(|it| (it, format!("`{}`", it.key), settings.clone())));
            let Settings { setup, checks, runs_on, workdir, sandbox, .. } = settings.clone();
            if !(setup.is_empty() && checks.is_empty())
                && seen.insert((setup, checks, runs_on, workdir, sandbox))
            {
                tasks.push(checking(tasks.len(), &name, settings));
            }
        }
        let title = "Check the base".to_owned();
        let root = TaskSpec { title, tasks, ..TaskSpec::default() };
        (!root.tasks.is_empty()).then_some(Self {
            root,
            notify: Vec::new(),
            pull_request: None,
            ..self
        })
    }
}

fn checking(index: usize, owner: &str, settings: Settings) -> TaskSpec {
    // `setup` runs only where there is something to set up for.
    let checks =
        if settings.checks.is_empty() { [Check::from("true")].into() } else { settings.checks };
    let settings = Settings {
        checks,
        review: Arc::default(),
        conflict_review: None,
        format: Default::default(),
        protect: Default::default(),
        cold_check: true,
        ..settings
    };
    TaskSpec {
        key: if index == 0 { "checks".into() } else { format!("checks-{}", index + 1) },
        title: format!("The checks of {owner}"),
        overrides: Overrides::spelling_out(settings),
        ..TaskSpec::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_mentions_only_whole_words() {
        let check = Check::from("ls $RETAKE_TASK_DIR && my-lint ${RETAKE_BASE}");
        assert!(check.mentions("RETAKE_BASE") && check.mentions("my-lint"));
        assert!(!check.mentions("RETAKE_TASK") && !check.mentions("int"));
    }
}
