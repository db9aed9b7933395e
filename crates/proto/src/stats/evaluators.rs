//! What came of each evaluator's findings. It goes by an attempt's jobs, since the attempt itself
//! forgets its verdicts whenever it goes back to its builder.

use std::collections::BTreeMap;

use retake_core::event::{Disposition, RejectionCause};
use retake_core::outcome::{Outcome, Verdict};
use retake_core::run::{Job, Phase, Run, Task};

use crate::v1::EvaluatorStats;

/// The verdicts on one candidate by their evaluators' indexes, each with the index of its row.
type Round<'a> = BTreeMap<usize, (usize, &'a Verdict)>;

/// A row for each job of an attempt's evaluators that has ended.
pub(super) fn count(run: &Run, task: &Task) -> Vec<EvaluatorStats> {
    let (mut rows, mut round) = (Vec::new(), Round::new());
    for job in task.jobs.iter().map(|&job| &run[job]).filter(|job| job.end.is_some()) {
        match (job.step.phase(), verdict_of(job)) {
            (Phase::Evaluate, verdict) => {
                round.extend(verdict.map(|it| (job.step.evaluator, (rows.len(), it))));
                rows.push(row(run, job, verdict));
            }
            (Phase::Arbitrate, Some(arbiter)) => {
                let ruling = |number, _: &Verdict| Some(arbiter.ruling_on(number)?.upheld);
                settle(&mut rows, std::mem::take(&mut round), ruling);
            }
            (Phase::Arbitrate, None) => {}
            _ => round.clear(),
        }
    }
    if task.rejected.as_ref().is_some_and(|it| it.rejection.cause == RejectionCause::Review) {
        settle(&mut rows, round, |_, verdict| (!verdict.approved).then_some(true));
    }
    rows
}

fn verdict_of(job: &Job) -> Option<&Verdict> {
    let end = job.end.as_ref().filter(|end| end.disposition == Disposition::Accepted)?;
    match &end.result.outcome {
        Outcome::Verdict(verdict) => Some(verdict),
        _ => None,
    }
}

fn row(run: &Run, job: &Job, verdict: Option<&Verdict>) -> EvaluatorStats {
    let (agent, (usage, unpriced_jobs)) = (job.agent().unwrap_or_default(), super::spent([job]));
    EvaluatorStats {
        evaluator: job.evaluator.as_deref().unwrap_or_default().to_owned(),
        agent: agent.to_owned(),
        model: run.plan().model_of(agent).to_owned(),
        reviews: u64::from(verdict.is_some()),
        findings: verdict.map_or(0, |verdict| verdict.findings.len() as u64),
        usage,
        unpriced_jobs,
        ..EvaluatorStats::default()
    }
}

/// `is_upheld` is asked about each finding, by its number and with the verdict that it is in.
fn settle(
    rows: &mut [EvaluatorStats],
    round: Round<'_>,
    is_upheld: impl Fn(u32, &Verdict) -> Option<bool>,
) {
    let mut numbers = 1..;
    for &(index, verdict) in round.values() {
        for number in numbers.by_ref().take(verdict.findings.len()) {
            let upheld = is_upheld(number, verdict);
            rows[index].upheld += u64::from(upheld == Some(true));
            rows[index].dismissed += u64::from(upheld == Some(false));
        }
    }
    let catchers = round.values().map(|&(index, _)| index).filter(|&index| rows[index].upheld > 0);
    if let [only] = catchers.collect::<Vec<_>>()[..] {
        rows[only].sole_catches = 1;
    }
}
