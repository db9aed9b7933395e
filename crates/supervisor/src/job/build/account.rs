//! The one place where a commit is compared with what its agent left and with what the plan allows,
//! and every difference that a person would care about becomes a warning.

use std::fs;
use std::path::{Path, PathBuf};

use retake_core::warning::{Warning, WarningKind};
use retake_git::{Candidate, Checkout, Commit, Fate, FileChange};

use super::ledger::Stage;
use super::tree::Site;
use crate::files;
use crate::job::{Step, Supervisor, crashed};
use crate::scrutiny::{self, names};

/// What is to be said of a commit.
pub(super) struct Account {
    pub warnings: Vec<Warning>,
    /// The agent's work that it leaves out.
    pub left_out: Vec<PathBuf>,
}

impl Supervisor<'_> {
    pub(super) fn account_for(
        &self,
        site: &Site<'_>,
        checkout: &Checkout,
        candidate: &Candidate,
    ) -> Step<Account> {
        let kept_in = self.place_for_left_out(site)?;
        self.git_saving(|| {
            let change = site.cache.read_change(&site.base, &candidate.commit)?;
            let left_out = site.left_out(checkout, candidate, &change)?;
            let mut warnings = about_differences(candidate, &left_out, &kept_in);
            warnings.extend(scrutiny::of_change(&change, &site.scripts_of_checks()));
            warnings.extend(site.about_protected(&candidate.commit)?);
            warnings.extend(site.about_conflicts(&candidate.commit)?);
            warnings.extend(site.about_a_switch(checkout, &candidate.commit)?);
            let lasting = site.lasting_warnings(&candidate.commit, &change, &warnings)?;
            warnings.extend(lasting);
            Ok(Account { warnings, left_out })
        })
    }

    /// The work in a checkout that its snapshot lacks.
    pub(super) fn work_left_out(
        &self,
        site: &Site<'_>,
        checkout: &Checkout,
        snapshot: &Candidate,
    ) -> Step<Vec<PathBuf>> {
        self.git_saving(|| site.left_out(checkout, snapshot, &[]))
    }

    /// Moves what a pushed commit left out to where it stays until the run is deleted.
    pub(super) fn set_aside(
        &self,
        site: &Site<'_>,
        checkout: &Checkout,
        stage: Option<&Stage>,
    ) -> Step<()> {
        let Some(Stage::Pushed(delivery)) = stage else { return Ok(()) };
        let place = self.place_for_left_out(site)?;
        let move_there = |path| {
            let (from, to) = (checkout.path().join(path), place.join(path));
            files::create_dir(to.parent().unwrap_or(&place))?;
            files::optional(fs::rename(&from, to)).map(drop).map_err(files::on("move", &from))
        };
        delivery.left_out.iter().try_for_each(move_there).map_err(crashed)
    }

    fn place_for_left_out(&self, site: &Site<'_>) -> Step<PathBuf> {
        Ok(self.checkouts()?.join(format!("left-out-{}-{}", self.job.task_id, site.build.turn)))
    }
}

