//! Repositories and environments that are not the plain kind.

use std::fs;

use retake_git::{Cache, DiffOptions, Error, Merge};
use retake_testkit::Repo;

use crate::world::{RUN, World, id, in_environment, install_hooks};

/// Two jobs on two executors; a third merges and publishes them.
fn run(world: &World, repo: &Repo, open: impl Fn() -> Cache) {
    let before = repo.fingerprint();
    let base = open().pin(None).unwrap();
    let [left, right] = ["left", "right"].map(|name| {
        let job = world.job(&open(), &base);
        job.agent.sh(&format!("git log --oneline; git status; echo {name} > {name}"));
        let commit = job.snapshot().commit;
        job.cache.push(&commit, RUN, name).unwrap();
        commit
    });
    let cache = open();
    cache.ensure(RUN, &[&left, &right]).unwrap();
    let Merge::Clean { commit, .. } = cache.merge(&left, &right, "Land").unwrap() else {
        panic!("conflicted");
    };
    cache.diff(&base, &commit, DiffOptions::default(), &mut Vec::new()).unwrap();
    cache.push(&commit, RUN, "land").unwrap();
    cache.prune(RUN, &commit).unwrap();
    cache.publish(&commit, "retake/r").unwrap();
    cache.delete_refs(RUN).unwrap();
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD", "retake/r"]), "left\nright");
    assert_eq!(repo.fingerprint(), before);
    assert!(repo.refs("refs/retake").is_empty());
}

fn upstream(world: &World) -> Repo {
    let upstream = world.repo("upstream");
    upstream.git(&["config", "uploadpack.allowFilter", "true"]);
    for version in ["1", "2", "3"] {
        upstream.commit_file("dir/a", version);
    }
    upstream
}

fn run_on_clone(options: &[&str]) {
    for has_exchange in [false, true] {
        let world = World::new();
        let clone = upstream(&world).clone_to(world.path("clone"), options);
        clone.commit_file("unpushed", "only here");
        let exchange = if has_exchange { world.bare("exchange").url() } else { clone.url() };
        run(&world, &clone, || world.cache_via(&clone.url(), &exchange));
    }
}

#[test]
fn a_shallow_clone_works() {
    run_on_clone(&["--depth=1"]);
}

#[test]
fn a_blobless_clone_works() {
    run_on_clone(&["--filter=blob:none"]);
}

#[test]
fn a_treeless_clone_works() {
    run_on_clone(&["--filter=tree:0"]);
}

#[test]
fn a_clone_that_is_both_shallow_and_partial_works() {
    run_on_clone(&["--depth=2", "--filter=blob:none"]);
}

#[test]
fn a_partial_clone_needs_its_upstream_only_for_what_it_lacks() {
    let world = World::new();
    let upstream = upstream(&world);
    let clone = upstream.clone_to(world.path("clone"), &["--filter=blob:none"]);
    let objects = clone.git(&["count-objects", "-v"]);
    let cache = world.cache(&clone.url());
    let old = world.job(&cache, &cache.pin(Some("HEAD~")).unwrap());
    assert_eq!(old.agent.read("dir/a"), "2");
    assert_eq!(old.agent.show("HEAD~", "dir/a"), "1");
    assert_eq!(clone.git(&["count-objects", "-v"]), objects);

    fs::remove_dir_all(upstream.path()).unwrap();
    run(&world, &clone, || world.cache(&clone.url()));
}

#[test]
fn a_partial_clone_takes_refs_to_commits_of_its_upstream() {
    let world = World::new();
    let clone = upstream(&world).clone_to(world.path("clone"), &["--filter=blob:none"]);
    let before = clone.fingerprint();
    let cache = world.cache(&clone.url());
    let [older, base] = ["HEAD~", "HEAD"].map(|revision| cache.pin(Some(revision)).unwrap());
    for commit in [&older, &base] {
        cache.push(commit, RUN, "1").unwrap();
        cache.publish(&base, "retake/r").unwrap();
    }
    assert!(matches!(cache.publish(&older, "retake/r"), Err(Error::BranchExists(_))));
    assert_eq!(id(&clone.rev(&format!("refs/retake/{RUN}/1"))), base);
    assert_eq!(id(&clone.rev("retake/r")), base);
    assert_eq!(clone.fingerprint(), before);
}

#[test]
fn a_bare_repository_works() {
    let world = World::new();
    let bare = upstream(&world).clone_to(world.path("bare.git"), &["--bare"]);
    run(&world, &bare, || world.cache(&bare.url()));
}

#[test]
fn a_sha256_repository_works_here_and_remotely() {
    for is_remote in [false, true] {
        let world = World::new();
        let repo = Repo::init(world.path("repo"), &["--object-format=sha256"]);
        repo.commit_file("a", "a");
        let url = if is_remote { format!("{}/repo", world.serve()) } else { repo.url() };
        run(&world, &repo, || world.cache(&url));
    }
}

#[test]
fn a_linked_worktree_works_from_its_own_head() {
    let world = World::new();
    let main = upstream(&world);
    main.sh("git worktree add -q ../linked HEAD~; echo '*.tmp' > .git/info/exclude");
    let linked = Repo::at(world.path("linked"));
    let job = world.start(&linked.url());
    job.agent.write("a.tmp", "");
    assert_eq!(job.snapshot().commit, id(&main.rev("HEAD~")));
    run(&world, &linked, || world.cache(&linked.url()));
}

#[test]
fn the_users_settings_and_inherited_variables_change_nothing() {
    const SETTINGS: &str = "
        [core]\nignoreStat\nsplitIndex\nsparseCheckout\nuntrackedCache=true\n\
        [color]\nui=always\n[commit]\ngpgSign\n[gpg]\nprogram=false\n[diff]\nexternal=false\n\
        [push]\ngpgSign\nfollowTags\npushOption=x\nrecurseSubmodules=only\n\
        [fetch]\nprune\npruneTags\n[protocol]\nversion=0\n[safe]\nbareRepository=explicit\n\
        [grep]\npatternType=fixed\n[user]\nuseConfigOnly\n[init]\ndefaultRefFormat=reftable\n";
    in_environment(
        |dir, command| {
            install_hooks(&dir.join("hooks"), &dir.join("hook-ran"));
            let hooks = format!("[core]\nhooksPath={}/hooks\n", dir.display());
            fs::write(dir.join("config"), format!("{SETTINGS}{hooks}")).unwrap();
            command.env("GIT_CONFIG_GLOBAL", dir.join("config")).env("GIT_LITERAL_PATHSPECS", "1");
            for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"] {
                command.env(name, dir.join("elsewhere"));
            }
        },
        |dir| {
            let world = World::new();
            let repo = upstream(&world);
            run(&world, &repo, || world.cache(&repo.url()));
            let job = world.start(&repo.url());
            job.agent.write("dir/a", "4");
            assert!(job.snapshot().changed);
            assert!(!dir.join("hook-ran").exists() && !dir.join("elsewhere").exists());
        },
    );
}
