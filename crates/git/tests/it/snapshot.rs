//! Whatever an agent leaves becomes one commit.

use retake_git::{Candidate, Snapshot};

use crate::world::{World, install_hooks};

/// After `script`, the candidate is one commit that differs from its origin by `change`.
fn leaves(script: &str, change: &[&str]) {
    let world = World::new();
    let repo = world.repo("repo");
    repo.sh("mkdir src; echo one > src/a; echo one > b; echo '*.log' > .gitignore
        echo old > old.log; git add -f old.log");
    let origin = repo.commit("More");
    let job = world.start(&repo.url());
    job.agent.sh(script);
    let commit = job.deliver();
    assert_eq!(repo.git(&["rev-parse", &format!("{commit}^@")]), origin);
    let diff = repo.git(&["diff", "--name-status", "--no-renames", &origin, &commit]);
    assert_eq!(diff.replace('\t', " ").lines().collect::<Vec<_>>(), change);
    repo.git(&["fsck", "--strict"]);
}

macro_rules! cases {
    ($($name:ident: $script:expr => $change:expr;)*) => {
        $(#[test] fn $name() { leaves($script, &$change); })*
    };
}

const DIVERGE: &str = "git checkout -qb x; echo x > b; git commit -qam x
    git checkout -qb y HEAD~; echo y > b; git commit -qam y";

cases! {
    uncommitted_work_is_kept: "echo two > b; rm src/a; touch new x.log" => ["M b", "A new", "D src/a"];
    several_commits_become_one:
        "echo 2 > b; git commit -qam 1; touch c; git add c; git commit -qm 2; touch d"
        => ["M b", "A c", "A d"];
    work_on_another_branch_is_kept: "git checkout -q --orphan x; echo 2 > b; git commit -qam 1" => ["M b"];
    an_unfinished_merge_is_kept: &format!("{DIVERGE}; ! git merge x") => ["M b"];
    an_unfinished_rebase_is_kept: &format!("{DIVERGE}; ! git rebase x") => ["M b"];
    an_unfinished_cherry_pick_is_kept: &format!("{DIVERGE}; ! git cherry-pick x") => ["M b"];
    g3_an_agent_killed_while_it_commits_leaves_no_lock_error:
        "echo 2 > b; GIT_EDITOR='kill -9 $PPID #' git commit -a || true
         test -e .git/index.lock; touch .git/HEAD.lock ../index.new.lock" => ["M b"];
    a_corrupt_index_loses_nothing:
        "touch x.log; git add -f x.log; git commit -qm 1; echo 2 > b; echo junk > .git/index"
        => ["M b", "A x.log"];
    a_deleted_index_loses_nothing:
        "touch x.log; git add -f x.log; git commit -qm 1; rm .git/index" => ["A x.log"];
    an_index_begun_afresh_loses_nothing: "rm .git/index; touch c; git add c" => ["A c"];
    a_deleted_git_directory_loses_nothing: "rm -rf .git; echo 2 > b" => ["M b"];
    a_new_git_directory_loses_nothing: "rm -rf .git; git init -q; touch c; git add -A" => ["A c"];
    a_broken_configuration_loses_nothing: "echo '[' > .git/config; echo 2 > b" => ["M b"];
    changed_settings_hide_nothing:
        "git config core.fileMode false; git config core.worktree /; git config core.bare true
         echo c > .git/info/exclude; chmod +x b; touch c" => ["M b", "A c"];
    index_bits_hide_nothing:
        "git update-index --assume-unchanged b; git update-index --skip-worktree src/a
         echo 2 > b; echo 2 > src/a" => ["M b", "M src/a"];
    a_sparse_checkout_deletes_nothing:
        "echo 2 > src/a; git commit -qam 1; git sparse-checkout set --sparse-index other
         test ! -e src" => ["M src/a"];
    an_ignored_file_that_was_added_by_force_is_kept:
        "touch x.log y.log; git add -f x.log; git commit -qm 1; echo 2 > old.log"
        => ["M old.log", "A x.log"];
    a_file_that_was_ignored_and_untracked_is_deleted:
        "echo b >> .gitignore; git rm -q --cached b" => ["M .gitignore", "D b"];
    nested_repositories_become_plain_files:
        "git init -q app; touch app/f app/x.log; git clone -q . app/deep; git init -q src; git init -q e"
        => ["A app/deep/.gitignore", "A app/deep/README.md", "A app/deep/b", "A app/deep/src/a", "A app/f"];
    files_directories_and_links_may_swap:
        "rm b; mkdir b; touch b/c; mv src lib; ln -s lib src"
        => ["D b", "A b/c", "A lib/a", "A src", "D src/a"];
    odd_names_stay_names:
        "touch -- -rf ':(top)*' 'a\nb'" => ["A -rf", "A :(top)*", "A \"a\\nb\""];
}

#[test]
fn a_snapshot_runs_no_hook_and_is_unsigned() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    job.agent.sh("touch a; git config commit.gpgSign true; git config gpg.program false");
    install_hooks(&job.agent.path().join(".git/hooks"), &world.path("hook-ran"));
    let commit = job.snapshot().commit;
    assert!(!job.agent.git(&["cat-file", "commit", commit.as_str()]).contains("gpgsig"));
    assert!(!world.path("hook-ran").exists());
}

#[test]
fn changing_nothing_gives_the_origin() {
    let world = World::new();
    let job = world.start(&world.repo("repo").url());
    job.agent.sh("touch a; git add a; git commit -qm 1; rm a");
    let unchanged = Candidate {
        commit: job.origin.clone(),
        changed: false,
        unresolved: vec![],
        differences: vec![],
    };
    assert_eq!(job.snapshot(), unchanged);
}

#[test]
fn amending_takes_the_rejected_commit_out_of_history() {
    let world = World::new();
    let first = world.start(&world.repo("repo").url());
    let (base, rejected) =
        (&first.origin, world.build(&first.cache, &first.origin, "echo bad > a"));
    let fix = world.job(&first.cache, &rejected);
    fix.agent.write("a", "good");
    let message = "--amend $(x)\0\n\n# body";
    let fixed = fix.checkout.snapshot(Snapshot {
        origin: &rejected,
        amend: true,
        base,
        message,
        secrets: &[],
    });
    let log = fix.agent.git(&["log", "-1", "--format=%P %B", fixed.unwrap().commit.as_str()]);
    assert_eq!(log, format!("{base} --amend $(x)\n\n# body\n"));
}

#[test]
fn only_conflict_markers_that_the_change_adds_are_unresolved() {
    let conflict =
        |size| format!("{} a\n1\n=======\n2\n{} b\n", "<".repeat(size), ">".repeat(size));
    let world = World::new();
    let repo = world.repo("repo");
    repo.write(".gitattributes", "*.fixture conflict-marker-size=32\n*.lock -diff\n");
    repo.write("moved", format!("{}{}", conflict(7), "line\n".repeat(20)));
    repo.commit_file("old", conflict(7));
    let job = world.start(&repo.url());
    job.agent.sh("echo more >> old; mv moved renamed");
    for file in ["a *", "deps.lock", "quoted.fixture"] {
        job.agent.write(file, conflict(7));
    }
    job.agent.write("crlf", conflict(7).replace('\n', "\r\n"));
    job.agent.write("real.fixture", conflict(32));
    job.agent.write("half", "<<<<<<< a\n=======\n");
    job.agent.write("leftover", format!("1\n=======\n2\n>>>>>>> {}\n", job.origin));
    job.agent.write("rule", conflict(40));
    job.agent.write("binary", format!("\0\n{}", conflict(7)));
    assert_eq!(job.snapshot().unresolved, ["a *", "crlf", "deps.lock", "leftover", "real.fixture"]);
}
