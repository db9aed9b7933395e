//! Repositories with LFS files.

use std::os::unix::fs::symlink;

use retake_git::Error;
use retake_testkit::{Repo, find_program, skip};

use crate::world::{RUN, World, id, in_environment};

const ATTRIBUTES: &str = "*.bin filter=lfs diff=lfs merge=lfs -text\n";

fn repo_with_lfs(world: &World) -> Option<Repo> {
    if find_program("git-lfs").is_none() {
        skip("git-lfs");
        return None;
    }
    let repo = world.repo("repo");
    repo.git(&["lfs", "install", "--local"]);
    repo.write(".gitattributes", ATTRIBUTES);
    repo.commit_file("old.bin", "old");
    Some(repo)
}

fn smudged(repo: &Repo, revision: &str, file: &str) -> String {
    assert!(repo.show(revision, file).starts_with("version https://git-lfs"));
    repo.git(&["cat-file", "--filters", &format!("{revision}:{file}")])
}

#[test]
fn large_files_are_smudged_and_travel_with_their_commit() {
    let world = World::new();
    let Some(repo) = repo_with_lfs(&world) else { return };
    let before = repo.fingerprint();
    let job = world.start(&repo.url());
    assert_eq!(
        job.agent.sh("git status --porcelain; rm old.bin; git checkout -q .; cat old.bin"),
        "old"
    );
    assert!(!job.snapshot().changed);

    job.agent.commit_file("new.bin", "new");
    let commit = job.deliver();
    assert_eq!(world.job(&world.cache(&repo.url()), &id(&commit)).agent.read("new.bin"), "new");
    assert_eq!(repo.fingerprint(), before);
    assert_eq!(smudged(&repo, &commit, "new.bin"), "new");
}

#[test]
fn publishing_brings_every_version_from_the_exchange() {
    let world = World::new();
    let Some(repo) = repo_with_lfs(&world) else { return };
    let exchange = world.bare("exchange");
    let open = || world.cache_via(&repo.url(), &exchange.url());
    let mut head = open().pin(None).unwrap();
    for version in ["1", "2"] {
        let job = world.job(&open(), &head);
        job.agent.write("new.bin", version);
        head = id(&job.deliver());
    }
    let publisher = open();
    publisher.ensure(RUN, &[&head]).unwrap();
    publisher.publish(&head, "retake/r").unwrap();
    assert_eq!(smudged(&repo, "retake/r", "new.bin"), "2");
    assert_eq!(smudged(&repo, "retake/r~", "new.bin"), "1");
}

#[test]
fn what_a_clone_lacks_comes_from_its_origin_or_is_named() {
    let world = World::new();
    let Some(repo) = repo_with_lfs(&world) else { return };
    let clone = repo.clone_to(world.path("clone"), &[]);
    assert_eq!(world.start(&clone.url()).agent.read("old.bin"), "old");

    repo.sh("rm -rf .git/lfs");
    let error = world.try_job(&world.cache(&clone.url()), &id(&repo.rev("HEAD"))).err().unwrap();
    assert!(error.is_permanent() && error.to_string().contains("git lfs fetch"), "{error}");
}

#[test]
fn a_remote_repositorys_large_files_go_through_git_lfs() {
    let world = World::new();
    let Some(repo) = repo_with_lfs(&world) else { return };
    repo.commit_file(".lfsconfig", format!("[lfs]\nurl = {}\n", crate::lfs_server::start()));
    let url = format!("{}/repo", world.serve());
    repo.git(&["-c", "lfs.locksverify=false", "lfs", "push", "--all", &url]);
    repo.sh("rm -rf .git/lfs");

    let job = world.start(&url);
    assert_eq!(job.agent.read("old.bin"), "old");
    job.agent.write("new.bin", "new");
    let commit = id(&job.deliver());
    assert_eq!(world.job(&world.cache(&url), &commit).agent.read("new.bin"), "new");
}

#[test]
fn without_git_lfs_only_a_repository_that_uses_it_fails() {
    in_environment(
        |dir, command| {
            for program in ["git", "sh"] {
                symlink(find_program(program).unwrap(), dir.join(program)).unwrap();
            }
            command.env("PATH", dir);
        },
        |_| {
            let world = World::new();
            let repo = world.repo("repo");
            repo.commit_file(".gitattributes", format!("# {ATTRIBUTES}"));
            let job = world.start(&repo.url());
            let commit = id(&repo.commit_file("assets/.gitattributes", ATTRIBUTES));
            assert!(matches!(world.try_job(&job.cache, &commit), Err(Error::LfsMissing)));
        },
    );
}
