//! One job's life on this executor, which goes on whatever becomes of the stream.

use std::time::Duration;

use fail::fail_point;
use retake_proto::v1::JobKey;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use crate::runner::{End, Held, Unstartable};
use crate::status::Status;

/// The pause before a step that the system refused is tried again.
pub(crate) const RETRY: Duration = Duration::from_secs(1);

/// Where a job's life here begins.
pub(crate) enum Origin<H> {
    /// It is being started. The span lasts as long as the job is followed.
    Assigned(JoinHandle<Result<H, Unstartable<H>>>, tracing::Span),
    /// It was found running.
    Running(H),
    /// It was found to have ended.
    Ended(H),
}

impl<H> Origin<H> {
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
    pub status: watch::Sender<Status>,
    pub signals: Signals,
    pub events: mpsc::UnboundedSender<Event>,
}

impl Life {
    pub async fn live(self, origin: Origin<impl Held>) {
        match origin {
            Origin::Assigned(start, _span) => {
                let broke = |error| Err(Unstartable::new(&self.key, &std::io::Error::from(error)));
                match start.await.unwrap_or_else(broke) {
                    Ok(job) => self.follow(job).await,
                    Err(unstartable) => self.give_up(unstartable).await,
                }
            }
            Origin::Running(job) => self.follow(job).await,
            Origin::Ended(job) => self.wind_up(job).await,
        }
        self.events.send(Event::Over(self.key)).ok();
        self.status.send_modify(|status| status.held -= 1);
    }

    async fn follow(&self, job: impl Held) {
        let ended = CancellationToken::new();
        let report = async {
            let end = job.end(&self.signals.stop).await;
            let readable = matches!(end, End::Result(_));
            self.report(end);
            if !readable {
                return Err(());
            }
            ended.cancel();
            self.await_acknowledgement(&job).await;
            Ok(())
        };
        let ship = async {
            job.ship(&ended).await;
            Ok(())
        };
        if tokio::try_join!(report, ship).is_ok() {
            self.remove(job).await;
        }
    }

    async fn give_up(&self, Unstartable { result, held }: Unstartable<impl Held>) {
        self.report(End::Result(result));
        match held {
            Some(job) => self.wind_up(job).await,
            None => self.signals.acknowledged.cancelled().await,
        }
    }

    async fn wind_up(&self, job: impl Held) {
        let ended = CancellationToken::new();
        ended.cancel();
        tokio::join!(self.await_acknowledgement(&job), job.ship(&ended));
        self.remove(job).await;
    }

    fn report(&self, end: End) {
        self.events.send(Event::Ended(self.key.clone(), end)).ok();
        self.status.send_modify(|status| status.running -= 1);
    }

    async fn await_acknowledgement(&self, job: &impl Held) {
        self.signals.acknowledged.cancelled().await;
        fail_point!("executor.before-acknowledge");
        if let Err(error) = job.acknowledge().await {
            debug!(job = %self.key, %error, "a restart would send the result again");
        }
        fail_point!("executor.after-acknowledge");
    }

    async fn remove(&self, job: impl Held) {
        fail_point!("executor.before-remove");
        if let Err(error) = job.remove().await {
            warn!(job = %self.key, %error, "cannot remove a task directory; trying until it can be");
            while job.remove().await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        }
        fail_point!("executor.after-remove");
    }
}
