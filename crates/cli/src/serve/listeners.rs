//! Where a server listens, if that is safe.

use anyhow::Result;
use retake_rpc::{Credentials, Guard, ListenError, Listener, Privacy, ServerTls, Tokens};

use super::args::{ServeArgs, Service};
use crate::args::{Globals, given};
use crate::data_dir::DataDir;
use crate::exit::bad_input;

/// Every socket of a server, bound.
#[derive(Default)]
pub(super) struct Listeners {
    /// One in the data directory for each service, and TCP if asked.
    pub(super) services: Vec<Listener>,
    /// For health checks and metrics.
    pub(super) open: Vec<Listener>,
}

impl Listeners {
    pub(super) async fn bind(
        data_dir: &DataDir,
        globals: &Globals,
        credentials: &Credentials,
        args: &ServeArgs,
    ) -> Result<Self> {
        let mut all = Self::default();
        if let Some(address) = args.listen.as_ref().filter(|_| !args.is_only_dashboard()) {
            let guard = Guard {
                tokens: tokens(credentials, args)?,
                privacy: privacy(globals, args)?,
                max_calls: args.max_calls.get(),
            };
            all.services.push(Listener::tcp(address, guard).await.map_err(bad_input)?);
        }
        for service in Service::ALL.into_iter().filter(|&service| args.hosts(service)) {
            match Listener::unix(&data_dir.socket(service.name())).await {
                // Replicas that each have a port may share a directory.
                Err(ListenError::InUse(_)) if args.listen.is_some() => {}
                bound => all.services.push(bound.map_err(bad_input)?),
            }
        }
        if let Some(address) = &args.health_listen {
            all.add_open("health checks", Listener::health(address).await)?;
        }
        if let Some(address) = &args.metrics_listen {
            all.add_open("metrics", Listener::metrics(address).await)?;
        }
        Ok(all)
    }

    fn add_open(&mut self, what: &str, bound: Result<Listener, ListenError>) -> Result<()> {
        let listener = bound.map_err(bad_input)?;
        tracing::info!("{what} are at {}", listener.address());
        self.open.push(listener);
        Ok(())
    }
}

fn tokens(credentials: &Credentials, args: &ServeArgs) -> Result<Tokens> {
    match (given(&args.tokens), &credentials.token) {
        (Some(file), _) => Tokens::load(file).map_err(bad_input),
        (None, Some(token)) => Ok(Tokens::single(token.clone())),
        (None, None) => Err(bad_input(
            "listening on TCP needs a token, because whoever may submit a plan may run commands: \
             set RETAKE_TOKEN, or pass --token-file or --tokens",
        )),
    }
}

fn privacy(globals: &Globals, args: &ServeArgs) -> Result<Privacy> {
    match (globals.identity()?, given(&args.tls_client_ca), args.plaintext) {
        (Some(_), _, true) => Err(bad_input("--plaintext contradicts --tls-cert: give only one")),
        (Some(identity), client_ca, false) => {
            ServerTls::load(identity, client_ca).map(Privacy::Tls).map_err(bad_input)
        }
        (None, Some(_), _) => Err(bad_input(
            "without TLS, no client's certificate would be checked: \
             --tls-client-ca needs --tls-cert and --tls-key",
        )),
        (None, None, true) => Ok(Privacy::Plaintext),
        (None, None, false) => Ok(Privacy::Loopback),
    }
}
