//! Machines that are not like a developer's: odd paths, few rights, no git identity.

use std::os::unix::process::CommandExt;
use std::process::Command;

use retake_proto::v1::Run;
use retake_testkit::Repo;

use crate::harness::{RunExt, Sandbox};

const NOBODY: u32 = 65534;

#[test]
fn paths_may_have_spaces_and_any_letters_and_be_too_long_for_a_socket() {
    let sandbox = Sandbox::new();
    let data = sandbox.path(&"données à 深い/".repeat(12));
    assert!(data.as_os_str().len() > 200);
    sandbox.set_env("RETAKE_DATA_DIR", &data);
    let repo = Repo::new(sandbox.path("mön projet/dépôt d'été"));
    sandbox.agent("builder", "echo hej >'grüße an alle'; retake report summary Greet.");
    sandbox.write(
        "mön projet/plan 計画.yaml",
        "repo: dépôt d'été\nprompt: Greet.\nchecks: [test -f 'grüße an alle']\n\
         agent: builder\nagents: {builder: {command: builder}}",
    );

    let run = sandbox.ended(sandbox.retake(&["run", "--json", "mön projet/plan 計画.yaml"]));

    assert_eq!(repo.show(&run.completed().branch, "grüße an alle"), "hej");
    assert!(data.join("retake.db").exists());
    sandbox.retake(&["diff", "last"]).ok().says(&["+hej"]);
}

/// Runs `retake` as a user who is not root, and who from now on owns the sandbox.
fn unprivileged(sandbox: &Sandbox, args: &[&str]) -> Run {
    // That user may not be able to reach the directory that the program was built in.
    let copy = sandbox.path("retake");
    let prepare = |command: &mut Command| assert!(command.status().unwrap().success());
    prepare(Command::new("cp").arg(env!("CARGO_BIN_EXE_retake")).arg(&copy));
    let mut retake = sandbox.command_of(&copy);
    if rustix::process::geteuid().is_root() {
        prepare(Command::new("chown").args(["-hR", &NOBODY.to_string()]).arg(sandbox.root()));
        retake.uid(NOBODY).gid(NOBODY);
    }
    sandbox.spawn(retake.args(args)).finish().ok().json()
}

#[test]
fn the_demo_runs_for_a_user_who_is_not_root() {
    assert_ne!(unprivileged(&Sandbox::new(), &["demo", "--json"]).completed().branch, "");
}

#[test]
fn work_that_an_agent_has_made_unreadable_is_committed_all_the_same() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file("src/old", "old\n");
    sandbox.agent(
        "builder",
        "echo edited >src/old; mkdir -p new/deep; echo new >new/deep/file; echo '*.log' >.gitignore
         touch run.log; chmod 0 new/deep/file new/deep .gitignore; chmod 644 *; chmod 0 .",
    );
    let plan = sandbox.plan("{repo: repo, agent: builder, prompt: Work.}");
    let run = unprivileged(&sandbox, &["run", "--json", &plan]).completed();

    let git = |words: &str| repo.sh(&format!("git -c safe.directory='*' {words}"));
    let changed = git(&format!("diff --name-only HEAD {}", run.branch));
    assert_eq!(changed.trim(), ".gitignore\nnew/deep/file\nsrc/old");
    assert_eq!(git(&format!("show {}:src/old", run.branch)).trim(), "edited");
}

#[test]
fn a_run_lands_and_is_exported_where_git_has_no_identity_and_may_not_guess_one() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.git(&["config", "--remove-section", "user"]);
    sandbox.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    let mut identity = sandbox.command_of("git");
    sandbox.spawn(identity.args(["-C", "repo", "var", "GIT_AUTHOR_IDENT"])).finish().exits(128);
    sandbox.agent("builder", r#"echo done >"$RETAKE_TASK""#);

    let tasks = "[{key: a, prompt: One.}, {key: b, prompt: Two.}]";
    sandbox.run(&format!("{{repo: repo, agent: builder, tasks: {tasks}}}")).completed();
    sandbox.retake(&["export", "last", "--branch", "both", "--squash"]).ok();

    assert_eq!(repo.files("both"), ["README.md", "a", "b"]);
}

#[test]
fn bash_completes_commands_and_help_has_examples() {
    let sandbox = Sandbox::new();
    sandbox.write("retake.bash", sandbox.retake(&["completions", "bash"]).ok().bytes);
    let script = ". ./retake.bash; COMP_WORDS=(retake expo); COMP_CWORD=1
        _retake retake expo retake; echo ${COMPREPLY[@]}";
    let completed = sandbox.spawn(sandbox.command_of("bash").args(["-c", script])).finish();
    assert_eq!(completed.ok().stdout, "export\n");
    sandbox.retake(&["run", "--help"]).ok().says(&["Examples:\n  retake run -p"]);
}
