//! The one resolver: which directory holds a mission's log.
//!
//! The first row that fits gives the answer. PRIMARY is `<root>/kitty-specs/<the handed name>`.
//!
//! | Situation | Answer |
//! |---|---|
//! | No root | the handed directory |
//! | No coordination, or no readable `meta.json` in PRIMARY | PRIMARY |
//! | The coordination worktree is on another branch | [`Error::BranchMismatch`] |
//! | It has the mission's directory | that directory |
//! | It exists without it | PRIMARY |
//! | No worktree, and its branch is gone | [`Error::BranchDeleted`] |
//! | No worktree otherwise | [`Error::Unmaterialized`] |
//!
//! An answer that does not exist, while the handed directory does, is a *phantom*: the mission lies
//! below some other repository's root. The handed directory is the answer then, since the log would
//! otherwise read as empty and a reviewer's feedback would vanish.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result, cannot};
use crate::files;
use crate::meta::{self, Meta};
use crate::repository::{Repository, current_branch};

const SPECS: &str = "kitty-specs";

/// The directory that holds the log. The log opens only through this, and only this module makes one.
#[derive(Clone, Debug)]
pub(crate) struct StatusDir(PathBuf);

impl StatusDir {
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

/// A mission, with the place of its log resolved.
#[derive(Clone, Debug)]
pub struct Mission {
    pub(crate) status_dir: StatusDir,
    pub(crate) dir: PathBuf,
    pub(crate) slug: String,
    pub(crate) repository: Option<Repository>,
    /// What PRIMARY says, which under a phantom is nothing.
    pub(crate) meta: Meta,
}

impl Mission {
    /// The mission in `dir`. The search for its repository honours `GIT_CEILING_DIRECTORIES`.
    pub fn open(dir: &Path) -> Result<Self> {
        let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        Self::open_below(dir, &std::env::split_paths(&ceilings).collect::<Vec<_>>())
    }

    /// The mission in `dir`, whose repository is looked for only below these directories.
    pub fn open_below(dir: &Path, ceilings: &[PathBuf]) -> Result<Self> {
        resolve(dir, ceilings, &mut files::exists)
    }

    /// The directory that holds its log.
    pub fn status_dir(&self) -> &Path {
        self.status_dir.path()
    }

    /// The directory that holds its work packages and review cycles.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its directory's name.
    pub fn slug(&self) -> &str {
        &self.slug
    }

    /// The directory that holds `kitty-specs`, or else the mission's own.
    pub(crate) fn project(&self) -> &Path {
        let specs = self.dir.parent().filter(|parent| parent.ends_with(SPECS));
        specs.and_then(Path::parent).unwrap_or(&self.dir)
    }
}

/// Asks whether a path exists.
type Probe<'a> = &'a mut dyn FnMut(&Path) -> Result<bool>;

fn resolve(dir: &Path, ceilings: &[PathBuf], exists: Probe) -> Result<Mission> {
    let real = files::real_path(dir)?;
    let handed = match &real {
        Some(real) => real.clone(),
        None => std::path::absolute(dir).map_err(cannot("find", dir))?,
    };
    let slug = handed.file_name().and_then(|name| name.to_str()).map(str::to_owned);
    let slug = slug.ok_or_else(|| Error::invalid(dir, "give a directory in `kitty-specs`"))?;
    let repository = Repository::around(&handed, ceilings)?;
    let primary = repository.as_ref().map_or(handed.clone(), |it| it.root.join(SPECS).join(&slug));
    let meta = Meta::read(&primary)?;
    let coordinated = match &repository {
        Some(repository) if meta.uses_coordination() => {
            in_coordination(repository, &meta, &slug, exists)?
        }
        _ => None,
    };
    let answer = coordinated.unwrap_or_else(|| primary.clone());
    let is_phantom = !exists(&answer)? && real.is_some();
    let (answer, dir) = if is_phantom { (handed.clone(), handed) } else { (answer, primary) };
    Ok(Mission { status_dir: StatusDir(answer), dir, slug, repository, meta })
}

/// The mission's directory in its coordination worktree, if that has one.
fn in_coordination(
    repository: &Repository,
    meta: &Meta,
    slug: &str,
    exists: Probe,
) -> Result<Option<PathBuf>> {
    let name = meta.coordination_name(slug);
    let worktree = repository.root.join(".worktrees").join(format!("{name}-coord"));
    let branch = meta.coordination_branch();
    let branch = branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned());
    if !exists(&worktree)? {
        return Err(match branch {
            Some(branch) if !repository.has_branch(&branch)? => {
                let meta = repository.root.join(SPECS).join(slug).join(meta::FILE);
                Error::BranchDeleted { branch, meta }
            }
            branch => Error::Unmaterialized { worktree, branch },
        });
    }
    if let Some(expected) = branch
        && exists(&worktree.join(".git"))?
    {
        let actual = current_branch(&worktree)?.unwrap_or_else(|| "a detached HEAD".into());
        if actual != expected {
            return Err(Error::BranchMismatch { worktree, expected, actual });
        }
    }
    let dir = worktree.join(SPECS).join(name);
    Ok(exists(&dir)?.then_some(dir))
}

#[cfg(test)]
mod tests {
    use retake_testkit::Repo;

    use super::*;

    fn phantom() -> (tempfile::TempDir, Repo, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repo::new(dir.path().canonicalize().unwrap());
        repo.write("vendor/kitty-specs/m/meta.json", "{}");
        let handed = repo.path().join("vendor/kitty-specs/m");
        (dir, repo, handed)
    }

    #[test]
    fn the_degrade_costs_one_probe() {
        let (_dir, repo, handed) = phantom();
        let mut probed = Vec::new();
        let mut counting = |path: &Path| {
            probed.push(path.to_owned());
            files::exists(path)
        };
        assert_eq!(resolve(&handed, &[], &mut counting).unwrap().status_dir(), handed);
        assert_eq!(probed, [repo.path().join("kitty-specs/m")]);
    }

    #[test]
    fn a_probe_that_fails_is_not_taken_for_a_phantom() {
        let (_dir, _repo, handed) = phantom();
        let mut denied =
            |path: &Path| Err(cannot("read", path)(std::io::ErrorKind::PermissionDenied.into()));
        assert!(matches!(resolve(&handed, &[], &mut denied), Err(Error::Io { .. })));
    }
}
