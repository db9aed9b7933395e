//! Which of a job's places its sandbox opens, and what follows a sandboxed command.
//!
//! ```text
//! <checkout>/home, tmp                 HOME, which is a link, and the temporary directory
//! <checkout>/warm                      what HOME leads to for `setup`, `format` and checks
//! checkouts/<run>/home-<whose>         the same for an agent. Its sessions are there
//! sandbox/<namespace>/shared           RETAKE_CACHE_DIR
//! sandbox/<namespace>/{build,judge}    tools' caches
//! ```
//!
//! `<checkout>` is the directory around the working tree, or else one in the task directory.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use retake_core::plan::Sandbox;
use retake_core::warning::{Warning, WarningKind};
use retake_proto::v1::Job;
use retake_proto::v1::job::Work;
use retake_sandbox::{Enclosure, Refusal, Request, Terms};

use super::git::failure;
use super::{Step, Supervisor, crashed, name_for, permanent, secrets};

/// How a job's commands are confined.
pub(super) struct Confinement {
    pub terms: Terms,
    /// The sandbox that is in force, which may be none.
    pub sandbox: Sandbox,
}

impl Confinement {
    pub fn of(job: &Job) -> Step<Self> {
        let terms = Terms::from_environment().map_err(crashed)?;
        let asked = job.sandbox.clone().map(Sandbox::try_from).transpose().map_err(permanent)?;
        // Git also takes `file://HOST/PATH` for a path.
        let is_refused = |address: &&String| match retake_git::local_path(address) {
            Some(path) => !terms.allows_repository(&path),
            None => terms.floor.is_some() && address.starts_with("file:"),
        };
        let mut addresses = job.repository.iter().flat_map(|it| [&it.url, &it.exchange]);
        if let Some(address) = addresses.find(is_refused) {
            return Err(permanent(format!(
                "this executor requires a sandbox, so it takes no repository at {address}: \
                 use a URL, or start it with --sandbox-read for that path"
            )));
        }
        Ok(Self { sandbox: terms.sandbox_for(asked.unwrap_or_default()), terms })
    }

    /// Where among `all` the job's repositories are cached. If namespaces are kept apart, one must not
    /// get another's commits by naming its URL.
    pub fn git_caches(&self, all: &Path, job: &Job) -> Step<PathBuf> {
        Ok(if self.terms.floor.is_some() { all.join(secrets::namespace(job)?) } else { all.into() })
    }
}

impl Supervisor<'_> {
    pub(super) fn is_sandboxed(&self) -> bool {
        self.confinement.sandbox.is_on
    }

    /// The sandbox for a command in the tree at `top`, if the job has one. For an agent, `agent` has
    /// the words that start it.
    pub(super) fn enclose(&mut self, top: &Path, agent: Option<&str>) -> Step<Option<Enclosure>> {
        if !self.is_sandboxed() {
            return Ok(None);
        }
        let (job, cache) = (self.job, self.cache()?);
        let scratch = match top.parent().filter(|_| cache.is_some()) {
            Some(checkout) => checkout.to_owned(),
            None => self.dir.path().join("sandbox"),
        };
        // `retake report` finds the job by its file, and a builder's checkout by its link.
        let mut readable = vec![self.dir.job_file(), scratch.clone()];
        readable.extend(cache.iter().flat_map(|it| it.directories()));
        let is_builder = matches!(job.work, Some(Work::Build(_)));
        if is_builder {
            readable.extend(self.dir.home().task_checkout(&job.run_id, job.task_id));
        }
        let request = Request {
            terms: &self.confinement.terms,
            sandbox: &self.confinement.sandbox,
            retake: &self.dir.program().ok_or_else(|| crashed("the job's program is unknown"))?,
            agent,
            writable: vec![top.to_owned(), self.dir.agent_dir(), self.cache_dir()?],
            readable,
            clone: job.repository.as_ref().and_then(|it| retake_git::local_path(&it.url)),
            // The candidate's code runs in `setup`, and must not leave a reviewer its settings.
            home: match agent {
                Some(_) => self.agents_home()?,
                None => scratch.join(retake_git::KEPT_WHILE_WARM),
            },
            // A check must not pass because its builder has edited a dependency.
            caches: self.sandbox_caches()?.join(if is_builder { "build" } else { "judge" }),
            scratch,
        };
        let enclosure = Enclosure::new(&request).map_err(|error| match error.kind() {
            ErrorKind::Unsupported => permanent(error),
            _ => crashed(error),
        })?;
        if !std::mem::replace(&mut self.has_told_of_sandbox, true) {
            self.tell_of_sandbox(&enclosure);
        }
        Ok(Some(enclosure))
    }

    /// Ends the sandbox of a command whose processes are gone. `failure` is what it said if it
    /// failed, and gains a line for each thing that it was refused.
    pub(super) fn leave(
        &mut self,
        enclosure: Option<Enclosure>,
        top: &Path,
        failure: Option<&mut String>,
    ) {
        let Some(enclosure) = enclosure else { return };
        let refusals = enclosure.refusals(failure.as_deref().map(String::as_str));
        drop(enclosure);
        let lines: Vec<_> = refusals.iter().map(|it| self.explain(it)).collect();
        if !lines.is_empty() {
            let text = lines.join("\n");
            failure.into_iter().for_each(|said| *said = format!("{}\n{text}", said.trim_end()));
            self.warn(Warning::new(WarningKind::Sandbox, text, Vec::new()));
        }
        // What the command has done is recorded first. It is the next git step that fails.
        self.still_armed = self.disarm(top).err();
    }

    /// Makes it safe to run git in a tree that a sandboxed command may have written.
    pub(super) fn disarm(&self, top: &Path) -> Step<()> {
        if !self.is_sandboxed() {
            return Ok(());
        }
        retake_git::disarm(top, &self.git_caches()?).map_err(failure)
    }

    /// Where the namespace's sandboxed jobs have their caches.
    pub(super) fn sandbox_caches(&self) -> Step<PathBuf> {
        Ok(self.dir.home().sandbox_caches().join(secrets::namespace(self.job)?))
    }

    /// A builder's serves all its attempts, and a reviewer's only one.
    fn agents_home(&self) -> Step<PathBuf> {
        let job = self.job;
        let whose = match &job.work {
            Some(Work::Evaluate(review) | Work::Arbitrate(review)) => {
                format!("{}-{}", job.task_id, name_for(&[&review.evaluator]))
            }
            _ => job.anchor_id.to_string(),
        };
        Ok(self.checkouts()?.join(format!("home-{whose}")))
    }

    fn tell_of_sandbox(&mut self, enclosure: &Enclosure) {
        if let names @ [_, ..] = &enclosure.withheld()[..] {
            let names = names.join(", ");
            self.note(format_args!("the sandbox withholds what seem to be credentials in {names}"));
        }
        let asked = self.job.sandbox.iter().flat_map(|it| [&it.read, &it.write, &it.env]);
        if self.confinement.terms.floor.is_some() && asked.flatten().next().is_some() {
            self.note(
                "this executor requires its own sandbox, so `read`, `write` and `env` do not hold",
            );
        }
    }

    fn explain(&self, refusal: &Refusal) -> String {
        let (field, value) = refusal.setting();
        let remedy = match (&self.confinement.terms.floor, refusal) {
            (None, _) | (_, Refusal::Host(_)) => format!("add `{field}: [{value}]` to `sandbox`"),
            (Some(_), _) => format!("start the executor with `--sandbox-{field} {value}`"),
        };
        format!("The sandbox {refusal}. To allow it, {remedy}.")
    }
}
