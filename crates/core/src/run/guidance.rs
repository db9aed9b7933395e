//! Whether a person's guidance has reached an agent, or can now.

use super::{Job, Phase, Run, Stage};
use crate::TaskId;
use crate::event::WordKind;

/// Which agents have been started with some guidance in their prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hearers {
    /// None.
    Nobody,
    /// Only reviewers.
    Reviewers,
    /// A builder of the task, or of one below it.
    Builder,
}

impl Stage {
    /// Whether a task in this stage can go back to its agent: it has started, has no subtasks under
    /// way, and has not landed.
    pub fn can_take_a_turn(&self) -> bool {
        match self {
            Self::Ready(phase) => phase.can_return_to_builder(),
            Self::Waiting(_) => true,
            _ => false,
        }
    }
}

impl Run {
    /// Who has heard the word at `index` among a task's, if that is guidance.
    pub fn hearers(&self, task: TaskId, index: usize) -> Option<Hearers> {
        let word = self[task].words.get(index)?;
        if word.text.is_empty() || !matches!(word.kind, WordKind::Tell | WordKind::Retry) {
            return None;
        }
        let first = *self[task].jobs_after_words.get(index)?;
        let (mut hearers, mut unvisited) = (Hearers::Nobody, vec![task]);
        while let Some(position) = unvisited.pop() {
            let attempts = self.attempts(self.current(position).ok()?.id);
            let later = attempts.flat_map(|it| &it.jobs).filter(|&&job| job >= first);
            for job in later.map(|&job| &self[job]).filter(|job| starts_an_agent(job)) {
                if job.step.phase() == Phase::Build {
                    return Some(Hearers::Builder);
                }
                hearers = Hearers::Reviewers;
            }
            unvisited.extend(self.subtasks_of_position(position));
        }
        Some(hearers)
    }
}

/// A job that failed before it wrote a prompt, as in `setup`, told its agent nothing.
fn starts_an_agent(job: &Job) -> bool {
    let wrote_no_prompt = job.end.as_ref().is_some_and(|end| end.result.prompt_size == 0);
    job.call.is_some() && !(wrote_no_prompt && job.failure().is_some())
}
