//! Running a command, and what came of it.

use std::fmt;
use std::fs::File;
use std::process::{Child, Command};

use serde::de::DeserializeOwned;

use super::{Sandbox, assert_holds, eventually_some};

impl Sandbox {
    /// Runs `retake` to its end.
    #[track_caller]
    pub fn retake(&self, args: &[&str]) -> Output {
        self.spawn(&mut self.command(args)).finish()
    }

    /// Starts a command from [`Sandbox::command`], with its output going to files.
    pub fn spawn(&self, command: &mut Command) -> Client<'_> {
        let name = format!("output/{}", self.number());
        let file = |stream| File::create(self.path(&format!("{name}.{stream}"))).unwrap();
        let child = command.stdout(file("out")).stderr(file("err")).spawn().unwrap();
        let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
        Client { sandbox: self, child, name, line: args.join(" ") }
    }
}

/// A command that may still be running.
pub struct Client<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    name: String,
    line: String,
}

impl Client<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.sandbox.read(&format!("{}.out", self.name))
    }

    /// Likewise.
    pub fn stderr(&self) -> String {
        self.sandbox.read(&format!("{}.err", self.name))
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        let what = format!("`{}` ends", self.line);
        let code = eventually_some(&what, || self.child.try_wait().unwrap()).code();
        let bytes = std::fs::read(self.sandbox.path(&format!("{}.out", self.name))).unwrap();
        Output {
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
            bytes,
            line: self.line.clone(),
        }
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill().and_then(|()| self.child.wait());
            eprintln!("---- `{}` had not ended\n{}{}", self.line, self.stdout(), self.stderr());
        }
    }
}

/// What a command left.
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, exactly.
    pub bytes: Vec<u8>,
    line: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard output holds every one of `parts`.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_holds(&self.stdout, parts);
        self
    }

    /// The same for standard error.
    #[track_caller]
    pub fn complains(self, parts: &[&str]) -> Self {
        assert_holds(&self.stderr, parts);
        self
    }

    /// Standard output, which must be one JSON value and nothing else.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// Standard output, which must be one JSON value to a line.
    #[track_caller]
    pub fn json_lines<T: DeserializeOwned>(&self) -> Vec<T> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e}: {self}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, code, stdout, stderr, .. } = self;
        write!(f, "`{line:.300}` ended with {code:?}\n{stdout:.20000}\n{stderr:.20000}")
    }
}
