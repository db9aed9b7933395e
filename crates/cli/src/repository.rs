//! A run's repository, as the command line reaches it.

use anyhow::Result;
use retake_git::{Cache, Commit, Identity, LocalRepo, Repository};
use retake_proto::v1::{BaseDrift, Run};

use crate::context::Context;
use crate::exit::{bad_input, from_git};
use crate::programs::git_says;

/// The repository itself, if it is on this machine.
pub fn own(run: &Run) -> Option<LocalRepo> {
    LocalRepo::discover(&retake_git::local_path(&run.repo)?).ok().flatten()
}

/// The command line's own cache of it, which leaves the user's clone alone.
pub fn cache(context: &Context, run: &Run) -> Result<Cache> {
    if run.repo.is_empty() {
        return Err(bad_input(format!("run {} has no repository, so it has no commits", run.id)));
    }
    let exchange = Some(run.exchange.clone()).filter(|exchange| !exchange.is_empty());
    let global = || {
        let setting = |key| git_says(&["config", key]);
        Some(Identity { name: setting("user.name")?, email: setting("user.email")? })
    };
    let identity = own(run).and_then(|repo| repo.identity().ok().flatten()).or_else(global);
    let repository = Repository { url: run.repo.clone(), exchange, identity };
    Cache::open(&context.data_dir()?.caches(), &repository).map_err(from_git)
}

/// How the run's base branch has moved, if this machine can tell without the network: from the
/// repository itself, or from what the clone that the user is in has last fetched.
pub fn drift(run: &Run) -> Option<BaseDrift> {
    if run.base_branch.is_empty() || run.check_only {
        return None;
    }
    let [base, head] = [&run.base_commit, &run.head_commit].map(|id| id.parse::<Commit>().ok());
    let (base, head) = base.zip(head)?;
    let (repo, branch) = match own(run) {
        Some(repo) => (repo, run.base_branch.clone()),
        None => (LocalRepo::discover(".".as_ref()).ok()??, format!("origin/{}", run.base_branch)),
    };
    let drift = repo.drift(&branch, &base, &head).ok()??;
    Some(BaseDrift {
        commit: drift.tip.to_string(),
        new_commits: drift.new_commits,
        has_result: drift.has_result,
        conflicted_files: drift.conflicted_files,
    })
}
