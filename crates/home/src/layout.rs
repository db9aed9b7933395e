//! The layout of an executor's directory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use retake_core::RunId;
use retake_proto::v1::JobKey;

use crate::environment::{self, Variables};
use crate::{TaskDir, files};

const SCRATCH: &str = "scratch";
const CHECKOUTS: &str = "checkouts";

/// An executor's directory.
///
/// ```text
/// jobs/<run>.<job>/            task directories
/// scratch/                     task directories that are being made or removed
/// checkouts/<run>/             links to the checkouts that it holds, and what its commits left out
/// pool/                        the checkouts, in use or waiting for a job
/// git/                         one object cache per repository
/// locks/                       by which the checks of one repository take turns
/// cache/<namespace>/           RETAKE_CACHE_DIR
/// sandbox/<namespace>/         the caches of sandboxed jobs, which no other job uses
/// environments/<run>           the environment of the shell that submitted the run
/// secrets/<namespace>/<name>   secrets, unless they are kept elsewhere
/// reserve-<n>                  space that is set aside for when the disk is full
/// bin/<identity>/retake        the programs that supervisors run from
/// ```
#[derive(Clone, Debug)]
pub struct Home {
    root: PathBuf,
    secrets: PathBuf,
}

impl Home {
    /// The directory at `root`. Nothing is created until it is needed.
    pub fn new(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = std::path::absolute(root)?;
        Ok(Self { secrets: root.join("secrets"), root })
    }

    /// Looks for secrets in `<dir>/<namespace>/<name>`.
    pub fn with_secrets(self, dir: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { secrets: std::path::absolute(dir)?, ..self })
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Where every job writes. They are made on first use.
    pub fn work_places(&self) -> [PathBuf; 3] {
        [self.jobs(), self.root.join(SCRATCH), self.root.join(CHECKOUTS)]
    }

    /// Whether a job of this run has had a place to work here.
    pub fn has_checkouts(&self, run_id: &str) -> bool {
        self.checkouts(run_id).is_ok_and(|dir| dir.exists())
    }

    /// Gives one of the executor's own files this content at once and on disk, or not at all.
    pub fn write_file(&self, name: &str, content: &str) -> io::Result<()> {
        files::replace(&self.root.join(name), content.as_bytes())
    }

    /// A job's task directory, if it has one.
    pub fn task_dir(&self, key: &JobKey) -> io::Result<Option<TaskDir>> {
        let dir = TaskDir::at(self, key)?;
        Ok(dir.path().try_exists().map_err(files::on("find", dir.path()))?.then_some(dir))
    }

    /// Every task directory.
    pub fn task_dirs(&self) -> io::Result<Vec<TaskDir>> {
        let paths = files::children(&self.jobs())?;
        Ok(paths
            .iter()
            .filter_map(|path| TaskDir::at(self, &TaskDir::key_of(path)?).ok())
            .collect())
    }

