//! One look at one run: whatever is due on its forge is done, and recorded in the run.
//!
//! A pass may end at any point, and two may overlap. So each write to the forge is first looked for,
//! and each record is made only if the run's is still the one that was read.

mod deliver;
mod parts;
mod requests;
mod rounds;
mod stack;
mod talk;

use std::collections::BTreeMap;
use std::rc::Rc;

use retake_core::plan::PullRequest;
use retake_core::text;
use retake_git::{Commit, Hosted, LocalRepo, Repository};
use retake_proto::v1::tend_run_request::Step;
use retake_proto::v1::{
    CancelTaskRequest, ForgeState, PullRequestState, Run, RunState, Task, TendRunRequest,
};
use retake_rpc::RunClient;
pub(crate) use stack::needs;

use crate::Config;
use crate::api::Api;
use crate::connection::{Connection, Connections, address_of};
use crate::error::{Error, Result, unusable};
use crate::forges::{Remark, Thread};

/// The name under which the service's own steps are recorded.
const SERVICE: &str = "Retake";

/// When a run is to be looked at again, unless it changes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outlook {
    /// It has been deleted.
    Gone,
    /// Never.
    AtRest,
    /// Less and less often.
    Quiet,
    /// At the next poll.
    Expectant,
    /// At once, since it changed under the pass.
    Again,
}

/// A run, and the record that is being made for it.
struct Ledger<'a> {
    api: &'a Api,
    /// With its tasks.
    run: Run,
    state: ForgeState,
}

struct Pass<'a, 'b> {
    config: &'a Config,
    ledger: &'b mut Ledger<'a>,
    connection: &'b Connection,
    hosted: Hosted,
    remarks: BTreeMap<Thread, Vec<Remark>>,
    /// Whether whoever asked for this pass is to wait for another.
    is_unfinished: bool,
}

/// Looks at a run, and brings `seen` up to date.
pub(crate) fn make(
    config: &Config,
    api: &Api,
    connections: &mut Connections,
    seen: &mut Run,
) -> (Outlook, Option<Rc<Connection>>) {
    let run = match api.run(&seen.namespace, &seen.id) {
        Ok(Some(run)) if run.state() != RunState::Deleting => run,
        Ok(_) => return (Outlook::Gone, None),
        Err(_) => return (Outlook::Expectant, None),
    };
    let mut ledger = Ledger { api, state: run.forge.clone().unwrap_or_default(), run };
    let connection = ledger.connect(config, connections);
    let outcome = connection.clone().and_then(|it| Pass::new(config, &mut ledger, &it)?.run());
    let outlook = outcome.or_else(|error| ledger.fail(error)).unwrap_or_else(|error| match error {
        Error::Stale => Outlook::Again,
        _ => Outlook::Expectant,
    });
    *seen = Run { tasks: Vec::new(), ..ledger.run };
    (outlook, connection.ok())
}

impl Ledger<'_> {
    fn options(&self) -> PullRequest {
        self.state.options.clone().unwrap_or_default().into()
    }

    fn connect(&self, config: &Config, all: &mut Connections) -> Result<Rc<Connection>> {
        // Also when the address is known, since it refuses a `repo` that this server may not read.
        let found = address_of(config, &self.run.repo)?;
        let address = self.state.repository_url.parse().unwrap_or(found);
        let keyring = config.tokens.keyring(&self.run.namespace, Some(&self.run.id))?;
        all.to(config, &keyring, address, self.options().forge)
    }

    /// Records the state, if it has changed.
    fn record(&mut self) -> Result<()> {
        match self.run.forge.as_ref() == Some(&self.state) {
            true => Ok(()),
            false => self.take_step(SERVICE, None, None),
        }
    }

    /// Records the state, and takes a step in the same commit.
    fn take_step(&mut self, person: &str, from: Option<&Commit>, step: Option<Step>) -> Result<()> {
        let request = TendRunRequest {
            run_id: self.run.id.clone(),
            version: self.run.version,
            state: Some(self.state.clone()),
            person: person.into(),
            from_commit: from.map(Commit::to_string).unwrap_or_default(),
            step,
        };
        let after = self.api.call(request, RunClient::tend_run)?.run.unwrap_or_default();
        fail::fail_point!("forge.after-write");
        // Unless the record is all that happened, the tasks that were read are out of date.
        if after.version != self.run.version + 1 {
            return Err(Error::Stale);
        }
        self.run = Run { tasks: std::mem::take(&mut self.run.tasks), ..after };
        Ok(())
    }

    /// Records why a pass could not go on. A run that waits to start fails, unless waiting can help.
    fn fail(&mut self, error: Error) -> Result<Outlook> {
        if let Error::Stale = error {
            return Err(error);
        }
        // What the pass had meant to record has not happened.
        self.state = self.run.forge.clone().unwrap_or_default();
        let why = text::head(&error.to_string(), 1_000);
        if self.state.error != why {
            tracing::warn!(run = self.run.id, "the forge service cannot get on: {why}");
        }
        let has_access = !self.state.repository_url.is_empty();
        (self.state.error, self.state.due) = (why.clone(), false);
        if has_access || !error.is_permanent() {
            return self.record().map(|()| Outlook::Quiet);
        }
        match self.run.base_commit.is_empty() && !has_ended(&self.run) {
            true => self.take_step(SERVICE, None, Some(Step::Refusal(why)))?,
            false => self.record()?,
        }
        Ok(Outlook::AtRest)
    }
}

