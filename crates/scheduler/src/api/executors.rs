//! Calls about executors, of which a caller sees those that serve its namespaces.

use retake_proto::v1::{
    DrainExecutorRequest, DrainExecutorResponse, Executor, ListExecutorsRequest,
    ListExecutorsResponse, MarkDrainingRequest, QueryExecutorsRequest,
};
use tonic::Status;

use super::Api;

const DEFAULT_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1_000;

impl Api {
    pub(super) async fn executors_page(
        &self,
        query: ListExecutorsRequest,
    ) -> Result<ListExecutorsResponse, Status> {
        if self.caller.scope().is_none() {
            return self.stored_page(query).await;
        }
        // Paged here, since the store's page tokens would name executors that are not to be seen.
        let mut page = self.visible().await?;
        let size = if query.page_size == 0 { DEFAULT_PAGE } else { query.page_size };
        let size = size.min(LARGEST_PAGE) as usize;
        page.executors.retain(|executor| executor.id > query.page_token);
        if page.executors.len() > size {
            page.executors.truncate(size);
            page.next_page_token.clone_from(&page.executors[size - 1].id);
        }
        for executor in &mut page.executors {
            executor.namespaces.retain(|namespace| self.caller.sees(namespace));
        }
        // A key begins with its namespace.
        page.pauses.retain(|pause| self.caller.sees(pause.key.split('/').next().unwrap_or("")));
        Ok(page)
    }

    pub(super) async fn drain(
        &self,
        DrainExecutorRequest { mut executor, undo }: DrainExecutorRequest,
    ) -> Result<DrainExecutorResponse, Status> {
        if self.caller.scope().is_some() {
            executor = self.drainable(&executor).await?;
        }
        let marked =
            self.runs.store().mark_draining(MarkDrainingRequest { executor, undo }).await?;
        let executor = marked.into_inner().executor.unwrap_or_default();
        // Another replica learns of it, and any of its end, at the executor's next heartbeat.
        if let Some(link) = self.runs.fleet.link(&executor.id.as_str().into()).filter(|_| !undo) {
            self.runs.fleet.set_slots(&link, 0);
        }
        Ok(DrainExecutorResponse { executor: Some(executor) })
    }

    /// The id of the executor that the caller means, unless others depend on it too.
    async fn drainable(&self, wanted: &str) -> Result<String, Status> {
        let mut named = self.visible().await?.executors;
        named.retain(|it| it.id == wanted || it.name == wanted);
        let heard = |it: &Executor| it.heartbeat_time.map(|time| (time.seconds, time.nanos));
        let Executor { id, namespaces, .. } =
            (named.into_iter()).max_by_key(|it| (it.id == wanted, heard(it))).ok_or_else(|| {
                Status::not_found(format!("no executor has the id or name {wanted:?}"))
            })?;
        let is_own = |own: &[String]| {
            !namespaces.is_empty() && namespaces.iter().all(|namespace| own.contains(namespace))
        };
        if !self.caller.confinement().is_none_or(is_own) {
            let refusal = "the executor also serves namespaces that this token does not have";
            return Err(Status::permission_denied(refusal));
        }
        Ok(id)
    }

    /// All that the caller may see, as one page.
    async fn visible(&self) -> Result<ListExecutorsResponse, Status> {
        let is_seen = |Executor { namespaces, .. }: &Executor| {
            namespaces.is_empty() || namespaces.iter().any(|it| self.caller.sees(it))
        };
        let (mut executors, mut page_token) = (Vec::new(), String::new());
        loop {
            let page = self
                .stored_page(ListExecutorsRequest { page_size: LARGEST_PAGE, page_token })
                .await?;
            executors.extend(page.executors.into_iter().filter(is_seen));
            if page.next_page_token.is_empty() {
                return Ok(ListExecutorsResponse { executors, ..page });
            }
            page_token = page.next_page_token;
        }
    }

    async fn stored_page(
        &self,
        query: ListExecutorsRequest,
    ) -> Result<ListExecutorsResponse, Status> {
        let request = QueryExecutorsRequest { query: Some(query) };
        Ok(self.runs.store().query_executors(request).await?.into_inner().page.unwrap_or_default())
    }
}
