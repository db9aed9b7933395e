//! Trees that grow while they run.

use std::collections::BTreeSet;

use retake_proto::v1::{RunState, TaskState, WaitReason, WatchRunRequest};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, block_on};

/// Creates the subtasks in `lists/<path>.yaml`, once. Any other turn leaves a file named for its task.
const GROWS: &str = r#"list=$SANDBOX/lists/$RETAKE_TASK.yaml
if [ -e $list ]; then
    retake report subtasks $list
    rm $list
else
    echo done >"task$(echo $RETAKE_TASK | tr / -)"
    retake report summary "Finish $RETAKE_TASK"
fi"#;

const REVIEW: &str = "review: {evaluators: [{name: r, agent: reviewer, prompt: Look.}]}";

fn growing() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", GROWS);
    sandbox.agent("reviewer", "retake report verdict approve");
    sandbox
}

fn tasks_of(sandbox: &Sandbox, agent: &str) -> Vec<String> {
    sandbox.starts_of(agent).into_iter().map(|start| start.task).collect()
}

#[test]
fn subtasks_made_at_any_depth_are_ordered_reviewed_and_rolled_up() {
    let sandbox = growing();
    let repo = sandbox.repo();
    sandbox.write("lists/..yaml", "[{key: a, prompt: A}, {key: b, prompt: B, needs: a}]");
    sandbox.write("lists/a.yaml", "[{key: x, tasks: [{key: y, prompt: Y}]}]");
    sandbox.write("lists/a/x/y.yaml", "[{key: z, prompt: Z}]");
    let plan = format!("{{repo: repo, agent: builder, prompt: The goal., {REVIEW}}}");
    let run = sandbox.run(&plan).completed();

    let built = [".", "a", "a/x/y", "a/x/y/z", "a/x/y", "a", "b", "."];
    assert_eq!(tasks_of(&sandbox, "builder"), built);
    assert_eq!(tasks_of(&sandbox, "reviewer"), ["a/x/y/z", "a/x/y", "a/x", "a", "b", "."]);
    let files = ["README.md", "task.", "taska", "taska-x-y", "taska-x-y-z", "taskb"];
    assert_eq!(repo.files(&run.branch), files);
    let starts = sandbox.starts_of("builder");
    assert_holds(&starts[3].prompt, &["The goal."]);
    assert_holds(&starts[7].prompt, &["Finish a", "Finish b"]);
}

#[test]
fn a_bad_list_is_refused_with_its_reason_and_the_agent_corrects_it() {
    let sandbox = Sandbox::new();
    let bad = [
        ("[{key: a, prompt: A, review: none}]", "review"),
        ("[{key: a, tasks: [{key: b, prompt: B, max_attempts: 50}]}]", "max_attempts"),
        ("[{key: a, prompt: A, approve_subtasks: false}]", "approve_subtasks"),
        ("[{key: a, prompt: A, agent: stranger}]", "stranger"),
        ("[{key: a, prompt: A, needs: b}, {key: b, prompt: B, needs: a}]", "cycle"),
        ("[{key: a, promt: A}]", "prompt"),
        ("[{key: a", "line 1"),
    ];
    for (index, (list, _)) in bad.iter().enumerate() {
        sandbox.write(&format!("bad/{index}"), list);
    }
    sandbox.agent(
        "builder",
        "[ $RETAKE_TASK = . ] && [ ! -e split ] || exit 0
        for list in $SANDBOX/bad/?; do retake report subtasks $list 2>$list.why || echo exit $? >>$list.why; done
        echo '[{key: good, prompt: Good.}]' | retake report subtasks -
        touch split",
    );
    let run = sandbox.run("{agent: builder, prompt: Split., retries: 0}").completed();
    assert_eq!(run.tasks.iter().map(|task| &*task.path).collect::<Vec<_>>(), [".", "good"]);
    for (index, (_, reason)) in bad.iter().enumerate() {
        assert_holds(&sandbox.read(&format!("bad/{index}.why")), &[reason, "exit 2"]);
    }
}

