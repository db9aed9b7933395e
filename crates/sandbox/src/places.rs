//! What a command may do at each path.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    None,
    Read,
    Write,
}

/// Rules for paths that exist and hold no link. Each covers all that is below it, until another does.
/// Where there is none, there is no access.
#[derive(Debug, Default)]
pub(crate) struct Places {
    rules: BTreeMap<PathBuf, Access>,
    /// The links by which those paths were named, each with what it says.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Places {
    /// Gives at least this access at `path`, if anything is there.
    ///
    /// Give writable places first, outermost first. A path that leads through a link in one of them
    /// is passed over, since a job could point that anywhere.
    pub fn open(&mut self, path: &Path, access: Access) {
        let Some((real, links)) = self.resolve(path) else { return };
        self.links.extend(links);
        if self.at(&real) < access {
            self.rules.insert(real, access);
        }
    }

    /// Hides `path`, but for the places below it that have rules of their own.
    pub fn hide(&mut self, path: &Path) {
        self.rules.extend(path.canonicalize().map(|real| (real, Access::None)));
    }

    /// Hides `path`, and drops every rule below it.
    pub fn close(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        self.rules.retain(|ruled, _| !ruled.starts_with(&real));
        self.rules.insert(real, Access::None);
    }

    /// The access at a path that holds no link.
    pub fn at(&self, real: &Path) -> Access {
        real.ancestors().find_map(|path| self.rules.get(path)).map_or(Access::None, |&it| it)
    }

    /// The rules that change anything, each after those above it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let above = |path: &Path| path.parent().map_or(Access::None, |parent| self.at(parent));
        let all = self.rules.iter().map(|(path, &access)| (path.as_path(), access));
        all.filter(move |&(path, access)| above(path) != access)
    }

    /// The links that a view of only these places would lack.
    pub fn missing_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| self.at(link) == Access::None)
    }

    /// Paths that have `access` and nothing hidden below them, and that between them cover all that
    /// has it. A directory with something hidden in it gives way to its other entries.
    pub fn whole_trees(&self, access: Access) -> Vec<PathBuf> {
        let ruled =
            |wanted| self.rules().filter(move |&(_, it)| it == wanted).map(|(path, _)| path);
        let hidden: Vec<_> = ruled(Access::None).collect();
        let (mut whole, mut unvisited) =
            (Vec::new(), Vec::from_iter(ruled(access).map(Path::to_owned)));
        while let Some(path) = unvisited.pop() {
            if !hidden.iter().any(|it| it.starts_with(&path)) {
                whole.push(path);
            } else if !hidden.contains(&path.as_path()) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                // What a link leads to is judged where it is.
                let entries = entries.filter(|it| it.file_type().is_ok_and(|it| !it.is_symlink()));
                unvisited.extend(entries.map(|it| it.path()));
            }
        }
        whole
    }

    /// Where `path` leads, and the links on the way.
    fn resolve(&self, path: &Path) -> Option<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
        let (mut real, mut links) = (PathBuf::new(), Vec::new());
        let mut rest = Some(path).filter(|path| path.is_absolute())?.to_owned();
        loop {
            let mut steps = rest.components();
            match steps.next() {
                None => return Some((real, links)),
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::CurDir) => {}
                Some(step) => real.push(step),
            }
            rest = steps.as_path().to_owned();
            if real.symlink_metadata().ok()?.is_symlink() {
                if links.len() == MAX_LINKS || self.at(&real) == Access::Write {
                    return None;
                }
                let target = fs::read_link(&real).ok()?;
                rest = target.join(rest);
                links.push((real.clone(), target));
                real.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(dirs: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        dirs.iter().for_each(|dir| fs::create_dir_all(root.join(dir)).unwrap());
        (temporary, root)
    }

    #[test]
    fn a_hidden_place_is_left_out_of_what_is_around_it_but_for_what_is_opened_afterwards() {
        let (_keep, root) = tree(&["a/data/own", "a/data/asked", "a/b", "c"]);
        symlink("a/data", root.join("link")).unwrap();
        let mut places = Places::default();
        places.open(&root, Access::Read);
        places.open(&root.join("link/asked"), Access::Write);
        places.close(&root.join("a/data"));
        places.open(&root.join("a/data/own"), Access::Write);

        let mut readable = places.whole_trees(Access::Read);
        readable.sort();
        assert_eq!(readable, [root.join("a/b"), root.join("c")]);
        assert_eq!(places.whole_trees(Access::Write), [root.join("a/data/own")]);
    }

    #[test]
    fn a_link_is_followed_unless_a_job_could_have_made_it() {
        let (_keep, root) = tree(&["work", "tools/v2", "private"]);
        symlink("../private", root.join("work/tools")).unwrap();
        symlink("tools/v2", root.join("current")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let mut places = Places::default();
        places.open(&root.join("work"), Access::Write);
        for path in ["work/tools", "current", "loop", "absent"] {
            places.open(&root.join(path), Access::Read);
        }
        assert_eq!(places.whole_trees(Access::Read), [root.join("tools/v2")]);
        let links: Vec<_> = places.missing_links().collect();
        assert_eq!(links, [(&root.join("current"), &"tools/v2".into())]);
    }
}
