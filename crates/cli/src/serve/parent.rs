//! `--restart`: the first process of a container. The container, and every supervisor in it, lives
//! as long as this does, so it does nothing but keep the server running and reap.

use std::ops::ControlFlow;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, wait};
use tokio::signal::unix::{self, SignalKind, signal};

use crate::exit::Exit;

/// Tells the server that it already has this parent.
const CHILD: &str = "RETAKE_HAS_PARENT";
/// The least time from one start to the next.
const PACE: Duration = Duration::from_secs(1);

pub(super) fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs this same command as a child, again and again, until that is meant to end.
pub(super) async fn keep_running() -> Result<Exit> {
    adopt_orphans();
    let program = std::env::current_exe().context("cannot find this program")?;
    let mut command = Command::new(program);
    command.args(std::env::args_os().skip(1)).env(CHILD, "1");
    let mut signals = Signals::catch()?;
    loop {
        let started = Instant::now();
        match command.spawn() {
            Ok(child) => {
                if let ControlFlow::Break(exit) =
                    attend(Pid::from_child(&child), &mut signals).await
                {
                    return Ok(exit);
                }
            }
            // A lack of memory or of processes may pass, and the jobs that are running may finish.
            Err(error) => tracing::error!("cannot start the server: {error}"),
        }
        let pause = tokio::time::sleep(PACE.saturating_sub(started.elapsed()));
        tokio::select! {
            () = pause => {}
            _ = signals.terminate.recv() => return Ok(Exit::Success),
            _ = signals.interrupt.recv() => return Ok(Exit::Success),
        }
    }
}

struct Signals {
    terminate: unix::Signal,
    interrupt: unix::Signal,
    child: unix::Signal,
}

impl Signals {
    fn catch() -> Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            child: signal(SignalKind::child())?,
        })
    }
}

/// Passes signals on and reaps until the server has ended, and says whether that is the end.
async fn attend(server: Pid, signals: &mut Signals) -> ControlFlow<Exit> {
    let mut told_to_end = false;
    let (status, others_live) = loop {
        if let (Some(status), others_live) = reap(server) {
            break (status, others_live);
        }
        let passed_on = tokio::select! {
            _ = signals.child.recv() => continue,
            _ = signals.terminate.recv() => Signal::TERM,
            _ = signals.interrupt.recv() => Signal::INT,
        };
        told_to_end = true;
        // It has not been reaped, so the id is still its own.
        kill_process(server, passed_on).ok();
    };
    match status.exit_status() {
        code if told_to_end => ControlFlow::Break(Exit::success_if(code == Some(0))),
        // Bad settings are for a person to see, but not at the cost of running jobs.
        Some(code) if code == Exit::BadInput as i32 && !others_live => {
            ControlFlow::Break(Exit::BadInput)
        }
        code => {
            let signal = status.terminating_signal();
            tracing::warn!(code, signal, "the server ended; starting it again");
            ControlFlow::Continue(())
        }
    }
}

/// Reaps every child that has ended. Gives the server's status if it is one, and whether any lives.
fn reap(server: Pid) -> (Option<WaitStatus>, bool) {
    let mut ended = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == server => ended = Some(status),
            Ok(Some(_)) => {}
            Ok(None) => return (ended, true),
            Err(_) => return (ended, false),
        }
    }
}

/// As a container's first process does anyway.
fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
}
