//! Which agent takes a step: the plan's, the one that it has escalated to, or a fallback.

use std::sync::Arc;

use super::{Job, Phase, Run, Step};
use crate::plan::{AgentKind, Arbiter, EnvValue};
use crate::{TaskId, Usage, text};

const MAX_PROGRAM_IN_KEY: usize = 300;

impl Run {
    /// The agent that builds a task's position now.
    pub fn builder(&self, task: TaskId) -> &str {
        let position = self.position(task);
        let reached = position.settings.escalate.iter().take(position.rejections).next_back();
        reached.unwrap_or(&position.settings.agent)
    }

    /// Whether `escalate` has a builder that is yet to make an attempt after this one.
    pub(crate) fn can_escalate(&self, task: TaskId) -> bool {
        let position = self.position(task);
        let is_counted = self[task].rejected.is_some();
        position.rejections < position.settings.escalate.len() + usize::from(is_counted)
            && !position.settings.escalate.is_empty()
    }

    /// The agent that made an attempt's work, or else the last that tried.
    pub fn built_by(&self, task: TaskId) -> Option<&str> {
        let jobs = self[task].jobs.iter().map(|&job| &self[job]);
        jobs.filter(|job| job.step.phase() == Phase::Build).rev().find_map(Job::agent)
    }

    /// The agent that a step starts while nothing is paused, if it starts one.
    pub fn own_agent(&self, step: Step) -> Option<&str> {
        let review = self.review(step.task);
        let named = match (step.phase(), &review.arbiter) {
            (Phase::Build, _) if self[step.task].work_to_take().is_none() => {
                return Some(self.builder(step.task));
            }
            (Phase::Evaluate, _) => review.evaluators.get(step.evaluator)?.agent.as_ref(),
            (Phase::Arbitrate, Arbiter::Agent { agent, .. }) => agent.as_ref(),
            _ => return None,
        };
        Some(named.unwrap_or(&self.settings(step.task).agent))
    }

    /// The agents that may take a step, best first.
    pub(crate) fn agents_for(&self, step: Step) -> impl Iterator<Item = &str> {
        let fallback = &self.settings(step.task).fallback;
        let with_fallback = |own| [own].into_iter().chain(fallback.iter().map(String::as_str));
        self.own_agent(step).into_iter().flat_map(with_fallback)
    }

    /// Names the program and credential behind an agent, which one rate limit pauses together. A
    /// shell command has neither.
    pub fn pause_key(&self, agent: &str) -> Option<Arc<str>> {
        let agent = self.plan().agent(agent).filter(|agent| agent.kind != AgentKind::Command)?;
        let env = agent.env.iter().flat_map(|(name, value)| {
            let (EnvValue::Text(value) | EnvValue::Secret(value)) = value;
            [name.as_str(), value]
        });
        // The store takes keys of a bounded length, so only the fingerprint has all of a long name.
        let program = text::tail(&agent.program, MAX_PROGRAM_IN_KEY);
        let long_name = Some(agent.program.as_str()).filter(|&name| name != program);
        let credential = fingerprint(env.chain([&*self.credentials_id]).chain(long_name));
        Some(format!("{}/{program}/{credential:08x}", self.namespace()).into())
    }

    /// What a job reported, with an estimate of its cost if it lacks one and its agent has a price.
    pub(crate) fn priced(&self, job: &Job, usage: Usage) -> Usage {
        let price = job.agent().and_then(|name| self.plan().agents.get(name)?.price);
        price.map_or(usage, |price| usage.priced(&price))
    }
}

/// FNV-1a. Pauses are stored under it, and the standard hasher may change between releases.
fn fingerprint<'a>(parts: impl Iterator<Item = &'a str>) -> u32 {
    let bytes = parts.flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
