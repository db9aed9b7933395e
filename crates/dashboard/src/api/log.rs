//! A window on a job's log: some whole lines from any place in it, made readable.

use std::ops::Range;

use axum::body::Body;
use retake_agents::{Kind, Renderer};
use retake_proto::v1::{AgentKind, LogStream, StreamLogsRequest, StreamLogsResponse};
use serde::{Deserialize, Serialize};
use tokio_stream::StreamExt;
use tonic::{Code, Streaming};

use super::Json;
use crate::access::Viewer;
use crate::error::Result;

const MAX_BYTES: usize = 256 << 10;
const MAX_LINES: usize = 1_000;

/// One of a job's logs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Source {
    run_id: String,
    job_id: u32,
    stream: LogStream,
    /// Whose output it is. Without one, the lines come as they were printed.
    agent_kind: Option<AgentKind>,
}

impl Source {
    pub fn kind(&self) -> Kind {
        self.agent_kind.and_then(|kind| kind.try_into().ok()).unwrap_or_default()
    }

    pub async fn open(
        &self,
        viewer: &Viewer,
        offset: u64,
    ) -> Result<Streaming<StreamLogsResponse>> {
        let (run_id, job_id, stream) = (self.run_id.clone(), self.job_id, self.stream.into());
        let request = StreamLogsRequest { run_id, job_id, stream, offset, follow: false };
        Ok(viewer.client.clone().stream_logs(viewer.request(request)).await?.into_inner())
    }
}

#[derive(Deserialize)]
pub(super) struct Request {
    #[serde(flatten)]
    source: Source,
    place: Place,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Place {
    End,
    Before(u64),
    From(u64),
}

#[derive(Debug, Serialize)]
pub(super) struct Window {
    /// The bytes that `lines` stand for.
    start: u64,
    end: u64,
    /// How long the log is, at least.
    size: u64,
    /// How many more bytes its job has written, which have not arrived.
    missing: u64,
    lines: Vec<String>,
    /// What its last line shows, if that has no line break yet. It lies beyond `end`.
    unfinished: Vec<String>,
}

/// Consecutive bytes of a log of some size.
struct Piece {
    start: u64,
    data: Vec<u8>,
    size: u64,
    missing: u64,
}

pub(super) async fn window(viewer: Viewer, Json(request): Json<Request>) -> Result<Json<Window>> {
    let read = |range| read(&viewer, &request.source, range);
    let before = |end: u64| end.saturating_sub(MAX_BYTES as u64)..end;
    let piece = match request.place {
        Place::From(start) => read(start..start.saturating_add(MAX_BYTES as u64)).await?.head(),
        Place::Before(end) => read(before(end)).await?.tail(),
        Place::End => read(before(read(0..1).await?.size)).await?.tail(),
    };
    Ok(Json(piece.window(request.source.kind())))
}

/// All of a log that has arrived, as it was printed.
pub(super) async fn download(viewer: Viewer, Json(source): Json<Source>) -> Result<Body> {
    let pieces = source.open(&viewer, 0).await?.map_while(|reply| match reply {
        // The page says already that the rest is missing.
        Err(status) if status.code() == Code::DeadlineExceeded => None,
        reply => Some(reply.map(|reply| reply.data)),
    });
    Ok(Body::from_stream(pieces))
}

/// As much of `range` as is stored.
async fn read(viewer: &Viewer, log: &Source, range: Range<u64>) -> Result<Piece> {
    let mut replies = log.open(viewer, range.start).await?;
    let mut piece = Piece { start: range.start, data: Vec::new(), size: range.start, missing: 0 };
    while let Some(reply) = replies.message().await? {
        let room = range.end.saturating_sub(piece.end()) as usize;
        piece.data.extend_from_slice(&reply.data[..reply.data.len().min(room)]);
        (piece.size, piece.missing) = (reply.size, reply.missing);
        if piece.end() >= range.end.min(piece.size) {
            break;
        }
    }
    Ok(piece)
}

impl Piece {
    fn end(&self) -> u64 {
        self.start + self.data.len() as u64
    }

