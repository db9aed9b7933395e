//! Plans, to and from their messages.
//!
//! Stored events come through here on replay, so only what `retake-core` cannot represent is
//! refused. Errors name fields as a plan file has them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use retake_core::plan::{
    Agent, AgentKind, Arbiter, Author, Budget, Check, EnvValue, Evaluator, Notify, Overrides, Plan,
    PlanError, Review, Sandbox, SubtaskLimits, TaskSpec,
};
use retake_core::{Money, Price};

use crate::time::{from_duration, to_duration};
use crate::v1;

impl From<&Plan> for v1::Plan {
    fn from(plan: &Plan) -> Self {
        Self {
            repo: plan.repo.clone().unwrap_or_default(),
            base: plan.base.clone().unwrap_or_default(),
            exchange: plan.exchange.clone().unwrap_or_default(),
            copy: plan.copy.clone(),
            labels: plan.labels.clone(),
            agents: plan.agents.iter().map(|(name, agent)| (name.clone(), agent.into())).collect(),
            author: plan.author.clone().map(|Author { name, email }| v1::Author { name, email }),
            base_branch: plan.base_branch.clone().unwrap_or_default(),
            notify: plan.notify.iter().map(Into::into).collect(),
            pull_request: plan.pull_request.as_ref().map(Into::into),
            issue_url: plan.issue.clone().unwrap_or_default(),
            part: plan.part.as_ref().map(Into::into),
            root: Some((&plan.root).into()),
        }
    }
}

impl TryFrom<v1::Plan> for Plan {
    type Error = PlanError;

    fn try_from(plan: v1::Plan) -> Result<Self, PlanError> {
        let agents = plan.agents.into_iter().map(|(name, agent)| {
            let agent = Agent::try_from(agent).map_err(|e| e.under(&name).under("agents"))?;
            Ok((name, agent))
        });
        let notify = plan.notify.into_iter().enumerate().map(|(index, notify)| {
            Notify::try_from(notify).map_err(|error| error.item(index).under("notify"))
        });
        Ok(Self {
            base_branch: given(plan.base_branch),
            notify: notify.collect::<Result<_, _>>()?,
            pull_request: plan.pull_request.map(Into::into),
            issue: given(plan.issue_url),
            part: field("part", plan.part, TryInto::try_into)?,
            repo: given(plan.repo),
            base: given(plan.base),
            exchange: given(plan.exchange),
            copy: plan.copy,
            labels: plan.labels,
            agents: agents.collect::<Result<_, _>>()?,
            author: plan.author.map(|v1::Author { name, email }| Author { name, email }),
            root: plan.root.unwrap_or_default().try_into()?,
        })
    }
}

impl From<&TaskSpec> for v1::TaskSpec {
    fn from(task: &TaskSpec) -> Self {
        let set = &task.overrides;
        let command = |check: &Check| check.command.clone();
        let exclusive = set.checks.iter().flat_map(|it| it.iter()).filter(|check| check.exclusive);
        Self {
            key: task.key.clone(),
            title: task.title.clone(),
            prompt: task.prompt.clone(),
            needs: task.needs.clone(),
            approval: task.approval,
            split: task.split,
            budget: (!task.budget.is_unlimited()).then(|| (&task.budget).into()),
            tasks: task.tasks.iter().map(Self::from).collect(),
            agent: set.agent.clone(),
            setup: set.setup.as_deref().map(str::to_owned),
            timeout: set.timeout.map(from_duration),
            idle_timeout: set.idle_timeout.map(from_duration),
            setup_timeout: set.setup_timeout.map(from_duration),
            retries: set.retries,
            max_attempts: set.max_attempts,
            max_conflicts: set.max_conflicts,
            checks: (set.checks.as_deref())
                .map(|checks| v1::Strings { values: checks.iter().map(command).collect() }),
            exclusive_checks: exclusive.map(command).collect(),
            check_timeout: set.check_timeout.map(from_duration),
            confirm_checks: set.confirm_checks,
            conflict_review: set.conflict_review.clone().flatten().as_deref().map(v1::Review::from),
            review: set.review.as_deref().map(v1::Review::from),
            runs_on: set.runs_on.as_deref().map(strings),
            approve_subtasks: set.approve_subtasks,
            format: set.format.as_deref().map(strings),
            protect: set.protect.as_deref().map(strings),
            workdir: set.workdir.as_deref().map(str::to_owned),
            setup_inputs: set.setup_inputs.as_deref().map(strings),
            sandbox: set.sandbox.as_deref().map(v1::Sandbox::from),
            warm: set.warm,
            cold_check: set.cold_check,
            escalate: set.escalate.as_deref().map(strings),
            fallback: set.fallback.as_deref().map(strings),
        }
    }
}

