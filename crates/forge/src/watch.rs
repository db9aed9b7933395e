//! Starting a run for each issue that is given the label.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use retake_core::plan::{self, Plan, Preset, Target};
use retake_git::Repository;
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{ListRunsRequest, PullRequestState, Run, RunState, SubmitRunRequest};
use retake_rpc::RunClient;

use crate::api::Api;
use crate::connection::{Connection, Connections};
use crate::error::{Error, Result, unusable};
use crate::forges::{Issue, Labelling, Remark, Thread};
use crate::issue::IssueTask;
use crate::text::{marks, outgoing};
use crate::{Address, Config};

const SETTINGS_FILE: &str = ".retake.yaml";
/// The labels of a run that say which issue it is for, and for which time that this was labelled.
const ISSUE: &str = "issue";
const LABELLING: &str = "issue-labelling";
/// Forges count in seconds, so an issue may change again with no new time.
const SETTLED: SignedDuration = SignedDuration::from_secs(5);

/// A repository whose issues are watched.
#[derive(Clone, Debug)]
pub struct Watched {
    /// The namespace of its runs, and of its token.
    pub namespace: String,
    /// Where it is.
    pub address: Address,
}

impl FromStr for Watched {
    type Err = Error;

    /// Reads `[NAMESPACE=]URL`.
    fn from_str(text: &str) -> Result<Self> {
        let (namespace, url) = text.split_once('=').unwrap_or(("default", text));
        retake_core::check_namespace(namespace).map_err(unusable)?;
        Ok(Self { namespace: namespace.into(), address: url.parse()? })
    }
}

/// Watches one repository.
pub(crate) struct Watcher {
    pub watched: Watched,
    connection: Option<Rc<Connection>>,
    /// When each issue had last changed, when it was last dealt with.
    seen: BTreeMap<u64, Timestamp>,
}

/// One look at a watched repository.
struct Look<'a> {
    config: &'a Config,
    api: &'a Api,
    namespace: &'a str,
    connection: &'a Connection,
}

impl Watcher {
    pub fn new(watched: Watched) -> Self {
        Self { watched, connection: None, seen: BTreeMap::new() }
    }

