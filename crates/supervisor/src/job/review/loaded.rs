//! Which paths an agent program loads in a checkout of a commit: its settings, and all that these
//! link to, import or run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use retake_core::agent_files::is_agent_setting;
use retake_git::{Cache, Commit, Result, TrackedFile};

use super::references::{Format, Reference};

/// As many links as the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// The paths need not exist in the commit: whatever another commit put there would be loaded.
#[derive(Default)]
pub(super) struct Loaded {
    /// Files, and the directories and links on the way to them.
    paths: HashSet<PathBuf>,
    /// What settings are links to. All that is below these is loaded too.
    trees: HashSet<PathBuf>,
    /// More names of instruction files, which count in any directory.
    names: HashSet<OsString>,
}

impl Loaded {
    pub(super) fn in_commit(cache: &Cache, commit: &Commit) -> Result<Self> {
        let files = cache.tracked_files(commit)?;
        let settings = files.iter().filter(|file| is_agent_setting(&file.path.to_string_lossy()));
        let pending: Vec<_> = settings.map(|file| Load::of(&file.path)).collect();
        if pending.is_empty() {
            return Ok(Self::default());
        }
        let links: Vec<_> = files.iter().filter(|file| file.is_link).collect();
        let targets = cache.contents(&links)?.into_iter().map(|it| OsString::from_vec(it).into());
        let mut search = Search {
            files: files.iter().map(|file| (&*file.path, file)).collect(),
            links: links.iter().map(|link| &*link.path).zip(targets).collect(),
            pending,
            seen: HashSet::new(),
            loaded: Self::default(),
        };
        while !search.pending.is_empty() {
            search.read_pending(cache)?;
        }
        Ok(search.loaded)
    }

    pub(super) fn includes(&self, path: &Path) -> bool {
        is_agent_setting(&path.to_string_lossy())
            || self.paths.contains(path)
            || path.ancestors().any(|dir| self.trees.contains(dir))
            || path.file_name().is_some_and(|name| self.names.contains(name))
    }
}

/// A path that a program opens, and how it reads what it finds.
struct Load {
    path: PathBuf,
    format: Option<Format>,
}

impl Load {
    fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), format: Format::of(path) }
    }
}

struct Search<'a> {
    files: BTreeMap<&'a Path, &'a TrackedFile>,
    links: HashMap<&'a Path, PathBuf>,
    pending: Vec<Load>,
    /// The files that have been read, with the directory from which each was reached.
    seen: HashSet<(PathBuf, PathBuf, Format)>,
    loaded: Loaded,
}

impl Search<'_> {
    /// Reads all that is pending with one run of git. What that names becomes pending.
    fn read_pending(&mut self, cache: &Cache) -> Result<()> {
        let (mut files, mut how) = (Vec::new(), Vec::new());
        while let Some(Load { path, format }) = self.pending.pop() {
            let Some(real) = self.resolve(&path) else { continue };
            let Some(&file) = self.files.get(&*real) else {
                if self.links.contains_key(&*path) && is_agent_setting(&path.to_string_lossy()) {
                    self.add_tree(real);
                }
                continue;
            };
            let dir = self.resolve(parent(&path)).unwrap_or_default();
            if let Some(format) = format.filter(|&it| self.seen.insert((real, dir.clone(), it))) {
                files.push(file);
                how.push((dir, format));
            }
        }
        for ((content, file), (dir, format)) in cache.contents(&files)?.iter().zip(files).zip(how) {
            // Programs differ in where a relative path starts.
            let starts = [Path::new(""), &dir, parent(&file.path)];
            for reference in format.references(&String::from_utf8_lossy(content)) {
                self.add_reference(reference, &starts);
            }
        }
        Ok(())
    }

    fn add_reference(&mut self, reference: Reference, starts: &[&Path]) {
        let instructions = |path| Load { path, format: Some(Format::Instructions) };
        match reference {
            Reference::Import(path) => {
                self.pending.extend(starts.iter().map(|start| instructions(start.join(&path))));
            }
            Reference::Word(path) => {
                starts.iter().for_each(|start| drop(self.resolve(&start.join(&path))));
            }
            Reference::FileName(name) => {
                let named =
                    self.files.keys().filter(|it| it.file_name() == Some(OsStr::new(&name)));
                self.pending.extend(named.map(|path| instructions(path.to_path_buf())));
                self.loaded.names.insert(name.into());
            }
        }
    }

    /// The top of the repository is left out, or a reviewer would see nothing of the candidate.
    fn add_tree(&mut self, dir: PathBuf) {
        if dir.as_os_str().is_empty() || !self.loaded.trees.insert(dir.clone()) {
            return;
        }
        let below: Vec<_> = self.files.keys().filter(|it| it.starts_with(&dir)).copied().collect();
        for path in below {
            self.pending.push(Load::of(path));
            let is_link = self.links.contains_key(path);
            if is_link && let Some(real) = self.resolve(path) {
                self.add_tree(real);
            }
        }
    }

    /// Follows `path` through the commit's links, and records each step as loaded. It gives `None`
    /// for a path that leaves the repository.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let (mut real, mut rest) = (PathBuf::new(), path.to_owned());
        let mut links_left = MAX_LINKS;
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else { return Some(real) };
            let mut after = components.as_path().to_owned();
            match next {
                Component::CurDir => {}
                Component::ParentDir => real.pop().then_some(())?,
                Component::RootDir | Component::Prefix(_) => return None,
                Component::Normal(name) => {
                    real.push(name);
                    self.loaded.paths.insert(real.clone());
                    if let Some(target) = self.links.get(&*real) {
                        links_left = links_left.checked_sub(1)?;
                        real.pop();
                        after = target.join(after);
                    }
                }
            }
            rest = after;
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
