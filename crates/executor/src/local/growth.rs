//! Notices when files grow. One look serves all jobs, so that quiet ones cost next to nothing.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::blocking;

const INTERVAL: Duration = Duration::from_millis(100);

/// The jobs' side. Each has one question open at most.
#[derive(Clone)]
pub(super) struct Growth(mpsc::UnboundedSender<Question>);

/// The side that looks.
pub(super) struct Lookout(mpsc::UnboundedReceiver<Question>);

struct Question {
    files: Vec<(PathBuf, u64)>,
    /// Dropped to answer.
    waiter: oneshot::Sender<Infallible>,
}

pub(super) fn lookout() -> (Growth, Lookout) {
    let (questions, asked) = mpsc::unbounded_channel();
    (Growth(questions), Lookout(asked))
}

impl Growth {
    /// Returns when one of the files may no longer have the size given with it.
    pub async fn beyond(&self, files: Vec<(PathBuf, u64)>) {
        let (waiter, answer) = oneshot::channel();
        self.0.send(Question { files, waiter }).ok();
        answer.await.ok();
    }
}

impl Lookout {
    pub async fn watch(mut self) -> Infallible {
        let mut open = Vec::new();
        loop {
            if open.is_empty() {
                let Some(first) = self.0.recv().await else { return std::future::pending().await };
                open.push(first);
            }
            tokio::time::sleep(INTERVAL).await;
            open.extend(std::iter::from_fn(|| self.0.try_recv().ok()));
            let look = move || Ok(open.into_iter().filter(Question::is_open).collect());
            open = blocking(look).await.unwrap_or_default();
        }
    }
}

impl Question {
    fn is_open(&self) -> bool {
        let unchanged = |(path, known): &(PathBuf, u64)| size(path).is_ok_and(|now| now == *known);
        !self.waiter.is_closed() && self.files.iter().all(unchanged)
    }
}

/// Zero for a file that is gone, as those of a deleted run are.
pub(super) fn size(path: &Path) -> io::Result<u64> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        metadata => Ok(metadata?.len()),
    }
}
