//! Finding damage in a cache. Agents can write to it, since their checkouts borrow its objects.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::command::{Git, Output};
use crate::store::Store;
use crate::{Cache, Commit, Result, files};

const CHECK: &str = "check the cache";
/// What git says when it cannot read an object. Only then is it worth reading all of them.
const UNREADABLE: [&str; 5] = ["corrupt", "inflate", "object", "pack", "unable to read"];

/// The commits that a cache's user has asked for, its submodules' too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requests(Arc<Mutex<Vec<Request>>>);

#[derive(Debug)]
struct Request {
    store: Store,
    commit: Commit,
    was_met: bool,
}

impl Requests {
    pub fn record(&self, store: &Store, commit: &Commit, was_met: bool) {
        self.all().push(Request { store: store.clone(), commit: commit.clone(), was_met });
    }

    fn all(&self) -> MutexGuard<'_, Vec<Request>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    /// Call this after a step failed with the message `failure`. It discards whatever is damaged, to
    /// be fetched again, and says whether the cache was at fault. Then it is worth starting over.
    pub fn repair(&self, failure: &str) -> Result<bool> {
        // If git fails wherever it runs, its failure in the cache means nothing.
        Git::within("/".as_ref()).args(["config", "--list"]).run(CHECK)?;
        let requests = std::mem::take(&mut *self.requests.all());
        let mut stores = vec![&self.store];
        for Request { store, .. } in &requests {
            if !stores.contains(&store) {
                stores.push(store);
            }
        }
        let read_objects = UNREADABLE.iter().any(|word| failure.contains(word));
        let mut was_at_fault = false;
        for store in stores {
            was_at_fault |= store.discard_if(|| store.is_damaged(read_objects))?;
        }
        // Another process may have discarded it first.
        for Request { store, commit, was_met } in &requests {
            was_at_fault = was_at_fault || (*was_met && !store.has(&[commit])?);
        }
        Ok(was_at_fault)
    }
}

impl Store {
    fn is_damaged(&self, read_objects: bool) -> Result<bool> {
        if !self.exists() {
            return Ok(files::exists(self.dir()));
        }
        if shows_damage(&self.walk().arg("--all").output(CHECK)?)? {
            return Ok(true);
        }
        // Unlike `git fsck`, this has no quarrel with the odd commits that old histories hold.
        let read = ["cat-file", "--batch", "--batch-all-objects", "--unordered"];
        let git = self.git().offline().args(read);
        Ok(read_objects && shows_damage(&git.stream(CHECK, &mut io::sink())?)?)
    }
}

/// A git that was killed has shown nothing.
fn shows_damage(output: &Output) -> Result<bool> {
    match output.status.code() {
        Some(code) => Ok(code != 0 || output.stderr.lines().any(|it| it.starts_with("error:"))),
        None => Err(output.failure(CHECK)),
    }
}
