//! Who takes each job: escalation, fallbacks and new keys. And what a price makes of tokens.

use retake_core::decide::{Action, Refusal};
use retake_core::outcome::{AgentSession, FailureCause, FailureKind, JobResult, Outcome};
use retake_core::plan::{self, AgentKind, Budget, Overrides, TaskSpec};
use retake_core::run::{Phase, Stage};
use retake_core::{Money, Tokens, Usage, format};

use crate::story::*;

const AGENTS: &str = "agents: {cheap: {command: a}, middling: {command: b}, strong: {command: c}}";

fn escalating(more: &str) -> Story {
    Story::new(&format!("{AGENTS}\nagent: cheap\nescalate: [middling, strong]\n{more}"))
}

fn falling_back(more: &str) -> Story {
    let mut story = Story::new(&format!("prompt: p\nfallback: [codex, gemini]\n{more}"));
    story.pauses = Some(Default::default());
    story
}

/// The agents of the task's jobs in flight.
fn at_work<'a>(story: &'a Story, path: &str) -> Vec<&'a str> {
    story.jobs(path).into_iter().filter_map(|job| story.run[job].agent()).collect()
}

fn retry_with(agent: Option<&str>, credentials_id: Option<&str>) -> Action {
    let [agent, credentials_id] = [agent, credentials_id].map(|it| it.map(str::to_owned));
    Action::Retry { feedback: String::new(), agent, budget: Budget::default(), credentials_id }
}