    pub fn look(&mut self, config: &Config, api: &Api, all: &mut Connections) -> Result<()> {
        let Watched { namespace, address } = &self.watched;
        let keyring = config.tokens.keyring(namespace, None)?;
        let connection =
            &**self.connection.insert(all.to(config, &keyring, address.clone(), None)?);
        let look = Look { config, api, namespace, connection };
        let mut outcome = Ok(());
        for Issue { number, update_time, .. } in connection.forge.labelled_issues(&config.label)? {
            if self.seen.get(&number) == Some(&update_time) {
                continue;
            }
            match look.consider(number) {
                Ok(()) if Timestamp::now().duration_since(update_time) < SETTLED => {}
                Ok(()) => drop(self.seen.insert(number, update_time)),
                // The other issues still get their turn.
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

impl Look<'_> {
    /// Each time that an issue is labelled leads to one run, or to one comment that says why not.
    fn consider(&self, number: u64) -> Result<()> {
        let Self { connection, config, .. } = *self;
        let Some(labelling) = connection.forge.labelling(number, &config.label)? else {
            return Ok(());
        };
        if !connection.trusts(&labelling.by)? {
            tracing::debug!("issue {number} was labelled by somebody without write access");
            return Ok(());
        }
        let key = marks::digest(&format!("{}#{number}", connection.address));
        let labels = [(ISSUE.into(), key.clone())].into();
        let namespace = self.namespace.into();
        let runs = self.api.runs(ListRunsRequest { namespace, labels, ..Default::default() })?;
        if runs.iter().any(|run| run.labels.get(LABELLING) == Some(&labelling.id.to_string())) {
            return Ok(());
        }
        let (thread, refusal) = (Thread::Issue(number), format!("refusal-{}", labelling.id));
        let mut remarks = connection.remarks(thread)?;
        // A run may have been deleted since, but its comment stays.
        let is_answer = |(mark, remark): &(&str, &Remark)| {
            *mark == refusal || (mark.ends_with(":progress") && remark.time > labelling.time)
        };
        if connection.own(&remarks)?.iter().any(is_answer) {
            return Ok(());
        }
        let started = match runs.iter().find(|run| is_at_work(run)) {
            Some(run) => Err(unusable(format!("run {} is still at work on this", run.id))),
            None => self.start(number, &key, &labelling, &remarks),
        };
        let Err(Error::Unusable(why)) = started else { return started };
        tracing::warn!("issue {number} of {} is not taken: {why}", connection.address);
        let text = format!(
            "**Retake** has not started:\n\n{}\n\nTo try again, remove the label and add it again.",
            outgoing::quoted(&why, 1_000)
        );
        connection.say_once((thread, &mut remarks), None, &refusal, &text)
    }

    fn start(
        &self,
        number: u64,
        key: &str,
        labelling: &Labelling,
        remarks: &[Remark],
    ) -> Result<()> {
        let forge = &self.connection.forge;
        // Read first, so that no edit can come between the question and the reading.
        let issue = forge.issue(number)?;
        if forge.is_edited_since(&issue, labelling.time)? {
            return Err(unusable("the issue has changed since it was labelled"));
        }
        let mut plan = self.settings()?;
        IssueTask::of(self.connection, &issue, remarks)?.put_in(&mut plan);
        plan.labels.insert(ISSUE.into(), key.into());
        plan.labels.insert(LABELLING.into(), labelling.id.to_string());
        let request = SubmitRunRequest {
            source: Some(Source::Plan((&plan).into())),
            // The same on every replica, so only one of them starts a run.
            request_id: format!("issue-{key}-{}", labelling.id),
            namespace: self.namespace.into(),
            person: labelling.by.login.clone(),
            ..SubmitRunRequest::default()
        };
        let run = self.api.call(request, RunClient::submit_run)?.run.unwrap_or_default();
        fail::fail_point!("forge.after-write");
        tracing::info!(run = run.id, "started for {}", issue.url);
        Ok(())
    }

    /// A plan with no task yet, from the default branch's settings.
    fn settings(&self) -> Result<Plan> {
        let Self { connection, config, namespace, .. } = *self;
        let (url, branch) = (connection.address.clone_url(), connection.forge.default_branch()?);
        let repository = Repository { url: url.clone(), exchange: None, identity: None };
        let hosted = connection.hosted(config, namespace, &repository)?;
        let [Some(tip)] = hosted.tips([&branch])? else {
            return Err(unusable("the repository has no commit to start from"));
        };
        let bytes = hosted.read_first(&tip, &[SETTINGS_FILE])?.unwrap_or_default();
        let defaults = plan::decode(&bytes).and_then(|text| plan::parse_defaults(&text));
        let mut plan = Plan { repo: Some(url), base: Some(branch), ..Plan::default() };
        plan.root.overrides.sandbox = config.sandboxes_issues.then(|| Arc::new(true.into()));
        plan.fill_in(defaults.map_err(|error| unusable(format!("{SETTINGS_FILE}: {error}")))?);
        let options = plan.pull_request.get_or_insert_default();
        (options.forge, options.per_task) = (Some(connection.kind), false);
        plan.root.overrides.review.get_or_insert_with(|| Arc::new(Preset::Standard.into()));
        if config.tokens.personal.is_none() {
            plan.notify.retain(|notify| !matches!(notify.target, Target::Command(_)));
        }
        Ok(plan)
    }
}

fn is_at_work(run: &Run) -> bool {
    let mut pulls = run.forge.iter().flat_map(|state| &state.pull_requests);
    matches!(run.state(), RunState::Running | RunState::Waiting)
        || pulls.any(|pull| pull.state() == PullRequestState::Open)
}
