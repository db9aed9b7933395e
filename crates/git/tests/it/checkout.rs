//! Making, reopening and removing checkouts, and what `setup` leaves in them.

use retake_git::{Cache, Checkout, Repository};
use retake_testkit::Repo;

use crate::world::{World, id, repository};

#[test]
fn a_checkout_is_clean_and_shares_nothing_but_objects() {
    let world = World::new();
    let one = world.start(&world.repo("repo").url());
    let two = world.job(&one.cache, &one.origin);
    assert_eq!(id(&one.agent.rev("HEAD")), one.origin);
    assert_eq!(one.agent.git(&["status", "--porcelain"]), "");
    assert!(one.agent.git(&["count-objects"]).starts_with("0 objects"));
    one.agent.sh("echo x >> README.md; git stash -q; git config a.b c; git branch mine");
    assert_eq!(two.agent.sh("git stash list; git for-each-ref; git config a.b || true"), "");
}

#[test]
fn commits_carry_the_users_identity_or_a_stand_in() {
    let world = World::new();
    let repo = world.repo("repo");
    let nobody = Repository { identity: None, ..repository(&repo.url(), None) };
    let nobody = Cache::open(&world.path("caches"), &nobody).unwrap();
    let zoe = world.cache(&repo.url());
    for (cache, who) in
        [(zoe, "Zoë \"Z\" O'Neil zoe@example.com"), (nobody, "Retake retake@localhost")]
    {
        let job = world.job(&cache, &cache.pin(None).unwrap());
        job.agent.commit_file("a", "a");
        for commit in ["HEAD", job.snapshot().commit.as_str()] {
            let people = job.agent.git(&["log", "-1", "--format=%an %ae, %cn %ce", commit]);
            assert_eq!(people, format!("{who}, {who}"));
        }
    }
}

#[test]
fn a_half_made_checkout_is_recognised_and_a_whole_one_is_not_overwritten() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    job.agent.write("a", "a");
    assert_eq!(Checkout::open(&job.cache, &job.dir).unwrap().unwrap().path(), job.agent.path());
    assert!(Checkout::create(&job.cache, &job.dir, &job.origin).is_err());
    assert_eq!(job.agent.read("a"), "a");

    let dir = world.path("half");
    assert!(Checkout::open(&job.cache, &dir).unwrap().is_none());
    assert!(Checkout::create(&job.cache, &dir, &id(&"1".repeat(40))).is_err());
    assert!(Checkout::open(&job.cache, &dir).unwrap().is_none());
    let checkout = Checkout::create(&job.cache, &dir, &job.origin).unwrap();
    assert_eq!(id(&Repo::at(checkout.path()).rev("HEAD")), job.origin);
}

#[test]
fn removal_copes_with_read_only_directories_and_follows_no_link() {
    let world = World::new();
    let repo = world.repo("repo");
    let job = world.start(&repo.url());
    job.agent
        .sh(&format!("mkdir -p a/b; ln -s '{}' a/b/link; chmod 500 a/b; chmod 0 a", repo.url()));
    Checkout::remove(&job.dir).unwrap();
    Checkout::remove(&job.dir).unwrap();
    assert!(!job.dir.exists());
    assert_eq!(repo.read("README.md"), "# Test\n");
}

#[test]
fn restoring_brings_back_the_files_and_leaves_head() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.commit_file(".gitignore", "*.log");
    let first = world.start(&repo.url());
    first.agent.sh("rm README.md; echo a > a; echo kept > kept.log; git add -f kept.log");
    let saved = first.snapshot().commit;

    let job = world.job(&first.cache, &first.origin);
    job.checkout.restore(&saved).unwrap();
    job.agent.write("from-setup", "");
    job.checkout.record_setup().unwrap();
    assert_eq!(id(&job.agent.rev("HEAD")), job.origin);
    assert_eq!(job.agent.files(job.snapshot().commit.as_str()), [".gitignore", "a", "kept.log"]);
}

#[test]
fn what_setup_did_is_left_out_unless_the_agent_builds_on_it() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.sh("echo .env > .gitignore; for f in lock edited gone; do echo old > $f; done");
    repo.commit("More");
    let mut job = world.start(&repo.url());
    job.agent.sh("echo secret > .env; mkdir gen; echo 1 > gen/out; git init -q dep; touch dep/f
        echo setup > lock; echo setup > edited; rm gone");
    job.checkout.record_setup().unwrap();
    assert!(!job.snapshot().changed);

    job.checkout = Checkout::open(&job.cache, &job.dir).unwrap().unwrap();
    job.agent
        .sh("echo agent >> edited; echo 2 > gen/out; touch gen/mine; rm -rf .gitignore dep/.git
        git add -A; git commit -qm all; git clean -fdxq");
    for _ in 0..2 {
        let commit = job.snapshot().commit.to_string();
        assert_eq!(job.agent.files(&commit), ["README.md", "edited", "gen/mine", "gone", "lock"]);
        assert_eq!(job.agent.show(&commit, "lock"), "old");
        assert_eq!(job.agent.show(&commit, "edited"), "setup\nagent");
    }
}

#[test]
fn the_users_own_excludes_hold() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.write(".git/info/exclude", "*.tmp\n");
    let job = world.start(&repo.url());
    job.agent.write("a.tmp", "");
    assert_eq!(job.agent.git(&["status", "--porcelain"]), "");
    assert!(!job.snapshot().changed);
}

#[test]
fn g3_a_reopened_checkout_has_no_lock_left_for_the_next_agent() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    job.agent.sh("git checkout -qb x; touch Cargo.lock .git/index.lock .git/refs/heads/x.lock");
    Checkout::open(&job.cache, &job.dir).unwrap().unwrap();
    assert_eq!(job.agent.files(&job.agent.commit("Go on")), ["Cargo.lock", "README.md"]);
}

#[test]
fn a_later_turn_keeps_earlier_work_and_may_ignore_some_of_it() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    job.agent.sh("touch work junk; echo edited > README.md");
    job.snapshot();
    job.agent.write("from-setup", "");
    job.checkout.record_setup().unwrap();
    job.agent.write(".gitignore", "junk");
    let commit = job.snapshot().commit.to_string();
    assert_eq!(job.agent.files(&commit), [".gitignore", "README.md", "work"]);
    assert_eq!(job.agent.show(&commit, "README.md"), "edited");
}

#[test]
fn saved_work_survives_a_setup_that_changes_or_reverts_its_files() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.sh("echo old > changed; echo old > reverted");
    repo.commit("More");
    let job = world.start(&repo.url());
    let saved = world.build(&job.cache, &job.origin, "echo agent > changed; echo agent > reverted");
    job.checkout.restore(&saved).unwrap();
    job.agent.sh("echo setup >> changed; echo old > reverted");
    assert_eq!(job.checkout.record_setup().unwrap(), ["changed", "reverted"]);

    let commit = job.snapshot().commit.to_string();
    assert_eq!(["changed", "reverted"].map(|file| job.agent.show(&commit, file)), ["agent"; 2]);
}
