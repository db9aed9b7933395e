//! The land job: merges a batch of candidates into their parent's head, and checks the result.

use std::collections::BTreeSet;

use retake_core::TaskId;
use retake_core::outcome::{Checked, LeftOut, Merged, Outcome};
use retake_git::{Cache, Commit, Merge};
use retake_proto::v1::{Change, LandJob};

use super::git::commit;
use super::{Step, Supervisor};

/// A batch, as far as it is merged.
struct Chain<'a> {
    tip: Commit,
    merged: Vec<&'a Change>,
    /// The files in which the one candidate that was merged conflicts.
    conflicted_files: Vec<String>,
    /// The tasks that touch reserved files, each with the task that has reserved them.
    held: Vec<(u32, u32)>,
    /// Whether the tip's tree is that of the one candidate that was merged, which has passed its checks.
    is_checked: bool,
}

impl Supervisor<'_> {
    pub(super) fn land(&mut self, land: &LandJob) -> Step<Outcome> {
        let cache = self.required_cache()?;
        // A job of the first format names one candidate, which has passed its checks.
        let only = [Change {
            task_id: self.job.task_id,
            commit: land.commit.clone(),
            message: land.message.clone(),
            checked: true,
            ..Change::default()
        }];
        let batch = if land.batch.is_empty() { &only[..] } else { &land.batch };
        let chain = self.merge_batch(&cache, land, batch)?;
        let is_merged = |task: u32| chain.merged.iter().any(|change| change.task_id == task);

        let mut checked = Checked::default();
        if !chain.merged.is_empty() {
            self.push(&cache, &chain.tip)?;
        }
        if !chain.merged.is_empty() && chain.conflicted_files.is_empty() && !chain.is_checked {
            let mut checking = self.checking(&land.checks);
            if chain.merged.len() > 1 {
                // Nobody is blamed until the failure has been traced to one task.
                checking.base_commit.clear();
            }
            checked = self.run_checks(chain.tip.as_str(), &checking)?;
        }
        let left_out = batch
            .iter()
            .map(|change| change.task_id)
            .filter(|&task| !is_merged(task))
            .map(|task| {
                let holder = chain.held.iter().find(|(held, _)| *held == task);
                LeftOut { task: TaskId(task), behind: holder.map(|&(_, holder)| TaskId(holder)) }
            });
        Ok(Outcome::Merged(Merged {
            commit: chain.tip.as_str().into(),
            left_out: left_out.collect(),
            conflicted_files: chain.conflicted_files,
            checked,
        }))
    }

    /// Merges the candidates one onto the other. A conflict counts only against the head itself,
    /// since that is what the task will land on: with others merged before it, it is left out.
    fn merge_batch<'a>(
        &self,
        cache: &Cache,
        land: &LandJob,
        batch: &'a [Change],
    ) -> Step<Chain<'a>> {
        let tip = commit(&land.head_commit)?;
        self.git(|| cache.ensure(&self.job.run_id, &[&tip]))?;
        let reserved = land.reserved.iter().map(|it| Ok((it.task_id, self.files_of(cache, it)?)));
        let reserved: Vec<_> = reserved.collect::<Step<_>>()?;
        let (merged, conflicted_files, held) = Default::default();
        let mut chain = Chain { tip, merged, conflicted_files, held, is_checked: false };
        for change in batch {
            if !change.has_place && !reserved.is_empty() {
                let files = self.files_of(cache, change)?;
                if let Some((holder, _)) =
                    reserved.iter().find(|(_, theirs)| !theirs.is_disjoint(&files))
                {
                    chain.held.push((change.task_id, *holder));
                    continue;
                }
            }
            let candidate = commit(&change.commit)?;
            let merge = self.git(|| {
                cache.ensure(&self.job.run_id, &[&candidate])?;
                if land.onto_new_base {
                    let base = change.base_commit.parse()?;
                    return cache.merge_since(&base, &chain.tip, &candidate, &change.message);
                }
                cache.merge(&chain.tip, &candidate, &change.message)
            })?;
            match merge {
                Merge::Clean { commit, differs } => {
                    chain.is_checked = chain.merged.is_empty() && change.checked && !differs;
                    chain.tip = commit;
                    chain.merged.push(change);
                }
                Merge::Conflicted { commit, files } if chain.merged.is_empty() => {
                    return Ok(Chain {
                        tip: commit,
                        merged: vec![change],
                        conflicted_files: files,
                        ..chain
                    });
                }
                Merge::Conflicted { .. } => {}
            }
        }
        Ok(chain)
    }

    fn files_of(&self, cache: &Cache, change: &Change) -> Step<BTreeSet<String>> {
        let (base, candidate) = (commit(&change.base_commit)?, commit(&change.commit)?);
        self.git(|| {
            cache.ensure(&self.job.run_id, &[&candidate, &base])?;
            cache.changed_files(&base, &candidate)
        })
    }
}
