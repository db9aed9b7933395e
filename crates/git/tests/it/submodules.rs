//! Repositories with submodules.

use retake_git::Error;
use retake_testkit::Repo;

use crate::world::{World, id};

const ADD: &str = "git -c protocol.file.allow=always submodule --quiet add";

/// `app` holds `lib` at `vendor/lib`, which holds `deep`, both by relative URLs.
fn app(world: &World) -> Repo {
    world.repo("deep").commit_file("deep.txt", "deep");
    let lib = world.repo("lib");
    lib.sh(&format!("{ADD} ../deep deep"));
    lib.commit_file("lib.txt", "lib");
    let app = world.repo("app");
    app.sh(&format!("{ADD} ../lib vendor/lib"));
    app.commit("Add lib");
    app
}

#[test]
fn submodules_are_checked_out_to_any_depth_wherever_the_repository_is() {
    let world = World::new();
    let app = app(&world);
    let before = app.fingerprint();
    std::fs::create_dir(world.path("far")).unwrap();
    let clone = app.clone_to(world.path("far/clone"), &[]);
    for url in [app.url(), clone.url(), format!("{}/app", world.serve())] {
        let job = world.start(&url);
        assert_eq!(job.agent.read("vendor/lib/deep/deep.txt"), "deep");
        assert_eq!(job.agent.git(&["status", "--porcelain"]), "");
        let status = job.agent.git(&["submodule", "status", "--recursive"]);
        assert_eq!(status.lines().filter(|line| line.starts_with(' ')).count(), 2, "{status}");
        assert!(!job.snapshot().changed);
        job.agent.sh("rm -rf .git; touch a");
        let files = world.job(&job.cache, &job.snapshot().commit).agent.files("HEAD");
        assert_eq!(files, [".gitmodules", "README.md", "a", "vendor/lib"]);
    }
    assert_eq!(app.fingerprint(), before);
}

#[test]
fn the_users_clone_of_a_submodule_is_used_before_its_remote() {
    let world = World::new();
    let app = app(&world);
    app.sh(
        "cd vendor/lib; touch unpushed; git add .; git -c user.name=a -c user.email=a commit -qm 1",
    );
    app.commit("Bump lib");
    assert!(world.start(&app.url()).agent.path().join("vendor/lib/unpushed").exists());
}

#[test]
fn a_change_inside_a_submodule_fails_by_name() {
    let world = World::new();
    let first = world.start(&app(&world).url());
    for script in [
        "echo x >> vendor/lib/lib.txt",
        "touch vendor/lib/new",
        "touch vendor/lib/deep/new",
        "cd vendor/lib; touch new; git add new; git commit -qm 1; cd ../..; git commit -qam 2",
        "rm -rf vendor/lib/.git",
    ] {
        let job = world.job(&first.cache, &first.origin);
        job.agent.sh(script);
        let error = job.try_snapshot().unwrap_err();
        let is_named =
            matches!(&error, Error::SubmoduleChanged { path, .. } if path == "vendor/lib");
        assert!(is_named && error.is_permanent(), "{script}: {error}");
    }
}

#[test]
fn what_setup_builds_inside_a_submodule_is_no_change() {
    let world = World::new();
    let job = world.start(&app(&world).url());
    job.agent.write("vendor/lib/built.o", "");
    job.checkout.record_setup().unwrap();
    assert!(!job.snapshot().changed);
}

#[test]
fn a_submodule_may_move_to_a_commit_that_its_remote_has() {
    let world = World::new();
    let job = world.start(&app(&world).url());
    let newer = Repo::at(world.path("lib")).commit_file("lib.txt", "newer");
    job.agent
        .sh("cd vendor/lib; git fetch -q --no-recurse-submodules; git checkout -q origin/main");
    let commit = job.snapshot().commit;
    assert_eq!(job.agent.rev(&format!("{commit}:vendor/lib")), newer);

    let retry = world.job(&job.cache, &job.origin);
    retry.checkout.restore(&commit).unwrap();
    assert_eq!(retry.agent.read("vendor/lib/lib.txt"), "newer");
}

#[test]
fn a_submodule_may_be_added_removed_or_made_plain_files() {
    let world = World::new();
    let job = world.start(&app(&world).url());
    let build = |script: &str| world.build(&job.cache, &job.origin, script).to_string();

    let added = build(&format!("{ADD} '{}' second", world.path("deep").display()));
    assert_eq!(job.agent.files(&added), [".gitmodules", "README.md", "second", "vendor/lib"]);
    assert_eq!(world.job(&job.cache, &id(&added)).agent.read("second/deep.txt"), "deep");
    assert_eq!(job.agent.files(&build("git rm -q vendor/lib")), [".gitmodules", "README.md"]);
    let plain = build("rm -rf .gitmodules vendor/lib/.git");
    assert_eq!(job.agent.show(&plain, "vendor/lib/deep/deep.txt"), "deep");
}

#[test]
fn a_remote_repository_may_not_name_a_path_on_this_machine() {
    let world = World::new();
    let (private, app) = (world.repo("private"), world.repo("app"));
    app.sh(&format!("{ADD} '{}' loot", private.url()));
    let commit = id(&app.commit("Add"));
    let cache = world.cache(&format!("{}/app", world.serve()));
    let error = world.try_job(&cache, &commit).err().unwrap();
    assert!(error.is_permanent() && error.to_string().starts_with("submodule loot: "), "{error}");
    assert!(error.to_string().contains("protocol.file.allow"), "{error}");
}
