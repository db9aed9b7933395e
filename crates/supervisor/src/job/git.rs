//! Git's steps, each under a time limit.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use fail::fail_point;
use retake_core::outcome::{Failure, FailureKind};
use retake_core::warning::{Warning, WarningKind};
use retake_git::{Cache, Commit, Error, Identity, LocalRepo, Repository};
use retake_home::SAVE_LIMIT;
use retake_proto::v1;
use retake_proto::v1::job::Work;
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::{Step, Supervisor, crashed, given, permanent, timed_out};
use crate::processes::PATIENCE;

/// The pauses between the tries of a push, in tenths of a grace.
const PUSH_PAUSES: [u32; 2] = [1, 4];

impl Supervisor<'_> {
    /// The cache of the job's repository, if it has one.
    pub(super) fn cache(&self) -> Step<Option<Cache>> {
        let Some(repository) = &self.job.repository else { return Ok(None) };
        if let Some(cache) = self.cache.get() {
            return Ok(Some(cache.clone()));
        }
        let identity = match (&repository.author, &self.job.work) {
            (Some(it), _) => Some(Identity { name: it.name.clone(), email: it.email.clone() }),
            (None, Some(Work::Build(_) | Work::Land(_))) => {
                self.git(|| Ok(local_identity(Path::new(&repository.url))))?
            }
            (None, _) => None,
        };
        let exchange = given(&repository.exchange).map(str::to_owned);
        let repository = Repository { url: repository.url.clone(), exchange, identity };
        let mut cache = Cache::open(&self.git_caches()?, &repository).map_err(failure)?;
        if let Some(base) = given(&self.job.base_commit).filter(|_| self.is_sandboxed()) {
            cache = cache.with_addresses_of(commit(base)?);
        }
        Ok(Some(self.cache.get_or_init(|| cache).clone()))
    }

    pub(super) fn git_caches(&self) -> Step<PathBuf> {
        self.confinement.git_caches(&self.dir.home().git_caches(), self.job)
    }

    pub(super) fn required_cache(&self) -> Step<Cache> {
        self.cache()?.ok_or_else(|| permanent("this job needs a repository, and names none"))
    }

    /// A step that can be repeated, so that a stop ends it at once.
    pub(super) fn git<T: Send>(&self, step: impl FnOnce() -> Result<T, Error> + Send) -> Step<T> {
        self.git_until(self.setup_deadline, step)
    }

    pub(super) fn git_until<T: Send>(
        &self,
        deadline: Instant,
        step: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Step<T> {
        self.watch.check()?;
        let done = self.bounded(deadline, Duration::ZERO, step).inspect_err(|failure| {
            // The retry starts at once, and a short outage must not use them all up.
            if failure.kind == FailureKind::Crashed {
                self.watch.pause(self.watch.grace);
            }
        });
        done?.ok_or_else(|| {
            let late = timed_out("git was at work", self.setup_timeout, "setup_timeout");
            self.watch.check().err().unwrap_or(late)
        })
    }

    /// A step that saves an agent's work, which a stop only hurries.
    pub(super) fn git_saving<T: Send>(
        &self,
        step: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Step<T> {
        let limit = self.setup_timeout.max(SAVE_LIMIT);
        self.bounded(Instant::now() + limit, SAVE_LIMIT, step)?.ok_or_else(|| {
            let late = timed_out("git was saving the work", limit, "setup_timeout");
            let message = format!("git had not saved the work {SAVE_LIMIT:?} after the stop");
            self.watch.check().err().map_or(late, |stopped| Failure { message, ..stopped })
        })
    }

    /// Pushes to the job's ref, and tries again after a failure that may pass.
    pub(super) fn push(&mut self, cache: &Cache, commit: &Commit) -> Step<()> {
        let (run, job) = (&self.job.run_id, self.job.job_id.to_string());
        let push = || cache.push(commit, run, &job);
        let is_work = matches!(self.job.work, Some(Work::Build(_)));
        let mut pauses = PUSH_PAUSES.into_iter();
        fail_point!("supervisor.before-push");
        loop {
            let pushed = if is_work { self.git_saving(push) } else { self.git(push) };
            fail_point!("supervisor.after-push");
            self.mend_exchange(cache, commit, pushed.is_ok());
            match (pushed, pauses.next()) {
                (Err(failure), Some(pause)) if failure.kind == FailureKind::Crashed => {
                    self.note(format_args!("trying again: {}", failure.message));
                    self.watch.pause(self.watch.grace * pause / 10);
                }
                (Err(failure), _) if self.job.repository.as_ref().is_some_and(has_no_exchange) => {
                    return Err(advise(
                        failure,
                        "If it takes no refs under refs/retake/, or only signed commits, set `exchange` in the plan to a repository that does.",
                    ));
                }
                (pushed, _) => return pushed,
            }
        }
    }

    /// After a push that failed, damage may be the cause, and any of Retake's refs may have it. What
    /// cannot be mended now is looked for again before the run's branch is published.
    fn mend_exchange(&mut self, cache: &Cache, pushed: &Commit, has_arrived: bool) {
        let base = given(&self.job.base_commit).unwrap_or(pushed.as_str());
        let base = commit(base).ok().filter(|_| has_arrived);
        let push_failure = self.git_failure.take();
        if self.git_saving(|| cache.mend_exchange(pushed, base.as_ref())).unwrap_or(false) {
            self.warn_of_mending();
        }
        self.git_failure.set(push_failure);
    }

    pub(super) fn warn_of_mending(&mut self) {
        let text = "The repository had lost objects that Retake's refs lead to, as it can when \
                    `git gc --prune=now` runs during a push. They were put back.";
        self.warn(Warning::new(WarningKind::RepositoryMended, text, Vec::new()));
    }

    /// Runs `step` in a thread, and cuts it short by ending the processes that it waits for: at
    /// `deadline`, or `after_stop` after the job was told to end. Then it gives `None`, since what a
    /// killed git seems to say cannot be trusted.
    fn bounded<T: Send>(
        &self,
        mut deadline: Instant,
        after_stop: Duration,
        step: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Step<Option<T>> {
        self.still_armed.clone().map_or(Ok(()), Err)?;
        let (done, at_work) = io::pipe().map_err(crashed)?;
        let is_done = |until| self.watch.wait(vec![PollFd::new(&done, PollFlags::IN)], until);
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _closed_when_done = at_work;
                step()
            });
            let worker = worker.map_err(crashed)?;
            loop {
                if let Some(stop_time) = self.watch.stop_time() {
                    deadline = deadline.min(stop_time + after_stop);
                }
                if is_done(deadline) {
                    let result = worker.join().map_err(|_| crashed("a git step panicked"))?;
                    let remember = |it: &Failure| self.git_failure.set(Some(it.message.clone()));
                    return result.map(Some).map_err(failure).inspect_err(remember);
                }
                if Instant::now() >= deadline {
                    break;
                }
            }
            // Git removes its lock files on SIGTERM.
            let kill_at = Instant::now() + self.watch.grace;
            while !is_done(Instant::now() + PATIENCE) {
                let signal = if Instant::now() < kill_at { Signal::TERM } else { Signal::KILL };
                self.watch.family().signal(signal);
            }
            drop(worker.join());
            Ok(None)
        })
    }
}

/// A commit that a job names.
pub(super) fn commit(id: &str) -> Step<Commit> {
    id.parse().map_err(failure)
}

pub(super) fn failure(error: Error) -> Failure {
    match error {
        Error::RepositoryMissing(path) => permanent(format!(
            "this executor cannot see a git repository at {path}: \
             check the path, or use a URL that every executor can reach"
        )),
        error if error.is_permanent() => permanent(error),
        error => crashed(error),
    }
}

/// Adds advice to a failure that trying again cannot mend.
pub(super) fn advise(failure: Failure, advice: &str) -> Failure {
    if failure.kind != FailureKind::Permanent {
        return failure;
    }
    Failure { message: format!("{}\n{advice}", failure.message), ..failure }
}

fn has_no_exchange(repository: &v1::Repository) -> bool {
    given(&repository.exchange).is_none_or(|exchange| exchange == repository.url)
}

fn local_identity(repository: &Path) -> Option<Identity> {
    let repository = repository.is_absolute().then(|| LocalRepo::discover(repository))?;
    repository.ok()??.identity().ok()?
}
