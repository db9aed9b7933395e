//! Six processes, which reach each other only through proxies.

use retake_rpc::{Channel, RunClient};
use retake_testkit::Postgres;

use super::proxy::Proxy;
use crate::harness::{Sandbox, Servers, Setup, TOKEN, block_on};

/// Each is named after its service.
pub const PROCESSES: [&str; 6] =
    ["store", "scheduler", "scheduler-2", "recovery", "executor", "executor-2"];
/// The services that are called, each through one proxy.
pub const PROXIES: [&str; 3] = ["store", "scheduler", "recovery"];

pub struct Cluster<'a> {
    pub sandbox: &'a Sandbox,
    pub servers: Servers<'a>,
    pub proxies: [Proxy; 3],
    pub postgres: Option<&'a Postgres>,
}

impl<'a> Cluster<'a> {
    pub fn start(sandbox: &'a Sandbox, postgres: Option<&'a Postgres>) -> Self {
        let mut setup = Setup::four_processes().tcp().flags(&["--slots=3", "--heartbeat=200ms"]);
        if let Some(postgres) = postgres {
            setup = setup.flags(&["--database-url", &postgres.create_database()]);
        }
        let mut servers = setup.start(sandbox);
        servers.add("scheduler-2", "scheduler").start();
        servers.add("executor-2", "executor").start();

        let proxies = PROXIES.map(|service| {
            let replicas = PROCESSES.into_iter().filter(|name| service_of(name) == service);
            let addresses: Vec<_> = replicas.map(|it| servers.get(it).address().clone()).collect();
            Proxy::start(&Vec::from_iter(&addresses))
        });
        for name in PROCESSES {
            let args = &mut servers.get(name).args;
            for (service, proxy) in PROXIES.iter().zip(&proxies) {
                let flag = format!("--{service}=");
                args.retain(|arg| !arg.starts_with(&flag));
                args.push(format!("{flag}{}", proxy.address));
            }
        }
        servers.kill();
        servers.start();
        Self { sandbox, servers, proxies, postgres }
    }

    /// A client of whichever scheduler answers.
    pub fn api(&self) -> RunClient {
        let [_, schedulers, _] = &self.proxies;
        block_on(async { Channel::connect(&schedulers.address, TOKEN.parse().ok()) }).runs()
    }
}

pub fn service_of(process: &str) -> &str {
    process.trim_end_matches("-2")
}
