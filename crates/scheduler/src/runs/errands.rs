//! What a run needs of a scheduler beside jobs: its notices sent, and word of the run that it is queued
//! after. Such a run is in the store's backlog, so every replica comes back to it at each poll.

use std::sync::Arc;

use fail::fail_point;
use futures::future::join_all;
use retake_core::RunId;
use retake_core::decide::Errand;
use retake_core::run::{Run, RunState};
use tonic::{Code, Status};

use super::{Cell, Message, Runs};

impl Runs {
    /// Whatever fails is left to a later poll.
    pub(super) fn start_errands(self: &Arc<Self>, cell: &Cell, run: &Arc<Run>) {
        if !run.has_errands() {
            return;
        }
        let Ok(turn) = cell.on_errands.clone().try_lock_owned() else { return };
        let (runs, run) = (self.clone(), run.clone());
        tokio::spawn(async move {
            let _turn = turn;
            let targets = 0..run.plan().notify.len();
            join_all(targets.map(|target| runs.send_notices(&run, target))).await;
            let _ = runs.look_at_predecessor(&run).await;
        });
    }

    async fn report(self: &Arc<Self>, id: &RunId, errand: Errand) -> Result<Arc<Run>, Status> {
        self.post(id, Message::Errand(errand)).await
    }

    /// Sends a target's notices in order, until one is not due or does not arrive.
    async fn send_notices(self: &Arc<Self>, run: &Run, target: usize) -> Result<(), Status> {
        let Some(courier) = &self.courier else { return Ok(()) };
        let own = run.pending_notices().filter(|pending| pending.notice.target == target);
        for pending in own.take_while(|pending| pending.due <= (self.clock)()) {
            self.report(run.id(), Errand::Sending(pending.number)).await?;
            let sent = courier.send(run, pending).await.map_err(|error| error.to_string());
            fail_point!("scheduler.after-notice");
            self.report(run.id(), Errand::Sent(pending.number, sent.clone())).await?;
            if let Err(error) = sent {
                tracing::warn!(run = %run.id(), notice = pending.number, "not sent: {error}");
                break;
            }
        }
        Ok(())
    }

    async fn look_at_predecessor(self: &Arc<Self>, run: &Run) -> Result<(), Status> {
        let Some(id) = run.awaited_run().filter(|_| !run.state.has_ended()) else { return Ok(()) };
        let other = match self.read(id).await {
            Err(status) if status.code() == Code::NotFound => None,
            other => Some(other?),
        };
        let errand = match other.map(|other| (other.state, other.head.clone())) {
            Some((RunState::Running | RunState::Waiting, _)) => return Ok(()),
            Some((RunState::Completed, Some(head))) => Errand::PredecessorCompleted(head),
            Some((RunState::Failed, _)) => {
                Errand::PredecessorLost("has failed. Retry that one, and then this.")
            }
            Some((RunState::Cancelled, _)) => {
                Errand::PredecessorLost("was cancelled. Retry that one, and then this.")
            }
            _ => Errand::PredecessorLost("was deleted."),
        };
        self.report(run.id(), errand).await.map(drop)
    }
}
