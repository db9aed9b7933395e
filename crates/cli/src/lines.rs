//! Bytes that arrive in pieces, as lines of text.

/// The most of one line that is kept, in bytes. An agent's messages can be megabytes of JSON.
const MAX_LINE: usize = 8 << 20;

/// The start of a line whose end has not arrived.
#[derive(Debug, Default)]
pub struct Splitter {
    line: Vec<u8>,
    dropped: usize,
}

impl Splitter {
    /// Hands `sink` each line that `data` completes, without its line break.
    pub fn push(&mut self, data: &[u8], mut sink: impl FnMut(&str)) {
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let (kept, dropped) = text.split_at(text.len().min(MAX_LINE - self.line.len()));
            self.line.extend(kept);
            self.dropped += dropped.len();
            if text.len() < piece.len() {
                sink(&self.take());
            }
        }
    }

    /// The last line, if it had no line break.
    pub fn finish(mut self) -> Option<String> {
        (!self.line.is_empty()).then(|| self.take())
    }

    fn take(&mut self) -> String {
        let Self { line, dropped } = std::mem::take(self);
        let text = String::from_utf8_lossy(&line);
        if dropped == 0 { text.into_owned() } else { format!("{text}… [{dropped} bytes cut]") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
        for piece in pieces {
            splitter.push(piece, |line| lines.push(line.to_owned()));
        }
        lines.into_iter().chain(splitter.finish()).collect()
    }

    #[test]
    fn a_character_may_be_split_between_pieces() {
        assert_eq!(split("é\n\nlast".as_bytes().chunks(1)), ["é", "", "last"]);
    }

    #[test]
    fn a_huge_line_is_cut_visibly_and_the_next_is_whole() {
        let lines = split([&vec![b'x'; MAX_LINE + 7][..], b"\nnext\n"]);
        assert!(lines[0].ends_with("x… [7 bytes cut]"));
        assert_eq!(lines[1], "next");
    }
}
