//! A list of hosts. Each stands on an address of the loopback that only this test has.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use retake_proto::v1::WaitCause;

use super::{could, install_probe, names, on_a_machine, refusals};
use crate::harness::{Means, RunExt, Setup, assert_holds, own_loopback_address};

/// Answers every request as a git server with no refs.
fn server(host: &str) -> SocketAddr {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").ok();
        }
    });
    address
}

#[test]
fn a_job_reaches_only_the_listed_hosts_and_its_agent_also_its_model() {
    on_a_machine(Means::Bubblewrap, |machine| {
        let [listed, model, other] = [(); 3].map(|()| server(&own_loopback_address()));
        let [shared, local] = [(); 2].map(|()| server("127.0.0.1"));
        let get = |address| format!("git ls-remote http://{address}/repo");
        // Git asks its proxy for a tunnel only for HTTPS, and these servers have no certificate.
        let tunnel = |address| {
            let proxy = "${HTTPS_PROXY##*:}";
            let ask = format!(r"printf 'CONNECT {address} HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n'");
            format!(
                r#"bash -c "exec 3<>/dev/tcp/127.0.0.1/{proxy}; {ask} >&3; grep Length:.0 <&3""#
            )
        };
        let direct = format!("bash -c ': </dev/tcp/{}/{}'", listed.ip(), listed.port());
        let tries = [
            ("reach the model", get(model)),
            ("reach a listed host", get(listed)),
            ("reach a listed port of the loopback", get(shared)),
            ("tunnel to a listed host", tunnel(listed)),
            ("tunnel to another host", tunnel(other)),
            ("reach another host", get(other)),
            ("reach another port of the loopback", get(local)),
            ("pass the proxy by", direct),
        ];
        let tries: Vec<_> = tries.iter().map(|(name, command)| (*name, command.as_str())).collect();
        install_probe(machine, &tries);
        let with = |sandbox: &str| {
            let agent = format!("{{command: probe, env: {{MODEL_BASE_URL: 'http://{model}/v1'}}}}");
            let plan = format!("prompt: Try.\nchecks: probe check\nagents: {{claude: {agent}}}");
            machine.run(&format!("{plan}\nsandbox: {sandbox}")).completed()
        };

        let without_tunnels = names(&[&tries[..3], &tries[5..]].concat());
        assert_eq!(could(machine, &with("false"), "agent"), without_tunnels);

        let run = with(&format!("{{network: ['{listed}', 'localhost:{}']}}", shared.port()));
        assert_eq!(could(machine, &run, "agent"), names(&tries[..4]));
        assert_eq!(could(machine, &run, "check"), names(&tries[1..4]));
        let advice =
            format!("refused a connection to {other}. To allow it, add `network: [{other}]`");
        assert_holds(&refusals(&run), &[&advice]);
        machine.retake(&["logs", &run.id]).ok().says(&[&advice]);

        assert_eq!(could(machine, &with("{network: []}"), "agent"), names(&tries[..1]));
    });
}

#[test]
fn jobs_with_a_list_of_hosts_may_all_listen_on_one_port() {
    on_a_machine(Means::Bubblewrap, |machine| {
        let repo = machine.repo();
        let port = server("127.0.0.1").port();
        machine.program(
            "builder",
            &format!(
                "echo $RETAKE_TASK >$RETAKE_TASK; git add .; git commit -qm Mine
                git daemon --listen=127.0.0.1 --port={port} --export-all --base-path=. &
                until git ls-remote git://127.0.0.1:{port}/ >/dev/null 2>&1; do kill -0 $!; done
                hold both
                git ls-remote git://127.0.0.1:{port}/ HEAD | grep $(git rev-parse HEAD)"
            ),
        );
        let id = machine.submit(&format!(
            "
            repo: repo
            agents: {{claude: {{command: builder}}}}
            retries: 0
            sandbox: {{network: [], write: [{}]}}
            tasks: [{{key: a, prompt: Serve.}}, {{key: b, prompt: Serve.}}]",
            machine.path("gates").display()
        ));
        machine.gate("both").reached(2).open();
        assert_eq!(repo.files(&machine.wait(&id).completed().branch), ["README.md", "a", "b"]);
    });
}

#[test]
fn a_list_of_hosts_waits_for_an_executor_that_can_enforce_it() {
    on_a_machine(Means::Landlock, |machine| {
        let plan = "{prompt: Rest., agents: {claude: {command: 'true'}}, sandbox: {network: []}}";
        let lacks = "`network` needs bubblewrap, and `bwrap` is not on PATH";
        machine.retake(&["run", &machine.plan(plan)]).exits(2).complains(&[lacks]);

        let mut servers = Setup::four_processes().start(machine);
        let id = machine.submit(plan);
        let run = machine.status_when(&id, "it says what it waits for", |run| {
            run.task(".").waiting.as_ref().is_some_and(|it| it.cause() == WaitCause::Sandbox)
        });
        assert_holds(&run.task(".").waiting.as_ref().unwrap().detail, &[lacks]);
        assert!(run.task(".").jobs.is_empty());

        if machine.enforce_by(Means::Bubblewrap) {
            servers.add("able", "executor").start();
            machine.wait(&id).completed();
        }
    });
}
