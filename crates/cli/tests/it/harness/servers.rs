//! Servers that a test starts, signals and restarts itself.

use std::fs::OpenOptions;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use retake_rpc::{Address, Channel};
use retake_testkit::Postgres;
use rustix::process::Signal;
use tokio::runtime::Runtime;

use super::{PATIENCE, Sandbox, eventually_some, processes};

/// What servers on TCP accept. Their sandbox's `RETAKE_TOKEN` holds it.
pub const TOKEN: &str = "a-token-for-tests-0123456789";

/// Each after those that it calls.
pub const SERVICES: [&str; 4] = ["store", "scheduler", "recovery", "executor"];

/// The name of the process that hosts all four.
const ALL: &str = "all";

/// Runs a gRPC call, or anything else that is `async`.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).unwrap()
}

/// How the services are laid out. By default they have sockets in one data directory, and SQLite.
#[derive(Clone, Default)]
pub struct Setup {
    apart: bool,
    tcp: bool,
    flags: Vec<String>,
    program: Option<PathBuf>,
}

impl Setup {
    pub fn one_process() -> Self {
        Self::default()
    }

    pub fn four_processes() -> Self {
        Self { apart: true, ..Self::default() }
    }

    /// They meet only on TCP, with a token, and share no directory.
    pub fn tcp(self) -> Self {
        Self { tcp: true, ..self }
    }

    /// A new database on the shared PostgreSQL. `None` if the test has to be skipped.
    pub fn postgres(self) -> Option<Self> {
        Some(self.flags(&["--database-url", &Postgres::shared()?.create_database()]))
    }

    /// More flags of `retake serve`, for every process.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// Another `retake` than the sandbox's.
    pub fn program(self, program: PathBuf) -> Self {
        Self { program: Some(program), ..self }
    }

    /// Starts them, and points the sandbox's commands at them, so that none starts its own.
    #[track_caller]
    pub fn start(self, sandbox: &Sandbox) -> Servers<'_> {
        if self.tcp {
            sandbox.set_env("RETAKE_TOKEN", TOKEN);
        }
        let mut servers = Servers { sandbox, setup: self, all: Vec::new() };
        if servers.setup.apart {
            for service in SERVICES {
                servers.add(service, service).start();
            }
        } else {
            servers.add(ALL, ALL).start();
        }
        sandbox.set_env("RETAKE_SERVER", servers.get("scheduler").address().to_string());
        servers
    }
}

/// The processes of one installation.
pub struct Servers<'a> {
    sandbox: &'a Sandbox,
    setup: Setup,
    all: Vec<Server<'a>>,
}

impl<'a> Servers<'a> {
    /// The process called `name`. That of a service is the service's, or the one that hosts all.
    pub fn get(&mut self, name: &str) -> &mut Server<'a> {
        let named = self.all.iter().position(|server| server.name == name);
        let index = named.or(Some(0).filter(|_| !self.setup.apart)).expect(name);
        &mut self.all[index]
    }

    /// Sets up another process for `service`, which knows its peers. It is not started.
    ///
    /// Its data directory is `data-NAME` on TCP, or if it is named otherwise than its service.
    pub fn add(&mut self, name: &str, service: &str) -> &mut Server<'a> {
        let shares = name == service && (!self.setup.tcp || name == ALL);
        let data_dir =
            self.sandbox.path(&if shares { "data".into() } else { format!("data-{name}") });
        let mut args = vec!["serve".to_owned(), format!("--data-dir={}", data_dir.display())];
        args.extend((service != ALL).then(|| service.to_owned()));
        for peer in &self.all {
            let hosted = SERVICES[..3].iter().filter(|&&it| [it, ALL].contains(&&*peer.name));
            args.extend(hosted.map(|service| format!("--{service}={}", peer.address())));
        }
        let socket = format!("{}.sock", if service == ALL { "scheduler" } else { service });
        let address = match self.setup.tcp {
            true => format!("{}:0", own_loopback_address()).parse().unwrap(),
            false => Address::Unix(data_dir.join(socket)),
        };
        args.extend(self.setup.flags.iter().cloned());
        let (sandbox, name, program) = (self.sandbox, name.to_owned(), self.setup.program.clone());
        self.all.push(Server { sandbox, name, program, args, address, child: None });
        self.all.last_mut().unwrap()
    }

    /// Ends every one with SIGKILL. Supervisors and agents live on.
    pub fn kill(&mut self) {
        self.all.iter_mut().for_each(Server::kill);
    }

    /// Starts every one that is not running.
    #[track_caller]
    pub fn start(&mut self) {
        self.all.iter_mut().for_each(Server::start);
    }

    /// A client of the public API, for use in [`block_on`].
    pub fn api(&mut self) -> retake_rpc::RunClient {
        self.get("scheduler").channel().runs()
    }
}

