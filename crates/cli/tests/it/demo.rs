//! The demo, which is a user's first run.

use retake_proto::v1::{RejectionCause, Run};
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox, Setup};

#[test]
fn the_demo_needs_no_server_and_leaves_a_branch_whose_tests_pass() {
    let sandbox = Sandbox::new();
    let output = sandbox.retake(&["demo"]).ok();
    let run = sandbox.status("last").completed();
    sandbox.verify(&run.id);
    output.says(&[
        "`sh test.sh` failed",
        "rejected by the arbiter",
        "attempt 2",
        "conflict",
        &run.branch,
    ]);

    let causes: Vec<_> =
        run.tasks.iter().filter_map(|task| Some(task.rejection.as_ref()?.cause())).collect();
    for cause in [RejectionCause::Check, RejectionCause::Review, RejectionCause::Conflict] {
        assert!(causes.contains(&cause), "{cause:?} is not among {causes:?}");
    }
    assert!(run.tasks.iter().any(|task| task.path.contains('/')), "the tree is not nested");

    let result = Repo::at(&run.repo).clone_to(sandbox.path("result"), &["--branch", &run.branch]);
    let tests = result.sh("sh test.sh");
    assert!(tests.contains("tests/done.sh") && tests.contains("tests/search.sh"), "{tests}");
}

#[test]
fn the_demos_plan_gives_the_same_tree_through_four_processes_on_sqlite() {
    assert_eq!(tree_through(Setup::four_processes()), tree_of_the_demo());
}

#[test]
fn the_demos_plan_gives_the_same_tree_through_four_processes_on_postgresql() {
    let Some(setup) = Setup::four_processes().tcp().postgres() else { return };
    assert_eq!(tree_through(setup), tree_of_the_demo());
}

fn tree_of_the_demo() -> &'static str {
    static TREE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let sandbox = Sandbox::new();
        tree(sandbox.ended(sandbox.retake(&["demo", "--json"])))
    });
    &TREE
}

fn tree_through(setup: Setup) -> String {
    let sandbox = Sandbox::new();
    let _servers = setup.start(&sandbox);
    let plan = sandbox.retake(&["demo", "--prepare"]).ok().stdout;
    tree(sandbox.ended(sandbox.retake(&["run", "--json", plan.trim_end()])))
}

fn tree(run: Run) -> String {
    let run = run.completed();
    Repo::at(&run.repo).git(&["ls-tree", "-r", &run.branch])
}
