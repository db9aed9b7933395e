//! A large checkout's files are used again, and nothing else of its job is.

use std::os::unix::fs::MetadataExt;

use retake_git::{Cache, Commit};
use retake_testkit::Repo;

use crate::world::{Job, RUN, World};

fn large(world: &World) -> (Cache, Commit) {
    let repo = world.repo("repo");
    (0..600).for_each(|index| repo.write(&format!("d{}/f{index}", index % 6), "text\n"));
    repo.commit_file(".gitignore", "ignored\n");
    let cache = world.cache(repo.path().to_str().unwrap());
    let base = cache.pin(None).unwrap();
    (cache, base)
}

/// Every path but the git directory's, with its kind, mode and link, and every file's content.
fn all_of(agent: &Repo) -> String {
    let find = "find . -path ./.git -prune -o";
    agent.sh(&format!("({find} -exec ls -ld {{}} + | awk '{{print $1, $NF}}'; {find} -type f -exec cksum {{}} +) | sort"))
}

/// Tells a file that was kept from one that was written again.
fn identity(job: &Job) -> (u64, i64, i64) {
    let file = job.checkout.path().join("d0/f102").metadata().unwrap();
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[test]
fn the_next_checkout_reuses_the_files_and_sees_nothing_of_the_last_job() {
    let world = World::new();
    let (cache, base) = large(&world);
    let first = world.job(&cache, &base);
    let (fresh, kept) = (all_of(&first.agent), identity(&first));
    first.agent.sh(
        "git config user.name Other && git tag left && echo stashed > d0/f6 && git stash -q
         cp -p d0/f0 ../was && echo TEXT > d0/f0 && touch -r ../was d0/f0
         echo x > ignored && echo x > d0/new && mkdir empty && mkfifo d0/fifo && git init -q d1
         chmod 600 d0/f12 && rm d0/f18 d0/f24 && mkdir d0/f18 && ln -s f30 d0/f24
         chmod 500 d2 && mv d3 ../d3 && ln -s ../d3 d3",
    );
    first.checkout.retire().unwrap();
    assert!(!first.dir.exists());

    let next = world.job(&cache, &base);
    assert_eq!(identity(&next), kept);
    assert_eq!(all_of(&next.agent), fresh);
    assert_eq!(
        next.agent.sh("git status --porcelain --ignored; git for-each-ref; ls .."),
        "index\nready\ntree"
    );
    assert_ne!(next.agent.git(&["config", "user.name"]), "Other");
    assert!(!next.snapshot().changed);
}

#[test]
fn a_spare_becomes_another_commit_just_as_a_new_checkout_would() {
    let world = World::new();
    let (cache, base) = large(&world);
    for change in
        ["rm -r d0 && echo file > d0 && echo new > d1/f1", "echo '* eol=crlf' > d5/.gitattributes"]
    {
        let commit = world.build(&cache, &base, change);
        let fresh = all_of(&world.job(&cache, &commit).agent);
        world.job(&cache, &base).checkout.retire().unwrap();
        assert_eq!(all_of(&world.job(&cache, &commit).agent), fresh);
    }
}

#[test]
fn deleting_a_run_removes_the_spares() {
    let world = World::new();
    let (cache, base) = large(&world);
    let first = world.job(&cache, &base);
    let kept = identity(&first);
    first.checkout.retire().unwrap();
    cache.delete_refs(RUN).unwrap();
    assert_ne!(identity(&world.job(&cache, &base)), kept);
}
