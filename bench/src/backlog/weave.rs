//! Every line that a file had in a range of commits, with the commit that added it and the one that
//! removed it. From that follows the file for any choice of those commits, also where git would see
//! a conflict because two of them changed neighbouring lines.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::git::Git;

/// Commits, by their places in the range.
pub type Commits = BTreeSet<usize>;

/// A file as a tree holds it.
#[derive(Clone)]
pub struct Entry {
    pub mode: String,
    pub blob: String,
}

/// What one commit did to one file. A side is `None` if the file is not there.
pub struct Edit {
    pub commit: usize,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

struct Line {
    text: Vec<u8>,
    /// `None` if the line was there before the range.
    added_by: Option<usize>,
    removed_by: Option<usize>,
}

/// A commit that replaced the file as a whole: it made or deleted it, changed its mode, or the file
/// is not text.
struct Replacement {
    commit: usize,
    mode: Option<String>,
}

pub struct Weave {
    lines: Vec<Line>,
    first_mode: Option<String>,
    replacements: Vec<Replacement>,
    /// Pairs of a commit and an earlier one without which its edit has no meaning.
    pub needs: BTreeSet<(usize, usize)>,
}

impl Weave {
    /// `edits` are all those of one file, oldest first.
    pub fn new(git: &Git, edits: &[Edit]) -> Result<Self> {
        let first = edits.first().and_then(|edit| edit.old.as_ref());
        let mut old = content(git, first)?;
        let mut weave = Self {
            lines: split(&old).into_iter().map(|text| Line::new(text, None)).collect(),
            first_mode: first.map(|entry| entry.mode.clone()),
            replacements: Vec::new(),
            needs: BTreeSet::new(),
        };
        for (index, edit) in edits.iter().enumerate() {
            let new = content(git, edit.new.as_ref())?;
            let (commit, lines) = (edit.commit, split(&new));
            weave.needs.extend(weave.replacements.last().map(|last| (commit, last.commit)));
            let is_text = !old.contains(&0) && !new.contains(&0);
            let hunks = match (&edit.old, &edit.new) {
                (Some(from), Some(to)) if is_text && from.mode == to.mode => diff(git, from, to)?,
                (_, to) => {
                    weave.needs.extend(edits[..index].iter().map(|other| (commit, other.commit)));
                    let mode = to.as_ref().map(|entry| entry.mode.clone());
                    weave.replacements.push(Replacement { commit, mode });
                    vec![Hunk { old: 0..split(&old).len(), new: 0..lines.len() }]
                }
            };
            weave.apply(commit, &hunks, &lines)?;
            old = new;
        }
        Ok(weave)
    }

    fn apply(&mut self, commit: usize, hunks: &[Hunk], new: &[&[u8]]) -> Result<()> {
        let live: Vec<_> =
            (0..self.lines.len()).filter(|&at| self.lines[at].removed_by.is_none()).collect();
        // Last hunk first, so that no insertion moves the lines of those that are still to do.
        for hunk in hunks.iter().rev() {
            let (removed, added) = (live.get(hunk.old.clone()).zip(new.get(hunk.new.clone())))
                .context("git's diff names lines that the file does not have")?;
            for &at in removed {
                self.lines[at].removed_by = Some(commit);
                self.needs.extend(self.lines[at].added_by.map(|author| (commit, author)));
            }
            // Lines beside another commit's can do without it. Lines in the midst of them cannot.
            let before = hunk.old.end.checked_sub(1).map(|line| live[line]);
            let author = |at: Option<usize>| self.lines[at?].added_by;
            if removed.is_empty()
                && let Some(around) = author(before)
                && author(live.get(hunk.old.end).copied()) == Some(around)
            {
                self.needs.insert((commit, around));
            }
            let at = before.map_or(0, |at| at + 1);
            self.lines.splice(at..at, added.iter().map(|text| Line::new(text, Some(commit))));
        }
        Ok(())
    }

    /// The file's mode and content with only `commits` made, or `None` if it is then not there.
    /// With each commit, `commits` must hold all that it needs.
    pub fn with(&self, commits: &Commits) -> Option<(&str, Vec<u8>)> {
        let replacement = self.replacements.iter().rfind(|last| commits.contains(&last.commit));
        let mode = replacement.map_or(&self.first_mode, |last| &last.mode).as_deref()?;
        let is_made = |commit| commits.contains(&commit);
        let is_there = |line: &&Line| {
            line.added_by.is_none_or(is_made) && !line.removed_by.is_some_and(is_made)
        };
        Some((
            mode,
            self.lines.iter().filter(is_there).flat_map(|line| &line.text).copied().collect(),
        ))
    }
}

impl Line {
    fn new(text: &[u8], added_by: Option<usize>) -> Self {
        Self { text: text.to_vec(), added_by, removed_by: None }
    }
}

/// Lines of the old file, and the lines of the new one that take their place, counted from 0.
struct Hunk {
    old: std::ops::Range<usize>,
    new: std::ops::Range<usize>,
}

fn diff(git: &Git, old: &Entry, new: &Entry) -> Result<Vec<Hunk>> {
    let patch =
        git.text(&["diff", "--text", "--histogram", "--unified=0", &old.blob, &new.blob])?;
    let hunk = |header: &str| {
        let (old, rest) = header.split_once(" +")?;
        Some(Hunk { old: line_range(old)?, new: line_range(rest.split(' ').next()?)? })
    };
    let headers = patch.lines().filter_map(|line| line.strip_prefix("@@ -"));
    headers.map(|header| hunk(header).with_context(|| format!("a bad hunk: {header}"))).collect()
}

/// Reads `START,COUNT` or `START`. Git counts from 1, and names an empty range by the line before it.
fn line_range(text: &str) -> Option<std::ops::Range<usize>> {
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    let (start, count): (usize, usize) = (start.parse().ok()?, count.parse().ok()?);
    let start = if count == 0 { start } else { start.checked_sub(1)? };
    Some(start..start + count)
}

fn content(git: &Git, entry: Option<&Entry>) -> Result<Vec<u8>> {
    let Some(entry) = entry else { return Ok(Vec::new()) };
    ensure!(entry.mode != "160000", "it is a submodule; choose a range that changes none");
    git.bytes(&["cat-file", "blob", &entry.blob])
}

pub fn split(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').collect()
}