    /// Where lines begin, but for the first. A line longer than a window is cut.
    fn breaks(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.data.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1)
    }

    /// Its first lines, without one that goes on beyond it.
    fn head(mut self) -> Self {
        let whole = self.breaks().next_back().filter(|_| self.end() < self.size);
        let end = self.breaks().nth(MAX_LINES - 1).or(whole);
        self.data.truncate(end.unwrap_or(self.data.len()));
        self
    }

    /// Its last lines, without one that may have begun before it.
    fn tail(mut self) -> Self {
        let whole = self.breaks().next().filter(|&at| self.start > 0 && at < self.data.len());
        let skipped = self.breaks().nth_back(MAX_LINES).or(whole).unwrap_or(0);
        self.data.drain(..skipped);
        self.start += skipped as u64;
        self
    }

    fn window(self, kind: Kind) -> Window {
        let last_break = self.breaks().next_back().unwrap_or(0);
        let may_grow = self.end() >= self.size && self.data.len() - last_break < MAX_BYTES;
        let (whole, rest) = self.data.split_at(if may_grow { last_break } else { self.data.len() });
        let render = |bytes| {
            let mut renderer = Renderer::new(kind);
            let text = String::from_utf8_lossy(bytes);
            let lines = text.split_terminator('\n').flat_map(|line| renderer.render(line));
            [lines.collect(), renderer.finish()].concat()
        };
        Window {
            start: self.start,
            end: self.start + whole.len() as u64,
            size: self.size,
            missing: self.missing,
            lines: render(whole),
            unfinished: render(rest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(log: &[u8], range: Range<usize>) -> Piece {
        let data = log[range.start..range.end.min(log.len())].to_vec();
        Piece { start: range.start as u64, data, size: log.len() as u64, missing: 0 }
    }

    fn forwards(log: &[u8]) -> Vec<String> {
        let (mut lines, mut at) = (Vec::new(), 0);
        loop {
            let window = piece(log, at..at + MAX_BYTES).head().window(Kind::Command);
            assert!(window.lines.len() <= MAX_LINES);
            if window.end as usize == at {
                return [lines, window.unfinished].concat();
            }
            lines.extend(window.lines);
            at = window.end as usize;
        }
    }

    fn backwards(log: &[u8]) -> Vec<String> {
        let (mut lines, mut at) = (Vec::new(), log.len());
        while at > 0 {
            let window = piece(log, at.saturating_sub(MAX_BYTES)..at).tail().window(Kind::Command);
            assert!(window.lines.len() <= MAX_LINES);
            lines = [window.lines, window.unfinished, lines].concat();
            at = window.start as usize;
        }
        lines
    }

    #[test]
    fn windows_give_every_line_once_in_either_direction() {
        let line = |number: usize| format!("{number} {}", "é".repeat(number % 3_000 / 10));
        let lines: Vec<_> = (0..7_000).map(line).collect();
        for ending in ["", "\n"] {
            let log = lines.join("\n") + ending;
            assert!(forwards(log.as_bytes()) == lines);
            assert!(backwards(log.as_bytes()) == lines);
        }
    }

    #[test]
    fn a_line_longer_than_a_window_comes_in_parts() {
        let log = format!("first\n{}\nlast", "x".repeat(3 * MAX_BYTES));
        assert!(forwards(log.as_bytes()).concat() == log.replace('\n', ""));
        assert!(backwards(log.as_bytes()).concat() == log.replace('\n', ""));
    }

    #[test]
    fn a_line_that_is_still_being_written_is_shown_and_read_again() {
        let window = piece(b"one\ntw", 0..9).head().window(Kind::Command);
        assert_eq!((window.lines, window.unfinished), (vec!["one".into()], vec!["tw".into()]));
        assert_eq!(window.end, 4);
    }

    #[test]
    fn an_agents_stream_is_rendered() {
        let log = br#"{"type":"assistant","message":{"content":[{"type":"text","text":"Hi"}]}}
"#;
        assert_eq!(piece(log, 0..999).window(Kind::Claude).lines, ["Hi"]);
    }
}
