//! The jobs around a build.

use retake_proto::v1::job::Work;
use retake_proto::v1::*;

use crate::world::*;

fn candidate(world: &World, task_id: u32, script: &str) -> String {
    world.run(&Job { task_id, ..world.build(script) }).built().commit.clone()
}

fn land(world: &World, head: &str, commit: &str, check: &str) -> Job {
    let (head_commit, commit, checks) = (head.into(), commit.into(), vec![check.into()]);
    world.job(Work::Land(LandJob {
        head_commit,
        commit,
        checks,
        message: "Land".into(),
        ..LandJob::default()
    }))
}

#[test]
fn a_run_is_pinned_published_pruned_and_cleaned_up() {
    let world = World::new();
    let ended = world.run(&world.job(Work::Prepare(PrepareJob::default())));
    assert_eq!(ended.prepared().commit, world.base);
    assert_eq!(world.repo.rev("refs/retake/run001/1"), world.base);

    let head = candidate(&world, 2, "touch work");
    let publish = PublishJob { commit: head.clone(), branch: "retake/run001".into() };
    let ended = world.run(&Job { prune_below: head.clone(), ..world.job(Work::Publish(publish)) });
    assert_eq!(ended.published().branch, "retake/run001");
    assert_eq!(world.repo.refs("refs/retake/"), ["refs/retake/run001/2"]);

    world.run(&world.job(Work::Cleanup(CleanupJob {}))).cleaned_up();
    assert!(world.repo.refs("refs/retake/").is_empty());
    assert_eq!(world.repo.rev("retake/run001"), head);
}

#[test]
fn an_unknown_base_or_an_unseen_repository_fails_for_good() {
    let world = World::new();
    let unknown = world.job(Work::Prepare(PrepareJob { base: "nowhere".into() }));
    world.run(&unknown).failed(FailureKind::Permanent, "nowhere");
    let mut unseen = world.job(Work::Prepare(PrepareJob::default()));
    unseen.repository.as_mut().unwrap().url = world.file("elsewhere").display().to_string();
    world.run(&unseen).failed(FailureKind::Permanent, "this executor cannot see");
}

#[test]
fn checks_run_in_order_until_one_fails() {
    let world = World::new();
    let commit = candidate(&world, 2, "touch work");
    let failing = "seq 100000; echo 2 tests failed >&2; exit 3";
    let ended = world.run(&world.check(&commit, &["test -e work", failing, "touch $T/third"]));
    let failed = ended.checked().failed.clone().unwrap();
    assert_eq!(failed.command, failing);
    assert!(failed.output.ends_with("100000\n2 tests failed\n[exited with code 3]"));
    assert!(!world.file("third").exists() && world.checkouts().is_empty());
}

#[test]
fn a_failing_setup_is_a_failed_check_and_so_is_a_timeout() {
    let world = World::new();
    let ended = world.run(&Job { setup: "false".into(), ..world.check(&world.base, &["true"]) });
    assert_eq!(ended.checked().failed.as_ref().unwrap().command, "false");
    let slow = Job { timeout: seconds(0.2), ..world.check(&world.base, &["sleep 600"]) };
    assert!(world.run(&slow).checked().failed.as_ref().unwrap().output.contains("time limit"));
}

#[test]
fn copy_names_a_missing_file_and_never_writes_through_a_link() {
    let world = World::new();
    let commit = candidate(&world, 2, "mkdir $T/outside; ln -s $T/outside conf");
    let check = |commit: &str| {
        let mut job = world.check(commit, &["true"]);
        job.repository.as_mut().unwrap().copy = vec!["conf/local".into()];
        world.run(&job)
    };
    check(&commit).failed(FailureKind::Permanent, "conf/local");
    world.repo.write("conf/local", "private");
    check(&commit).checked();
    assert!(!world.file("outside/local").exists());
}

#[test]
fn a_merge_is_checked_only_if_no_check_has_seen_its_tree() {
    let world = World::new();
    let (a, b) = (candidate(&world, 2, "touch a"), candidate(&world, 3, "touch b"));
    assert_eq!(world.run(&land(&world, &world.base, &a, "false")).merged().failed, None);
    let ended = world.run(&land(&world, &a, &b, "ls a b && echo $RETAKE_PHASE && false"));
    assert!(ended.merged().failed.as_ref().unwrap().output.starts_with("a\nb\nland\n"));
    assert_eq!(world.repo.rev("refs/retake/run001/4"), ended.merged().commit);
}

#[test]
fn a_conflict_is_pushed_with_its_markers_and_a_build_that_leaves_them_says_so() {
    let world = World::new();
    let (a, b) = (candidate(&world, 2, "echo a >same"), candidate(&world, 3, "echo b >same"));
    let merged = world.run(&land(&world, &a, &b, "false")).merged().clone();
    assert_eq!((merged.conflicted_files, merged.failed), (vec!["same".to_owned()], None));
    assert!(world.repo.show(&merged.commit, "same").contains("<<<<<<<"));
    let fix = world.build_with("touch other", |it| it.origin_commit = merged.commit);
    let ended = world.run(&Job { task_id: 4, base_commit: a, ..fix });
    assert_eq!(ended.built().unresolved_files, ["same"]);
}

#[test]
fn a_reviewer_gets_the_candidate_though_setup_fails_and_its_changes_go_nowhere() {
    let world = World::new();
    let commit = candidate(&world, 2, "touch work");
    let script = "git diff --name-only $RETAKE_BASE; rm work; retake report verdict approve";
    let job = world.job(Work::Evaluate(ReviewJob { commit, ..world.review(script) }));
    let ended = world.run(&Job { setup: "false".into(), ..job });
    assert_eq!(ended.verdict().decision(), Decision::Approve);
    let output = ended.output();
    assert!(output.contains("`setup` failed") && output.contains("\nwork\n"), "{output}");
    assert!(world.checkouts().is_empty() && world.repo.refs("refs/retake/").len() == 1);
}

#[test]
fn output_is_never_a_verdict_and_neither_is_the_report_of_a_reviewer_that_fails() {
    let world = World::new();
    let quoting = world.evaluate(r#"echo approve; echo '{"decision": "approve"}'"#);
    world.run(&quoting).failed(FailureKind::Inconclusive, "report_verdict");
    let forged =
        r#"echo '{"verdict": {"decision": "DECISION_REJECT"}}' >$RETAKE_TASK_DIR/reports.json"#;
    world.run(&world.evaluate(forged)).failed(FailureKind::Inconclusive, "needs at least one");

    world.environment(&[("RETAKE_GRACE_MS", "5000".into())]);
    let crashing = world.evaluate("retake report verdict approve; exit 1");
    world.run(&crashing).failed(FailureKind::Crashed, "code 1");
    let slow = world.evaluate("retake report verdict approve; exec sleep 600");
    world.run(&Job { timeout: seconds(1.0), ..slow }).failed(FailureKind::TimedOut, "timeout");
}

#[test]
fn a_reviewer_that_never_leaves_keeps_its_verdict() {
    let world = World::new();
    let ended = world.run(&world.evaluate("retake report verdict approve; exec sleep 600"));
    assert_eq!(ended.verdict().decision(), Decision::Approve);
}
