//! Promise 7: Retake asks only for refs and branches of its own, and never moves a branch. It keeps
//! the refs that jobs need, and leaves none when a run is deleted.

use retake_core::Commit;
use retake_proto::v1::Job;
use retake_proto::v1::job::Work;

use super::landing::is_wanted;
use super::{Checked, Committed};
use crate::records::Key;
use crate::world::World;

const CHECKER: &str = "refs";

pub(super) fn assigned(world: &World, key: Key, job: &Job) -> Checked {
    let has_repo = world.records.run(key.run).plan.repo.is_some();
    ensure!(job.repository.is_some() == has_repo, "{key} is wrong about having a repository");
    let needed = match &job.work {
        Some(Work::Build(build)) => {
            vec![&build.origin_commit, &build.saved_commit, &build.given_commit, &job.base_commit]
        }
        Some(Work::Check(check)) => vec![&check.commit, &job.base_commit],
        Some(Work::Evaluate(review) | Work::Arbitrate(review)) => {
            vec![&review.commit, &job.base_commit]
        }
        Some(Work::Land(land)) => {
            let changes = land.batch.iter().chain(&land.reserved);
            let commits = changes.flat_map(|change| [&change.base_commit, &change.commit]);
            commits.chain([&land.head_commit, &land.commit]).collect()
        }
        Some(Work::Publish(publish)) => {
            let (branch, own) = (&publish.branch, format!("retake/{}", key.run));
            let round = branch.strip_prefix(&own).and_then(|rest| rest.strip_prefix('-'));
            let is_own = *branch == own || round.is_some_and(|it| it.parse::<u32>().is_ok());
            ensure!(is_own, "{key} asks for the branch {branch}");
            let holds = world.git.branches.get(branch);
            ensure!(
                holds.is_none_or(|it| it.as_str() == publish.commit),
                "{key} would move {branch}"
            );
            vec![&publish.commit]
        }
        Some(Work::Prepare(_) | Work::Cleanup(_)) | None => Vec::new(),
    };
    if is_wanted(&world.records, key) {
        let tips = world.git.refs.iter().filter(|(job, _)| job.run == key.run);
        let reachable = world.git.history(tips.map(|(_, commit)| commit));
        for commit in needed.into_iter().filter(|commit| !commit.is_empty()) {
            let commit = Commit::from(commit.as_str());
            ensure!(
                reachable.contains(&commit),
                "no ref leads to {}, which {key} needs",
                commit.short()
            );
        }
    }
    Ok(())
}

/// Only a job that was given up while it ran can push after its run's refs were removed.
pub(super) fn committed(world: &World, commit: &Committed<'_>) -> Checked {
    let mut requests = commit.request.answers.iter().map(|answer| &answer.request_id);
    if commit.request.delete && !requests.any(|id| world.records.keeping_refs.contains(id)) {
        for (key, job) in world.records.jobs_of(commit.number) {
            let was_given_up =
                job.lost && job.result.is_some() && !job.end.is_some_and(|end| end.own);
            ensure!(
                !world.git.refs.contains_key(key) || was_given_up,
                "the ref of {key} outlives its run"
            );
        }
    }
    Ok(())
}
