//! The processes of a job: their variables, and the plain ones' output.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use retake_core::outcome::{FailedCheck, Failure};
use retake_proto::v1::job::Work;

use super::{Step, Supervisor, crashed, given, permanent, phase, secrets};
use crate::child::{Child, Control, End, Limits, Listener, Stream};
use crate::environment::{self, Variables};
use crate::files;
use crate::log::{Log, Tail};
use crate::mask::Masking;

/// How much of the end of a command's output a result quotes.
pub(super) const QUOTED: usize = 8 << 10;
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

impl<'a> Supervisor<'a> {
    /// Runs `script` by `sh -c`, and gives it back if it failed. `late` is for passing `deadline`.
    pub(super) fn shell(
        &mut self,
        script: &str,
        dir: &Path,
        deadline: Instant,
        late: Failure,
    ) -> Step<Option<FailedCheck>> {
        self.watch.check()?;
        self.note(format_args!("$ {script}"));
        let mut command = self.command("sh", dir, &Variables::new())?;
        command.args(["-c", "--", script]);
        let child = self.spawn(command, false);
        let child = child.map_err(|error| crashed(format!("could not start `sh`: {error}")))?;
        let mut control = Control::default();
        control.close_input = true;
        let mut plain =
            Plain { log: self.output, masking: self.mask.stream(), tail: Tail::new(QUOTED) };
        let (end, status) = child.follow(Limits { deadline, idle: None }, control, &mut plain);
        let rest = plain.masking.finish();
        plain.keep(&rest);
        let output = plain.tail.text();
        match end {
            End::Exited if status.success() => Ok(None),
            End::Exited => {
                self.note(ending(status));
                let output = format!("{}\n[{}]", output.trim_end(), ending(status));
                Ok(Some(FailedCheck { command: script.into(), output: output.trim_start().into() }))
            }
            End::Stopped => Err(self.watch.stopped()),
            End::TimedOut | End::Silent | End::Lingered | End::GivenUp => Err(late),
        }
    }

    /// `program` in `dir`, with the job's variables on top of `own`.
    pub(super) fn command(&self, program: &str, dir: &Path, own: &Variables) -> Step<Command> {
        let job = self.job;
        let mut command = Command::new(program);
        command
            .current_dir(dir)
            .env_remove(environment::SECRETS_DIR)
            .envs(own.iter().map(|(name, value)| (name, value)))
            .env("PATH", self.search_path(own)?)
            .env("PWD", dir)
            // Without it, git in a directory with no `.git` would work on a repository around it.
            .env("GIT_CEILING_DIRECTORIES", self.checkouts()?)
            .env(environment::MARK, &self.watch.mark)
            .env(environment::TASK_DIR, self.dir.path())
            .env("RETAKE_RUN", &job.run_id)
            .env("RETAKE_JOB", job.job_id.to_string())
            .env("RETAKE_TASK", &job.task_path)
            .env("RETAKE_ATTEMPT", job.attempt.to_string())
            .env("RETAKE_PHASE", phase(job))
            .env("RETAKE_CACHE_DIR", self.cache_dir()?)
            .envs(given(&job.base_commit).map(|base| ("RETAKE_BASE", base)));
        if let Some(Work::Evaluate(review)) = &job.work {
            command.env("RETAKE_EVALUATOR", &review.evaluator);
        }
        Ok(command)
    }

    pub(super) fn spawn(&self, command: Command, apart: bool) -> io::Result<Child<'a>> {
        let child = Child::spawn(self.watch, command, apart)?;
        self.dir.record_child(child.pid());
        Ok(child)
    }

    pub(super) fn cache_dir(&self) -> Step<std::path::PathBuf> {
        let dir = self.dir.home().caches().join(secrets::namespace(self.job)?);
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

fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with code {code}"),
        None => format!("was killed ({status})"),
    }
}

/// Logs output as it comes, and remembers its end.
struct Plain<'a> {
    log: &'a mut Log,
    masking: Masking<'a>,
    tail: Tail,
}

impl Plain<'_> {
    fn keep(&mut self, masked: &[u8]) {
        self.log.write(masked);
        self.tail.push(masked);
    }
}

impl Listener for Plain<'_> {
    fn output(&mut self, _: Stream, bytes: &[u8], _: &mut Control) {
        let masked = self.masking.push(bytes);
        self.keep(&masked);
    }
}
