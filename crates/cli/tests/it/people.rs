//! A person's word: answers, approvals, rejections, guidance and retries.

use retake_proto::v1::{FailureKind, Hearers, Run, RunState, TaskState, WaitReason, WordKind};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, is_alive};

/// Asks once, and writes `answered` in its next turn.
const ASKS: &str = r#"if [ -e asked ]; then touch answered; else touch asked; retake report question "Which colour?"; fi"#;

fn waits_for(run: &Run, path: &str) -> WaitReason {
    run.task(path).waiting.as_ref().unwrap().reason()
}

fn last_prompt(sandbox: &Sandbox, agent: &str) -> String {
    sandbox.starts_of(agent).pop().unwrap().prompt
}

#[test]
fn questions_and_approvals_hold_no_slot_and_survive_a_restart() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("asker", ASKS);
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let mut servers = Setup::four_processes().flags(&["--slots=1"]).start(&sandbox);
    let run = sandbox.run(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: asks, prompt: Paint., agent: asker}
          - {key: gated, prompt: Build., approval: true}
          - {key: free, prompt: Build.}",
    );
    let id = &run.id;
    assert_eq!(run.task("free").state(), TaskState::Completed);

    servers.kill();
    servers.start();
    let waiting = sandbox.wait(id).in_state(RunState::Waiting);
    assert_eq!(waits_for(&waiting, "asks"), WaitReason::Answer);
    assert_eq!(waits_for(&waiting, "gated"), WaitReason::Approval);
    let (answer, approve) = (format!("answer {id} asks"), format!("approve {id} gated"));
    sandbox.retake(&["wait", id]).exits(3).says(&["Which colour?", &answer, &approve]);
    sandbox.retake(&["list", "--needs-person"]).ok().says(&[id]);

    sandbox.retake(&["answer", id, "asks", "--teal, $(mostly)"]).ok();
    sandbox.retake(&["approve", id]).ok();
    let run = sandbox.wait(id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "answered", "asked", "free", "gated"]);
    assert_holds(
        &last_prompt(&sandbox, "asker"),
        &["Paint.", "Which colour?", "--teal, $(mostly)"],
    );
    assert_eq!(sandbox.starts().len(), 4);
}

#[test]
fn a_word_that_does_not_fit_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent("asker", ASKS);
    let run = sandbox.run("{agent: asker, tasks: [{key: paint, prompt: Paint.}]}");
    let refused: [(&[&str], &str); 6] = [
        (&["answer", "last", "pain", "Teal."], "pain"),
        (&["answer", "last", "paint", " "], "empty"),
        (&["answer", "last", ".", "Teal."], "no open question"),
        (&["approve", "last", "paint"], "nothing to approve"),
        (&["reject", "last", "paint", "--feedback", "No."], "nothing to reject"),
        (&["retry", "last"], "nothing in it has failed"),
    ];
    for (args, reason) in refused {
        sandbox.retake(args).exits(2).complains(&[reason]);
    }
    assert_eq!(sandbox.status(&run.id).version, run.version);
}

#[test]
fn a_rejected_candidate_is_fixed_and_approved_by_name_at_the_commit_that_was_seen() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >>log");
    let first =
        sandbox.run("{repo: repo, agent: builder, prompt: Log., approval: true, max_attempts: 1}");
    let id = &first.id;
    sandbox.retake(&["reject", id, "--feedback", "One more line."]).ok();
    let second = sandbox.wait(id).in_state(RunState::Waiting);
    assert_holds(&last_prompt(&sandbox, "builder"), &["rejected by tester", "One more line."]);
    assert_eq!(repo.refs("refs/heads/retake"), [""; 0]);

    let stale = ["approve", id, "--commit", &first.task(".").commit];
    sandbox.retake(&stale).exits(2).complains(&["not the one that you saw"]);
    sandbox.retake(&["approve", id]).ok();
    let run = sandbox.wait(id).completed();
    assert_eq!(repo.show(&run.branch, "log"), "1\n2");
    let word = run.task(".").words.last().unwrap();
    assert_eq!((word.kind(), &*word.person), (WordKind::Approve, "tester"));
    assert_eq!(word.subject, second.task(".").commit);
}

