//! A backlog from its import to its export, with all that a person does on the way.

use std::collections::BTreeSet;

use retake_proto::v1::RunState;
use serde_json::Value;

use crate::harness::{RunExt, Sandbox, Setup, eventually};

const LIST: &str = "# Shop

## Phase 1: Setup
- [x] T001 Make the repository
- [ ] T002 Add the cart

## Phase 2: Prices
- [ ] T003 Add the prices
";

const BUILDER: &str = r#"
    case $RETAKE_TASK in
      phase-1) echo cart >cart; echo 'A shop' >README.md;;
      phase-2) exit 1;;
      docs) echo docs >docs;;
      .) echo 'A small shop' >README.md;;
    esac
    retake report summary "Do $RETAKE_TASK""#;

const DEFAULTS: &str = r#"
agents: {builder: {command: exec builder}}
agent: builder
review: none
retries: 0
notify: {command: 'cat >>"$SANDBOX/notices"'}
"#;

#[test]
fn a_list_is_imported_steered_updated_and_exported_across_kills_and_no_build_is_repeated() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", BUILDER);
    repo.write(".retake.yaml", DEFAULTS);
    repo.commit_file("tasks.md", LIST);
    let mut servers = Setup::one_process().start(&sandbox);
    let mut step = |args: &[&str], state: RunState| {
        sandbox.retake(args).ok();
        servers.kill();
        servers.start();
        let run = sandbox.wait("last").in_state(state);
        servers.kill();
        servers.start();
        run
    };

    let plan = sandbox.retake(&["import", "repo/tasks.md"]).ok();
    assert!(plan.stdout.contains("- [ ] T002 Add the cart") && !plan.stdout.contains("T001"));
    repo.write("plan.yaml", &plan.stdout);
    let run = step(&["submit", "repo/plan.yaml", "--check", "tset -f cart"], RunState::Failed);
    assert!(run.task("phase-1").base_failure.is_some());

    let run = step(&["amend", "last", "--check", "test -f cart"], RunState::Failed);
    assert_eq!(repo.show(&run.head_commit, "cart"), "cart");
    step(
        &["add", "last", "--key", "docs", "-p", "Document it.", "--needs", "phase-2"],
        RunState::Failed,
    );

    sandbox.retake(&["checkout", "last", "phase-2", "--into", "mend"]).ok();
    sandbox.write("mend/prices", "by hand\n");
    let run = step(
        &["handback", "last", "phase-2", "--from", "mend", "-m", "Add the prices"],
        RunState::Completed,
    );
    assert_eq!(run.task("phase-2").handed_back_by, "tester");

    repo.sh("rm plan.yaml");
    let main = repo.commit_file("README.md", "# Small\n");
    sandbox.retake(&["status", "last"]).ok().says(&["conflicts with the result in README.md"]);
    let run = step(&["update", "last", "--detach"], RunState::Completed);
    assert_eq!(run.base_commit, main);
    assert_eq!(repo.show(&run.branch, "README.md"), "A small shop");
    let changed = repo.git(&["diff", "--name-only", &main, &run.branch]);
    assert_eq!(changed, "README.md\ncart\ndocs\nprices");

    sandbox.retake(&["export", "last", "--linear", "--branch", "shop"]).ok();
    assert_eq!(repo.rev("shop^{tree}"), repo.rev(&format!("{}^{{tree}}", run.branch)));
    let subjects = repo.git(&["log", "--reverse", "--format=%s", &format!("{main}..shop")]);
    assert_eq!(subjects, "Do phase-1\nAdd the prices\nDo docs");

    let built: Vec<_> = sandbox.starts().into_iter().map(|start| start.task).collect();
    assert_eq!(built, ["phase-1", "phase-2", "docs", "."]);
    let told = || -> BTreeSet<_> {
        let notices = sandbox.read("notices");
        let notices = notices.lines().filter_map(|line| line.parse::<Value>().ok());
        let news = |it: &Value| it["text"].as_str().unwrap().contains("has completed");
        notices.map(|it| (it["data"]["id"].as_str().unwrap().to_owned(), news(&it))).collect()
    };
    let expected = (1..).zip([false, false, true, true]);
    let expected: BTreeSet<_> = expected.map(|(n, it)| (format!("{}-{n}", run.id), it)).collect();
    eventually("every notice has arrived", || told().len() >= expected.len());
    assert_eq!(told(), expected);
}
