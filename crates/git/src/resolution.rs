//! Telling a conflict's resolution from a change that does more.

use crate::markers::names_a_commit;
use crate::{Cache, Commit, Result};

/// The length of the mode with which git begins a tree's entry.
const MODE: usize = 6;

/// The conflicted files in which a resolution has dropped one side.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lost {
    /// Nothing is left of the candidate's change to these.
    pub own: Vec<String>,
    /// These could not be merged line by line, and the head's change to them is undone.
    pub landed: Vec<String>,
}

impl Cache {
    /// What `resolved` drops of either side of `merge`, in the files that `conflicted`.
    pub fn lost_in(
        &self,
        merge: &Commit,
        resolved: &Commit,
        conflicted: &[String],
    ) -> Result<Lost> {
        let mut lost = Lost::default();
        for path in conflicted {
            let entry = |revision: String| self.entry_in(&revision, path);
            let (head, own) = (entry(format!("{merge}^1"))?, entry(format!("{merge}^2"))?);
            let chosen = entry(resolved.to_string())?;
            if chosen != own && (chosen == head || chosen.is_empty()) {
                lost.own.push(path.clone());
            }
            let is_undone = chosen != head && (chosen == own || chosen.is_empty());
            if is_undone && lines_outside_markers(&self.content_in(merge, path)?).is_none() {
                lost.landed.push(path.clone());
            }
        }
        Ok(lost)
    }

    /// Whether `resolved` differs from the conflicted `merge` only where it must: between the
    /// markers in the files that `conflicted`, or in which side's file stands where there are none.
    pub fn only_resolves(
        &self,
        merge: &Commit,
        resolved: &Commit,
        conflicted: &[String],
    ) -> Result<bool> {
        for path in self.changed_files(merge, resolved)? {
            if !conflicted.contains(&path) || !self.resolves_file(merge, resolved, &path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn resolves_file(&self, merge: &Commit, resolved: &Commit, path: &str) -> Result<bool> {
        let entry = |revision: &str| self.entry_in(revision, path);
        let content = |commit: &Commit| self.content_in(commit, path);
        let chosen = entry(resolved.as_str())?;
        let marked = content(merge)?;
        if let Some(kept) = lines_outside_markers(&marked) {
            let resolved = content(resolved)?;
            let keeps_mode = chosen.get(..MODE) == entry(merge.as_str())?.get(..MODE);
            return Ok(keeps_mode
                && resolved.len() <= marked.len()
                && holds_in_order(&lines(&resolved).collect::<Vec<_>>(), &kept));
        }
        Ok(chosen.is_empty()
            || chosen == entry(&format!("{merge}^1"))?
            || chosen == entry(&format!("{merge}^2"))?)
    }

    /// A path's mode, kind and id, or nothing.
    fn entry_in(&self, revision: &str, path: &str) -> Result<Vec<u8>> {
        let git = self.store.git().args(["--literal-pathspecs", "ls-tree", revision, "--", path]);
        Ok(git.output(&format!("read {path}"))?.stdout)
    }

    /// What is missing, or is a submodule, has no content.
    fn content_in(&self, commit: &Commit, path: &str) -> Result<Vec<u8>> {
        let git = self.store.git().args(["cat-file", "blob", &format!("{commit}:{path}")]);
        Ok(git.output(&format!("read {path}"))?.stdout)
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// The runs of lines before, between and after the conflicts of a file. `None` if it has none.
fn lines_outside_markers(text: &[u8]) -> Option<Vec<Vec<&[u8]>>> {
    let is_marker = |line: &[u8], sign: u8| {
        let label = &line[line.iter().take_while(|&&byte| byte == sign).count()..];
        label.len() < line.len() && names_a_commit(label)
    };
    let (mut runs, mut is_inside) = (vec![Vec::new()], false);
    for line in lines(text) {
        match is_inside {
            false if is_marker(line, b'<') => is_inside = true,
            false => runs.last_mut()?.push(line),
            true if is_marker(line, b'>') => {
                is_inside = false;
                runs.push(Vec::new());
            }
            true => {}
        }
    }
    (runs.len() > 1).then_some(runs)
}

/// Whether `lines` start with the first of `runs`, end with the last, and have the others between.
fn holds_in_order(lines: &[&[u8]], runs: &[Vec<&[u8]>]) -> bool {
    let [first, middle @ .., last] = runs else { return false };
    let between = lines.strip_prefix(&first[..]).and_then(|rest| rest.strip_suffix(&last[..]));
    let rest = between.and_then(|between| {
        middle.iter().filter(|run| !run.is_empty()).try_fold(between, |rest, run| {
            let start = rest.windows(run.len()).position(|window| window == run)?;
            Some(&rest[start + run.len()..])
        })
    });
    rest.is_some()
}
