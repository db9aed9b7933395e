//! Reading a task's review.

use super::Run;
use crate::TaskId;
use crate::outcome::{Finding, Ruling, Verdict};

impl Run {
    /// The verdicts that are in, each with its evaluator's name, in the review's order.
    pub fn evaluations(&self, task: TaskId) -> impl Iterator<Item = (&str, &Verdict)> {
        let evaluators = self.settings(task).review.evaluators.iter().enumerate();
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
