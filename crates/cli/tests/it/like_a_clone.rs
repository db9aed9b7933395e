//! A command gives the same answer in a checkout as in the user's clone, or the user is told why not.

use std::collections::BTreeSet;
use std::net::TcpListener;

use retake_proto::v1::{FailureKind, WarningKind};
use retake_testkit::{Repo, Volume, in_mount_namespace};
use rustix::process::Signal;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

const QUESTIONS: &str = "git describe --tags; git rev-parse main origin/main origin/HEAD v2
    git symbolic-ref refs/remotes/origin/HEAD; git diff --name-only origin/main...HEAD";

#[test]
fn tags_and_branches_are_there_and_a_push_goes_nowhere() {
    let sandbox = Sandbox::new();
    let upstream = Repo::new(sandbox.path("upstream"));
    upstream.sh("git tag -a v1 -m v1 && git config uploadpack.allowFilter true");
    upstream.commit_file("later", "");
    upstream.sh("git checkout -qb side && git commit -q --allow-empty -m Side && git tag v2 && git checkout -q main");
    let clone = upstream.clone_to(sandbox.path("clone"), &[]);
    let partial = upstream.clone_to(sandbox.path("partial"), &["--filter=blob:none"]);
    let fresh = clone.sh(QUESTIONS);
    clone.commit_file("unpushed", "");
    sandbox.agent(
        "builder",
        &format!("({QUESTIONS}) >\"$SANDBOX/answers\"; touch work; ! git push origin HEAD:main"),
    );
    for (repo, answers) in [
        (upstream.url(), fresh.clone()),
        ("clone".into(), clone.sh(QUESTIONS)),
        ("partial".into(), partial.sh(QUESTIONS)),
    ] {
        sandbox
            .run(&format!("{{repo: '{repo}', agent: builder, prompt: Ask., retries: 0}}"))
            .completed();
        assert_eq!(sandbox.read("answers").trim_end(), answers, "{repo}");
    }
}

#[test]
fn a_builder_that_branches_from_main_does_not_drop_landed_work_unnoticed() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent("builder", "git checkout -qb feature main; touch $RETAKE_TASK");
    let tasks = "[{key: a, prompt: Work.}, {key: b, prompt: Work., needs: a}]";
    let run = sandbox.run(&format!("{{repo: repo, agent: builder, tasks: {tasks}}}")).completed();
    assert_eq!(run.warnings("a"), []);
    assert_eq!(run.warnings("b"), [(WarningKind::LostInConflict, "a".into())]);
}

#[test]
fn a_plan_that_would_work_outside_its_checkouts_is_warned_of() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let root = repo.path().display();
    sandbox.agent("builder", "true");
    sandbox.write("env/lib/python3.12/site-packages/shop.pth", format!("{root}/src\n"));
    sandbox.set_env("VIRTUAL_ENV", sandbox.path("env"));
    sandbox.set_env("CARGO_TARGET_DIR", sandbox.path("target"));
    let warnings = |fields: &str| {
        let plan = sandbox.plan(&format!("{{repo: repo, agent: builder, {fields}}}"));
        sandbox.retake(&["validate", &plan]).ok().stderr
    };
    assert_holds(&warnings("prompt: Work., checks: pytest"), &["virtualenv", "your own clone"]);
    assert_holds(&warnings("prompt: Work., checks: cargo test"), &["CARGO_TARGET_DIR"]);
    let named = warnings(&format!("tasks: [{{key: a, prompt: 'Fix {root}/README.md now.'}}]"));
    assert_holds(&named, &[&format!("{root}/README.md, which is in your own clone")]);
    assert_holds(&warnings("prompt: Work., workdir: typo"), &["no directory typo/"]);
    assert_eq!(warnings("prompt: Fix README.md., checks: .venv/bin/pytest"), "");
}