#[test]
fn a_subtask_cannot_drop_its_checks_or_choose_its_own_reviewer() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "strict",
        "[ $RETAKE_PHASE = build ] || exec retake report verdict reject --finding 'Not good.'
        [ $RETAKE_TASK = . ] || exit 0
        echo '[{key: unchecked, prompt: A, checks: []}, {key: friendly, prompt: B, agent: lax}]' |
            retake report subtasks -",
    );
    sandbox.agent("lax", "[ $RETAKE_PHASE = build ] || retake report verdict approve");
    sandbox.program("only-friendly", "[ $RETAKE_TASK = friendly ]");
    let plan =
        "{agent: strict, prompt: Split., checks: only-friendly, review: light, max_attempts: 1}";
    let run = sandbox.run(plan).failed();
    assert_holds(&run.task("unchecked").failure, &["`only-friendly` failed"]);
    assert_eq!(run.task("friendly").rejection.as_ref().unwrap().findings[0].text, "Not good.");
    assert_eq!(tasks_of(&sandbox, "lax"), ["friendly"]);
}

#[test]
fn subtasks_cannot_spend_more_than_the_budget_above_them() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        "retake report usage --usd 1
        echo '[{key: deeper, prompt: Again., budget: {usd: 1000}}]' | retake report subtasks -",
    );
    let run = sandbox.run("{agent: builder, prompt: Split., budget: {usd: 3}}").failed();
    assert_holds(&run.task("deeper/deeper/deeper").failure, &["$3.00 of $3.00"]);
    assert_eq!(sandbox.starts().len(), 3);
}

#[test]
fn split_with_approve_subtasks_shows_each_list_to_a_person_before_it_starts() {
    let sandbox = growing();
    let repo = sandbox.repo();
    let agents = "agents: {builder: {command: builder}}\nagent: builder\nreview: none";
    repo.commit_file(".retake.yaml", agents);
    // Too large for an event to carry whole.
    let rest = "And more. ".repeat(30_000);
    sandbox
        .write("lists/..yaml", format!("[{{key: rewrite, prompt: Rewrite everything. {rest}}}]"));
    let args = ["run", "-p", "Tidy up.", "--split", "--approve-subtasks"];
    let proposed = sandbox.spawn(sandbox.command(&args).current_dir(repo.path())).finish();
    proposed.exits(3).says(&["rewrite", "Rewrite everything.", "approve"]);
    let run = sandbox.status("last");
    assert_eq!(run.task(".").waiting.as_ref().unwrap().reason(), WaitReason::SubtaskApproval);

    sandbox.write("lists/..yaml", "[{key: dust, prompt: Only dust.}]");
    sandbox.retake(&["reject", "last", "--feedback", "Too much."]).ok();
    assert_eq!(sandbox.wait("last").in_state(RunState::Waiting).tasks.len(), 1);
    sandbox.retake(&["approve", "last"]).ok();
    let run = sandbox.wait("last").completed();

    assert_eq!(repo.files(&run.branch), [".retake.yaml", "README.md", "task.", "taskdust"]);
    let starts = sandbox.starts();
    let told_to_split: Vec<_> = starts.iter().map(|it| it.prompt.contains("Split it")).collect();
    assert_eq!(told_to_split, [true, true, false, false]);
    assert_holds(&starts[1].prompt, &["Too much."]);
}

#[test]
fn a_watcher_sees_new_subtasks_that_are_still_pending() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", "hold build; retake report subtasks $SANDBOX/list");
    sandbox.agent("slow", "hold slow");
    // With their long titles, they fit in no single reply.
    let title = "t".repeat(1_000);
    let nested: Vec<_> =
        (0..1_500).map(|n| format!("{{key: n{n}, prompt: N, title: {title}}}")).collect();
    let later = format!("{{key: later, needs: first, tasks: [{}]}}", nested.join(", "));
    sandbox.write("list", format!("[{{key: first, prompt: A, agent: slow}}, {later}]"));
    let id = sandbox.submit("{agent: builder, prompt: Split.}");
    sandbox.gate("build").reached(1);
    let after_version = sandbox.status(&id).version;
    sandbox.gate("build").open();
    sandbox.gate("slow").reached(1);

    let request =
        WatchRunRequest { run_id: id, after_version, history_only: true, unabridged: false };
    let mut replies = block_on(servers.api().watch_run(request)).unwrap().into_inner();
    let mut pending = BTreeSet::new();
    while let Some(reply) = block_on(replies.message()).unwrap() {
        let tasks = reply.run.unwrap().tasks.into_iter();
        pending.extend(tasks.filter(|it| it.state() == TaskState::Pending).map(|it| it.path));
    }
    assert_eq!(pending.len(), 1_501);
}
