//! The values that have fields of their own: checks, budgets, reviews, agents and authors.

use std::collections::BTreeMap;

use super::fields::{Mapping, mapping};
use super::node::{Entry, Node, Value};
use super::shape::Shape;
use super::values::{FromNode, Read, named};
use crate::plan::error::{Under, choose};
use crate::plan::validate::MAX_EVALUATORS;
use crate::plan::{
    Agent, AgentKind, Arbiter, Author, Budget, Check, EnvValue, Evaluator, PlanError, Preset,
    Review,
};
use crate::{Money, Price};

/// The shape of a mapping with the fields of `M`.
pub const fn shape_of<M: Mapping>(required: &'static [&'static str]) -> Shape {
    Shape::Mapping { fields: M::FIELDS, required }
}

pub fn words<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|(word, _)| *word).collect()
}

mapping! {
    struct CheckFields {
        /// Run by `sh -c` in a checkout.
        command: String,
        /// Whether it runs with no other check of the repository on its executor. Default: false.
        exclusive: bool,
    }
}

impl FromNode for Check {
    const SHAPE: Shape = Shape::Either(
        &Shape::Text,
        &Shape::Defined("check", &shape_of::<CheckFields>(&["command"])),
    );

    fn from_node(node: &Node) -> Read<Self> {
        let is_field = |entry: &Entry| CheckFields::FIELDS.iter().any(|it| it.name == entry.key);
        // Any other mapping is a command with `: ` in it, which the error for text says to quote.
        if !matches!(&node.value, Value::Map(entries) if entries.iter().any(is_field)) {
            return Ok(Self { command: String::from_node(node)?, exclusive: false });
        }
        let CheckFields { command, exclusive } = CheckFields::read(node)?;
        Ok(Self { command: command.unwrap_or_default(), exclusive: exclusive.unwrap_or_default() })
    }
}

mapping! {
    struct BudgetFields {
        /// US dollars, as agents report them.
        usd: Money,
        /// Tokens of every kind.
        tokens: u64,
        /// Jobs that start an agent.
        jobs: u64,
    }
}

impl FromNode for Budget {
    const SHAPE: Shape = Shape::Defined("budget", &shape_of::<BudgetFields>(&[]));

    fn from_node(node: &Node) -> Read<Self> {
        let BudgetFields { usd, tokens, jobs } = BudgetFields::read(node)?;
        Ok(Self { usd, tokens, jobs })
    }
}

mapping! {
    struct ReviewFields {
        preset: Preset,
        /// They all run at once.
        evaluators: Vec<Evaluator> => Shape::ShortList(&Evaluator::SHAPE, MAX_EVALUATORS),
        /// What turns their verdicts into one. Default: the rule `all`.
        arbiter: Arbiter,
    }
}

impl FromNode for Review {
    const SHAPE: Shape =
        Shape::Either(&Preset::SHAPE, &Shape::Defined("review", &shape_of::<ReviewFields>(&[])));

    fn from_node(node: &Node) -> Read<Self> {
        if let Value::Text(_) = node.value {
            return Preset::from_node(node).map(Self::from);
        }
        let ReviewFields { preset, evaluators, arbiter } = ReviewFields::read(node)?;
        Self::from_fields(preset, evaluators.unwrap_or_default(), arbiter)
    }
}

impl FromNode for Preset {
    const SHAPE: Shape = Shape::Defined("preset", &Shape::Choice(|| words(&Self::BY_NAME)));

    fn from_node(node: &Node) -> Read<Self> {
        String::from_node(node)?.parse()
    }
}

mapping! {
    struct EvaluatorFields {
        /// correctness, tests, security and design come with a prompt.
        name: String,
        /// Default: the task's agent.
        agent: String,
        /// What to look for.
        prompt: String,
    }
}

impl FromNode for Evaluator {
    const SHAPE: Shape = Shape::Either(
        &Shape::Text,
        &Shape::Defined("evaluator", &shape_of::<EvaluatorFields>(&["name"])),
    );

    fn from_node(node: &Node) -> Read<Self> {
        if let Value::Text(_) = node.value {
            return Ok(Self { name: String::from_node(node)?, agent: None, prompt: String::new() });
        }
        let EvaluatorFields { name, agent, prompt } = EvaluatorFields::read(node)?;
        Ok(Self { name: name.unwrap_or_default(), agent, prompt: prompt.unwrap_or_default() })
    }
}

mapping! {
    struct ArbiterFields {
        rule: Rule,
        /// An agent that upholds or dismisses each finding.
        agent: String,
        /// Further instructions for that agent.
        prompt: String,
    }
}

impl FromNode for Arbiter {
    const SHAPE: Shape =
        Shape::Either(&Rule::SHAPE, &Shape::Defined("arbiter", &shape_of::<ArbiterFields>(&[])));

