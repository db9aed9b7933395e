//! The kinds of repository that users have, and plans that have none.

use retake_testkit::{Repo, find_program, skip};

use crate::harness::{RunExt, Sandbox, assert_holds};

/// Two siblings, so that there is a merge.
const PAIR: &str =
    "agent: builder, retries: 0, tasks: [{key: a, prompt: Go.}, {key: b, prompt: Go.}]";

/// Runs a pair to its end, sees that `repo` is as it was, and returns the result's branch.
#[track_caller]
fn land_pair(sandbox: &Sandbox, repo: &Repo, settings: &str) -> String {
    let before = repo.fingerprint();
    let run = sandbox.run(&format!("{{repo: '{}', {PAIR}, {settings}}}", repo.url())).completed();
    assert!(repo.fingerprint() == before, "the repository was changed");
    assert_eq!(repo.rev(&run.branch), run.head_commit);
    repo.git(&["fsck", "--connectivity-only", "--no-dangling"]);
    run.branch
}

fn repo_with_submodule(sandbox: &Sandbox) -> Repo {
    Repo::new(sandbox.path("library")).commit_file("version", "1.0");
    let repo = sandbox.repo();
    repo.sh("git -c protocol.file.allow=always submodule --quiet add ../library vendor");
    repo.commit("Add the library");
    repo
}

#[test]
fn builders_and_checks_have_a_repositorys_submodule() {
    let sandbox = Sandbox::new();
    let repo = repo_with_submodule(&sandbox);
    sandbox.agent("builder", "cp vendor/version $RETAKE_TASK");
    let branch = land_pair(&sandbox, &repo, "checks: test -f vendor/version");
    assert_eq!([repo.show(&branch, "a"), repo.show(&branch, "b")], ["1.0", "1.0"]);
    assert_eq!(repo.rev(&format!("{branch}:vendor")), repo.rev("main:vendor"));
}

#[test]
fn a_change_inside_a_submodule_fails_by_name_and_is_kept() {
    let sandbox = Sandbox::new();
    repo_with_submodule(&sandbox);
    sandbox.agent("builder", r#"echo 2.0 >vendor/version; pwd >"$SANDBOX/checkout""#);
    let run = sandbox.run("{repo: repo, agent: builder, prompt: Go.}").failed();
    assert_holds(&run.reason, &["submodule", "vendor"]);
    let checkout = Repo::at(sandbox.read("checkout").trim_end());
    assert_eq!(checkout.read("vendor/version"), "2.0\n");
}

#[test]
fn large_files_are_real_in_checkouts_and_new_ones_arrive_with_the_branch() {
    if find_program("git-lfs").is_none() {
        return skip("git-lfs");
    }
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.sh("git lfs install --local; git lfs track '*.bin'");
    repo.commit_file("old.bin", "pixels\n");
    sandbox.agent("builder", r#"echo "$(cat old.bin) of $RETAKE_TASK" >$RETAKE_TASK.bin"#);
    let branch = land_pair(&sandbox, &repo, r#"checks: "! grep -l git-lfs *.bin""#);
    assert_holds(&repo.show(&branch, "b.bin"), &["git-lfs"]);
    assert_eq!(repo.git(&["cat-file", "--filters", &format!("{branch}:b.bin")]), "pixels of b");
}

fn clone_with(sandbox: &Sandbox, option: &str) -> Repo {
    let upstream = sandbox.repo();
    upstream.git(&["config", "uploadpack.allowFilter", "true"]);
    upstream.commit_file("data", "older");
    upstream.commit_file("data", "newer");
    upstream.clone_to(sandbox.path("clone"), &[option])
}

#[test]
fn a_shallow_clone_gets_its_branch_and_stays_shallow() {
    let sandbox = Sandbox::new();
    let clone = clone_with(&sandbox, "--depth=1");
    sandbox.agent("builder", "git rev-list --count HEAD >$RETAKE_TASK");
    let branch = land_pair(&sandbox, &clone, "");
    assert_eq!([clone.show(&branch, "a"), clone.show(&branch, "b")], ["1", "1"]);
}

#[test]
fn a_partial_clone_gets_its_branch_and_agents_can_read_what_it_lacks() {
    let sandbox = Sandbox::new();
    let clone = clone_with(&sandbox, "--filter=blob:none");
    sandbox.agent("builder", "git show HEAD~:data >$RETAKE_TASK");
    let branch = land_pair(&sandbox, &clone, "");
    assert_eq!([clone.show(&branch, "a"), clone.show(&branch, "b")], ["older", "older"]);
}

#[test]
fn with_an_exchange_the_repository_gains_only_the_result_branch() {
    let sandbox = Sandbox::new();
    let (repo, exchange) = (sandbox.repo(), Repo::init(sandbox.path("exchange.git"), &["--bare"]));
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let branch = land_pair(&sandbox, &repo, "exchange: exchange.git");
    assert_eq!(repo.refs("refs"), ["refs/heads/main".to_owned(), format!("refs/heads/{branch}")]);
    assert_eq!(repo.files(&branch), ["README.md", "a", "b"]);
    assert_eq!(exchange.files(&repo.rev(&branch)), ["README.md", "a", "b"]);
}

#[test]
fn a_repository_named_by_url_is_built_from_its_base() {
    let sandbox = Sandbox::new();
    let source = sandbox.repo();
    source.sh(
        "git switch --quiet --create release; touch released; git add .; git commit -qm Release",
    );
    source.git(&["switch", "--quiet", "main"]);
    let bare = source.clone_to(sandbox.path("a server's.git"), &["--bare"]);
    sandbox.agent("builder", "touch $RETAKE_TASK");
    let run = sandbox.run(&format!(r#"{{repo: "file://{}", base: release, {PAIR}}}"#, bare.url()));
    assert_eq!(bare.files(&run.completed().branch), ["README.md", "a", "b", "released"]);
}

#[test]
fn whatever_state_an_agent_leaves_git_in_its_files_become_one_commit() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent(
        "builder",
        "echo work >$RETAKE_TASK
         case $RETAKE_TASK in
           branched) git switch -qc mine; git add .; git commit -qm 1; git commit --allow-empty -qm 2 ;;
           locked) touch .git/index.lock .git/HEAD.lock ;;
           orphaned) git checkout -q --orphan new ;;
           rebasing) git add .; git commit -qm 1; git rebase -q --exec false HEAD~ || true ;;
           wiped) rm -rf .git ;;
         esac",
    );
    let keys = ["branched", "locked", "orphaned", "rebasing", "wiped"];
    let tasks = keys.map(|key| format!("{{key: {key}, prompt: Go.}}")).join(", ");
    let run = sandbox.run(&format!("{{repo: repo, agent: builder, retries: 0, tasks: [{tasks}]}}"));
    let branch = run.completed().branch;
    assert_eq!(repo.files(&branch)[1..], keys);
    let authors = repo.git(&["log", "--no-merges", "--format=%ae", &format!("..{branch}")]);
    assert_eq!(authors.lines().collect::<Vec<_>>(), [Repo::EMAIL; 5]);
}

