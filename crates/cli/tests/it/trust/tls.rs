//! TLS between clients, executors and services, and the settings that are refused.

use super::certificates::Authority;
use super::site::{Node, site};
use super::tokens::mount;
use crate::harness::{RunExt, Sandbox, eventually};

const SERVES: &str = "--tls-cert=server.crt --tls-key=server.key";

fn lists(sandbox: &Sandbox, ca: &str) -> bool {
    sandbox.retake(&["list", "--tls-ca", ca]).code == Some(0)
}

#[test]
fn a_run_lands_over_mutual_tls_and_a_client_without_the_right_certificate_gets_nowhere() {
    let sandbox = site();
    let authority = Authority::new(&sandbox, "ca");
    authority.issue_to(&sandbox, "server", "127.0.0.1");
    authority.issue_to(&sandbox, "client", "client");
    Authority::new(&sandbox, "other").issue_to(&sandbox, "stranger", "client");
    let mutual = format!("{SERVES} --tls-client-ca=ca.crt --tls-ca=ca.crt");
    let store = Node::control(&sandbox, "store", &format!("store {mutual}"));
    let node =
        Node::front(&sandbox, &format!("scheduler recovery --store={} {mutual}", store.address()));
    let executor =
        node.executor("pool", "--tls-ca=ca.crt --tls-cert=client.crt --tls-key=client.key");
    [&store, &node, &executor].iter().for_each(|node| node.turns_ready(true));

    sandbox.set_env("RETAKE_TLS_CA", "ca.crt");
    sandbox.retake(&["list"]).exits(4);
    sandbox.retake(&["list", "--tls-cert=stranger.crt", "--tls-key=stranger.key"]).exits(4);
    sandbox.set_env("RETAKE_TLS_CERT", "client.crt");
    sandbox.set_env("RETAKE_TLS_KEY", "client.key");
    sandbox.agent("builder", "true");
    sandbox.run("{agent: builder, prompt: Work.}").completed();
    sandbox.set_env("RETAKE_TOKEN", "");
    sandbox.retake(&["list"]).exits(2).complains(&["the token is missing"]);
}

#[test]
fn a_server_that_shows_an_authoritys_certificate_is_told_what_it_needs() {
    let sandbox = site();
    Authority::new(&sandbox, "server");
    let _node = Node::front(&sandbox, &format!("store scheduler {SERVES}"));
    sandbox.retake(&["list", "--tls-ca=server.crt"]).exits(4).complains(&["CA:FALSE"]);
}

#[test]
fn a_client_checks_the_authority_and_the_name_and_follows_a_swapped_certificate() {
    let sandbox = site();
    let (old, new) = (Authority::new(&sandbox, "old"), Authority::new(&sandbox, "new"));
    let serve = |version, (certificate, key): (String, String)| {
        mount(&sandbox, version, &[("server.crt", &certificate), ("server.key", &key)]);
    };
    serve("1", old.issue("127.0.0.1"));
    let node = Node::front(&sandbox, &format!("store scheduler {SERVES}"));
    assert!(lists(&sandbox, "old.crt"));
    sandbox
        .retake(&["list", "--tls-ca=new.crt"])
        .exits(4)
        .complains(&["UnknownIssuer", "--tls-ca"]);
    let misnamed = node.address().to_string().replace("127.0.0.1", "localhost");
    let refused = sandbox.retake(&["list", "--tls-ca=old.crt", "--server", &misnamed]);
    refused.exits(4).complains(&["not valid for name"]);

    serve("2", (new.issue("127.0.0.1").0, new.issue("127.0.0.1").1));
    eventually("the wrong key is noticed", || {
        assert!(lists(&sandbox, "old.crt"));
        node.log().contains("it is not the key of")
    });
    serve("3", new.issue("127.0.0.1"));
    eventually("the new certificate is served", || lists(&sandbox, "new.crt"));
}

#[test]
fn an_unsafe_configuration_refuses_to_start_and_says_why() {
    let sandbox = site();
    let authority = Authority::new(&sandbox, "ca");
    authority.issue_to(&sandbox, "server", "127.0.0.1");
    authority.issue_to(&sandbox, "other", "127.0.0.1");
    sandbox.write("weak.yaml", "tokens: [{name: a, role: service, token: short}]");
    sandbox.set_env("RETAKE_TOKEN", "");
    let listens = "--listen=127.0.0.1:0 --tokens=tokens.yaml";
    for (flags, why) in [
        ("--listen=127.0.0.1:0".to_owned(), "needs a token"),
        ("--listen=0.0.0.0:0 --tokens=tokens.yaml".into(), "not a loopback address"),
        ("--listen=127.0.0.1:0 --tokens=weak.yaml".into(), "at least 16"),
        ("--listen=127.0.0.1:0 --tokens=absent.yaml".into(), "cannot use absent.yaml"),
        (format!("{listens} --tls-client-ca=ca.crt"), "needs --tls-cert"),
        (format!("{listens} {SERVES} --plaintext"), "contradicts"),
        (format!("{listens} --tls-cert=server.crt"), "go together"),
        (format!("{listens} --tls-cert=server.crt --tls-key=other.key"), "not the key of"),
        (format!("{listens} {SERVES} --tls-client-ca=server.key"), "must hold certificates"),
    ] {
        let args: Vec<_> = ["serve"].into_iter().chain(flags.split(' ')).collect();
        sandbox.retake(&args).exits(2).complains(&[why]);
    }
}
