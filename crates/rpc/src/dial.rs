//! Finding a live replica.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::uri::{Authority, Scheme, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::sync::Mutex;
use tonic::transport::{Channel, Endpoint};

use crate::listen::with_short_path;
use crate::server::{KEEPALIVE_INTERVAL, KEEPALIVE_TIMEOUT};
use crate::{Address, ClientTls};

/// For each step of connecting to each replica.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection of any kind.
pub(crate) trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

/// A channel that keeps one connection, and after a break makes another to the next replica.
pub(crate) fn dial(address: &Address, tls: ClientTls) -> Channel {
    let mut replicas = address.replicas().to_vec();
    // So that clients spread out.
    fastrand::shuffle(&mut replicas);
    let replicas = Arc::new(Mutex::new(replicas));
    let connector = tower::service_fn(move |_: Uri| {
        let (replicas, tls) = (replicas.clone(), tls.clone());
        async move { connect_to_next(&mut replicas.lock().await, &tls).await.map(TokioIo::new) }
    });
    // Pings end the calls to a peer that has frozen or vanished, so calls need no deadline.
    Endpoint::from(origin(address).unwrap_or_else(|| Uri::from_static("http://localhost")))
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
        .connect_with_connector_lazy(connector)
}

/// What requests name as their server, which a proxy may route by.
fn origin(address: &Address) -> Option<Uri> {
    let (scheme, authority) = match address.replicas().first()? {
        Address::Tcp(authority) => (Scheme::HTTP, authority),
        Address::Tls(authority) => (Scheme::HTTPS, authority),
        Address::Unix(_) | Address::Replicas(_) => return None,
    };
    Uri::builder().scheme(scheme).authority(authority.clone()).path_and_query("/").build().ok()
}

/// Tries each replica in turn. The one that answers goes to the back of the line.
async fn connect_to_next(replicas: &mut [Address], tls: &ClientTls) -> io::Result<Box<dyn Wire>> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for _ in 0..replicas.len() {
        outcome = connect(&replicas[0], tls).await;
        replicas.rotate_left(1);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

async fn connect(address: &Address, tls: &ClientTls) -> io::Result<Box<dyn Wire>> {
    Ok(match address {
        Address::Unix(path) => Box::new(with_short_path(path.clone(), UnixStream::connect).await?),
        Address::Tcp(authority) => Box::new(connect_tcp(authority).await?),
        Address::Tls(authority) => {
            let stream = connect_tcp(authority).await?;
            Box::new(in_time(tls.connect(host(authority), stream)).await?)
        }
        Address::Replicas(_) => return Err(io::Error::other("a replica cannot be a list")),
    })
}

/// One name may stand for several replicas too.
async fn connect_tcp(authority: &Authority) -> io::Result<TcpStream> {
    let name = (host(authority), authority.port_u16().unwrap_or_default());
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for candidate in lookup_host(name).await? {
        outcome = in_time(TcpStream::connect(candidate)).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}

/// Without the brackets of an IPv6 address.
fn host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

async fn in_time<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer");
    tokio::time::timeout(CONNECT_TIMEOUT, step).await.map_err(late)?
}
