//! Gives a reviewer the base's agent settings, so that a candidate cannot configure its own review.
//!
//! It changes files and not a program's options, so it holds for every program.

use std::path::{Path, PathBuf};
use std::{fs, io};

use retake_core::agent_files::is_agent_setting;
use retake_core::prompt;
use retake_git::{Cache, Checkout, Commit};

use super::loaded::Loaded;
use crate::files;
use crate::job::{Step, Supervisor, crashed};

impl Supervisor<'_> {
    /// Puts back every file of `checkout` that an agent program would load, and tells the reviewer.
    pub(super) fn use_base_settings(
        &mut self,
        cache: &Cache,
        checkout: &Checkout,
        base: &Commit,
    ) -> Step<()> {
        let has_run_code = !self.job.setup.is_empty() || checkout.is_warm();
        let (put_back, others) = self.git(|| {
            let changes = checkout.changed_paths(base)?;
            let loaded = Loaded::in_commit(cache, base)?;
            if has_run_code {
                checkout.remove_untracked_if(|path| loaded.includes(path))?;
            }
            let (put_back, others): (Vec<_>, Vec<_>) =
                changes.into_iter().partition(|change| loaded.includes(&change.path));
            checkout.overlay(&Vec::from_iter(&put_back))?;
            Ok((put_back, others))
        })?;
        let mut paths: Vec<_> = put_back.into_iter().map(|change| change.path).collect();
        for submodule in others.iter().filter(|change| change.is_submodule) {
            paths.extend(remove_settings(checkout.path(), &submodule.path).map_err(crashed)?);
        }
        if !paths.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy().into()).collect();
            self.prompt_additions.push(prompt::base_settings(&paths));
        }
        Ok(())
    }
}

/// Removes the settings in a submodule that the candidate added or moved, and gives their paths.
fn remove_settings(tree: &Path, submodule: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut removed, mut to_visit) = (Vec::new(), vec![submodule.to_owned()]);
    while let Some(path) = to_visit.pop() {
        let on_disk = tree.join(&path);
        let Ok(found) = on_disk.symlink_metadata() else { continue };
        if found.is_dir() && !path.ends_with(".git") {
            for entry in fs::read_dir(&on_disk).map_err(files::on("read", &on_disk))? {
                to_visit.push(path.join(entry?.file_name()));
            }
        } else if is_agent_setting(&path.to_string_lossy()) {
            retake_git::remove_all(&on_disk).map_err(files::on("remove", &on_disk))?;
            removed.push(path);
        }
    }
    Ok(removed)
}
