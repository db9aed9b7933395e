//! A plan is submitted.

use std::sync::Arc;

use super::{Decider, Decision, Refusal, person};
use crate::event::{Event, EventKind, Submission};
use crate::plan::{Overrides, Settings};
use crate::run::Run;
use crate::{RunId, TaskId, Time, check_namespace};

/// Decides how a run begins.
pub fn submit(mut submission: Submission, now: Time) -> Result<Decision, Refusal> {
    validate(&submission)?;
    if submission.check_only {
        let nothing =
            || Refusal::Invalid("the plan has neither `setup` nor `checks` to run".into());
        submission.plan = submission.plan.only_checks().ok_or_else(nothing)?;
    }
    // Today's defaults are written into the plan, so that a replay never depends on tomorrow's.
    let overrides = &mut submission.plan.root.overrides;
    *overrides = Overrides::spelling_out(Settings::default().with(overrides));
    let plan = &mut submission.plan;
    plan.base_branch = plan.repo.is_some().then(|| plan.followed_branch().to_owned());

    let kind = EventKind::RunSubmitted(Arc::new(submission));
    let event = Event { time: now, task: TaskId::ROOT, kind };
    let mut decider = Decider::new(Run::begin(&event)?, now);
    decider.events.push(event);
    decider.try_start(TaskId::ROOT)?;
    decider.finish()
}

fn validate(submission: &Submission) -> Result<(), Refusal> {
    let Submission { id, namespace, creator, credentials_id, after, plan, .. } = submission;
    if !RunId::is_valid(id.as_str()) {
        return Err(Refusal::Invalid("a run's id is 6 to 40 lower-case letters and digits".into()));
    }
    check_namespace(namespace).map_err(|rule| Refusal::Invalid(rule.into()))?;
    person::validate_name("person", creator)?;
    person::validate_name("credentials_id", credentials_id)?;
    if after.is_some() && (plan.repo.is_none() || plan.base.is_some()) {
        let rule = "a run that starts from another's result needs a `repo`, and no `base`";
        return Err(Refusal::Invalid(rule.into()));
    }
    Ok(plan.validate()?)
}
