//! A TCP proxy on loopback, which balances between servers and can lose what it carries.

use std::sync::{Arc, Mutex};

use retake_rpc::Address;
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::harness::block_on;

pub struct Proxy {
    pub address: Address,
    connections: Arc<Mutex<Switches>>,
    acceptor: JoinHandle<()>,
}

/// What can be done to the connections that have been made since the last cut.
#[derive(Clone, Default)]
struct Switches {
    lose_requests: CancellationToken,
    lose_replies: CancellationToken,
    cut: CancellationToken,
}

impl Proxy {
    pub fn start(servers: &[&Address]) -> Self {
        let authority = |server: &&Address| match server {
            Address::Tcp(authority) => authority.to_string(),
            other => panic!("{other} is not on TCP"),
        };
        let servers = servers.iter().map(authority).collect();
        let connections = Arc::<Mutex<Switches>>::default();
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap().to_string().parse().unwrap();
            let acceptor = tokio::spawn(accept(listener, servers, connections.clone()));
            Self { address, connections, acceptor }
        })
    }

    /// Until the next cut, callers believe that they have sent what never arrives.
    pub fn lose_requests(&self) {
        self.connections.lock().unwrap().lose_requests.cancel();
    }

    /// Until the next cut, calls have their effect and get no answer.
    pub fn lose_replies(&self) {
        self.connections.lock().unwrap().lose_replies.cancel();
    }

    /// Closes every connection. New ones are sound.
    pub fn cut(&self) {
        std::mem::take(&mut *self.connections.lock().unwrap()).cut.cancel();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.acceptor.abort();
        self.cut();
    }
}

async fn accept(listener: TcpListener, servers: Arc<[String]>, switches: Arc<Mutex<Switches>>) {
    let mut turn = 0;
    while let Ok((client, _)) = listener.accept().await {
        let (servers, switches) = (servers.clone(), switches.lock().unwrap().clone());
        turn = (turn + 1) % servers.len();
        tokio::spawn(async move {
            for server in servers.iter().cycle().skip(turn).take(servers.len()) {
                if let Ok(server) = TcpStream::connect(server).await {
                    return drop(carry(client, server, switches).await);
                }
            }
        });
    }
}

async fn carry(mut client: TcpStream, mut server: TcpStream, switches: Switches) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::select! {
        ended = copy(from_client, to_server, &switches.lose_requests) => ended,
        ended = copy(from_server, to_client, &switches.lose_replies) => ended,
        () = switches.cut.cancelled() => Ok(()),
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    lose: &CancellationToken,
) -> io::Result<()> {
    match lose.run_until_cancelled(io::copy(&mut from, &mut to)).await {
        Some(copied) => copied.map(drop),
        None => io::copy(&mut from, &mut io::sink()).await.map(drop),
    }
}
