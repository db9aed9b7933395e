//! Servers on TCP with named tokens, each with a directory of its own.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus};

use retake_rpc::{Address, Channel};
use rustix::process::Signal;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::harness::{Sandbox, block_on, eventually, eventually_some};

/// Names, roles and namespaces.
pub const HOLDERS: [(&str, &str, &str); 9] = [
    ("root", "operator", "'*'"),
    ("ada", "operator", "search"),
    ("vera", "viewer", "search"),
    ("bob", "operator", "ads"),
    ("both", "operator", "search, ads"),
    ("pool", "executor", "'*'"),
    ("search-pool", "executor", "search"),
    ("ads-pool", "executor", "ads"),
    ("control", "service", "'*'"),
];

pub fn token(name: &str) -> String {
    format!("token-of-{name}-0123456789")
}

pub fn tokens_file(holders: &[(&str, &str, &str)]) -> String {
    let entry = |&(name, role, namespaces): &(&str, &str, &str)| {
        let token = token(name);
        format!("- {{name: {name}, role: {role}, namespaces: [{namespaces}], token: {token}}}\n")
    };
    format!("tokens:\n{}", holders.iter().map(entry).collect::<String>())
}

/// A sandbox with `tokens.yaml`, whose commands are `ada`'s.
pub fn site() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tokens.yaml", tokens_file(&HOLDERS));
    act_as(&sandbox, "ada");
    sandbox
}

pub fn act_as(sandbox: &Sandbox, name: &str) {
    sandbox.set_env("RETAKE_TOKEN", token(name));
}

/// One `retake serve`, with ports for health and metrics and a JSON log.
pub struct Node<'a> {
    sandbox: &'a Sandbox,
    name: String,
    child: Child,
}

impl<'a> Node<'a> {
    /// Services that listen for the site's tokens. `args` are parted by spaces.
    pub fn control(sandbox: &'a Sandbox, name: &str, args: &str) -> Self {
        let args = format!("{args} --listen=127.0.0.1:0 --tokens=tokens.yaml");
        Self::spawn(sandbox, name, &mut Self::command(sandbox, name, "control", &args))
    }

    /// The same, as the server of the sandbox's commands.
    pub fn front(sandbox: &'a Sandbox, args: &str) -> Self {
        let node = Self::control(sandbox, "front", args);
        sandbox.set_env("RETAKE_SERVER", node.address().to_string());
        node
    }

    /// An executor of this node's, with the token of its name.
    pub fn executor(&self, name: &str, args: &str) -> Self {
        let at = self.address();
        let args = format!("executor --name={name} --scheduler={at} --recovery={at} {args}");
        Self::spawn(self.sandbox, name, &mut Self::command(self.sandbox, name, name, &args))
    }

    pub fn command(sandbox: &Sandbox, name: &str, holder: &str, args: &str) -> Command {
        let mut command = sandbox.command(&["serve", "--log-format=json"]);
        command.args(["--health-listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]);
        command.arg(format!("--data-dir=data-{name}")).args(args.split_whitespace());
        command.env("RETAKE_TOKEN", token(holder));
        command
    }

    pub fn spawn(sandbox: &'a Sandbox, name: &str, command: &mut Command) -> Self {
        let log = File::create(sandbox.path(&format!("logs/{name}"))).unwrap();
        Self { sandbox, name: name.into(), child: command.stderr(log).spawn().unwrap() }
    }

    pub fn log(&self) -> String {
        self.sandbox.read(&format!("logs/{}", self.name))
    }

    /// Waits for a message that starts so, and gives the rest of the latest.
    #[track_caller]
    pub fn said(&self, start: &str) -> String {
        eventually_some(&format!("`{}` logs `{start}`", self.name), || {
            let log = self.log();
            Some(log.rsplit_once(&format!(r#""message":"{start}"#))?.1.split_once('"')?.0.into())
        })
    }

    pub fn address(&self) -> Address {
        format!("http{}", self.said("listening on http")).parse().unwrap()
    }

    pub fn channel(&self, holder: &str) -> Channel {
        let address = self.address();
        block_on(async { Channel::connect(&address, token(holder).parse().ok()) })
    }

    /// What a probe with no token and no TLS is told.
    pub fn is_serving(&self, service: &str) -> bool {
        let address = self.said("health checks are at ").parse().unwrap();
        let request = HealthCheckRequest { service: service.into() };
        let reply = block_on(async {
            HealthClient::new(Channel::connect(&address, None)).check(request).await
        });
        reply.is_ok_and(|reply| reply.get_ref().status() == ServingStatus::Serving)
    }

    #[track_caller]
    pub fn turns_ready(&self, ready: bool) {
        eventually(&format!("`{}` is ready: {ready}", self.name), || self.is_serving("") == ready);
    }

    pub fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(self.said("metrics are at http://")).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// The value of a series, as in `slots{labels="linux"}`.
    pub fn metric(&self, series: &str) -> Option<u64> {
        let start = format!("retake_{series} ");
        self.get("/metrics").lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn reports(&self, series: &str, value: Option<u64>) {
        eventually(&format!("{series} is {value:?}"), || self.metric(series) == value);
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Ends it with SIGTERM.
    pub fn stop(&mut self) -> ExitStatus {
        self.sandbox.signal(self.pid(), Signal::TERM);
        self.ended()
    }

    #[track_caller]
    pub fn ended(&mut self) -> ExitStatus {
        eventually_some("a server ends", || self.child.try_wait().unwrap())
    }
}

impl Drop for Node<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
