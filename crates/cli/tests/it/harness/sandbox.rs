//! A directory and an environment that a test has to itself.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use retake_testkit::{Repo, find_program};
use tempfile::TempDir;

/// Holds the sandbox's directory, for scripts. It also marks every process that a test causes.
pub(super) const MARK: &str = "SANDBOX";

/// All that is on a sandbox's `PATH` at first. It is a list so that no real agent can be found.
const PROGRAMS: &str = "awk basename bash cat chmod cmp comm cp cut date dd diff dirname env expr \
    false find git git-lfs git-receive-pack git-upload-pack grep head id kill ln ls mkdir mkfifo \
    mktemp mv nohup od paste printf readlink rm rmdir sed seq setsid sh sleep sort tail tee test \
    touch tr true uname uniq wc xargs yes";

/// How much of each log a failed test shows.
const LOG_LINES: usize = 60;

/// A temporary directory with a home, a data directory and a `PATH`. Dropping it ends every process
/// that was started in it, and shows the servers' logs if the test failed.
pub struct Sandbox {
    root: PathBuf,
    environment: Mutex<BTreeMap<OsString, OsString>>,
    numbers: AtomicU32,
    binary: PathBuf,
    _directory: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("retake-").tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let sandbox = Self {
            root,
            environment: Mutex::default(),
            numbers: AtomicU32::new(1),
            binary: env!("CARGO_BIN_EXE_retake").into(),
            _directory: directory,
        };
        for name in ["agents", "bin", "gates", "home", "logs", "output", "prompts", "tmp"] {
            fs::create_dir(sandbox.path(name)).unwrap();
        }
        for name in PROGRAMS.split_whitespace() {
            if let Some(program) = find_program(name) {
                symlink(program, sandbox.path("bin").join(name)).unwrap();
            }
        }
        sandbox.install_hold();
        sandbox.set_env(MARK, &sandbox.root);
        sandbox.set_env("PATH", sandbox.path("bin"));
        sandbox.set_env("HOME", sandbox.path("home"));
        sandbox.set_env("TMPDIR", sandbox.path("tmp"));
        sandbox.set_env("RETAKE_DATA_DIR", sandbox.data_dir());
        sandbox.set_env("RETAKE_GRACE_MS", "300");
        sandbox.set_env("GIT_CONFIG_NOSYSTEM", "1");
        sandbox.set_env("GIT_TERMINAL_PROMPT", "0");
        sandbox.set_env("USER", "tester");
        sandbox
    }

    /// The same, with this copy of `retake`.
    pub fn with_binary(mut self, binary: &Path) -> Self {
        self.binary = binary.into();
        self
    }

    /// The sandbox's directory, which scripts know as `$SANDBOX` and commands start in.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let file = self.path(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Makes the repository that a plan names as `repo: repo`. Its one commit adds `README.md`.
    pub fn repo(&self) -> Repo {
        Repo::new(self.path("repo"))
    }

    /// Sets a variable for every process that is started from now on.
    pub fn set_env(&self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.environment.lock().unwrap().insert(name.as_ref().into(), value.as_ref().into());
    }

    /// `retake` with these arguments, in the sandbox's directory and with only its environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.command_of(&self.binary);
        command.args(args);
        command
    }

    /// Another program, likewise.
    pub fn command_of(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.environment.lock().unwrap());
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// A number that the sandbox has not given before, for a file's name.
    pub(super) fn number(&self) -> u32 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    fn show_logs(&self) {
        let logs = fs::read_dir(self.path("logs")).into_iter().flatten().flatten();
        for file in logs.map(|entry| entry.path()).chain([self.data_dir().join("server.log")]) {
            let Ok(log) = fs::read(&file) else { continue };
            let log = String::from_utf8_lossy(&log);
            let lines: Vec<_> = log.lines().collect();
            let end = &lines[lines.len().saturating_sub(LOG_LINES)..];
            eprintln!("---- {}\n{}", file.display(), end.join("\n"));
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill_everything();
        if std::thread::panicking() {
            self.show_logs();
        }
    }
}
