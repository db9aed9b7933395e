//! What a run can tell people of a task's work.

use super::{Phase, Run, Stage, Task};
use crate::TaskId;
use crate::outcome::BaseFailure;

/// How builders begin to say what they left out. Their prompt asks for the first.
const ADMISSIONS: &[&str] = &[
    "not done",
    "left undone",
    "could not",
    "couldn't",
    "unable to",
    "i could not",
    "i couldn't",
    "i did not",
    "i was unable",
    "i was not able",
];

impl Run {
    /// What a task's agent says that it did, or else what the last attempt to say anything said.
    /// An attempt that only mends a merge tells of that, and not of the task.
    pub fn summary(&self, task: TaskId) -> &str {
        let own = self.attempts(task).filter(|task| task.resolution.is_none());
        own.map(|task| &*task.summary).find(|text| !text.is_empty()).unwrap_or("")
    }

    /// The parts of that summary in which the builder says what it could not do.
    pub fn undone(&self, task: TaskId) -> String {
        let parts: Vec<_> = self.summary(task).split("\n\n").filter_map(admission).collect();
        parts.join("\n")
    }

    /// Whether an attempt's work was accepted. The root's is before its branch is published.
    pub fn has_landed(&self, task: TaskId) -> bool {
        matches!(self[task].last_stage(), Stage::Completed | Stage::Ready(Phase::Publish))
    }

    /// Whether a task's work is left out of the result, because it or a task above it was skipped.
    pub fn is_dropped(&self, task: TaskId) -> bool {
        let later = |task: &&Task| task.superseded_by.map(|id| &self[id]);
        let above = std::iter::successors(Some(task), |&task| self.position(task).parent);
        above.into_iter().any(|task| {
            let mut attempts = std::iter::successors(Some(&self[task]), later);
            attempts.find(|it| it.stage.is_done()).is_some_and(|it| it.stage == Stage::Skipped)
        })
    }

    /// What to do about the check that a task failed as its base does.
    pub fn base_advice(&self, task: TaskId) -> Option<String> {
        let failed = self.base_failure(task)?;
        let BaseFailure { missing_program, .. } = failed.on_base.as_ref()?;
        let setup = &self.settings(task).setup;
        Some(match missing_program {
            Some(name) if setup.is_empty() => format!(
                "`{name}` was not found. Install it where Retake runs and then `retry`, or give \
                 the plan a `setup` that installs it."
            ),
            Some(name) => format!(
                "`{name}` was not found. Install it where Retake runs and then `retry`, or have \
                 `setup` install it and call it by its path."
            ),
            None if failed.command == **setup => {
                "`setup` fails before any change. Mend it, and try it with `retake check`.".into()
            }
            None if setup.is_empty() => {
                "Unless it is a task's job to make it pass, mend the base or the check. A checkout \
                 has only tracked files, so installed dependencies need a `setup`. `retake check` \
                 tries a plan's checks with no agent."
                    .into()
            }
            None => "Unless it is a task's job to make it pass, mend the base or the check. \
                     `retake check` tries a plan's checks with no agent."
                .into(),
        })
    }
}

/// A paragraph from its first sentence that begins as an admission does.
fn admission(paragraph: &str) -> Option<&str> {
    let after_stops = paragraph.match_indices(['.', ';', '\n']).map(|(at, _)| at + 1);
    let mut sentences = [0].into_iter().chain(after_stops).map(|at| {
        paragraph[at..].trim_start_matches(|c: char| c.is_whitespace() || "-*#".contains(c))
    });
    let begins = |text: &str, words: &str| {
        text.get(..words.len()).is_some_and(|start| start.eq_ignore_ascii_case(words))
    };
    sentences.find(|text| ADMISSIONS.iter().any(|words| begins(text, words))).map(str::trim_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_admission_starts_a_sentence_and_runs_to_the_end_of_its_paragraph() {
        assert_eq!(
            admission("Not done: the docs.\nAnd tests.\n"),
            Some("Not done: the docs.\nAnd tests.")
        );
        assert_eq!(admission("It parses. I could not run it."), Some("I could not run it."));
        assert_eq!(admission("Mend the login, which users could not pass."), None);
    }
}