impl TryFrom<v1::TaskSpec> for TaskSpec {
    type Error = PlanError;

    fn try_from(task: v1::TaskSpec) -> Result<Self, PlanError> {
        let overrides = Overrides {
            agent: task.agent,
            setup: task.setup.map(Arc::from),
            timeout: field("timeout", task.timeout, duration)?,
            idle_timeout: field("idle_timeout", task.idle_timeout, duration)?,
            setup_timeout: field("setup_timeout", task.setup_timeout, duration)?,
            retries: task.retries,
            max_attempts: task.max_attempts,
            max_conflicts: task.max_conflicts,
            checks: checks(task.checks, &task.exclusive_checks)?,
            check_timeout: field("check_timeout", task.check_timeout, duration)?,
            confirm_checks: task.confirm_checks,
            conflict_review: field("conflict_review", task.conflict_review, Review::try_from)?
                .map(|review| Some(Arc::new(review))),
            review: field("review", task.review, Review::try_from)?.map(Arc::new),
            runs_on: task.runs_on.map(|labels| labels.values.into()),
            approve_subtasks: task.approve_subtasks,
            format: task.format.map(|commands| commands.values.into()),
            protect: task.protect.map(|patterns| patterns.values.into()),
            workdir: task.workdir.map(Arc::from),
            setup_inputs: task.setup_inputs.map(|patterns| patterns.values.into()),
            sandbox: field("sandbox", task.sandbox, Sandbox::try_from)?.map(Arc::new),
            warm: task.warm,
            cold_check: task.cold_check,
            escalate: task.escalate.map(|agents| agents.values.into()),
            fallback: task.fallback.map(|agents| agents.values.into()),
        };
        let tasks = task.tasks.into_iter().enumerate().map(|(index, subtask)| {
            Self::try_from(subtask).map_err(|error| error.item(index).under("tasks"))
        });
        Ok(Self {
            key: task.key,
            title: task.title,
            prompt: task.prompt,
            needs: task.needs,
            approval: task.approval,
            split: task.split,
            budget: field("budget", task.budget, Budget::try_from)?.unwrap_or_default(),
            overrides,
            tasks: tasks.collect::<Result<_, _>>()?,
        })
    }
}

fn checks(
    all: Option<v1::Strings>,
    exclusive: &[String],
) -> Result<Option<Arc<[Check]>>, PlanError> {
    let commands: HashSet<_> = all.iter().flat_map(|all| &all.values).collect();
    if let Some(index) = exclusive.iter().position(|command| !commands.contains(command)) {
        let stray = PlanError::new("this is not among the task's own `checks`; add it there");
        return Err(stray.item(index).under("exclusive_checks"));
    }
    let exclusive: HashSet<_> = exclusive.iter().collect();
    let check = |command| Check { exclusive: exclusive.contains(&command), command };
    Ok(all.map(|all| all.values.into_iter().map(check).collect()))
}

impl From<&Budget> for v1::Budget {
    fn from(budget: &Budget) -> Self {
        Self { usd: budget.usd.map(Money::usd), tokens: budget.tokens, jobs: budget.jobs }
    }
}

impl TryFrom<v1::Budget> for Budget {
    type Error = PlanError;

    fn try_from(budget: v1::Budget) -> Result<Self, PlanError> {
        let v1::Budget { usd, tokens, jobs } = budget;
        Ok(Self { usd: field("usd", usd, Self::dollars)?, tokens, jobs })
    }
}

