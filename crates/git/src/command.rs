//! The one place that starts `git`.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

use crate::{Commit, Error, Result};

/// Environment variables that point git at a repository, or at part of one. They are set inside
/// hooks and aliases, so remove them for any program that is to run in a checkout.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Variables that change what arguments or output mean.
const DIALECT_VARIABLES: &[&str] = &[
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
];

/// No daemon, and no housekeeping in the background.
const NO_DAEMONS: &[&str] = &["core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

/// Overrides for settings that a user may well have, and that would run their code or hide work.
const PLAIN: &[&str] = &[
    "core.checkStat=default",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "i18n.commitEncoding=UTF-8",
    "protocol.version=2",
    "submodule.recurse=false",
];

/// How much of the end of git's standard error is kept.
const STDERR_LIMIT: usize = 8 * 1024;

/// One run of git. Each way to run it takes an `action`, which completes "could not …".
pub(crate) struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

/// What a run of git left, whether or not it succeeded.
pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    /// Git as the user set it up, hooks included, in the repository around `dir`.
    pub fn as_user(dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in REPOSITORY_VARIABLES.iter().chain(DIALECT_VARIABLES) {
            command.env_remove(name);
        }
        let git = Self { command, input: None }
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GCM_INTERACTIVE", "never")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .arg("-C")
            .arg(dir);
        NO_DAEMONS.iter().fold(git, Self::config)
    }

    /// Git with no hooks and untranslated messages, in the repository around `dir`.
    pub fn within(dir: &Path) -> Self {
        PLAIN.iter().fold(Self::as_user(dir), Self::config).env("LC_ALL", "C")
    }

    /// The same on exactly `git_dir`, which is absolute: git looks for no other repository.
    pub fn on(git_dir: &Path) -> Self {
        Self::within(Path::new("/")).arg("--git-dir").arg(git_dir)
    }

    /// `git init`, with refs in plain files and nothing from the user's templates.
    pub fn init(like: &Commit) -> Self {
        Self::within(Path::new("/"))
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .args(["init", "--quiet", "--template=", "--object-format"])
            .arg(like.object_format())
    }

    /// Works on the files in `dir`, and from there. Comes before the subcommand.
    pub fn work_tree(self, dir: &Path) -> Self {
        self.arg("-C").arg(dir).arg("--work-tree").arg(dir)
    }

    /// Sets `key=value`. Comes before the subcommand.
    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.arg("-c").arg(setting)
    }

    /// Keeps a partial clone from downloading an object that is merely asked about.
    pub fn offline(self) -> Self {
        self.env("GIT_NO_LAZY_FETCH", "1")
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Runs it and returns its standard output.
    pub fn run(self, action: &str) -> Result<Vec<u8>> {
        self.output(action)?.success(action)
    }

    /// Runs it and returns its standard output as trimmed text.
    pub fn text(self, action: &str) -> Result<String> {
        Ok(lossy(&self.run(action)?).trim().to_owned())
    }

    /// Runs a command whose exit code 1 means "none".
    pub fn find(self, action: &str) -> Result<Option<Vec<u8>>> {
        let output = self.output(action)?;
        if output.status.code() == Some(1) { Ok(None) } else { output.success(action).map(Some) }
    }

    /// Runs it, and leaves its exit code for the caller to judge.
    pub fn output(self, action: &str) -> Result<Output> {
        let mut stdout = Vec::new();
        let output = self.stream(action, &mut stdout)?;
        Ok(Output { stdout, ..output })
    }

    /// Runs it with its standard output going to `sink`.
    pub fn stream(mut self, action: &str, sink: &mut dyn Write) -> Result<Output> {
        let failed = |cause| Error::Io { action: crate::error::redact(action), cause };
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::GitMissing,
            io::ErrorKind::InvalidInput => Error::Invalid(format!("could not {action}: {cause}")),
            _ => failed(cause),
        })?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (copied, stderr) = thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // If git stops reading, its exit code says why.
                scope.spawn(move || stdin.write_all(input));
            }
            let stderr = scope.spawn(|| stderr.map(tail));
            // The pipe closes here, which ends git if the sink failed.
            let copied = stdout.map(|mut stdout| io::copy(&mut stdout, sink));
            (copied, stderr.join().ok().flatten().unwrap_or_default())
        });
        let status = child.wait().map_err(failed)?;
        copied.transpose().map_err(failed)?;
        Ok(Output { status, stdout: Vec::new(), stderr })
    }
}

impl Output {
    pub fn success(self, action: &str) -> Result<Vec<u8>> {
        if self.status.success() { Ok(self.stdout) } else { Err(self.failure(action)) }
    }

    pub fn failure(&self, action: &str) -> Error {
        if self.stderr.trim().is_empty() {
            Error::from_git(action, &format!("git ended with {}", self.status))
        } else {
            Error::from_git(action, &self.stderr)
        }
    }
}

fn tail(mut pipe: impl Read) -> String {
    let mut kept = Vec::new();
    while let Ok(1..) = pipe.by_ref().take(STDERR_LIMIT as u64).read_to_end(&mut kept) {
        kept.drain(..kept.len().saturating_sub(STDERR_LIMIT));
    }
    lossy(&kept)
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The fields of `-z` output.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for `-z --stdin`.
pub(crate) fn join_fields(fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut joined = Vec::new();
    for field in fields {
        joined.extend_from_slice(field.as_ref());
        joined.push(0);
    }
    joined
}

/// A path as git printed it, which need not be UTF-8.
pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A path that git printed on a line of its own.
pub(crate) fn line_as_path(line: &[u8]) -> &Path {
    as_path(line.strip_suffix(b"\n").unwrap_or(line))
}
