//! Git directories that a sandboxed job has written, and git outside the sandbox.

use retake_git::{Cache, Checkout, disarm};

use crate::world::{World, repository};

const ADD: &str = "git -c protocol.file.allow=always submodule --quiet add";

/// Each has Retake's git create the file `$RAN`. `arm DIR` gives a git directory a filter that does.
const TRAPS: [(&str, &str); 6] = [
    ("a sparse checkout", "arm .git; hide"),
    (
        "a git directory by another name",
        "mv .git ../moved; arm ../moved; ln -s ../moved .git; hide",
    ),
    ("a file that names one", "mv .git data; arm data; echo 'gitdir: data' >.git; hide"),
    ("a common directory", "cp -r .git data; arm data; echo ../data >.git/commondir; hide"),
    ("a submodule", "arm lib/.git; cat lib/README.md >new; mv new lib/README.md"),
    (
        "a repository behind a closed directory",
        "mkdir lib/a; git clone -q lib lib/a/b; git -C lib add a 2>/dev/null; arm lib/a/b/.git
        touch -d 2001-01-01 lib/a/b/README.md; chmod 111 lib/a",
    ),
];

const TOOLS: &str = r#"
arm() {
    for step in clean smudge; do git config --file "$1/config" filter.mine.$step "touch '$RAN'; cat"; done
    mkdir -p "$1/info" && echo '* filter=mine' >"$1/info/attributes"
}
hide() { git update-index --skip-worktree README.md; rm README.md; rm -f "$RAN"; }"#;

#[test]
fn no_program_of_a_jobs_runs_once_its_tree_is_disarmed() {
    let world = World::new();
    world.repo("lib");
    let app = world.repo("app");
    app.sh(&format!("{ADD} ../lib lib"));
    app.commit("Add lib");
    for (number, (trap, script)) in TRAPS.into_iter().enumerate() {
        for is_disarmed in [false, true] {
            let name = format!("{number}-{is_disarmed}");
            let (job, ran) =
                (world.start_in(&name, &app.url()), world.path(&format!("ran-{name}")));
            job.agent.sh(&format!("RAN='{}'\n{TOOLS}\n{script}", ran.display()));
            if is_disarmed {
                disarm(job.checkout.path(), &world.path(&name)).unwrap();
            }
            job.try_snapshot().ok();
            assert_eq!(ran.exists(), !is_disarmed, "{trap}");
        }
    }
}

#[test]
fn a_disarmed_tree_keeps_its_history_its_worktrees_and_its_fixtures() {
    let world = World::new();
    let job = world.start_in("executor", &world.repo("app").url());
    let config = job.agent.read(".git/config");
    disarm(job.checkout.path(), &world.path("executor")).unwrap();
    assert_eq!(job.agent.read(".git/config"), config);

    job.agent.sh("git commit -q --allow-empty -m Mine; git branch hooks; git worktree add -q side
        git config core.hooksPath .husky; mkdir -p .git/hooks; touch .git/hooks/pre-commit
        git init -q --bare fixture; git -C fixture config alias.st status");
    disarm(job.checkout.path(), &world.path("executor")).unwrap();
    assert_eq!(job.agent.sh("git -C side log --format=%s hooks | head -1"), "Mine");
    assert_eq!(
        job.agent.sh("git -C side log --format=%s | wc -l; git status --porcelain -uno").trim(),
        "2"
    );
    assert_eq!(job.agent.sh("git config --file fixture/config alias.st"), "status");
    assert!(!job.agent.read(".git/config").contains("husky"));
    assert!(!job.checkout.path().join(".git/hooks").exists());
}

#[test]
fn a_cache_that_keeps_to_the_bases_addresses_fetches_no_other_submodule() {
    let world = World::new();
    world.repo("lib");
    world.repo("other");
    let app = world.repo("app");
    app.sh(&format!("{ADD} ../lib lib"));
    app.commit("Add lib");
    let cache = Cache::open(&world.path("caches"), &repository(&app.url(), None)).unwrap();
    let base = cache.pin(None).unwrap();
    app.sh(&format!("{ADD} ../other other"));
    app.commit("Add another");
    let (newer, cache) = (cache.pin(None).unwrap(), cache.with_addresses_of(base.clone()));

    Checkout::create(&cache, &world.path("base"), &base).unwrap();
    assert_eq!(cache.directories().len(), 2);
    let error = Checkout::create(&cache, &world.path("newer"), &newer).unwrap_err();
    assert!(error.to_string().contains("may not add or move a submodule"), "{error}");
}

#[test]
fn looking_at_a_tree_that_is_still_in_use_runs_no_program_of_its_submodules() {
    let world = World::new();
    world.repo("lib");
    let app = world.repo("app");
    app.sh(&format!("{ADD} ../lib lib"));
    app.commit("Add lib");
    let (job, ran) = (world.start(&app.url()), world.path("ran"));
    job.agent.sh(&format!("RAN='{}'\n{TOOLS}\n{}; touch work", ran.display(), TRAPS[4].1));

    let seen = job.cache.peek(&job.dir, &job.origin, "So far").unwrap();
    assert!(!ran.exists());
    let files = world.job(&job.cache, &seen).agent.files("HEAD");
    assert_eq!(files, [".gitmodules", "README.md", "lib", "work"]);
}
