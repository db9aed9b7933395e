//! A build in a repository: from the checkout to the pushed commit.

use std::path::Path;

use retake_core::outcome::{Built, Failure};
use retake_core::{format, text};
use retake_git::{Cache, Candidate, Checkout, Commit, Difference, Fate, Snapshot, Start};
use retake_proto::v1::{BuildJob, LogStream};

use super::ledger::{Delivery, Ledger, Stage, Turn};
use super::setup_failed;
use crate::job::git::commit;
use crate::job::{Step, Supervisor, copy, crashed, given, permanent, redact};

/// What a build's git steps share.
pub(super) struct Site<'a> {
    pub build: &'a BuildJob,
    pub run_id: &'a str,
    pub workdir: &'a str,
    pub cache: Cache,
    pub origin: Commit,
    pub base: Commit,
}

impl Supervisor<'_> {
    pub(super) fn build_commit(&mut self, build: &BuildJob, ledger: &mut Ledger) -> Step<Built> {
        let (cache, run) = (self.required_cache()?, &self.job.run_id);
        let (origin, base) = (commit(&build.origin_commit)?, commit(&self.job.base_commit)?);
        self.git(|| cache.ensure(run, &[&origin, &base]))?;
        let site = Site { build, run_id: run, workdir: &self.job.workdir, cache, origin, base };
        let left = self.held_checkout(&site.cache, &ledger.checkout)?;
        let left = left.filter(|_| ledger.holds_checkout());
        self.fetch_earlier_work(&site, ledger)?;

        if let Some(Stage::Pushed(delivery)) = ledger.stage().cloned()
            && self.finished_turn(build, ledger).is_some()
        {
            return self.deliver(&site, ledger, delivery);
        }
        if build.call.is_none() {
            return self.take_given_work(&site, ledger);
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

    /// Treats a commit's files as if an agent had left them.
    fn take_given_work(&mut self, site: &Site<'_>, ledger: &mut Ledger) -> Step<Built> {
        let (build, link) = (site.build, ledger.checkout.clone());
        let work = commit(&build.given_commit)?;
        let work = self.git(|| {
            site.cache.ensure(site.run_id, &[&work])?;
            site.cache.catch_up(&work, &site.origin, build.amend)
        })?;
        self.note("no agent is started: the work was given");
        // Only `format` needs what `setup` makes.
        let checkout = if build.format_commands.is_empty() {
            let checkout = self.new_checkout(&site.cache, &link, &site.origin, Start::Warm)?;
            self.git(|| checkout.restore(&work).and_then(|()| checkout.record_setup()))
                .map(|_| checkout)
        } else {
            self.prepared_checkout(site, &link, Some(&work), Start::Warm)
        };
        let built = Built { summary: build.given_summary.clone(), ..Built::default() };
        let turn = Turn::new(build.turn, self.commit_message(build, &built.summary), built, vec![]);
        let delivery = checkout.and_then(|checkout| self.make_commit(site, &checkout, turn));
        let built = delivery.and_then(|delivery| self.deliver(site, ledger, delivery));
        built.inspect_err(|_| self.remove_checkout(&link))
    }

    /// Fetches the commit that what an earlier job left here builds on, in case the cache has been
    /// rebuilt since. If that fails, the step that needs the commit says so.
    fn fetch_earlier_work(&self, site: &Site<'_>, ledger: &Ledger) -> Step<()> {
        let id = match ledger.stage() {
            Some(Stage::Pushed(delivery)) => &delivery.commit,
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
            Some(Stage::Saved { commit } | Stage::Pushed(Delivery { commit, .. }))
                if ledger.is_as_fresh_as(site.build.saved_job_id) =>
            {
                commit
            }
            _ => &site.build.saved_commit,
        };
        let saved = given(saved).map(commit).transpose()?.filter(|saved| *saved != site.origin);
        let (run, link) = (&self.job.run_id, ledger.checkout.clone());
        // Older work here is given up only once the newer has arrived.
        self.git(|| site.cache.ensure(run, &Vec::from_iter(&saved)))?;
        ledger.release_checkout().map_err(crashed)?;
        let ready = self.prepared_checkout(site, &link, saved.as_ref(), Start::Warm);
        ready.inspect_err(|_| self.remove_checkout(&link))
    }

    fn prepared_checkout(
        &mut self,
        site: &Site<'_>,
        link: &Path,
        saved: Option<&Commit>,
        start: Start,
    ) -> Step<Checkout> {
        let checkout = self.new_checkout(&site.cache, link, &site.origin, start)?;
        self.git(|| saved.iter().try_for_each(|saved| checkout.restore(saved)))?;
        match self.set_up(checkout.path(), Some(&checkout))? {
            Some(_) if self.doubts_setup(&checkout) => {
                return self.prepared_checkout(site, link, saved, Start::Cold);
            }
            Some(failed) if saved.is_none() && site.origin == site.base => {
                return Err(setup_failed(&failed.output()));
            }
            Some(failed) => self.tell_of_setup(&failed),
            None => {}
        }
        self.keep_out_of_commit(&checkout).map(|()| checkout)
    }

    /// Adds the last of what is no part of the agent's work, and notes all of that.
    fn keep_out_of_commit(&mut self, checkout: &Checkout) -> Step<()> {
        let is_set_up = !self.job.setup.is_empty() || !copy::paths(self.job).is_empty();
        if !(self.add_local_settings(checkout)? || is_set_up || checkout.is_warm()) {
            return Ok(());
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
        let delivery = self.make_commit(site, checkout, turn);
        let built = delivery.and_then(|delivery| self.deliver(site, ledger, delivery));
        built.map_err(|failure| {
            if !checkout.path().exists() {
                return failure;
            }
            let (cause, path) = (&failure.message, checkout.path().display());
            Failure { message: format!("{cause}\nThe agent's work is kept in {path}"), ..failure }
        })
    }

    fn make_commit(&mut self, site: &Site<'_>, checkout: &Checkout, turn: Turn) -> Step<Delivery> {
        let mut candidate = self.snapshot(site, checkout, &turn.message)?;
        let mut warnings = Vec::new();
        if !site.build.format_commands.is_empty() && !turn.asks() && is_fit_to_format(&candidate) {
            warnings = self.format(site, checkout)?;
            candidate = self.snapshot(site, checkout, &turn.message)?;
        }
        let account = self.account_for(site, checkout, &candidate)?;
        warnings.extend(account.warnings);
        // A scheduler of the first release would let the change go on.
        if let Some(objection) = warnings.iter().find(|warning| warning.is_objection())
            && self.job.format < format::BATCHES
        {
            return Err(permanent(objection));
        }
        warnings.iter_mut().for_each(|warning| redact::warning(self.mask, warning));
        Ok(Delivery {
            turn,
            commit: candidate.commit.to_string(),
            unresolved: candidate.unresolved,
            warnings: warnings.iter().map(Into::into).collect(),
            left_out: account.left_out.into_iter().map(Into::into).collect(),
        })
    }

    fn deliver(&mut self, site: &Site<'_>, ledger: &mut Ledger, delivery: Delivery) -> Step<Built> {
        let Site { cache, origin, base, .. } = site;
        let candidate = &commit(&delivery.commit)?;
        let built = Built {
            commit: Some(candidate.as_str().into()),
            unresolved_files: delivery.unresolved.clone(),
            only_resolves: self.only_resolves(site, candidate),
            ..self.result_of(delivery.turn.clone())?
        };
        if candidate != origin {
            self.push(cache, candidate)?;
        }
        delivery.warnings.iter().for_each(|warning| self.warn(warning.clone().into()));
        self.let_go(site, ledger, Stage::Pushed(delivery));
        self.notes.diff_size = self.log_diff(LogStream::Diff, cache, base, candidate);
        if self.job.attempt > 1 {
            self.notes.fix_diff_size = self.log_diff(LogStream::FixDiff, cache, origin, candidate);
        }
        Ok(built)
    }

    /// If git cannot tell, the change gets its full review.
    fn only_resolves(&self, site: &Site<'_>, candidate: &Commit) -> bool {
        let Some(resolution) = &site.build.resolution else { return false };
        let answer = self.git_saving(|| {
            let Some(merge) = site.merge()? else { return Ok(false) };
            site.cache.only_resolves(&merge, candidate, &resolution.conflicted_files)
        });
        answer.unwrap_or(false)
    }

    /// Pushes what an agent left when it ended with `failure`. The checkout stays if it has more.
    fn save(
        &mut self,
        site: &Site<'_>,
        ledger: &mut Ledger,
        checkout: &Checkout,
        mut failure: Failure,
    ) -> Failure {
        let message = format!("Unfinished work on {}", self.job.task_path);
        let saved = self.snapshot(site, checkout, &message).and_then(|saved| {
            // A retry would take the mask for the agent's own text, and never learn of the secret.
            if saved.differences.iter().any(|it| it.fate == Fate::Masked) {
                return Err(crashed("it holds a secret, and so is not pushed"));
            }
            if saved.changed {
                self.push(&site.cache, &saved.commit)?;
            }
            Ok((self.work_left_out(site, checkout, &saved)?, saved))
        });
        match saved {
            Ok((left_out, Candidate { commit, changed, .. })) => {
                failure.saved = changed.then(|| commit.as_str().into());
                if left_out.is_empty() {
                    self.let_go(site, ledger, Stage::Saved { commit: commit.to_string() });
                }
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
        let secrets = self.mask.telling_values();
        self.git_saving(|| {
            checkout.snapshot(Snapshot { origin, amend: build.amend, base, message, secrets })
        })
    }

    /// Records that the work is pushed, and then gives up the checkout.
    fn let_go(&mut self, site: &Site<'_>, ledger: &mut Ledger, stage: Stage) {
        let goes_on = match &stage {
            Stage::Pushed(it) => it.turn.goes_on() || it.commit == site.origin.as_str(),
            _ => true,
        };
        let is_reserved = goes_on && self.spent.session.is_some();
        if let Err(error) = ledger.record(stage, self.spent.session.as_ref()) {
            return self.note(error);
        }
        match self.held_checkout(&site.cache, &ledger.checkout) {
            Ok(Some(checkout)) => match self.set_aside(site, &checkout, ledger.stage()) {
                Ok(()) => self.retire(&checkout, &ledger.checkout, is_reserved),
                Err(failure) => {
                    self.note(format_args!("the checkout is kept: {}", failure.message))
                }
            },
            _ => self.remove_checkout(&ledger.checkout),
        }
    }
}

/// A formatter is not run on work that changes nothing, or that goes back to its builder anyway.
fn is_fit_to_format(candidate: &Candidate) -> bool {
    let is_refused = |it: &Difference| matches!(it.fate, Fate::Refused(_));
    candidate.changed
        && candidate.unresolved.is_empty()
        && !candidate.differences.iter().any(is_refused)
}
