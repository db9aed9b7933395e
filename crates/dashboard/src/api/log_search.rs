//! Finding the lines of a log that have some text.

use retake_agents::Renderer;
use serde::{Deserialize, Serialize};

use super::Json;
use super::log::Source;
use crate::access::Viewer;
use crate::error::Result;

const MAX_MATCHES: usize = 200;
/// A longer line is searched in parts.
const MAX_LINE: usize = 256 << 10;
/// How many characters of a line are shown before its match, and in all.
const LEAD: usize = 80;
const SHOWN: usize = 300;

#[derive(Deserialize)]
pub(super) struct Request {
    #[serde(flatten)]
    source: Source,
    text: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Matches {
    matches: Vec<Match>,
    has_more: bool,
}

#[derive(Debug, PartialEq, Serialize)]
struct Match {
    /// Where its line begins in the log.
    start: u64,
    text: String,
}

pub(super) async fn search(viewer: Viewer, Json(request): Json<Request>) -> Result<Json<Matches>> {
    let mut search = Search::new(&request.text, Renderer::new(request.source.kind()));
    let mut replies = request.source.open(&viewer, 0).await?;
    while let Some(reply) = replies.message().await? {
        search.push(&reply.data);
        if search.found.has_more || reply.offset + reply.data.len() as u64 >= reply.size {
            break;
        }
    }
    Ok(Json(search.finish()))
}

struct Search {
    /// In lower case.
    wanted: String,
    renderer: Renderer,
    /// The line that is being read, and where it begins.
    line: Vec<u8>,
    start: u64,
    found: Matches,
}

impl Search {
    fn new(text: &str, renderer: Renderer) -> Self {
        let (wanted, found) = (text.to_lowercase(), Matches::default());
        Self { wanted, renderer, line: Vec::new(), start: 0, found }
    }

    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() > MAX_LINE {
                self.end_line();
            }
        }
    }

    fn finish(mut self) -> Matches {
        self.end_line();
        for held in self.renderer.finish() {
            self.look_at(&held);
        }
        self.found
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        for shown in self.renderer.render(String::from_utf8_lossy(&line).trim_end()) {
            self.look_at(&shown);
        }
        self.start += line.len() as u64;
    }

    fn look_at(&mut self, line: &str) {
        let line = without_colours(line);
        let lower = line.to_lowercase();
        let Some(at) = lower.find(&self.wanted) else { return };
        self.found.has_more = self.found.matches.len() == MAX_MATCHES;
        if !self.found.has_more {
            let passed = lower[..at].chars().count().saturating_sub(LEAD);
            let text = line.chars().skip(passed).take(SHOWN).collect();
            self.found.matches.push(Match { start: self.start, text });
        }
    }
}

/// The text that a person sees, in which a change of colour does not part a word.
fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        match rest.strip_prefix('m') {
            Some(text) => plain.push_str(text),
            None => plain.extend(["\x1b[", part]),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use retake_agents::Kind;

    use super::*;

    #[test]
    fn a_match_is_found_in_any_case_and_across_colours_and_pieces() {
        let mut search = Search::new("Error: É", Renderer::new(Kind::Command));
        let log = "fine\n\x1b[1;31merror\x1b[0m: é\x1b[K\nERROR: É";
        log.as_bytes().chunks(3).for_each(|piece| search.push(piece));
        let found = |start, text: &str| Match { start, text: text.into() };
        assert_eq!(search.finish().matches, [found(5, "error: é\x1b[K"), found(29, "ERROR: É")]);
    }
}
