//! What a crowd of siblings costs on its way through the landing line.

use retake_proto::v1::{RejectionCause, Run, TaskState, WaitCause};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

fn siblings(count: usize, settings: &str) -> String {
    let tasks: Vec<_> = (0..count).map(|n| format!("{{key: t{n}, prompt: Entry {n}}}")).collect();
    format!("{{repo: repo, agent: agent, {settings}, tasks: [{}]}}", tasks.join(", "))
}

fn sent_back(run: &Run) -> Vec<(&str, RejectionCause)> {
    run.tasks.iter().filter_map(|it| Some((&*it.path, it.rejection.as_ref()?.cause()))).collect()
}

#[test]
fn eight_entries_in_one_changelog_all_land_with_one_resolution_and_one_review_each() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent(
        "agent",
        r#"case $RETAKE_PHASE-$RETAKE_ATTEMPT in
             build-1) echo $RETAKE_TASK >>README.md; retake report summary "Add $RETAKE_TASK" ;;
             build-*) sed -i '/^[<=>]/d' README.md; retake report summary "Keep both" ;;
             *) retake report verdict approve ;;
           esac"#,
    );
    let run = sandbox.run(&siblings(8, "review: standard")).completed();

    // A build and four reviews each, four of the whole, and a resolution and a review for seven.
    assert_eq!(sandbox.starts().len(), 8 * 5 + 4 + 7 * 2);
    let (entries, log) = (repo.show(&run.branch, "README.md"), repo.git(&["log", &run.branch]));
    for key in (0..8).map(|number| format!("t{number}")) {
        assert_eq!(entries.matches(&key).count(), 1, "{entries}");
        assert_holds(&log, &[&format!("Add {key}")]);
    }
    let resolver = sandbox.starts().into_iter().find(|start| start.attempt == 2).unwrap();
    assert_holds(&resolver.prompt, &["What landed meanwhile", "Add t"]);
}

#[test]
fn a_sibling_passes_a_kept_place_only_if_it_leaves_its_files_alone() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent(
        "agent",
        "case $RETAKE_TASK-$RETAKE_ATTEMPT in
           t0-1) echo t0 >>README.md ;;
           t1-1) hold second; echo t1 >>README.md ;;
           t2-1) hold others; echo t2 >>README.md ;;
           t3-1) hold others; touch elsewhere ;;
           *) hold resolution; sed -i '/^[<=>]/d' README.md ;;
         esac",
    );
    let id = sandbox.submit(&siblings(4, "review: none"));
    let has_landed = |run: &Run, key| run.task(key).state() == TaskState::Completed;
    sandbox.status_when(&id, "t0 has landed", |run| has_landed(run, "t0"));
    sandbox.gate("second").open();
    sandbox.gate("resolution").reached(1);
    sandbox.gate("others").open();
    let waits_behind = |run: &Run| {
        let waiting = run.task("t2").waiting.clone().unwrap_or_default();
        waiting.cause() == WaitCause::Resolution && waiting.paths == ["t1"]
    };
    sandbox.status_when(&id, "t3 has passed", |run| has_landed(run, "t3") && waits_behind(run));

    sandbox.gate("resolution").open();
    let run = sandbox.wait(&id).completed();
    assert_eq!(sent_back(&run), ["t1", "t2"].map(|key| (key, RejectionCause::Conflict)));
}

#[test]
fn among_thirty_two_a_pair_that_fails_only_together_sends_back_one_of_the_two() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=8"]).start(&sandbox);
    sandbox.agent("agent", "[ $RETAKE_ATTEMPT = 1 ] && touch $RETAKE_TASK || touch agreement");
    sandbox.program("check", "[ ! -e t7 ] || [ ! -e t20 ] || [ -e agreement ]");
    let run = sandbox.run(&siblings(32, "checks: check")).completed();

    let [(key, RejectionCause::MergedCheck)] = sent_back(&run)[..] else {
        panic!("{:?}", sent_back(&run))
    };
    assert!(["t7", "t20"].contains(&key), "{key}");
    assert_eq!((repo.files(&run.branch).len(), sandbox.starts().len()), (34, 33));
}

#[test]
fn a_roll_up_is_not_checked_on_a_tree_that_has_just_passed() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("agent", "touch $RETAKE_TASK");
    sandbox.program("check", "echo $(ls) >>$SANDBOX/trees");
    sandbox.run(&siblings(2, "checks: check")).completed();
    let mut trees: Vec<_> = sandbox.read("trees").lines().map(str::to_owned).collect();
    trees.sort();
    assert_eq!(trees, ["README.md t0", "README.md t0 t1", "README.md t1"]);
}

#[test]
fn an_override_holds_through_a_landing_on_a_siblings_work() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("agent", "touch $RETAKE_TASK");
    let run = sandbox.run(&siblings(2, "max_attempts: 1, checks: 'test ! -e t1'")).failed();
    sandbox.retake(&["approve", &run.id, "t1", "--override"]).ok();

    // The roll-up has the same check, which a person must waive for it too.
    let run = sandbox.wait(&run.id);
    assert_eq!((run.task("t1").state(), sandbox.starts().len()), (TaskState::Completed, 2));
    assert_eq!(repo.files(&run.head_commit), ["README.md", "t0", "t1"]);
}