    fn from_node(node: &Node) -> Read<Self> {
        if let Value::Text(_) = node.value {
            return Rule::from_node(node).map(|Rule(rule)| rule);
        }
        match ArbiterFields::read(node)? {
            ArbiterFields { rule: None, agent, prompt } => Ok(Self::Agent {
                agent,
                prompt: prompt.unwrap_or_default(),
                only_for_findings: false,
            }),
            ArbiterFields { rule: Some(Rule(rule)), agent: None, prompt: None } => Ok(rule),
            _ => {
                let cause = "an arbiter is a `rule`, or an `agent` with a `prompt`; remove one";
                Err(PlanError::new(cause)).under("rule")
            }
        }
    }
}

/// An arbiter that only counts verdicts.
struct Rule(Arbiter);

const RULES: [(&str, &Arbiter); 2] = [("all", &Arbiter::All), ("majority", &Arbiter::Majority)];

impl FromNode for Rule {
    const SHAPE: Shape = Shape::Defined("rule", &Shape::Choice(|| words(&RULES)));

    fn from_node(node: &Node) -> Read<Self> {
        choose("rule", &String::from_node(node)?, &RULES).cloned().map(Self)
    }
}

mapping! {
    struct AgentFields {
        /// Default: `command` if there is a `command`.
        kind: AgentKind,
        /// Run by `sh -c` in the checkout.
        command: String,
        /// The program to start, for the other kinds.
        program: String,
        /// More arguments, one to an item.
        args: Vec<String>,
        /// The model, in the program's own words.
        model: String,
        /// Variables. Text is stored with the run.
        env: BTreeMap<String, EnvValue>,
        /// US dollars for a million tokens, to estimate the cost of a job that reports none.
        price: Price,
    }
}

mapping! {
    struct PriceFields {
        /// Input that was not cached.
        input: Money,
        /// Output, reasoning included.
        output: Money,
        /// Input read from a cache. Default: as `input`.
        cache_read: Money,
        /// Input written to a cache. Default: as `input`.
        cache_write: Money,
    }
}

impl FromNode for Price {
    const SHAPE: Shape = Shape::Defined("price", &shape_of::<PriceFields>(&["input", "output"]));

    fn from_node(node: &Node) -> Read<Self> {
        let PriceFields { input, output, cache_read, cache_write } = PriceFields::read(node)?;
        let missing = "give `input` and `output`, each in dollars for a million tokens";
        let (input, output) = input.zip(output).ok_or_else(|| PlanError::new(missing))?;
        Ok(Self { input, output, cache_read, cache_write })
    }
}

/// Agents are read with their names, since a built-in name gives defaults.
impl FromNode for BTreeMap<String, Agent> {
    const SHAPE: Shape = Shape::Map(&Shape::Defined("agent", &shape_of::<AgentFields>(&[])));

    fn from_node(node: &Node) -> Read<Self> {
        named(node, agent)
    }
}

fn agent(name: &str, node: &Node) -> Read<Agent> {
    let AgentFields { kind, command, program, args, model, env, price } = AgentFields::read(node)?;
    let command = command.unwrap_or_default();
    let mut agent = match Agent::built_in(name) {
        // `claude: { model: opus }` adjusts the agent that is built in.
        Some(built_in) if kind.is_none() && command.is_empty() => {
            Agent { program: program.unwrap_or(built_in.program), ..built_in }
        }
        _ => Agent::from_fields(kind, command, program.unwrap_or_default())?,
    };
    agent.args.extend(args.unwrap_or_default());
    Ok(Agent { model, price, env: env.unwrap_or_default(), ..agent })
}

impl FromNode for AgentKind {
    const SHAPE: Shape = Shape::Choice(|| words(&Self::BY_NAME));

    fn from_node(node: &Node) -> Read<Self> {
        String::from_node(node)?.parse()
    }
}

mapping! {
    struct SecretFields {
        /// The name of a secret that the executor holds.
        secret: String,
    }
}

impl FromNode for EnvValue {
    const SHAPE: Shape = Shape::Either(
        &Shape::Text,
        &Shape::Defined("secret", &shape_of::<SecretFields>(&["secret"])),
    );

    fn from_node(node: &Node) -> Read<Self> {
        match node.value {
            Value::Map(_) => Ok(Self::Secret(SecretFields::read(node)?.secret.unwrap_or_default())),
            _ => String::from_node(node).map(Self::Text),
        }
    }
}

mapping! {
    struct AuthorFields {
        name: String,
        email: String,
    }
}

impl FromNode for Author {
    const SHAPE: Shape = Shape::Defined("author", &shape_of::<AuthorFields>(&[]));

    fn from_node(node: &Node) -> Read<Self> {
        let AuthorFields { name, email } = AuthorFields::read(node)?;
        Ok(Self { name: name.unwrap_or_default(), email: email.unwrap_or_default() })
    }
}