#[test]
fn a_prompt_from_a_package_says_so_and_workdir_works_there() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.write("packages/api/Makefile", "");
    repo.commit_file(".retake.yaml", "agents: {agent: {command: agent}}\nagent: agent\n");
    let note = r#"echo "$RETAKE_PHASE $(git rev-parse --show-prefix)" >>"$SANDBOX/places""#;
    sandbox.program("note", note);
    sandbox.agent(
        "agent",
        r#"note; touch feature; [ "$RETAKE_PHASE" = build ] || retake report verdict approve"#,
    );
    let run = |flags: &[&str]| {
        sandbox.write("places", "");
        let mut command = sandbox.command(&["run", "--json", "-p", "Add it.", "--review=light"]);
        command.args(["--setup=note", "--check=note", "--format=note"]).args(flags);
        let output = sandbox.spawn(command.current_dir(repo.path().join("packages/api"))).finish();
        let warned = output.stderr.contains("`--workdir .`");
        let added =
            repo.git(&["diff", "--name-only", "main", &sandbox.ended(output).completed().branch]);
        assert_holds(&sandbox.starts().last().unwrap().prompt, &["packages/api"]);
        (warned, added)
    };
    assert_eq!(run(&[]), (true, "feature".into()));
    assert_eq!(run(&["--workdir", "."]), (false, "packages/api/feature".into()));
    let places = sandbox.read("places");
    assert!(
        places.lines().count() == 7 && places.lines().all(|it| it.ends_with(" packages/api/")),
        "{places}"
    );
}

#[test]
fn a_workdir_cannot_leave_the_checkout() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.sh("ln -s \"$PWD/..\" outside && git add . && git commit -qm Link");
    sandbox.agent("builder", "touch work");
    let plan = |dir| format!("{{repo: repo, agent: builder, prompt: Work., workdir: {dir}}}");
    sandbox
        .retake(&["run", &sandbox.plan(&plan("../up"))])
        .complains(&["workdir", "leaves the repository"]);
    assert_holds(&sandbox.run(&plan("outside/new")).failed().reason, &["a file or a link"]);
    assert!(sandbox.starts().is_empty() && !sandbox.path("new").exists());
}

#[test]
fn an_export_runs_hooks_with_the_clones_tools_unless_it_is_told_not_to() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.commit_file(".gitignore", "node_modules/\n");
    repo.sh(r#"mkdir -p node_modules .git/hooks && echo 'git add --all; test ! -e "$SANDBOX/strict"' >node_modules/lint
               printf '#!/bin/sh\nsh node_modules/lint\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit"#);
    sandbox.agent("builder", "touch work");
    let id = sandbox.run("{repo: repo, agent: builder, prompt: Work.}").completed().id;
    sandbox.retake(&["export", &id, "--squash", "--branch=hooked"]).ok();
    assert_eq!(repo.git(&["diff", "--name-only", "main", "hooked"]), "work");
    assert!(repo.path().join("node_modules/lint").exists());

    sandbox.write("strict", "");
    sandbox.retake(&["export", &id, "--squash", "--branch=bare"]).complains(&["could not commit"]);
    sandbox.retake(&["export", &id, "--squash", "--branch=bare", "--no-verify"]).ok();
}

#[test]
fn jobs_in_flight_differ_in_name_and_in_ports() {
    let sandbox = Sandbox::new();
    sandbox.repo();
    sandbox.agent(
        "builder",
        r#"echo "${PWD##*/} $RETAKE_PORT $RETAKE_PORT_COUNT" >>"$SANDBOX/given"; hold build; touch $RETAKE_TASK"#,
    );
    let id = sandbox.submit(
        "{repo: repo, agent: builder, tasks: [{key: a, prompt: A.}, {key: b, prompt: B.}]}",
    );
    sandbox.gate("build").reached(2);
    let (given, mut names, mut servers) = (sandbox.read("given"), BTreeSet::new(), Vec::new());
    for line in given.lines() {
        let [name, first, count] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (first, count): (u16, u16) = (first.parse().unwrap(), count.parse().unwrap());
        names.insert(name);
        servers.extend(
            (first..first + count).map(|port| TcpListener::bind(("127.0.0.1", port)).unwrap()),
        );
    }
    assert_eq!((names.len(), servers.len()), (2, 40));
    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
}

