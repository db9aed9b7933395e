//! Agents: what they cost, what they report, and how they fail.

use std::time::Duration;

use retake_core::outcome::{
    AgentSession, Built, Failure, FailureCause, FailureKind, Finding, JobResult, Ruling, Verdict,
};
use retake_core::plan::{Overrides, TaskSpec};
use retake_core::{Money, Tokens, Usage};
use retake_proto::v1::job::Work;
use retake_proto::v1::{BuildJob, Job, ReviewJob};

use crate::records::Key;
use crate::world::World;

/// How Claude Code ends when it has spent more than its job was allowed.
pub(super) fn overspent(job: &Job, result: &JobResult) -> Option<Failure> {
    let call = match job.work.as_ref()? {
        Work::Build(build) => build.call.as_ref(),
        Work::Evaluate(review) | Work::Arbitrate(review) => review.call.as_ref(),
        _ => None,
    };
    let allowed = call.filter(|call| call.name == "claude")?.usd_left?;
    let failure = Failure::new(FailureKind::Permanent, "it reached its cap");
    (result.usage.cost?.usd() > allowed)
        .then_some(Failure { cause: Some(FailureCause::ShareSpent), ..failure })
}

impl World {
    /// Not every agent reports a cost, or tokens.
    pub(super) fn spend(&mut self, result: &mut JobResult) {
        let cost = self.dice.percent(85).then(|| Money(self.dice.u64(1..1_000_000)));
        let input = self.dice.percent(70).then(|| self.dice.u64(1..1_000));
        result.usage = Usage {
            cost,
            tokens: input.map(|input| Tokens { input, ..Tokens::default() }),
            ..Usage::default()
        };
        let session = AgentSession { id: format!("session-{}", result.job), total: result.usage };
        result.session = self.dice.bool().then_some(session);
    }

    /// Why a job gives no result, if it does not.
    pub(super) fn mishap(&mut self, has_agent: bool) -> Option<Failure> {
        let (kind, cause) = match self.dice.u32(..100) {
            0 => (FailureKind::Permanent, None),
            1..=2 => (FailureKind::Crashed, None),
            3..=5 if has_agent => (FailureKind::Crashed, None),
            6 if has_agent => (FailureKind::Crashed, Some(FailureCause::ContextOverflow)),
            7..=8 if has_agent => (FailureKind::TimedOut, None),
            9..=10 if has_agent => (FailureKind::RateLimited, None),
            11 if has_agent => (FailureKind::RateLimited, Some(FailureCause::Outage)),
            _ => return None,
        };
        let reset = self.wall() + Duration::from_secs(self.dice.u64(..20));
        let reset_time =
            (kind == FailureKind::RateLimited && self.dice.percent(75)).then_some(reset);
        Some(Failure { cause, reset_time, ..Failure::new(kind, "bad luck") })
    }

    /// What a builder reports at the end of a turn.
    pub(super) fn take_turn(&mut self, key: Key, build: &BuildJob) -> Built {
        let mut built = Built { summary: format!("the work of <{key}>"), ..Built::default() };
        built.question = self.dice.percent(8).then(|| format!("the question of <{key}>"));
        let may_grow = build.subtask_limits.as_ref().is_some_and(|it| it.depth_left > 29);
        if may_grow && self.dice.percent(8) {
            built.subtasks = self.subtasks(key);
        }
        built
    }

    /// Sometimes they are not valid, since any program may be an executor.
    fn subtasks(&mut self, key: Key) -> Vec<TaskSpec> {
        let mut specs: Vec<TaskSpec> = Vec::new();
        for number in 0..self.dice.u32(1..=2) {
            let needs = specs.last().filter(|_| self.dice.bool()).map(|it| it.key.clone());
            let needs = if self.dice.percent(8) { Some("nothing".into()) } else { needs };
            let agent = self.dice.percent(25).then(|| "codex".into());
            specs.push(TaskSpec {
                key: format!("j{}-{number}", key.job),
                prompt: "Do a part.".into(),
                needs: needs.into_iter().collect(),
                overrides: Overrides { agent, ..Overrides::default() },
                ..TaskSpec::default()
            });
        }
        specs
    }

    /// A verdict, which is sometimes not valid.
    pub(super) fn review(&mut self, key: Key, review: &ReviewJob) -> Verdict {
        let approved = self.dice.percent(78);
        let count = self.dice.pick(if approved { [0, 0, 0, 0, 1] } else { [0, 1, 1, 1, 2] });
        let finding =
            |number| Finding { text: format!("finding <{key}/{number}>"), ..Finding::default() };
        let mut findings: Vec<Finding> = (0..count).map(finding).collect();
        if self.dice.percent(2) {
            findings.push(Finding::default());
        }
        let last = review.finding_count + u32::from(self.dice.percent(2));
        let rule = |finding| Ruling { finding, upheld: self.dice.bool(), reason: "So.".into() };
        Verdict {
            approved,
            findings,
            reason: String::new(),
            rulings: (1..=last).map(rule).collect(),
        }
    }
}
