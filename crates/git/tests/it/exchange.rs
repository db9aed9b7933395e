//! Pushing, publishing and tidying.

use retake_git::{Error, Merge};

use crate::world::{RUN, World, id, install_hooks};

#[test]
fn a_whole_run_leaves_the_users_repository_as_it_was() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.sh("echo staged > staged; git add staged; echo edited >> README.md; echo new > new");
    repo.sh("git config gc.auto 1; git config gc.autoDetach false");
    repo.sh("git config receive.updateServerInfo true; git config receive.unpackLimit 1");
    install_hooks(&repo.path().join(".git/hooks"), &world.path("hook-ran"));
    let before = repo.fingerprint();

    let job = world.start(&repo.url());
    job.agent.write("a", "a");
    let candidate = id(&job.deliver());
    job.cache.push(&candidate, RUN, "job").unwrap();
    let other = world.cache(&repo.url());
    other.ensure(RUN, &[&job.origin, &candidate]).unwrap();
    let Merge::Clean { commit, .. } = other.merge(&job.origin, &candidate, "Land").unwrap() else {
        panic!("conflicted");
    };
    other.push(&commit, RUN, "land").unwrap();
    other.prune(RUN, &commit).unwrap();
    other.publish(&commit, "retake/run-1").unwrap();
    other.delete_refs(RUN).unwrap();

    assert_eq!(repo.refs("refs"), ["refs/heads/main", "refs/heads/retake/run-1"]);
    assert_eq!(repo.files("retake/run-1"), ["README.md", "a"]);
    assert_eq!(repo.fingerprint(), before);
    assert!(!world.path("hook-ran").exists());
    repo.git(&["fsck", "--strict"]);
}

#[test]
fn unlanded_commits_travel_through_the_exchange_alone() {
    let world = World::new();
    let (repo, exchange, server) = (world.repo("repo"), world.bare("exchange"), world.serve());
    let open = || world.cache_via(&format!("{server}/repo"), &format!("{server}/exchange"));
    let base = open().pin(None).unwrap();
    let job = world.job(&open(), &base);
    job.agent.write("a", "a");
    let candidate = id(&job.deliver());
    assert_eq!(exchange.refs("refs"), ["refs/retake/run-1/job"]);
    assert_eq!(repo.refs("refs"), ["refs/heads/main"]);

    let publisher = open();
    publisher.ensure(RUN, &[&candidate]).unwrap();
    publisher.publish(&candidate, "retake/run-1").unwrap();
    open().delete_refs(RUN).unwrap();
    assert_eq!(repo.show("retake/run-1", "a"), "a");
    assert!(exchange.refs("refs").is_empty());
}

#[test]
fn a_push_sends_only_what_is_new_after_the_user_has_moved_on() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.git(&["config", "receive.unpackLimit", "1"]);
    let job = world.start(&repo.url());
    repo.commit_file("later", "");
    job.agent.write("a", "a");
    job.deliver();
    assert!(repo.git(&["count-objects", "-v"]).contains("in-pack: 3\n"));
}

#[test]
fn publishing_can_be_repeated_and_never_moves_a_branch() {
    let world = World::new();
    let repo = world.repo("repo");
    let job = world.start(&repo.url());
    let descendant = world.build(&job.cache, &job.origin, "echo a > a");
    job.cache.publish(&job.origin, "retake/r").unwrap();
    job.cache.publish(&job.origin, "retake/r").unwrap();
    let error = job.cache.publish(&descendant, "retake/r").unwrap_err();
    assert!(matches!(error, Error::BranchExists(_)), "{error}");
    assert_eq!(id(&repo.rev("retake/r")), job.origin);
}

#[test]
fn a_branch_called_retake_is_named_as_the_obstacle() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.git(&["branch", "retake"]);
    let job = world.start(&repo.url());
    let error = job.cache.publish(&job.origin, "retake/r").unwrap_err();
    assert!(error.is_permanent() && error.to_string().contains("'refs/heads/retake'"), "{error}");
}

#[test]
fn no_name_reaches_outside_retakes_own_refs() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    for name in ["", "*", "..", "../heads", "a/b", "a:b", "a.lock"] {
        assert!(matches!(job.cache.delete_refs(name), Err(Error::Invalid(_))), "{name}");
        assert!(matches!(job.cache.push(&job.origin, RUN, name), Err(Error::Invalid(_))), "{name}");
    }
    assert!(matches!(job.cache.publish(&job.origin, "main"), Err(Error::Invalid(_))));
}

#[test]
fn g4_pruning_keeps_the_head_and_all_that_has_not_landed() {
    let world = World::new();
    let repo = world.repo("repo");
    let job = world.start(&repo.url());
    let landed = world.build(&job.cache, &job.origin, "echo a > a");
    let head = world.build(&job.cache, &landed, "echo b > b");
    let rejected = world.build(&job.cache, &job.origin, "echo c > c");
    for (commit, name) in [(&landed, "landed"), (&head, "head"), (&rejected, "rejected")] {
        job.cache.push(commit, RUN, name).unwrap();
    }
    job.cache.push(&landed, "run-10", "other").unwrap();
    let elsewhere = world.start(&repo.url());
    elsewhere.agent.write("d", "d");
    elsewhere.deliver();

    job.cache.prune(RUN, &head).unwrap();
    let left = ["run-1/head", "run-1/job", "run-1/rejected", "run-10/other"];
    assert_eq!(repo.refs("refs/retake"), left.map(|name| format!("refs/retake/{name}")));
}

#[test]
fn deleting_a_runs_refs_spares_branches_and_other_runs() {
    let world = World::new();
    let repo = world.repo("repo");
    let kept =
        ["refs/heads/refs/retake/run-1/c", "refs/heads/retake/run-1", "refs/retake/run-10/a"];
    for name in kept.iter().chain(&["refs/retake/run-1/a", "refs/retake/run-1/b"]) {
        repo.git(&["update-ref", name, "HEAD"]);
    }
    let cache = world.cache(&repo.url());
    cache.delete_refs(RUN).unwrap();
    assert_eq!(repo.refs("refs")[1..], kept);
    std::fs::remove_dir_all(repo.path()).unwrap();
    cache.delete_refs(RUN).unwrap();
}
