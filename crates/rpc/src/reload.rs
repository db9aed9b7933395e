//! Settings that follow their files.
//!
//! Contents are compared, not times or events, so that an edit, a rename and a swapped symbolic
//! link all count alike.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use crate::lock;
use crate::telemetry::metrics::Counter;

/// How long the files are taken to be unchanged after a look.
pub(crate) const FRESH: Duration = Duration::from_secs(1);
const MAX_FILE: usize = 4 << 20;

static FAILURES: LazyLock<Counter> = LazyLock::new(|| {
    Counter::new("reload_failures", "Changes to a file of tokens or certificates that were refused")
});

/// A file of tokens, certificates or keys that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {path}: {cause}")]
pub struct BadFile {
    path: PathBuf,
    cause: String,
}

impl BadFile {
    pub(crate) fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The files that a value was made from, and what each held if it could be read.
#[derive(Default)]
pub(crate) struct Sources(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Sources {
    pub(crate) fn read(&mut self, path: &Path) -> Result<Vec<u8>, BadFile> {
        let content = read(path);
        self.0.push((path.to_owned(), content.as_ref().ok().cloned()));
        content.map_err(|error| BadFile::new(path, error))
    }

    fn changed(&self) -> Option<PathBuf> {
        // A pipe can be read only once.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let changed = self.0.iter().find(|(path, held)| !is_pipe(path) && read(path).ok() != *held);
        changed.map(|(path, _)| path.clone())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?.take(MAX_FILE as u64 + 1).read_to_end(&mut content)?;
    if content.len() > MAX_FILE {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok(content)
}

type Make<T> = Box<dyn Fn(&mut Sources) -> Result<T, BadFile> + Send>;

/// A value that is made again when it is wanted and its files have changed.
pub(crate) struct Reloaded<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    value: Arc<T>,
    make: Option<Make<T>>,
    sources: Sources,
    looked: Instant,
}

impl<T> Clone for Reloaded<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Reloaded<T> {
    pub(crate) fn fixed(value: T) -> Self {
        Self::new(value, None, Sources::default())
    }

    pub(crate) fn load(
        make: impl Fn(&mut Sources) -> Result<T, BadFile> + Send + 'static,
    ) -> Result<Self, BadFile> {
        LazyLock::force(&FAILURES);
        let mut sources = Sources::default();
        Ok(Self::new(make(&mut sources)?, Some(Box::new(make)), sources))
    }

    fn new(value: T, make: Option<Make<T>>, sources: Sources) -> Self {
        let state = State { value: Arc::new(value), make, sources, looked: Instant::now() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// The last good value.
    pub(crate) fn get(&self) -> Arc<T> {
        let mut state = lock(&self.0);
        if state.looked.elapsed() >= FRESH {
            state.look();
        }
        state.value.clone()
    }
}

impl<T> State<T> {
    fn look(&mut self) {
        self.looked = Instant::now();
        let (Some(make), Some(changed)) = (&self.make, self.sources.changed()) else { return };
        self.sources = Sources::default();
        match make(&mut self.sources) {
            Ok(value) => {
                self.value = Arc::new(value);
                tracing::info!("reloaded {}", changed.display());
            }
            Err(error) => {
                FAILURES.add(1);
                tracing::error!("{error}. What it last held stays in force");
            }
        }
    }
}
