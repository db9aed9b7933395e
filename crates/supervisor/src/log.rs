//! Append-only logs of a bounded size.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::files;

/// How much of a log's start is written as it comes.
const HEAD: u64 = 16 << 20;
/// How much of its end is kept, in memory until it is closed.
const TAIL: usize = 512 << 10;

/// The last bytes of a stream.
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    dropped: u64,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { bytes: VecDeque::new(), limit, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let excess = (self.bytes.len() + bytes.len()).saturating_sub(self.limit);
        let of_old = excess.min(self.bytes.len());
        self.bytes.drain(..of_old);
        self.bytes.extend(&bytes[excess - of_old..]);
        self.dropped += excess as u64;
    }

    pub fn text(&mut self) -> String {
        let cut = if self.dropped > 0 { "…" } else { "" };
        format!("{cut}{}", String::from_utf8_lossy(self.bytes.make_contiguous()))
    }
}

/// A log of bytes that are already masked. Writing never fails: once it is long, or the disk
/// refuses, only its end is kept, and [`close`](Self::close) writes that.
pub(crate) struct Log {
    file: File,
    written: u64,
    overflow: Option<Tail>,
    mid_line: bool,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.map_err(files::on("open", path))?;
        Ok(Self { file, written: 0, overflow: None, mid_line: false })
    }

    pub fn write(&mut self, mut bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        self.mid_line = last != b'\n';
        if self.overflow.is_none() && self.written + bytes.len() as u64 <= HEAD {
            bytes = &bytes[self.append(bytes)..];
        }
        if !bytes.is_empty() {
            self.overflow.get_or_insert_with(|| Tail::new(TAIL)).push(bytes);
        }
    }

    /// Adds a line of Retake's own.
    pub fn note(&mut self, text: &str) {
        let start = if self.mid_line { "\n" } else { "" };
        self.write(format!("{start}[retake] {text}\n").as_bytes());
    }

    /// Writes what was kept back, and syncs. After an error it can be called again.
    pub fn close(&mut self) -> io::Result<()> {
        if let Some(tail) = &mut self.overflow {
            if tail.dropped > 0 {
                writeln!(self.file, "\n[retake] {} bytes are left out here", tail.dropped)?;
                tail.dropped = 0;
            }
            while !tail.bytes.is_empty() {
                let written = self.file.write(tail.bytes.make_contiguous())?;
                tail.bytes.drain(..written);
            }
        } else if self.written == 0 {
            return Ok(());
        }
        self.file.sync_data()
    }

    /// How many of `bytes` the disk took.
    fn append(&mut self, bytes: &[u8]) -> usize {
        let mut done = 0;
        while done < bytes.len()
            && let Ok(written @ 1..) = self.file.write(&bytes[done..])
        {
            done += written;
        }
        self.written += done as u64;
        done
    }
}
