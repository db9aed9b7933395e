//! Makes a task directory and starts its supervisor, at most once.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::process::{Child, Command};
use std::thread;

use retake_proto::JOB_FORMAT;
use retake_proto::v1::{Job, LogStream};

use super::{AGENT, JOB, MARK, PID, PROGRAM, SUPERVISOR_LOG, TaskDir};
use crate::processes::PATIENCE;
use crate::{Home, Program, environment, files, git_credentials, watchdog};

/// How often a start is tried while the program's file is still open for writing.
const BUSY_TRIES: u32 = 200;

/// What came of asking for a task directory.
#[derive(Debug)]
pub enum Created {
    /// It is new, and on disk.
    New(Unstarted),
    /// It was there already, so its job must not be started again.
    Existing(TaskDir),
}

/// A new task directory, which counts as alive until this is spawned or dropped.
#[derive(Debug)]
pub struct Unstarted {
    dir: TaskDir,
    lock: File,
    mark: String,
    namespace: String,
    uses_forge: bool,
}

impl Home {
    /// Makes a job's task directory, whole or not at all. Refuses a job of a newer format.
    pub fn create(&self, job: &Job) -> io::Result<Created> {
        if job.format > JOB_FORMAT {
            let message = format!(
                "the job has format {}, and this executor knows only {JOB_FORMAT}: upgrade it",
                job.format
            );
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        let dir = TaskDir::at(self, &job.key())?;
        if dir.path.exists() {
            return Ok(Created::Existing(dir));
        }
        let draft = TaskDir { path: self.scratch()?, ..dir.clone() };
        let mark = uuid::Uuid::new_v4().to_string();
        let made = draft.fill(job, &mark).and_then(|lock| {
            files::create_dir(&self.jobs())?;
            fs::rename(&draft.path, &dir.path).map_err(files::on("create", &dir.path))?;
            Ok(lock)
        });
        match made {
            Ok(lock) => {
                files::sync(&self.jobs())?;
                let (namespace, uses_forge) = (job.namespace.clone(), job.uses_forge);
                Ok(Created::New(Unstarted { dir, lock, mark, namespace, uses_forge }))
            }
            Err(error) => {
                // What cannot be removed now goes at the next start.
                files::remove(&draft.path).ok();
                if dir.path.exists() { Ok(Created::Existing(dir)) } else { Err(error) }
            }
        }
    }
}

impl TaskDir {
    /// Writes a new directory's files, and returns its lock.
    fn fill(&self, job: &Job, mark: &str) -> io::Result<File> {
        files::create_dir(&self.path.join("meta"))?;
        files::create_dir(&self.path.join(AGENT))?;
        let logs = [LogStream::Output, LogStream::Prompt, LogStream::Diff].map(|it| self.log(it));
        for file in logs.iter().chain([&self.frames()]) {
            File::create(file).map_err(files::on("create", file))?;
        }
        let lock = files::open_lock(&self.path.join(PID))?;
        lock.lock().map_err(files::on("lock", &self.path))?;
        // Not synced: no process that carries it outlives a crash of the machine.
        fs::write(self.path.join(MARK), mark).map_err(files::on("write in", &self.path))?;
        files::replace_json(&self.path.join(JOB), job)?;
        files::sync(&self.path)?;
        Ok(lock)
    }
}

impl Unstarted {
    /// The directory.
    pub fn dir(&self) -> &TaskDir {
        &self.dir
    }

    /// Starts `retake supervise <task dir>`, which leaves this session and holds the lock from now on.
    /// The caller reaps the child. After an error the job is [`State::Gone`](super::State::Gone).
    pub fn spawn(self, program: &Program, sandbox_terms: &str) -> io::Result<Child> {
        let Self { dir, lock, mark, namespace, uses_forge } = self;
        let (program, log) = (program.path(), dir.path.join(SUPERVISOR_LOG));
        std::os::unix::fs::symlink(program, dir.path.join(PROGRAM))
            .map_err(files::on("write in", &dir.path))?;
        let mut variables = dir.home.environment(&dir.key.run_id)?;
        if uses_forge {
            variables.retain(|(name, _)| !environment::FORGE_TOKENS.iter().any(|it| name == it));
        }
        git_credentials::offer(&dir.home.secrets().join(namespace), &mut variables);
        let watchdog = watchdog::start(program, &dir, &variables)?;
        let mut command = Command::new(program);
        command
            .arg("supervise")
            .arg(&dir.path)
            .current_dir("/")
            .env_clear()
            .envs(environment::for_tests())
            .envs(variables)
            .env(environment::MARK, mark)
            .env(environment::SECRETS_DIR, dir.home.secrets())
            .env(environment::SANDBOX_TERMS, sandbox_terms)
            .stdin(lock)
            .stdout(watchdog)
            .stderr(File::create(&log).map_err(files::on("create", &log))?);
        // A fork in another thread holds a fresh copy of the program open until it execs.
        for _ in 1..BUSY_TRIES {
            match command.spawn() {
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => {
                    thread::sleep(PATIENCE)
                }
                spawned => return spawned.map_err(files::on("start", program)),
            }
        }
        command.spawn().map_err(files::on("start", program))
    }
}
