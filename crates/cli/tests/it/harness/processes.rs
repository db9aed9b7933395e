//! The processes that a test caused, known by the mark in their environment.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::sandbox::MARK;
use super::{PATIENCE, Sandbox};

/// A live process of a sandbox.
#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// Its arguments, joined by spaces.
    pub command: String,
}

impl Sandbox {
    /// Every process that came of this sandbox: servers, clients, supervisors, agents and theirs.
    pub fn processes(&self) -> Vec<Process> {
        system::marked(&format!("{MARK}={}", self.root().display()))
    }

    /// Sends a signal to a process, if it is one of this sandbox's.
    pub fn signal(&self, pid: u32, signal: Signal) {
        if self.processes().iter().any(|process| process.pid == pid) {
            send(pid, signal);
        }
    }

    /// Ends all of them with SIGKILL, as the loss of the machine would.
    pub fn kill_everything(&self) {
        let start = Instant::now();
        // A process shows no environment in the middle of `exec`, so one empty look is not enough.
        let mut empty_looks = 0;
        while empty_looks < 2 && start.elapsed() < PATIENCE {
            let processes = self.processes();
            empty_looks = if processes.is_empty() { empty_looks + 1 } else { 0 };
            // All stop first, so that none sees another end and acts on it.
            for signal in [Signal::STOP, Signal::KILL] {
                processes.iter().for_each(|process| send(process.pid, signal));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    system::state(pid).is_some_and(|state| !state.starts_with(['Z', 'X']))
}

pub(super) fn send(pid: u32, signal: Signal) {
    // It may have ended by itself.
    let _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;

    use super::Process;

    pub fn marked(mark: &str) -> Vec<Process> {
        let process = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            environment.split(|&byte| byte == 0).find(|variable| *variable == mark.as_bytes())?;
            let command = fs::read(entry.path().join("cmdline")).ok()?;
            Some(Process { pid, command: String::from_utf8_lossy(&command).replace('\0', " ") })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
    }

    pub fn state(pid: u32) -> Option<String> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        Some(stat.rsplit_once(") ")?.1.to_owned())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::Process;

    pub fn marked(mark: &str) -> Vec<Process> {
        let process = |line: &str| {
            line.split(' ').find(|word| *word == mark)?;
            let (pid, command) = line.trim_start().split_once(' ')?;
            Some(Process { pid: pid.parse().ok()?, command: command.to_owned() })
        };
        ps(&["-xEww", "-o", "pid=,command="]).lines().filter_map(process).collect()
    }

    pub fn state(pid: u32) -> Option<String> {
        let state = ps(&["-o", "state=", "-p", &pid.to_string()]);
        Some(state.trim().to_owned()).filter(|state| !state.is_empty())
    }

    fn ps(args: &[&str]) -> String {
        let output = std::process::Command::new("ps").args(args).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}