impl<'a, 'b> Pass<'a, 'b> {
    fn new(
        config: &'a Config,
        ledger: &'b mut Ledger<'a>,
        connection: &'b Connection,
    ) -> Result<Self> {
        let Run { repo, exchange, namespace, .. } = &ledger.run;
        let own = retake_git::local_path(repo).and_then(|path| LocalRepo::discover(&path).ok()?);
        // On a shared server, a path would name this service's own disk.
        let may_read =
            config.tokens.personal.is_some() || retake_git::local_path(exchange).is_none();
        let exchange = may_read.then(|| exchange.clone());
        let identity = own.and_then(|repo| repo.identity().ok()?);
        let repository = Repository { url: repo.clone(), exchange, identity };
        let mut hosted = connection.hosted(config, namespace, &repository)?;
        // An agent is not to choose where large files are sent.
        if let Ok(base) = ledger.run.base_commit.parse() {
            hosted = hosted.with_addresses_of(base);
        }
        Ok(Self {
            config,
            ledger,
            connection,
            hosted,
            remarks: BTreeMap::new(),
            is_unfinished: false,
        })
    }

    fn run(mut self) -> Result<Outlook> {
        let outcome = self.advance();
        let state = &mut self.ledger.state;
        match &outcome {
            Ok(_) => state.error.clear(),
            Err(error) if error.is_permanent() => state.error = error.to_string(),
            Err(_) => return outcome,
        }
        // First, since a run whose record says that all is over is not looked at again.
        let shown = self.show_progress();
        let outlook = outcome.and_then(|outlook| shown.map(|()| outlook))?;
        self.ledger.state.due &= self.is_unfinished;
        self.ledger.record().map(|()| outlook)
    }

    fn advance(&mut self) -> Result<Outlook> {
        let Ledger { run, state, .. } = &*self.ledger;
        if state.repository_url.is_empty() && has_ended(run) && run.base_commit.is_empty() {
            // It was refused, and its reason says why.
            return Ok(Outlook::AtRest);
        }
        if state.repository_url.is_empty() || (state.due && state.pull_requests.is_empty()) {
            self.check_access()?;
        }
        let outlook = match self.ledger.options().per_task {
            true => self.split()?,
            false => self.tend()?,
        };
        Ok(match self.put_question()? {
            true => Outlook::Expectant,
            false if outlook == Outlook::AtRest && self.ledger.run.state() == RunState::Running => {
                Outlook::Quiet
            }
            false => outlook,
        })
    }

    /// Recording the repository's address lets a run start.
    fn check_access(&mut self) -> Result<()> {
        let (options, run) = (self.ledger.options(), &self.ledger.run);
        if let Ok(base) = run.base_commit.parse() {
            self.hosted.cache().ensure(&run.id, &[&base])?;
        } else if retake_git::local_path(&run.repo).is_some() {
            // The history is had more cheaply from the clone than from the forge.
            self.hosted.cache().pin(None)?;
        }
        let followed = Some(&*run.base_branch).filter(|it| !it.is_empty()).unwrap_or("HEAD");
        let base = Some(self.connection.check(&self.hosted, &options, followed)?);
        let options = PullRequest { forge: Some(self.connection.kind), base, ..options };
        let state = &mut self.ledger.state;
        state.options = Some((&options).into());
        state.repository_url = self.connection.address.to_string();
        self.ledger.record()
    }

    /// For a run that has one pull request.
    fn tend(&mut self) -> Result<Outlook> {
        let Some(number) = self.pull_number() else { return self.open() };
        if self.ledger.state.due {
            self.connection.forget(number);
        }
        let pull = self.connection.pull(number)?;
        for known in &mut self.ledger.state.pull_requests {
            (known.state, known.base) = (pull.state.into(), pull.base.clone());
        }
        if pull.state != PullRequestState::Open {
            return self.stop_round().map(|()| Outlook::AtRest);
        }
        if has_ended(&self.ledger.run) {
            let base = self.retarget(&pull)?;
            let branch = self.branch();
            let [Some(tip), Some(base)] = self.hosted.tips([&branch, &base])? else {
                return Err(unusable(format!("the branch {branch} or its base {base} is gone")));
            };
            self.accept_no_change()?;
            let tip = self.deliver(Some(tip), Some(&pull))?;
            self.reply(number, &tip)?;
            self.begin_round(number, &tip, &base)?;
        }
        Ok(Outlook::Quiet)
    }

    /// Nobody is paid for a round on a pull request that is merged or closed.
    fn stop_round(&mut self) -> Result<()> {
        let Ledger { api, run, state } = &mut *self.ledger;
        // Afterwards a person may go on with the run as they like.
        let mut recorded = run.forge.iter().flat_map(|state| &state.pull_requests);
        if recorded.any(|pull| pull.state() == PullRequestState::Open) && !has_ended(run) {
            let (run_id, person) = (run.id.clone(), SERVICE.into());
            api.call(
                CancelTaskRequest { run_id, person, ..Default::default() },
                RunClient::cancel_task,
            )?;
            return Err(Error::Stale);
        }
        state.rounds.iter_mut().for_each(|round| round.done = true);
        Ok(())
    }

    fn branch(&self) -> String {
        format!("retake/{}-pr", self.ledger.run.id)
    }

    fn pull_number(&self) -> Option<u64> {
        stack::own_pull(&self.ledger.run.id, &self.ledger.state).map(|pull| pull.number)
    }

    /// A commit of the run's, which is fetched if need be.
    fn commit(&self, id: &str) -> Result<Commit> {
        let commit = id.parse()?;
        self.hosted.cache().ensure(&self.ledger.run.id, &[&commit])?;
        Ok(commit)
    }

    fn root(&self) -> Option<&Task> {
        self.ledger.run.tasks.iter().rfind(|task| task.parent_id == 0)
    }
}

fn has_ended(run: &Run) -> bool {
    !matches!(run.state(), RunState::Running | RunState::Waiting)
}