#[test]
fn what_setup_and_copy_bring_is_there_for_the_agent_but_does_not_land() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file(".gitignore", ".env\n");
    repo.write(".env", "MODE=test\n");
    sandbox.agent("builder", "cat .env installed >$RETAKE_TASK");
    let branch = land_pair(&sandbox, &repo, "copy: [.env], setup: echo tools >installed");
    assert_eq!(repo.files(&branch), [".gitignore", "README.md", "a", "b"]);
    assert_eq!(repo.show(&branch, "a"), "MODE=test\ntools");
}

#[test]
fn a_repositorys_defaults_fill_in_what_a_prompt_leaves_out() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    sandbox.agent("builder", "echo $RETAKE_ATTEMPT >attempt");
    let defaults = "{agents: {mine: {command: builder}}, agent: mine, checks: grep -q 2 attempt}";
    repo.write(".retake.yaml", defaults);
    repo.commit_file("src/file", "");
    let mut command = sandbox.command(&["run", "-p", "Go.", "--review=none", "--json"]);
    let output = sandbox.spawn(command.current_dir(repo.path().join("src"))).finish();
    let run = sandbox.ended(output.complains(&["grep -q 2 attempt"])).completed();
    assert_eq!(repo.show(&run.branch, "attempt"), "2");
}

#[test]
fn without_a_repository_a_tasks_phases_and_attempts_share_a_directory_and_nothing_lands() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        r#"echo draft >>notes; retake report summary "$(grep -c . notes) lines""#,
    );
    sandbox.agent("reviewer", "grep -q draft notes; retake report verdict approve");
    sandbox.agent("reader", "test ! -e notes");
    let run = sandbox.run(
        "
        retries: 0
        tasks:
          - key: write
            prompt: Write.
            agent: builder
            setup: echo heading >>notes
            checks: test $(grep -c draft notes) = 2
            review: {evaluators: [{name: only, agent: reviewer}]}
          - {key: read, needs: [write], agent: reader, prompt: Read.}",
    );
    let run = run.completed();
    assert_eq!((&*run.branch, &*run.head_commit, run.task("write").attempt), ("", "", 2));
    assert_holds(&sandbox.starts_of("reader")[0].prompt, &["3 lines"]);
    sandbox.retake(&["diff", &run.id]).exits(2).complains(&["no repository"]);
}
