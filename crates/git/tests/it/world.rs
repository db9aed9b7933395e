//! What the tests share: a user's repository, and executors that work on it.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use retake_git::{Cache, Candidate, Checkout, Commit, Identity, Repository, Result, Snapshot};
use retake_testkit::Repo;
use tempfile::TempDir;

pub const RUN: &str = "run-1";

pub struct World {
    dir: TempDir,
    next: AtomicUsize,
}

impl World {
    pub fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), next: AtomicUsize::new(0) }
    }

    /// Every path has a space and a letter outside ASCII.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join("a café").join(name)
    }

    fn fresh(&self, kind: &str) -> PathBuf {
        self.path(&format!("{kind}-{}", self.next.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn repo(&self, name: &str) -> Repo {
        Repo::new(self.path(name))
    }

    pub fn bare(&self, name: &str) -> Repo {
        Repo::init(self.path(name), &["--bare"])
    }

    /// A cache as a new executor has it.
    pub fn cache(&self, url: &str) -> Cache {
        Cache::open(&self.fresh("caches"), &repository(url, None)).unwrap()
    }

    pub fn cache_via(&self, url: &str, exchange: &str) -> Cache {
        Cache::open(&self.fresh("caches"), &repository(url, Some(exchange))).unwrap()
    }

    /// A job on a new executor, at the repository's HEAD.
    pub fn start(&self, url: &str) -> Job {
        let cache = self.cache(url);
        self.job(&cache, &cache.pin(None).unwrap())
    }

    /// The same, with the executor's files in the directory `name`.
    pub fn start_in(&self, name: &str, url: &str) -> Job {
        let cache = Cache::open(&self.path(name), &repository(url, None)).unwrap();
        let (origin, dir) = (cache.pin(None).unwrap(), self.path(name).join("checkout"));
        let checkout = Checkout::create(&cache, &dir, &origin).unwrap();
        Job { cache, origin, dir, agent: Repo::at(checkout.path()), checkout }
    }

    pub fn job(&self, cache: &Cache, origin: &Commit) -> Job {
        self.try_job(cache, origin).unwrap()
    }

    pub fn try_job(&self, cache: &Cache, origin: &Commit) -> Result<Job> {
        cache.ensure(RUN, &[origin])?;
        let dir = self.fresh("checkout");
        let checkout = Checkout::create(cache, &dir, origin)?;
        let agent = Repo::at(checkout.path());
        Ok(Job { cache: cache.clone(), origin: origin.clone(), dir, checkout, agent })
    }

    /// The commit of a job that runs `script`.
    pub fn build(&self, cache: &Cache, origin: &Commit, script: &str) -> Commit {
        let job = self.job(cache, origin);
        job.agent.sh(script);
        job.snapshot().commit
    }

    /// Serves every repository over `git://` on loopback, and returns the start of their URLs.
    pub fn serve(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("git://{}", listener.local_addr().unwrap());
        let root = self.path("");
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let (socket, root) = (OwnedFd::from(stream.unwrap()), root.clone());
                std::thread::spawn(move || {
                    Repo::isolate(&mut Command::new("git"))
                        .args(["daemon", "--inetd", "--export-all", "--enable=receive-pack"])
                        .arg("--log-destination=none")
                        .arg(format!("--base-path={}", root.display()))
                        .stdin(socket.try_clone().unwrap())
                        .stdout(socket)
                        .stderr(Stdio::null())
                        .status()
                });
            }
        });
        url
    }
}

pub struct Job {
    pub cache: Cache,
    pub origin: Commit,
    pub dir: PathBuf,
    pub checkout: Checkout,
    /// The checkout, as the agent sees it.
    pub agent: Repo,
}

impl Job {
    pub fn try_snapshot(&self) -> Result<Candidate> {
        let origin = &self.origin;
        self.checkout.snapshot(Snapshot {
            origin,
            amend: false,
            base: origin,
            message: "Work",
            secrets: &[],
        })
    }

    pub fn snapshot(&self) -> Candidate {
        self.try_snapshot().unwrap()
    }

    /// Snapshots and pushes, and returns the commit's id.
    pub fn deliver(&self) -> String {
        let commit = self.snapshot().commit;
        self.cache.push(&commit, RUN, "job").unwrap();
        commit.to_string()
    }
}

pub fn repository(url: &str, exchange: Option<&str>) -> Repository {
    let identity = Identity { name: "Zoë \"Z\" O'Neil".into(), email: "zoe@example.com".into() };
    Repository { url: url.into(), exchange: exchange.map(Into::into), identity: Some(identity) }
}

pub fn id(text: &str) -> Commit {
    text.parse().unwrap()
}

/// The only store under `caches_root`.
pub fn store(caches_root: &Path) -> Repo {
    let mut paths = std::fs::read_dir(caches_root).unwrap().map(|entry| entry.unwrap().path());
    Repo::at(paths.find(|path| path.extension().unwrap() == "git").unwrap())
}

/// Installs every hook that Retake's commands could set off. Each fails and leaves `trace`.
pub fn install_hooks(dir: &Path, trace: &Path) {
    use std::os::unix::fs::PermissionsExt;
    std::fs::create_dir_all(dir).unwrap();
    let hooks = "pre-commit prepare-commit-msg commit-msg post-commit post-checkout pre-push \
        post-index-change reference-transaction pre-receive update post-receive post-update";
    for hook in hooks.split_whitespace().map(|name| dir.join(name)) {
        std::fs::write(&hook, format!("#!/bin/sh\necho $0 >> '{}'\nexit 1\n", trace.display()))
            .unwrap();
        std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
    }
}

/// Runs the calling test again in a process whose environment `prepare` has changed, and there
/// runs `test`. Both get the same directory.
pub fn in_environment(prepare: impl FnOnce(&Path, &mut Command), test: impl FnOnce(&Path)) {
    const DIR: &str = "RETAKE_GIT_TEST_DIR";
    if let Some(dir) = std::env::var_os(DIR) {
        test(dir.as_ref());
        return std::fs::write(Path::new(&dir).join("passed"), "").unwrap();
    }
    let dir = TempDir::new().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(DIR, dir.path());
    prepare(dir.path(), Repo::isolate(&mut command));
    let output = command.output().unwrap();
    assert!(dir.path().join("passed").exists(), "{}", String::from_utf8_lossy(&output.stdout));
}