/// An address that no other test has, so that a port stays free while its server is down.
pub fn own_loopback_address() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let [_, _, high, low] = std::process::id().to_be_bytes();
    match NEXT.fetch_add(1, Ordering::Relaxed) % 250 + 2 {
        last if cfg!(target_os = "linux") => format!("127.{high}.{low}.{last}"),
        _ => "127.0.0.1".into(),
    }
}

/// One `retake serve`. It keeps its address and its log across restarts.
pub struct Server<'a> {
    sandbox: &'a Sandbox,
    name: String,
    /// Its program, if not the sandbox's.
    pub program: Option<PathBuf>,
    /// Its arguments, which a test may change before a start.
    pub args: Vec<String>,
    address: Address,
    child: Option<Child>,
}

impl Server<'_> {
    /// Starts it unless it runs, and waits until it listens.
    #[track_caller]
    pub fn start(&mut self) {
        assert!(self.start_with(&[]), "`{}` ended as it started", self.name);
    }

    /// The same, with more variables for this one start. Says whether it lived to listen.
    #[track_caller]
    pub fn start_with(&mut self, variables: &[(&str, &str)]) -> bool {
        if self.is_running() {
            return true;
        }
        let earlier = self.log().len();
        let file = self.sandbox.path(&format!("logs/{}", self.name));
        let log = OpenOptions::new().create(true).append(true).open(file).unwrap();
        let other = self.program.as_ref().map(|program| self.sandbox.command_of(program));
        let mut command = other.unwrap_or_else(|| self.sandbox.command(&[]));
        command.args(&self.args).envs(variables.iter().copied());
        if let Address::Tcp(authority) = &self.address {
            command.args(["--listen", authority.as_str()]);
        }
        self.child = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        eventually_some("a server listens", || {
            let running = self.is_running();
            let log = self.log();
            // The forge service alone listens nowhere.
            if log[earlier..].contains("watching ") && matches!(self.address, Address::Unix(_)) {
                return Some(true);
            }
            let said =
                log[earlier..].split_once("listening on ").and_then(|it| it.1.split_once('\n'));
            if let (Some((bound, _)), Address::Tcp(_)) = (said, &self.address) {
                self.address = bound.parse().unwrap();
            }
            (said.is_some() || !running).then_some(said.is_some())
        })
    }

    /// Gives a flag a new value from its next start.
    pub fn set_flag(&mut self, flag: &str, value: &str) {
        self.args.retain(|arg| !arg.starts_with(&format!("{flag}=")));
        self.args.push(format!("{flag}={value}"));
    }

    pub fn is_running(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none())
    }

    /// Sends a signal if it runs, and does not wait.
    pub fn signal(&mut self, signal: Signal) {
        if let (true, Some(child)) = (self.is_running(), &self.child) {
            processes::send(child.id(), signal);
        }
    }

    /// Waits until it has ended.
    #[track_caller]
    pub fn ended(&mut self) -> ExitStatus {
        let child = self.child.as_mut().unwrap();
        eventually_some("a server ends", || child.try_wait().unwrap())
    }

    /// Ends it with SIGTERM.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.ended()
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    /// Kills it and starts it again.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// All that it has printed, in every life.
    pub fn log(&self) -> String {
        self.sandbox.read(&format!("logs/{}", self.name))
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) {
        let what = format!("`{}` logs `{text}`", self.name);
        eventually_some(&what, || self.log().contains(text).then_some(()));
    }

    /// Restarts it so that it, or a supervisor of its, kills itself at a crash point: `NAME:N`.
    #[track_caller]
    pub fn arm(&mut self, point: &str) {
        self.kill();
        self.start_with(&[("RETAKE_CRASH_AT", point)]);
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// A way to it with the token, for use in [`block_on`].
    pub fn channel(&self) -> Channel {
        block_on(async { Channel::connect(&self.address, TOKEN.parse().ok()) })
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}