#[test]
fn only_an_override_lands_what_failed_its_checks() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let run = sandbox.run(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: red, prompt: Build., checks: 'false', max_attempts: 1}
          - {key: next, prompt: Build., needs: red}",
    );
    let id = run.failed().id;
    sandbox.retake(&["approve", &id, "red"]).exits(2).complains(&["--override"]);
    sandbox.retake(&["approve", &id, "red", "--override"]).ok();
    let run = sandbox.wait(&id).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "next", "red"]);
    assert_eq!(run.task("red").words[0].person, "tester");
}

#[test]
fn rejecting_a_completed_run_publishes_a_second_branch_and_keeps_the_first() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >>log");
    let first = sandbox.run("{repo: repo, agent: builder, tasks: [{key: a, prompt: Log.}]}");
    sandbox.retake(&["reject", &first.id, "a", "--feedback", "More."]).exits(2);
    sandbox.retake(&["reject", &first.id, "--feedback", "One more line."]).ok();
    let second = sandbox.wait(&first.id).completed();

    assert_eq!(second.branch, format!("retake/{}-2", first.id));
    assert_eq!(repo.show(&second.branch, "log"), "1\n2");
    assert_eq!(repo.rev(&first.branch), first.head_commit);
    repo.git(&["merge-base", "--is-ancestor", &first.branch, &second.branch]);
    assert_holds(&last_prompt(&sandbox, "builder"), &["One more line."]);
}

#[test]
fn guidance_reaches_reviewers_and_the_next_turn_without_stopping_this_one() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "hold build");
    sandbox.agent(
        "reviewer",
        "[ $RETAKE_ATTEMPT = 2 ] && exec retake report verdict approve
        retake report verdict reject --finding 'It has spaces.'",
    );
    let id = sandbox.submit(
        "{agent: builder, prompt: Indent., review: {evaluators: [{name: r, agent: reviewer, prompt: Look.}]}}",
    );
    sandbox.gate("build").reached(1);
    sandbox.retake(&["tell", &id, ".", "Use tabs."]).ok();
    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    let told: Vec<_> = sandbox.starts().iter().map(|it| it.prompt.contains("Use tabs.")).collect();
    assert_eq!(told, [false, true, true, true]);
}

#[test]
fn an_interruption_starts_the_next_turn_from_the_work_so_far_and_costs_no_retry() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo turn >>log; grep -q 'Stop there.' || hold forever");
    let id = sandbox.submit("{repo: repo, agent: builder, prompt: Log., retries: 0}");
    sandbox.gate("forever").reached(1);
    sandbox.retake(&["tell", &id, ".", "Stop there.", "--interrupt"]).ok();
    let run = sandbox.wait(&id).completed();

    assert_eq!(repo.show(&run.branch, "log"), "turn\nturn");
    assert!(!is_alive(sandbox.starts()[0].pid));
    let failures = run.task(".").jobs.iter().filter_map(|job| job.failure.as_ref());
    assert_eq!(failures.map(|it| it.kind()).collect::<Vec<_>>(), [FailureKind::Stopped]);
}

#[test]
fn retry_gives_the_saved_work_and_the_feedback_to_another_agent() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("weak", "echo half >>work; false");
    sandbox.agent("strong", "echo rest >>work");
    let plan = "{repo: repo, agent: weak, retries: 0, tasks: [{key: a, prompt: Work.}]}";
    let id = sandbox.run(plan).failed().id;
    sandbox.retake(&["retry", &id, "--agent", "stronk"]).exits(2).complains(&["stronk"]);

    let retry = ["retry", "--json", &id, "--agent", "strong", "--feedback", "Mind the edge."];
    let run = sandbox.ended(sandbox.retake(&retry)).completed();
    assert_eq!(repo.show(&run.branch, "work"), "half\nrest");
    assert_holds(&last_prompt(&sandbox, "strong"), &["Work.", "Mind the edge."]);
}

