//! A build in a repository: from the checkout to the pushed commit.

use retake_core::outcome::{Built, Failure};
use retake_core::{prompt, text};
use retake_git::{Cache, Candidate, Checkout, Commit, Snapshot};
use retake_proto::v1::{BuildJob, LogStream};

use super::ledger::{Ledger, Stage, Turn};
use super::setup_failed;
use crate::job::git::{commit, failure};
use crate::job::{Step, Supervisor, crashed, given};

/// What a build's git steps share.
struct Site<'a> {
    build: &'a BuildJob,
    cache: Cache,
    origin: Commit,
    base: Commit,
}

impl Supervisor<'_> {
    pub(super) fn build_commit(&mut self, build: &BuildJob, ledger: &mut Ledger) -> Step<Built> {
        let (cache, run) = (self.required_cache()?, &self.job.run_id);
        let (origin, base) = (commit(&build.origin_commit)?, commit(&self.job.base_commit)?);
        self.git(|| cache.ensure(run, &[&origin, &base]))?;
        let site = Site { build, cache, origin, base };
        let left = Checkout::open(&site.cache, &ledger.checkout).map_err(failure)?;
        let left = left.filter(|_| ledger.holds_checkout());
        self.fetch_earlier_work(&site, ledger)?;

        if let Some(Stage::Pushed { commit: id, unresolved, .. }) = ledger.stage().cloned()
            && let Some(turn) = self.finished_turn(build, ledger)
        {
            return self.deliver(&site, ledger, turn, &commit(&id)?, unresolved);
        }
        if let Some(checkout) = &left
            && let Some(turn) = self.finished_turn(build, ledger)
        {
            return self.complete(&site, ledger, checkout, turn);
        }
        let agent = self.agent()?;
        let is_fresh = ledger.is_as_fresh_as(build.saved_job_id);
        let session =
            if is_fresh { ledger.session(agent.call) } else { agent.call.session.clone() };
        let checkout = match left.filter(|_| is_fresh) {
            Some(checkout) => {
                self.note("going on in the checkout that an earlier job left");
                checkout
            }
            None => self.fresh_checkout(&site, ledger)?,
        };
        match self.take_turn(build, ledger, &agent, checkout.path(), session) {
            Ok(turn) => self.complete(&site, ledger, &checkout, turn),
            Err(failure) => Err(self.save(&site, ledger, &checkout, failure)),
        }
    }

    /// Fetches the commit that what an earlier job left here builds on, in case the cache has been
    /// rebuilt since. If that fails, the step that needs the commit says so.
    fn fetch_earlier_work(&self, site: &Site<'_>, ledger: &Ledger) -> Step<()> {
        let id = match ledger.stage() {
            Some(Stage::Pushed { commit, .. }) => commit,
            Some(Stage::Working | Stage::Finished(_)) => &site.build.saved_commit,
            Some(Stage::Saved { .. }) | None => return Ok(()),
        };
        let Some(earlier) = given(id).map(commit).transpose()? else { return Ok(()) };
        let run = &self.job.run_id;
        self.git(|| Ok(site.cache.ensure(run, &[&earlier]).ok())).map(drop)
    }

    /// A checkout with the freshest saved work, set up for an agent. On failure there is none.
    fn fresh_checkout(&mut self, site: &Site<'_>, ledger: &mut Ledger) -> Step<Checkout> {
        let saved = match ledger.stage() {
            Some(Stage::Saved { commit } | Stage::Pushed { commit, .. })
                if ledger.is_as_fresh_as(site.build.saved_job_id) =>
            {
                commit
            }
            _ => &site.build.saved_commit,
        };
        let saved = given(saved).map(commit).transpose()?.filter(|saved| *saved != site.origin);
        let (run, dir) = (&self.job.run_id, ledger.checkout.clone());
        // Older work here is given up only once the newer has arrived.
        self.git(|| site.cache.ensure(run, &Vec::from_iter(&saved)))?;
        ledger.release_checkout().map_err(crashed)?;
        let made = self.git(|| {
            Checkout::remove(&dir)?;
            let checkout = Checkout::create(&site.cache, &dir, &site.origin)?;
            saved.iter().try_for_each(|saved| checkout.restore(saved))?;
            Ok(checkout)
        });
        let is_pristine = saved.is_none() && site.origin == site.base;
        let ready = made.and_then(|it| self.set_up_for_agent(&it, is_pristine).map(|()| it));
        ready.inspect_err(|_| self.remove_checkout(&dir))
    }

    fn set_up_for_agent(&mut self, checkout: &Checkout, is_pristine: bool) -> Step<()> {
        let copies = self.job.repository.as_ref().is_some_and(|it| !it.copy.is_empty());
        if self.job.setup.is_empty() && !copies {
            return Ok(());
        }
        match self.set_up(checkout.path())? {
            Some(failed) if is_pristine => return Err(setup_failed(&failed.output())),
            Some(failed) => {
                self.note("`setup` failed, maybe for an earlier change: the agent may fix it");
                self.prompt_additions.push(prompt::setup_failed(&self.job.setup, &failed.output()));
            }
            None => {}
        }
        let changed = self.git(|| checkout.record_setup())?;
        if !changed.is_empty() {
            self.note(format_args!(
                "what `setup` changed in these tracked files stays out of the commit, \
                 unless the agent changes them further: {}",
                text::head(&changed.join(", "), 1_000)
            ));
        }
        Ok(())
    }

    fn complete(
        &mut self,
        site: &Site<'_>,
        ledger: &mut Ledger,
        checkout: &Checkout,
        turn: Turn,
    ) -> Step<Built> {
        let candidate = self.snapshot(site, checkout, &turn.message);
        let built = candidate.and_then(|Candidate { commit, unresolved, .. }| {
            self.deliver(site, ledger, turn, &commit, unresolved)
        });
        built.map_err(|failure| {
            if !checkout.path().exists() {
                return failure;
            }
            let (cause, path) = (&failure.message, checkout.path().display());
            Failure { message: format!("{cause}\nThe agent's work is kept in {path}"), ..failure }
        })
    }

    fn deliver(
        &mut self,
        site: &Site<'_>,
        ledger: &mut Ledger,
        turn: Turn,
        candidate: &Commit,
        unresolved: Vec<String>,
    ) -> Step<Built> {
        let built = Built {
            commit: Some(candidate.as_str().into()),
            unresolved_files: unresolved.clone(),
            only_resolves: self.only_resolves(site, candidate),
            ..turn.clone().built()?
        };
        if *candidate != site.origin {
            self.push(&site.cache, candidate)?;
        }
        self.let_go(
            site,
            ledger,
            Stage::Pushed { turn, commit: candidate.to_string(), unresolved },
        );
        self.log_diff(LogStream::Diff, &site.cache, &site.base, candidate);
        if self.job.attempt > 1 {
            self.log_diff(LogStream::FixDiff, &site.cache, &site.origin, candidate);
        }
        Ok(built)
    }

    /// If git cannot tell, the change gets its full review.
    fn only_resolves(&self, site: &Site<'_>, candidate: &Commit) -> bool {
        let Some(resolution) = &site.build.resolution else { return false };
        let (cache, run) = (&site.cache, &self.job.run_id);
        let answer = self.git_saving(|| {
            let merge: Commit = resolution.merge_commit.parse()?;
            cache.ensure(run, &[&merge])?;
            cache.only_resolves(&merge, candidate, &resolution.conflicted_files)
        });
        answer.unwrap_or(false)
    }

    /// Pushes what an agent left when it ended with `failure`.
    fn save(
        &mut self,
        site: &Site<'_>,
        ledger: &mut Ledger,
        checkout: &Checkout,
        mut failure: Failure,
    ) -> Failure {
        let message = format!("Unfinished work on {}", self.job.task_path);
        let saved = self.snapshot(site, checkout, &message).and_then(|saved| {
            if saved.changed {
                self.push(&site.cache, &saved.commit)?;
            }
            Ok(saved)
        });
        match saved {
            Ok(Candidate { commit, changed, .. }) => {
                failure.saved = changed.then(|| commit.as_str().into());
                self.let_go(site, ledger, Stage::Saved { commit: commit.to_string() });
            }
            Err(Failure { message, .. }) => {
                let path = checkout.path().display();
                self.note(format_args!("the unfinished work is kept in {path}: {message}"));
            }
        }
        failure
    }

    fn snapshot(&self, site: &Site<'_>, checkout: &Checkout, message: &str) -> Step<Candidate> {
        let Site { origin, base, build, .. } = site;
        self.git_saving(|| {
            checkout.snapshot(Snapshot { origin, amend: build.amend, base, message })
        })
    }

    /// Records that the work is pushed, and then removes the checkout.
    fn let_go(&mut self, site: &Site<'_>, ledger: &mut Ledger, stage: Stage) {
        if let Err(error) = ledger.record(stage, self.spent.session.as_ref()) {
            return self.note(error);
        }
        match Checkout::open(&site.cache, &ledger.checkout) {
            Ok(Some(checkout)) => self.retire(&checkout, &ledger.checkout),
            _ => self.remove_checkout(&ledger.checkout),
        }
    }
}
