//! Scripted agents, which keep their own record of being started, and gates that hold them.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use super::{Sandbox, eventually};

/// Comes before every agent's script. The line is written last, and in one piece.
const RECORD: &str = r#"cp "$RETAKE_PROMPT_FILE" "$SANDBOX/prompts/$RETAKE_RUN-$RETAKE_JOB-$$"
echo "${0##*/}|$RETAKE_RUN|$RETAKE_JOB|$RETAKE_TASK|$RETAKE_ATTEMPT|$$" >>"$SANDBOX/starts""#;

const HOLD: &str = r#"echo >>"$SANDBOX/gates/$1.reached"
until [ -e "$SANDBOX/gates/$1.open" ]; do [ -d "$SANDBOX" ]; sleep 0.05; done"#;

/// One start of a scripted agent.
#[derive(Clone, Debug)]
pub struct Start {
    pub agent: String,
    pub job: u32,
    /// The task's path.
    pub task: String,
    pub attempt: u32,
    /// The script's shell.
    pub pid: u32,
    pub prompt: String,
}

impl Sandbox {
    /// Puts a script for `sh -e` on the `PATH`.
    pub fn program(&self, name: &str, script: &str) {
        // Another process writes it. If this one did, a child that another test forked meanwhile
        // would hold it open, and it could not be run.
        let mut writer = Command::new("sh")
            .args(["-c", r#"cat >"$0.new" && chmod +x "$0.new" && mv "$0.new" "$0""#])
            .arg(self.path("bin").join(name))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        write!(writer.stdin.take().unwrap(), "#!/bin/sh\nset -e\n{script}\n").unwrap();
        assert!(writer.wait().unwrap().success());
    }

    /// Defines an agent that every later [`Sandbox::plan`] may name, or replaces its script.
    ///
    /// The script runs under `sh -e`. It may call `hold NAME`: see [`Sandbox::gate`].
    pub fn agent(&self, name: &str, script: &str) {
        self.program(name, &format!("{RECORD}\n{script}"));
        self.write(&format!("agents/{name}"), "");
    }

    /// The names of the agents that were defined.
    pub(super) fn agents(&self) -> Vec<String> {
        let files = fs::read_dir(self.path("agents")).unwrap();
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// Every start of any agent so far, in order.
    pub fn starts(&self) -> Vec<Start> {
        let start = |line: &str| {
            let fields: Vec<_> = line.trim_end().split('|').collect();
            let [agent, run, job, task, attempt, pid] = fields[..] else { panic!("{line}") };
            Start {
                agent: agent.into(),
                job: job.parse().unwrap(),
                task: task.into(),
                attempt: attempt.parse().unwrap(),
                pid: pid.parse().unwrap(),
                prompt: self.read(&format!("prompts/{run}-{job}-{pid}")),
            }
        };
        let record = self.read("starts");
        record.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(start).collect()
    }

    /// Those of one agent.
    pub fn starts_of(&self, agent: &str) -> Vec<Start> {
        self.starts().into_iter().filter(|start| start.agent == agent).collect()
    }

    /// The gate at which `hold NAME` waits, in an agent, a check or a set-up. It starts shut.
    pub fn gate(&self, name: &str) -> Gate<'_> {
        Gate { sandbox: self, name: name.into() }
    }

    pub(super) fn install_hold(&self) {
        self.program("hold", HOLD);
    }
}

/// Holds scripts until the test lets them go on.
pub struct Gate<'a> {
    sandbox: &'a Sandbox,
    name: String,
}

impl Gate<'_> {
    /// Waits until scripts have come to it `count` times in all.
    #[track_caller]
    pub fn reached(&self, count: usize) -> &Self {
        let arrivals = || self.sandbox.read(&format!("gates/{}.reached", self.name)).len();
        eventually(&format!("{count} reach the gate `{}`", self.name), || arrivals() >= count);
        self
    }

    /// Opens it for good.
    pub fn open(&self) {
        self.sandbox.write(&format!("gates/{}.open", self.name), "");
    }
}
