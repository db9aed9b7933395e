//! Builds: what becomes a commit, and what survives a failure.

use std::fs;

use retake_proto::v1::{FailureKind, Job, LogStream};
use retake_testkit::Repo;
use rustix::process::Signal;

use crate::world::*;

const PAID_WORK: &str = "echo started >>$T/starts; echo work >work; retake report usage --usd 2
                         retake report summary 'Add work'";

#[test]
fn what_the_agent_leaves_becomes_one_pushed_commit() {
    let world = World::new();
    let before = world.repo.fingerprint();
    let ended = world.run(&world.build("echo a >a; git add a; git commit -qm own; echo b >b"));
    let commit = &ended.built().commit;
    assert_eq!(&world.repo.rev("refs/retake/run001/1"), commit);
    assert_eq!(world.repo.files(commit), ["README.md", "a", "b"]);
    let about = world.repo.git(&["log", "-1", "--format=%P %an: %s", commit]);
    assert_eq!(about, format!("{} {}: The task's title", world.base, Repo::NAME));
    assert!(ended.log(LogStream::Diff).contains("+++ b/b\n@@ -0,0 +1 @@\n+b\n"));
    assert!(world.checkouts().is_empty());
    assert_eq!(world.repo.fingerprint(), before);
}

#[test]
fn a_turn_that_changes_nothing_gives_its_origin_back() {
    let world = World::new();
    assert_eq!(world.run(&world.build("true")).built().commit, world.base);
}

#[test]
fn a_later_turn_replaces_the_candidate() {
    let world = World::new();
    let first = world.run(&world.build("echo 1 >one")).built().commit.clone();
    let job = world.build_with("echo 2 >two", |it| {
        (it.origin_commit, it.amend, it.turn) = (first, true, 2);
    });
    let second = world.run(&job).built().commit.clone();
    assert_eq!(world.repo.files(&second), ["README.md", "one", "two"]);
    assert_eq!(world.repo.rev(&format!("{second}^")), world.base);
}

#[test]
fn a_fix_attempt_also_logs_what_it_changed_since_the_attempt_before() {
    let world = World::new();
    let first = world.run(&world.build("echo 1 >one")).built().commit.clone();
    let mut job = world.build_with("echo 2 >two", |it| {
        (it.origin_commit, it.amend, it.turn) = (first, true, 2);
    });
    job.attempt = 2;
    let ended = world.run(&job);
    let holds = |stream| ["b/one", "b/two"].map(|file| ended.log(stream).contains(file));
    assert_eq!((holds(LogStream::Diff), holds(LogStream::FixDiff)), ([true, true], [false, true]));
}

#[test]
fn setup_and_copy_prepare_the_checkout_and_stay_out_of_the_candidate() {
    let world = World::new();
    world.repo.write(".env", "local\n");
    world.repo.write("conf/deep/x", "deep\n");
    let mut job = world.build("cat .env conf/deep/x installed >seen");
    job.setup = "echo installed >installed".into();
    job.repository.as_mut().unwrap().copy = vec![".env".into(), "conf/".into()];
    let commit = world.run(&job).built().commit.clone();
    assert_eq!(world.repo.files(&commit), ["README.md", "seen"]);
    assert_eq!(world.repo.show(&commit, "seen"), "local\ndeep\ninstalled");
}

#[test]
fn a_failing_setup_stops_only_a_pristine_start() {
    let world = World::new();
    let setup = "echo no compiler; exit 3".to_owned();
    let ended = world.run(&Job { setup: setup.clone(), ..world.build("touch $T/ran") });
    assert!(!ended.failed(FailureKind::Crashed, "no compiler").checkout_kept);
    assert!(!world.file("ran").exists() && world.checkouts().is_empty());

    let rejected = world.repo.commit_file("broken", "x");
    let job = world.build_with("rm broken", |it| it.origin_commit = rejected);
    let ended = world.run(&Job { setup, ..job });
    assert_eq!(world.repo.files(&ended.built().commit), ["README.md"]);
}

#[test]
fn a_crashed_agents_work_is_saved_and_another_executor_goes_on_from_it() {
    let mut world = World::new();
    let ended = world.run(&world.build("echo half >work; echo it broke >&2; exit 7"));
    let failure = ended.failed(FailureKind::Crashed, "it broke");
    assert!(!failure.checkout_kept && world.checkouts().is_empty());

    world.home = retake_home::Home::new(world.file("second")).unwrap();
    world.environment(&[]);
    let job = world.build_with("echo rest >>work", |it| {
        (it.saved_commit, it.saved_job_id) = (failure.saved_commit.clone(), 1);
    });
    let commit = world.run(&job).built().commit.clone();
    assert_eq!(world.repo.show(&commit, "work"), "half\nrest");
    assert_eq!(world.repo.rev(&format!("{commit}^")), world.base);
}

#[test]
fn a_stop_saves_the_work_and_a_stray_signal_does_too_but_counts_as_lost() {
    for kind in [FailureKind::Stopped, FailureKind::Lost] {
        let world = World::new();
        let running = world.start(&world.build(&format!("echo half >work; {STAY}")));
        let agent = world.staying();
        match kind {
            FailureKind::Stopped => running.dir.request_stop().unwrap(),
            _ => running.signal(Signal::TERM),
        }
        let ended = running.end();
        assert_eq!(world.repo.show(&ended.failed(kind, "").saved_commit, "work"), "half");
        assert!(!is_running(&agent));
    }
}

