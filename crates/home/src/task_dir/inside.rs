//! A task directory as its supervisor and its agent see it.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, setsid};
use serde::de::DeserializeOwned;

use super::{AGENT, CHILD, JOB, MARK, PID, SPENT, Spent, TaskDir};
use crate::processes::Identity;
use crate::{Home, environment, files};

impl TaskDir {
    /// The task directory at `path`, as a supervisor is told it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        let (Some(key), Some(root)) = (Self::key_of(&path), path.ancestors().nth(2)) else {
            let message = format!("{} is not a task directory", path.display());
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        };
        Ok(Self { path: path.clone(), ..Self::at(&Home::new(root)?, &key)? })
    }

    /// The task directory whose [`agent_dir`](Self::agent_dir) is `path`.
    pub fn around(path: &Path) -> io::Result<Self> {
        Self::open(path.parent().filter(|_| path.ends_with(AGENT)).unwrap_or(path))
    }

    /// Makes this process the directory's supervisor, and gives the job's mark. The lock must have
    /// come as standard input, so that no job is ever run a second time by hand.
    pub fn claim(&self) -> io::Result<String> {
        let file = self.path.join(PID);
        let expected = rustix::fs::stat(&file).map_err(|it| files::on("find", &file)(it.into()))?;
        let lock = std::fs::File::from(rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?);
        let given = rustix::fs::fstat(&lock)?;
        if (given.st_dev, given.st_ino, given.st_size) != (expected.st_dev, expected.st_ino, 0) {
            return Err(io::Error::other("a supervisor is started by its executor, and only once"));
        }
        fcntl_setfd(io::stdin(), FdFlags::CLOEXEC)?;
        setsid()?;
        environment::adopt_umask();
        let pid = format!("{}\n", std::process::id());
        lock.write_all_at(pid.as_bytes(), 0).map_err(files::on("write", &file))?;
        let mark = self.path.join(MARK);
        std::fs::read_to_string(&mark).map_err(files::on("read", &mark))
    }

    /// The directory of its executor.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// `RETAKE_TASK_DIR`, where the job's commands may write. In a directory that the first release
    /// made, that is the whole.
    pub fn agent_dir(&self) -> PathBuf {
        Some(self.path.join(AGENT)).filter(|dir| dir.is_dir()).unwrap_or_else(|| self.path.clone())
    }

    /// The file of the assignment, which `retake report` reads.
    pub fn job_file(&self) -> PathBuf {
        self.path.join(JOB)
    }

    /// `RETAKE_PROMPT_FILE`: unlike the log, it is not masked and holds one prompt.
    pub fn prompt_file(&self) -> PathBuf {
        self.agent_dir().join("prompt.txt")
    }

    /// The file of the agent's reports.
    pub fn reports(&self) -> PathBuf {
        self.agent_dir().join("reports.json")
    }

    /// What that file holds, if there is one.
    pub fn read_reports<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let file = self.reports();
        let read = || {
            let bytes = files::read_untrusted(rustix::fs::CWD, &file)?;
            Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
        };
        read().map_err(files::on("read", &file))
    }

    /// Notes a process that may drop the mark. Without the note there is still the mark.
    pub fn record_child(&self, pid: Pid) {
        if let Some(Ok(identity)) = Identity::of(pid).map(|it| serde_json::to_vec(&it)) {
            std::fs::write(self.path.join(CHILD), identity).ok();
        }
    }

    /// The result will have these figures too, so a failure here is no reason to stop an agent.
    pub fn record_spent(&self, spent: &Spent) {
        files::replace_json(&self.path.join(SPENT), spent).ok();
    }
}
