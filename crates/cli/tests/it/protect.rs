//! The settings `protect` and `format`.

use retake_proto::v1::{FailureCause, WarningKind};
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox, assert_holds};

const PLAN: &str = "repo: repo, agent: builder, protect: [check.sh, tests/*, '!tests/new']";

fn guarded() -> (Sandbox, Repo) {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.write("check.sh", "test -e feature\n");
    repo.commit_file("tests/old", "untidy\n");
    (sandbox, repo)
}

#[test]
fn a_change_to_a_protected_path_goes_back_as_a_finding_before_any_check_runs() {
    let (sandbox, repo) = guarded();
    sandbox.agent(
        "builder",
        "case $RETAKE_ATTEMPT in
           1) echo 'exit 0' >check.sh; rm tests/old; touch tests/new ;;
           2) git checkout $RETAKE_BASE -- check.sh tests/old; touch feature ;;
         esac",
    );
    let plan = format!("{{{PLAN}, prompt: Work., checks: 'echo >>$SANDBOX/checked; sh check.sh'}}");
    let run = sandbox.run(&plan).completed();

    let findings = &run.attempts(".")[0].rejection.as_ref().unwrap().findings;
    assert_eq!(findings.iter().map(|it| &it.file).collect::<Vec<_>>(), ["check.sh", "tests/old"]);
    assert_holds(&sandbox.starts()[0].prompt, &["You may not add, change or delete", "!tests/new"]);
    assert_eq!(sandbox.read("checked"), "\n");
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD", &run.branch]), "feature\ntests/new");
}

#[test]
fn a_person_can_allow_it_and_the_checks_still_have_their_say() {
    let (sandbox, repo) = guarded();
    sandbox.agent(
        "builder",
        "echo needed >tests/old; if [ -e $SANDBOX/allowed ]; then touch feature; fi",
    );
    let tasks = "tasks: [{key: a, prompt: Work., checks: sh check.sh}]";
    let run = sandbox.run(&format!("{{{PLAN}, prompt: Finish., {tasks}}}")).failed();
    assert_eq!(run.task("a").failure_cause(), FailureCause::Protected);
    sandbox
        .retake(&["status", &run.id])
        .ok()
        .says(&["tests/old", "allow its changes to protected"]);

    sandbox.write("allowed", "");
    sandbox.retake(&["approve", &run.id, "a"]).ok();
    let run = sandbox.wait(&run.id).completed();
    assert_eq!(repo.show(&run.branch, "tests/old"), "needed");
    assert_eq!((run.attempts("a").len(), run.attempts(".").len()), (3, 1));
    sandbox.retake(&["events", &run.id]).ok().says(&["allows its changes to", "tests/old"]);
}

#[test]
fn an_agents_subtasks_can_neither_loosen_it_nor_slip_past_it() {
    let (sandbox, _repo) = guarded();
    sandbox.agent(
        "builder",
        "if [ $RETAKE_TASK = sub ]; then rm -f tests/old; exit; fi
         ! echo '[{key: sub, prompt: P, protect: []}]' | retake report subtasks - 2>$SANDBOX/refusal
         echo '[{key: sub, prompt: P}]' | retake report subtasks -",
    );
    let run = sandbox.run(&format!("{{{PLAN}, prompt: Work.}}")).failed();
    assert_holds(&sandbox.read("refusal"), &["protect"]);
    assert_eq!(run.task("sub").failure_cause(), FailureCause::Protected);
}

#[test]
fn what_format_changes_joins_the_candidate_but_for_protected_files() {
    let (sandbox, repo) = guarded();
    sandbox.agent("builder", "echo untidy >code");
    let format =
        "format: [sed -i s/untidy/tidy/ code tests/old, 'echo cannot mend it; false', touch last]";
    let run = sandbox
        .run(&format!("{{{PLAN}, prompt: Work., {format}, checks: grep -qx tidy code}}"))
        .completed();

    assert_eq!(repo.git(&["diff", "--name-only", "HEAD", &run.branch]), "code\nlast");
    assert_eq!(repo.show(&run.branch, "code"), "tidy");
    assert_eq!(run.warnings("."), [(WarningKind::FormatFailed, String::new())]);
    assert_holds(&run.task(".").warnings[0].text, &["cannot mend it", "exited with code 1"]);
}

#[test]
fn format_does_not_make_a_change_of_a_turn_that_made_none() {
    let (sandbox, _repo) = guarded();
    sandbox.agent("builder", "true");
    let run = sandbox.run("{repo: repo, agent: builder, prompt: Work., format: touch formatted}");
    assert!(run.completed().task(".").unchanged);
}

#[test]
fn a_person_allows_every_path_of_a_large_change_at_once() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent(
        "builder",
        "mkdir -p tests; touch $(seq -f tests/%g 60); [ $RETAKE_ATTEMPT -lt 3 ] || touch fixed",
    );
    let run = sandbox
        .run("{repo: repo, agent: builder, prompt: Work., protect: tests/, checks: test -e fixed}");
    let id = run.failed().id;
    sandbox.retake(&["approve", &id]).ok();
    sandbox.wait(&id).completed();
}
