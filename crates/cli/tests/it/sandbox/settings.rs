//! Who can turn the sandbox on, and who cannot turn it off.

use crate::harness::{RunExt, Sandbox, assert_holds};

#[test]
fn a_repository_adds_to_the_users_sandbox_and_only_the_user_turns_it_off() {
    let machine = Sandbox::new();
    let repo = machine.repo();
    let shown = |plan: &str, flags: &[&str]| {
        let plan = machine.plan(&format!("{{repo: repo, prompt: Work., {plan}}}"));
        let said = machine.retake(&[&["validate", &plan], flags].concat()).ok().stdout;
        let row = said.lines().find_map(|line| line.trim_start().strip_prefix("Sandbox"));
        row.unwrap_or("unset").trim().to_owned()
    };
    assert_eq!(shown("", &[]), "unset");
    assert_eq!(shown("sandbox: false", &["--sandbox"]), "on");

    machine.write("home/.config/retake/settings.yaml", "sandbox: true");
    repo.write(".retake.yaml", "sandbox: false");
    assert_eq!(shown("", &[]), "on");
    assert_eq!(shown("", &["--no-sandbox"]), "off");

    repo.write(".retake.yaml", "sandbox: {read: [~/sdk], network: [Example.com]}");
    let detailed = "on, reads ~/sdk, reaches only example.com and the model";
    assert_eq!(shown("", &["--sandbox"]), detailed);
    assert_eq!(shown("sandbox: true", &[]), detailed);
    assert_eq!(shown("sandbox: {write: [/srv]}", &["--sandbox"]), "on, writes /srv");

    machine.write("home/.config/retake/settings.yaml", "sandbox: {network: []}");
    repo.write(".retake.yaml", "sandbox: {read: [/srv]}");
    assert_eq!(shown("", &[]), "on, reads /srv, reaches only the model");
}

#[test]
fn a_bad_sandbox_is_refused_with_its_place_and_its_fix() {
    let machine = Sandbox::new();
    for (sandbox, said) in [
        ("strict", "sandbox: expected true, false or a mapping"),
        ("{read: [data]}", "sandbox.read[0]: start it with `/` or `~/`"),
        ("{write: [/a/../b]}", "sandbox.write[0]: write the path without `..`"),
        (
            "{network: ['https://a.example']}",
            "sandbox.network[0]: `https://a.example` is not a host",
        ),
        ("{env: [A=b]}", "sandbox.env[0]: give only a variable's name"),
        ("{netwerk: []}", "network"),
    ] {
        let plan = machine.plan(&format!("{{prompt: Work., sandbox: {sandbox}}}"));
        machine.retake(&["validate", &plan]).exits(2).complains(&[said]);
    }
}

#[test]
fn an_agents_subtasks_cannot_set_it() {
    let machine = Sandbox::new();
    let subtasks = "[{key: a, prompt: Work., sandbox: false}]";
    machine.agent("builder", &format!("echo '{subtasks}' | retake report subtasks -"));
    let run = machine.run("{agent: builder, prompt: Split., retries: 0}").failed();
    assert_holds(&run.task(".").failure, &["sandbox", "you cannot change it"]);
}
