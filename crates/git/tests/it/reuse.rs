//! A checkout's files are used again, a warm one's ignored files too, and nothing else of its job is.

use std::os::unix::fs::MetadataExt;

use retake_git::{Cache, Checkout, Commit, Start};
use retake_testkit::Repo;

use crate::world::{Job, World};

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

/// The job that gets the checkout of `last`.
fn after(last: Job, origin: &Commit, start: Start) -> Job {
    assert!(last.checkout.retire(|path| path.ends_with("private")).unwrap());
    let checkout = Checkout::reuse(&last.cache, &last.dir, origin, start).unwrap();
    Job { checkout, origin: origin.clone(), ..last }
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
    let next = after(first, &base, Start::Cold);
    assert_eq!(identity(&next), kept);
    assert_eq!(all_of(&next.agent), fresh);
    assert_eq!(
        next.agent.sh("git status --porcelain --ignored; git for-each-ref; ls .."),
        format!("{}\nindex\nready", next.dir.file_name().unwrap().display())
    );
    assert_ne!(next.agent.git(&["config", "user.name"]), "Other");
    assert!(!next.snapshot().changed);
}

#[test]
fn a_retired_checkout_becomes_another_commit_just_as_a_new_checkout_would() {
    let world = World::new();
    let (cache, base) = large(&world);
    for change in
        ["rm -r d0 && echo file > d0 && echo new > d1/f1", "echo '* eol=crlf' > d5/.gitattributes"]
    {
        let commit = world.build(&cache, &base, change);
        let fresh = all_of(&world.job(&cache, &commit).agent);
        assert_eq!(all_of(&after(world.job(&cache, &base), &commit, Start::Warm).agent), fresh);
    }
}

#[test]
fn a_warm_checkout_keeps_only_what_both_commits_ignore() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.commit_file(".gitignore", "built/\nprivate\ndropped\n");
    let first = world.start(repo.path().to_str().unwrap());
    let commit =
        world.build(&first.cache, &first.origin, "printf 'built/\\nprivate\\n' >.gitignore");
    first.agent.sh("mkdir built venv out && echo '*' | tee venv/.gitignore out/.gitignore && echo hidden >>.gitignore
         touch built/a venv/pyvenv.cfg private dropped hidden untracked");

    let next = after(first, &commit, Start::Warm);
    assert!(next.checkout.is_warm());
    assert_eq!(
        next.agent.sh("ls . built venv | xargs"),
        ".: README.md built venv built: a venv: pyvenv.cfg"
    );
    let cold = after(next, &commit, Start::Cold);
    assert!(!cold.checkout.is_warm());
    assert_eq!(cold.agent.sh("ls"), "README.md");
}

#[test]
fn an_earlier_jobs_file_joins_a_commit_only_if_the_agent_writes_it_again() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.commit_file(".gitignore", "*.out\n");
    let first = world.start(repo.path().to_str().unwrap());
    first.agent.sh("touch old.out again.out");
    let origin = first.origin.clone();
    let next = after(first, &origin, Start::Warm);
    next.checkout.record_setup().unwrap();

    next.agent.sh("rm .gitignore && echo mine >again.out && git add --all");
    let changed = next.cache.changed_files(&origin, &next.snapshot().commit).unwrap();
    assert_eq!(Vec::from_iter(changed), [".gitignore", "again.out"]);
}
