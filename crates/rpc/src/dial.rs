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
use crate::{Address, ClientTls, lock};

/// For each step of connecting to each replica.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection of any kind.
pub(crate) trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

/// Keeps one connection, and after a break makes another to the next replica.
pub(crate) struct Dialer {
    endpoint: Endpoint,
    tls: ClientTls,
    /// The next to try is first.
    replicas: Arc<Mutex<Vec<Address>>>,
    current: std::sync::Mutex<Option<Channel>>,
}

impl Dialer {
    pub(crate) fn new(address: &Address, tls: ClientTls) -> Self {
        let mut replicas = address.replicas().to_vec();
        // So that clients spread out.
        fastrand::shuffle(&mut replicas);
        let origin = origin(address).unwrap_or_else(|| Uri::from_static("http://localhost"));
        // Pings end the calls to a peer that has frozen or vanished, so calls need no deadline.
        let endpoint = Endpoint::from(origin)
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
            .keep_alive_timeout(KEEPALIVE_TIMEOUT);
        Self { endpoint, tls, replicas: Arc::new(Mutex::new(replicas)), current: None.into() }
    }

    pub(crate) fn channel(&self) -> Channel {
        lock(&self.current).get_or_insert_with(|| self.dial()).clone()
    }

    /// Has later calls use a new connection.
    pub(crate) fn hang_up(&self) {
        *lock(&self.current) = None;
    }

    fn dial(&self) -> Channel {
        let (replicas, tls) = (self.replicas.clone(), self.tls.clone());
        self.endpoint.connect_with_connector_lazy(tower::service_fn(move |_: Uri| {
            let (replicas, tls) = (replicas.clone(), tls.clone());
            async move { connect_to_next(&mut replicas.lock().await, &tls).await.map(TokioIo::new) }
        }))
    }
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
    let mut candidates: Vec<_> = lookup_host(name).await?.collect();
    // One that is frozen still accepts connections, and must not be chosen every time.
    fastrand::shuffle(&mut candidates);
    for candidate in candidates {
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
