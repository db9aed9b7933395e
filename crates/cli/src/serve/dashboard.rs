//! The dashboard as a service.

use anyhow::Result;
use retake_dashboard::{Access, Config, Dashboard};
use retake_rpc::{Address, Channel, Credentials};

use super::args::Service;
use super::{Host, Part, spawn};
use crate::context::person;
use crate::exit::bad_input;
use crate::output;
use crate::view::line::{Line, Tone};

impl Host<'_> {
    pub(super) async fn dashboard(&self) -> Result<Option<Part>> {
        let args = self.args;
        if !args.hosts(Service::Dashboard) {
            return Ok(None);
        }
        let (access, channel) = match &args.scheduler {
            // Here the scheduler asks for no token, so it would take any.
            None | Some(Address::Unix(_)) => {
                (Access::Owner { person: person(), workplace: None }, self.peer(Service::Scheduler))
            }
            Some(address) => {
                let anonymous = Credentials { token: None, ..self.credentials.clone() };
                (Access::Tokens, Channel::connect_with(address, anonymous))
            }
        };
        let has_secret = matches!(access, Access::Owner { .. });
        let shared = args.listen.as_ref().filter(|_| args.is_only_dashboard());
        let listen = args.dashboard_listen.as_ref().or(shared);
        let config = Config {
            listen: listen.map_or(Config::USUAL_ADDRESS, String::as_str).to_owned(),
            access,
            plaintext: args.plaintext,
            url: args.dashboard_url.clone(),
        };
        let dashboard = Dashboard::bind(config, channel).await.map_err(bad_input)?;
        if has_secret {
            output::print([Line::of(Tone::Strong, dashboard.address())])?;
        } else {
            tracing::info!("the dashboard is at {}", dashboard.address());
        }
        Ok(Some(spawn(async move { match dashboard.serve().await {} })))
    }
}
