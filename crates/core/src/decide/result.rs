//! The one path for results, however they arrive.

use std::sync::Arc;

use super::{Decided, Decider, Remark};
use crate::Time;
use crate::event::{Disposition, EventKind};
use crate::outcome::{Failure, FailureKind, JobResult, Outcome};
use crate::plan::validate_subtasks;
use crate::run::{Job, Phase, Step};

impl Decider {
    pub(super) fn take_result(&mut self, mut result: JobResult) -> Decided {
        let Some(job) = self.run.job(result.job) else {
            self.remarks.push(Remark::UnknownJob(result.job));
            return Ok(());
        };
        let step = job.step;
        result.usage = self.run.priced(job, result.usage);
        if job.end.is_some() {
            // A job that was given up may still report, and what it cost was spent all the same.
            let brings_usage = job.usage.is_unknown() && !result.usage.is_unknown();
            self.remarks.push(Remark::RepeatedResult(result.job));
            if brings_usage {
                self.emit(step.task, EventKind::LateUsageCounted(result.job, result.usage))?;
            }
            return Ok(());
        }

        if let Some(failure) = self.fault_in(job, &result.outcome) {
            result.outcome = Outcome::Failure(failure);
        }
        result.clip();
        let result = Arc::new(result);
        if job.stopping {
            self.remarks.push(Remark::LateResult(result.job));
            return self.end_job(&result, Disposition::Dropped, None);
        }
        self.act_on(step, &result)
    }

    fn act_on(&mut self, step: Step, result: &Arc<JobResult>) -> Decided {
        let task = step.task;
        if !matches!(result.outcome, Outcome::Failure(_)) {
            self.end_job(result, Disposition::Accepted, None)?;
        }
        match &result.outcome {
            Outcome::Failure(failure) => self.job_failed(step, result, failure),
            Outcome::Prepared(_) => self.prepared(task),
            Outcome::Built(built) => self.built(task, built),
            Outcome::Checked(checked) => self.checked(task, checked.failed.as_ref()),
            Outcome::Verdict(_) if step.phase() == Phase::Evaluate => self.evaluated(task),
            Outcome::Verdict(verdict) => self.arbitrated(task, verdict),
            Outcome::Merged(merged) if step.phase() == Phase::Check => {
                self.caught_up(result.job, merged)
            }
            Outcome::Merged(merged) => self.merged(result.job, merged),
            Outcome::Published(_) => self.complete(task),
            Outcome::CleanedUp => {
                self.deleted = true;
                Ok(())
            }
        }
    }

    pub(super) fn end_job(
        &mut self,
        result: &Arc<JobResult>,
        disposition: Disposition,
        pause_until: Option<Time>,
    ) -> Decided {
        let step = self.run[result.job].step;
        let task = step.task;
        self.landings.extend((step.phase() == Phase::Land).then_some(task));
        self.emit(task, EventKind::JobEnded { result: result.clone(), disposition, pause_until })
    }

    /// Why an outcome cannot be a step's result. Supervisors check the same, but any program may
    /// be an executor.
    fn fault_in(&self, job: &Job, outcome: &Outcome) -> Option<Failure> {
        let step = job.step;
        let crashed = |message: String| Failure::new(FailureKind::Crashed, message);
        match (step.phase(), outcome) {
            (Phase::Build, Outcome::Built(built)) => {
                if built.commit.is_some() != self.run.has_repo() {
                    return Some(crashed(
                        "a build gives a commit exactly if there is a repository".into(),
                    ));
                }
                let subtasks = Some(&built.subtasks).filter(|subtasks| !subtasks.is_empty())?;
                let error =
                    validate_subtasks(subtasks, &self.run.subtask_limits(step.task)).err()?;
                let refused = crashed(format!("the agent's subtasks were refused: {error}"));
                Some(Failure { saved: built.commit.clone(), ..refused })
            }
            (phase @ (Phase::Evaluate | Phase::Arbitrate), Outcome::Verdict(verdict)) => {
                let rules = phase == Phase::Arbitrate;
                let findings =
                    if rules { self.run.numbered_findings(step.task).count() } else { 0 };
                let error = verdict.validate(findings).err()?;
                Some(Failure::new(FailureKind::Inconclusive, error.to_string()))
            }
            (_, Outcome::Merged(merged)) if job.onto.is_some() => {
                (!self.run.fits_its_job(job.id, merged))
                    .then(|| crashed("the merge does not account for the job's candidates".into()))
            }
            (Phase::Check, Outcome::Checked(_)) if job.onto.is_none() => None,
            (_, Outcome::Failure(_))
            | (Phase::Prepare, Outcome::Prepared(_))
            | (Phase::Publish, Outcome::Published(_))
            | (Phase::Cleanup, Outcome::CleanedUp) => None,
            (phase, _) => Some(crashed(format!("the result is not that of a {phase} job"))),
        }
    }
}
