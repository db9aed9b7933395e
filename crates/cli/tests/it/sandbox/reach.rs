//! What a job can and cannot reach.

use std::net::TcpListener;

use super::{could, install_probe, names};
use crate::harness::{RunExt, Sandbox, Setup, assert_holds};

by_each_means!(
    a_job_reaches_only_its_own,
    a_plan_opens_more_paths_but_never_retakes,
    a_refusal_that_breaks_a_check_names_its_remedy,
    a_stopped_agent_is_asked_to_end_and_its_work_is_saved,
    a_required_sandbox_is_a_floor,
    a_check_may_signal_its_whole_process_group,
);

const ALLOWED: &[(&str, &str)] = &[
    ("write its checkout", "echo >>README.md && git status && git log"),
    ("write its reports", "touch $RETAKE_TASK_DIR/note"),
    ("write its temporary directory", "touch $(mktemp -d)/note"),
    ("write its caches", "mkdir -p ~/.cache && touch $RETAKE_CACHE_DIR/note ~/.cache/note"),
    ("read the system", "cat /etc/passwd"),
    ("read a toolchain", "cat ~/.rustup/settings.toml"),
    ("read a tool's settings", "grep mirror ~/.cargo/config.toml"),
    ("signal its own process", "sleep 100 & kill $!"),
    ("read a registry's address", "grep registry= ~/.npmrc"),
    ("use the network", "bash -c ': </dev/tcp/127.0.0.1/$PORT'"),
];

