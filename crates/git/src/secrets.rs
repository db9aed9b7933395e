//! Keeping secrets out of a commit, and so off every remote.

use memchr::memmem;

use crate::index::Index;
use crate::{Cache, Commit, Difference, Fate, FileChange, Result, Version};

const MASK: &[u8] = b"***";
/// A longer file is not searched.
const MAX_SEARCHED: usize = 64 << 20;

impl FileChange {
    /// Whether the file has gained what stands in for a secret.
    pub fn adds_a_mask(&self) -> bool {
        let masks = |version: &Option<Version>| {
            version.as_ref().map_or(0, |it| memmem::find_iter(it.text.as_bytes(), MASK).count())
        };
        masks(&self.after) > masks(&self.before)
    }
}

impl Cache {
    /// Replaces each of `secrets` in what `index` changes in `origin`. A value that `base` already
    /// has is no secret of this change's, and stays.
    pub(crate) fn mask_secrets(
        &self,
        index: &Index,
        origin: &Commit,
        secrets: &[Vec<u8>],
        base: &Commit,
    ) -> Result<Vec<Difference>> {
        if secrets.is_empty() {
            return Ok(Vec::new());
        }
        let changes = index.changes_since(origin.as_str())?;
        let changed: Vec<_> = changes.iter().map(|(_, now)| now).collect();
        let mut found: Vec<_> = secrets.iter().map(|secret| (secret, Vec::new())).collect();
        self.store.read_blobs(&changed, MAX_SEARCHED, |at, content| {
            let held = found.iter_mut().filter(|(it, _)| memmem::find(content, it).is_some());
            held.for_each(|(_, places)| places.push(at));
        })?;
        let (mut leaked, mut places) = (Vec::new(), Vec::new());
        for (secret, at) in found {
            if !at.is_empty() && !self.has_text(base, secret)? {
                leaked.push(secret);
                places.extend(at);
            }
        }
        places.sort_unstable();
        places.dedup();
        // One secret may be a part of another.
        leaked.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

        let mut masked = Vec::new();
        for entry in places.into_iter().map(|at| changed[at]) {
            let mut content = Vec::new();
            self.store.read_blobs(&[entry], MAX_SEARCHED, |_, read| content = read.to_vec())?;
            let content = leaked.iter().fold(content, |content, secret| hide(&content, secret));
            masked.push(entry.with_id(&self.store.write_blob(content)?));
        }
        index.set(&masked)?;
        Ok(masked.iter().map(|entry| Difference::at(&entry.path, Fate::Masked)).collect())
    }

    /// The text goes by standard input, where no other process can read it.
    fn has_text(&self, commit: &Commit, line: &[u8]) -> Result<bool> {
        let git = self.store.git().args(["grep", "--quiet", "--fixed-strings", "-f", "-"]);
        let found = git.args([commit.as_str(), "--"]).input(line).find("search the base")?;
        Ok(found.is_some())
    }
}

fn hide(content: &[u8], secret: &[u8]) -> Vec<u8> {
    let (mut hidden, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(content, secret) {
        hidden.extend([&content[done..start], MASK].concat());
        done = start + secret.len();
    }
    [&hidden, &content[done..]].concat()
}
