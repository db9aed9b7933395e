//! `ui`.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use retake_dashboard::{Access, Config, Dashboard, StartError};

use crate::api::Api;
use crate::context::{Context, person};
use crate::exit::bad_input;
use crate::output;
use crate::view::line::{Line, Tone};

/// Well within the time after which an idle background server leaves.
const GREETING_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Args)]
pub struct UiArgs {
    /// A loopback address [default: 127.0.0.1:7421, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

pub async fn ui(context: &Context, args: UiArgs) -> Result<()> {
    context.refuse_in_a_job()?;
    let api = context.api()?;
    let access = Access::Owner { person: person() };
    let bind = |listen: &str| {
        let config =
            Config { listen: listen.into(), access: access.clone(), plaintext: false, url: None };
        Dashboard::bind(config, api.client())
    };
    let dashboard = match bind(args.listen.as_deref().unwrap_or(Config::USUAL_ADDRESS)).await {
        Err(StartError::Io(..)) if args.listen.is_none() => bind("127.0.0.1:0").await,
        bound => bound,
    };
    let dashboard = dashboard.map_err(bad_input)?;
    api.greet().await?;
    match context.json {
        true => output::json(&serde_json::json!({ "url": dashboard.address() }))?,
        false => output::print([Line::of(Tone::Strong, dashboard.address())])?,
    }
    output::note([Line::of(
        Tone::Faint,
        "Whoever has this address can act as you. Ctrl-C ends it.",
    )]);
    tokio::select! {
        never = dashboard.serve() => match never {},
        never = keep_alive(&api), if api.data_dir().is_some() => match never {},
    }
}

/// Keeps the local server from falling idle, and starts it again if it has gone.
async fn keep_alive(api: &Api) -> Infallible {
    loop {
        tokio::time::sleep(GREETING_INTERVAL).await;
        if let Err(error) = api.greet().await {
            output::warn(error);
        }
    }
}
