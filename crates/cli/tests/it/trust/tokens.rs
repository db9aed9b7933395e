//! Files of tokens that change under a running server.

use std::os::unix::fs::symlink;

use retake_proto::v1::{ListRunsRequest, WaitRunRequest, WatchRunRequest};
use tonic::Code;

use super::site::{HOLDERS, Node, site, token, tokens_file};
use crate::harness::{Sandbox, block_on, eventually};

fn code(node: &Node<'_>, holder: &str) -> Code {
    let listed = block_on(node.channel(holder).runs().list_runs(ListRunsRequest::default()));
    listed.map_or_else(|status| status.code(), |_| Code::Ok)
}

/// As Kubernetes updates a volume: the files are links into a link, which is swapped.
pub fn mount(sandbox: &Sandbox, version: &str, files: &[(&str, &str)]) {
    for (name, content) in files {
        sandbox.write(&format!("..{version}/{name}"), content);
    }
    symlink(format!("..{version}"), sandbox.path("..data_tmp")).unwrap();
    std::fs::rename(sandbox.path("..data_tmp"), sandbox.path("..data")).unwrap();
    for (name, _) in files.iter().filter(|(name, _)| !sandbox.path(name).is_symlink()) {
        let _ = std::fs::remove_file(sandbox.path(name));
        symlink(format!("..data/{name}"), sandbox.path(name)).unwrap();
    }
}

#[test]
fn a_swapped_file_takes_effect_ends_the_streams_of_removed_tokens_and_is_ignored_if_broken() {
    let sandbox = site();
    mount(&sandbox, "1", &[("tokens.yaml", &tokens_file(&HOLDERS))]);
    let node = Node::front(&sandbox, "store scheduler recovery");
    sandbox.agent("builder", "true");
    let run_id = sandbox.submit("{agent: builder, prompt: Work.}");
    let mut client = node.channel("vera").runs();
    let request = WatchRunRequest { run_id: run_id.clone(), ..Default::default() };
    let mut watch = block_on(client.watch_run(request)).unwrap().into_inner();
    block_on(watch.message()).unwrap().unwrap();
    assert_eq!(code(&node, "new"), Code::Unauthenticated);

    mount(&sandbox, "2", &[("tokens.yaml", &tokens_file(&[("new", "viewer", "search")]))]);
    let waited = block_on(client.wait_run(WaitRunRequest { run_id })).unwrap_err();
    assert!(matches!(waited.code(), Code::Unavailable | Code::Unauthenticated), "{waited}");
    assert_eq!(block_on(watch.message()).unwrap_err().code(), Code::Unavailable);
    assert_eq!([code(&node, "new"), code(&node, "vera")], [Code::Ok, Code::Unauthenticated]);

    mount(&sandbox, "3", &[("tokens.yaml", &format!("tokens: [{{token {}}}", token("vera")))]);
    eventually("the broken file is noticed", || {
        assert_eq!(code(&node, "new"), Code::Ok);
        node.log().contains("stays in force")
    });
    assert_eq!(node.metric("reload_failures_total"), Some(1));
    assert!(!node.log().contains("token-of"));

    mount(&sandbox, "4", &[("tokens.yaml", &tokens_file(&HOLDERS))]);
    eventually("the mended file holds", || code(&node, "vera") == Code::Ok);
}

#[test]
fn a_service_takes_up_its_own_new_token_and_is_unready_without_one_that_works() {
    let sandbox = site();
    sandbox.write("own.token", token("ada"));
    let store = Node::control(&sandbox, "store", "store");
    let args = format!("scheduler recovery --store={} --token-file=own.token", store.address());
    let scheduler = Node::front(&sandbox, &args);
    scheduler.said("the store is away");
    assert!(!scheduler.is_serving("") && scheduler.is_serving("liveness"));
    let executor = scheduler.executor("pool", "");
    executor.said("the call to the recovery service failed");
    sandbox.write("own.token", token("control"));
    scheduler.turns_ready(true);
    executor.turns_ready(true);
    sandbox.retake(&["list"]).ok();
}
