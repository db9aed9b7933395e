//! `retake serve`: the wiring of services. Those in one process still meet only through their
//! contracts, so one process and four run the same code.

mod args;
mod dashboard;
mod forge;
mod listeners;
mod parent;
mod readiness;
mod sandbox;

use std::fs::File;
use std::time::Duration;

use anyhow::{Result, anyhow};
pub use args::ServeArgs;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, select_all};
use retake_executor::{Config, Executor, Handle};
use retake_forge::Activity;
use retake_home::Home;
use retake_notify::{Courier, Reach};
use retake_proto::v1::store_service_server::StoreServiceServer;
use retake_recovery::Recovery;
use retake_rpc::telemetry::{self, Telemetry};
use retake_rpc::{Address, Channel, Credentials, Listener, MAX_INTERNAL_MESSAGE, Server};
use retake_scheduler::Scheduler;
use retake_store::{Location, Store};
use tokio::signal::unix::{SignalKind, signal};

use self::args::{LogFormat, Service};
use self::listeners::Listeners;
use self::readiness::Needs;
use crate::args::{Globals, given};
use crate::data_dir::DataDir;
use crate::exit::{Exit, bad_input};

/// How long a background server stays after the last call.
const IDLE: Duration = Duration::from_secs(10);
/// How often a server looks at its own readiness and idleness.
const TICK: Duration = Duration::from_secs(1);

type Part = LocalBoxFuture<'static, Result<()>>;

/// Runs the services until a signal, a fatal error, or idleness if that was asked for.
pub async fn serve(globals: &Globals, args: ServeArgs) -> Result<Exit> {
    let format = match args.log_format {
        LogFormat::Text => telemetry::LogFormat::Text,
        LogFormat::Json => telemetry::LogFormat::Json,
    };
    let telemetry = Telemetry::start(format, &args.service_name()).map_err(bad_input)?;
    if args.restart && !parent::is_child() {
        return parent::keep_running().await;
    }
    let served = run(globals, &args).await;
    telemetry.finish().await;
    served.map(|()| Exit::Success)
}

async fn run(globals: &Globals, args: &ServeArgs) -> Result<()> {
    crate::crash::arm_server()?;
    if args.heartbeat.is_zero() || args.lease.is_zero() {
        return Err(bad_input("--heartbeat and --lease must be longer than zero"));
    }
    let data_dir = &globals.data_dir()?;
    crate::in_job::refuse_server(data_dir)?;
    let credentials = Credentials { namespace: None, ..globals.credentials()? };
    // Bound first: of two servers that start together, the loser must have touched nothing.
    let listeners = Listeners::bind(data_dir, globals, &credentials, args).await?;
    let mut host = Host { data_dir, credentials, args, server: Server::default(), claim: None };
    host.server.set_ready(false).await;
    // Probes are answered while the store waits for its migrations.
    let mut parts: Vec<_> = listeners.open.into_iter().map(|it| host.serve(it)).collect();

    let store = host.store().await?;
    let scheduler = host.scheduler().await?;
    let recovery = host.recovery().await;
    let executor = host.executor(globals)?;
    let handle = executor.as_ref().map(Executor::handle);

    parts.push(stop_on_signal(handle.clone().filter(|_| args.drain_grace.is_some()))?);
    for listener in listeners.services {
        tracing::info!("listening on {}", listener.address());
        parts.push(host.serve(listener));
    }
    parts.extend(host.dashboard().await?);
    let (forge, forge_activity) = host.forge(scheduler.as_ref()).await?.unzip();
    parts.extend(forge);
    let is_client = store.is_none() && (scheduler.is_some() || recovery.is_some());
    let remote_store = is_client.then(|| host.peer(Service::Store).store());
    let needs = Needs { store, remote_store, executor: handle.clone() };
    parts.push(needs.report(host.server.clone()).boxed_local());
    if let (true, Some(scheduler), Some(handle)) = (args.exit_when_idle, &scheduler, handle) {
        parts.push(
            until_idle(scheduler.clone(), handle, forge_activity.unwrap_or_default()).boxed_local(),
        );
    }
    parts.extend(scheduler.map(|scheduler| spawn(scheduler.run().map(Ok))));
    parts.extend(recovery.map(|recovery| spawn(recovery.run().map(Ok))));
    if let Some(executor) = executor {
        let running = executor.run(host.peer(Service::Scheduler), host.peer(Service::Recovery));
        parts.push(spawn(running.map(|end| end.map_err(bad_input))));
    }
    let end = select_all(parts).await.0;
    host.server.leave().await;
    end
}

