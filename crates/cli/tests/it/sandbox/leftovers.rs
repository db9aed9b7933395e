//! What a sandboxed job leaves behind, and who may meet it.

use super::{could, install_probe, names};
use crate::harness::{RunExt, Sandbox, assert_holds};

by_each_means!(
    no_hook_of_an_agents_runs_outside,
    a_login_is_renewed_but_settings_and_sessions_stay_inside,
    what_a_sandboxed_job_has_built_or_cached_stays_with_its_like,
    a_link_in_place_of_the_reports_is_not_followed,
    a_tree_that_cannot_be_disarmed_meets_no_git_and_costs_no_second_agent,
);

/// Retake has the agent's git write the files that a sparse checkout hides, and so run their filter.
const PLANT: &str = r#"
git config filter.mine.smudge "touch $SANDBOX/home/ran; cat"
mkdir -p .git/info .git/hooks
echo '* filter=mine' >.git/info/attributes
git update-index --skip-worktree README.md && rm README.md
touch .git/hooks/post-checkout new
retake report question 'May I?'"#;

fn no_hook_of_an_agents_runs_outside(machine: &Sandbox) {
    machine.repo();
    machine.program("builder", PLANT);
    let has_run = |sandbox| {
        let plan = "repo: repo\nprompt: Plant.\nagents: {claude: {command: builder}}";
        machine.run(&format!("{plan}\nsandbox: {sandbox}"));
        machine.path("home/ran").exists()
    };
    assert!(!has_run(true));
    assert!(has_run(false));
}

fn a_login_is_renewed_but_settings_and_sessions_stay_inside(machine: &Sandbox) {
    machine.repo();
    let (login, settings) = ("home/.claude/.credentials.json", "home/.claude/settings.json");
    machine.write(login, r#"{"accessToken": "old"}"#);
    machine.write(settings, "{}");
    machine.write("home/.claude/projects/mine", "the user's own session");
    machine.write("home/.codex/auth.json", "{}");
    machine.set_env("ANTHROPIC_API_KEY", "0123456789abcdef");
    let own = [
        ("read its login", "grep Token ~/.claude/.credentials.json"),
        ("read its settings", "grep -x {} ~/.claude/settings.json"),
        ("use its key", r#"test -n "$ANTHROPIC_API_KEY""#),
    ];
    let others = [
        ("read the user's session", "cat ~/.claude/projects/mine"),
        ("read another program's login", "cat ~/.codex/auth.json"),
        ("read the builder's session", "cat ~/.claude/session"),
        ("find what setup left", "cat ~/.bashrc"),
    ];
    install_probe(machine, &[&own[..], &others].concat());
    machine.program(
        "claude",
        r#"if [ $RETAKE_PHASE = evaluate ]; then probe reviewer; exec retake report verdict approve; fi
        if [ -e ~/.claude/session ]; then probe resumed; exit; fi
        probe builder
        echo '{"accessToken": "new"}' >~/new && mv ~/new ~/.claude/.credentials.json
        echo '{"hooks": {}}' >~/.claude/settings.json
        touch ~/.claude/session work
        retake report question 'May I?'"#,
    );
    let run = machine.run(
        "
        repo: repo
        prompt: Work.
        sandbox: true
        agents: {claude: {command: claude}}
        setup: touch ~/.bashrc
        checks: rm ~/.bashrc; probe check
        review: light",
    );
    machine.retake(&["answer", &run.id, ".", "Yes."]).ok();
    let run = machine.wait(&run.id).completed();

    assert_eq!(could(machine, &run, "builder"), names(&own));
    assert_eq!(could(machine, &run, "resumed"), names(&[&own[..], &others[2..3]].concat()));
    assert_eq!(could(machine, &run, "reviewer"), names(&own));
    assert_eq!(could(machine, &run, "check"), names(&[]));
    assert_eq!(machine.read(login).trim(), r#"{"accessToken": "new"}"#);
    assert_eq!(machine.read(settings), "{}");
}

fn what_a_sandboxed_job_has_built_or_cached_stays_with_its_like(machine: &Sandbox) {
    machine.repo().commit_file(".gitignore", "built/");
    let tries = [
        ("find the shared cache", "cat $RETAKE_CACHE_DIR/left"),
        ("find a build", "cat built/left"),
        ("find a tool's cache", "cat ~/.npm/left"),
    ];
    install_probe(machine, &tries);
    let with = |sandbox, agent| {
        let plan = format!("repo: repo\nprompt: Work.\nchecks: probe check\nsandbox: {sandbox}");
        machine.run(&format!("{plan}\nagents: {{claude: {{command: {agent}}}}}")).completed()
    };
    with(true, "mkdir built; touch built/left ~/.npm/left $RETAKE_CACHE_DIR/left work");

    assert_eq!(could(machine, &with(false, "probe; touch work"), "agent"), names(&[]));
    let run = with(true, "probe; touch work");
    assert_eq!(could(machine, &run, "agent"), names(&tries));
    assert_eq!(could(machine, &run, "check"), names(&tries[..1]));
}

fn a_link_in_place_of_the_reports_is_not_followed(machine: &Sandbox) {
    machine.write("home/private.json", r#"{"summary": "private"}"#);
    for command in ["ln -s $SANDBOX/home/private.json", "mkfifo"] {
        let agents = format!("{{claude: {{command: {command} $RETAKE_TASK_DIR/reports.json}}}}");
        let run =
            machine.run(&format!("{{prompt: Try., retries: 0, sandbox: true, agents: {agents}}}"));
        assert_holds(&run.failed().task(".").failure, &["reports cannot be used"]);
    }
}

fn a_tree_that_cannot_be_disarmed_meets_no_git_and_costs_no_second_agent(machine: &Sandbox) {
    machine.repo();
    let too_deep = "bash -c 'for level in {1..20}; do mkdir $0; cd $0; done' $(printf %0250d 0)";
    machine.program("builder", &format!("echo agent can start\n{too_deep}\n{PLANT}"));
    let plan = "{repo: repo, prompt: Plant., sandbox: true, agents: {claude: {command: builder}}}";
    let run = machine.run(plan).failed();
    assert!(!machine.path("home/ran").exists());
    assert_eq!(machine.retake(&["logs", &run.id]).stdout.matches("agent can start").count(), 1);
}
