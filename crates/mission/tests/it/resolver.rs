use std::path::{Path, PathBuf};

use retake_mission::{Error, Mission, Verdict};
use serde_json::{Value, json};

use crate::world::{CYCLE, DIR, World, event, lines, rejection};

const BRANCH: &str = "kitty/mission-shop";
const WORKTREE: &str = ".worktrees/shop-01KABCDE-coord";
const COORDINATED: &str = ".worktrees/shop-01KABCDE-coord/kitty-specs/shop-01KABCDE";
const NESTED: &str = "vendor/kitty-specs/shop";

fn coordination() -> Value {
    json!({"mission_id": "01KABCDE000000000000000000", "topology": "coord", "coordination_branch": BRANCH})
}

fn with_meta(meta: impl ToString) -> World {
    let world = World::new();
    world.repo.write(&format!("{DIR}/meta.json"), meta.to_string());
    world
}

fn materialise(world: &World) {
    world.repo.git(&["worktree", "add", "--quiet", "-b", BRANCH, WORKTREE]);
}

fn refusal(world: &World) -> String {
    let error = world.open(DIR).unwrap_err();
    assert!(error.is_permanent());
    error.to_string()
}

#[test]
fn with_no_root_the_answer_is_the_handed_directory() {
    let world = with_meta(coordination());
    let below = Mission::open_below(&world.path(DIR), &[world.path("")]).unwrap();
    assert_eq!(below.status_dir(), world.path(DIR));
    std::fs::remove_dir_all(world.path(".git")).unwrap();
    assert_eq!(world.mission().status_dir(), world.path(DIR));
}

#[test]
fn without_coordination_the_answer_is_the_main_checkouts_directory() {
    let world = World::new();
    world.repo.commit("Plan");
    world.repo.git(&["worktree", "add", "--quiet", "../lane"]);
    let answer = || world.open("../lane/kitty-specs/shop").unwrap().status_dir().to_owned();
    assert_eq!(answer(), world.path(DIR), "with no meta.json");
    for meta in [
        "{}",
        "{ corrupt",
        "[]",
        r#"{"topology": "lanes", "coordination_branch": "b"}"#,
        r#"{"topology": "single_branch", "coordination_branch": "b"}"#,
        r#"{"topology": "odd", "coordination_branch": null}"#,
    ] {
        world.repo.write(&format!("{DIR}/meta.json"), meta);
        assert_eq!(answer(), world.path(DIR), "{meta}");
    }
}

#[test]
fn a_worktree_on_another_branch_is_an_error() {
    let world = with_meta(coordination());
    materialise(&world);
    world.repo.write(&format!("{COORDINATED}/meta.json"), "{}");
    for switch in ["--create=other", "--detach"] {
        world.repo.git(&["-C", WORKTREE, "switch", "--quiet", switch]);
        assert!(refusal(&world).starts_with("COORDINATION_WORKTREE_BRANCH_MISMATCH"));
    }
}

#[test]
fn a_worktree_that_has_the_mission_is_the_answer() {
    let world = World::new();
    materialise(&world);
    world.repo.write(&format!("{COORDINATED}/status.json"), "{}");
    for topology in [json!("coord"), json!("lanes_with_coord"), json!("odd"), json!(7), json!(null)]
    {
        let mut meta = coordination();
        meta["topology"] = topology;
        world.repo.write(&format!("{DIR}/meta.json"), meta.to_string());
        assert_eq!(world.mission().status_dir(), world.path(COORDINATED), "{meta}");
        assert_eq!(world.mission().dir(), world.path(DIR));
    }
    world.repo.write("kitty-specs/shop-01KABCDE/meta.json", coordination().to_string());
    let not_doubled = world.open("kitty-specs/shop-01KABCDE").unwrap();
    assert_eq!(not_doubled.status_dir(), world.path(COORDINATED));
}

#[test]
fn a_worktree_without_the_mission_leaves_the_primary_directory() {
    let world = with_meta(coordination());
    materialise(&world);
    assert_eq!(world.mission().status_dir(), world.path(DIR));
}

#[test]
fn no_worktree_and_no_branch_is_an_error() {
    let world = with_meta(coordination());
    world.repo.git(&["branch", &format!("old/{BRANCH}")]);
    world.repo.git(&["tag", BRANCH]);
    assert!(refusal(&world).starts_with("COORDINATION_BRANCH_DELETED"));
}

