//! Sends a job's logs and subagent frames to the scheduler.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retake_home::TaskDir;
use retake_proto::v1::{AppendOutputRequest, JobKey, LogStream, RecordSubagentFramesRequest};
use retake_rpc::{Backoff, WorkClient, describe, is_transient};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tracing::{debug, warn};

use super::blocking;
use super::frames::Batch;
use super::growth::{Growth, size};
use crate::status::{Link, Status};

/// The most bytes in one call, and the most calls at once. A job makes one call at a time, and
/// jobs take turns.
const PIECE: usize = 256 << 10;
const CALLS: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Shipper {
    scheduler: WorkClient,
    status: watch::Receiver<Status>,
    growth: Growth,
    turns: Arc<Semaphore>,
}

/// A file that only grows, and how much of it is stored.
struct Source {
    content: Content,
    path: PathBuf,
    stored: u64,
    /// Its size at the latest look.
    seen: u64,
}

#[derive(Clone, Copy)]
enum Content {
    Log(LogStream),
    /// Those within the first `backfill` bytes are being caught up on.
    Frames {
        backfill: u64,
    },
}

/// Why a piece was not stored.
#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("{}", describe(.0))]
    Call(#[from] tonic::Status),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error("the scheduler stored none of it")]
    Ignored,
}

impl Shipper {
    pub fn new(scheduler: WorkClient, status: watch::Receiver<Status>, growth: Growth) -> Self {
        Self { scheduler, status, growth, turns: Arc::new(Semaphore::new(CALLS)) }
    }

    /// Returns when the job has `ended` and all that it wrote is stored, or when its run is gone.
    /// The first `backfill` bytes of its frames were written before this process saw them.
    pub async fn ship(&self, dir: &TaskDir, backfill: u64, ended: &CancellationToken) {
        let mut sources = Source::all(dir, backfill);
        let (mut backoff, mut complained) = (Backoff::up_to(LONGEST_PAUSE), false);
        loop {
            let complete = ended.is_cancelled();
            match self.round(dir.key(), &mut sources).await {
                Ok(Round::Behind) => backoff.reset(),
                Ok(Round::CaughtUp) if complete => return,
                Ok(Round::CaughtUp) => {
                    let files = sources.iter().map(|it| (it.path.clone(), it.seen)).collect();
                    ended.run_until_cancelled(self.growth.beyond(files)).await;
                }
                Err(Setback::Call(status)) if status.code() == Code::NotFound => return,
                Err(Setback::Call(status)) if is_transient(&status) => backoff.pause().await,
                Err(error) => {
                    if !std::mem::replace(&mut complained, true) {
                        warn!(job = %dir.key(), %error, "cannot store output; it is kept until it can be");
                    }
                    backoff.pause().await;
                }
            }
        }
    }

    /// Sends one piece of each file that has grown. A setback with one does not hold up the others.
    async fn round(&self, job: &JobKey, sources: &mut [Source]) -> Result<Round, Setback> {
        let paths: Vec<_> = sources.iter().map(|source| source.path.clone()).collect();
        let sizes: Vec<_> = blocking(move || paths.iter().map(|it| size(it)).collect()).await?;
        sources.iter_mut().zip(sizes).for_each(|(source, size)| source.seen = size);
        let (mut round, mut setback) = (Round::CaughtUp, None);
        for source in sources.iter_mut().filter(|it| it.stored < it.seen) {
            match self.send(job, source).await {
                Ok(stored) => {
                    // With no progress, what remains is not a whole line.
                    if stored != source.stored && stored < source.seen {
                        round = Round::Behind;
                    }
                    source.stored = stored;
                }
                Err(error) => setback = Some(error),
            }
        }
        setback.map_or(Ok(round), Err)
    }

    /// Sends the next piece, and says how much is stored then.
    async fn send(&self, job: &JobKey, source: &Source) -> Result<u64, Setback> {
        self.status.clone().wait_for(|status| status.link != Link::Away).await.ok();
        let _turn = self.turns.acquire().await;
        let (path, offset) = (source.path.clone(), source.stored);
        let data = blocking(move || read(path, offset)).await?;
        match source.content {
            Content::Log(stream) => {
                let job = Some(job.clone());
                let request = AppendOutputRequest { job, stream: stream.into(), offset, data };
                let size = self.scheduler.clone().append_output(request).await?.into_inner().size;
                if size == offset { Err(Setback::Ignored) } else { Ok(size) }
            }
            Content::Frames { backfill } => {
                let old = usize::try_from(backfill.saturating_sub(offset)).unwrap_or(usize::MAX);
                let batch = blocking(move || Ok(Batch::first(&data, old, PIECE))).await?;
                let stored = offset + batch.length as u64;
                self.record(job, batch).await?;
                Ok(stored)
            }
        }
    }

    async fn record(&self, job: &JobKey, batch: Batch) -> Result<(), tonic::Status> {
        let Batch { frames, backfill, skipped, .. } = batch;
        if skipped > 0 {
            debug!(%job, skipped, "skipped lines that are not subagent frames");
        }
        if frames.is_empty() {
            return Ok(());
        }
        let request = RecordSubagentFramesRequest { job: Some(job.clone()), frames, backfill };
        match self.scheduler.clone().record_subagent_frames(request).await {
            Err(status) if status.code() == Code::InvalidArgument => {
                warn!(%job, reason = status.message(), "skipped subagent frames that were refused");
                Ok(())
            }
            recorded => recorded.map(drop),
        }
    }
}

/// What a round left to do.
enum Round {
    CaughtUp,
    Behind,
}

impl Source {
    fn all(dir: &TaskDir, backfill: u64) -> [Self; 5] {
        let log = |stream| Self {
            content: Content::Log(stream),
            path: dir.log(stream),
            stored: 0,
            seen: 0,
        };
        let frames =
            Self { content: Content::Frames { backfill }, path: dir.frames(), stored: 0, seen: 0 };
        let [diff, fix_diff] = [LogStream::Diff, LogStream::FixDiff].map(log);
        [log(LogStream::Prompt), log(LogStream::Output), diff, fix_diff, frames]
    }
}

fn read(path: PathBuf, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut data = Vec::new();
    file.take(PIECE as u64).read_to_end(&mut data)?;
    Ok(data)
}
