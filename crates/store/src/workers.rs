//! The threads that own a store's connections: one writer and a few readers.
//!
//! The writer takes all that is waiting as one group. So a lone write waits for nothing, and
//! groups grow with the load. A call holds room in its lane until it is answered, which bounds the
//! queues, and bounds how much log data a commit can find ahead of it.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::commit::Commits;
use crate::connection::Connection;
use crate::database::{Database, open_connection};
use crate::error::{Error, Result};
use crate::group::{Write, write_together};
use crate::location::Location;
use crate::page::MIB;
use crate::shrink::Shrinker;

const READERS: usize = 4;
/// What even the smallest call takes of its lane.
const MIN_CALL_BYTES: usize = 32 * 1024;
/// How long a call waits for room in its lane.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(30);

/// The lane that a write waits in.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    /// A run's progress depends on it.
    Urgent,
    /// Agents' output, of which there can be any amount.
    Bulk,
}

type Read = Box<dyn FnOnce(&mut Database) + Send>;

/// The threads end once this is dropped and they have finished what was queued.
pub(crate) struct Workers {
    writes: Sender<Box<dyn Write>>,
    reads: Sender<Read>,
    urgent_lane: Lane,
    bulk_lane: Lane,
    read_lane: Lane,
}

impl Workers {
    pub(crate) async fn start(location: Location) -> Result<Self> {
        let (writes, write_queue) = channel();
        let (opened, opening) = oneshot::channel();
        let writer_location = location.clone();
        spawn("store-writer", move || match open_connection(writer_location) {
            Ok(db) => {
                let _ = opened.send(Ok(()));
                serve_writes(db, &write_queue);
            }
            Err(error) => drop(opened.send(Err(error))),
        })?;
        opening.await.map_err(stopped)??;

        let (reads, read_queue) = channel();
        let read_queue = Arc::new(Mutex::new(read_queue));
        for _ in 0..READERS {
            let (database, queue) = (Database::lazy(location.clone()), Arc::clone(&read_queue));
            spawn("store-reader", move || serve_reads(database, &queue))?;
        }
        Ok(Self {
            writes,
            reads,
            urgent_lane: Lane::new(16 * MIB),
            bulk_lane: Lane::new(2 * MIB),
            read_lane: Lane::new(32 * MIB),
        })
    }

    /// Once a write is queued, it is made even if the caller goes away.
    pub(crate) async fn write<R: Message + 'static, T: Send + 'static>(
        &self,
        priority: Priority,
        request: R,
        call: impl for<'a> Fn(&mut Connection, &mut Commits<'a>, &'a R) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lane = match priority {
            Priority::Urgent => &self.urgent_lane,
            Priority::Bulk => &self.bulk_lane,
        };
        let _room = lane.admit(request.encoded_len()).await?;
        let (reply, answer) = oneshot::channel();
        let queued = Queued { request, call, answer: None, reply, _room };
        self.writes.send(Box::new(queued)).map_err(stopped)?;
        answer.await.map_err(stopped)?
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let room = self.read_lane.admit(0).await?;
        let (reply, answer) = oneshot::channel();
        let read = move |database: &mut Database| {
            if !reply.is_closed() {
                let _ = reply.send(call(database).inspect_err(log));
            }
            drop(room);
        };
        self.reads.send(Box::new(read)).map_err(stopped)?;
        answer.await.map_err(stopped)?
    }
}

fn serve_writes(mut db: Connection, queue: &Receiver<Box<dyn Write>>) {
    let mut shrinker = Shrinker::new();
    while let Ok(first) = queue.recv() {
        write_together(&mut db, std::iter::once(first).chain(queue.try_iter()).collect());
        // A write waits for one step at most.
        while shrinker.step(&mut db) {
            let waiting: Vec<_> = queue.try_iter().collect();
            if !waiting.is_empty() {
                write_together(&mut db, waiting);
            }
        }
    }
}

fn serve_reads(mut database: Database, queue: &Mutex<Receiver<Read>>) {
    let next = || queue.lock().ok()?.recv().ok();
    while let Some(read) = next() {
        read(&mut database);
    }
}

struct Queued<R, F, T> {
    request: R,
    call: F,
    answer: Option<T>,
    reply: oneshot::Sender<Result<T>>,
    _room: OwnedSemaphorePermit,
}

impl<R: Send, F, T: Send> Write for Queued<R, F, T>
where
    F: for<'a> Fn(&mut Connection, &mut Commits<'a>, &'a R) -> Result<T> + Send,
{
    fn apply<'a>(&'a mut self, db: &mut Connection, commits: &mut Commits<'a>) -> Result<()> {
        self.answer = Some((self.call)(db, commits, &self.request)?);
        Ok(())
    }

    fn finish(self: Box<Self>, outcome: Result<()>) {
        let Self { answer, reply, .. } = *self;
        let answer = outcome.and_then(|()| answer.ok_or_else(|| stopped(())));
        let _ = reply.send(answer.inspect_err(log));
    }
}

/// Room for so many bytes of calls, given out in the order in which they came.
struct Lane {
    room: Arc<Semaphore>,
    bytes: usize,
}

impl Lane {
    fn new(bytes: usize) -> Self {
        Self { room: Arc::new(Semaphore::new(bytes)), bytes }
    }

    async fn admit(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let bytes = bytes.clamp(MIN_CALL_BYTES, self.bytes) as u32;
        let admission = Arc::clone(&self.room).acquire_many_owned(bytes);
        match tokio::time::timeout(ADMISSION_TIMEOUT, admission).await {
            Ok(room) => room.map_err(stopped),
            Err(_) => Err(Error::Unavailable("the database is not keeping up; try again".into())),
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    match std::thread::Builder::new().name(name.into()).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Unavailable(format!("the store cannot start a thread: {error}"))),
    }
}

fn stopped<E>(_: E) -> Error {
    Error::Internal("a thread of the store has stopped; restart the store".into())
}

/// Callers report an outage, and retry. Logging it for each call would fill the log.
fn log(error: &Error) {
    match error {
        Error::Internal(_) | Error::Incompatible(_) => tracing::error!(%error, "a call failed"),
        _ => tracing::debug!(%error, "a call failed"),
    }
}
