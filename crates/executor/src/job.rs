//! One job's life on this executor, which goes on whatever becomes of the stream.

use std::sync::Arc;

use fail::fail_point;
use retake_proto::v1::JobKey;
use retake_supervisor::TaskDir;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use crate::blocking;
use crate::directory::Directory;
use crate::disk::Disk;
use crate::output::Shipper;
use crate::status::Status;
use crate::supervisor::{End, RETRY, Supervisor, Unstartable};

/// What all jobs share.
#[derive(Clone)]
pub(crate) struct Context {
    pub directory: Arc<Directory>,
    pub disk: Disk,
    pub shipper: Shipper,
    pub status: watch::Sender<Status>,
}

/// Where a job's life here begins.
pub(crate) enum Origin {
    /// It is being started. The span lasts as long as the job is followed.
    Assigned(JoinHandle<Result<Supervisor, Box<Unstartable>>>, tracing::Span),
    /// It was found running, with this many bytes of frames.
    Running(TaskDir, u64),
    /// It was found to have ended.
    Ended(TaskDir),
}

impl Origin {
    pub fn is_running(&self) -> bool {
        !matches!(self, Self::Ended(_))
    }
}

/// What a job says of itself.
pub(crate) enum Event {
    Ended(JobKey, End),
    /// Nothing is left to do for it.
    Over(JobKey),
}

/// What a job is told.
#[derive(Clone)]
pub(crate) struct Signals {
    pub stop: CancellationToken,
    pub acknowledged: CancellationToken,
}

pub(crate) struct Life {
    pub key: JobKey,
    pub context: Context,
    pub signals: Signals,
    pub events: mpsc::UnboundedSender<Event>,
}

impl Life {
    pub async fn live(self, origin: Origin) {
        match origin {
            Origin::Assigned(start, _span) => match start.await {
                Ok(Ok(supervisor)) => self.follow(supervisor, 0).await,
                Ok(Err(unstartable)) => self.give_up(*unstartable).await,
                Err(error) => self.give_up(Unstartable::new(&self.key, &error.into())).await,
            },
            Origin::Running(dir, frames) => self.follow(Supervisor::adopt(dir), frames).await,
            Origin::Ended(dir) => self.wind_up(dir).await,
        }
        self.events.send(Event::Over(self.key)).ok();
        self.context.status.send_modify(|status| status.held -= 1);
    }

    async fn follow(&self, supervisor: Supervisor, backfill: u64) {
        let (dir, ended) = (supervisor.dir.clone(), CancellationToken::new());
        let report = async {
            let end = supervisor.end(&self.signals.stop).await;
            let readable = matches!(end, End::Result(_));
            self.report(end);
            if !readable {
                return Err(());
            }
            ended.cancel();
            self.await_acknowledgement(&dir).await;
            Ok(())
        };
        let ship = async {
            self.context.shipper.ship(&dir, backfill, &ended).await;
            Ok(())
        };
        if tokio::try_join!(report, ship).is_ok() {
            remove(dir).await;
        }
    }

    async fn give_up(&self, Unstartable { result, dir }: Unstartable) {
        // If the disk is the cause, the slots are withdrawn before the job is assigned again.
        self.context.disk.probe().await;
        self.report(End::Result(Box::new(result)));
        match dir {
            Some(dir) => self.wind_up(dir).await,
            None => self.signals.acknowledged.cancelled().await,
        }
    }

    async fn wind_up(&self, dir: TaskDir) {
        let ended = CancellationToken::new();
        ended.cancel();
        let ship = self.context.shipper.ship(&dir, u64::MAX, &ended);
        tokio::join!(self.await_acknowledgement(&dir), ship);
        remove(dir).await;
    }

    fn report(&self, end: End) {
        self.events.send(Event::Ended(self.key.clone(), end)).ok();
        self.context.status.send_modify(|status| status.running -= 1);
    }

    async fn await_acknowledgement(&self, dir: &TaskDir) {
        self.signals.acknowledged.cancelled().await;
        fail_point!("executor.before-acknowledge");
        let dir = dir.clone();
        if let Err(error) = blocking(move || dir.acknowledge()).await {
            debug!(job = %self.key, %error, "a restart would send the result again");
        }
        fail_point!("executor.after-acknowledge");
    }
}

async fn remove(dir: TaskDir) {
    fail_point!("executor.before-remove");
    let attempt = || {
        let dir = dir.clone();
        blocking(move || dir.remove())
    };
    if let Err(error) = attempt().await {
        warn!(job = %dir.key(), %error, "cannot remove a task directory; trying until it can be");
        while attempt().await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
    }
    fail_point!("executor.after-remove");
}