/// A preset is spelt out, so that a stored run keeps its review if the preset ever changes.
impl From<&Review> for v1::Review {
    fn from(review: &Review) -> Self {
        let evaluators = review.evaluators.iter().cloned().map(|evaluator| v1::Evaluator {
            name: evaluator.name,
            agent: evaluator.agent.unwrap_or_default(),
            prompt: evaluator.prompt,
        });
        let arbiter = match review.arbiter.clone() {
            Arbiter::All => v1::review::Arbiter::Rule(v1::ArbiterRule::All.into()),
            Arbiter::Majority => v1::review::Arbiter::Rule(v1::ArbiterRule::Majority.into()),
            Arbiter::Agent { agent, prompt, only_for_findings } => {
                v1::review::Arbiter::Agent(v1::Arbiter {
                    agent: agent.unwrap_or_default(),
                    prompt,
                    only_for_findings,
                })
            }
        };
        Self {
            preset: String::new(),
            evaluators: evaluators.collect(),
            arbiter: Some(arbiter),
            conflict_default: review.conflict_default.as_deref().map(|it| Box::new(it.into())),
        }
    }
}

impl TryFrom<v1::Review> for Review {
    type Error = PlanError;

    fn try_from(review: v1::Review) -> Result<Self, PlanError> {
        let evaluators = review.evaluators.into_iter().map(|evaluator| Evaluator {
            name: evaluator.name,
            agent: given(evaluator.agent),
            prompt: evaluator.prompt,
        });
        let conflict_default =
            field("conflict_default", review.conflict_default, |it| Self::try_from(*it))?;
        let review = Self::from_fields(
            field("preset", given(review.preset), |name| name.parse())?,
            evaluators.collect(),
            field("arbiter", review.arbiter, arbiter)?,
        )?;
        Ok(Self {
            conflict_default: conflict_default.map(Arc::new).or(review.conflict_default),
            ..review
        })
    }
}

fn arbiter(arbiter: v1::review::Arbiter) -> Result<Arbiter, PlanError> {
    match arbiter {
        v1::review::Arbiter::Agent(v1::Arbiter { agent, prompt, only_for_findings }) => {
            Ok(Arbiter::Agent { agent: given(agent), prompt, only_for_findings })
        }
        v1::review::Arbiter::Rule(rule) => match known(rule).map_err(|e| e.under("rule"))? {
            v1::ArbiterRule::Unspecified | v1::ArbiterRule::All => Ok(Arbiter::All),
            v1::ArbiterRule::Majority => Ok(Arbiter::Majority),
        },
    }
}

impl From<&Agent> for v1::Agent {
    fn from(agent: &Agent) -> Self {
        let (command, program) = match agent.kind {
            AgentKind::Command => (agent.program.clone(), String::new()),
            _ => (String::new(), agent.program.clone()),
        };
        let env = agent.env.iter().map(|(name, value)| (name.clone(), value.into()));
        Self {
            kind: v1::AgentKind::from(agent.kind).into(),
            command,
            program,
            args: agent.args.clone(),
            model: agent.model.clone().unwrap_or_default(),
            env: env.collect(),
            price: agent.price.map(|price| v1::Price {
                input: price.input.usd(),
                output: price.output.usd(),
                cache_read: price.cache_read.map(Money::usd),
                cache_write: price.cache_write.map(Money::usd),
            }),
        }
    }
}

impl TryFrom<v1::Agent> for Agent {
    type Error = PlanError;

    fn try_from(agent: v1::Agent) -> Result<Self, PlanError> {
        let kind = Some(agent.kind).filter(|&kind| kind != i32::from(v1::AgentKind::Unspecified));
        let kind = field("kind", kind, |kind| known::<v1::AgentKind>(kind)?.try_into())?;
        let env = agent.env.into_iter().map(|(name, value)| {
            let value = EnvValue::try_from(value).map_err(|it| it.under(&name).under("env"))?;
            Ok((name, value))
        });
        Ok(Self {
            args: agent.args,
            model: given(agent.model),
            env: env.collect::<Result<_, _>>()?,
            price: field("price", agent.price, price)?,
            ..Self::from_fields(kind, agent.command, agent.program)?
        })
    }
}

fn price(price: v1::Price) -> Result<Price, PlanError> {
    Ok(Price {
        input: Budget::dollars(price.input).map_err(|it| it.under("input"))?,
        output: Budget::dollars(price.output).map_err(|it| it.under("output"))?,
        cache_read: field("cache_read", price.cache_read, Budget::dollars)?,
        cache_write: field("cache_write", price.cache_write, Budget::dollars)?,
    })
}

