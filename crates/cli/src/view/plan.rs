//! A plan, before it runs.

use std::collections::BTreeMap;

use humantime::format_duration;
use retake_core::plan::{
    Arbiter, Budget, Check, Notify, Plan, PullRequest, Review, Sandbox, Settings, Target, TaskSpec,
};

use super::line::{Line, Tone};
use super::table::Table;
use super::tree::outline;
use super::words::{self, count};

/// What the root works on and under, and how many tasks differ.
pub fn in_force(plan: &Plan) -> Vec<Line> {
    let settings = Settings::default().with(&plan.root.overrides);
    let own = |has_own: fn(&TaskSpec) -> bool| match below(&plan.root, has_own) {
        0 => String::new(),
        tasks => format!(" (set otherwise in {})", count(tasks, "task")),
    };
    // Settings that few plans have are shown only where they make a difference.
    let rare = |name, value: String, is_set: fn(&TaskSpec) -> bool, differs: bool| {
        let is_shown = differs || is_set(&plan.root) || below(&plan.root, is_set) > 0;
        (name, if is_shown { value } else { String::new() }, own(is_set))
    };
    let resolution = settings.review_of_resolution();
    let rows = [
        (
            "Repository",
            repository(plan).unwrap_or_else(|| "none, so nothing lands".into()),
            String::new(),
        ),
        ("Agent", agents(&settings), own(names_agents)),
        ("Setup", settings.setup.to_string(), own(|task| task.overrides.setup.is_some())),
        rare(
            "Directory",
            format!("./{}", settings.directory()),
            |task| task.overrides.has_workdir(),
            false,
        ),
        rare(
            "Setup inputs",
            quoted(&settings.setup_inputs),
            |task| task.overrides.setup_inputs.is_some(),
            false,
        ),
        rare(
            "Checkouts",
            warmth(&settings).into(),
            |task| task.overrides.warm.is_some() || task.overrides.cold_check.is_some(),
            false,
        ),
        rare("Sandbox", sandbox(&settings.sandbox), |task| task.overrides.sandbox.is_some(), false),
        rare(
            "Format",
            quoted(plan.root.overrides.format_commands()),
            |task| task.overrides.format.is_some(),
            false,
        ),
        rare(
            "Protect",
            quoted(plan.root.overrides.protect_patterns()),
            |task| task.overrides.protect.is_some(),
            false,
        ),
        ("Checks", checks(&settings.checks), own(|task| task.overrides.checks.is_some())),
        rare(
            "Check time",
            format!("at most {}", format_duration(settings.time_for_checks())),
            |task| task.overrides.check_timeout.is_some(),
            false,
        ),
        rare(
            "Confirm",
            confirmation(settings.confirm_checks).into(),
            |task| task.overrides.confirm_checks.is_some(),
            false,
        ),
        ("Review", review(&settings.review), own(|task| task.overrides.review.is_some())),
        rare(
            "Conflicts",
            format!("review of a resolution: {}", review(resolution)),
            |task| task.overrides.conflict_review.is_some(),
            !plan.root.tasks.is_empty() && *resolution != settings.review,
        ),
        ("Budget", budget(&plan.root.budget), String::new()),
        ("Issue", plan.issue.clone().unwrap_or_default(), String::new()),
        ("Pull request", plan.pull_request.as_ref().map(wanted).unwrap_or_default(), String::new()),
        ("Notify", plan.notify.iter().map(told).collect::<Vec<_>>().join(", "), String::new()),
    ];
    let mut table = Table::default();
    for (name, value, remark) in rows.into_iter().filter(|(_, value, _)| !value.is_empty()) {
        table.row([Line::of(Tone::Faint, name), Line::of(Tone::Plain, value).faint(remark)]);
    }
    table.lines()
}

/// As in `small, then big; if paused, codex or gemini`.
fn agents(settings: &Settings) -> String {
    let builders = [std::slice::from_ref(&settings.agent), &settings.escalate].concat();
    match &*settings.fallback {
        [] => builders.join(", then "),
        others => format!("{}; if paused, {}", builders.join(", then "), others.join(" or ")),
    }
}

