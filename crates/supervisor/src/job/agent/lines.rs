//! Splits a stream into lines, in bounded memory.

/// The longest line that is read whole.
const MAX_LINE: usize = 8 << 20;
/// How much is kept of a longer one.
const KEPT_OF_LONG: usize = 64 << 10;

/// A line without its line break.
pub(super) struct Line {
    pub bytes: Vec<u8>,
    /// How many bytes are missing from its end.
    pub cut: u64,
}

#[derive(Default)]
pub(super) struct Lines {
    bytes: Vec<u8>,
    cut: u64,
}

impl Lines {
    /// The lines that `bytes` completes.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend(&bytes[..end]);
            lines.push(self.take());
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
        lines
    }

    /// The last line, if it had no line break.
    pub fn finish(&mut self) -> Option<Line> {
        (!self.bytes.is_empty()).then(|| self.take())
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.cut > 0 {
            self.cut += bytes.len() as u64;
            return;
        }
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > MAX_LINE {
            self.cut = (self.bytes.len() - KEPT_OF_LONG) as u64;
            self.bytes.truncate(KEPT_OF_LONG);
            self.bytes.shrink_to_fit();
        }
    }

    fn take(&mut self) -> Line {
        let Self { bytes, cut } = std::mem::take(self);
        Line { bytes, cut }
    }
}