#[test]
fn an_answer_and_a_retry_resume_the_conversation_with_only_what_is_new() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"init
        case $(wc -l <$SANDBOX/starts | tr -d ' ') in
            1) retake report question 'Which colour?' >&2 ;;
            2) exit 1 ;;
        esac
        result"#,
    );
    let id = sandbox.run("{prompt: Paint the shed., retries: 0}").id;
    sandbox.retake(&["answer", &id, ".", "Teal."]).ok();
    sandbox.wait(&id).failed();
    sandbox.ended(sandbox.retake(&["retry", "--json", &id, "--feedback", "Matt."])).completed();

    assert_eq!(sandbox.read("claude-args").matches("--resume=session-1").count(), 2);
    let starts = sandbox.starts();
    assert_holds(&starts[1].prompt, &["Teal."]);
    assert_holds(&starts[2].prompt, &["Matt."]);
    assert!(starts[1..].iter().all(|start| !start.prompt.contains("Paint the shed.")));
}

#[test]
fn another_agent_starts_a_conversation_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.claude("init; case $* in *--model=big*) result ;; *) false ;; esac");
    let plan = "{prompt: Paint the shed., retries: 0, agents: {big: {kind: claude, model: big}}}";
    let id = sandbox.run(plan).failed().id;
    sandbox.ended(sandbox.retake(&["retry", "--json", &id, "--agent", "big"])).completed();
    assert!(!sandbox.read("claude-args").contains("--resume"));
    assert_holds(&last_prompt(&sandbox, "stand-in"), &["Paint the shed."]);
}

#[test]
fn a_conversation_that_is_gone_is_replaced_by_the_whole_prompt_at_no_cost_in_retries() {
    let sandbox = Sandbox::new();
    sandbox.claude(
        r#"if [ $resumed ]; then
            end '"subtype":"error_during_execution","is_error":true,"errors":["No conversation found"]'
            exit 1
        fi
        init
        if grep -q Teal; then result 2; else retake report question 'Which colour?' >&2; result 1; fi"#,
    );
    let id = sandbox.run("{prompt: Paint the shed., retries: 0}").id;
    sandbox.retake(&["answer", &id, ".", "Teal."]).ok();
    let run = sandbox.wait(&id).completed();
    assert_holds(&sandbox.starts()[2].prompt, &["Paint the shed.", "Which colour?", "Teal."]);
    assert_eq!(run.usage.unwrap().cost_usd, Some(3.0));
    sandbox.retake(&["logs", &id]).ok().says(&["no longer has its session"]);
}

#[test]
fn an_agent_cannot_give_a_persons_word() {
    let sandbox = Sandbox::new();
    let script = r#"retake approve "$RETAKE_RUN" --override || test $? = 2"#;
    sandbox.agent("eager", script);
    let _servers = Setup::four_processes().start(&sandbox);
    let run = sandbox.run("{prompt: Help., agent: eager}").completed();
    sandbox.retake(&["logs", &run.id]).ok().says(&["only a person may do this"]);
}

#[test]
fn tell_says_when_it_interrupts_nothing_and_the_record_says_who_has_heard_it() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "hold build");
    sandbox.agent("critic", "retake report verdict approve");
    let id = sandbox.submit(
        "{agent: builder, tasks: [
          {key: a, prompt: A, review: {evaluators: [{name: critic, agent: critic}]}}]}",
    );
    sandbox.gate("build").reached(1);
    let told = sandbox.retake(&["tell", &id, ".", "Hurry.", "--interrupt"]).ok();
    let told = told.complains(&["nothing was interrupted: it waits for its subtasks"]);
    assert!(!told.stdout.contains("now"), "{told}");
    let word = |run: Run| run.task(".").words[0].clone();
    let early = word(sandbox.status(&id));
    assert_eq!((early.interrupted, early.heard_by()), (false, Hearers::Nobody));
    sandbox.gate("build").open();
    assert_eq!(word(sandbox.wait(&id).completed()).heard_by(), Hearers::Reviewers);
}