impl From<&EnvValue> for v1::EnvValue {
    fn from(value: &EnvValue) -> Self {
        let value = match value.clone() {
            EnvValue::Text(text) => v1::env_value::Value::Text(text),
            EnvValue::Secret(secret) => v1::env_value::Value::Secret(secret),
        };
        Self { value: Some(value) }
    }
}

impl TryFrom<v1::EnvValue> for EnvValue {
    type Error = PlanError;

    fn try_from(value: v1::EnvValue) -> Result<Self, PlanError> {
        match value.value {
            Some(v1::env_value::Value::Text(text)) => Ok(Self::Text(text)),
            Some(v1::env_value::Value::Secret(secret)) => Ok(Self::Secret(secret)),
            None => Err(PlanError::new("set `text` or `secret`")),
        }
    }
}

impl From<AgentKind> for v1::AgentKind {
    fn from(kind: AgentKind) -> Self {
        match kind {
            AgentKind::Command => Self::Command,
            AgentKind::Claude => Self::Claude,
            AgentKind::Codex => Self::Codex,
            AgentKind::Acp => Self::Acp,
        }
    }
}

impl From<&AgentKind> for v1::AgentKind {
    fn from(kind: &AgentKind) -> Self {
        (*kind).into()
    }
}

impl TryFrom<v1::AgentKind> for AgentKind {
    type Error = PlanError;

    fn try_from(kind: v1::AgentKind) -> Result<Self, PlanError> {
        match kind {
            v1::AgentKind::Unspecified => Err(PlanError::new("the agent has no kind; set one")),
            v1::AgentKind::Command => Ok(Self::Command),
            v1::AgentKind::Claude => Ok(Self::Claude),
            v1::AgentKind::Codex => Ok(Self::Codex),
            v1::AgentKind::Acp => Ok(Self::Acp),
        }
    }
}

impl From<&SubtaskLimits> for v1::SubtaskLimits {
    fn from(limits: &SubtaskLimits) -> Self {
        Self {
            agents: limits.agents.clone(),
            taken_keys: limits.taken_keys.clone(),
            depth_left: u32::try_from(limits.depth_left).unwrap_or(u32::MAX),
            tasks_left: u32::try_from(limits.tasks_left).unwrap_or(u32::MAX),
        }
    }
}

impl TryFrom<v1::SubtaskLimits> for SubtaskLimits {
    type Error = PlanError;

    fn try_from(limits: v1::SubtaskLimits) -> Result<Self, PlanError> {
        Ok(Self {
            agents: limits.agents,
            taken_keys: limits.taken_keys,
            depth_left: limits.depth_left as usize,
            tasks_left: limits.tasks_left as usize,
        })
    }
}

/// Converts a field that may be unset, and names it in an error.
fn field<M, T>(
    name: &str,
    value: Option<M>,
    convert: impl FnOnce(M) -> Result<T, PlanError>,
) -> Result<Option<T>, PlanError> {
    value.map(convert).transpose().map_err(|error| error.under(name))
}

fn strings(values: &[String]) -> v1::Strings {
    v1::Strings { values: values.to_vec() }
}

pub(crate) fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

fn known<E: TryFrom<i32>>(number: i32) -> Result<E, PlanError> {
    E::try_from(number).map_err(|_| {
        PlanError::new(format!(
            "this version of Retake does not know the value {number}; upgrade it"
        ))
    })
}

