//! Runs one command, from its start until none of its processes is left.

use std::io::{self, Cursor, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use retake_sandbox::Enclosure;
use rustix::event::{PollFd, PollFlags};
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, WaitOptions};

use crate::watch::{Watch, say};

const READ_SIZE: usize = 64 << 10;
/// More than a pipe can hold, in reads.
const MAX_LAST_READS: usize = 64;

/// Where output came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Whoever reads a command's output.
pub(crate) trait Listener {
    fn output(&mut self, stream: Stream, bytes: &[u8], control: &mut Control);

    /// Called at the time in [`Control::alarm`], which is cleared first.
    fn alarm(&mut self, _control: &mut Control) {}
}

/// What a listener wants of the command.
#[derive(Default)]
pub(crate) struct Control {
    input: Cursor<Vec<u8>>,
    /// Close standard input once all is written.
    pub close_input: bool,
    /// It has given its result, and may stay until then.
    pub finished_until: Option<Instant>,
    /// End it now.
    pub give_up: bool,
    pub alarm: Option<Instant>,
}

impl Control {
    pub fn write(&mut self, bytes: &[u8]) {
        self.input.get_mut().extend_from_slice(bytes);
    }

    fn unwritten(&self) -> &[u8] {
        &self.input.get_ref()[self.input.position() as usize..]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub deadline: Instant,
    pub idle: Option<Duration>,
}

/// Why a command ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Exited,
    /// It stayed on after its result.
    Lingered,
    GivenUp,
    TimedOut,
    Silent,
    Stopped,
}

pub(crate) struct Child<'a> {
    watch: &'a Watch,
    pid: Pid,
    stdin: Option<PipeWriter>,
    outputs: Vec<(Stream, PipeReader)>,
    exit: Option<(ExitStatus, Instant)>,
    last_output: Instant,
    buffer: Vec<u8>,
}

impl<'a> Child<'a> {
    /// Starts `command` in a process group of its own, and in `enclosure` if there is one. Unless
    /// `apart`, both of its outputs share one pipe, which keeps their order.
    pub fn spawn(
        watch: &'a Watch,
        mut command: Command,
        enclosure: Option<&mut Enclosure>,
        apart: bool,
    ) -> io::Result<Self> {
        let ((its_stdin, stdin), (stdout, its_stdout)) = (io::pipe()?, io::pipe()?);
        let mut outputs = vec![(Stream::Stdout, stdout)];
        let its_stderr = if apart {
            let (stderr, its_stderr) = io::pipe()?;
            outputs.push((Stream::Stderr, stderr));
            its_stderr
        } else {
            its_stdout.try_clone()?
        };
        for pipe in outputs.iter().map(|(_, pipe)| pipe.as_fd()).chain([stdin.as_fd()]) {
            ioctl_fionbio(pipe, true)?;
        }
        let pid = Pid::from_child(&match enclosure {
            Some(it) => {
                it.spawn(&command, [its_stdin.into(), its_stdout.into(), its_stderr.into()])?
            }
            None => command
                .stdin(its_stdin)
                .stdout(its_stdout)
                .stderr(its_stderr)
                .process_group(0)
                .spawn()?,
        });
        let (last_output, buffer) = (Instant::now(), vec![0; READ_SIZE]);
        Ok(Self { watch, pid, stdin: Some(stdin), outputs, exit: None, last_output, buffer })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Returns once all of its processes are gone and all of their output is read.
    pub fn follow(
        mut self,
        limits: Limits,
        mut control: Control,
        listener: &mut dyn Listener,
    ) -> (End, ExitStatus) {
        let end = loop {
            self.feed(&mut control);
            let (at, end) = self.next_end(limits, &control);
            if at <= Instant::now() {
                break end;
            }
            self.wait(&control, control.alarm.map_or(at, |alarm| alarm.min(at)));
            self.read(&mut control, listener);
            self.reap();
            if control.alarm.take_if(|alarm| *alarm <= Instant::now()).is_some() {
                listener.alarm(&mut control);
            }
        };
        self.end_all(&mut control, listener);
        let killed = ExitStatus::from_raw(Signal::KILL.as_raw());
        let status = self.exit.map_or(killed, |(status, _)| status);
        // A signal to all of a machine's processes, as at shutdown, is no fault of the command's.
        let was_stopped = end == End::Exited && !status.success() && self.watch.is_stopping();
        (if was_stopped { End::Stopped } else { end }, status)
    }

    /// When, and why, the command will be ended if nothing more happens.
    fn next_end(&self, limits: Limits, control: &Control) -> (Instant, End) {
        let now = Instant::now();
        let unless_stopping = |at| if self.watch.is_stopping() { now } else { at };
        match (self.exit, control.finished_until) {
            (Some(_), _) if self.outputs.is_empty() => (now, End::Exited),
            (Some((_, at)), _) => (unless_stopping(at + self.watch.grace), End::Exited),
            (None, _) if control.give_up => (now, End::GivenUp),
            (None, Some(until)) => (unless_stopping(until.min(limits.deadline)), End::Lingered),
            (None, None) if self.watch.is_stopping() => (now, End::Stopped),
            (None, None) => match limits.idle.map(|idle| self.last_output + idle) {
                Some(at) if at < limits.deadline => (at, End::Silent),
                _ => (limits.deadline, End::TimedOut),
            },
        }
    }

    fn wait(&self, control: &Control, until: Instant) {
        let readable = self.outputs.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN));
        let stdin = self.stdin.as_ref().filter(|_| !control.unwritten().is_empty());
        let writable = stdin.map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        self.watch.wait(readable.chain(writable).collect(), until);
    }

    fn feed(&mut self, control: &mut Control) {
        while let (Some(stdin), [_, ..]) = (&mut self.stdin, control.unwritten()) {
            match stdin.write(control.unwritten()) {
                Ok(count) => control.input.set_position(control.input.position() + count as u64),
                Err(error) if is_transient(&error) => return,
                // A command need not read its input.
                Err(_) => self.stdin = None,
            }
        }
        control.input = Cursor::default();
        if control.close_input {
            self.stdin = None;
        }
    }

    /// Reads once from each pipe, so that a flood on one starves nothing. Says if anything came.
    fn read(&mut self, control: &mut Control, listener: &mut dyn Listener) -> bool {
        let mut any = false;
        self.outputs.retain_mut(|(stream, pipe)| match pipe.read(&mut self.buffer) {
            Ok(0) => false,
            Ok(count) => {
                listener.output(*stream, &self.buffer[..count], control);
                any = true;
                true
            }
            Err(error) => is_transient(&error),
        });
        if any {
            self.last_output = Instant::now();
        }
        any
    }

    /// Collects the command and the orphans that have ended. Says whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.pid && self.exit.is_none() => {
                    self.exit = Some((ExitStatus::from_raw(status.as_raw()), Instant::now()));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn end_all(&mut self, control: &mut Control, listener: &mut dyn Listener) {
        self.stdin = None;
        self.watch.signal_group(self.pid, Signal::TERM);
        // Orphans become the supervisor's children, so without children it has no descendants.
        if self.reap() {
            self.watch.family().signal(Signal::TERM);
            let until = Instant::now() + self.watch.grace;
            while self.reap() && Instant::now() < until {
                self.wait(control, until);
                self.read(control, listener);
            }
            if let Err(error) = self.watch.family().kill() {
                say(&error.to_string());
            }
        }
        self.watch.signal_group(self.pid, Signal::KILL);
        self.reap();
        for _ in 0..MAX_LAST_READS {
            if !self.read(control, listener) {
                break;
            }
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
