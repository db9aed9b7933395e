//! The flags that set a task's fields.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use retake_core::Money;
use retake_core::plan::{Budget, Overrides, Plan, Preset, Review, TaskSpec, parse_duration};

use crate::args;

/// The flags of a new run's root.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Settings of the root task")]
pub struct Flags {
    #[command(flatten)]
    pub(super) settings: SettingFlags,
    /// Have the agent plan subtasks first
    #[arg(long)]
    split: bool,
    /// Ask you before the result lands
    #[arg(long)]
    approval: bool,
    /// The branch, tag or commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Open a pull request for the result, and tend it until it is merged or closed
    #[arg(long, overrides_with = "no_pr")]
    pr: bool,
    /// Open none, whatever the plan or your settings say
    #[arg(long, overrides_with = "pr")]
    pub(super) no_pr: bool,
    /// A label for finding the run again. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::label)]
    labels: Vec<(String, String)>,
}

/// The flags that any task can be given, also later.
#[derive(Debug, Default, Args)]
pub struct SettingFlags {
    /// The agent: claude, codex, gemini, opencode, copilot, qwen, or one from the plan or .retake.yaml. A new run's default: claude
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The builder after the first rejection. Repeat it for the second, and so on
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    escalate: Vec<String>,
    /// Who takes a job while its own agent is paused by a limit or an outage. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fallback: Vec<String>,
    /// A shell command that must succeed before review. May be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A shell command that runs after the builder, and whose changes are kept. May be repeated
    #[arg(long, value_name = "CMD")]
    format: Vec<String>,
    /// Paths that a builder may not change, as a line of .gitignore. May be repeated
    #[arg(long, value_name = "PATTERN")]
    protect: Vec<String>,
    /// none, light (one evaluator) or standard (four, and an arbiter). The default of `run -p`: standard
    #[arg(long, value_name = "PRESET")]
    review: Option<Preset>,
    /// A shell command that prepares a checkout
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// A file that setup depends on, as a line of .gitignore. May be repeated
    #[arg(long = "setup-input", value_name = "PATTERN")]
    setup_inputs: Vec<String>,
    /// The directory in which agents and commands run, such as . in one package of a repository
    #[arg(long, value_name = "DIR")]
    pub(super) workdir: Option<PathBuf>,
    /// Keep agents, setup and checks from your other files, credentials and processes
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Use no sandbox, whatever your settings say
    #[arg(long, overrides_with = "sandbox")]
    no_sandbox: bool,
    /// Start every checkout with nothing that an earlier job left
    #[arg(long)]
    cold: bool,
    /// Stop at this many US dollars
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    budget: Option<f64>,
    /// Stop at this many tokens
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Stop at this many jobs of agents
    #[arg(long, value_name = "N")]
    budget_jobs: Option<u64>,
    /// Show you an agent's subtasks before they start
    #[arg(long)]
    approve_subtasks: bool,
    /// A task fails at this many rejections. A new run's default: 3
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,
    /// A task fails at this many conflicts. A new run's default: 5
    #[arg(long, value_name = "N")]
    max_conflicts: Option<u32>,
    /// How often a job that gave no result is run again. A new run's default: 2
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How long an agent may take. A new run's default: 1h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// How long all the checks may take. A new run's default: as --timeout
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    check_timeout: Option<Duration>,
}

impl Flags {
    /// Puts what was given in place of the plan's own values.
    pub fn apply(&self, plan: &mut Plan) {
        self.settings.apply(&mut plan.root);
        plan.root.split |= self.split;
        plan.root.approval |= self.approval;
        plan.base = self.base.clone().or(plan.base.take());
        if self.pr {
            plan.pull_request.get_or_insert_default();
        }
        plan.labels.extend(self.labels.iter().cloned());
    }
}

impl SettingFlags {
    /// Puts what was given in place of the task's own values.
    pub fn apply(&self, task: &mut TaskSpec) {
        let list = |items: &[String]| (!items.is_empty()).then(|| items.into());
        let own_sandbox = task.overrides.sandbox.clone().filter(|it| it.is_on && self.sandbox);
        let overrides = Overrides {
            sandbox: (self.sandbox || self.no_sandbox)
                .then(|| own_sandbox.unwrap_or_else(|| Arc::new(self.sandbox.into()))),
            agent: self.agent.clone(),
            escalate: list(&self.escalate),
            fallback: list(&self.fallback),
            checks: (!self.checks.is_empty())
                .then(|| self.checks.iter().map(|command| command.as_str().into()).collect()),
            format: list(&self.format),
            protect: list(&self.protect),
            review: self.review.map(review),
            setup: self.setup.as_deref().map(Into::into),
            setup_inputs: list(&self.setup_inputs),
            workdir: self.workdir.as_ref().map(|dir| dir.to_string_lossy().into()),
            warm: self.cold.then_some(false),
            approve_subtasks: self.approve_subtasks.then_some(true),
            max_attempts: self.max_attempts,
            max_conflicts: self.max_conflicts,
            retries: self.retries,
            timeout: self.timeout,
            check_timeout: self.check_timeout,
            ..Overrides::default()
        };
        task.overrides = overrides.or(std::mem::take(&mut task.overrides));
        let (usd, tokens, jobs) =
            (self.budget.map(Money::from_usd), self.budget_tokens, self.budget_jobs);
        task.budget = Budget { usd, tokens, jobs }.or(task.budget);
    }
}

/// A preset as a setting.
pub fn review(preset: Preset) -> Arc<Review> {
    Arc::new(preset.into())
}
