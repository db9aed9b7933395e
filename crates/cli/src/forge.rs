//! What commands ask of a forge, and of the forge service.

use std::time::{Duration, Instant};

use anyhow::Result;
use retake_core::plan::Plan;
use retake_forge::{Config, Tokens};
use retake_home::Home;
use retake_proto::v1::{PullRequestState, Run, RunState, SyncPullRequestRequest};
use retake_rpc::RunClient;

use crate::api::Api;
use crate::context::Context;
use crate::data_dir::DataDir;
use crate::exit::{Exit, from_forge, stop};
use crate::output;
use crate::view::model::has_ended;

const POLL: Duration = Duration::from_millis(100);
/// How long the service may be silent before the user is told, and before a command gives up.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(300));

/// The settings of a person's own service, which watches nothing.
pub fn personal(data_dir: &DataDir) -> Result<Config> {
    let personal = Some(Home::new(data_dir.executor())?);
    Ok(Config {
        directory: data_dir.forge(),
        tokens: Tokens { secrets: data_dir.forge().join("secrets"), personal },
        poll: Duration::from_secs(60),
        watched: Vec::new(),
        label: String::new(),
        sandboxes_issues: true,
    })
}

/// Refuses a plan whose pull request could not be opened. Another server tries its own token.
pub fn check_access(context: &Context, plan: &Plan) -> Result<()> {
    if plan.pull_request.is_none() || !context.is_local()? {
        return Ok(());
    }
    let config = personal(&context.data_dir()?)?;
    retake_forge::check_access(&config, &context.namespace()?, plan).map_err(from_forge)
}

/// Makes the plan's issue its task, if it names one.
pub fn read_issue(context: &Context, plan: &mut Plan) -> Result<()> {
    let (Some(url), Some(repo)) = (&plan.issue, &plan.repo) else { return Ok(()) };
    let (config, namespace) = (personal(&context.data_dir()?)?, context.namespace()?);
    let kind = plan.pull_request.as_ref().and_then(|options| options.forge);
    let issue = retake_forge::read_issue(&config, &namespace, (repo, kind), url);
    issue.map(|issue| issue.put_in(plan)).map_err(from_forge)
}

/// Whether a run that stands still has work that is not in a pull request yet.
pub fn is_undelivered(run: &Run) -> bool {
    run.forge.as_ref().is_some_and(|state| match run.state() {
        RunState::Completed => state.pull_requests.is_empty() || state.pushed_commit != run.head_commit,
        RunState::Failed => state.options.as_ref().is_some_and(|options| options.per_task),
        _ => false,
    } || (has_ended(run) && state.pull_requests.iter().any(|pull| pull.number == 0)))
}

/// Whether any of a run's pull requests is open.
pub fn is_tended(run: &Run) -> bool {
    let mut pulls = run.forge.iter().flat_map(|state| &state.pull_requests);
    pulls.any(|pull| pull.state() == PullRequestState::Open)
}

/// Whether the service has been kept from any of a run's pull requests.
pub fn is_held_up(run: &Run) -> bool {
    run.forge.as_ref().is_some_and(|state| {
        let mut unopened = state.pull_requests.iter().filter(|pull| pull.number == 0);
        !state.error.is_empty() || unopened.any(|pull| !pull.error.is_empty())
    })
}

/// Has the service look at a run, and returns the run once it has.
pub async fn sync(api: &Api, id: &str) -> Result<Run> {
    let request = SyncPullRequestRequest { run_id: id.into() };
    let asked = api.call(request, RunClient::sync_pull_request).await?;
    looked_at(api, asked.run.unwrap_or_default()).await
}

/// Waits until the service has looked at a run that is due.
pub async fn looked_at(api: &Api, mut run: Run) -> Result<Run> {
    let (mut since, mut is_told) = (Instant::now(), false);
    while let Some(state) = run.forge.as_ref().filter(|state| state.due) {
        // The checks of a task's own run take as long as they take.
        let is_checking = state.pull_requests.iter().any(|pull| pull.number == 0);
        if since.elapsed() > PATIENCE.1 && !is_checking {
            let why = "the forge service does not answer: is `retake serve forge` running?";
            return Err(stop(Exit::Unreachable, why));
        }
        if since.elapsed() > PATIENCE.0 && !std::mem::replace(&mut is_told, true) {
            output::warn("waiting for the forge service, which goes on without you");
        }
        tokio::time::sleep(POLL).await;
        let version = run.version;
        run = api.find(&run.id).await?;
        if run.version != version {
            since = Instant::now();
        }
    }
    Ok(run)
}
