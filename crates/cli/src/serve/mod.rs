//! `retake serve`: the wiring of services. Those in one process still meet only through their
//! contracts, so one process and four run the same code.

mod args;
mod crash;

use std::time::Duration;

use anyhow::{Result, anyhow};
pub use args::ServeArgs;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, select_all};
use retake_executor::{Config, Executor, Handle};
use retake_proto::v1::store_service_server::StoreServiceServer;
use retake_recovery::Recovery;
use retake_rpc::{Address, Channel, ListenError, Listener, MAX_INTERNAL_MESSAGE, Server, Token};
use retake_scheduler::Scheduler;
use retake_store::{Location, Store};
use tokio::signal::unix::{SignalKind, signal};

use self::args::Service;
use crate::data_dir::DataDir;
use crate::exit::bad_input;

/// How long a background server stays after the last call.
const IDLE: Duration = Duration::from_secs(10);
/// How often a server looks at its own health and idleness.
const TICK: Duration = Duration::from_secs(1);

/// Runs the services until a signal, a fatal error, or idleness if that was asked for.
pub async fn serve(data_dir: &DataDir, token: Option<Token>, args: ServeArgs) -> Result<()> {
    retake_rpc::logging::init();
    crash::arm()?;
    if args.heartbeat.is_zero() || args.lease.is_zero() {
        return Err(bad_input("--heartbeat and --lease must be longer than zero"));
    }
    // Bound first: of two servers that start together, the loser must have touched nothing.
    let listeners = listen(data_dir, token.clone(), &args).await.map_err(bad_input)?;
    let mut host = Host { data_dir, token, args: &args, server: Server::default() };
    let store = host.store().await?;
    let scheduler = host.scheduler().await;
    let recovery = host.recovery().await;
    let executor = host.executor()?;
    let handle = executor.as_ref().map(Executor::handle);

    let mut parts: Vec<LocalBoxFuture<'_, Result<()>>> = Vec::new();
    parts.push(stop_on_signal(handle.clone().filter(|_| args.drain_grace.is_some())).boxed_local());
    for listener in listeners {
        tracing::info!("listening on {}", listener.address());
        parts
            .push(host.server.serve(listener).map(|end| end.map_err(|e| anyhow!(e))).boxed_local());
    }
    if let Some(store) = store {
        parts.push(report_health(&host.server, store).boxed_local());
    }
    if let (true, Some(scheduler), Some(handle)) = (args.exit_when_idle, &scheduler, handle) {
        parts.push(until_idle(scheduler.clone(), handle).boxed_local());
    }
    parts.extend(scheduler.map(|scheduler| spawn(scheduler.run().map(Ok))));
    parts.extend(recovery.map(|recovery| spawn(recovery.run().map(Ok))));
    if let Some(executor) = executor {
        let running = executor.run(host.peer(Service::Scheduler), host.peer(Service::Recovery));
        parts.push(spawn(running.map(|end| end.map_err(bad_input))));
    }
    select_all(parts).await.0
}

/// A socket in the data directory for each service, and TCP if asked.
async fn listen(
    data_dir: &DataDir,
    token: Option<Token>,
    args: &ServeArgs,
) -> Result<Vec<Listener>, ListenError> {
    let mut listeners = Vec::new();
    if let Some(address) = &args.listen {
        listeners.push(Listener::tcp(address, token, args.plaintext).await?);
    }
    for service in Service::ALL.into_iter().filter(|&service| args.hosts(service)) {
        match Listener::unix(&data_dir.socket(service.name())).await {
            // Replicas that each have a port may share a directory.
            Err(ListenError::InUse(_)) if args.listen.is_some() => {}
            bound => listeners.push(bound?),
        }
    }
    Ok(listeners)
}

/// Sets up the services of this process, each after those that it calls.
struct Host<'a> {
    data_dir: &'a DataDir,
    token: Option<Token>,
    args: &'a ServeArgs,
    server: Server,
}

impl Host<'_> {
    fn peer(&self, service: Service) -> Channel {
        if self.args.hosts(service) {
            return self.server.channel();
        }
        let given = match service {
            Service::Store => self.args.store.clone(),
            Service::Scheduler => self.args.scheduler.clone(),
            Service::Recovery => self.args.recovery.clone(),
            Service::Executor => None,
        };
        let address = given.unwrap_or_else(|| Address::Unix(self.data_dir.socket(service.name())));
        Channel::connect(&address, self.token.clone())
    }

    async fn store(&mut self) -> Result<Option<Store>> {
        if !self.args.hosts(Service::Store) {
            return Ok(None);
        }
        let location: Location = match &self.args.database_url {
            Some(url) => url.parse().map_err(bad_input)?,
            None => self.data_dir.database().into(),
        };
        let store = Store::open(location).await?;
        let service = StoreServiceServer::new(store.clone());
        self.server.add(service.max_decoding_message_size(MAX_INTERNAL_MESSAGE)).await;
        Ok(Some(store))
    }

    async fn scheduler(&mut self) -> Option<Scheduler> {
        let scheduler = self
            .args
            .hosts(Service::Scheduler)
            .then(|| Scheduler::new(&self.peer(Service::Store)))?;
        scheduler.host(&mut self.server).await;
        Some(scheduler)
    }

    async fn recovery(&mut self) -> Option<Recovery> {
        let recovery = self.args.hosts(Service::Recovery).then(|| {
            Recovery::new(
                &self.peer(Service::Store),
                &self.peer(Service::Scheduler),
                self.args.lease,
            )
        })?;
        recovery.host(&mut self.server).await;
        Some(recovery)
    }

    fn executor(&self) -> Result<Option<Executor>> {
        let args = self.args;
        let config = Config {
            directory: self.data_dir.executor(),
            secrets: args.secrets_dir.clone(),
            name: args.name.clone(),
            slots: args.slots,
            labels: args.labels.iter().cloned().chain([std::env::consts::OS.to_owned()]).collect(),
            heartbeat: args.heartbeat,
            drain_grace: args.drain_grace.unwrap_or_default(),
        };
        Ok(args.hosts(Service::Executor).then(|| Executor::open(config)).transpose()?)
    }
}

fn spawn(
    part: impl Future<Output = Result<()>> + Send + 'static,
) -> LocalBoxFuture<'static, Result<()>> {
    tokio::spawn(part).map(|joined| joined?).boxed_local()
}

/// Nothing needs saving on the way out: all that matters is on disk, and supervisors live on. Only an
/// executor whose machine is going too has to drain, and then its return ends the process.
async fn stop_on_signal(drains: Option<Handle>) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    loop {
        tokio::select! {
            _ = interrupt.recv() => return Ok(()),
            _ = terminate.recv() => match &drains {
                Some(executor) => executor.drain(),
                None => return Ok(()),
            },
        }
    }
}

async fn report_health(server: &Server, store: Store) -> Result<()> {
    loop {
        server.set_healthy(store.is_healthy().await).await;
        tokio::time::sleep(TICK).await;
    }
}

async fn until_idle(scheduler: Scheduler, executor: Handle) -> Result<()> {
    loop {
        tokio::time::sleep(TICK).await;
        if executor.is_idle() && scheduler.is_idle(IDLE).await {
            tracing::info!("idle, so leaving");
            return Ok(());
        }
    }
}
