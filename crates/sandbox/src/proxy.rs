//! The only way out of a command's own network: an HTTP proxy that knows its hosts.
//!
//! The listeners are on the command's loopback, and the supervisor holds them. The first is the
//! proxy's. Each of the others stands for the same port on the executor's loopback.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use retake_core::plan::Host;

/// Below the ports that jobs are offered, and none that a well-known server has.
const PORT: u16 = 19_987;
/// Each takes two files, and a process often may have only 1,024.
const MAX_CONNECTIONS: usize = 384;
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 128;
const MAX_REFUSED: usize = 50;

/// The proxy of one command. Dropping it closes its ports.
pub(crate) struct Proxy {
    gate: Arc<Gate>,
    listeners: Vec<TcpListener>,
}

struct Gate {
    hosts: Vec<Host>,
    /// The proxy that the executor itself has to use.
    upstream: Option<ureq::Proxy>,
    refused: Mutex<BTreeSet<(String, u16)>>,
}

impl Proxy {
    pub fn new(hosts: Vec<Host>) -> Self {
        let upstream =
            ureq::Proxy::try_from_env().filter(|it| it.protocol() == ureq::ProxyProtocol::Http);
        Self {
            gate: Arc::new(Gate { hosts, upstream, refused: Mutex::default() }),
            listeners: Vec::new(),
        }
    }

    /// The ports that it needs on the command's loopback.
    pub fn ports(&self) -> Vec<u16> {
        let shared: BTreeSet<_> = self.gate.hosts.iter().filter_map(Host::loopback_port).collect();
        [PORT].into_iter().chain(shared.into_iter().filter(|&port| port != PORT)).collect()
    }

    /// The variables by which programs find it.
    pub fn variables() -> Vec<(String, String)> {
        let url = format!("http://127.0.0.1:{PORT}");
        let settings = [
            ("ALL_PROXY", &*url),
            ("HTTPS_PROXY", &url),
            ("HTTP_PROXY", &url),
            ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ];
        let in_both_cases = settings.into_iter().flat_map(|(name, value)| {
            [name.to_owned(), name.to_ascii_lowercase()].map(|name| (name, value.to_owned()))
        });
        in_both_cases.chain([("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned())]).collect()
    }

    /// The same for Java, which heeds no such variable.
    pub fn java_options() -> String {
        let option =
            |scheme| format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PORT}");
        ["http", "https"].map(option).concat()
    }

    /// Serves on a listener for each of its [`ports`](Self::ports).
    pub fn serve(&mut self, listeners: Vec<TcpListener>) -> io::Result<()> {
        for listener in listeners {
            let (gate, port) = (self.gate.clone(), listener.local_addr()?.port());
            self.listeners.push(listener.try_clone()?);
            thread::Builder::new().spawn(move || {
                // Each connection holds the gate, so their number is known.
                let clients = listener.incoming().take_while(|it| !is_shut(it)).flatten();
                for client in clients.filter(|_| Arc::strong_count(&gate) < MAX_CONNECTIONS) {
                    let gate = gate.clone();
                    let answer = move || match port {
                        PORT => gate.answer(&client),
                        _ => join(&client, &client, &TcpStream::connect(("localhost", port))?),
                    };
                    thread::Builder::new().spawn(answer).ok();
                }
            })?;
        }
        Ok(())
    }

    /// The hosts that it has refused, each with its port.
    pub fn refused(&self) -> Vec<(String, u16)> {
        self.gate.refused.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // This ends the threads that wait for clients.
        for listener in &self.listeners {
            rustix::net::shutdown(listener, rustix::net::Shutdown::Both).ok();
        }
    }
}

/// Any other failure, such as a lack of files, may pass.
fn is_shut(accepted: &io::Result<TcpStream>) -> bool {
    accepted.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidInput)
}

/// What a client asks for.
struct Request {
    host: String,
    port: u16,
    /// For plain HTTP, the head to send on. Otherwise the client wants a tunnel.
    head: Option<Vec<u8>>,
}

impl Gate {
    fn answer(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let Some(Request { host, port, head }) = Request::parse(&read_head(&mut reader)?) else {
            return reply(client, "400 Bad Request", "this is a proxy for HTTP and HTTPS");
        };
        if !self.hosts.iter().any(|allowed| allowed.allows(&host, port)) {
            let text = format!("Retake's sandbox refuses {host}: the plan's `network` lacks it");
            let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
            if refused.len() < MAX_REFUSED {
                refused.insert((host, port));
            }
            drop(refused);
            return reply(client, "403 Refused by Retake's sandbox", &text);
        }
        let mut server = match self.connect(&host, port) {
            Ok(server) => server,
            Err(error) => return reply(client, "502 Bad Gateway", &format!("{host}: {error}")),
        };
        match head {
            Some(head) => server.write_all(&head)?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
        }
        join(reader, client, &server)
    }

    fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let target = format!("{host}:{port}");
        let is_needed =
            |proxy: &&ureq::Proxy| target.parse().is_ok_and(|it| !proxy.is_no_proxy(&it));
        let Some(proxy) = self.upstream.as_ref().filter(is_needed) else {
            return TcpStream::connect((host, port));
        };
        let login = proxy.username().map(|user| {
            let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
            let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
            format!("Proxy-Authorization: Basic {encoded}\r\n")
        });
        let login = login.unwrap_or_default();
        let mut server = TcpStream::connect((proxy.host(), proxy.port()))?;
        let head = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        server.write_all(head.as_bytes())?;
        // A byte at a time, since what follows the head is the client's.
        let head = read_head(&mut BufReader::with_capacity(1, &server))?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&head).ok().and(response.code) {
            Some(200) => Ok(server),
            code => {
                Err(io::Error::other(format!("the executor's proxy said {}", code.unwrap_or(0))))
            }
        }
    }
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, url) = (request.method?, request.path?.parse::<http::Uri>().ok()?);
        // Only what a plan could list is a host.
        let host =
            url.host().filter(|host| format!("{host}:{PORT}").parse::<Host>().is_ok())?.to_owned();
        if method == "CONNECT" {
            return Some(Self { host, port: url.port_u16()?, head: None });
        }
        url.scheme_str().filter(|&scheme| scheme == "http")?;
        let path = url.path_and_query().map_or("/", |it| it.as_str());
        // The connection leads to one host, so the client must not use it for another.
        let mut head = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
        for header in request.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            if name != "connection" && !name.starts_with("proxy-") {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        head.extend(b"\r\n");
        Some(Self { host, port: url.port_u16().unwrap_or(80), head: Some(head) })
    }
}

/// Reads up to the first empty line.
fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut reader) = (Vec::new(), reader.take(MAX_HEAD_BYTES));
    while reader.read_until(b'\n', &mut head)? > "\r\n".len() {}
    Ok(head)
}

fn reply(mut client: &TcpStream, status: &str, text: &str) -> io::Result<()> {
    let fields = format!("Content-Length: {}\r\nConnection: close", text.len() + 1);
    client.write_all(format!("HTTP/1.1 {status}\r\n{fields}\r\n\r\n{text}\n").as_bytes())
}

/// Copies both ways, until both have ended.
fn join(
    mut from_client: impl Read + Send,
    client: &TcpStream,
    server: &TcpStream,
) -> io::Result<()> {
    fn pass(from: &mut impl Read, mut to: &TcpStream) {
        to.set_nodelay(true).ok();
        let has_ended_well = io::copy(from, &mut to).is_ok();
        to.shutdown(if has_ended_well { Shutdown::Write } else { Shutdown::Both }).ok();
    }
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pass(&mut from_client, server))?;
        pass(&mut &*server, client);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(head: &str) -> Option<(String, u16, Option<String>)> {
        let Request { host, port, head } = Request::parse(head.as_bytes())?;
        Some((host, port, head.map(|head| String::from_utf8(head).unwrap())))
    }

    #[test]
    fn a_request_goes_to_the_host_of_its_url_and_to_no_other() {
        let tunnel = parse("CONNECT a.example:443 HTTP/1.1\r\nHost: b.example\r\n\r\n");
        assert_eq!(tunnel, Some(("a.example".into(), 443, None)));

        let fields = "Host: a.example\r\nProxy-Connection: x\r\nConnection: keep-alive\r\n\r\n";
        let plain = parse(&format!("GET http://b.example@a.example/x?y HTTP/1.1\r\n{fields}"));
        let sent = "GET /x?y HTTP/1.1\r\nConnection: close\r\nHost: a.example\r\n\r\n";
        assert_eq!(plain, Some(("a.example".into(), 80, Some(sent.into()))));

        for bad in ["GET / HTTP/1.1\r\n\r\n", "CONNECT a.example HTTP/1.1\r\n\r\n", "\x16\x03"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_executors_own_proxy_is_asked_for_a_tunnel() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://me:p%40ss@{}", listener.local_addr().unwrap());
        let upstream = thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            let head = read_head(&mut BufReader::new(&client)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\ngreeting").unwrap();
            String::from_utf8(head).unwrap()
        });
        let gate = Gate {
            hosts: vec![],
            upstream: ureq::Proxy::new(&url).ok(),
            refused: Mutex::default(),
        };
        let server = gate.connect("a.example", 22).unwrap();
        assert_eq!(io::read_to_string(server).unwrap(), "greeting");
        let head = upstream.join().unwrap();
        assert!(head.starts_with("CONNECT a.example:22 ") && head.contains("Basic bWU6cEBzcw=="));
    }
}
