//! Whether a server can do its work.

use std::time::Duration;

use anyhow::Result;
use retake_executor::Handle;
use retake_proto::v1::GetAnswerRequest;
use retake_rpc::telemetry::metrics::gauge;
use retake_rpc::{Server, StoreClient};
use retake_store::Store;
use tokio::time::{sleep, timeout};

use super::TICK;

/// A store that takes longer is as good as away.
const PATIENCE: Duration = Duration::from_secs(5);

/// What the services of this process depend on.
pub(super) struct Needs {
    /// Its database.
    pub(super) store: Option<Store>,
    /// A store in another process.
    pub(super) remote_store: Option<StoreClient>,
    /// Its stream.
    pub(super) executor: Option<Handle>,
}

impl Needs {
    /// Keeps the server's health checks true, until the future is dropped.
    pub(super) async fn report(self, server: Server) -> Result<()> {
        let seen = server.clone();
        gauge("ready", "Whether the process is ready", move || {
            [(Vec::new(), seen.is_ready().into())].into()
        });
        loop {
            let ready = self.are_met().await;
            server.set_ready(ready).await;
            sleep(if ready { TICK } else { TICK / 5 }).await;
        }
    }

    async fn are_met(&self) -> bool {
        if let Some(store) = &self.store
            && !store.is_healthy().await
        {
            return false;
        }
        // Unlike a health check, a real read also proves that the store takes this process's token.
        if let Some(mut store) = self.remote_store.clone()
            && !matches!(
                timeout(PATIENCE, store.get_answer(GetAnswerRequest::default())).await,
                Ok(Ok(_))
            )
        {
            return false;
        }
        self.executor.as_ref().is_none_or(Handle::is_connected)
    }
}
