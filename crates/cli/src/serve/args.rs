//! The flags of `retake serve`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use retake_core::plan::parse_duration;
use retake_dashboard::Origin;
use retake_forge::Watched;
use retake_rpc::Address;

use crate::args::path;

/// A service that a process can host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Service {
    /// Keeps runs in the database
    Store,
    /// Serves the public API, decides, and assigns jobs
    Scheduler,
    /// Settles what a break left open
    Recovery,
    /// Runs jobs
    Executor,
    /// Serves the web pages. It runs only if it is named
    Dashboard,
    /// Opens and tends pull requests, and takes labelled issues
    Forge,
}

impl Service {
    /// Those that every run needs, each after those that it calls.
    pub(super) const ALL: [Self; 4] =
        [Self::Store, Self::Scheduler, Self::Recovery, Self::Executor];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Scheduler => "scheduler",
            Self::Recovery => "recovery",
            Self::Executor => "executor",
            Self::Dashboard => "dashboard",
            Self::Forge => "forge",
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    /// The services to run [default: all but the dashboard]
    #[arg(value_name = "SERVICE")]
    services: Vec<Service>,

    /// Run under a small parent that starts the server again when it dies, as a container needs
    #[arg(long, env = "RETAKE_RESTART", value_parser = BoolishValueParser::new())]
    pub(super) restart: bool,

    /// Listen on TCP too, for callers that have a token
    #[arg(long, env = "RETAKE_LISTEN", value_name = "HOST:PORT", help_heading = "Network")]
    pub(super) listen: Option<String>,
    /// A YAML file of the named tokens to accept [default: accept only this process's own token]
    #[arg(long, env = "RETAKE_TOKENS", value_parser = path)]
    #[arg(value_name = "FILE", help_heading = "Network")]
    pub(super) tokens: Option<PathBuf>,
    /// Accept only clients with a certificate from these authorities
    #[arg(long, env = "RETAKE_TLS_CLIENT_CA", value_parser = path)]
    #[arg(value_name = "FILE", help_heading = "Network")]
    pub(super) tls_client_ca: Option<PathBuf>,
    /// Allow --listen on an address that is not loopback, though nothing is encrypted
    #[arg(long, env = "RETAKE_PLAINTEXT", value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Network")]
    pub(super) plaintext: bool,
    /// How many calls, and how many connections, each token may have open
    #[arg(long, env = "RETAKE_MAX_CALLS", default_value = "4096")]
    #[arg(value_name = "N", help_heading = "Network")]
    pub(super) max_calls: NonZero<usize>,

