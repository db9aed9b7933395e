//! Reading the content of many files with one git.

use std::io::{self, Write};

use crate::command::{join_fields, lossy};
use crate::index::{Entry, changes_in};
use crate::store::Store;
use crate::{Cache, Commit, Result};

/// A longer file is not one that a person wrote.
const MAX_TEXT: usize = 1 << 20;
/// The most text that is read of one change.
const MAX_TOTAL: usize = 64 << 20;

/// One path that a change touches.
#[derive(Debug, Default)]
pub struct FileChange {
    /// The path.
    pub path: String,
    /// What was there.
    pub before: Option<Version>,
    /// What is there now.
    pub after: Option<Version>,
}

/// One side of a [`FileChange`].
#[derive(Debug, Default)]
pub struct Version {
    /// Its object's id.
    pub id: String,
    /// Empty if it is binary or very long.
    pub text: String,
}

impl Cache {
    /// The files that differ between two commits. A rename counts as both of its paths.
    pub fn read_change(&self, from: &Commit, to: &Commit) -> Result<Vec<FileChange>> {
        let git = self.store.git().args(["diff-tree", "-r", "--raw", "--no-renames", "-z"]);
        let git = git.args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"]);
        let changes = changes_in(&git.run(&format!("compare {from} with {to}"))?);
        let sides: Vec<_> = changes.iter().flat_map(|(before, after)| [before, after]).collect();
        let (mut texts, mut total) = (vec![String::new(); sides.len()], 0);
        self.store.read_blobs(&sides, MAX_TEXT, |index, content| {
            if total < MAX_TOTAL && !content.contains(&0) {
                total += content.len();
                texts[index] = lossy(content);
            }
        })?;
        let mut texts = texts.into_iter();
        let mut version = |entry: &Entry| {
            let text = texts.next()?;
            entry.exists().then(|| Version { id: entry.id().to_owned(), text })
        };
        let change = |(before, after): &(Entry, Entry)| FileChange {
            path: lossy(&after.path),
            before: version(before),
            after: version(after),
        };
        Ok(changes.iter().map(change).collect())
    }
}

impl Store {
    /// Shows `visit` the index and the content of each entry that is a file of at most `limit` bytes.
    pub fn read_blobs(
        &self,
        entries: &[&Entry],
        limit: usize,
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let is_blob =
            |&index: &usize| entries[index].exists() && entries[index].gitlink().is_none();
        let wanted: Vec<_> = (0..entries.len()).filter(is_blob).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let ids = join_fields(wanted.iter().map(|&index| entries[index].id()));
        let mut wanted = wanted.into_iter();
        let next = |content: Option<&[u8]>| {
            if let Some((index, content)) = wanted.next().zip(content) {
                visit(index, content);
            }
        };
        let action = "read the files of a change";
        let git = self.git().args(["cat-file", "--batch=%(objectsize)", "-z"]).input(ids);
        let mut batch = Batch { limit, next, held: Vec::new(), body: None };
        git.stream(action, &mut batch)?.success(action).map(drop)
    }

    /// Stores `content` as it is, and gives its id.
    pub fn write_blob(&self, content: Vec<u8>) -> Result<String> {
        let git = self.git().args(["hash-object", "-w", "--no-filters", "--stdin"]);
        git.input(content).text("store a file")
    }
}

/// Reads the output of `cat-file --batch` as it comes: a line with a size, that many bytes, and a
/// line break.
struct Batch<F> {
    limit: usize,
    /// Is called once for each object, without the content of one that is too long.
    next: F,
    held: Vec<u8>,
    /// Once the line is read: the size, and how many bytes are still to come.
    body: Option<(usize, usize)>,
}

impl<F: FnMut(Option<&[u8]>)> Write for Batch<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some((size, left)) = self.body else {
            let Some(end) = memchr::memchr(b'\n', bytes) else {
                self.held.extend(bytes);
                return Ok(bytes.len());
            };
            self.held.extend(&bytes[..end]);
            let line = lossy(&std::mem::take(&mut self.held));
            let size: usize = line.parse().map_err(|_| io::Error::other(line))?;
            self.body = Some((size, size + 1));
            return Ok(end + 1);
        };
        let taken = left.min(bytes.len());
        if size <= self.limit {
            self.held.extend(&bytes[..taken]);
        }
        self.body = Some((size, left - taken)).filter(|_| taken < left);
        if self.body.is_none() {
            (self.next)(std::mem::take(&mut self.held).get(..size));
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
