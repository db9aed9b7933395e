//! Which earlier commits each commit cannot do without. All others become independent tasks.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::history::{History, Weaves};
use super::weave::Commits;

/// For each commit, the earlier ones that it needs, each with the reason.
pub struct Needs(pub Vec<BTreeMap<usize, String>>);

impl Needs {
    /// Those without which a commit cannot be applied.
    pub fn to_apply(history: &History, weaves: &Weaves) -> Self {
        let mut needs = vec![BTreeMap::new(); history.commits.len()];
        let in_files = weaves.iter().flat_map(|(path, weave)| {
            weave.needs.iter().map(|&(commit, earlier)| (commit, earlier, *path))
        });
        for (commit, earlier, path) in in_files.chain(history.name_clashes()) {
            needs[commit].entry(earlier).or_insert(format!("to apply to {}", path.display()));
        }
        Self(needs)
    }

    /// Adds those without which `commit` fails the check. `failure` tries a choice of commits, and
    /// gives the output if it fails. Earlier commits must have had their turn.
    pub fn add_to_pass(
        &mut self,
        commit: usize,
        mut failure: impl FnMut(&Commits) -> Result<Option<String>>,
    ) -> Result<()> {
        // With all commits before `enough` it passes. Each round finds the last of them that matters.
        let mut enough = commit;
        while failure(&self.closure([commit]))?.is_some() {
            let mut with_first = |count| failure(&self.closure((0..count).chain([commit])));
            if let Some(output) = with_first(enough)? {
                bail!(
                    "it fails even with every commit before it; choose another range or check\n{output}"
                );
            }
            let mut too_few = 0;
            while enough - too_few > 1 {
                let middle = too_few.midpoint(enough);
                if with_first(middle)?.is_none() { enough = middle } else { too_few = middle }
            }
            self.0[commit].insert(too_few, "to pass the check".into());
            enough = too_few;
        }
        Ok(())
    }

    /// `commits` with all that they need, directly or not.
    pub fn closure(&self, commits: impl IntoIterator<Item = usize>) -> Commits {
        let mut all: Commits = commits.into_iter().collect();
        for (commit, needs) in self.0.iter().enumerate().rev() {
            if all.contains(&commit) {
                all.extend(needs.keys());
            }
        }
        all
    }

    /// The most tasks that have to run one after another.
    pub fn longest_chain(&self) -> usize {
        let mut lengths: Vec<usize> = Vec::new();
        for needs in &self.0 {
            lengths.push(1 + needs.keys().map(|&earlier| lengths[earlier]).max().unwrap_or(0));
        }
        lengths.into_iter().max().unwrap_or(0)
    }
}
