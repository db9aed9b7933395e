//! As much HTTP/1.1 as agent programs need: one request on each connection.

use std::io::{self, BufRead, Write};

use serde_json::Value;

/// The request's path, without its query, and its body.
pub(super) fn read_request(stream: &mut impl BufRead) -> io::Result<(String, Vec<u8>)> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    let path = line.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    let mut length = 0;
    for header in stream.lines() {
        match header?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().map_err(io::Error::other)?;
            }
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok((path, body))
}

pub(super) struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Response {
    fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: vec![("content-type".into(), content_type.into())], body }
    }

    pub(super) fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// Server-sent events, each named for its `type` if it has one.
    pub(super) fn events(events: &[Value]) -> Self {
        let frames = events.iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        Self::new(200, "text/event-stream", frames.collect())
    }

    pub(super) fn with_headers(mut self, headers: &[(String, String)]) -> Self {
        self.headers.extend_from_slice(headers);
        self
    }

    pub(super) fn write_to(&self, stream: &mut impl Write) -> io::Result<()> {
        let Self { status, headers, body } = self;
        let headers: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        let framing = format!("content-length: {}\r\nconnection: close\r\n", body.len());
        let message = format!("HTTP/1.1 {status} Scripted\r\n{headers}{framing}\r\n{body}");
        stream.write_all(message.as_bytes())
    }
}