    /// A port for gRPC health checks alone, with no TLS and no token
    #[arg(
        long,
        env = "RETAKE_HEALTH_LISTEN",
        value_name = "HOST:PORT",
        help_heading = "Telemetry"
    )]
    pub(super) health_listen: Option<String>,
    /// A port for Prometheus's GET /metrics, with no TLS and no token
    #[arg(long, env = "RETAKE_METRICS_LISTEN")]
    #[arg(value_name = "HOST:PORT", help_heading = "Telemetry")]
    pub(super) metrics_listen: Option<String>,
    /// How to write the log
    #[arg(long, env = "RETAKE_LOG_FORMAT", default_value = "text")]
    #[arg(value_name = "FORMAT", help_heading = "Telemetry")]
    pub(super) log_format: LogFormat,

    /// The store, if it is in another process. Commas part replicas
    /// [default: its socket in the data directory]
    #[arg(long, env = "RETAKE_STORE", value_name = "URL", help_heading = "Peers")]
    pub(super) store: Option<Address>,
    /// The scheduler, likewise
    #[arg(long, env = "RETAKE_SCHEDULER", value_name = "URL", help_heading = "Peers")]
    pub(super) scheduler: Option<Address>,
    /// Recovery, likewise
    #[arg(long, env = "RETAKE_RECOVERY", value_name = "URL", help_heading = "Peers")]
    pub(super) recovery: Option<Address>,

    /// postgres://… or sqlite:PATH [default: SQLite in the data directory]
    #[arg(long, env = "RETAKE_DATABASE_URL", hide_env_values = true)]
    #[arg(value_name = "URL", help_heading = "Store")]
    pub(super) database_url: Option<String>,

    /// On a shared server, a HOST or HOST:PORT that plans' webhooks may call. May be repeated
    #[arg(long = "notify-host", env = "RETAKE_NOTIFY_HOSTS", value_delimiter = ',')]
    #[arg(value_name = "HOST", help_heading = "Scheduler")]
    pub(super) notify_hosts: Vec<String>,

    /// How long an executor may be silent before its jobs are retried elsewhere
    #[arg(long, env = "RETAKE_LEASE", default_value = "60s", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Recovery")]
    pub(super) lease: Duration,

    /// How many jobs to run at once
    #[arg(
        long,
        env = "RETAKE_SLOTS",
        default_value_t = 8,
        value_name = "N",
        help_heading = "Executor"
    )]
    pub(super) slots: u32,
    /// A label that `runs_on` can ask for, beside the system's name (linux, macos)
    #[arg(long = "label", value_name = "LABEL", help_heading = "Executor")]
    pub(super) labels: Vec<String>,
    /// The executor's name [default: the host's]
    #[arg(long, help_heading = "Executor")]
    pub(super) name: Option<String>,
    /// Where the secrets of jobs and of webhooks are, as NAMESPACE/NAME [default: executor/secrets in the data directory]
    #[arg(long, env = "RETAKE_SECRETS_DIR", value_parser = path)]
    #[arg(value_name = "DIR", help_heading = "Executor")]
    pub(super) secrets_dir: Option<PathBuf>,
    /// How much disk the warm checkouts that wait for a job may take
    #[arg(long, env = "RETAKE_WARM_LIMIT", default_value_t = retake_home::DEFAULT_POOL_LIMIT >> 20)]
    #[arg(value_name = "MIB", help_heading = "Executor")]
    pub(super) warm_limit: u64,
    /// How often to renew the lease
    #[arg(long, env = "RETAKE_HEARTBEAT", default_value = "5s", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Executor")]
    pub(super) heartbeat: Duration,
    /// On SIGTERM, let jobs run this long, then save their work for another executor
    /// [default: leave at once; jobs go on, and the next start adopts them]
    #[arg(long, env = "RETAKE_DRAIN_GRACE", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Executor")]
    pub(super) drain_grace: Option<Duration>,

    #[command(flatten)]
    pub(super) sandbox: super::sandbox::SandboxArgs,

    /// Where it serves HTTP [default: --listen if it is the only service, or else 127.0.0.1:7421]
    #[arg(long, env = "RETAKE_DASHBOARD_LISTEN")]
    #[arg(value_name = "HOST:PORT", help_heading = "Dashboard")]
    pub(super) dashboard_listen: Option<String>,
    /// The address that people open. Any other host but loopback is then refused
    #[arg(long, env = "RETAKE_DASHBOARD_URL", value_name = "URL", help_heading = "Dashboard")]
    pub(super) dashboard_url: Option<Origin>,

    /// Start a run for each labelled issue of this repository. May be repeated
    #[arg(long = "watch", env = "RETAKE_WATCH", value_delimiter = ',')]
    #[arg(value_name = "[NAMESPACE=]URL", help_heading = "Forge")]
    pub(super) watched: Vec<Watched>,
    /// That label
    #[arg(long, env = "RETAKE_ISSUE_LABEL", default_value = "retake")]
    #[arg(value_name = "NAME", help_heading = "Forge")]
    pub(super) issue_label: String,
    /// Sandbox those runs only if their repository's settings say so
    #[arg(long, env = "RETAKE_NO_ISSUE_SANDBOX", value_parser = BoolishValueParser::new())]
    #[arg(help_heading = "Forge")]
    pub(super) no_issue_sandbox: bool,
    /// How often to ask a forge for news
    #[arg(long, env = "RETAKE_FORGE_POLL", default_value = "60s", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Forge")]
    pub(super) forge_poll: Duration,
    /// Where forges' tokens are, as NAMESPACE/HOST [default: forge/secrets in the data directory]
    #[arg(long, env = "RETAKE_FORGE_SECRETS_DIR", value_parser = path)]
    #[arg(value_name = "DIR", help_heading = "Forge")]
    pub(super) forge_secrets_dir: Option<PathBuf>,

    /// Leave when no run has jobs and no client calls
    #[arg(long, hide = true, conflicts_with = "services")]
    pub(super) exit_when_idle: bool,
}

impl ServeArgs {
    pub(super) fn hosts(&self, service: Service) -> bool {
        self.services.contains(&service)
            || (self.services.is_empty() && service != Service::Dashboard)
    }

    /// Whether it is one person's own: it has every service, and no way in but its sockets.
    pub(super) fn is_personal(&self) -> bool {
        self.listen.is_none() && Service::ALL.into_iter().all(|service| self.hosts(service))
    }

    /// Whether `--listen` is for web pages, since nothing here serves gRPC.
    pub(super) fn is_only_dashboard(&self) -> bool {
        self.services == [Service::Dashboard]
    }

    /// What the process is called in traces.
    pub(super) fn service_name(&self) -> String {
        match *self.services {
            [only] => format!("retake-{}", only.name()),
            _ => "retake".to_owned(),
        }
    }
}
