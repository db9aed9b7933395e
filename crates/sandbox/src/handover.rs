//! Both ends of the start of a sandboxed command.
//!
//! The supervisor starts `retake confine` with a socket as its standard input, and sends an [`Order`]
//! and the command's three streams through that. So no variable of a plan's, such as `LD_PRELOAD`, is
//! ever set outside the sandbox, and none shows in a list of processes. The answer says that the
//! sandbox stands, and brings the listeners of the command's own loopback. Without an answer nothing
//! has run, and the failure is not the command's.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::landlock;

/// The most files that Linux passes in one message.
const MAX_FILES: usize = 253;
/// How long a sandbox may take to stand, as when a disk does not answer.
const PATIENCE: Duration = Duration::from_secs(60);
/// As a shell exits if it cannot run a command.
const CANNOT_RUN: u8 = 126;

/// What `retake confine` is to do.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub dir: OsString,
    pub variables: Vec<(OsString, OsString)>,
    /// The trees to read and those to write, if it is to shut itself in. Otherwise bubblewrap has.
    pub landlock: Option<(Vec<PathBuf>, Vec<PathBuf>)>,
    /// The ports to listen on for the supervisor.
    pub ports: Vec<u16>,
}

impl Order {
    /// Has `confine`, which ends in `retake confine`, carry it out in a process group of its own.
    /// Gives that process, and a listener for each of the ports.
    pub fn give(
        &self,
        mut confine: Command,
        streams: [OwnedFd; 3],
    ) -> io::Result<(Child, Vec<TcpListener>)> {
        let (mut socket, its_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        confine.stdin(OwnedFd::from(its_socket)).stdout(Stdio::null()).stderr(Stdio::piped());
        let spawned = confine.current_dir("/").process_group(0).spawn();
        drop(confine);
        let failed = |cause: &str| io::Error::other(format!("the sandbox did not start: {cause}"));
        let mut child = spawned.map_err(|error| failed(&error.to_string()))?;
        let mut converse = || {
            send(&socket, &streams.each_ref().map(AsFd::as_fd))?;
            socket.write_all(&serde_json::to_vec(self)?)?;
            socket.shutdown(Shutdown::Write)?;
            receive(&socket)
        };
        match converse() {
            Ok(listeners) => Ok((child, listeners.into_iter().map(TcpListener::from).collect())),
            Err(error) => {
                child.kill().ok();
                let said = child.wait_with_output()?.stderr;
                let said = String::from_utf8_lossy(&said).trim().to_owned();
                Err(failed(&if said.is_empty() { error.to_string() } else { said }))
            }
        }
    }
}

/// `retake confine`: becomes the command that its supervisor names, inside its sandbox.
pub fn confine() -> ExitCode {
    let Err(error) = carry_out();
    writeln!(io::stderr(), "{error}").ok();
    ExitCode::from(CANNOT_RUN)
}

fn carry_out() -> io::Result<Infallible> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let streams = <[OwnedFd; 3]>::try_from(receive(&socket)?);
    let [stdin, stdout, stderr] = streams.map_err(|_| io::Error::other("a stream is missing"))?;
    let mut text = Vec::new();
    socket.read_to_end(&mut text)?;
    let Order { program, args, dir, variables, landlock, ports } = serde_json::from_slice(&text)?;
    match landlock {
        Some((readable, writable)) => landlock::restrict(&readable, &writable)?,
        None => landlock::close_abstract_sockets()?,
    }
    let listeners = ports.iter().map(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let listeners = listeners.collect::<io::Result<Vec<_>>>()?;
    std::env::set_current_dir(dir)?;
    send(&socket, &listeners.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;

    let mut command = Command::new(&program);
    command.args(args).env_clear().envs(variables).stdin(stdin).stdout(stdout).stderr(stderr);
    // Or a script's `kill 0` would end bubblewrap, which tells how the command ended.
    let error = command.process_group(0).exec();
    Err(io::Error::other(format!("the sandbox could not run {}: {error}", program.display())))
}

/// Sends one byte, with these files.
fn send(socket: &UnixStream, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() && !attached.push(SendAncillaryMessage::ScmRights(files)) {
        return Err(io::Error::other("`network` names too many ports of the loopback"));
    }
    retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    Ok(())
}

fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
    let (mut attached, mut byte) = (RecvAncillaryBuffer::new(&mut space), [0]);
    let received = retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut attached, RecvFlags::empty())
    });
    if received?.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut files = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(sent) = message {
            files.extend(sent);
        }
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    Ok(files)
}
