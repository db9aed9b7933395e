//! A supervisor as its executor sees it: starting it, stopping it, and learning how it ended.

use std::convert::Infallible;
use std::io;
use std::process::Child;
use std::thread;
use std::time::Duration;

use fail::fail_point;
use retake_home::{Created, SAVE_LIMIT, State, TaskDir};
use retake_proto::v1::Job;
use rustix::process::{Pid, Signal};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use super::blocking;
use super::directory::Directory;
use crate::job::RETRY;
use crate::runner::{End, Unstartable};

/// How long a supervisor that was asked to stop has to save its work, or to give up and say so.
pub(crate) const STOP_LIMIT: Duration = SAVE_LIMIT.saturating_add(Duration::from_secs(20));
const WAITER_STACK: usize = 128 << 10;

/// Makes a job's task directory, and starts its supervisor unless that was done before. This blocks.
pub(super) fn start(
    directory: &Directory,
    job: &Job,
) -> Result<(TaskDir, Option<Child>), Unstartable<TaskDir>> {
    let refuse = |error| Unstartable::new(&job.key(), &error);
    let program = directory.program().map_err(refuse)?;
    fail_point!("executor.before-task-dir");
    let unstarted = match directory.home.create(job).map_err(refuse)? {
        Created::New(unstarted) => unstarted,
        Created::Existing(dir) => return Ok((dir, None)),
    };
    fail_point!("executor.after-task-dir");
    let dir = unstarted.dir().clone();
    match unstarted.spawn(&program, &directory.sandbox_terms) {
        Ok(child) => {
            fail_point!("executor.after-spawn");
            Ok((dir, Some(child)))
        }
        Err(error) => {
            let result = refuse(error).result;
            // Without it, the next executor reports the job as lost, which is retried too.
            dir.finish(&result).ok();
            Err(Unstartable { result, held: Some(dir) })
        }
    }
}

/// Returns when it and all that it started are gone. It is stopped once `stop` is cancelled.
pub(super) async fn end(dir: &TaskDir, child: Option<Child>, stop: &CancellationToken) -> End {
    let pid = child.as_ref().map(Pid::from_child);
    tokio::select! {
        end = wait(dir, child) => end,
        never = enforce(dir, pid, stop) => match never {},
    }
}

/// How a task directory's supervisor ended, unless it lives. Ends what a dead one left running.
/// This blocks.
pub(super) fn examine(dir: &TaskDir) -> io::Result<Option<End>> {
    let cause = match dir.state()? {
        State::Alive => return Ok(None),
        State::Done(result) => return Ok(Some(End::Result(result))),
        State::Newer(_) => return Ok(Some(End::Newer)),
        State::Gone if dir.stop_requested() => "the job's supervisor was killed while it stopped",
        State::Gone => "the job's supervisor ended without a result",
        // The retry finds, beside the checkout, that the agent has finished.
        State::Damaged => "the job's result is damaged on the executor's disk",
    };
    warn!(job = %dir.key(), "{cause}");
    if let Err(error) = dir.end_leftovers() {
        error!(job = %dir.key(), %error, "cannot end all of the job's processes");
    }
    Ok(Some(End::Result(Box::new(dir.lost(cause)))))
}

async fn wait(dir: &TaskDir, mut child: Option<Child>) -> End {
    let mut complained = false;
    loop {
        let examined = dir.clone();
        let end = match exit(dir.clone(), child.take()).await {
            Ok(()) => blocking(move || examine(&examined)).await,
            Err(error) => Err(error),
        };
        match end {
            Ok(Some(end)) => return end,
            // A result that cannot be read now is not a lost one.
            Err(error) if !std::mem::replace(&mut complained, true) => {
                error!(job = %dir.key(), %error, "cannot tell how the job stands; trying again");
            }
            _ => {}
        }
        sleep(RETRY).await;
    }
}

/// Waits on a thread of its own, since a runtime does not shut down while its pool is blocked.
async fn exit(dir: TaskDir, child: Option<Child>) -> io::Result<()> {
    let (exited, exit) = oneshot::channel();
    thread::Builder::new().name("job-waiter".into()).stack_size(WAITER_STACK).spawn(move || {
        // This reaps it. Whether it is gone is for the lock to say.
        child.map(|mut child| child.wait());
        exited.send(dir.wait()).ok();
    })?;
    exit.await.map_err(io::Error::other)?
}

async fn enforce(dir: &TaskDir, child: Option<Pid>, stop: &CancellationToken) -> Infallible {
    stop.cancelled().await;
    let asked = dir.clone();
    // One that is suspended would not hear the request.
    let ask = move || asked.request_stop().and(asked.signal(child, Signal::CONT));
    if let Err(error) = blocking(ask).await {
        warn!(job = %dir.key(), %error, "cannot ask the job to stop");
    }
    loop {
        sleep(STOP_LIMIT).await;
        warn!(job = %dir.key(), "the job has not stopped in {STOP_LIMIT:?}: killing it");
        let killed = dir.clone();
        if let Err(error) = blocking(move || killed.signal(child, Signal::KILL)).await {
            error!(job = %dir.key(), %error, "cannot kill the job's supervisor");
        }
    }
}