/// Sets up the services of this process, each after those that it calls.
struct Host<'a> {
    data_dir: &'a DataDir,
    credentials: Credentials,
    args: &'a ServeArgs,
    server: Server,
    /// Keeps other stores off its SQLite file.
    claim: Option<File>,
}

impl Host<'_> {
    fn serve(&self, listener: Listener) -> Part {
        let server = self.server.clone();
        spawn(async move { server.serve(listener).await.map_err(|error| anyhow!(error)) })
    }

    fn peer(&self, service: Service) -> Channel {
        if self.args.hosts(service) {
            return self.server.channel();
        }
        let given = match service {
            Service::Store => self.args.store.clone(),
            Service::Scheduler => self.args.scheduler.clone(),
            Service::Recovery => self.args.recovery.clone(),
            Service::Executor | Service::Dashboard | Service::Forge => None,
        };
        let address = given.unwrap_or_else(|| Address::Unix(self.data_dir.socket(service.name())));
        Channel::connect_with(&address, self.credentials.clone())
    }

    async fn store(&mut self) -> Result<Option<Store>> {
        if !self.args.hosts(Service::Store) {
            return Ok(None);
        }
        let location: Location = match &self.args.database_url {
            Some(url) => url.parse().map_err(bad_input)?,
            None => self.data_dir.database().into(),
        };
        self.claim = location.claim().await.map_err(|error| match error {
            retake_store::Error::Invalid(_) => bad_input(error),
            error => error.into(),
        })?;
        let store = Store::open(location).await?;
        let service = StoreServiceServer::new(store.clone());
        self.server.add(service.max_decoding_message_size(MAX_INTERNAL_MESSAGE)).await;
        Ok(Some(store))
    }

    async fn scheduler(&mut self) -> Result<Option<Scheduler>> {
        let args = self.args;
        if !args.hosts(Service::Scheduler) {
            return Ok(None);
        }
        let mut home = Home::new(self.data_dir.executor())?;
        if let Some(dir) = given(&args.secrets_dir) {
            home = home.with_secrets(dir)?;
        }
        let reach = if args.is_personal() {
            Reach::Anywhere
        } else {
            Reach::Hosts(args.notify_hosts.clone())
        };
        let courier = Some(Courier { home, reach });
        let config = retake_scheduler::Config { courier, ..Default::default() };
        let scheduler = Scheduler::new(&self.peer(Service::Store), config);
        scheduler.register_metrics();
        scheduler.host(&mut self.server).await;
        Ok(Some(scheduler))
    }

    async fn recovery(&mut self) -> Option<Recovery> {
        let recovery = self.args.hosts(Service::Recovery).then(|| {
            Recovery::new(
                &self.peer(Service::Store),
                &self.peer(Service::Scheduler),
                retake_recovery::Config::with_lease(self.args.lease),
            )
        })?;
        recovery.host(&mut self.server).await;
        Some(recovery)
    }

    fn executor(&self, globals: &Globals) -> Result<Option<Executor>> {
        let args = self.args;
        if !args.hosts(Service::Executor) {
            return Ok(None);
        }
        let config = Config {
            directory: self.data_dir.executor(),
            secrets: given(&args.secrets_dir),
            sandbox: sandbox::terms(globals, args, self.data_dir)?,
            warm_limit: args.warm_limit.saturating_mul(1 << 20),
            name: args.name.clone(),
            slots: args.slots,
            labels: args.labels.iter().cloned().chain([std::env::consts::OS.to_owned()]).collect(),
            heartbeat: args.heartbeat,
            drain_grace: args.drain_grace.unwrap_or_default(),
        };
        Ok(Some(Executor::open(config)?))
    }
}

fn spawn(part: impl Future<Output = Result<()>> + Send + 'static) -> Part {
    tokio::spawn(part).map(|joined| joined?).boxed_local()
}

/// Nothing needs saving on the way out: all that matters is on disk, and supervisors live on. Only an
/// executor whose machine is going too has to drain, and then its return ends the process.
fn stop_on_signal(drains: Option<Handle>) -> Result<Part> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(Box::pin(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => return Ok(()),
                _ = terminate.recv() => match &drains {
                    Some(executor) => executor.drain(),
                    None => return Ok(()),
                },
            }
        }
    }))
}

async fn until_idle(scheduler: Scheduler, executor: Handle, forge: Activity) -> Result<()> {
    loop {
        tokio::time::sleep(TICK).await;
        if executor.is_idle() && scheduler.is_idle(IDLE).await && forge.is_idle() {
            tracing::info!("idle, so leaving");
            return Ok(());
        }
    }
}
