use retake_mission::Feedback;

use crate::world::{CYCLE, DIR, World, event, rejection};

fn feedback(world: &World, reference: &str) -> Feedback {
    world.log(&[rejection(reference)]);
    world.mission().feedback("WP01").unwrap().unwrap()
}

#[test]
fn feedback_is_the_last_reference_in_the_file_that_is_no_marker() {
    let world = World::new();
    let markers = "force-override action-review-claim workflow-review-claim review:WP01 approval:x auto-approval:x \t";
    let mut log = vec![event("9 A in_review planned ref=older"), rejection(" review: ")];
    log.extend(markers.split(' ').map(rejection));
    world.log(&log);
    assert_eq!(world.mission().feedback("WP01").unwrap().unwrap().reference, "review:");
    assert_eq!(world.mission().feedback("WP02").unwrap(), None);
}

#[test]
fn every_kind_of_reference_resolves() {
    let world = World::new();
    world.cycle(DIR, "A cycle.");
    world.repo.write(".git/spec-kitty/feedback/shop/WP01/one.md", "\u{feff}In git.\r\nTwice.\r\n");
    world.repo.write("notes/review.md", "A file.");
    let absolute = world.path("notes/review.md");
    for (reference, text) in [
        (CYCLE, "A cycle."),
        ("feedback://shop/WP01/one.md", "In git.\nTwice."),
        ("notes/review.md", "A file."),
        (absolute.to_str().unwrap(), "A file."),
    ] {
        let found = feedback(&world, reference);
        assert_eq!((found.text(), found.warning("WP01")), (text, None));
    }
}

#[test]
fn a_reference_that_leaves_the_repository_or_names_nothing_stays_text() {
    let world = World::new();
    world.repo.write("../outside/review-cycle-1.md", "Outside.");
    world.repo.sh("ln -s ../outside link; ln -s \"$PWD/../outside\" kitty-specs/shop/tasks/WP01-cart; mkfifo pipe");
    world.repo.sh("mkdir .git/spec-kitty; ln -s \"$PWD/../..\" .git/spec-kitty/feedback");
    let (absolute, long) =
        (world.top.join("outside/review-cycle-1.md"), "word ".repeat(2_000) + "end");
    let linked = format!(
        "feedback://{}/outside/review-cycle-1.md",
        world.top.file_name().unwrap().display()
    );
    for reference in [
        absolute.to_str().unwrap(),
        "../outside/review-cycle-1.md",
        "link/review-cycle-1.md",
        CYCLE,
        "review-cycle://shop/../../../../outside/review-cycle-1.md",
        "feedback://../../config",
        &linked,
        ".git/config",
        "pipe",
        "kitty-specs",
        "The total\0 is wrong",
        &long,
    ] {
        let found = feedback(&world, reference);
        assert_eq!((found.text(), found.is_prior_rejection), (reference, false));
        assert!(found.warning("WP01").is_some());
    }
}

#[test]
fn a_prior_rejection_needs_a_file_a_cycle_and_no_later_approval() {
    let world = World::new();
    assert!(!feedback(&world, "README.md").is_prior_rejection);
    world.cycle(DIR, "A cycle.");
    assert!(feedback(&world, "README.md").is_prior_rejection);
    assert!(!feedback(&world, "free text").is_prior_rejection);
    world.log(&[
        rejection(CYCLE),
        event("2 B planned approved force"),
        event("3 C approved planned"),
    ]);
    assert!(!world.mission().feedback("WP01").unwrap().unwrap().is_prior_rejection);
}