fn names_agents(TaskSpec { overrides: own, .. }: &TaskSpec) -> bool {
    own.agent.is_some() || own.escalate.is_some() || own.fallback.is_some()
}

fn wanted(options: &PullRequest) -> String {
    let draft = if options.draft { " draft" } else { "" };
    let each = if options.per_task { " for each task" } else { "" };
    let base = options.base.as_ref().map(|base| format!(", into {base}")).unwrap_or_default();
    format!("one{draft}{each}{base}")
}

/// Not its URL, which may be a secret.
fn told(notify: &Notify) -> String {
    match &notify.target {
        Target::Command(command) => words::code(command),
        Target::Webhook { .. } => "a webhook".into(),
    }
}

/// What `retake check` is at.
pub fn checking(plan: &Plan) -> Line {
    let what = repository(plan).unwrap_or_else(|| "the plan".into());
    Line::of(Tone::Faint, format!("Checking {what}"))
}

fn repository(plan: &Plan) -> Option<String> {
    let base = plan.base.as_ref().map(|base| format!(" at {}", abbreviated(base)));
    plan.repo.as_ref().map(|repo| format!("{repo}{}", base.unwrap_or_default()))
}

/// Every task, with what it does not inherit.
pub fn tree(plan: &Plan) -> Vec<Line> {
    let (mut tasks, mut children) = (vec![&plan.root], BTreeMap::from([(None, vec![0])]));
    for parent in 0.. {
        let Some(&task) = tasks.get(parent) else { break };
        children.insert(Some(parent), (tasks.len()..).take(task.tasks.len()).collect());
        tasks.extend(&task.tasks);
    }
    let mut table = Table::default();
    for (branch, index) in outline(&children) {
        let task = tasks[index];
        let key = if index == 0 { "." } else { &task.key };
        table.row([
            Line::of(Tone::Faint, branch).with(Tone::Strong, key),
            Line::of(Tone::Plain, task.headline()).clip(50),
            Line::of(Tone::Faint, particulars(task, index == 0).join("; ")),
        ]);
    }
    table.lines()
}

fn sandbox(sandbox: &Sandbox) -> String {
    let Sandbox { is_on, read, write, env, network } = sandbox;
    let hosts = network.iter().flatten().map(ToString::to_string);
    let hosts = network.is_some().then(|| hosts.chain(["the model".to_owned()]).collect());
    let lists = [
        ("reads", read),
        ("writes", write),
        ("passes", env),
        ("reaches only", &hosts.unwrap_or_default()),
    ];
    let details = lists.iter().filter(|(_, items)| !items.is_empty());
    let details = details.map(|(verb, items)| format!(", {verb} {}", items.join(" and ")));
    format!("{}{}", if *is_on { "on" } else { "off" }, details.collect::<String>())
}

/// The root's settings are left to [`in_force`].
fn particulars(task: &TaskSpec, is_root: bool) -> Vec<String> {
    let own = &task.overrides;
    let settings = [
        own.agent.as_ref().map(|agent| format!("agent: {agent}")),
        own.escalate.as_ref().map(|agents| format!("escalate: [{}]", agents.join(", "))),
        own.fallback.as_ref().map(|agents| format!("fallback: [{}]", agents.join(", "))),
        own.workdir.as_ref().map(|dir| format!("workdir: {dir}")),
        own.sandbox.as_ref().map(|it| format!("sandbox: {}", sandbox(it))),
        own.format.is_some().then(|| format!("format: {}", quoted(own.format_commands()))),
        own.protect.is_some().then(|| format!("protect: {}", quoted(own.protect_patterns()))),
        own.checks.as_ref().map(|it| format!("checks: {}", checks(it))),
        own.check_timeout.map(|time| format!("check_timeout: {}", format_duration(time))),
        own.confirm_checks.map(|confirms| format!("confirm_checks: {confirms}")),
        own.review.as_ref().map(|it| format!("review: {}", review(it))),
        own.conflict_review
            .iter()
            .flatten()
            .next()
            .map(|it| format!("conflict_review: {}", review(it))),
        (!task.budget.is_unlimited()).then(|| format!("budget: {}", budget(&task.budget))),
    ];
    let traits = [
        (!task.needs.is_empty()).then(|| format!("needs {}", task.needs.join(", "))),
        task.split.then(|| "splits first".to_owned()),
        task.approval.then(|| "needs approval".to_owned()),
    ];
    traits.into_iter().chain(settings.into_iter().filter(|_| !is_root)).flatten().collect()
}

