//! The other end of the protocol, which hands each call to the test.

use std::collections::HashMap;
use std::sync::Arc;

use retake_proto::v1::recovery_service_server::{RecoveryService, RecoveryServiceServer};
use retake_proto::v1::work_service_server::{WorkService, WorkServiceServer};
use retake_proto::v1::*;
use retake_rpc::{Channel, Server};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

type Reply<T> = Result<Response<T>, Status>;

/// What the executor has sent apart from its stream, and how it is answered.
#[derive(Default)]
pub struct Record {
    pub registers: Vec<RegisterRequest>,
    pub evidence: Vec<Evidence>,
    pub logs: HashMap<(u32, LogStream), Vec<u8>>,
    pub frames: Vec<(String, bool)>,
    pub refuse_register: Option<Status>,
    pub refuse_output: Option<Status>,
}

pub struct Peer {
    pub channel: Channel,
    pub record: watch::Sender<Record>,
    streams: mpsc::UnboundedReceiver<Work>,
}

/// One Work stream. Dropping it breaks it.
pub struct Work {
    pub hello: Hello,
    requests: Streaming<WorkRequest>,
    responses: mpsc::UnboundedSender<Result<WorkResponse, Status>>,
}

struct Services {
    record: watch::Sender<Record>,
    streams: mpsc::UnboundedSender<Work>,
}

impl Peer {
    pub async fn new() -> Self {
        let (record, (opened, streams)) = (watch::Sender::default(), mpsc::unbounded_channel());
        let services = Arc::new(Services { record: record.clone(), streams: opened });
        let mut server = Server::default();
        server.add(WorkServiceServer::from_arc(Arc::clone(&services))).await;
        server.add(RecoveryServiceServer::from_arc(services)).await;
        Self { channel: server.channel(), record, streams }
    }

    pub async fn accept(&mut self) -> Work {
        crate::soon(self.streams.recv()).await.unwrap()
    }

    pub async fn until(&self, condition: impl FnMut(&Record) -> bool) {
        crate::soon(self.record.subscribe().wait_for(condition)).await.unwrap();
    }
}

impl Work {
    pub fn send(&self, message: work_response::Message) {
        self.responses.send(Ok(WorkResponse { message: Some(message) })).unwrap();
    }

    /// Answers heartbeats until a result comes.
    pub async fn result(&mut self) -> JobResult {
        self.first(|message| match message {
            work_request::Message::Result(result) => Some(result),
            _ => None,
        })
        .await
    }

    /// Answers heartbeats up to one that meets `condition`.
    pub async fn heartbeat(&mut self, condition: impl Fn(&Heartbeat) -> bool) {
        self.first(|message| match message {
            work_request::Message::Heartbeat(beat) => condition(&beat).then_some(()),
            other => panic!("expected a heartbeat: {other:?}"),
        })
        .await
    }

    async fn first<T>(&mut self, wanted: impl Fn(work_request::Message) -> Option<T>) -> T {
        crate::soon(async {
            loop {
                let message = self.requests.message().await.unwrap().unwrap().message.unwrap();
                if let work_request::Message::Heartbeat(heartbeat) = &message {
                    let heard_slots = Some(heartbeat.slots);
                    let directions = Directions { heard_slots, ..Directions::default() };
                    self.send(work_response::Message::Directions(directions));
                }
                if let Some(found) = wanted(message) {
                    return found;
                }
            }
        })
        .await
    }
}

#[tonic::async_trait]
impl RecoveryService for Services {
    async fn register(&self, request: Request<RegisterRequest>) -> Reply<RegisterResponse> {
        self.record.send_modify(|record| record.registers.push(request.into_inner()));
        let record = self.record.borrow();
        record.refuse_register.clone().map_or(Ok(()), Err)?;
        Ok(Response::new(RegisterResponse {
            lease: None,
            connection: record.registers.len() as u64,
            store_id: "store".into(),
        }))
    }

    async fn reconcile(&self, request: Request<ReconcileRequest>) -> Reply<ReconcileResponse> {
        let mut evidence = request.into_inner().evidence;
        evidence.sort_by_key(|it| it.job.as_ref().unwrap().job_id);
        self.record.send_modify(|record| record.evidence = evidence);
        Ok(Response::new(ReconcileResponse::default()))
    }
}

#[tonic::async_trait]
impl WorkService for Services {
    type WorkStream = UnboundedReceiverStream<Result<WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<WorkRequest>>) -> Reply<Self::WorkStream> {
        let mut requests = request.into_inner();
        let Some(work_request::Message::Hello(hello)) = requests.message().await?.unwrap().message
        else {
            panic!("a stream starts with a Hello");
        };
        let (responses, outgoing) = mpsc::unbounded_channel();
        self.streams.send(Work { hello, requests, responses }).ok();
        Ok(Response::new(outgoing.into()))
    }

    async fn append_output(
        &self,
        request: Request<AppendOutputRequest>,
    ) -> Reply<AppendOutputResponse> {
        self.record.borrow().refuse_output.clone().map_or(Ok(()), Err)?;
        let (request, mut size) = (request.into_inner(), 0);
        self.record.send_modify(|record| {
            let key = (request.job.as_ref().unwrap().job_id, request.stream());
            let log = record.logs.entry(key).or_default();
            if let Some(known) = log.len().checked_sub(request.offset as usize) {
                log.extend(request.data.iter().skip(known));
            }
            size = log.len() as u64;
        });
        Ok(Response::new(AppendOutputResponse { size }))
    }

    async fn record_subagent_frames(
        &self,
        request: Request<RecordSubagentFramesRequest>,
    ) -> Reply<RecordSubagentFramesResponse> {
        let RecordSubagentFramesRequest { frames, backfill, .. } = request.into_inner();
        let frames = frames.into_iter().map(|frame| (frame.tool_call_id, backfill));
        self.record.send_modify(|record| record.frames.extend(frames));
        Ok(Response::new(RecordSubagentFramesResponse {}))
    }
}
