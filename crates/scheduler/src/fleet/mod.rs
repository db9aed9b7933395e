//! The executors whose streams this replica holds, and their slots.

mod abilities;
mod gauges;
mod link;
mod share;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

pub(crate) use link::Link;
use retake_core::decide::{Slot, Slots};
use retake_core::run::{Need, Run};
use retake_core::{ExecutorId, RunId, Time};
use retake_proto::time::to_time;
use retake_proto::v1::{JobKey, Pause};
use retake_proto::view;
use tonic::Status;

pub(crate) use self::abilities::Abilities;
use self::share::Rank;
use crate::{Clock, lock};

/// Who can run jobs, and who wants them run.
pub(crate) struct Fleet(Mutex<State>);

struct State {
    clock: Clock,
    executors: BTreeMap<ExecutorId, Executor>,
    /// Runs that have ready jobs.
    claims: BTreeMap<RunId, Claim>,
    /// How many slots each namespace holds.
    loads: HashMap<Arc<str>, usize>,
    pauses: HashMap<String, Time>,
    /// The executors, on any replica, that are worth waiting for. `None` until the store has said.
    available: Option<HashSet<ExecutorId>>,
    tickets: u64,
}

struct Executor {
    link: Arc<Link>,
    abilities: Abilities,
    slots: usize,
    /// The jobs that have yet to report, and their namespaces if they were assigned here.
    jobs: HashMap<JobKey, Option<Arc<str>>>,
    /// Those whose results are being applied. They take no slot, but their ids are still in use.
    reporting: HashSet<JobKey>,
}

struct Claim {
    namespace: Arc<str>,
    /// Each with how many jobs have it.
    needs: Vec<(Need, usize)>,
    running: usize,
    version: u64,
    /// Its place in line. It goes to the back whenever the run is served.
    ticket: u64,
    /// Whether the run has been told that there is a slot for it.
    woken: bool,
}

impl Fleet {
    pub(crate) fn new(clock: Clock) -> Self {
        let (executors, claims, loads, pauses) = Default::default();
        let state = State { clock, executors, claims, loads, pauses, available: None, tickets: 0 };
        Self(Mutex::new(state))
    }

    /// Adds an executor with the jobs that it adopted, in place of any older stream of its.
    pub(crate) fn attach(&self, link: &Arc<Link>, abilities: Abilities, jobs: &[JobKey]) {
        let mut state = lock(&self.0);
        let older = state.executors.get(&link.executor).map(|known| known.link.clone());
        if let Some(older) = older {
            if older.connection >= link.connection {
                return link.close(Status::failed_precondition("the executor has connected again"));
            }
            state.detach(&older, Status::aborted("the executor has connected again"));
        }
        let jobs = jobs.iter().map(|job| (job.clone(), None)).collect();
        let executor =
            Executor { link: link.clone(), abilities, slots: 0, jobs, reporting: HashSet::new() };
        state.executors.insert(link.executor.clone(), executor);
    }

    /// Ends a stream. Its executor then reconciles, which repairs whatever was in doubt.
    pub(crate) fn detach(&self, link: &Link, why: Status) {
        lock(&self.0).detach(link, why);
    }

    pub(crate) fn set_slots(&self, link: &Link, slots: usize) {
        if let Some(executor) = lock(&self.0).executor(link) {
            executor.slots = slots;
        }
    }

    pub(crate) fn limit_slots(&self, link: &Link, most: usize) {
        if let Some(executor) = lock(&self.0).executor(link) {
            executor.slots = executor.slots.min(most);
        }
    }

    /// Frees the slot of a job whose result has arrived.
    pub(crate) fn hear_result(&self, link: &Link, job: &JobKey) {
        let mut state = lock(&self.0);
        state.release(link, job);
        state.executor(link).map(|executor| executor.reporting.insert(job.clone()));
    }

    /// Notes that a result has been applied or dropped.
    pub(crate) fn settle_result(&self, link: &Link, job: &JobKey) {
        lock(&self.0).executor(link).map(|executor| executor.reporting.remove(job));
    }

    /// The jobs whose results are between the two.
    pub(crate) fn reporting(&self, link: &Link) -> HashSet<JobKey> {
        lock(&self.0).executor(link).map(|executor| executor.reporting.clone()).unwrap_or_default()
    }

