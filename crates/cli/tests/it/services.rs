//! How servers start, and who may call them.

use std::os::unix::fs::PermissionsExt;

use retake_proto::v1::{GetRunRequest, WaitReason};
use retake_rpc::Channel;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::{RunExt, SERVICES, Sandbox, Setup, TOKEN, block_on, eventually};

fn servers_in(sandbox: &Sandbox) -> usize {
    sandbox.processes().iter().filter(|process| process.command.contains(" serve ")).count()
}

#[test]
fn one_private_server_starts_for_many_clients_and_leaves_when_idle() {
    let sandbox = Sandbox::new();
    sandbox.agent("builder", "hold finish");
    let plan = sandbox.plan("{agent: builder, prompt: Go.}");
    let clients = [(); 4].map(|()| sandbox.spawn(&mut sandbox.command(&["run", "--json", &plan])));
    sandbox.gate("finish").reached(4);
    eventually("one server is left", || servers_in(&sandbox) == 1);
    for private in [sandbox.data_dir(), sandbox.data_dir().join("scheduler.sock")] {
        assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    sandbox.gate("finish").open();
    let runs = clients.map(|client| sandbox.ended(client.finish()).completed());

    eventually("nothing is left", || sandbox.processes().is_empty());
    assert_eq!(sandbox.status(&runs[0].id), runs[0]);
}

#[test]
fn a_client_uses_the_server_in_its_data_directory_and_a_second_server_is_refused() {
    let sandbox = Sandbox::new();
    let _servers = Setup::one_process().start(&sandbox);
    sandbox.set_env("RETAKE_SERVER", "");
    sandbox.retake(&["serve"]).exits(2).complains(&["another server"]);
    sandbox.agent("builder", "true");
    sandbox.run("{agent: builder, prompt: Go.}").completed();
    assert!(!sandbox.data_dir().join("server.log").exists());
}

#[test]
fn a_task_waits_for_an_executor_with_its_label_and_says_so() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    let mut servers = Setup::four_processes().tcp().start(&sandbox);
    sandbox.agent("builder", "ls >$RETAKE_TASK");
    let id = sandbox.submit(
        "
        repo: repo
        agent: builder
        tasks:
          - {key: plain, prompt: Go.}
          - {key: special, prompt: Go., needs: [plain], runs_on: [gpu]}",
    );
    let run = sandbox.status_when(&id, "only the label is missing", |run| {
        run.task("special").waiting.as_ref().is_some_and(|it| it.reason() == WaitReason::Executor)
    });
    assert!(run.task("special").waiting.as_ref().unwrap().detail.contains("gpu"));

    let second = servers.add("second", "executor");
    second.args.push("--label=gpu".into());
    second.start();
    let run = sandbox.wait(&id).completed();
    assert_ne!(run.task("plain").jobs[0].executor_id, run.task("special").jobs[0].executor_id);
    assert_eq!(repo.show(&run.branch, "special"), "README.md\nplain\nspecial");
}

#[test]
fn on_tcp_only_a_client_with_the_token_is_served() {
    let sandbox = Sandbox::new();
    let _servers = Setup::one_process().tcp().start(&sandbox);
    sandbox.agent("builder", r#"env >"$SANDBOX/environment""#);
    let plan = sandbox.plan("{agent: builder, prompt: Go.}");
    for token in ["", "wrong", &TOKEN[1..]] {
        sandbox.set_env("RETAKE_TOKEN", token);
        sandbox.retake(&["run", &plan]).exits(2).complains(&["token", "RETAKE_TOKEN"]);
    }
    assert_eq!(sandbox.starts().len(), 0);

    sandbox.write("token", format!("{TOKEN}\n"));
    sandbox.retake(&["run", &plan, "--token-file=token"]).ok();
    assert!(!sandbox.read("environment").contains(TOKEN));
}

#[test]
fn tcp_is_refused_without_a_token() {
    let sandbox = Sandbox::new();
    sandbox.retake(&["serve", "--listen=127.0.0.1:0"]).exits(2).complains(&["needs a token"]);
}

#[test]
fn every_service_answers_health_checks_and_nothing_else_without_the_token() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::four_processes().tcp().start(&sandbox);
    for service in SERVICES {
        let address = servers.get(service).address();
        let channel = block_on(async { Channel::connect(address, None) });
        eventually(&format!("the {service} is ready"), || {
            let mut client = HealthClient::new(channel.clone());
            let health = block_on(client.check(HealthCheckRequest::default()));
            health.unwrap().get_ref().status() == ServingStatus::Serving
        });
        let refusal = block_on(channel.runs().get_run(GetRunRequest::default())).unwrap_err();
        assert_eq!(refusal.code(), Code::Unauthenticated, "{service}");
    }
}
