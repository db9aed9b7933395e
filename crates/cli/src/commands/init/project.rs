//! A project, as the last commit of its repository has it.

use std::collections::BTreeSet;
use std::path::Path;

use retake_git::{Commit, LocalRepo};

const CHANGELOGS: [&str; 5] = ["changelog", "changes", "history", "news", "release-notes"];

pub struct Project {
    repo: LocalRepo,
    head: Commit,
    /// Its directory, from the top of the repository.
    pub workdir: String,
    /// Its files, from that directory.
    files: BTreeSet<String>,
}

impl Project {
    pub fn new(repo: LocalRepo, workdir: String) -> retake_git::Result<Self> {
        let head = repo.resolve("HEAD")?;
        let inside =
            |file: String| Some(Path::new(&file).strip_prefix(&workdir).ok()?.to_str()?.into());
        let files = repo.files(&head)?.into_iter().filter_map(inside).collect();
        Ok(Self { repo, head, workdir, files })
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// Whether it or the top of its repository has the file, as a workspace has its lock file.
    pub fn inherits(&self, file: &str) -> bool {
        self.has(file) || self.read_from_top(file).is_some()
    }

    /// The text of a file, which is empty if there is none.
    pub fn read(&self, file: &str) -> String {
        self.read_from_top(&self.path_of(file)).unwrap_or_default()
    }

    fn read_from_top(&self, path: &str) -> Option<String> {
        let bytes = self.repo.read(&self.head, path).ok()??;
        Some(retake_core::plan::decode(&bytes).ok()?.into_owned())
    }

    fn path_of(&self, file: &str) -> String {
        Path::new(&self.workdir).join(file).to_string_lossy().into_owned()
    }

    /// Tasks that each add a line to one changelog all conflict, and each conflict costs an agent.
    pub fn changelog_advice(&self) -> Option<String> {
        let is_changelog = |file: &&str| {
            let name = file.to_lowercase();
            CHANGELOGS.contains(&name.split('.').next().unwrap_or_default())
        };
        let file = self.path_of(self.files().find(is_changelog)?);
        let attributes = self.read_from_top(".gitattributes").unwrap_or_default();
        (!attributes.contains("merge=union")).then(|| {
            format!("Add `/{file} merge=union` to .gitattributes, so that tasks which add to it do not conflict.")
        })
    }
}
