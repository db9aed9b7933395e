//! What an executor learns from a task directory, and does to it.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use retake_home::{Created, State};
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{FailureKind, Job, JobKey};

use crate::world::*;

#[test]
fn a_job_is_alive_from_its_creation_and_is_never_started_twice() {
    let world = World::new();
    let job = world.build("echo started >>$T/starts");
    let Created::New(new) = world.home.create(&job).unwrap() else { panic!() };
    let dir = new.dir().clone();
    assert_eq!(dir.state().unwrap(), State::Alive);
    assert_eq!(dir.job().unwrap(), job);
    assert!(matches!(world.home.create(&job).unwrap(), Created::Existing(_)));
    Running { dir: dir.clone(), child: new.spawn(&world.program, "").unwrap() }.end().built();

    assert!(matches!(world.home.create(&job).unwrap(), Created::Existing(_)));
    let by_hand = Command::new(binary()).arg("supervise").arg(dir.path()).output().unwrap();
    assert!(!by_hand.status.success());
    assert_eq!(world.read("starts"), "started\n");
}

#[test]
fn a_stop_that_comes_before_the_supervisor_keeps_the_agent_from_starting() {
    let world = World::new();
    let Created::New(new) = world.home.create(&world.build("touch $T/ran")).unwrap() else {
        panic!()
    };
    new.dir().request_stop().unwrap();
    let ended =
        Running { dir: new.dir().clone(), child: new.spawn(&world.program, "").unwrap() }.end();
    ended.failed(FailureKind::Stopped, "stopped");
    assert!(!world.file("ran").exists());
}

#[test]
fn a_pid_that_now_belongs_to_another_process_is_neither_adopted_nor_signalled() {
    let world = World::new();
    let running = world.start(&world.build(STAY));
    world.staying();
    let dir = running.kill();
    dir.end_leftovers().unwrap();

    let mut other = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    fs::write(dir.path().join("meta/ai.pid"), format!("{}\n", other.id())).unwrap();
    let mut child: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.path().join("meta/child.json")).unwrap()).unwrap();
    (child["pid"], child["started"]) = (other.id().into(), 1.into());
    fs::write(dir.path().join("meta/child.json"), child.to_string()).unwrap();
    assert_eq!(dir.state().unwrap(), State::Gone);
    dir.request_stop().unwrap();
    dir.end_leftovers().unwrap();

    // Not ended by a signal: it ignores those that the tests were started ignoring.
    drop(other.stdin.take());
    assert!(other.wait().unwrap().success(), "no signal reached it");
}

#[test]
fn what_a_killed_supervisor_left_is_ended_and_its_cost_is_known() {
    let (world, bystander) = (World::new(), World::new());
    let other_job = bystander.start(&bystander.build(STAY));
    let running = world.start(&world.build(
        "retake report usage --usd 1.5 >/dev/null; echo hello
         (setsid sleep 600 & echo $! >$T/detached)
         exec env -i T=$T PATH=\"$PATH\" sh -c 'echo $$ >$T/new; mv $T/new $T/staying; exec sleep 600'",
    ));
    let (unmarked, detached, other) =
        (world.staying(), world.read("detached"), bystander.staying());
    until(|| {
        running.dir.lost("").output_size == 6 && running.dir.path().join("meta/child.json").exists()
    });
    let dir = running.kill();
    assert_eq!(dir.state().unwrap(), State::Gone, "the agent does not hold the lock");
    assert!(is_running(&unmarked) && is_running(&detached));

    dir.end_leftovers().unwrap();
    assert!(!is_running(&unmarked) && !is_running(&detached) && is_running(&other));
    let lost = dir.lost("it was killed");
    assert_eq!(lost.usage.unwrap().cost_usd, Some(1.5));
    let Some(Outcome::Failure(failure)) = lost.outcome else { panic!() };
    assert!(failure.kind() == FailureKind::Lost && failure.checkout_kept);
    other_job.kill();
}

