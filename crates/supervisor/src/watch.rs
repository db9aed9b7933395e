//! All that a supervisor waits for: files, signals and deadlines.
//!
//! Deadlines are [`Instant`]s, a clock that stands still while the machine sleeps.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use retake_core::outcome::{Failure, FailureKind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group};
use signal_hook::consts::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1,
    SIGUSR2, SIGXFSZ,
};

use crate::processes::{self, Family};
use crate::{TaskDir, environment};

/// How long a process has to end by itself. Longer graces are multiples of it.
const GRACE: Duration = Duration::from_secs(5);
/// The longest single wait, which every system's `poll` can express.
const MAX_WAIT: Duration = Duration::from_secs(24 * 3600);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// The signals that tell a job to end.
const STOPS: [c_int; 4] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT];
/// Signals that are caught only for the sake of the job's commands. A command inherits a signal that
/// is ignored, as some are under `nohup`, `&` or `$(...)`, but starts afresh with one that is caught.
const UNUSED: [c_int; 7] = [SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGXFSZ];

/// A supervisor's hold on its signals and its descendants. A process has one.
pub(crate) struct Watch {
    dir: TaskDir,
    signalled: Arc<AtomicBool>,
    stop_time: OnceLock<Instant>,
    wakes: UnixStream,
    adopts_orphans: bool,
    pub mark: String,
    pub grace: Duration,
}

impl Watch {
    /// Takes charge of a task directory: from here on the job can be stopped.
    pub fn start(dir: &TaskDir) -> io::Result<Self> {
        let signalled = Arc::new(AtomicBool::new(false));
        let (wakes, waker) = UnixStream::pair()?;
        wakes.set_nonblocking(true)?;
        for signal in STOPS {
            signal_hook::flag::register(signal, Arc::clone(&signalled))?;
        }
        for signal in STOPS.into_iter().chain([SIGCHLD]) {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        for signal in UNUSED {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        let mark = dir.claim()?;
        // Whoever asked for a stop before there was a pid to read has sent no signal.
        signalled.fetch_or(dir.stop_requested(), Ordering::SeqCst);
        let grace = std::env::var(environment::GRACE_MS).ok().and_then(|ms| ms.parse().ok());
        let grace = grace.map_or(GRACE, Duration::from_millis).clamp(processes::PATIENCE, MAX_WAIT);
        let adopts_orphans = processes::adopt_orphans();
        let stop_time = OnceLock::new();
        Ok(Self { dir: dir.clone(), signalled, stop_time, wakes, adopts_orphans, mark, grace })
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_time().is_some()
    }

    /// When the job first noticed that it was told to end.
    pub fn stop_time(&self) -> Option<Instant> {
        self.signalled.load(Ordering::SeqCst).then(|| *self.stop_time.get_or_init(Instant::now))
    }

    /// The failure of a job that was told to end. Only a stop that Retake asked for is free, so
    /// that whatever else keeps ending supervisors runs out of retries.
    pub fn stopped(&self) -> Failure {
        if self.dir.stop_requested() {
            Failure::new(FailureKind::Stopped, "the job was stopped")
        } else {
            Failure::new(FailureKind::Lost, "the job's supervisor was told to end by a signal")
        }
    }

    pub fn check(&self) -> Result<(), Failure> {
        if self.is_stopping() { Err(self.stopped()) } else { Ok(()) }
    }

    /// Returns when one of `files` is ready, a signal comes, or it is `until`. Says if one is ready.
    pub fn wait<'a>(&'a self, mut files: Vec<PollFd<'a>>, until: Instant) -> bool {
        let left = until.saturating_duration_since(Instant::now()).min(MAX_WAIT);
        files.push(PollFd::new(&self.wakes, PollFlags::IN));
        // An interrupted wait is one more reason for the caller to look again.
        poll(&mut files, Timespec::try_from(left).ok().as_ref()).ok();
        files.pop();
        while let Ok(1..) = (&self.wakes).read(&mut [0; 64]) {}
        files.iter().any(|file| !file.revents().is_empty())
    }

    /// Waits that long, or until the job is told to end.
    pub fn pause(&self, duration: Duration) {
        let until = Instant::now() + duration;
        while !self.is_stopping() && Instant::now() < until {
            self.wait(Vec::new(), until);
        }
    }

    /// Repeats a write that must not be lost until the disk takes it, the job is told to end, or
    /// its directory is gone.
    pub fn insist(&self, mut write: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        let mut delay = FIRST_RETRY;
        loop {
            match write() {
                Err(error) if !self.is_stopping() && error.kind() != io::ErrorKind::NotFound => {
                    if delay == FIRST_RETRY {
                        say(&format!("{error}. Trying again until the disk can be written to."));
                    }
                    self.pause(delay);
                    delay = LAST_RETRY.min(delay * 2);
                }
                written => return written,
            }
        }
    }

    /// Every process of this job but the supervisor.
    pub fn family(&self) -> Family<'_> {
        Family { mark: &self.mark, root: Some(getpid()) }
    }

    /// Ends what git may have left behind, such as a shared ssh connection.
    pub fn end_descendants(&self) -> io::Result<()> {
        let has_children = rustix::process::wait(WaitOptions::NOHANG).is_ok();
        if has_children { self.family().kill() } else { Ok(()) }
    }

    /// Signals a child's process group, on systems where its orphans are out of sight.
    pub fn signal_group(&self, leader: Pid, signal: Signal) {
        if !self.adopts_orphans {
            kill_process_group(leader, signal).ok();
        }
    }
}

/// Writes to standard error, which is a file that may be on a full disk.
pub(crate) fn say(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}
