//! Sockets that are safe to serve on.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::{TcpListener, UnixListener};

use crate::{Address, ServerTls, Tokens};

/// The longest socket path that every platform takes.
const MAX_SOCKET_PATH: usize = 100;

/// A bound socket.
pub struct Listener {
    pub(crate) socket: Socket,
    address: Address,
}

pub(crate) enum Socket {
    /// Guarded by its file's permissions. The lock keeps a second server from taking its place.
    Unix {
        listener: UnixListener,
        lock: File,
    },
    Tcp(TcpListener, Guard),
    Health(TcpListener),
    Metrics(TcpListener),
}

/// What stands between a network and the services.
#[derive(Clone)]
pub struct Guard {
    /// Who may call.
    pub tokens: Tokens,
    /// What keeps their tokens from others.
    pub privacy: Privacy,
    /// How many calls, and how many connections, each token may have open.
    pub max_calls: usize,
}

/// What keeps a listener's traffic private.
#[derive(Clone)]
pub enum Privacy {
    /// It does not leave the machine.
    Loopback,
    /// The network is trusted.
    Plaintext,
    /// It is encrypted.
    Tls(ServerTls),
}

/// Why a server cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// Another server has the socket.
    #[error(
        "another server is listening on {0}; use it, or give this one another --data-dir. \
         If a command started it in the background, it leaves soon after it falls idle"
    )]
    InUse(PathBuf),
    /// The token would cross a network in the clear.
    #[error(
        "{0} is not a loopback address, and the token would travel unencrypted: \
         pass --tls-cert and --tls-key, or --plaintext if the network is trusted"
    )]
    NotLoopback(String),
    /// The system refused.
    #[error("cannot listen on {0}: {1}")]
    Io(String, io::Error),
}

impl Listener {
    /// Listens on a socket that only this user can reach, in place of any that a dead server left.
    pub async fn unix(path: &Path) -> Result<Self, ListenError> {
        let failed = |error| ListenError::Io(path.display().to_string(), error);
        if let Some(directory) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(failed)?;
        }
        let lock = File::create(path.with_extension("lock")).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ListenError::InUse(path.to_owned()),
            TryLockError::Error(error) => failed(error),
        })?;

        // It gets its name only once it is private.
        let draft = path.with_extension("new");
        let _ = std::fs::remove_file(&draft);
        let listener = with_short_path(draft.clone(), |path| async { UnixListener::bind(path) })
            .await
            .map_err(failed)?;
        std::fs::set_permissions(&draft, Permissions::from_mode(0o600)).map_err(failed)?;
        std::fs::rename(&draft, path).map_err(failed)?;
        Ok(Self { socket: Socket::Unix { listener, lock }, address: Address::Unix(path.into()) })
    }

    /// Listens on `HOST:PORT` for callers that pass the guard.
    pub async fn tcp(address: &str, guard: Guard) -> Result<Self, ListenError> {
        let (listener, address) = bind(address, &guard.privacy).await?;
        Ok(Self { socket: Socket::Tcp(listener, guard), address })
    }

    /// Listens on `HOST:PORT` for anyone's health checks, and nothing else.
    pub async fn health(address: &str) -> Result<Self, ListenError> {
        let (listener, address) = bind(address, &Privacy::Plaintext).await?;
        Ok(Self { socket: Socket::Health(listener), address })
    }

    /// Listens on `HOST:PORT` for anyone's `GET /metrics`, and nothing else.
    pub async fn metrics(address: &str) -> Result<Self, ListenError> {
        let (listener, address) = bind(address, &Privacy::Plaintext).await?;
        Ok(Self { socket: Socket::Metrics(listener), address })
    }

    /// Where it listens, with the port that was chosen.
    pub fn address(&self) -> &Address {
        &self.address
    }
}

async fn bind(address: &str, privacy: &Privacy) -> Result<(TcpListener, Address), ListenError> {
    let failed = |error| ListenError::Io(address.to_owned(), error);
    let candidates: Vec<_> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
    let is_exposed = candidates.iter().any(|candidate| !candidate.ip().is_loopback());
    if is_exposed && matches!(privacy, Privacy::Loopback) {
        return Err(ListenError::NotLoopback(address.to_owned()));
    }
    let listener = TcpListener::bind(&*candidates).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?.to_string();
    let bound = bound.parse().map_err(|error| failed(io::Error::other(error)))?;
    let is_tls = matches!(privacy, Privacy::Tls(_));
    Ok((listener, if is_tls { Address::Tls(bound) } else { Address::Tcp(bound) }))
}

/// Binds or connects to a socket even if its path is too long for a socket address, by going
/// through its open directory. Only Linux can; elsewhere the system's own error stands.
pub(crate) async fn with_short_path<T, F: Future<Output = io::Result<T>>>(
    path: PathBuf,
    open: impl FnOnce(PathBuf) -> F,
) -> io::Result<T> {
    let too_long = cfg!(target_os = "linux") && path.as_os_str().len() > MAX_SOCKET_PATH;
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if too_long => {
            let directory = File::open(directory)?;
            open(Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name))
                .await
        }
        _ => open(path).await,
    }
}
