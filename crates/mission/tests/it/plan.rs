use crate::world::{CYCLE, DIR, World, event, rejection};

#[test]
fn open_work_packages_become_tasks_that_need_their_open_dependencies() {
    let world = World::new();
    world.package(
        "WP03-tax",
        "title: Tax: rates\nnotes: [broken\ndependencies: [WP02, \"WP01\", WP02]",
    );
    world.package("WP04-gone", "dependencies:");
    world.repo.write(&format!("{DIR}/tasks/README.md"), "Not a work package.");
    world.log(&[event("1 A in_review approved"), event("1 B planned canceled wp=WP04")]);
    let planned = world.mission().plan().unwrap();
    planned.plan.validate().unwrap();
    let tasks = planned.plan.root.tasks.iter();
    let tasks: Vec<_> =
        tasks.map(|task| (&*task.key, &*task.title, task.needs.join(" "))).collect();
    assert_eq!(tasks, [("WP02", "Till", String::new()), ("WP03", "Tax: rates", "WP02".into())]);
    assert!(planned.warnings[0].starts_with("WP01 is approved but not done"));
}

#[test]
fn feedback_is_in_the_prompt_until_the_work_is_approved() {
    let world = World::new();
    world.cycle(DIR, "The total is wrong.");
    let prompt = |log: &[_]| {
        world.log(log);
        let mut planned = world.mission().plan().unwrap();
        (planned.plan.root.tasks.remove(0).prompt, planned.warnings.len())
    };
    let (text, warnings) = prompt(&[rejection(CYCLE)]);
    assert!(text.starts_with("Build WP01-cart.") && text.contains("The total is wrong."), "{text}");
    assert_eq!(warnings, 0);
    let (text, warnings) = prompt(&[rejection("/gone/review.md")]);
    assert!(text.contains("/gone/review.md") && warnings == 1, "{text}");
    let reopened =
        [rejection(CYCLE), event("2 B planned approved force"), event("3 C approved planned")];
    assert!(!prompt(&reopened).0.contains("The total is wrong."));
}

#[test]
fn a_work_package_that_cannot_be_planned_is_named() {
    let world = World::new();
    for (front, cause) in [
        ("dependencies: [WP07]", "no work package `WP07`"),
        ("dependencies: [WP01", "not a list"),
        ("work_package_id: WP01", "is WP01 too"),
    ] {
        world.package("WP03-tax", front);
        let error = world.mission().plan().unwrap_err().to_string();
        assert!(error.contains("WP03-tax.md") && error.contains(cause), "{error}");
    }
}
