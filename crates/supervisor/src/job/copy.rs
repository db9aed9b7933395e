//! The plan's `copy`: ignored files of the user's that a checkout needs.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path};

use retake_core::outcome::Failure;
use retake_proto::v1::Job;

use super::{Step, crashed, permanent};
use crate::files;

/// The paths that the job's plan names.
pub(super) fn paths(job: &Job) -> &[String] {
    job.repository.as_ref().map_or(&[], |repository| &repository.copy)
}

pub(super) fn all(job: &Job, checkout: &Path) -> Step<()> {
    copy_files(Path::new(job.repository.as_ref().map_or("", |it| &it.url)), paths(job), checkout)
}

/// Does a plan's `copy` for `checkout`. Whatever the commit has at such a path stays, so a check sees
/// the candidate as it is, and no link in it leads a file elsewhere.
pub fn copy_files(repository: &Path, paths: &[String], checkout: &Path) -> Result<(), Failure> {
    for name in paths {
        let path = Path::new(name);
        if !path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir)) {
            return Err(permanent(format!(
                "`copy` names {name:?}, which is not in the repository"
            )));
        }
        let from = repository.join(path);
        let metadata = from.metadata().map_err(|error| {
            let from = from.display();
            permanent(format!(
                "could not copy {from}: {error}. Create it, or take it out of `copy`."
            ))
        })?;
        let copy = || {
            if !make_dirs(checkout, path.parent().unwrap_or(path))? {
                return Ok(());
            }
            one(&from, &metadata, &checkout.join(path.components().as_path()))
        };
        copy().map_err(files::on("copy", &from)).map_err(crashed)?;
    }
    Ok(())
}

fn one(from: &Path, metadata: &Metadata, to: &Path) -> io::Result<()> {
    if metadata.is_dir() {
        if enter(to)? {
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                one(&entry.path(), &entry.metadata()?, &to.join(entry.file_name()))?;
            }
        }
    } else if to.symlink_metadata().is_err() {
        if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
        } else if metadata.is_file() {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

/// Makes `path` below `top` a directory, unless a file or a link is in the way.
pub(super) fn make_dirs(top: &Path, path: &Path) -> io::Result<bool> {
    let mut dir = top.to_owned();
    for step in path {
        dir.push(step);
        if !enter(&dir)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes `dir` a directory, unless something else is there.
fn enter(dir: &Path) -> io::Result<bool> {
    match files::optional(dir.symlink_metadata())? {
        Some(found) => Ok(found.is_dir()),
        None => fs::create_dir(dir).map(|()| true),
    }
}
