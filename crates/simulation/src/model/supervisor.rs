//! Supervisors: each does one job from its assignment alone, whatever becomes of the services.

use retake_core::outcome::{Built, Failure, FailureKind, JobResult, Outcome};
use retake_core::{Commit, JobId};
use retake_proto::v1::job::Work;
use retake_proto::v1::{BuildJob, Job, PublishJob};

use super::agent::overspent;
use super::changes::BY_HAND;
use super::git::Node;
use super::machine::Supervisor;
use crate::checkers;
use crate::dice::Fault;
use crate::records::Key;
use crate::world::{SECOND, World};

/// How many files a repository has. Each position works on one of them.
const FILES: u32 = 2;

/// A turn that an agent finished, which a retry on the same disk does not pay for again.
pub(crate) struct FinishedTurn {
    origin: String,
    number: u32,
    built: Built,
}

impl World {
    /// Starts a job, and says whether that starts an agent.
    pub(super) fn supervise(&mut self, at: usize, key: Key, job: &Job) -> bool {
        self.git.files.insert(key, job.anchor_id % FILES);
        let starts_agent = match &job.work {
            Some(Work::Build(build)) => {
                build.call.is_some() && self.finished_turn(at, key, job, build).is_none()
            }
            work => matches!(work, Some(Work::Evaluate(_) | Work::Arbitrate(_))),
        };
        if starts_agent {
            self.records.update(key, |record| record.agent_starts += 1);
            self.judge(checkers::agents::started(&self.records, key));
        }
        // A frozen supervisor goes on only when it is asked to stop.
        if !self.strikes(Fault::SupervisorFrozen) {
            // A merge may take long enough for a batch to gather behind it.
            let longest = match job.work {
                Some(Work::Land(_)) => 8 * SECOND,
                _ if starts_agent => 4 * SECOND,
                _ => SECOND,
            };
            let duration = self.dice.u64(10..longest);
            self.after(duration, move |world| world.finish_job(at, key));
        }
        starts_agent
    }

    fn finished_turn(&self, at: usize, key: Key, job: &Job, build: &BuildJob) -> Option<Built> {
        let turn = self.machines[at].turns.get(&(key.run, job.task_id))?;
        (turn.origin == build.origin_commit && turn.number == build.turn)
            .then(|| turn.built.clone())
    }

    pub(super) fn finish_job(&mut self, at: usize, key: Key) {
        let Some(supervisor) = self.supervisor(at, key).cloned() else { return };
        let job = &supervisor.job;
        let mut result = JobResult::new(JobId(key.job), Outcome::CleanedUp);
        let outcome = self.work(at, key, &supervisor, &mut result);
        result.outcome = outcome.unwrap_or_else(Outcome::Failure);
        if !job.prune_below.is_empty() && !matches!(result.outcome, Outcome::Failure(_)) {
            self.git.prune(key.run, &job.prune_below.as_str().into());
        }
        if self.strikes(Fault::SupervisorLost) {
            return self.lose_supervisor(at, key);
        }
        self.note(format_args!("{key} ends: {:?}", result.outcome));
        self.write_result(at, key, result);
    }

    fn work(
        &mut self,
        at: usize,
        key: Key,
        supervisor: &Supervisor,
        result: &mut JobResult,
    ) -> Result<Outcome, Failure> {
        let (job, paid) = (&*supervisor.job, supervisor.has_agent);
        if paid {
            self.spend(result);
        }
        // It may finish before it sees that it is to stop.
        let mishap = if supervisor.stopping && self.dice.percent(75) {
            Some(Failure::new(FailureKind::Stopped, "stopped"))
        } else {
            overspent(job, result).or_else(|| self.mishap(paid))
        };
        match (&job.work, mishap) {
            (Some(Work::Build(build)), Some(failure)) if paid => {
                Err(self.save(key, build, failure))
            }
            (_, Some(failure)) => Err(failure),
            (Some(Work::Prepare(_)), _) => {
                let base = self.tip_of_main(key);
                self.push(key, &base).map(|()| Outcome::Prepared(base))
            }
            (Some(Work::Build(build)), _) if build.call.is_none() => {
                self.take_given_work(key, build).map(Outcome::Built)
            }
            (Some(Work::Build(build)), _) => self.build(at, key, job, build).map(Outcome::Built),
            (Some(Work::Check(check)), _) => {
                let commit = check.commit.as_str().into();
                Ok(Outcome::Checked(self.check(key, job, &commit, &check.commands, &[job.task_id])))
            }
            (Some(Work::Evaluate(review) | Work::Arbitrate(review)), _) => {
                Ok(Outcome::Verdict(self.review(key, review)))
            }
            (Some(Work::Land(land)), _) => self.merge(key, job, land).map(Outcome::Merged),
            (Some(Work::Publish(PublishJob { commit, branch })), _) => {
                self.git.branches.entry(branch.clone()).or_insert_with(|| commit.as_str().into());
                Ok(Outcome::Published(branch.clone()))
            }
            (Some(Work::Cleanup(_)), _) => {
                self.git.refs.retain(|job, _| job.run != key.run);
                Ok(Outcome::CleanedUp)
            }
            (None, _) => Err(Failure::new(FailureKind::Permanent, "the job has no work")),
        }
    }

