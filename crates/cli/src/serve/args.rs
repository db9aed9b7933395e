//! The flags of `retake serve`.

use std::path::PathBuf;
use std::time::Duration;

use retake_core::plan::parse_duration;
use retake_rpc::Address;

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
}

impl Service {
    /// Each after those that it calls.
    pub(super) const ALL: [Self; 4] =
        [Self::Store, Self::Scheduler, Self::Recovery, Self::Executor];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Scheduler => "scheduler",
            Self::Recovery => "recovery",
            Self::Executor => "executor",
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    /// The services to run [default: all four]
    #[arg(value_name = "SERVICE")]
    services: Vec<Service>,

    /// Listen on TCP too, for callers that have the token
    #[arg(long, env = "RETAKE_LISTEN", value_name = "HOST:PORT")]
    pub(super) listen: Option<String>,
    /// Allow --listen on an address that is not loopback, though nothing is encrypted
    #[arg(long)]
    pub(super) plaintext: bool,

    /// The store, if it is in another process [default: its socket in the data directory]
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
    /// Where secrets are, as NAMESPACE/NAME [default: executor/secrets in the data directory]
    #[arg(long, env = "RETAKE_SECRETS_DIR", value_name = "DIR", help_heading = "Executor")]
    pub(super) secrets_dir: Option<PathBuf>,
    /// How often to renew the lease
    #[arg(long, env = "RETAKE_HEARTBEAT", default_value = "5s", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Executor")]
    pub(super) heartbeat: Duration,
    /// On SIGTERM, let jobs run this long, then save their work for another executor
    /// [default: leave at once; jobs go on, and the next start adopts them]
    #[arg(long, env = "RETAKE_DRAIN_GRACE", value_parser = parse_duration)]
    #[arg(value_name = "DURATION", help_heading = "Executor")]
    pub(super) drain_grace: Option<Duration>,

    /// Leave when no run has jobs and no client calls
    #[arg(long, hide = true, conflicts_with = "services")]
    pub(super) exit_when_idle: bool,
}

impl ServeArgs {
    pub(super) fn hosts(&self, service: Service) -> bool {
        self.services.is_empty() || self.services.contains(&service)
    }
}
