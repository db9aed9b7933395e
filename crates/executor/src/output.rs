//! Sends a job's logs and subagent frames to the scheduler.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retake_proto::v1::{AppendOutputRequest, JobKey, LogStream, RecordSubagentFramesRequest};
use retake_rpc::{Backoff, WorkClient, describe, is_transient};
use retake_supervisor::TaskDir;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tracing::{debug, warn};

use crate::blocking;
use crate::frames::Batch;
use crate::status::{Link, Status};

/// The most bytes in one call, and the most calls at once. A job makes one call at a time, and
/// jobs take turns.
const PIECE: usize = 256 << 10;
const CALLS: usize = 8;
/// How often files are looked at: the longer they have been quiet, the less often.
const SOONEST: Duration = Duration::from_millis(100);
const LATEST: Duration = Duration::from_secs(1);
const QUIET_PER_PAUSE: u32 = 20;

#[derive(Clone)]
pub(crate) struct Shipper {
    scheduler: WorkClient,
    status: watch::Receiver<Status>,
    turns: Arc<Semaphore>,
}

/// A file that only grows, and how much of it is stored.
struct Source {
    content: Content,
    path: PathBuf,
    stored: u64,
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
    pub fn new(scheduler: WorkClient, status: watch::Receiver<Status>) -> Self {
        Self { scheduler, status, turns: Arc::new(Semaphore::new(CALLS)) }
    }

    /// Returns when the job has `ended` and all that it wrote is stored, or when its run is gone.
    /// The first `backfill` bytes of its frames were written before this process saw them.
    pub async fn ship(&self, dir: &TaskDir, backfill: u64, ended: &CancellationToken) {
        let mut sources = Source::all(dir, backfill);
        let (mut active, mut backoff, mut complained) = (Instant::now(), Backoff::default(), false);
        loop {
            let complete = ended.is_cancelled();
            match self.round(dir.key(), &mut sources).await {
                Ok(Round::Behind) => (active, backoff) = (Instant::now(), Backoff::default()),
                Ok(_) if complete => return,
                Ok(round) => {
                    if round == Round::CaughtUp {
                        active = Instant::now();
                    }
                    let pause = (active.elapsed() / QUIET_PER_PAUSE).clamp(SOONEST, LATEST);
                    timeout(pause, ended.cancelled()).await.ok();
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
        let sizes: Vec<_> = blocking(move || paths.into_iter().map(size).collect()).await?;
        let (mut round, mut setback) = (Round::Quiet, None);
        for (source, size) in sources.iter_mut().zip(sizes).filter(|(it, size)| it.stored < *size) {
            match self.send(job, source).await {
                // What remains is not a whole line.
                Ok(stored) if stored == source.stored => {}
                Ok(stored) => {
                    source.stored = stored;
                    round = round.max(if stored < size { Round::Behind } else { Round::CaughtUp });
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Round {
    Quiet,
    CaughtUp,
    Behind,
}

impl Source {
    fn all(dir: &TaskDir, backfill: u64) -> [Self; 4] {
        let log = |stream| Self { content: Content::Log(stream), path: dir.log(stream), stored: 0 };
        let frames = Self { content: Content::Frames { backfill }, path: dir.frames(), stored: 0 };
        [log(LogStream::Prompt), log(LogStream::Output), log(LogStream::Diff), frames]
    }
}

/// Zero for a file that is gone, as those of a deleted run are.
fn size(path: PathBuf) -> io::Result<u64> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        metadata => Ok(metadata?.len()),
    }
}

fn read(path: PathBuf, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut data = Vec::new();
    file.take(PIECE as u64).read_to_end(&mut data)?;
    Ok(data)
}
