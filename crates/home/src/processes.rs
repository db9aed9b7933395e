//! Finds and ends the processes of a job.
//!
//! All that needs Linux is here. Elsewhere `ps` stands in for `/proc`: it finds descendants and
//! process groups, but no mark. With neither, only a command's own process group is found.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{
    Pid, Signal, getpgrp, getpid, getsid, kill_process, kill_process_group, test_kill_process_group,
};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::environment::MARK;

/// How often processes that were told to end are looked for again.
pub const PATIENCE: Duration = Duration::from_millis(10);
/// How long the processes of a killed supervisor have to end by themselves.
const TERM_LIMIT: Duration = Duration::from_secs(2);
/// How long a killed process may take to go. Only one that is stuck in the kernel needs more.
const KILL_LIMIT: Duration = Duration::from_secs(10);

/// How far the wall clock may be corrected between two readings of when the machine started.
const CLOCK_DRIFT_SECONDS: u64 = 20;
/// A clock that goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const SINCE_BOOT: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const SINCE_BOOT: ClockId = ClockId::Monotonic;

/// A path to the binary that this process runs.
pub(crate) fn own_image() -> io::Result<PathBuf> {
    let image = Path::new("/proc/self/exe");
    if image.exists() { Ok(image.to_owned()) } else { std::env::current_exe() }
}

/// Makes this process the parent of its orphaned descendants, and says whether the system can.
pub fn adopt_orphans() -> bool {
    #[cfg(target_os = "linux")]
    return has_proc() && rustix::process::set_child_subreaper(Some(getpid())).is_ok();
    #[cfg(not(target_os = "linux"))]
    false
}

/// This process's parent, its parent's parent, and so on.
pub(crate) fn ancestors() -> impl Iterator<Item = Pid> {
    let parent = |pid: &Pid| Pid::from_raw(Process::read(pid.as_raw_pid())?.parent);
    std::iter::successors(rustix::process::getppid(), parent)
}

fn has_proc() -> bool {
    Path::new("/proc/self/stat").exists()
}

/// One process, which no later process with its pid can be taken for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Identity {
    ByStart {
        pid: i32,
        started: u64,
        boot: String,
    },
    /// Without `/proc`. Another process would need the same pid, in a session with the same number,
    /// before the machine's next start. That start is in seconds since 1970.
    BySession {
        pid: i32,
        session: i32,
        boot: i64,
    },
}

impl Identity {
    pub fn of(pid: Pid) -> Option<Self> {
        if !has_proc() {
            let boot = clock_gettime(ClockId::Realtime).tv_sec - clock_gettime(SINCE_BOOT).tv_sec;
            let session = getsid(Some(pid)).ok()?.as_raw_pid();
            return Some(Self::BySession { pid: pid.as_raw_pid(), session, boot });
        }
        let Process { pid, started, .. } = Process::read(pid.as_raw_pid())?;
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(Self::ByStart { pid, started, boot })
    }

    /// Its pid, if that is still its own.
    pub fn current(&self) -> Option<Pid> {
        let (Self::ByStart { pid, .. } | Self::BySession { pid, .. }) = self;
        let pid = Pid::from_raw(*pid)?;
        let is_same = match (self, &Self::of(pid)?) {
            (
                Self::BySession { session, boot, .. },
                Self::BySession { session: now, boot: last, .. },
            ) => session == now && boot.abs_diff(*last) <= CLOCK_DRIFT_SECONDS,
            (then, now) => then == now,
        };
        is_same.then_some(pid)
    }
}

/// The processes that carry a job's mark or descend from `root`, with their descendants and their
/// process groups. Never the caller.
pub struct Family<'a> {
    /// The value of [`MARK`] in their environments.
    pub mark: &'a str,
    /// A process that may have dropped the mark.
    pub root: Option<Pid>,
}