#[test]
fn no_worktree_for_a_branch_that_exists_or_is_not_declared_is_an_error() {
    for place in ["refs/heads", "refs/remotes/origin"] {
        let world = with_meta(coordination());
        world.repo.git(&["update-ref", &format!("{place}/{BRANCH}"), "HEAD"]);
        let error = refusal(&world);
        assert!(error.starts_with("COORDINATION_WORKTREE_UNMATERIALIZED"), "{error}");
        assert!(error.contains(&format!("{WORKTREE} {BRANCH}")), "{error}");
    }
    let undeclared = with_meta(json!({"topology": "coord"}));
    assert!(refusal(&undeclared).starts_with("COORDINATION_WORKTREE_UNMATERIALIZED"));
}

#[test]
fn when_neither_directory_exists_the_answer_stays_as_resolved() {
    let world = World::new();
    let mission = world.open("vendor/kitty-specs/none").unwrap();
    assert_eq!(mission.status_dir(), world.path("kitty-specs/none"));
    assert!(mission.status().unwrap().work_packages.is_empty());
}

/// The feedback, whether it is a prior rejection, WP01's verdict, and the gate's findings.
fn readers(mission: &Mission) -> (String, bool, Option<Verdict>, Vec<String>) {
    let (feedback, status) =
        (mission.feedback("WP01").unwrap().unwrap(), mission.status().unwrap());
    let verdict = status.work_packages["WP01"].verdict.clone();
    (feedback.text().to_owned(), feedback.is_prior_rejection, verdict, status.gate_findings)
}

#[test]
fn all_four_readers_follow_the_resolver_from_a_phantom_to_a_worktree() {
    let world = World::new();
    std::fs::create_dir(world.path("vendor")).unwrap();
    world.repo.write(&format!("{DIR}/meta.json"), coordination().to_string());
    let forced = event("1 F in_review done wp=WP02 verdict=changes_requested");
    world.log(&[rejection(CYCLE), forced]);
    world.cycle(DIR, "The total is wrong.");
    world.repo.sh("mv kitty-specs vendor/");

    let phantom = world.open(NESTED).unwrap();
    assert_eq!(phantom.status_dir(), world.path(NESTED));
    let rejected = Some(Verdict::ChangesRequested);
    assert_eq!(
        readers(&phantom),
        ("The total is wrong.".into(), true, rejected, vec!["WP02".into()])
    );

    world.repo.sh("cp -R vendor/kitty-specs .");
    assert!(matches!(world.open(NESTED), Err(Error::BranchDeleted { .. })), "nothing is swallowed");

    materialise(&world);
    let log = [
        rejection("review-cycle://shop/WP01-cart/review-cycle-2.md"),
        event("2 A in_review approved force verdict=approved"),
        event("1 G in_review done wp=WP03 verdict=changes_requested"),
    ];
    world.repo.write(&format!("{COORDINATED}/status.events.jsonl"), lines(&log));
    let second =
        |dir, text| world.repo.write(&format!("{dir}/tasks/WP01-cart/review-cycle-2.md"), text);
    second(COORDINATED, "Beside the log.");
    let approved = Some(Verdict::Approved);
    let mission = world.open(NESTED).unwrap();
    assert_eq!(readers(&mission), ("Beside the log.".into(), false, approved, vec!["WP03".into()]));
    second(DIR, "In the primary directory.");
    assert_eq!(readers(&mission).0, "In the primary directory.");
}

#[test]
fn a_primary_directory_that_cannot_be_read_is_no_phantom() {
    let world = World::new();
    world.repo.sh("mkdir vendor && mv kitty-specs vendor/ && ln -s kitty-specs kitty-specs");
    assert!(matches!(world.open(NESTED), Err(Error::Io { .. })));
}

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn there_is_one_way_to_the_log() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let members = std::fs::read_dir(crates).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = members.flat_map(|member| sources(&member.join("src"))).collect();
    let uses = |needle: &str| -> Vec<_> {
        let count =
            |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).matches(needle).count();
        let counts = files.iter().map(|file| (file.strip_prefix(crates).unwrap(), count(file)));
        counts.filter(|(_, count)| *count > 0).collect()
    };
    assert_eq!(uses("status.events"), [(Path::new("mission/src/log/file.rs"), 1)]);
    // Its declaration, and the one place where it is made.
    assert_eq!(uses("StatusDir("), [(Path::new("mission/src/resolve.rs"), 2)]);
    assert_eq!(uses("\".worktrees"), [(Path::new("mission/src/resolve.rs"), 1)]);
}
