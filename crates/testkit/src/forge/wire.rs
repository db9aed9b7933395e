//! As much HTTP/1.1 as Retake and git need: one request on each connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::Repo;

pub(super) struct Request {
    pub method: String,
    /// Not decoded.
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value)
    }

    pub fn parameters(&self) -> BTreeMap<&str, String> {
        let pairs = self.query.split('&').filter_map(|pair| pair.split_once('='));
        pairs
            .map(|(name, value)| (name, percent_decode_str(value).decode_utf8_lossy().into()))
            .collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

#[derive(Clone)]
pub(super) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

/// Answers on a free port of the loopback, for as long as the process lives.
pub(super) fn serve(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> SocketAddr {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || write(&stream, &answer(&read(&stream)?)));
        }
    });
    address
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut stream = BufReader::new(stream);
    let mut lines =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header =
        |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body =
        vec![0; headers.get("content-length").and_then(|it| it.parse().ok()).unwrap_or(0)];
    stream.read_exact(&mut body)?;
    let mut words = first.split(' ');
    let (method, target) = (words.next().unwrap_or("").into(), words.next().unwrap_or(""));
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    Ok(Request { method, path: path.into(), query: query.into(), headers, body })
}

fn write(mut stream: &TcpStream, Reply { status, headers, body }: &Reply) -> io::Result<()> {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let framing = format!("content-length: {}\r\nconnection: close\r\n", body.len());
    stream.write_all(
        &[format!("HTTP/1.1 {status} Scripted\r\n{headers}{framing}\r\n").as_bytes(), body]
            .concat(),
    )
}

/// Has git's own server answer, for the repositories under `root`.
pub(super) fn git(root: &Path, request: &Request) -> Reply {
    let mut command = Command::new("git");
    Repo::isolate(&mut command).arg("http-backend").env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "anyone"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", &request.path),
        ("QUERY_STRING", &request.query),
        ("CONTENT_TYPE", request.header("content-type")),
        ("CONTENT_LENGTH", &request.body.len().to_string()),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(&request.body);
    let output = child.wait_with_output().unwrap().stdout;
    let Some(end) = output.windows(4).position(|it| it == b"\r\n\r\n") else {
        return Reply::new(500, "");
    };
    let head = String::from_utf8_lossy(&output[..end]);
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.fold(Reply::new(200, &output[end + 4..]), |reply, (name, value)| match name {
        "Status" => Reply { status: value[..3].parse().unwrap(), ..reply },
        _ => reply.with(name, value),
    })
}
