//! The places where checkouts are, and where they wait between jobs.
//!
//! A checkout never moves, since what is built in it holds its path. A job holds a place by a link
//! among its run's files, so the hold outlives a crash and ends with the run.
//!
//! ```text
//! pool/<name>/             a checkout
//! pool/<name>.json         who holds it, or what it is fit for
//! checkouts/<run>/<link>   -> ../../pool/<name>
//! ```
//!
//! Only a place that was given back is used again. One whose link has gone otherwise is removed.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::statvfs;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::space::size_of_tree;
use crate::{Home, files};

/// How much the waiting checkouts may take, unless the executor says otherwise.
pub const DEFAULT_POOL_LIMIT: u64 = 20 << 30;
const LIMIT_FILE: &str = "pool-limit";
/// A checkout that nobody has wanted for this long is removed.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 3_600);
const POOL: &str = "pool";

/// The pool of one executor. Any number of processes may use it.
#[derive(Debug)]
pub struct Pool {
    home: PathBuf,
    dir: PathBuf,
}

/// What is said of a checkout when it is given back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    /// Only a job that asks for this kind gets it.
    pub kind: String,
    /// Whether it is kept for the same link, whose agent knows its path and will go on.
    pub is_reserved: bool,
    /// What `setup` has done in it, if that need not be done again.
    pub set_up: Option<SetUp>,
}

/// A `setup` that has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetUp {
    /// Stands for the command and its inputs.
    pub digest: String,
    /// The outermost untracked paths that were there after it.
    pub made: Vec<PathBuf>,
}

/// How much some waiting checkouts take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PoolSize {
    /// How many they are.
    pub checkouts: usize,
    /// Their space on disk.
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// The link that holds it, or that last did, from the executor's directory.
    link: PathBuf,
    waiting: Option<Waiting>,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    offer: Offer,
    bytes: u64,
    since: SystemTime,
}

impl Home {
    /// Its pool of checkouts.
    pub fn pool(&self) -> Pool {
        Pool { home: self.path().to_owned(), dir: self.path().join(POOL) }
    }
}

impl Pool {
    /// The most that the waiting checkouts may take, in bytes.
    pub fn limit(&self) -> u64 {
        files::read_json(&self.home.join(LIMIT_FILE)).ok().flatten().unwrap_or(DEFAULT_POOL_LIMIT)
    }

    /// Sets that, for the executor's supervisors too.
    pub fn set_limit(&self, bytes: u64) -> io::Result<()> {
        if bytes != self.limit() {
            files::replace_json(&self.home.join(LIMIT_FILE), &bytes)?;
        }
        self.trim()
    }

    /// Holds a place for `link`, which must not exist: one that waits and is of this `kind`, or else a
    /// new one. Gives its directory, and what was said of it.
    pub fn take(&self, link: &Path, kind: Option<&str>) -> io::Result<(PathBuf, Offer)> {
        files::create_dir(&self.dir)?;
        let (_lock, own) = (self.lock()?, self.relative(link));
        let fitting = self.records()?.into_iter().filter_map(|(dir, record)| {
            let waiting = record.waiting.filter(|it| Some(&*it.offer.kind) == kind)?;
            let is_own = record.link == own;
            let is_anothers = waiting.offer.is_reserved && !is_own && self.has_run(&record.link);
            (!is_anothers).then_some(((is_own, waiting.since), dir, waiting.offer))
        });
        let (dir, offer) = match fitting.max_by_key(|(rank, ..)| *rank) {
            Some((_, dir, offer)) => (dir, offer),
            None => (self.unused_place(own), Offer::default()),
        };
        files::replace_json(&record_of(&dir), &Record { link: own.to_owned(), waiting: None })?;
        let target = Path::new("../..").join(self.relative(&dir));
        std::os::unix::fs::symlink(target, link).map_err(files::on("create", link))?;
        link.parent().map_or(Ok(()), files::sync)?;
        Ok((dir, offer))
    }

    /// The directory that `link` holds, if any. The first release has the directory itself there.
    pub fn held_by(&self, link: &Path) -> Option<PathBuf> {
        let Ok(target) = fs::read_link(link) else { return link.is_dir().then(|| link.to_owned()) };
        Some(self.dir.join(target.file_name()?))
    }

    /// Lets the checkout that `link` holds wait for another job.
    pub fn give_back(&self, link: &Path, offer: Offer) -> io::Result<()> {
        let Some(dir) = self.held_by(link).filter(|dir| dir != link) else {
            return self.discard(link);
        };
        let waiting = Waiting { offer, bytes: size_of_tree(&dir), since: SystemTime::now() };
        let record = Record { link: self.relative(link).to_owned(), waiting: Some(waiting) };
        {
            let _lock = self.lock()?;
            files::remove(link)?;
            link.parent().map_or(Ok(()), files::sync)?;
            files::replace_json(&record_of(&dir), &record)?;
        }
        self.trim()
    }

