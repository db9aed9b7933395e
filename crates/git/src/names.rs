//! The repository's branches and tags, so that a command that names one gives the same answer in a
//! checkout as in a clone.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::command::lossy;
use crate::{Cache, Checkout, Result, files};

const KINDS: [&str; 3] = ["heads", "remotes", "tags"];
const ORIGIN: &str = "refs/remotes/origin/";
const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
/// Starts the line of a ref that names another.
const SYMBOLIC: &str = "ref: ";

impl Cache {
    /// Fetches the repository's branches and tags, and notes in `file` where they are. A file that is
    /// there stays, so all the checkouts of a run agree, unless the cache has been rebuilt since.
    pub fn note_names(&self, file: &Path) -> Result<()> {
        let is_noted = || {
            let both = self.store.path("HEAD").metadata().ok().zip(file.metadata().ok());
            both.is_some_and(|(cache, noted)| files::changed_before(&cache, &noted))
        };
        if is_noted() {
            return Ok(());
        }
        let locked = self.store.lock(None)?;
        if is_noted() {
            return Ok(());
        }
        let mut refs = self.refs_of_a_clone()?;
        let ids = refs.values().filter(|it| !it.starts_with(SYMBOLIC)).map(String::as_str);
        let ids: Vec<_> = ids.collect();
        if locked.copy_from_partial_clone(&self.repo, &ids)? {
            let updates: BTreeMap<_, _> = ids
                .iter()
                .map(|id| (id, format!("update refs/upstream/ids/{id} {id}\n")))
                .collect();
            let git = self.store.git().offline().args(["update-ref", "--stdin"]);
            git.input(updates.into_values().collect::<String>()).run("write refs in the cache")?;
        } else {
            let all = KINDS.map(|kind| format!("+refs/{kind}/*:refs/upstream/{kind}/*"));
            locked.fetch(&self.repo, &[&all[..], &["^refs/heads/retake/*".into()]].concat())?;
        }
        self.store.git().args(["pack-refs", "--all"]).run("pack the cache's refs")?;

        // A branch that was rewritten between the listing and the fetch names what never came.
        let git = self.store.git().offline().args(["rev-list", "--no-walk", "--objects"]);
        let git = git.args(["--filter=tree:0", "--no-object-names", "--ignore-missing", "--stdin"]);
        let git = git.arg("--missing=allow-any").input(ids.join("\n") + "\n");
        let present = git.text("look in the cache")?;
        let present: HashSet<_> = present.lines().collect();
        refs.retain(|_, target| target.starts_with(SYMBOLIC) || present.contains(target.as_str()));
        let lines: String =
            refs.iter().map(|(name, target)| format!("{target} {name}\n")).collect();
        files::replace(file, lines.as_bytes())
    }

    /// By name, what each ref points to. A repository with no `origin` of its own stands in for one.
    fn refs_of_a_clone(&self) -> Result<BTreeMap<String, String>> {
        self.repo.local()?;
        let git = self.store.git().args(["ls-remote", "--symref", "--"]).arg(self.repo.address());
        let git = git.arg("HEAD").args(KINDS.map(|kind| format!("refs/{kind}/*")));
        let list = git.text(&format!("list the refs of {}", self.repo))?;
        let (mut refs, mut default_branch) = (BTreeMap::new(), None);
        for (target, name) in list.lines().filter_map(|line| line.split_once('\t')) {
            let is_wanted = KINDS.iter().any(|kind| name.starts_with(&format!("refs/{kind}/")))
                && !name.starts_with("refs/heads/retake/")
                && !name.ends_with("^{}");
            match target.strip_prefix(SYMBOLIC) {
                Some(branch) if name == "HEAD" => {
                    default_branch = branch.strip_prefix("refs/heads/")
                }
                Some(_) if name != ORIGIN_HEAD => {}
                _ if is_wanted => drop(refs.entry(name.to_owned()).or_insert(target.to_owned())),
                _ => {}
            }
        }
        if !refs.keys().any(|name| name.starts_with(ORIGIN)) {
            let tracking = refs.iter().filter_map(|(name, id)| {
                Some((format!("{ORIGIN}{}", name.strip_prefix("refs/heads/")?), id.clone()))
            });
            refs.extend(tracking.collect::<Vec<_>>());
            let head = default_branch.map(|branch| format!("{SYMBOLIC}{ORIGIN}{branch}"));
            refs.extend(head.map(|head| (ORIGIN_HEAD.to_owned(), head)));
        }
        Ok(refs)
    }
}

impl Checkout {
    /// Gives a new checkout the refs that [`Cache::note_names`] noted. It still has no remote.
    pub fn add_names(&self, file: &Path) -> Result<()> {
        let noted = lossy(&files::read_or_empty(file)?);
        let (symbolic, plain): (Vec<_>, Vec<_>) =
            noted.split_inclusive('\n').partition(|line| line.starts_with(SYMBOLIC));
        files::append(&self.git_dir().join("packed-refs"), plain.concat().as_bytes())?;
        symbolic.iter().filter_map(|line| line.rsplit_once(' ')).try_for_each(|(target, _)| {
            files::append(&self.git_dir().join(ORIGIN_HEAD), format!("{target}\n").as_bytes())
        })
    }
}
