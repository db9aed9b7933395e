//! Filters that only the user's own clone has, such as git-crypt or nbstripout.
//!
//! Their settings and keys stay in the clone. A file that needs one is passed through git there,
//! with the cache as the place for objects, so that nothing is written to the clone.

use std::path::Path;

use crate::command::{Git, as_path};
use crate::config::Config;
use crate::index::{Entry, Index, filters_in};
use crate::remote::Remote;
use crate::{Cache, Difference, Fate, Refusal, Result};

const ACTION: &str = "apply a filter of the repository";

impl Cache {
    /// Filters the `changes` of `index` whose filter git did not know. Each is a pair: the entry as
    /// it was, and as it is.
    pub(crate) fn apply_clones_filters(
        &self,
        index: &Index,
        changes: &[(Entry, Entry)],
    ) -> Result<Vec<Difference>> {
        let files: Vec<_> = changes.iter().filter(|(_, now)| now.is_regular_file()).collect();
        let paths: Vec<_> = files.iter().map(|(_, now)| &*now.path).collect();
        let filters = index.filters_of(&paths)?;
        if filters.is_empty() {
            return Ok(Vec::new());
        }
        let here = Config::read(self.store.git(), &[])?;
        let clone = self.home().filter(|home| !home.is_bare());
        let there = clone.map(|clone| clone.config()).transpose()?;
        let (mut entries, mut differences) = (Vec::new(), Vec::new());
        for (before, now) in files {
            let Some(name) = filters.get(&now.path).filter(|name| !has_filter(&here, name)) else {
                continue;
            };
            let filtered = match (&there, &self.repo) {
                (Some(there), Remote::Path(clone)) if has_filter(there, name) => {
                    self.filter_in(clone, name, before, now)?
                }
                _ if name.contains("crypt") => None,
                // The clone itself would commit it as it is.
                (Some(_), _) => continue,
                (None, _) => {
                    differences.push(Difference::at(&now.path, Fate::Unfiltered(name.clone())));
                    continue;
                }
            };
            if filtered.is_none() {
                let refused = Fate::Refused(Refusal::Filter(name.clone()));
                differences.push(Difference::at(&now.path, refused));
            }
            entries.push(filtered.unwrap_or_else(|| before.clone()));
        }
        index.set(&entries).map(|()| differences)
    }

    /// The entry that the clone would commit. `None` if the filter fails, or if the agent has edited
    /// what the filter made, such as ciphertext, and not what a person sees in the clone.
    fn filter_in(
        &self,
        clone: &Path,
        name: &str,
        before: &Entry,
        now: &Entry,
    ) -> Result<Option<Entry>> {
        let git = || {
            let git = Git::within(clone).env("GIT_OBJECT_DIRECTORY", self.store.path("objects"));
            git.offline()
        };
        let path = as_path(&now.path);
        let content = |id: &str| self.store.git().args(["cat-file", "blob", id]).run(ACTION);
        if filters_in(git(), &[&now.path])?.get(&now.path).is_none_or(|it| it != name) {
            return Ok(None);
        }
        if before.is_regular_file() {
            let shown = git().args(["cat-file", "--filters", "--path"]).arg(path).arg(before.id());
            if shown.output(ACTION)?.stdout != content(before.id())? {
                return Ok(None);
            }
        }
        let git = git().config(format!("filter.{name}.required=true"));
        let git = git.args(["hash-object", "-w", "--stdin", "--path"]).arg(path);
        Ok(git.input(content(now.id())?).text(ACTION).ok().map(|id| now.with_id(&id)))
    }
}

fn has_filter(config: &Config, name: &str) -> bool {
    ["clean", "process"].iter().any(|step| config.get(&format!("filter.{name}.{step}")).is_some())
}
