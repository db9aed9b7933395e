//! Disks that are full or read-only, and a database that goes away.

use retake_proto::v1::FailureKind;
use retake_testkit::{Postgres, Volume, in_mount_namespace};

use crate::harness::{RunExt, Sandbox, Setup, eventually, is_alive};

const PLAN: &str = "{repo: repo, agent: builder, prompt: Note., retries: 0}";
const APPENDS: &str = "echo once >>notes; hold build";

/// A data directory with room for a copy of the binary, and some more.
fn small_data_dir(sandbox: &Sandbox) -> Volume {
    let binary = std::fs::metadata(env!("CARGO_BIN_EXE_retake")).unwrap();
    Volume::mount(&sandbox.data_dir(), binary.len() + (32 << 20))
}

/// An agent finishes after `fault`, which is repaired once the executor has logged all of `says`.
fn finishes_through(fault: fn(&Volume), says: &[&str], repair: fn(&Volume)) {
    let sandbox = Sandbox::new();
    let (repo, volume) = (sandbox.repo(), small_data_dir(&sandbox));
    let mut servers = Setup::one_process().start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);

    fault(&volume);
    sandbox.gate("build").open();
    let agent = sandbox.starts()[0].pid;
    eventually("the agent ends", || !is_alive(agent));
    says.iter().for_each(|text| servers.get("executor").await_log(text));
    repair(&volume);

    let run = sandbox.wait(&id).completed();
    assert_eq!((repo.show(&run.branch, "notes"), sandbox.starts().len()), ("once".into(), 1));
    servers.get("executor").await_log("can be written to again");
}

#[test]
fn work_that_ends_on_a_full_disk_lands_once_there_is_room() {
    in_mount_namespace(|| {
        finishes_through(Volume::fill, &["No space left", "free some space"], Volume::free);
    });
}

#[test]
fn work_that_ends_on_a_read_only_disk_lands_once_it_is_writable() {
    in_mount_namespace(|| {
        finishes_through(Volume::make_read_only, &["Read-only"], Volume::make_writable);
    });
}

#[test]
fn an_agent_that_fails_for_want_of_space_goes_on_from_its_work_once_there_is_room() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        let (repo, volume) = (sandbox.repo(), small_data_dir(&sandbox));
        let mut servers = Setup::one_process().start(&sandbox);
        sandbox.agent("builder", &format!("{APPENDS}; seq 100000 >numbers"));
        let id = sandbox.submit("{repo: repo, agent: builder, prompt: Note., retries: 1}");
        sandbox.gate("build").reached(1);

        volume.fill();
        sandbox.gate("build").open();
        servers.get("executor").await_log("No space left");
        eventually("the agent fails", || !is_alive(sandbox.starts()[0].pid));
        volume.free();

        let run = sandbox.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "notes"), "once\nonce");
        sandbox.retake(&["logs", "--job", "2", &id]).ok().says(&["No space left"]);
    });
}

#[test]
fn a_disk_that_an_agent_filled_is_named_and_is_freed_by_cancel_and_delete() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        let (_repo, _volume) = (sandbox.repo(), small_data_dir(&sandbox));
        sandbox.agent("builder", "cat /dev/urandom >huge || hold full");
        let id = sandbox.submit(PLAN);
        sandbox.gate("full").reached(1);

        let executor = sandbox.executor_dir("data");
        let checkout = executor.checkouts()[0].display().to_string();
        for command in [&["status", &id][..], &["executors"]] {
            sandbox.retake(command).ok().complains(&[
                "is full",
                &checkout,
                &format!("delete {id}"),
            ]);
        }
        sandbox.retake(&["cancel", &id]).ok();
        sandbox.retake(&["delete", &id]).ok();
        eventually("the run's files are gone", || executor.files_of_runs().is_empty());

        sandbox.agent("builder", "head -c 4000000 /dev/urandom >large");
        sandbox.run(PLAN).completed();
    });
}

#[test]
fn cancel_gives_up_with_the_cause_once_the_reserve_of_space_is_spent() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        let (_repo, volume) = (sandbox.repo(), small_data_dir(&sandbox));
        sandbox.agent("builder", APPENDS);
        let id = sandbox.submit(PLAN);
        sandbox.gate("build").reached(1);
        // A piece that is there but empty is not set aside again.
        for piece in 0..4 {
            sandbox.write(&format!("data/executor/reserve-{piece}"), "");
        }
        volume.fill();

        sandbox.retake(&["cancel", &id]).exits(1).complains(&["is full", "remove some files"]);
    });
}

#[test]
fn a_result_that_a_full_database_cannot_take_is_kept_until_it_can() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        let (repo, volume) = (sandbox.repo(), Volume::mount(&sandbox.path("small"), 16 << 20));
        let url = format!("--database-url=sqlite:{}", sandbox.path("small/retake.db").display());
        let mut servers = Setup::four_processes().flags(&[&url]).start(&sandbox);
        sandbox.agent("builder", APPENDS);
        let id = sandbox.submit(PLAN);
        sandbox.gate("build").reached(1);

        volume.fill();
        sandbox.gate("build").open();
        servers.get("executor").await_log("disk is full; free some space");
        assert_eq!(sandbox.status(&id).failures(), []);
        volume.free();

        let run = sandbox.wait(&id).completed();
        assert_eq!((repo.show(&run.branch, "notes"), sandbox.starts().len()), ("once".into(), 1));
    });
}

#[test]
fn a_server_that_cannot_start_on_a_read_only_disk_says_so_and_later_goes_on() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        let (repo, volume) = (sandbox.repo(), small_data_dir(&sandbox));
        sandbox.agent("builder", APPENDS);
        let id = sandbox.submit("{repo: repo, agent: builder, prompt: Note.}");
        sandbox.gate("build").reached(1);
        sandbox.kill_everything();

        volume.make_read_only();
        let data_dir = sandbox.data_dir().display().to_string();
        for command in [&["status", &id][..], &["serve"]] {
            let refused = sandbox.retake(command).complains(&[&data_dir, "Read-only"]);
            assert_ne!(refused.code, Some(0));
        }
        volume.make_writable();
        sandbox.gate("build").open();

        let run = sandbox.wait(&id).completed();
        assert_eq!(repo.show(&run.branch, "notes"), "once\nonce");
        assert_eq!(run.failures(), [FailureKind::Lost]);
    });
}

#[test]
fn work_goes_on_when_postgresql_comes_back_and_no_service_needs_a_restart() {
    let Some(postgres) = Postgres::start() else { return };
    let (sandbox, url) = (Sandbox::new(), postgres.create_database());
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().flags(&["--database-url", &url]).start(&sandbox);
    sandbox.agent("builder", APPENDS);
    let id = sandbox.submit(PLAN);
    sandbox.gate("build").reached(1);
    let follower = sandbox.spawn(&mut sandbox.command(&["wait", "--json", &id]));

    postgres.kill();
    sandbox.gate("build").open();
    for service in ["scheduler", "executor"] {
        servers.get(service).await_log("the PostgreSQL database");
    }
    postgres.restart();

    let run = sandbox.ended(follower.finish()).completed();
    assert_eq!((repo.show(&run.branch, "notes"), sandbox.starts().len()), ("once".into(), 1));
}
