//! The processes of a job: their variables, and the plain ones' output.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Instant;
use std::{fmt, io};

use retake_proto::v1::job::Work;
use retake_sandbox::Enclosure;
use serde::{Deserialize, Serialize};

use super::ports::{self, Ports};
use super::{Step, Supervisor, crashed, given, permanent, phase, secrets};
use crate::child::{Child, Control, End, Limits, Listener, Stream};
use crate::environment::{self, Variables};
use crate::files;
use crate::log::{Log, Tail};
use crate::mask::Masking;

/// How much of the end of a command's output a result quotes.
pub(super) const QUOTED: usize = 8 << 10;
/// How a shell says that it did not find a command.
pub(super) const NOT_FOUND: i32 = 127;
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A shell command, and how to run it.
pub(super) struct Script<'s> {
    pub text: &'s str,
    /// The top of the tree that it runs in.
    pub dir: &'s Path,
    pub deadline: Instant,
    /// A file that is to have all of its output, if it fails.
    pub output_file: Option<&'s Path>,
}

/// A script that did not succeed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Failed {
    /// The end of what it printed.
    pub tail: String,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Ending {
    Exited(i32),
    /// With this status, as `wait` gives it.
    Killed(i32),
    TimedOut,
}

impl Failed {
    /// The end of what it printed, and how it ended.
    pub fn output(&self) -> String {
        format!("{}\n[{}]", self.tail.trim_end(), self.ending).trim_start().to_owned()
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Killed(status) => write!(f, "was killed ({})", ExitStatus::from_raw(status)),
            Self::TimedOut => {
                f.write_str("hung: it was still running at its time limit, and was ended")
            }
        }
    }
}

impl<'a> Supervisor<'a> {
    /// Runs a script by `sh -c`, and says how it failed, if it did.
    pub(super) fn shell(&mut self, script: Script<'_>) -> Step<Option<Failed>> {
        self.watch.check()?;
        self.note(format_args!("$ {}", script.text));
        let mut command = self.command("sh", &self.workdir(script.dir)?, &Variables::new())?;
        command.args(["-c", "--", script.text]);
        // The copy only helps a later agent, so the script runs without it if need be.
        let copy = script
            .output_file
            .and_then(|file| files::remove(file).and_then(|()| Log::open(file)).ok());
        let mut enclosure = self.enclose(script.dir, None)?;
        let child = self.spawn(command, enclosure.as_mut(), false);
        let child = child.map_err(|error| crashed(format!("could not start `sh`: {error}")))?;
        let mut control = Control::default();
        control.close_input = true;
        let mut plain =
            Plain { log: self.output, copy, masking: self.mask.stream(), tail: Tail::new(QUOTED) };
        let (end, status) =
            child.follow(Limits { deadline: script.deadline, idle: None }, control, &mut plain);
        let rest = plain.masking.finish();
        plain.keep(&rest);
        let is_success = end == End::Exited && status.success();
        let mut tail = plain.tail.text();
        plain.copy.as_mut().map(Log::close);
        self.leave(enclosure, script.dir, Some(&mut tail).filter(|_| !is_success));
        let ending = match end {
            End::Exited if is_success => {
                script.output_file.map(files::remove);
                return Ok(None);
            }
            End::Exited => status.code().map_or(Ending::Killed(status.into_raw()), Ending::Exited),
            End::Stopped => return Err(self.watch.stopped()),
            End::TimedOut | End::Silent | End::Lingered | End::GivenUp => Ending::TimedOut,
        };
        self.note(ending);
        Ok(Some(Failed { tail, ending }))
    }

    /// `program` in `dir`, with the job's variables on top of `own`.
    pub(super) fn command(&self, program: &str, dir: &Path, own: &Variables) -> Step<Command> {
        let job = self.job;
        let mut command = Command::new(program);
        command
            .current_dir(dir)
            .env_remove(environment::SECRETS_DIR)
            .env_remove(environment::SANDBOX_TERMS)
            .env_remove(environment::UMASK)
            .envs(own.iter().map(|(name, value)| (name, value)))
            .env("PATH", self.search_path(own)?)
            .env("PWD", dir)
            // Without it, git in a directory with no `.git` would work on a repository around it.
            .env("GIT_CEILING_DIRECTORIES", self.dir.home().path())
            .env(environment::MARK, &self.watch.mark)
            .env(environment::TASK_DIR, self.dir.agent_dir())
            .env("RETAKE_RUN", &job.run_id)
            .env("RETAKE_JOB", job.job_id.to_string())
            .env("RETAKE_TASK", &job.task_path)
            .env("RETAKE_ATTEMPT", job.attempt.to_string())
            .env("RETAKE_PHASE", phase(job))
            .env("RETAKE_CACHE_DIR", self.cache_dir()?)
            .envs(given(&job.base_commit).map(|base| ("RETAKE_BASE", base)));
        if let Some(ports) = self.ports.get_or_init(Ports::claim) {
            command.env("RETAKE_PORT", ports.first.to_string());
            command.env("RETAKE_PORT_COUNT", ports::COUNT.to_string());
        }
        if let Some(Work::Evaluate(review)) = &job.work {
            command.env("RETAKE_EVALUATOR", &review.evaluator);
        }
        Ok(command)
    }

    pub(super) fn spawn(
        &self,
        command: Command,
        enclosure: Option<&mut Enclosure>,
        apart: bool,
    ) -> io::Result<Child<'a>> {
        let child = Child::spawn(self.watch, command, enclosure, apart)?;
        self.dir.record_child(child.pid());
        Ok(child)
    }

    pub(super) fn cache_dir(&self) -> Step<std::path::PathBuf> {
        let dir = match self.is_sandboxed() {
            true => self.sandbox_caches()?.join("shared"),
            false => self.dir.home().caches().join(secrets::namespace(self.job)?),
        };
        files::create_dir(&dir).map_err(crashed)?;
        Ok(dir)
    }

    /// `PATH`, with this very `retake` first.
    fn search_path(&self, own: &Variables) -> Step<OsString> {
        let own = own.iter().find(|(name, _)| name == "PATH").map(|(_, value)| value.clone());
        let rest = own.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| DEFAULT_PATH.into());
        let program = self.dir.program();
        let first = program.as_deref().and_then(Path::parent).map(Path::to_owned);
        std::env::join_paths(first.into_iter().chain(std::env::split_paths(&rest))).map_err(|_| {
            permanent("the data directory's path has a colon, so it cannot be on PATH: move it")
        })
    }
}

/// Logs output as it comes, and remembers its end.
struct Plain<'a> {
    log: &'a mut Log,
    copy: Option<Log>,
    masking: Masking<'a>,
    tail: Tail,
}

impl Plain<'_> {
    fn keep(&mut self, masked: &[u8]) {
        self.log.write(masked);
        self.copy.iter_mut().for_each(|copy| copy.write(masked));
        self.tail.push(masked);
    }
}

impl Listener for Plain<'_> {
    fn output(&mut self, _: Stream, bytes: &[u8], _: &mut Control) {
        let masked = self.masking.push(bytes);
        self.keep(&masked);
    }
}
