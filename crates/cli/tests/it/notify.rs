//! `notify`: commands and webhooks.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use retake_proto::v1::RunState;
use serde_json::Value;

use crate::harness::{RunExt, Sandbox, Setup, assert_holds, block_on, eventually, eventually_some};

/// A webhook that takes one request whenever the test asks.
struct Hook(TcpListener);

struct Request {
    headers: HashMap<String, String>,
    body: String,
}

impl Hook {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn host(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    fn answer(&self, status: u16) -> Request {
        let (stream, _) = eventually_some("the webhook is called", || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let header =
            |line: String| line.split_once(": ").map(|it| (it.0.to_lowercase(), it.1.to_owned()));
        let headers: HashMap<_, _> = head.filter_map(header).collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        write!(&stream, "HTTP/1.1 {status} So\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        Request { headers, body }
    }
}

#[test]
fn a_webhook_gets_a_signed_notice_until_it_takes_it() {
    let (sandbox, hook) = (Sandbox::new(), Hook::new());
    sandbox.write("data/executor/secrets/default/url", format!("http://{}/T0K3N\n", hook.host()));
    sandbox
        .write("data/executor/secrets/default/key", format!("whsec_{}", STANDARD.encode("sesame")));
    sandbox.agent("builder", "retake report question 'Ping <!channel>?'");
    let plan = "{agent: builder, prompt: Go., notify: {webhook: {secret: url}, secret: key}}";
    let id = sandbox.run(plan).in_state(RunState::Waiting).id;

    let refused = hook.answer(503);
    let run = sandbox.status_when(&id, "the failure shows", |run| !run.notify_error.is_empty());
    assert!(run.notify_error.contains("503") && !run.notify_error.contains("T0K3N"));
    let Request { headers, body } = hook.answer(204);
    assert_eq!((&headers["webhook-id"], &body), (&refused.headers["webhook-id"], &refused.body));
    let signed = format!("{}.{}.{body}", headers["webhook-id"], headers["webhook-timestamp"]);
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"sesame").unwrap().chain_update(signed);
    assert_eq!(
        headers["webhook-signature"],
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    );

    let notice: Value = body.parse().unwrap();
    assert_eq!((&notice["type"], &notice["data"]["run"]), (&"run.person".into(), &(*id).into()));
    assert_holds(notice["data"]["text"].as_str().unwrap(), &["asks: Ping <!channel>?"]);
    assert_holds(notice["text"].as_str().unwrap(), &["Ping &lt;!channel&gt;?"]);
    sandbox.status_when(&id, "the failure is forgotten", |run| run.notify_error.is_empty());
}

#[test]
fn a_notice_whose_arrival_a_crash_kept_from_the_log_comes_again_with_its_id() {
    let sandbox = Sandbox::new();
    let mut servers = Setup::one_process().start(&sandbox);
    servers.get("scheduler").arm("scheduler.after-notice:1");
    sandbox.agent("builder", "hold go");
    let command = r#"echo "$RETAKE_NOTICE $RETAKE_NOTICE_ID" >>"$SANDBOX/told""#;
    let id = sandbox
        .submit(&format!("{{agent: builder, prompt: Go., notify: {{command: '{command}'}}}}"));
    sandbox.gate("go").open();
    servers.get("scheduler").ended();
    servers.start();
    eventually("it comes again", || sandbox.read("told") == format!("end {id}-1\n").repeat(2));
}

#[test]
fn the_users_own_settings_are_told_beside_the_plans_and_an_agents_words_stay_text() {
    let sandbox = Sandbox::new();
    let own = r#"notify: {command: 'echo "$RETAKE_NOTICE_TEXT" >>"$SANDBOX/own"'}"#;
    sandbox.write("home/.config/retake/settings.yaml", own);
    sandbox.agent("builder", "retake report question '$(touch $SANDBOX/ran)?'");
    let plan =
        r#"{agent: builder, prompt: Go., notify: {command: 'cat >>"$SANDBOX/ends"', on: end}}"#;
    sandbox.run(plan).in_state(RunState::Waiting);
    sandbox.retake(&["cancel", "last"]).ok();
    eventually("both are told", || {
        sandbox.read("own").contains("was cancelled") && sandbox.read("ends").ends_with('\n')
    });
    assert_holds(&sandbox.read("own"), &["asks: $(touch $SANDBOX/ran)?"]);
    assert_eq!((sandbox.read("ends").lines().count(), sandbox.path("ran").exists()), (1, false));
}

#[test]
fn a_shared_server_calls_only_listed_hosts_and_runs_no_command() {
    let (sandbox, listed, other) = (Sandbox::new(), Hook::new(), Hook::new());
    let mut servers =
        Setup::four_processes().tcp().flags(&["--notify-host", &listed.host()]).start(&sandbox);
    sandbox.agent("builder", "true");
    let plan = |hook: &Hook| {
        let notify =
            format!("[{{webhook: 'http://{}/'}}, {{command: touch $SANDBOX/ran}}]", hook.host());
        sandbox.plan(&format!("{{agent: builder, prompt: Go., notify: {notify}}}"))
    };
    sandbox.retake(&["submit", &plan(&other)]).exits(2).complains(&["--notify-host"]);
    sandbox.retake(&["run", &plan(&listed)]).ok().complains(&["runs no `notify` command"]);
    assert_holds(&listed.answer(200).body, &["run.end", "has completed"]);

    let text = "{prompt: Go., notify: {command: 'true'}}".to_owned();
    let source = Some(retake_proto::v1::submit_run_request::Source::PlanText(text));
    let request = retake_proto::v1::SubmitRunRequest { source, ..Default::default() };
    let refusal = block_on(servers.api().submit_run(request));
    assert_holds(refusal.unwrap_err().message(), &["a shared server runs no command"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn wait_prints_a_question_while_other_tasks_go_on() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "builder",
        "[ $RETAKE_TASK = b ] && hold go || retake report question 'Which colour?'",
    );
    let id =
        sandbox.submit("{agent: builder, tasks: [{key: a, prompt: Go.}, {key: b, prompt: Go.}]}");
    let waiting = sandbox.spawn(&mut sandbox.command(&["wait", &id]));
    eventually("it says how to answer", || waiting.stdout().contains("retake answer"));
    assert_holds(&waiting.stdout(), &["Which colour?"]);
    sandbox.gate("go").open();
    waiting.finish().exits(3);
}
