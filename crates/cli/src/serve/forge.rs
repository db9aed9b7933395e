//! The forge service.

use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use retake_forge::{Activity, Config};
use retake_rpc::Address;
use retake_scheduler::Scheduler;

use super::args::Service;
use super::{Host, Part, spawn};
use crate::args::given;
use crate::exit::bad_input;

const LONGEST_POLL: Duration = Duration::from_secs(24 * 60 * 60);

impl Host<'_> {
    pub(super) async fn forge(&self, own: Option<&Scheduler>) -> Result<Option<(Part, Activity)>> {
        let args = self.args;
        if !args.hosts(Service::Forge) {
            return Ok(None);
        }
        if args.forge_poll.is_zero() || args.forge_poll > LONGEST_POLL {
            return Err(bad_input("--forge-poll must be longer than zero, and at most a day"));
        }
        let mut config = Config {
            poll: args.forge_poll,
            watched: args.watched.clone(),
            label: args.issue_label.clone(),
            sandboxes_issues: !args.no_issue_sandbox,
            ..crate::forge::personal(self.data_dir)?
        };
        config.tokens.secrets = given(&args.forge_secrets_dir).unwrap_or(config.tokens.secrets);
        // Where others may submit runs, one token in the environment would serve them all.
        let is_shared =
            args.listen.is_some() || !matches!(args.scheduler, None | Some(Address::Unix(_)));
        config.tokens.personal.take_if(|_| is_shared);
        let channel = match own {
            Some(scheduler) => scheduler.inner_channel().await,
            None => self.peer(Service::Scheduler),
        };
        for watched in &config.watched {
            tracing::info!("watching {} for the label {}", watched.address, config.label);
        }
        let (service, activity) = retake_forge::Service::new(config, channel.runs());
        Ok(Some((spawn(service.run().map(|end| match end? {})), activity)))
    }
}
