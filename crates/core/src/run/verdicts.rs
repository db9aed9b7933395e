//! Reading a task's review.

use std::sync::Arc;

use super::{Run, Task};
use crate::TaskId;
use crate::outcome::{Finding, Ruling, Verdict};
use crate::plan::Review;

impl Run {
    /// The review that a task's present candidate gets.
    pub fn review(&self, task: TaskId) -> &Arc<Review> {
        self[task].review.as_ref().unwrap_or_else(|| self.review_in_force(task))
    }

    pub(super) fn review_in_force(&self, task: TaskId) -> &Arc<Review> {
        let settings = self.settings(task);
        if self[task].has_narrow_review {
            settings.review_of_resolution()
        } else {
            &settings.review
        }
    }

    /// The findings that a task's work was approved in spite of, and that no arbiter dismissed.
    pub fn open_findings(&self, task: TaskId) -> Vec<Finding> {
        let before_conflict = |task: &&Task| Some(&self[task.resolution.as_ref()?.approved]);
        let mut open = Vec::new();
        for task in std::iter::successors(Some(&self[task]), before_conflict) {
            let arbiter = task.arbitration.as_deref();
            let stands =
                |number| arbiter.and_then(|it| it.ruling_on(number)).is_none_or(|it| it.upheld);
            let found = self.numbered_findings(task.id).filter(|&(number, _)| stands(number));
            open.extend(found.map(|(_, finding)| finding));
            open.extend(arbiter.into_iter().flat_map(|verdict| verdict.findings_of("arbiter")));
        }
        open
    }

    /// The verdicts that are in, each with its evaluator's name, in the review's order.
    pub fn evaluations(&self, task: TaskId) -> impl Iterator<Item = (&str, &Verdict)> {
        let evaluators = self.review(task).evaluators.iter().enumerate();
        evaluators
            .filter_map(move |(index, by)| Some((by.name.as_str(), self[task].verdict(index)?)))
    }

    /// The evaluators' findings, numbered as an arbiter rules on them.
    pub fn numbered_findings(&self, task: TaskId) -> impl Iterator<Item = (u32, Finding)> {
        (1..).zip(self.evaluations(task).flat_map(|(name, verdict)| verdict.findings_of(name)))
    }
}

impl Verdict {
    /// Its findings, marked as those of `source`.
    pub fn findings_of(&self, source: &str) -> impl Iterator<Item = Finding> {
        self.findings
            .iter()
            .map(move |finding| Finding { source: source.into(), ..finding.clone() })
    }

    /// An arbiter's word on the finding with this number.
    pub fn ruling_on(&self, number: u32) -> Option<&Ruling> {
        self.rulings.iter().find(|ruling| ruling.finding == number)
    }
}
