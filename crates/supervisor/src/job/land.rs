//! The land job: merges a candidate into its parent's head.

use retake_core::outcome::{Merged, Outcome};
use retake_git::Merge;
use retake_proto::v1::LandJob;

use super::git::commit;
use super::{Step, Supervisor};

impl Supervisor<'_> {
    pub(super) fn land(&mut self, land: &LandJob) -> Step<Outcome> {
        let (cache, run) = (self.required_cache()?, &self.job.run_id);
        let (head, candidate) = (commit(&land.head_commit)?, commit(&land.commit)?);
        let merge = self.git(|| {
            cache.ensure(run, &[&head, &candidate])?;
            cache.merge(&head, &candidate, &land.message)
        })?;
        let (merged, conflicted_files, is_unchecked) = match merge {
            Merge::Clean { commit, differs } => (commit, Vec::new(), differs),
            Merge::Conflicted { commit, files } => (commit, files, false),
        };
        self.push(&cache, &merged)?;
        let checks = if is_unchecked { land.checks.as_slice() } else { &[] };
        let failed = self.run_checks(merged.as_str(), checks)?;
        Ok(Outcome::Merged(Merged { commit: merged.as_str().into(), conflicted_files, failed }))
    }
}