fn duration(duration: crate::Duration) -> Result<Duration, PlanError> {
    if duration.seconds < 0 || duration.nanos < 0 {
        return Err(PlanError::new("a duration cannot be negative; use a positive one"));
    }
    Ok(to_duration(&duration))
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use retake_core::plan::{Preset, parse};

    use super::*;

    const FULL: &str = "
{ repo: ., base: main, exchange: ../x, copy: .env, labels: {a: b}, author: {name: n, email: e},
  agents: { sh: {command: c}, gemini: {model: m, env: {A: '', B: {secret: s}}},
            claude: {program: /c}, codex: {args: x} },
  title: t, prompt: p, approval: true, split: true, budget: {usd: 0.07, tokens: 2, jobs: 3},
  agent: sh, setup: s, timeout: 1500ms, idle_timeout: 2s, setup_timeout: 3s, retries: 4,
  max_attempts: 5, max_conflicts: 6, checks: [c, {command: x, exclusive: true}], runs_on: l,
  approve_subtasks: true, check_timeout: 4s, confirm_checks: false, conflict_review: light,
  format: f, protect: [t/, '!t/new'], workdir: w, setup_inputs: i, warm: false, cold_check: false,
  review: {evaluators: [{name: e, agent: codex, prompt: q}], arbiter: {agent: sh, prompt: r}},
  tasks: [
    {key: unset, prompt: p},
    {key: empty, prompt: p, setup: '', idle_timeout: 0, retries: 0, checks: [], runs_on: [],
     review: none, approve_subtasks: false, format: [], protect: []},
    {key: deep, needs: unset, review: standard,
     tasks: [{key: leaf, prompt: p, review: {preset: light, arbiter: majority}}]} ] }";

    fn over_the_wire(plan: &Plan) -> Plan {
        let bytes = v1::Plan::from(plan).encode_to_vec();
        v1::Plan::decode(&*bytes).unwrap().try_into().unwrap()
    }

    #[test]
    fn a_plan_comes_back_exactly_even_if_it_is_not_valid() {
        for plan in [parse(FULL).unwrap(), Plan::default()] {
            assert_eq!(over_the_wire(&plan), plan);
        }
    }

    #[test]
    fn every_amount_up_to_the_largest_budget_comes_back_exactly() {
        let largest = 10u64.pow(15);
        for micros in (1..2_000).chain(largest - 2_000..=largest) {
            let budget = Budget { usd: Some(Money(micros)), ..Budget::default() };
            assert_eq!(v1::Budget::from(&budget).try_into(), Ok(budget));
        }
    }

    #[test]
    fn subtask_limits_come_back_exactly() {
        let (agents, taken_keys) = (vec!["a".into()], vec!["k".into()]);
        let limits = SubtaskLimits { agents, taken_keys, depth_left: 1, tasks_left: 2 };
        assert_eq!(v1::SubtaskLimits::from(&limits).try_into(), Ok(limits));
    }

    #[test]
    fn a_message_may_leave_out_what_has_a_default() {
        let review = v1::Review { preset: "Standard".into(), ..Default::default() };
        assert_eq!(Review::try_from(review), Ok(Preset::Standard.into()));
        let script = v1::Agent { command: "c".into(), ..Default::default() };
        assert_eq!(script.try_into(), Ok(Agent::new(AgentKind::Command, "c")));
        let codex = v1::Agent { kind: v1::AgentKind::Codex.into(), ..Default::default() };
        assert_eq!(codex.try_into(), Ok(Agent::new(AgentKind::Codex, "codex")));
    }

    #[test]
    fn what_cannot_be_represented_is_refused_by_its_field() {
        let refused = |damage: &dyn Fn(&mut v1::TaskSpec)| {
            let mut plan = v1::Plan::from(&parse(FULL).unwrap());
            damage(&mut plan.root.as_mut().unwrap().tasks[2]);
            Plan::try_from(plan).unwrap_err().field
        };
        for usd in [f64::NAN, f64::INFINITY, -1.0] {
            let field = refused(&|task| task.budget.get_or_insert_default().usd = Some(usd));
            assert_eq!(field, "tasks[2].budget.usd");
        }
        for preset in ["thorough", "light"] {
            let field = refused(&|task| task.review.as_mut().unwrap().preset = preset.into());
            assert_eq!(field, "tasks[2].review.preset");
        }
        let field = refused(&|task| task.timeout = Some(crate::Duration { seconds: 0, nanos: -1 }));
        assert_eq!(field, "tasks[2].timeout");
        let rule = || Some(v1::review::Arbiter::Rule(9));
        let field = refused(&|task| task.review.as_mut().unwrap().arbiter = rule());
        assert_eq!(field, "tasks[2].review.arbiter.rule");

        let agents = [("a".into(), v1::Agent { kind: 9, ..Default::default() })].into();
        let error = Plan::try_from(v1::Plan { agents, ..Default::default() }).unwrap_err();
        assert_eq!(error.field, "agents.a.kind");
    }
}