fn tokens(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Usage {
    Usage { tokens: Some(Tokens { input, output, cache_read, cache_write }), ..Usage::default() }
}

#[test]
fn each_rejection_brings_the_next_builder_and_the_reviewer_stays() {
    let mut story = escalating("prompt: p\nreview: light\nmax_attempts: 4");
    for (round, builder) in ["cheap", "middling", "strong", "strong"].into_iter().enumerate() {
        assert_eq!(at_work(&story, "."), [builder]);
        assert_eq!(story.prompt(".").contains("off by one"), round > 0);
        story.build(".", &format!("c{round}"));
        assert_eq!(at_work(&story, "."), ["cheap"]);
        story.finish(".", rejection(&["off by one"]));
    }
    assert!(story.stage(".").failed_for(FailureCause::MaxAttempts));

    story.say("", retry()).unwrap();
    assert_eq!(at_work(&story, "."), ["strong"]);
}

#[test]
fn a_conflict_does_not_escalate() {
    let mut story = escalating("tasks: [{key: a, prompt: p}, {key: b, prompt: p}]");
    story.build("a", "a1");
    story.build("b", "b1");
    story.finish("b", merged("m", &["file"]));
    assert_eq!((story.task("b").attempt, at_work(&story, "b")), (2, vec!["cheap"]));
}

#[test]
fn a_builder_that_changes_nothing_is_followed_by_the_next_until_there_is_none() {
    for gate in ["review: light", "checks: make test"] {
        let mut story = escalating(&format!("prompt: p\nmax_attempts: 9\n{gate}"));
        for builder in ["cheap", "middling", "strong"] {
            assert_eq!(at_work(&story, "."), [builder], "{gate}");
            assert_eq!(story.prompt(".").contains("off by one"), builder != "cheap");
            story.build(".", "same");
            match story.task(".").stage {
                Stage::Ready(Phase::Evaluate) => story.finish(".", rejection(&["off by one"])),
                Stage::Ready(Phase::Check) => {
                    story.finish(".", Outcome::Checked(check_failed("off by one")));
                }
                _ => {}
            }
        }
        assert!(story.stage(".").failed_for(FailureCause::Unchanged), "{gate}");
    }
}

#[test]
fn the_agent_of_a_retry_stays_whatever_is_rejected() {
    let mut story = escalating("prompt: p\nreview: light");
    story.finish(".", failed(FailureKind::Permanent));
    story.say("", retry_with(Some("codex"), None)).unwrap();
    story.build(".", "c1");
    story.finish(".", rejection(&["wrong"]));
    assert_eq!(at_work(&story, "."), ["codex"]);
}

#[test]
fn the_first_fallback_that_is_not_paused_takes_the_job_and_reviews_too() {
    let mut story = falling_back("review: light");
    for agent in ["claude", "codex"] {
        assert_eq!(at_work(&story, "."), [agent]);
        story.finish(".", failed(FailureKind::RateLimited));
    }
    assert_eq!(at_work(&story, "."), ["gemini"]);
    story.build(".", "c1");
    assert_eq!(at_work(&story, "."), ["gemini"]);
    story.finish(".", failed_for(FailureKind::RateLimited, FailureCause::Outage));
    assert_eq!(story.jobs("."), []);

    story.pauses = None;
    story.assign();
    assert_eq!(at_work(&story, "."), ["claude"]);
    assert_eq!(story.run.built_by(story.task(".").id), Some("gemini"));
}

#[test]
fn a_fallback_that_is_added_during_a_pause_takes_the_job_at_once() {
    let mut story = Story::new("tasks: [{key: a, prompt: p}]");
    story.pauses = Some(Default::default());
    story.finish("a", failed(FailureKind::RateLimited));
    let overrides = Overrides { fallback: Some(["codex".into()].into()), ..Overrides::default() };
    story.say("", Action::Amend(Box::new(TaskSpec { overrides, ..TaskSpec::default() }))).unwrap();
    assert_eq!(at_work(&story, "a"), ["codex"]);
}

#[test]
fn a_fallback_gets_neither_the_conversation_nor_the_share_of_the_agent_that_it_stands_in_for() {
    let mut story = falling_back("budget: {usd: 5}");
    let first = story.jobs(".")[0];
    let session = Some(AgentSession { id: "claude's".into(), total: Usage::default() });
    story.report(JobResult { session, ..JobResult::new(first, failed(FailureKind::RateLimited)) });

    let second = &story.run[story.jobs(".")[0]];
    assert!(story.run[first].share.is_some() && second.share.is_none());
    let session = story.task(".").session.as_ref().unwrap();
    assert_eq!((session.turn.session, &session.kept), (second.id, &None));
}

#[test]
fn new_keys_free_every_task_from_the_old_keys_pause_and_are_not_paused_by_its_last_job() {
    let mut story = Story::new("tasks: [{key: a, prompt: p}, {key: b, prompt: p}]");
    story.pauses = Some(Default::default());
    story.finish("a", failed(FailureKind::RateLimited));
    assert_eq!(story.jobs("a"), []);
    assert!(matches!(story.say("", retry_with(None, Some(""))), Err(Refusal::NotNow(_))));

    story.say("", retry_with(None, Some("new"))).unwrap();
    assert_eq!(at_work(&story, "a"), ["claude"]);
    story.finish("b", failed(FailureKind::RateLimited));
    assert_eq!(at_work(&story, "b"), ["claude"]);
}

#[test]
fn a_price_lets_a_dollar_budget_stop_an_agent_that_reports_only_tokens() {
    let price = "agents: {codex: {price: {input: 2, output: 10, cache_read: 0.5}}}";
    let mut story = Story::new(&format!("{price}\nagent: codex\nprompt: p\nbudget: {{usd: 4}}"));
    let crash = JobResult::new(story.jobs(".")[0], failed(FailureKind::Crashed));
    story.report(JobResult { usage: tokens(1_000_000, 100_000, 2_000_000, 250_000), ..crash });

    let spent = story.run.position(story.task(".").id).spent;
    assert_eq!((spent.usage.cost, spent.usage.estimated), (Some(Money::from_usd(4.5)), true));
    assert_eq!(spent.unpriced_jobs, 0);
    assert!(story.stage(".").failed_for(FailureCause::BudgetUsd));
}

#[test]
fn a_reported_cost_is_believed_over_a_price_unless_it_is_zero() {
    for (reported, charged, estimated) in [(0.25, 0.25, false), (0.0, 2.0, true)] {
        let mut story = Story::new("agents: {claude: {price: {input: 2, output: 9}}}\nprompt: p");
        let (job, cost) = (story.jobs(".")[0], Some(Money::from_usd(reported)));
        let usage = Usage { cost, ..tokens(1_000_000, 0, 0, 0) };
        story.report(JobResult { usage, ..JobResult::new(job, Outcome::Built(built("c1"))) });
        let usage = story.run[job].usage;
        assert_eq!((usage.cost, usage.estimated), (Some(Money::from_usd(charged)), estimated));
    }
}

#[test]
fn a_plan_that_defines_a_newly_built_in_name_keeps_its_agent_and_its_format() {
    let own = Story::new("agents: {qwen: {command: ./qwen.sh}}\nagent: qwen\nprompt: p").run;
    assert_eq!(own.plan().agent("qwen").unwrap().kind, AgentKind::Command);
    assert_eq!(own.format, format::FIRST);

    let priced = "agents: {codex: {price: {input: 1, output: 1}}}";
    for new in ["agent: qwen", "escalate: codex", "fallback: codex", priced] {
        assert_eq!(Story::new(&format!("{new}\nprompt: p")).run.format, format::BATCHES, "{new}");
    }
}

#[test]
fn a_mistake_in_a_list_of_agents_or_in_a_price_is_named() {
    for (setting, words) in [
        ("escalate: [claude, codx]", &["escalate[1]", "codex"][..]),
        ("fallback: nobody", &["fallback", "nobody"]),
        ("agents: {codex: {price: {input: 1}}}", &["price", "`output`"]),
        ("agents: {codex: {price: {input: -1, output: 1}}}", &["price.input"]),
        ("agents: {codex: {price: {input: 1e9, output: 1}}}", &["price", "million tokens"]),
    ] {
        let error = plan::parse(&format!("prompt: p\n{setting}")).unwrap_err();
        assert_holds(&error.to_string(), words);
    }
}