impl Family<'_> {
    /// Those that are alive.
    pub fn members(&self) -> Vec<Pid> {
        if let Some(leader) = self.unlisted_group() {
            return test_kill_process_group(leader).map_or(Vec::new(), |()| vec![leader]);
        }
        let entry = format!("{MARK}={}", self.mark);
        let (own_pid, own_group) = (getpid().as_raw_pid(), getpgrp().as_raw_pid());
        let root = self.root.map(Pid::as_raw_pid);
        let (mut found, mut others): (Vec<_>, Vec<_>) =
            Process::all().into_iter().partition(|it| Some(it.pid) == root || it.carries(&entry));
        let (mut pids, mut groups) = (HashSet::new(), HashSet::new());
        let mut members = Vec::new();
        while !found.is_empty() {
            for process in found {
                pids.insert(process.pid);
                if process.group != own_group && process.group > 1 {
                    groups.insert(process.group);
                }
                if process.alive && process.pid != own_pid {
                    members.extend(Pid::from_raw(process.pid));
                }
            }
            let related =
                |it: &mut Process| pids.contains(&it.parent) || groups.contains(&it.group);
            found = others.extract_if(.., related).collect();
        }
        members
    }

    /// The group that `root` leads, where processes cannot be listed.
    fn unlisted_group(&self) -> Option<Pid> {
        self.root.filter(|&root| cfg!(target_os = "linux") && root != getpid() && !has_proc())
    }

    /// Sends `signal` to each, and says whether it reached any.
    pub fn signal(&self, signal: Signal) -> bool {
        if let Some(leader) = self.unlisted_group() {
            return kill_process_group(leader, signal).is_ok();
        }
        self.members().into_iter().filter(|&pid| kill_process(pid, signal).is_ok()).count() > 0
    }

    /// Asks before it kills, since a git that is killed leaves its locks in the user's repository.
    pub fn end(&self) -> io::Result<()> {
        let start = Instant::now();
        // One that has no mark is out of sight once its parent has gone.
        let known: Vec<_> = self.members().into_iter().filter_map(Identity::of).collect();
        let mut is_waiting = self.signal(Signal::TERM);
        while is_waiting && start.elapsed() < TERM_LIMIT {
            thread::sleep(PATIENCE);
            is_waiting = !self.members().is_empty();
        }
        let deaf = known.iter().filter_map(Identity::current).map(Some);
        deaf.chain([None]).try_for_each(|root| Family { root, ..*self }.kill())
    }

    /// Kills until none is left, since one may fork while the others die.
    pub fn kill(&self) -> io::Result<()> {
        let start = Instant::now();
        while self.signal(Signal::KILL) {
            if start.elapsed() > KILL_LIMIT {
                let pids: Vec<_> = self.members().iter().map(Pid::to_string).collect();
                let message = format!("processes {} do not end, even when killed", pids.join(", "));
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            thread::sleep(PATIENCE);
        }
        Ok(())
    }
}

struct Process {
    pid: i32,
    alive: bool,
    parent: i32,
    group: i32,
    started: u64,
}

impl Process {
    fn all() -> Vec<Self> {
        if !cfg!(target_os = "linux") {
            let listed = Command::new("ps")
                .args(["-A", "-opid=", "-oppid=", "-opgid=", "-ostate="])
                .output();
            let table = listed.map(|listed| listed.stdout).unwrap_or_default();
            return String::from_utf8_lossy(&table).lines().filter_map(Self::from_ps).collect();
        }
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    fn from_ps(row: &str) -> Option<Self> {
        let mut fields = row.split_ascii_whitespace();
        let mut number = || fields.next()?.parse().ok();
        let (pid, parent, group) = (number()?, number()?, number()?);
        Some(Self { pid, alive: !fields.next()?.starts_with('Z'), parent, group, started: 0 })
    }

    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes before the last parenthesis, and may hold anything.
        let rest = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<_> = rest.split_ascii_whitespace().collect();
        // A process whose first thread has left shows as a zombie while the others run.
        let alive = !matches!(*fields.first()?, "Z" | "X") || *fields.get(17)? > "1";
        let (parent, group) = (fields.get(1)?.parse().ok()?, fields.get(2)?.parse().ok()?);
        Some(Self { pid, alive, parent, group, started: fields.get(19)?.parse().ok()? })
    }

    fn carries(&self, entry: &str) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|candidate| candidate == entry.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_ps_gives_a_process_with_its_parent_and_group() {
        let read = |row| Process::from_ps(row).map(|it| (it.pid, it.parent, it.group, it.alive));
        assert_eq!(read("  412     1   400 Ss"), Some((412, 1, 400, true)));
        assert_eq!(read("413 412 400 Z+"), Some((413, 412, 400, false)));
        assert_eq!(read("PID PPID PGID STAT"), None);
    }
}