fn below(task: &TaskSpec, counts: fn(&TaskSpec) -> bool) -> usize {
    task.tasks.iter().map(|task| usize::from(counts(task)) + below(task, counts)).sum()
}

fn abbreviated(base: &str) -> &str {
    if base.parse::<retake_git::Commit>().is_ok() { words::short(base) } else { base }
}

fn checks(checks: &[Check]) -> String {
    let quote = |check: &Check| {
        words::code(&check.command) + if check.exclusive { " (exclusive)" } else { "" }
    };
    listed(checks.iter().map(quote))
}

fn quoted(texts: &[String]) -> String {
    listed(texts.iter().map(|text| words::code(text)))
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

fn warmth(settings: &Settings) -> &'static str {
    match (settings.warm, settings.cold_check) {
        (false, _) => "always cold",
        (true, true) => "warm, and the result is checked cold",
        (true, false) => "warm, with no cold check of the result",
    }
}

fn confirmation(confirms: bool) -> &'static str {
    if confirms { "a failed check is run once more" } else { "a failed check counts at once" }
}

fn review(review: &Review) -> String {
    let names: Vec<_> = review.evaluators.iter().map(|it| it.name.as_str()).collect();
    let arbiter = match (&review.arbiter, names.len()) {
        (_, 0) => return "none".into(),
        (Arbiter::Agent { .. }, _) => ", then an arbiter",
        (_, 1) => "",
        (Arbiter::All, _) => ", who must all approve",
        (Arbiter::Majority, _) => ", of whom most must approve",
    };
    format!("{} ({}){arbiter}", count(names.len(), "evaluator"), names.join(", "))
}

fn budget(budget: &Budget) -> String {
    let limits = [
        budget.usd.map(|usd| usd.to_string()),
        budget.tokens.map(words::tokens),
        budget.jobs.map(|jobs| count(jobs, "job")),
    ];
    limits.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::fixtures::text;

    const PLAN: &str = "
        title: All
        checks: [make test]
        review: standard
        tasks:
          - { key: a, title: First, tasks: [{ key: x, prompt: Deep, review: none }] }
          - { key: b, prompt: Second, needs: [a] }";

    #[test]
    fn the_tree_shows_what_each_task_sets_for_itself() {
        assert_eq!(
            text(&tree(&retake_core::plan::parse(PLAN).unwrap())),
            ".        All\n├─ a     First\n│  └─ x  Deep    review: none\n└─ b     Second  needs a\n"
        );
    }

    #[test]
    fn format_and_protect_are_shown_only_in_a_plan_that_sets_them() {
        let plan =
            "{repo: ., format: fmt, tasks: [{key: a, prompt: P, format: [], protect: [x, y]}]}";
        let plan = retake_core::plan::parse(plan).unwrap();
        let shown = text(&in_force(&plan)) + &text(&tree(&plan));
        assert!(shown.contains("Format      `fmt` (set otherwise in 1 task)\n"), "{shown}");
        assert!(shown.contains("Protect     none (set otherwise in 1 task)\n"), "{shown}");
        assert!(shown.contains("format: none; protect: `x`, `y`\n"), "{shown}");
        let shown = text(&in_force(&retake_core::plan::parse(PLAN).unwrap()));
        assert!(!shown.contains("Format") && !shown.contains("Protect"), "{shown}");
    }

    #[test]
    fn the_settings_in_force_own_up_to_exceptions() {
        let shown = text(&in_force(&retake_core::plan::parse(PLAN).unwrap()));
        assert!(shown.contains("Checks      `make test`\n"), "{shown}");
        assert!(shown.contains("then an arbiter (set otherwise in 1 task)\n"), "{shown}");
    }
}