    pub(crate) fn link(&self, executor: &ExecutorId) -> Option<Arc<Link>> {
        lock(&self.0).executors.get(executor).map(|executor| executor.link.clone())
    }

    pub(crate) fn links(&self) -> Vec<Arc<Link>> {
        lock(&self.0).executors.values().map(|executor| executor.link.clone()).collect()
    }

    /// The executors that may have a namespace's jobs which ask for these labels.
    pub(crate) fn links_for(&self, namespace: &str, labels: &[String]) -> Vec<Arc<Link>> {
        let state = lock(&self.0);
        let fits = |it: &&Executor| {
            it.link.serves(namespace)
                && labels.iter().all(|label| it.abilities.labels.contains(label))
        };
        state.executors.values().filter(fits).map(|executor| executor.link.clone()).collect()
    }

    pub(crate) fn pause(&self, pauses: impl IntoIterator<Item = Pause>) {
        let mut state = lock(&self.0);
        for Pause { key, end_time } in pauses {
            let end = state.pauses.entry(key).or_default();
            *end = to_time(end_time.unwrap_or_default()).max(*end);
        }
        let now = (state.clock)();
        state.pauses.retain(|_, end| *end > now);
    }

    pub(crate) fn set_available(&self, executors: &[String]) {
        lock(&self.0).available = Some(executors.iter().map(|id| id.as_str().into()).collect());
    }

    /// Counts these as available until the next poll, since they may have come after the last one.
    pub(crate) fn presume_available<'a>(&self, executors: impl Iterator<Item = &'a ExecutorId>) {
        for executor in executors {
            lock(&self.0).available.as_mut().map(|all| all.insert(executor.clone()));
        }
    }

    /// Whether the store has said which executors are available, and with that which pauses hold.
    pub(crate) fn is_informed(&self) -> bool {
        lock(&self.0).available.is_some()
    }

    /// Notes what a run still needs. `None` withdraws its claim.
    pub(crate) fn claim(&self, id: &RunId, run: Option<&Run>) {
        let mut state = lock(&self.0);
        let earlier = state.claims.remove(id);
        let Some(run) = run.filter(|run| run.ready_count() > 0) else { return };
        let claim = Claim {
            namespace: run.namespace().into(),
            needs: run.demand().map(|(need, count)| (need.clone(), count)).collect(),
            running: run.jobs_in_flight().len(),
            version: run.version,
            ticket: earlier.map_or_else(|| state.next_ticket(), |claim| claim.ticket),
            woken: false,
        };
        state.claims.insert(id.clone(), claim);
    }

    /// The runs whose claims do not match the store's list of runs with ready jobs.
    pub(crate) fn stale_claims(&self, ready: &BTreeMap<String, u64>) -> Vec<RunId> {
        let state = lock(&self.0);
        let gone = state.claims.keys().filter(|id| !ready.contains_key(id.as_str())).cloned();
        let moved = ready.iter().filter_map(|(id, &version)| {
            let id = RunId::from(id.as_str());
            state.claims.get(&id).is_none_or(|claim| claim.version != version).then_some(id)
        });
        gone.chain(moved).collect()
    }

    /// The runs that free slots are due to, and that have not been told yet.
    pub(crate) fn due(&self) -> Vec<RunId> {
        let mut state = lock(&self.0);
        let mut due: Vec<_> = state.share(None).runs.into_iter().cloned().collect();
        due.retain(|id| {
            state.claims.get_mut(id).is_some_and(|c| !std::mem::replace(&mut c.woken, true))
        });
        due
    }

    /// Starts taking slots for a run's next jobs.
    pub(crate) fn reserve(&self, run: &Run) -> Reservation<'_> {
        Reservation {
            fleet: self,
            run: run.id().clone(),
            namespace: run.namespace().into(),
            running: run.jobs_in_flight().len(),
            first_job: run.next_job_id().0,
            taken: Vec::new(),
            met_its_own_job: false,
        }
    }
}

impl view::Executors for Fleet {
    fn pause_end(&self, key: &str) -> Option<Time> {
        lock(&self.0).pause_end(key)
    }

    fn are_too_old(&self, need: &Need) -> bool {
        let state = lock(&self.0);
        let newest = state.with_labels(need).map(|it| it.format).max();
        newest.is_some_and(|newest| newest < need.format)
    }

