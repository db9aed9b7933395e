//! Siblings that need each other, conflict, or crowd one repository.

use retake_proto::v1::{RejectionCause, Run, TaskState};

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

/// Runs two siblings from one commit, of which `first` lands first.
fn one_after_the_other(sandbox: &Sandbox, settings: &str) -> Run {
    let tasks = "[{key: a, agent: first, prompt: Go.}, {key: b, agent: second, prompt: Go.}]";
    let id = sandbox.submit(&format!("{{repo: repo, tasks: {tasks}, {settings}}}"));
    sandbox.status_when(&id, "a has landed", |run| run.task("a").state() == TaskState::Completed);
    sandbox.gate("turn").open();
    sandbox.wait(&id)
}

#[test]
fn a_task_starts_with_the_fixed_code_of_what_it_needs() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "maker",
        r#"echo "version $RETAKE_ATTEMPT" >library; retake report summary "Make $(cat library)""#,
    );
    sandbox.agent("user", "cp library seen");
    let run = sandbox.run(
        "
        repo: repo
        tasks:
          - {key: a, agent: maker, checks: grep -q 2 library, prompt: Make it.}
          - {key: b, agent: user, needs: [a], prompt: Use it.}",
    );
    assert_eq!(repo.show(&run.completed().branch, "seen"), "version 2");
    let [start] = &sandbox.starts_of("user")[..] else { panic!("{:#?}", sandbox.starts()) };
    assert_holds(&start.prompt, &["Make version 2"]);
}

#[test]
fn a_conflict_makes_a_fix_attempt_that_names_the_file_and_is_reviewed_again() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("first", "echo apple >README.md");
    sandbox.agent(
        "second",
        "case $RETAKE_ATTEMPT in
           1) hold turn; echo banana >README.md ;;
           2) grep -q '^<<<<<<<' README.md; touch beside-the-point ;;
           3) rm beside-the-point; printf 'apple\\nbanana\\n' >README.md ;;
         esac",
    );
    sandbox.agent("reviewer", "retake report verdict approve");
    let review = "review: {evaluators: [{name: only, agent: reviewer}]}";
    let run = one_after_the_other(&sandbox, review).completed();

    let rejections = run.attempts("b").into_iter().filter_map(|task| task.rejection.as_ref());
    let causes: Vec<_> = rejections.map(|it| (it.cause(), &*it.findings[0].file)).collect();
    let expected = [RejectionCause::Conflict, RejectionCause::Check].map(|it| (it, "README.md"));
    assert_eq!(causes, expected);
    assert_holds(&sandbox.starts_of("second")[1].prompt, &["README.md", "conflict"]);
    let reviews = sandbox.starts_of("reviewer").into_iter().filter(|start| start.task == "b");
    assert_eq!(reviews.map(|start| start.attempt).collect::<Vec<_>>(), [1, 3]);

    assert_eq!(repo.show(&run.branch, "README.md"), "apple\nbanana");
    for commit in repo.git(&["rev-list", &run.branch]).lines() {
        assert!(!repo.show(commit, "README.md").contains("<<<<<<<"), "markers are in {commit}");
    }
}

#[test]
fn a_check_that_fails_only_after_merging_makes_a_fix_attempt_from_the_merge() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("first", "touch a.port");
    sandbox.agent("second", "hold turn; if [ -e a.port ]; then mv b.port b; else touch b.port; fi");
    sandbox.program("check", "test $(ls *.port | wc -l) = 1");
    let run = one_after_the_other(&sandbox, "checks: check").completed();
    let rejection = run.attempts("b")[0].rejection.as_ref().unwrap();
    assert_eq!(rejection.cause(), RejectionCause::MergedCheck);
    assert_eq!(repo.files(&run.branch), ["README.md", "a.port", "b"]);
}

#[test]
fn a_task_fails_when_max_conflicts_is_spent() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("first", "echo apple >README.md");
    sandbox.agent("second", "hold turn; echo banana >README.md");
    let run = one_after_the_other(&sandbox, "max_conflicts: 1").failed();
    assert_holds(&run.task("b").failure, &["max_conflicts (1)"]);
    assert_eq!(repo.show(&run.task("b").commit, "README.md"), "banana");
    assert_eq!(repo.show(&run.head_commit, "README.md"), "apple");
}

#[test]
fn sixteen_checkouts_at_once_and_an_agent_killed_as_it_commits_meet_no_lock() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let _servers = Setup::one_process().flags(&["--slots=16"]).start(&sandbox);
    sandbox.agent(
        "builder",
        r#"touch $RETAKE_TASK; git add .; hold all
           if [ $RETAKE_TASK = t0 ] && [ ! -e half-done ]; then
             touch half-done
             GIT_EDITOR='kill -9 $PPID; :' git commit --all || ls .git/index.lock >"$SANDBOX/lock"
             kill -9 $$
           fi
           git commit --quiet --message Work"#,
    );
    let tasks: Vec<_> = (0..16).map(|n| format!("{{key: t{n}, prompt: Go.}}")).collect();
    let id =
        sandbox.submit(&format!("{{repo: repo, agent: builder, tasks: [{}]}}", tasks.join(",")));
    sandbox.gate("all").reached(16).open();

    let run = sandbox.wait(&id).completed();
    assert_eq!(sandbox.read("lock"), ".git/index.lock\n");
    let jobs = run.tasks.iter().flat_map(|task| task.jobs.iter().map(move |job| (task, job)));
    let failed: Vec<_> =
        jobs.filter(|(_, job)| job.failure.is_some()).map(|it| &it.0.path).collect();
    assert_eq!(failed, ["t0"]);
    assert_eq!(repo.files(&run.branch).len(), 18);
}