#[test]
fn without_proc_a_killed_supervisors_agent_is_ended_before_its_retry() {
    in_mount_namespace(|| {
        let sandbox = Sandbox::new();
        sandbox.repo();
        sandbox.agent(
            "builder",
            r#"if [ -e first ]; then ! kill -0 "$(cat first)"; else echo $$ >first; trap '' TERM; hold never; fi"#,
        );
        let hidden = Volume::mount("/proc".as_ref(), 4096);
        // The program finds itself through this, and has no need of the rest.
        std::fs::create_dir("/proc/self").unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_retake"), "/proc/self/exe").unwrap();
        let _servers = Setup::one_process().start(&sandbox);
        let id = sandbox.submit("{repo: repo, agent: builder, prompt: Work., retries: 1}");
        sandbox.gate("never").reached(1);
        let supervisor = sandbox.executor_dir("data").supervisor(&id, sandbox.starts()[0].job);
        let supervisor = rustix::process::Pid::from_raw(supervisor as i32).unwrap();
        rustix::process::kill_process(supervisor, Signal::KILL).unwrap();
        let run = sandbox.wait(&id);
        drop(hidden);
        assert_eq!(run.completed().failures(), [FailureKind::Lost]);
    });
}

/// A repository behind a server whose hook refuses the refs that match `pattern`.
fn refusing(sandbox: &Sandbox, pattern: &str) -> (Repo, String) {
    let upstream = Repo::new(sandbox.path("upstream"));
    let hook =
        format!("#!/bin/sh\ncase $1 in {pattern}) echo 'Commits must be signed.'; exit 1; esac\n");
    upstream.write(".git/hooks/update", hook);
    upstream.sh("chmod +x .git/hooks/update");
    sandbox.program("tunnel", r#"for command; do :; done; exec sh -c "$command""#);
    sandbox.set_env("GIT_SSH_COMMAND", "tunnel");
    sandbox.agent("builder", "touch work");
    let url = format!("ssh://forge.invalid{}", upstream.path().display());
    (upstream, url)
}

#[test]
fn a_result_whose_branch_was_refused_can_be_exported() {
    let sandbox = Sandbox::new();
    let (upstream, url) = refusing(&sandbox, "refs/heads/*");
    let clone = upstream.clone_to(sandbox.path("clone"), &[]);
    let run = sandbox.run(&format!("{{repo: '{url}', agent: builder, prompt: Work.}}")).failed();
    assert_eq!(run.failures(), [FailureKind::Permanent]);
    assert_holds(&run.reason, &["must be signed", "retake export"]);

    clone.git(&["fetch", "--quiet", "origin", &run.head_commit]);
    sandbox.retake(&["export", &run.id, "--repo=clone", "--branch=mine", "--squash"]).ok();
    assert_eq!(clone.git(&["diff", "--name-only", "main", "mine"]), "work");
}

#[test]
fn a_refusal_of_retakes_refs_is_final_and_suggests_an_exchange() {
    let sandbox = Sandbox::new();
    let (upstream, url) = refusing(&sandbox, "none");
    upstream.git(&["config", "receive.hideRefs", "refs/retake"]);
    let run = sandbox.run(&format!("{{repo: '{url}', agent: builder, prompt: Work.}}")).failed();
    assert_eq!(run.failures(), [FailureKind::Permanent]);
    assert_holds(&run.reason, &["`exchange`"]);
}

#[test]
fn jobs_have_the_umask_of_the_shell_that_submitted_their_run() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", r#"umask >"$SANDBOX/umask""#);
    let plan = sandbox.plan("{agent: builder, prompt: Look.}");
    // The first starts the server.
    for mask in ["0077", "0002"] {
        let mut shell = sandbox.command_of("sh");
        shell.args([
            "-c",
            r#"umask $0; exec "$@""#,
            mask,
            env!("CARGO_BIN_EXE_retake"),
            "run",
            &plan,
        ]);
        sandbox.spawn(&mut shell).finish().ok();
        assert_eq!(sandbox.read("umask").trim(), mask);
    }
}