    fn lack_for_sandbox(&self, need: &Need) -> Option<String> {
        let state = lock(&self.0);
        let ablest = state.with_labels(need).max_by_key(|it| it.isolation)?;
        (ablest.isolation < need.isolation).then(|| ablest.isolation_lacks.clone())
    }
}

impl State {
    fn with_labels(&self, need: &Need) -> impl Iterator<Item = &Abilities> {
        self.executors.values().map(|it| &it.abilities).filter(|it| it.has_labels(need))
    }

    /// The executor on this very stream.
    fn executor(&mut self, link: &Link) -> Option<&mut Executor> {
        self.executors.get_mut(&link.executor).filter(|known| std::ptr::eq(&*known.link, link))
    }

    fn detach(&mut self, link: &Link, why: Status) {
        link.close(why);
        let Some(executor) = self.executor(link) else { return };
        for job in executor.jobs.keys().cloned().collect::<Vec<_>>() {
            self.release(link, &job);
        }
        self.executors.remove(&link.executor);
    }

    fn release(&mut self, link: &Link, job: &JobKey) {
        let namespace = self.executor(link).and_then(|executor| executor.jobs.remove(job)?);
        let Some(namespace) = namespace else { return };
        match self.loads.get_mut(&namespace) {
            Some(load @ 2..) => *load -= 1,
            _ => drop(self.loads.remove(&namespace)),
        }
    }

    fn pause_end(&self, key: &str) -> Option<Time> {
        self.pauses.get(key).copied().filter(|&end| end > (self.clock)())
    }

    fn next_ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }
}

/// Slots taken for a decision that is not committed yet. Dropping it frees them.
pub(crate) struct Reservation<'a> {
    fleet: &'a Fleet,
    run: RunId,
    namespace: Arc<str>,
    running: usize,
    first_job: u32,
    taken: Vec<(Arc<Link>, JobKey)>,
    /// Whether an executor already holds the job that the run would number next. Either another
    /// replica has assigned that job, or the store has lost it and it is yet to be stopped.
    pub(crate) met_its_own_job: bool,
}

impl Reservation<'_> {
    /// The streams that the jobs are to go out on.
    pub(crate) fn links(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.taken.iter().map(|(link, _)| link)
    }

    /// Keeps the slots until their jobs report.
    pub(crate) fn confirm(mut self) -> Vec<(Arc<Link>, JobKey)> {
        std::mem::take(&mut self.taken)
    }
}

impl Slots for Reservation<'_> {
    fn take(&mut self, need: &Need, prefer: Option<&ExecutorId>) -> Option<Slot> {
        let mut state = lock(&self.fleet.0);
        let ticket = state.claims.get(&self.run).map_or(u64::MAX, |claim| claim.ticket);
        let rank = Rank::new(&state, &self.namespace, self.running + self.taken.len(), ticket);
        let id = state.share(Some((&self.run, rank))).place(&self.namespace, need, prefer)?.clone();

        let job = JobKey::new(self.run.as_str(), self.first_job + self.taken.len() as u32);
        let executor = state.executors.get_mut(&id)?;
        // One stream carries all of a decision's jobs for one executor, since a commit names one.
        let (link, format) = (executor.link.clone(), executor.abilities.format);
        if self.links().any(|other| other.executor == id && other.connection != link.connection) {
            return None;
        }
        if executor.jobs.contains_key(&job) || executor.reporting.contains(&job) {
            self.met_its_own_job = true;
            return None;
        }
        executor.jobs.insert(job.clone(), Some(self.namespace.clone()));
        *state.loads.entry(self.namespace.clone()).or_default() += 1;
        state.claims.remove(&self.run);
        self.taken.push((link, job));
        Some(Slot { executor: id, format })
    }

    fn pause_end(&self, key: &str) -> Option<Time> {
        lock(&self.fleet.0).pause_end(key)
    }

    fn total(&self) -> usize {
        let state = lock(&self.fleet.0);
        let serving = state.executors.values().filter(|it| it.link.serves(&self.namespace));
        serving.map(|executor| executor.slots).sum()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.fleet.0);
        self.taken.iter().for_each(|(link, job)| state.release(link, job));
    }
}
