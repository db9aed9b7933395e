//! A sandboxed command's `HOME`: a directory of Retake's, furnished anew for each command with links
//! to the user's toolchains and to the sandbox's caches, and with copies of some settings.
//!
//! Earlier commands could write there, so nothing that they left is followed.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use retake_home::files;

use crate::places::{Access, Places};
use crate::user;
use crate::variables::has_password;

/// Where installers put toolchains, below the home directory.
const TOOLCHAINS: &[&str] = &[
    ".asdf",
    ".bun/bin",
    ".bun/install/global",
    ".cargo/bin",
    ".cargo/env",
    ".deno/bin",
    ".ghcup",
    ".local/lib",
    ".local/pipx",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm/global",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman/candidates",
    ".volta",
];

/// Tools' settings, which name mirrors and versions. One that may hold a credential is left out.
const SETTINGS: &[&str] = &[
    ".cargo/config.toml",
    ".config/git/attributes",
    ".config/git/config",
    ".config/git/ignore",
    ".config/go/env",
    ".config/mise/config.toml",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".gitconfig",
    ".m2/settings.xml",
    ".npmrc",
    ".pip/pip.conf",
    ".tool-versions",
    ".yarnrc.yml",
];
const CREDENTIAL_WORDS: &[&str] =
    &["_auth", "authident", "authorization", "passphrase", "password", "secret", "token"];

/// Where tools keep downloads. No setting and no hook is in any of them.
const CACHES: &[&str] = &[
    ".bun/install/cache",
    ".cache",
    // These count only if a plan has a path of its own in `.cache`.
    ".cache/go-build",
    ".cache/pip",
    ".cache/pypoetry",
    ".cache/uv",
    ".cache/yarn",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches",
    ".gradle/wrapper",
    ".local/share/pnpm/store",
    ".local/share/uv/python",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".yarn/berry",
    "go/pkg",
];
/// Files by which the users of one cache take turns. Their tools create them.
const CACHE_LOCKS: &[&str] = &[".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// A home that is being furnished. What is put in first stays.
pub(crate) struct Home {
    dir: PathBuf,
    furnished: Vec<PathBuf>,
}

impl Home {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), furnished: Vec::new() }
    }

    /// Gives the settings that it has left out, in whole or in part.
    pub fn add_toolchains(&mut self, places: &mut Places) -> io::Result<Vec<String>> {
        TOOLCHAINS.iter().try_for_each(|part| self.lend(part, places))?;
        let mut withheld = Vec::new();
        for &part in SETTINGS {
            let Ok(bytes) = fs::read(user::path_of(part)) else { continue };
            let text = String::from_utf8_lossy(&bytes);
            if !has_credential(&text) {
                self.write(part.as_ref(), &bytes)?;
                continue;
            }
            // Its lines stand alone. Without them, npm would seek private packages in public.
            if part == ".npmrc" {
                let safe: String =
                    text.split_inclusive('\n').filter(|it| !has_credential(it)).collect();
                self.write(part.as_ref(), safe.as_bytes())?;
            }
            withheld.push(format!("~/{part}"));
        }
        Ok(withheld)
    }

    /// Links the tools' caches to places in `caches`.
    pub fn add_caches(&mut self, caches: &Path) -> io::Result<()> {
        // Other jobs write there meanwhile, so each is one step away, and no link can be in between.
        let place = |part: &str| caches.join(part.trim_start_matches('.').replace('/', "-"));
        for part in CACHES {
            match fs::create_dir(place(part)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(files::on("create", &place(part))(error));
                }
                _ => self.link(part.as_ref(), &place(part))?,
            }
        }
        CACHE_LOCKS.iter().try_for_each(|part| self.link(part.as_ref(), &place(part)))
    }

    /// Lets the command read the user's `~/part` in the same place, if the user has one.
    pub fn lend(&mut self, part: &str, places: &mut Places) -> io::Result<()> {
        let theirs = user::path_of(part);
        if !theirs.exists() {
            return Ok(());
        }
        places.open(&theirs, Access::Read);
        self.link(part.as_ref(), &theirs)
    }

    /// Makes `~/part` lead to `target`. If something is below it already, the rest leads there.
    pub fn link(&mut self, part: &Path, target: &Path) -> io::Result<()> {
        if self.furnished.iter().any(|it| it != part && it.starts_with(part)) {
            let entries = files::children(target).unwrap_or_default();
            let mut names = entries.iter().filter_map(|entry| entry.file_name());
            return names.try_for_each(|name| self.link(&part.join(name), &target.join(name)));
        }
        let Some(place) = self.clear(part)? else { return Ok(()) };
        symlink(target, &place).map_err(files::on("create", &place))
    }

    pub fn write(&mut self, part: &Path, content: &[u8]) -> io::Result<()> {
        let Some(place) = self.clear(part)? else { return Ok(()) };
        fs::write(&place, content).map_err(files::on("write", &place))
    }

    /// Makes room at `~/part` and gives that path, unless it is furnished already.
    pub fn clear(&mut self, part: &Path) -> io::Result<Option<PathBuf>> {
        if part.file_name().is_none() || self.furnished.iter().any(|it| part.starts_with(it)) {
            return Ok(None);
        }
        let mut place = self.dir.clone();
        for step in part {
            if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                files::remove(&place)?;
                files::create_dir(&place)?;
            }
            place.push(step);
        }
        files::remove(&place)?;
        self.furnished.push(part.to_owned());
        Ok(Some(place))
    }
}

fn has_credential(text: &str) -> bool {
    let lower = text.to_lowercase();
    has_password(&lower) || CREDENTIAL_WORDS.iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn furnishing_follows_no_link_that_a_command_left() {
        let root = tempfile::tempdir().unwrap();
        let (dir, outside) = (root.path().join("home"), root.path().join("outside"));
        fs::create_dir(&dir).unwrap();
        fs::create_dir(&outside).unwrap();
        symlink(&outside, dir.join(".config")).unwrap();
        symlink(outside.join("file"), dir.join(".gitconfig")).unwrap();

        let mut home = Home::new(&dir);
        home.write(".config/git/config".as_ref(), b"one").unwrap();
        home.write(".gitconfig".as_ref(), b"two").unwrap();
        assert_eq!(fs::read(dir.join(".config/git/config")).unwrap(), b"one");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }

    #[test]
    fn a_path_of_the_plans_inside_a_cache_leaves_the_rest_of_the_cache_in_use() {
        let root = tempfile::tempdir().unwrap();
        let (dir, caches) = (root.path().join("home"), root.path().join("caches"));
        fs::create_dir_all(caches.join("cache/tool")).unwrap();

        let mut home = Home::new(&dir);
        home.link(".cache/models".as_ref(), "/models".as_ref()).unwrap();
        home.add_caches(&caches).unwrap();
        assert_eq!(fs::read_link(dir.join(".cache/models")).unwrap(), Path::new("/models"));
        assert_eq!(fs::read_link(dir.join(".cache/tool")).unwrap(), caches.join("cache/tool"));
        assert_eq!(fs::read_link(dir.join(".cache/pip")).unwrap(), caches.join("cache-pip"));
    }
}