#[test]
fn a_successor_waits_for_its_predecessor_and_gets_work_whose_result_never_arrived() {
    let world = World::new();
    let first = world.start(&world.build(&format!("echo half >work; {STAY}")));
    world.staying();
    let second = world.start(&world.build("echo rest >>work"));
    until(|| second.dir.path().join("meta/ai.pid").metadata().unwrap().len() > 0);
    first.dir.request_stop().unwrap();
    assert_eq!(world.repo.show(&second.end().built().commit, "work"), "half\nrest");
    first.end().failed(FailureKind::Stopped, "");
}

#[test]
fn after_a_kill_the_work_goes_on_in_the_checkout_as_it_was_left() {
    let world = World::new();
    let setup = "echo set up >>$T/setups; touch installed".to_owned();
    let job = world.build(&format!("echo half >work; touch .git/index.lock; {STAY}"));
    let running = world.start(&Job { setup: setup.clone(), ..job });
    let agent = world.staying();
    running.kill();

    let ended = world.run(&Job { setup, ..world.build("test -e installed && echo rest >>work") });
    assert!(!is_running(&agent));
    assert_eq!(world.repo.files(&ended.built().commit), ["README.md", "work"]);
    assert_eq!(world.repo.show(&ended.built().commit, "work"), "half\nrest");
    assert_eq!(world.read("setups"), "set up\n");
}

#[test]
fn work_that_a_later_job_saved_wins_over_a_checkout_that_was_left() {
    let world = World::new();
    let running = world.start(&world.build(&format!("echo stale >stale; {STAY}")));
    world.staying();
    running.kill();
    let saved = world.repo.commit_file("fresh", "fresh");
    let job = world.build_with("true", |it| (it.saved_commit, it.saved_job_id) = (saved, 5));
    let ended = world.run(&Job { job_id: 6, ..job });
    assert_eq!(world.repo.files(&ended.built().commit), ["README.md", "fresh"]);
}

/// A file where git needs a directory refuses every push of the run.
fn block_pushes(world: &World) -> std::path::PathBuf {
    let lock = world.repo.path().join(".git/refs/retake");
    fs::write(&lock, format!("{}\n", world.base)).unwrap();
    lock
}

#[test]
fn a_failed_push_repeats_the_push_and_never_the_agent_or_its_cost() {
    let world = World::new();
    let block = block_pushes(&world);
    let failed = world.run(&world.build(PAID_WORK));
    assert!(failed.failure().checkout_kept && failed.failure().message.contains("is kept in"));
    assert_eq!(failed.cost(), Some(2.0));

    fs::remove_file(block).unwrap();
    let ended = world.run(&world.build(PAID_WORK));
    assert_eq!(world.repo.rev("refs/retake/run001/2"), ended.built().commit);
    assert_eq!(world.repo.git(&["log", "-1", "--format=%s", &ended.built().commit]), "Add work");
    assert_eq!((world.read("starts").as_str(), ended.cost()), ("started\n", None));
    assert!(world.checkouts().is_empty());
}

#[test]
fn a_push_that_may_pass_is_tried_again() {
    let world = World::new();
    let git = retake_testkit::find_program("git").unwrap();
    let flaky = "case \" $* \" in *' push '*) mkdir $T/failed 2>/dev/null && exit 1;; esac";
    world.script("bin/git", &format!("{flaky}\nexec {} \"$@\"", git.display()));
    let path = format!("{}:{}", world.file("bin").display(), std::env::var("PATH").unwrap());
    world.environment(&[("PATH", path.into())]);
    let ended = world.run(&world.build("touch work"));
    assert_eq!(world.repo.rev("refs/retake/run001/1"), ended.built().commit);
    assert!(ended.output().contains("trying again"));
}

#[test]
fn unfinished_work_that_cannot_be_pushed_is_kept() {
    let world = World::new();
    let block = block_pushes(&world);
    let ended = world.run(&world.build("echo half >work; exit 1"));
    let failure = ended.failed(FailureKind::Crashed, "code 1");
    assert!(failure.checkout_kept && failure.saved_commit.is_empty());
    fs::remove_file(block).unwrap();
    assert_eq!(world.repo.show(&world.run(&world.build("true")).built().commit, "work"), "half");
}

#[test]
fn a_lost_result_is_given_again_and_only_a_new_turn_runs_the_agent() {
    let world = World::new();
    let first = world.run(&world.build(PAID_WORK));
    let again = world.run(&world.build(PAID_WORK));
    assert_eq!((again.built(), again.cost()), (first.built(), None));
    assert_eq!(again.log(LogStream::Diff), first.log(LogStream::Diff));
    assert_eq!(world.read("starts"), "started\n");

    let told = world.run(&world.build_with("echo more >>work", |it| it.turn = 2));
    assert_eq!(world.repo.show(&told.built().commit, "work"), "work\nmore");
}

#[test]
fn without_a_repository_every_phase_and_attempt_shares_one_directory() {
    let world = World::new();
    let plain = |job| Job { setup: "mkdir once".into(), ..without_repository(job) };
    assert_eq!(world.run(&plain(world.build("echo 1 >work"))).built().commit, "");
    world.run(&plain(world.build("exit 1"))).built();
    world.run(&Job { task_id: 3, attempt: 2, ..plain(world.build("echo 2 >>work")) }).built();
    let check = world.check("", &["test $(wc -l <work) = 2", "! git rev-parse --git-dir"]);
    assert_eq!(world.run(&plain(check)).checked().failed, None);
    world.run(&plain(world.evaluate("test -e work && retake report verdict approve"))).verdict();
}