impl Site<'_> {
    fn left_out(
        &self,
        checkout: &Checkout,
        candidate: &Candidate,
        change: &[FileChange],
    ) -> retake_git::Result<Vec<PathBuf>> {
        let mut paths =
            scrutiny::ignored_work(&checkout.ignored(candidate)?, &self.build.request, change);
        let is_left_out =
            |fate: &Fate| matches!(fate, Fate::Worktree | Fate::Unstorable | Fate::Refused(_));
        let others = candidate.differences.iter().filter(|it| is_left_out(&it.fate));
        paths.extend(others.map(|it| it.path.clone()));
        Ok(paths)
    }

    /// The files that the checks run, as the base tells.
    fn scripts_of_checks(&self) -> Vec<PathBuf> {
        let read = |path: &Path| self.cache.text_at(&self.base, path);
        let of_check = |check: &String| scrutiny::scripts_of(check, self.workdir.into(), &read);
        self.build.check_commands.iter().flat_map(of_check).collect()
    }

    /// Those of `paths` that the plan protects, and that no person has allowed.
    pub(super) fn protected_among(
        &self,
        mut paths: Vec<String>,
    ) -> retake_git::Result<Vec<String>> {
        paths.retain(|path| !self.build.allowed_paths.contains(path));
        self.cache.matching(&self.base, &self.build.protected_patterns, &paths)
    }

    /// Only the builder's own commit counts, and not what its subtasks or siblings have landed.
    fn about_protected(&self, candidate: &Commit) -> retake_git::Result<Option<Warning>> {
        let is_own = *candidate != self.base && (self.build.amend || *candidate != self.origin);
        if self.build.protected_patterns.is_empty() || !is_own {
            return Ok(None);
        }
        let start = match self.merge()? {
            Some(merge) => merge,
            None => self.cache.parent_of(candidate)?,
        };
        let paths = self
            .protected_among(self.cache.changed_files(&start, candidate)?.into_iter().collect())?;
        Ok(Warning::about(
            WarningKind::Protected,
            "The change touches what the plan protects.",
            paths,
        ))
    }

    fn about_conflicts(&self, candidate: &Commit) -> retake_git::Result<Vec<Warning>> {
        let Some((merge, resolution)) = self.merge()?.zip(self.build.resolution.as_ref()) else {
            return Ok(Vec::new());
        };
        let lost = self.cache.lost_in(&merge, candidate, &resolution.conflicted_files)?;
        let about = |whose: &str, paths| {
            let text = format!("A conflict was resolved by dropping {whose} to these files.");
            Warning::about(WarningKind::LostInConflict, text, paths)
        };
        let both = [
            about("this task's change", lost.own),
            about("another task's landed change", lost.landed),
        ];
        Ok(both.into_iter().flatten().collect())
    }

    /// An agent that starts a branch from `main` leaves behind what has landed in this run.
    fn about_a_switch(
        &self,
        checkout: &Checkout,
        candidate: &Commit,
    ) -> retake_git::Result<Option<Warning>> {
        let Some(fork) = checkout.fork_before(&self.base) else { return Ok(None) };
        let landed = self.cache.changed_files(&fork, &self.base)?;
        let changed = self.cache.changed_files(&self.base, candidate)?;
        let text = "The builder switched to a commit that lacks what its task started from, so its \
                    change may undo other work in these files.";
        let paths = landed.intersection(&changed).cloned().collect();
        Ok(Warning::about(WarningKind::LostInConflict, text, paths))
    }

    /// The merge that this build mends, if it mends one.
    pub(super) fn merge(&self) -> retake_git::Result<Option<Commit>> {
        let Some(resolution) = &self.build.resolution else { return Ok(None) };
        let merge = resolution.merge_commit.parse()?;
        self.cache.ensure(self.run_id, &[&merge]).map(|()| Some(merge))
    }

    /// The earlier warnings, for those of their paths that this turn has left alone and that no
    /// `fresh` warning names again. A masked secret counts as left alone while the mask is there.
    fn lasting_warnings(
        &self,
        candidate: &Commit,
        change: &[FileChange],
        fresh: &[Warning],
    ) -> retake_git::Result<Vec<Warning>> {
        if self.build.lasting_warnings.is_empty() {
            return Ok(Vec::new());
        }
        let touched = self.cache.changed_files(&self.origin, candidate)?;
        let earlier = self.build.lasting_warnings.iter().cloned().map(Warning::from);
        let lasting = earlier.filter_map(|mut warning| {
            let named_again =
                fresh.iter().filter(|it| it.kind == warning.kind).flat_map(|it| &it.paths);
            let named_again: Vec<_> = named_again.collect();
            let is_secret = warning.kind == WarningKind::Secret;
            warning.paths.retain(|path| {
                let has_mask = || change.iter().any(|it| it.path == *path && it.adds_a_mask());
                (!touched.contains(path) || (is_secret && has_mask()))
                    && !named_again.contains(&path)
            });
            if warning.kind == WarningKind::Uncommittable {
                // The builder has been told, and has done without them.
                warning.kind = WarningKind::Unstorable;
            }
            (!warning.paths.is_empty()).then_some(warning)
        });
        Ok(lasting.collect())
    }
}

/// One warning for each fate. Of the ignored paths, only the work that was `left_out` is named.
fn about_differences(candidate: &Candidate, left_out: &[PathBuf], kept_in: &Path) -> Vec<Warning> {
    let is_ignored = |path: &&PathBuf| {
        candidate.differences.iter().all(|it| it.path != **path || it.fate == Fate::Ignored)
    };
    let mut fates =
        vec![(&Fate::Ignored, left_out.iter().filter(is_ignored).cloned().collect::<Vec<_>>())];
    for difference in candidate.differences.iter().filter(|it| it.fate != Fate::Ignored) {
        match fates.iter_mut().find(|(fate, _)| **fate == difference.fate) {
            Some((_, paths)) => paths.push(difference.path.clone()),
            None => fates.push((&difference.fate, vec![difference.path.clone()])),
        }
    }
    let warning = |(fate, paths): (&Fate, Vec<PathBuf>)| {
        let (kind, text) = describe(fate, kept_in);
        Warning::about(kind, text, names(&paths))
    };
    fates.into_iter().filter_map(warning).collect()
}

fn describe(fate: &Fate, kept_in: &Path) -> (WarningKind, String) {
    let left_out = |why: &str| {
        format!("These are not in the commit, since {why}. They are kept in {}.", kept_in.display())
    };
    match fate {
        Fate::Ignored => (WarningKind::Ignored, left_out("git ignores them or `setup` made them")),
        Fate::Worktree => (
            WarningKind::Worktree,
            left_out("they are linked worktrees, with work that was not merged"),
        ),
        Fate::Unstorable => (WarningKind::Unstorable, left_out("git stores no such file or name")),
        Fate::Refused(why) => (WarningKind::Uncommittable, left_out(&why.to_string())),
        Fate::NestedRepository => (
            WarningKind::NestedRepository,
            "These are git repositories of their own. They are in the commit as plain files."
                .into(),
        ),
        Fate::Unfiltered(name) => (
            WarningKind::Unfiltered,
            format!(
                "These are committed without the git filter `{name}`, which the executor does not have."
            ),
        ),
        Fate::Masked => (
            WarningKind::Secret,
            "The builder wrote a secret into these files. The commit has `***` in its place."
                .into(),
        ),
    }
}
