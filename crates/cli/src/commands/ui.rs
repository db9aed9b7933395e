//! `ui`.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use retake_dashboard::{Access, Config, Dashboard, Draft, StartError, Workplace};
use retake_git::LocalRepo;
use retake_home::Home;
use retake_home::environment::credentials_id;
use retake_proto::v1::SubmitRunRequest;
use retake_proto::v1::submit_run_request::Source;

use crate::api::{Api, random_id};
use crate::context::{Context, person};
use crate::exit::bad_input;
use crate::output;
use crate::plan::{self, Purpose};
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
    let home = api.data_dir().map(|dir| Home::new(dir.executor())).transpose()?;
    let access = Access::Owner { person: person(), workplace: Some(Arc::new(Shell { home })) };
    let bind = |listen: &str| {
        let config =
            Config { listen: listen.into(), access: access.clone(), plaintext: false, url: None };
        Dashboard::bind(config, api.channel())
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

/// The directory and the environment of this command, which a run from the page gets as one from `retake run` does.
#[derive(Debug)]
struct Shell {
    /// The local server's executor. `None` with `--server`.
    home: Option<Home>,
}

impl Workplace for Shell {
    fn repository(&self) -> Option<String> {
        let repo = LocalRepo::discover(Path::new(".")).ok()??;
        repo.root().to_str().map(str::to_owned)
    }

    fn prepare(&self, draft: &Draft) -> Result<SubmitRunRequest, String> {
        let purpose = if self.home.is_some() { Purpose::RunHere } else { Purpose::RunElsewhere };
        let plan = plan::pasted(&draft.plan_text, draft.is_prompt, Path::new("."), purpose);
        let source = Some(Source::Plan((&plan.map_err(|error| error.to_string())?).into()));
        let request = SubmitRunRequest { source, ..SubmitRunRequest::default() };
        let Some(home) = &self.home else { return Ok(request) };
        let run_id = random_id();
        home.write_environment(&run_id, std::env::vars_os()).map_err(|error| {
            format!("cannot leave this shell's environment for the run: {error}")
        })?;
        let credentials_id = credentials_id(std::env::vars_os());
        Ok(SubmitRunRequest { run_id, credentials_id, ..request })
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
