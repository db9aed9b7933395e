//! A repository's defaults.

use super::assert_refused;
use crate::plan::*;

const DEFAULTS: &str = "
agents: { fast: { command: a }, slow: { command: b } }
agent: fast
checks: make
review: light
copy: .env
exchange: /srv/x.git
labels: { team: a, tier: b }
budget: { usd: 5, jobs: 9 }";

fn filled(text: &str) -> Result<Plan, PlanError> {
    let mut file = PlanFile::read(text)?;
    file.fill_in(parse_defaults(DEFAULTS).unwrap());
    file.finish()
}

#[test]
fn defaults_fill_in_only_what_the_plan_leaves_out() {
    let plan = "{repo: ., prompt: p, agent: slow, agents: {fast: {command: c}}, checks: [], \
                labels: {team: c}, budget: {usd: 1}}";
    let whole = "{repo: ., prompt: p, agent: slow, agents: {fast: {command: c}, slow: {command: b}}, \
                 checks: [], review: light, copy: .env, exchange: /srv/x.git, \
                 labels: {team: c, tier: b}, budget: {usd: 1, jobs: 9}}";
    assert_eq!(filled(plan).unwrap(), parse(whole).unwrap());
}

#[test]
fn nothing_is_copied_for_a_plan_that_declines_it_or_cannot_use_it() {
    for text in ["{prompt: p, repo: ., copy: []}", "{prompt: p, repo: 'h:x'}", "prompt: p"] {
        assert!(filled(text).unwrap().copy.is_empty(), "{text}");
    }
}

#[test]
fn a_plan_keeps_its_lines_once_filled_in() {
    assert_refused(filled("prompt: p\nagent: slwo"), 2, "agent", "did you mean `slow`?");
}

#[test]
fn a_fault_in_the_defaults_has_its_line_there() {
    for (line, field, words) in [
        ("prompt: p", "prompt", "set it in each plan"),
        ("repo: .", "repo", "set it in each plan"),
        ("check: make", "check", "did you mean `checks`?"),
        ("agent: nobody", "agent", "unknown agent"),
        ("copy: ../x", "copy[0]", "leaves the repository"),
        ("budget: {jobs: 0}", "budget.jobs", "more than zero"),
    ] {
        assert_refused(parse_defaults(&format!("retries: 1\n{line}")), 2, field, words);
    }
    assert_eq!(parse_defaults("# nothing yet\n"), Ok(Defaults::default()));
}

#[test]
fn a_plan_adds_to_the_default_pull_request_or_declines_it() {
    let options = |text: &str| {
        let mut file = PlanFile::read(text).unwrap();
        file.fill_in(parse_defaults("pull_request: {draft: true, per_task: true}").unwrap());
        file.finish().unwrap().pull_request.map(|it| (it.draft, it.per_task, it.base))
    };
    let backlog = "{repo: ., tasks: [{key: a, prompt: p}], pull_request: {base: next}}";
    assert_eq!(options(backlog), Some((true, true, Some("next".into()))));
    assert_eq!(options("{repo: ., prompt: p}"), Some((true, false, None)));
    assert_eq!(options("{repo: ., prompt: p, pull_request: false}"), None);
    assert_eq!(options("prompt: p"), None);
}

#[test]
fn a_pull_request_that_cannot_be_had_is_refused() {
    for (value, field, words) in [
        ("{forge: githbu}", "pull_request.forge", "did you mean `github`?"),
        ("{base: --force}", "pull_request.base", "cannot start with `-`"),
        ("{per_task: true}", "pull_request.per_task", "only `tasks`"),
        ("{max_rounds: 101}", "pull_request.max_rounds", "100"),
    ] {
        let plan = format!("repo: .\nprompt: p\npull_request: {value}");
        assert_refused(parse(&plan), 3, field, words);
    }
    assert_refused(parse("prompt: p\npull_request: true"), 2, "pull_request", "needs a repository");
}