    /// It has usually moved on since a job last looked.
    fn tip_of_main(&mut self, key: Key) -> Commit {
        let last = self.git.mains.get(&key.run).cloned();
        if let Some(last) = last.clone().filter(|_| self.dice.percent(15)) {
            return last;
        }
        let mut changes =
            last.as_ref().map(|it| self.git.node(it).changes.clone()).unwrap_or_default();
        changes.extend(last.is_some().then_some(key));
        let (parents, is_broken) = (last.into_iter().collect(), self.dice.percent(20));
        let tip = self.git.commit(Node { parents, changes, is_broken, ..Node::default() });
        self.git.mains.insert(key.run, tip.clone());
        tip
    }

    /// Commits what a person or an earlier attempt has made, with what has landed since.
    fn take_given_work(&mut self, key: Key, build: &BuildJob) -> Result<Built, Failure> {
        let mut built = Built { summary: build.given_summary.clone(), ..Built::default() };
        if build.given_commit.is_empty() {
            return Ok(built);
        }
        let [origin, given] =
            [&build.origin_commit, &build.given_commit].map(|it| it.as_str().into());
        let mut tree = self.git.node(&given).clone();
        tree.changes.extend(&self.git.node(&origin).changes);
        if build.given_summary == BY_HAND {
            self.edit(key, &mut tree);
        }
        if tree.has_markers {
            built.unresolved_files = vec![format!("marked-{key}.rs")];
        }
        let commit = self.commit_of(key, build, origin.clone(), tree);
        if commit != origin {
            self.push(key, &commit)?;
        }
        Ok(Built { commit: Some(commit), ..built })
    }

    fn build(
        &mut self,
        at: usize,
        key: Key,
        job: &Job,
        build: &BuildJob,
    ) -> Result<Built, Failure> {
        let built = self.finished_turn(at, key, job, build).unwrap_or_else(|| {
            let mut built = self.take_turn(key, build);
            let edits = self.dice.percent(if built.subtasks.is_empty() { 90 } else { 40 });
            built.commit = self.snapshot(key, build, edits);
            if built.commit.as_ref().is_some_and(|commit| self.git.node(commit).has_markers) {
                built.unresolved_files = vec![format!("marked-{key}.rs")];
            }
            let resolves =
                build.resolution.as_ref().is_some_and(|it| !it.conflicted_files.is_empty());
            built.only_resolves = resolves && self.dice.percent(70);
            built
        });
        let (origin, number) = (build.origin_commit.clone(), build.turn);
        let turn = FinishedTurn { origin, number, built: built.clone() };
        self.machines[at].turns.insert((key.run, job.task_id), turn);
        if let Some(commit) = built.commit.as_ref().filter(|it| it.as_str() != build.origin_commit)
        {
            self.push(key, commit).map_err(|failure| Failure { checkout_kept: true, ..failure })?;
        }
        Ok(built)
    }

    /// One commit of what is in the checkout, or the origin if that has not changed.
    fn snapshot(&mut self, key: Key, build: &BuildJob, edits: bool) -> Option<Commit> {
        let given = |text: &str| (!text.is_empty()).then(|| Commit::from(text));
        let origin = given(&build.origin_commit)?;
        let mut tree = self.git.node(&given(&build.saved_commit).unwrap_or(origin.clone())).clone();
        if edits {
            self.edit(key, &mut tree);
        }
        Some(self.commit_of(key, build, origin, tree))
    }

    fn edit(&mut self, key: Key, tree: &mut Node) {
        tree.changes.insert(key);
        tree.has_markers &= self.dice.percent(25);
        tree.is_broken &= self.dice.percent(60);
    }

    fn commit_of(&mut self, key: Key, build: &BuildJob, origin: Commit, tree: Node) -> Commit {
        let before = self.git.node(&origin);
        if tree.changes == before.changes {
            return origin;
        }
        let parents = if build.amend { before.parents.clone() } else { vec![origin] };
        self.git.commit(Node { parents, maker: Some(key), ..tree })
    }

    /// Pushes what an agent left when it ended with `failure`.
    fn save(&mut self, key: Key, build: &BuildJob, failure: Failure) -> Failure {
        let edits = self.dice.bool();
        match self.snapshot(key, build, edits) {
            Some(commit) if commit.as_str() == build.origin_commit => failure,
            Some(commit) if self.push(key, &commit).is_ok() => {
                Failure { saved: Some(commit), ..failure }
            }
            _ => Failure { checkout_kept: true, ..failure },
        }
    }

    pub(super) fn push(&mut self, key: Key, commit: &Commit) -> Result<(), Failure> {
        if self.strikes(Fault::PushFailed) {
            return Err(Failure::new(FailureKind::Crashed, "the push failed"));
        }
        self.git.refs.insert(key, commit.clone());
        Ok(())
    }
}
