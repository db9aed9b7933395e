//! The user's uncommitted rules and notes for Claude Code, which a checkout would otherwise lack.
//!
//! Of the settings, only the rules that forbid are taken. The rest may hold secrets, or hooks whose
//! scripts no checkout has.

use std::fs;
use std::path::{Path, PathBuf};

use retake_git::Checkout;
use serde_json::{Value, json};

use crate::files;
use crate::job::git::failure;
use crate::job::{Step, Supervisor, crashed};

const SETTINGS_DIR: &str = ".claude";
const LOCAL_SETTINGS: &str = "settings.local.json";
const SHARED_SETTINGS: &str = "settings.json";
const NOTES: &str = "CLAUDE.local.md";
/// Nobody is there to ask, so a rule to ask forbids too.
const FORBIDDING: [&str; 2] = ["deny", "ask"];

impl Supervisor<'_> {
    /// Adds them to a new checkout of a local repository, and says whether there were any. A
    /// builder's checkout must then record them as its setup, so that they are never committed.
    pub(in crate::job) fn add_local_settings(&mut self, checkout: &Checkout) -> Step<bool> {
        let Some(repository) = &self.job.repository else { return Ok(false) };
        let Some(root) = local_root(&repository.url) else { return Ok(false) };
        // The directory may be a link to another of the repository's.
        let real_dir = root.join(SETTINGS_DIR).canonicalize().unwrap_or_default();
        let dir = real_dir.strip_prefix(&root).unwrap_or(Path::new(SETTINGS_DIR));
        let rules = self.forbidding_rules(&root.join(dir), &checkout.path().join(dir));
        let notes = fs::read(root.join(NOTES)).ok();

        let mut has_added = false;
        for (path, content) in [(dir.join(LOCAL_SETTINGS), rules), (NOTES.into(), notes)] {
            let mut copied =
                repository.copy.iter().map(|it| Path::new(it.trim_start_matches("./")));
            let is_copied = copied.any(|it| path.starts_with(it));
            if let Some(content) = content.filter(|_| !is_copied) {
                has_added |= self.add_file(checkout, &path, &content)?;
            }
        }
        Ok(has_added)
    }

    /// Settings that hold the rules in the user's `dir` that the checkout's does not have.
    fn forbidding_rules(&mut self, dir: &Path, in_checkout: &Path) -> Option<Vec<u8>> {
        let mut rules = FORBIDDING.map(|_| Vec::new());
        for name in [SHARED_SETTINGS, LOCAL_SETTINGS] {
            let Ok(text) = fs::read(dir.join(name)) else { continue };
            let committed = Some(in_checkout.join(name)).filter(|file| file.is_file());
            if committed.is_some_and(|file| fs::read(file).is_ok_and(|it| it == text)) {
                continue;
            }
            let text = String::from_utf8_lossy(&text);
            match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
                Ok(settings) => {
                    for (list, rules) in FORBIDDING.iter().zip(&mut rules) {
                        let listed = settings["permissions"][list].as_array();
                        rules.extend(listed.into_iter().flatten().cloned());
                    }
                }
                Err(error) => {
                    let file = dir.join(name);
                    self.note(format_args!("the rules in {} do not hold: {error}", file.display()));
                }
            }
        }
        let lists = FORBIDDING.into_iter().zip(rules).filter(|(_, rules)| !rules.is_empty());
        let permissions: serde_json::Map<_, _> =
            lists.map(|(list, rules)| (list.to_owned(), rules.into())).collect();
        (!permissions.is_empty()).then(|| json!({"permissions": permissions}).to_string().into())
    }

    /// Whatever the commit has at `path` stays, and no link in it leads the file elsewhere.
    fn add_file(&mut self, checkout: &Checkout, path: &Path, content: &[u8]) -> Step<bool> {
        let file = checkout.path().join(path);
        let found = |path: &Path| checkout.path().join(path).symlink_metadata().ok();
        if found(path).is_some() || path.ancestors().filter_map(found).any(|it| !it.is_dir()) {
            if !file.is_file() || fs::read(&file).is_ok_and(|it| it != content) {
                let path = path.display();
                self.note(format_args!("your own {path} is not used: the commit has one there"));
            }
            return Ok(false);
        }
        let write = || {
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&file, content)
        };
        write().map_err(files::on("write", &file)).map_err(crashed)?;
        checkout.hide_untracked(path).map_err(failure)?;
        Ok(true)
    }
}

fn local_root(url: &str) -> Option<PathBuf> {
    let path = Path::new(url.strip_prefix("file://").unwrap_or(url));
    path.is_absolute().then(|| path.canonicalize().ok())?
}
