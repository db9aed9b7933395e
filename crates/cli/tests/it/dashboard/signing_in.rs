//! Who gets in, and what they are shown when that changes.

use std::net::{TcpListener, TcpStream};

use retake_proto::v1::{RunState, Task};
use rustix::process::Signal;

use super::{browse, browser, ui, ui_at};
use crate::harness::{
    Client, RunExt, Sandbox, Setup, eventually, eventually_some, own_loopback_address,
};
use crate::trust::certificates::Authority;

const VIEWER: &str = "a-viewers-token;\"0123456789";
const OPERATOR: &str = "an-operators-token-0123456789";
const STRANGER: &str = "another-teams-token-0123456789";

/// It stays free while nothing listens there, since no other test has its host.
fn free_address() -> String {
    let listener = TcpListener::bind((own_loopback_address(), 0)).unwrap();
    listener.local_addr().unwrap().to_string()
}

fn serve_dashboard<'a>(sandbox: &'a Sandbox, flags: &[&str]) -> Client<'a> {
    let dashboard = sandbox.spawn(sandbox.command(&["serve", "dashboard"]).args(flags));
    eventually("the dashboard listens", || dashboard.stderr().contains("the dashboard is at "));
    dashboard
}

#[test]
fn people_sign_in_through_a_proxy_with_tls_and_see_only_what_their_own_tokens_allow() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let tokens = serde_json::json!({"tokens": [
        {"name": "auditor", "role": "viewer", "namespaces": ["*"], "token": VIEWER},
        {"name": "maintainer", "role": "operator", "namespaces": ["*"], "token": OPERATOR},
        {"name": "stranger", "role": "operator", "namespaces": ["other"], "token": STRANGER},
    ]});
    sandbox.write("tokens.yaml", tokens.to_string());
    let mut servers = Setup::one_process().tcp().flags(&["--tokens=tokens.yaml"]).start(&sandbox);
    sandbox.agent("builder", "true");
    sandbox.set_env("RETAKE_TOKEN", OPERATOR);
    let run = sandbox.run("{agent: builder, prompt: Private work., approval: true}");
    let id = run.in_state(RunState::Waiting).id;

    sandbox.set_env("RETAKE_TOKEN", VIEWER);
    sandbox.retake(&["whoami"]).ok().says(&["auditor may look at the runs of every namespace"]);
    let [Task { actions, .. }] = &*sandbox.status(&id).tasks else { panic!() };
    assert!(actions.is_empty());

    // The dashboard has this token too, and must not lend it to anyone.
    sandbox.set_env("RETAKE_TOKEN", OPERATOR);
    let (behind, proxy) = (free_address(), free_address());
    Authority::new(&sandbox, "ca").issue_to(&sandbox, "proxy", proxy.split(':').next().unwrap());
    let (scheduler, url) =
        (servers.get("scheduler").address().to_string(), format!("https://{proxy}"));
    let flags = ["--listen", &behind, "--scheduler", &scheduler, "--dashboard-url", &url];
    let _dashboard = serve_dashboard(&sandbox, &flags);
    let browsing =
        browse(&sandbox, &browser, "tokens", &[&url, &behind, VIEWER, OPERATOR, STRANGER]);

    sandbox.gate("delete").reached(1);
    sandbox.wait(&id).completed();
    sandbox.retake(&["delete", &id]).ok();
    sandbox.gate("delete").open();
    sandbox.gate("kill").reached(1);
    servers.kill();
    sandbox.gate("kill").open();
    browsing.finish().ok();
}

#[test]
fn the_page_says_what_to_do_when_ui_has_stopped_and_then_goes_on_where_it_was() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "retake report question 'Which colour?'");
    sandbox.run("{agent: builder, prompt: Paint.}").in_state(RunState::Waiting);
    let listen = free_address();
    let (first, address) = ui_at(&sandbox, &listen);
    let browsing = browse(&sandbox, &browser, "restart", &[&address]);
    sandbox.gate("stop").reached(1);
    sandbox.signal(first.pid(), Signal::KILL);
    eventually_some("its port is free", || TcpStream::connect(&listen).err());
    sandbox.gate("stop").open();
    sandbox.gate("start").reached(1);
    let (_second, address) = ui_at(&sandbox, &listen);
    sandbox.write("address", address);
    sandbox.gate("start").open();
    browsing.finish().ok();
}

#[test]
fn a_dashboard_that_asks_for_no_token_stays_on_loopback() {
    let sandbox = Sandbox::new();
    for command in [&["ui"][..], &["serve", "dashboard", "--plaintext"]] {
        let refused = sandbox.retake(&[command, &["--listen=0.0.0.0:0"]].concat()).exits(2);
        refused.complains(&["not a loopback address", "--scheduler"]);
    }
}

#[test]
fn ui_starts_the_local_server_again() {
    let sandbox = Sandbox::new();
    let _ui = ui(&sandbox);
    let servers = || {
        let all = sandbox.processes().into_iter();
        all.filter(|it| it.command.contains("--exit-when-idle")).map(|it| it.pid)
    };
    let first = servers().next().unwrap();
    sandbox.signal(first, Signal::KILL);
    eventually("another server runs", || servers().any(|pid| pid != first));
}
