//! Finding conflict markers that a change adds.

use crate::command::{Git, as_path, fields, join_fields, lossy};
use crate::index::Index;
use crate::{Commit, Result};

const ACTION: &str = "look for conflict markers";
const DEFAULT_SIZE: usize = 7;

/// The files in `tree` that have gained markers since `base`: both an opening and a closing one, or
/// either if it names a commit, as those of Retake's own merges do.
pub(crate) fn added(index: &Index, base: &Commit, tree: &str) -> Result<Vec<String>> {
    // As text, because lock files are often marked `-diff`, and merged line by line all the same.
    let diff = |options: &[&str]| -> Git {
        let git = index.git().args(["--literal-pathspecs", "diff-tree", "-r", "--find-renames"]);
        let git = git.args(["--text", "--no-textconv", "--no-ext-diff"]).args(options);
        git.args([base.as_str(), tree, "--"])
    };
    let pattern = "-G^(<+([[:space:]]|$)|>+ [0-9a-f]{40})";
    let report = diff(&["--name-status", "-z", pattern]).run(ACTION)?;
    let suspects = suspects(&report);
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let git = index.git().args(["check-attr", "-z", "--stdin", "conflict-marker-size"]);
    let sizes = git.input(join_fields(suspects.iter().map(|(_, path)| path))).run(ACTION)?;
    // Path, attribute and value; the value may be empty.
    let sizes = sizes.split(|&byte| byte == 0).skip(2).step_by(3);

    let mut unresolved = Vec::new();
    for ((old_path, path), size) in suspects.into_iter().zip(sizes) {
        let size = lossy(size).parse().ok().filter(|&size| size > 0).unwrap_or(DEFAULT_SIZE);
        let patch = diff(&["--unified=0"]).args([as_path(old_path), as_path(path)]).run(ACTION)?;
        let [opening, closing] = [b'<', b'>'].map(|sign| added_labels(&patch, sign, size));
        let is_marked = (!opening.is_empty() && !closing.is_empty())
            || opening.into_iter().chain(closing).any(names_a_commit);
        let is_binary = patch.contains(&0);
        if is_marked && !is_binary {
            unresolved.push(lossy(path));
        }
    }
    Ok(unresolved)
}

/// The old and new path of each file in `--name-status` output that still exists.
fn suspects(report: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut fields = fields(report);
    let mut suspects = Vec::new();
    while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
        match status {
            [b'D'] => {}
            [b'R', ..] => suspects.extend(fields.next().map(|renamed| (path, renamed))),
            _ => suspects.push((path, path)),
        }
    }
    suspects
}

/// What follows each marker of this sign that a patch adds.
fn added_labels(patch: &[u8], sign: u8, size: usize) -> Vec<&[u8]> {
    let added = patch.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"+"));
    let labels = added.filter_map(|line| {
        let (marker, label) = line.split_at(line.iter().take_while(|&&byte| byte == sign).count());
        // Git makes a marker one longer where a rename conflicts as well.
        let fits = matches!(marker.len().checked_sub(size), Some(0 | 1));
        (fits && label.first().is_none_or(u8::is_ascii_whitespace)).then_some(label)
    });
    labels.collect()
}

pub(crate) fn names_a_commit(label: &[u8]) -> bool {
    label.get(1..=40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}
