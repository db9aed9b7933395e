//! Data directories of released versions, as `scripts/make-stored-data` left them in `tests/stored`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use retake_proto::v1::{ListRunsResponse, RunState};

use crate::harness::{RunExt, Sandbox, Setup};
use crate::stats::stats;

#[test]
fn the_data_of_every_release_is_read_whole_and_its_runs_go_on() {
    let releases = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored")).unwrap();
    let releases: Vec<_> = releases.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases.iter().for_each(|release| carry_on(release));
}

/// Makes it the sandbox's data directory, as if it had always been there.
fn install(release: &Path, sandbox: &Sandbox) {
    let copied = Command::new("cp").arg("-R").arg(release).arg(sandbox.data_dir()).status();
    assert!(copied.unwrap().success());
    // An executor knows a copy by its inode, and would leave the jobs to the original.
    let inode = fs::metadata(sandbox.path("data/executor")).unwrap().ino();
    let identity = sandbox.read("data/executor/identity");
    let (id, _) = identity.split_once(' ').unwrap();
    sandbox.write("data/executor/identity", format!("{id} {inode} 0\n"));
}

fn carry_on(release: &Path) {
    let sandbox = Sandbox::new();
    install(release, &sandbox);
    let _servers = Setup::one_process().start(&sandbox);
    let runs = sandbox.retake(&["list", "--json"]).ok().json::<ListRunsResponse>().runs;
    let id = |title| &*runs.iter().find(|run| run.title == title).expect(title).id;

    // The first call counts from the log, and the second from what that has stored.
    let [counted, stored] = [(); 2].map(|()| stats(&sandbox, &["--label=team=search"]));
    assert_eq!((counted.runs, &counted), (1, &stored));
    assert!(counted.agents[0].landed > counted.agents[0].landed_first, "{counted:?}");

    let reviewed = sandbox.wait(id("reviewed")).completed();
    assert_eq!(reviewed.labels["team"], "search");
    sandbox.retake(&["list", "--search", "Reviewed team=sea"]).ok().says(&[&reviewed.id]);
    assert_eq!(reviewed.usage.unwrap().cost_usd, Some(0.75));
    assert_eq!(
        reviewed.attempts("a")[0].rejection.as_ref().unwrap().findings[0].text,
        "Too short."
    );
    sandbox.retake(&["logs", &reviewed.id, "a", "--attempt", "2"]).ok().says(&["attempt 2"]);

    let asking = sandbox.wait(id("asking")).in_state(RunState::Waiting);
    assert_eq!(asking.task(".").waiting.as_ref().unwrap().detail, "Which colour?");
    sandbox.retake(&["answer", &asking.id, ".", "ultramarine"]).ok();
    assert_eq!(sandbox.wait(&asking.id).completed().summary, "Painted.");

    // Its result and its output were only in its task directory.
    let unseen = sandbox.wait(id("unseen")).completed();
    assert_eq!((unseen.task(".").jobs.len(), unseen.usage.unwrap().cost_usd), (1, Some(2.0)));
    sandbox.retake(&["logs", &unseen.id]).ok().says(&["finished"]);

    // From format 2.
    if !release.ends_with("0.1.0") {
        assert!(sandbox.status(id("skipping")).failed().task("bad").skipped);
        sandbox.retake(&["skip", id("skipping"), "worse"]).ok();
        assert_eq!(sandbox.wait(id("skipping")).completed().task("late").jobs.len(), 1);
    }

    for run in [reviewed, sandbox.status(&asking.id), unseen] {
        assert_eq!(sandbox.events(&run.id).len() as u64, run.version);
    }
}