    /// Leaves a shell's environment, and this process's umask, for the jobs of a run, which is yet to be submitted.
    pub fn write_environment(
        &self,
        run_id: &str,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> io::Result<()> {
        let file = self.environments().join(valid_run(run_id)?);
        let kept = variables.into_iter().filter(|(name, _)| environment::is_inherited(name));
        let kept = kept.chain([environment::own_umask()]);
        files::create_dir(&self.environments())?;
        files::replace(&file, &environment::encode(kept))
    }

    /// The environment that was left for a run, if any was.
    pub fn left_environment(&self, run_id: &str) -> io::Result<Option<Variables>> {
        let bytes = files::read(&self.environments().join(valid_run(run_id)?))?;
        Ok(bytes.map(|bytes| environment::decode(&bytes)))
    }

    /// The runs that have files here, each with the time of the latest. A run's environment is
    /// written before the run exists, so an unknown run with a recent time may not be a deleted one.
    pub fn runs(&self) -> io::Result<BTreeMap<String, SystemTime>> {
        let mut runs = BTreeMap::new();
        for dir in [self.jobs(), self.root.join(CHECKOUTS), self.environments()] {
            for path in files::children(&dir)? {
                let run = path.file_stem().and_then(|stem| stem.to_str());
                let Some(run) = run.filter(|run| RunId::is_valid(run)) else { continue };
                let Ok(time) = path.metadata().and_then(|it| it.modified()) else { continue };
                let latest = runs.entry(run.to_owned()).or_insert(time);
                *latest = time.max(*latest);
            }
        }
        Ok(runs)
    }

    /// Removes all that a deleted run left. While one of its supervisors lives, this asks it to
    /// stop, removes nothing and returns `false`.
    pub fn remove_run(&self, run_id: &str) -> io::Result<bool> {
        let checkouts = self.checkouts(run_id)?;
        let mut dirs = self.task_dirs()?;
        dirs.retain(|dir| dir.key().run_id == run_id);
        let mut idle = true;
        for dir in &dirs {
            if dir.is_alive()? {
                idle = false;
                dir.request_stop()?;
            }
        }
        if idle {
            for dir in &dirs {
                dir.end_leftovers()?;
                dir.remove()?;
            }
            files::remove(&checkouts)?;
            self.pool().trim()?;
            files::remove(&self.environments().join(run_id))?;
        }
        Ok(idle)
    }

    /// Removes what a crash left half made or half removed. Call it on start, before any other use.
    pub fn tidy(&self) -> io::Result<()> {
        files::remove(&self.root.join(SCRATCH))
    }

    /// What a run's jobs inherit: the submitting shell's variables, or else this process's.
    pub fn environment(&self, run_id: &str) -> io::Result<Variables> {
        let own = || std::env::vars_os().filter(|(name, _)| environment::is_inherited(name));
        let mut variables = self.left_environment(run_id)?.unwrap_or_else(|| own().collect());
        variables.retain(|(name, _)| environment::is_inherited(name) || name == environment::UMASK);
        Ok(variables)
    }

    /// A new name in a directory from which a rename into `jobs/` is atomic.
    pub(crate) fn scratch(&self) -> io::Result<PathBuf> {
        let dir = self.root.join(SCRATCH);
        files::create_dir(&dir)?;
        Ok(dir.join(uuid::Uuid::new_v4().to_string()))
    }

    pub(crate) fn jobs(&self) -> PathBuf {
        self.root.join("jobs")
    }

    /// Where the jobs of a run work.
    pub fn checkouts(&self, run_id: &str) -> io::Result<PathBuf> {
        Ok(self.root.join(CHECKOUTS).join(valid_run(run_id)?))
    }

    /// The link to the checkout of a task's builders, if its run has a repository.
    pub fn task_checkout(&self, run_id: &str, task_id: u32) -> io::Result<PathBuf> {
        Ok(self.checkouts(run_id)?.join(format!("task-{task_id}")))
    }

    /// Where the repositories' object caches are.
    pub fn git_caches(&self) -> PathBuf {
        self.root.join("git")
    }

    /// Where the locks are by which checks take turns.
    pub fn locks(&self) -> PathBuf {
        self.root.join("locks")
    }

    /// Where each namespace's `RETAKE_CACHE_DIR` is.
    pub fn caches(&self) -> PathBuf {
        self.root.join("cache")
    }

    /// Where each namespace has the caches of its sandboxed jobs.
    pub fn sandbox_caches(&self) -> PathBuf {
        self.root.join("sandbox")
    }

    pub(crate) fn programs(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// Where each namespace's directory of secrets is.
    pub fn secrets(&self) -> &Path {
        &self.secrets
    }

    fn environments(&self) -> PathBuf {
        self.root.join("environments")
    }
}

/// `run_id`, if it may be part of a path.
pub(crate) fn valid_run(run_id: &str) -> io::Result<&str> {
    if RunId::is_valid(run_id) {
        return Ok(run_id);
    }
    let message = format!("{run_id:?} is not a run's id, which is 6 to 40 letters and digits");
    Err(io::Error::new(ErrorKind::InvalidInput, message))
}
