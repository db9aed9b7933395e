//! Pull requests from a person's own machine.

use retake_proto::v1::RunState;
use retake_testkit::forge::{Flavour, Forge, WRITER};

use super::{OBEYS, Site, rounds, stand_in};
use crate::harness::{RunExt, Sandbox, assert_holds, eventually};

#[test]
fn a_pull_request_opens_after_the_terminal_has_gone_and_tells_of_the_work() {
    for flavour in [Flavour::Github, Flavour::Gitlab] {
        let sandbox = Sandbox::new();
        let forge = stand_in(&sandbox, flavour);
        let site = Site::new(&sandbox, &forge);
        site.push("main", "tests/test_a.py", "def test_a():\n    pass\n");
        let summary = r#"retake report summary "$(printf 'Greeted.\n\nNot done: the docs.')""#;
        sandbox
            .agent("builder", &format!("echo $RETAKE_ATTEMPT >greeting; rm -rf tests; {summary}"));
        sandbox.agent(
            "judge",
            "retake report verdict $(test $RETAKE_ATTEMPT = 1 && echo reject --finding Terse || echo approve)",
        );
        let run = sandbox.submit(
            "{repo: repo, prompt: Greet., review: {evaluators: [{name: tests, agent: judge}]}, \
             pull_request: {draft: true, labels: automated, reviewers: ann}}",
        );
        eventually("it opens", || forge.pulls().first().is_some_and(|it| !it.reviewers.is_empty()));
        let pull = forge.pulls().remove(0);
        assert!(
            pull.is_draft && pull.labels == ["automated"] && pull.reviewers == [WRITER],
            "{pull:?}"
        );
        let parts = [
            "> Greeted.",
            "Sent back: Terse",
            "## Left undone\n\n- Not done: the docs.",
            "tests removed",
        ];
        assert_holds(&pull.body, &parts);
        sandbox.retake(&["pr", "sync", &run]).ok().says(&[&forge.url()]);
        sandbox.retake(&["gc", "--older-than", "0s"]).ok().says(&["Deleted 0 runs"]);
        sandbox.retake(&["status", &run]).ok().says(&["Pull request http://"]);
    }
}

#[test]
fn rounds_are_bounded_and_one_that_changes_nothing_says_why() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    let (run, pull) = site.open("pull_request: {max_rounds: 1}");
    let tip = site.tip(&pull.branch);
    sandbox.agent("builder", "retake report summary 'It is the usual word.'");
    github.comment(WRITER, pull.number, "@retake why hello?");
    assert_holds(&site.hears(pull.number, "changed nothing"), &["> It is the usual word."]);
    assert_eq!(site.tip(&pull.branch), tip);

    sandbox.agent("builder", OBEYS);
    github.comment(WRITER, pull.number, "@retake DO greeting hi");
    assert_eq!(rounds(&site.sync(&run.id)), 1);
    site.hears(pull.number, "used all its rounds");
    sandbox.retake(&["pr", "open", &run.id, "--max-rounds", "2"]).ok();
    site.hears(pull.number, "> Wrote hi");
    sandbox.wait(&run.id).completed();
}

#[test]
fn a_round_stops_at_the_budget_and_when_the_pull_request_is_merged() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    let (run, pull) = site.open("pull_request: true, budget: {jobs: 1}");
    github.comment(WRITER, pull.number, "@retake DO greeting hi");
    assert_holds(&site.hears(pull.number, "pushed nothing"), &["budget is spent"]);

    sandbox.agent("builder", "hold build");
    sandbox.retake(&["retry", &run.id, "--budget-jobs", "9", "--detach"]).ok();
    sandbox.gate("build").reached(1);
    github.merge(pull.number);
    sandbox.status_when(&run.id, "it is cancelled", |run| run.state() == RunState::Cancelled);
}

#[test]
fn what_a_person_pushes_during_a_round_is_kept_whether_or_not_it_conflicts() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    let (run, pull) = site.open("pull_request: true");
    for (word, file, result, starts) in
        [("hi", "notes", "hi", 2), ("hey", "greeting", "mine\nhey", 4)]
    {
        let redo = format!(
            "! grep -q 'make that change again' $RETAKE_PROMPT_FILE || {{ echo {word} >>greeting; exit; }}"
        );
        sandbox.agent("builder", &format!("hold {word}; {redo}\n{OBEYS}"));
        github.comment(WRITER, pull.number, &format!("@retake DO greeting {word}"));
        sandbox.gate(word).reached(1);
        let by_hand = site.push(&pull.branch, file, "mine\n");
        sandbox.gate(word).open();
        site.hears(pull.number, &format!("> Wrote {word}"));
        assert_eq!(site.show(&pull.branch, "greeting"), result);
        site.clone.git(&["merge-base", "--is-ancestor", &by_hand, &site.tip(&pull.branch)]);
        // What is on the branch is what the run has checked.
        assert_eq!(sandbox.wait(&run.id).head_commit, site.tip(&pull.branch));
        assert_eq!(sandbox.starts().len(), starts);
    }
}

#[test]
fn long_threads_outages_and_rate_limits_lose_nothing() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    let (_, pull) = site.open("pull_request: true");
    (0..120).for_each(|_| github.comment(WRITER, pull.number, "Nice."));
    github.refuse_once(502, &[]);
    github.refuse_once(403, &[("retry-after", "1")]);
    github.comment(WRITER, pull.number, "@retake DO greeting hi");
    site.hears(pull.number, "> Wrote hi");
    let statuses: Vec<_> = github.seen().iter().map(|it| it.status).collect();
    assert!([502, 403, 304].iter().all(|status| statuses.contains(status)), "{statuses:?}");
    assert!(github.seen().iter().all(|it| it.line.contains("/api/")));
}

#[test]
fn a_run_that_changes_nothing_opens_nothing_and_one_from_unpushed_commits_is_refused() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    sandbox.agent("builder", "retake report summary 'Nothing needs changing.'");
    let run = sandbox.run("{repo: repo, prompt: Look., pull_request: true}").completed();
    sandbox.retake(&["pr", "sync", &run.id]).ok().says(&["changed nothing"]);

    site.clone.commit_file("private", "mine\n");
    let plan = sandbox.plan("{repo: repo, prompt: Greet.}");
    sandbox.retake(&["run", &plan, "--pr"]).exits(2).complains(&["push them first"]);
    assert!(github.pulls().is_empty());
}