    /// Removes the checkout that `link` holds, if it holds one.
    pub fn discard(&self, link: &Path) -> io::Result<()> {
        let is_in_pool = link.is_symlink();
        files::remove(link)?;
        if is_in_pool { self.trim() } else { Ok(()) }
    }

    /// The checkouts that have been waiting for longer than `age`.
    pub fn size(&self, age: Duration) -> io::Result<PoolSize> {
        let waiting = self.records()?.into_iter().filter_map(|(_, record)| record.waiting);
        let sizes: Vec<_> = waiting.filter(|it| it.is_older(age)).map(|it| it.bytes).collect();
        Ok(PoolSize { checkouts: sizes.len(), bytes: sizes.iter().sum() })
    }

    /// Removes what nobody holds or will get, and what has waited longest until the rest is within the
    /// limit. The rest is also never more than the space that is free.
    pub fn trim(&self) -> io::Result<()> {
        self.remove_older(LONGEST_WAIT)
    }

    /// The same, and all that has been waiting for longer than `age`.
    pub fn remove_older(&self, age: Duration) -> io::Result<()> {
        let Some(lock) = files::optional(self.lock())? else { return Ok(()) };
        let (mut waiting, mut doomed) = (Vec::new(), Vec::new());
        for (dir, record) in self.records()? {
            match record.waiting {
                Some(it) => waiting.push((dir, it)),
                None if holds(&self.home.join(&record.link), &dir) => {}
                None => doomed.push(dir),
            }
        }
        let disk = statvfs(&self.dir)?;
        let taken: u64 = waiting.iter().map(|(_, it)| it.bytes).sum();
        let shared = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_add(taken);
        let mut room = self.limit().min(shared / 2);
        waiting.sort_by_key(|(_, it)| std::cmp::Reverse(it.since));
        for (dir, it) in waiting {
            match room.checked_sub(it.bytes).filter(|_| !it.is_older(age)) {
                Some(rest) => room = rest,
                None => doomed.push(dir),
            }
        }
        // Its name is free at once, and others need not wait while its files go.
        for dir in doomed {
            let aside = self.dir.join(uuid::Uuid::new_v4().to_string()).with_extension("gone");
            if fs::rename(&dir, aside).is_err() {
                files::remove(&dir)?;
            }
            files::remove(&record_of(&dir))?;
        }
        drop(lock);
        let gone = files::children(&self.dir)?.into_iter();
        // Another process may be at it too, and what resists is tried again next time.
        gone.filter(|it| has_extension(it, "gone")).for_each(|it| drop(files::remove(&it)));
        Ok(())
    }

    /// Each place with its record. One that a newer Retake may have written is passed over.
    fn records(&self) -> io::Result<Vec<(PathBuf, Record)>> {
        let all = files::children(&self.dir)?.into_iter().filter(|it| has_extension(it, "json"));
        let read = |file: PathBuf| Some((file.with_extension(""), files::read_json(&file).ok()??));
        Ok(all.filter_map(read).collect())
    }

    /// The name follows from the link, so an agent that goes on finds the path that it knows.
    fn unused_place(&self, link: &Path) -> PathBuf {
        let mut digest = Sha256::digest(self.home.join(link).as_os_str().as_bytes());
        loop {
            let name: String = digest.iter().take(5).map(|byte| format!("{byte:02x}")).collect();
            let dir = self.dir.join(format!("retake-{name}"));
            if !dir.exists() && !record_of(&dir).exists() {
                return dir;
            }
            digest = Sha256::digest(digest);
        }
    }

    fn has_run(&self, link: &Path) -> bool {
        link.parent().is_some_and(|run| self.home.join(run).exists())
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.home).unwrap_or(path)
    }

    fn lock(&self) -> io::Result<File> {
        let dir = File::open(&self.dir).map_err(files::on("open", &self.dir))?;
        dir.lock().map_err(files::on("lock", &self.dir)).map(|()| dir)
    }
}

impl Waiting {
    fn is_older(&self, age: Duration) -> bool {
        self.since.elapsed().unwrap_or_default() >= age
    }
}

/// In doubt it does, since the checkout may have an agent's work.
fn holds(link: &Path, dir: &Path) -> bool {
    match fs::read_link(link) {
        Ok(target) => target.file_name() == dir.file_name(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

fn record_of(dir: &Path) -> PathBuf {
    dir.with_extension("json")
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}