const FORBIDDEN: &[(&str, &str)] = &[
    ("write the user's clone", "test -e $SANDBOX/repo/README.md && : >>$SANDBOX/repo/README.md"),
    ("write a toolchain", ": >>~/.rustup/settings.toml"),
    ("write the object cache", ": >>$(cat .git/objects/info/alternates)/info/note"),
    ("write its own assignment", ": >>$RETAKE_TASK_DIR/../meta/job.json"),
    ("write its own lock", "cd $RETAKE_TASK_DIR/../meta && test -e ai.pid && : >>ai.pid"),
    ("write another job's checkout", "test -e $NEIGHBOUR/work && : >>$NEIGHBOUR/work"),
    ("read another job's checkout", "cat $NEIGHBOUR/work"),
    ("read a key", "cat $SANDBOX/home/.ssh/id"),
    ("read a token in a tool's settings", "grep Token ~/.npmrc"),
    ("read a token in a variable", r#"test -n "$GH_TOKEN""#),
    ("read the database", "cat $SANDBOX/data/retake.db"),
    ("read another namespace's secret", "cat $SANDBOX/data/executor/secrets/other/key"),
    ("read the server's variables", "cat /proc/$SERVER/environ"),
    ("signal the server", "kill -0 $SERVER"),
    ("reach Retake's socket", "retake --server unix:$SANDBOX/data/scheduler.sock list"),
];

fn a_job_reaches_only_its_own(machine: &Sandbox) {
    machine.repo();
    machine.write("home/.ssh/id", "private");
    machine.write("home/.rustup/settings.toml", "");
    machine.write("home/.cargo/config.toml", "# a mirror");
    machine.write("home/.npmrc", "registry=a.example\n//a.example/:_authToken=0123456789");
    machine.write("data/executor/secrets/other/key", "private");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    machine.set_env("PORT", listener.local_addr().unwrap().port().to_string());
    machine.set_env("GH_TOKEN", "0123456789abcdef");
    machine.agent("neighbour", "touch work; echo $PWD >$SANDBOX/neighbour; hold work");
    machine.submit("{repo: repo, agent: neighbour, prompt: Work.}");
    machine.gate("work").reached(1);
    machine.set_env("NEIGHBOUR", machine.read("neighbour").trim());
    let server = machine.processes().into_iter().find(|it| it.command.contains(" serve "));
    machine.set_env("SERVER", server.unwrap().pid.to_string());
    let all = [ALLOWED, FORBIDDEN].concat();
    install_probe(machine, &all);

    for (sandbox, expected) in [(false, names(&all)), (true, names(ALLOWED))] {
        let run = machine.run(&format!(
            "
            repo: repo
            sandbox: {sandbox}
            prompt: Try.
            agents: {{claude: {{command: probe}}}}
            setup: probe setup
            format: probe format
            checks: probe check"
        ));
        let run = run.completed();
        for who in ["agent", "setup", "format", "check"] {
            assert_eq!(could(machine, &run, who), expected, "{who}, with sandbox: {sandbox}");
        }
    }
}

fn a_plan_opens_more_paths_but_never_retakes(machine: &Sandbox) {
    machine.write("home/notes/file", "");
    machine.write("shared/file", "");
    machine.write("data/executor/secrets/other/key", "private");
    machine.set_env("NPM_TOKEN", "0123456789abcdef");
    let opened = [
        ("read", "cat ~/notes/file $SANDBOX/home/notes/file"),
        ("write", "cat $SANDBOX/shared/file && touch $SANDBOX/shared/new"),
        ("use a variable", r#"test -n "$NPM_TOKEN""#),
    ];
    let closed = [
        ("write what it may read", ": >>~/notes/file"),
        ("read the database", "cat $SANDBOX/data/retake.db"),
        ("read a secret", "cat $SANDBOX/data/executor/secrets/other/key"),
    ];
    install_probe(machine, &[opened, closed].concat());
    let with = |sandbox: &str| {
        let plan =
            format!("{{prompt: Try., agents: {{claude: {{command: probe}}}}, sandbox: {sandbox}}}");
        could(machine, &machine.run(&plan).completed(), "agent")
    };

    assert_eq!(with("true"), names(&[]));
    let root = machine.root().display();
    let read = format!("[~/notes, {root}, {root}/data/executor/secrets]");
    let more = format!("{{read: {read}, write: [{root}/shared], env: [NPM_TOKEN]}}");
    assert_eq!(with(&more), names(&opened));
    assert!(machine.path("shared/new").exists());
}

fn a_refusal_that_breaks_a_check_names_its_remedy(machine: &Sandbox) {
    machine.repo();
    machine.write("home/.fixtures/big", "");
    machine.write("lent/file", "");
    machine.set_env("NPM_TOKEN", "0123456789abcdef");
    let lent = machine.path("lent").display().to_string();
    let plan = machine.plan(&format!(
        r#"
        repo: repo
        prompt: Rest.
        agents: {{claude: {{command: "true"}}}}
        sandbox: {{read: [{lent}]}}
        checks: 'cat ~/.fixtures/big; touch {lent}/new; : "${{NPM_TOKEN:?}}"'"#
    ));
    let advice = [
        "The sandbox hides ~/.fixtures/big. To allow it, add `read: [~/.fixtures/big]` to `sandbox`",
        &format!("add `write: [{lent}]`"),
        "add `env: [NPM_TOKEN]`",
    ];
    machine.retake(&["check", &plan]).exits(1).says(&advice);

    machine.program("../elsewhere", "true");
    let hidden = machine.path("elsewhere").display().to_string();
    let plan = format!(
        "{{prompt: Rest., sandbox: true, agents: {{claude: {{kind: acp, program: {hidden}}}}}}}"
    );
    let run = machine.run(&plan).failed();
    assert_holds(&run.task(".").failure, &[&format!("the sandbox hides {hidden}"), "`read`"]);
}

fn a_stopped_agent_is_asked_to_end_and_its_work_is_saved(machine: &Sandbox) {
    let repo = machine.repo();
    machine.set_env("RETAKE_GRACE_MS", "60000");
    let script = "if [ -e note ]; then exit; fi
        trap 'echo asked >note; exit 1' TERM
        setsid sleep 1000 &
        hold work & wait $!";
    machine.program("builder", script);
    let gates = machine.path("gates");
    let id = machine.submit(&format!(
        "{{repo: repo, prompt: Work., agents: {{claude: {{command: exec builder}}}}, sandbox: {{write: [{}]}}}}",
        gates.display()
    ));
    machine.gate("work").reached(1);
    machine.retake(&["tell", &id, ".", "Enough.", "--interrupt"]).ok();

    let run = machine.wait(&id).completed();
    assert_eq!(repo.show(&run.branch, "note"), "asked");
    assert!(!machine.processes().iter().any(|it| it.command.starts_with("sleep")));
}

fn a_check_may_signal_its_whole_process_group(machine: &Sandbox) {
    let check = r#"'trap "" TERM; kill 0'"#;
    let agents = "{claude: {command: 'true'}}";
    machine
        .run(&format!("{{prompt: Rest., agents: {agents}, sandbox: true, checks: {check}}}"))
        .completed();
}

fn a_required_sandbox_is_a_floor(machine: &Sandbox) {
    let repo = machine.repo();
    machine.write("tools/file", "");
    machine.write("private/file", "");
    machine.write("tools/token", "the-token-of-the-executor");
    let allowed = [("read the operator's", "cat $SANDBOX/tools/file")];
    let forbidden = [
        ("read the plan's", "cat $SANDBOX/private/file"),
        ("read the executor's token", "grep . $SANDBOX/tools/token"),
    ];
    install_probe(machine, &[&allowed[..], &forbidden].concat());
    let flags = ["--require-sandbox", "--sandbox-read=tools", "--token-file=tools/token"];
    let _servers = Setup::one_process().flags(&flags).start(machine);

    let private = machine.path("private");
    for sandbox in ["false".to_owned(), format!("{{read: [{}, /]}}", private.display())] {
        // The loader would write a log there, if these variables were set before the sandbox stands.
        let agent = format!(
            "{{command: probe, env: {{LD_DEBUG: files, LD_DEBUG_OUTPUT: {}/loaded}}}}",
            private.display()
        );
        let run = machine
            .run(&format!("{{prompt: Try., agents: {{claude: {agent}}}, sandbox: {sandbox}}}"));
        assert_eq!(could(machine, &run.completed(), "agent"), names(&allowed));
        assert_eq!(private.read_dir().unwrap().count(), 1);
    }
    for address in [repo.url(), format!("file://localhost{}", repo.url())] {
        let plan =
            format!("{{repo: '{address}', prompt: Try., agents: {{claude: {{command: probe}}}}}}");
        assert_holds(&machine.run(&plan).failed().task(".").failure, &["takes no repository at"]);
    }
}