#[test]
fn a_damaged_result_is_read_from_its_copy_or_else_noticed() {
    let world = World::new();
    let Ended { dir, result } = world.run(&world.build("retake report summary intact"));
    let (done, spare) = ("meta/ai-done.json", "meta/ai-done.json.spare");
    let text = fs::read_to_string(dir.path().join(done)).unwrap();
    let write = |file, text: &str| fs::write(dir.path().join(file), text).unwrap();
    for damaged in ["", &text[..text.len() / 2], &text.replace("intact", "intakt")] {
        write(done, damaged);
        write(spare, &text);
        assert_eq!(dir.state().unwrap(), State::Done(Box::new(result.clone())));
        write(spare, damaged);
        assert_eq!(dir.state().unwrap(), State::Damaged);
    }
    write(done, r#"{"format": 99}"#);
    assert_eq!(dir.state().unwrap(), State::Newer(99));
}

#[test]
fn a_result_that_cannot_be_written_is_tried_until_it_can() {
    let world = World::new();
    let running = world.start(&world.build("mkdir $RETAKE_TASK_DIR/../meta/ai-done.json"));
    let meta = running.dir.path().join("meta");
    until(|| fs::read_to_string(meta.join("supervisor.log")).unwrap().contains("Trying again"));
    assert_eq!(running.dir.state().unwrap(), State::Alive);
    fs::remove_dir(meta.join("ai-done.json")).unwrap();
    running.end().built();
}

#[test]
fn a_newer_job_and_an_id_that_is_a_path_are_refused() {
    let world = World::new();
    let newer = world.home.create(&Job { format: 99, ..world.build("true") });
    assert_eq!(newer.unwrap_err().kind(), ErrorKind::Unsupported);
    let bad = "../../repo";
    let errors = [
        world.home.create(&Job { run_id: bad.into(), ..world.build("true") }).unwrap_err(),
        world.home.task_dir(&JobKey::new(bad, 1)).unwrap_err(),
        world.home.write_environment(bad, []).unwrap_err(),
        world.home.remove_run(bad).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::InvalidInput));
    assert!(world.home.task_dirs().unwrap().is_empty());
}

#[test]
fn a_deleted_run_leaves_nothing_once_its_jobs_have_stopped() {
    let world = World::new();
    let environment = world.home.path().join("environments").join(RUN);
    assert_eq!(environment.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let running = world.start(&without_repository(world.build(STAY)));
    world.staying();
    assert_eq!(world.home.runs().unwrap().into_keys().collect::<Vec<_>>(), [RUN]);
    assert!(!world.home.remove_run(RUN).unwrap());
    let ended = running.end();
    ended.dir.acknowledge().unwrap();
    assert!(ended.dir.is_acknowledged());
    assert!(world.home.remove_run(RUN).unwrap());
    assert!(world.home.runs().unwrap().is_empty());
}

#[test]
fn removing_a_killed_reviewers_directory_removes_its_checkout() {
    let world = World::new();
    let running = world.start(&world.evaluate(STAY));
    world.staying();
    let dir = running.kill();
    dir.end_leftovers().unwrap();
    dir.remove().unwrap();
    assert!(world.checkouts().is_empty() && world.home.task_dirs().unwrap().is_empty());
}

#[test]
fn replacing_the_binary_breaks_no_job() {
    let mut world = World::new();
    let installed = world.file("installed");
    fs::hard_link(binary(), &installed).unwrap();
    world.program = world.home.pin_program(&installed).unwrap();
    fs::rename(world.script("newer", "exit 1"), &installed).unwrap();
    let ended = world.run(&world.build("retake report summary 'still here'"));
    assert_eq!(ended.built().summary, "still here");

    world.home.pin_program(&installed).unwrap();
    assert!(world.program.path().exists(), "a task directory uses it");
    ended.dir.remove().unwrap();
    world.home.pin_program(&installed).unwrap();
    assert!(!world.program.path().exists());
}
