//! The public API, for threads that block.

use std::time::Duration;

use retake_proto::v1::{GetRunRequest, ListRunsRequest, Run};
use retake_rpc::RunClient;
use tokio::runtime::Handle;
use tonic::{Code, Response, Status};

use crate::error::Result;

const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Api {
    pub client: RunClient,
    pub runtime: Handle,
}

impl Api {
    pub fn call<Request, Reply>(
        &self,
        request: Request,
        method: impl AsyncFn(&mut RunClient, Request) -> Result<Response<Reply>, Status>,
    ) -> Result<Reply, Status> {
        let mut client = self.client.clone();
        let call = async { tokio::time::timeout(TIME_LIMIT, method(&mut client, request)).await };
        let reply =
            self.runtime.block_on(call).map_err(|_| Status::unavailable("it does not answer"))?;
        reply.map(Response::into_inner)
    }

    /// A run of this namespace with all its tasks, unless there is none.
    pub fn run(&self, namespace: &str, id: &str) -> Result<Option<Run>> {
        let mut request = GetRunRequest { run_id: id.into(), ..GetRunRequest::default() };
        let mut whole: Option<Run> = None;
        loop {
            let page = match self.call(request.clone(), RunClient::get_run) {
                Err(status) if status.code() == Code::NotFound => return Ok(None),
                page => page?,
            };
            let run = page.run.unwrap_or_default();
            match &mut whole {
                Some(whole) => whole.tasks.extend(run.tasks),
                None => whole = Some(run),
            }
            if page.next_page_token.is_empty() {
                return Ok(whole.filter(|run| run.id == id && run.namespace == namespace));
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Every run that matches, without its tasks.
    pub fn runs(&self, mut filter: ListRunsRequest) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        loop {
            let page = self.call(filter.clone(), RunClient::list_runs)?;
            runs.extend(page.runs);
            if page.next_page_token.is_empty() {
                return Ok(runs);
            }
            filter.page_token = page.next_page_token;
        }
    }
}
