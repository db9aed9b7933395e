//! Answering a scheduler's questions about a run's changes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use retake_home::environment::SANDBOX_TERMS;
use retake_proto::v1::{DiffAnswer, DiffQuery};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::blocking;
use super::directory::Directory;

/// So that readers cannot starve the jobs.
const AT_ONCE: usize = 4;
/// The first answer may have to fetch the repository. It goes on after its caller has given up.
const LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Diffs {
    directory: Arc<Directory>,
    turns: Semaphore,
}

impl Diffs {
    pub fn new(directory: Arc<Directory>) -> Self {
        Self { directory, turns: Semaphore::new(AT_ONCE) }
    }

    pub async fn read(&self, query: DiffQuery) -> io::Result<DiffAnswer> {
        let answer = timeout(LIMIT, self.ask(query)).await;
        answer.map_err(|_| io::Error::other("git took too long"))?
    }

    async fn ask(&self, query: DiffQuery) -> io::Result<DiffAnswer> {
        let _turn = self.turns.acquire().await;
        let (directory, request) = (self.directory.clone(), query.encode_to_vec());
        let command = blocking(move || directory.home.diff_reader(&directory.program()?, &query));
        let mut command = Command::from(command.await?);
        let mut reader = Group(command.env(SANDBOX_TERMS, &self.directory.sandbox_terms).spawn()?);
        let mut answer = Vec::new();
        if let Some((mut input, mut output)) = reader.0.stdin.take().zip(reader.0.stdout.take()) {
            input.write_all(&request).await?;
            drop(input);
            output.read_to_end(&mut answer).await?;
        }
        match reader.0.wait().await? {
            status if status.success() => Ok(DiffAnswer::decode(&*answer)?),
            status => Err(io::Error::other(format!("its reader ended with {status}"))),
        }
    }
}

/// The leader of a process group, which is ended with its git if nobody waits for it any more.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // It has an id only until it has been waited for, so this is never another's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // Git removes its lock files on SIGTERM.
            kill_process_group(leader, Signal::TERM).ok();
        }
    }
}
