//! An OTLP collector on loopback, which keeps what it is sent.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::harness::block_on;

#[derive(Clone)]
pub struct Collector {
    pub endpoint: String,
    received: Arc<Mutex<Vec<ResourceSpans>>>,
}

impl Collector {
    pub fn start() -> Self {
        block_on(async {
            let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
            let endpoint = format!("http://{}", incoming.local_addr().unwrap());
            let collector = Self { endpoint, received: Arc::default() };
            let service = TraceServiceServer::new(collector.clone());
            tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
            collector
        })
    }

    /// Every field of everything.
    pub fn text(&self) -> String {
        format!("{:#?}", self.received.lock().unwrap())
    }

    /// Each span after its ancestors, as `service:name > …`. One that was not sent is its id.
    pub fn chains(&self) -> impl Iterator<Item = String> {
        let received = self.received.lock().unwrap();
        let spans: Vec<_> = (received.iter())
            .flat_map(|it| {
                it.scope_spans.iter().flat_map(|scope| &scope.spans).map(|span| (service(it), span))
            })
            .collect();
        spans
            .iter()
            .map(|(_, span)| chain(&spans, &span.trace_id, &span.span_id))
            .collect::<Vec<_>>()
            .into_iter()
    }
}

fn chain(spans: &[(&str, &Span)], trace: &[u8], id: &[u8]) -> String {
    match spans.iter().find(|(_, span)| span.trace_id == trace && span.span_id == id) {
        Some((service, span)) if span.parent_span_id.is_empty() => {
            format!("{service}:{}", span.name)
        }
        Some((service, span)) => {
            format!("{} > {service}:{}", chain(spans, trace, &span.parent_span_id), span.name)
        }
        None => id.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}

fn service(spans: &ResourceSpans) -> &str {
    let mut attributes = spans.resource.iter().flat_map(|resource| &resource.attributes);
    match attributes
        .find(|it| it.key == "service.name")
        .and_then(|it| it.value.as_ref()?.value.as_ref())
    {
        Some(Value::StringValue(name)) => name,
        other => panic!("the service's name is {other:?}"),
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.received.lock().unwrap().extend(request.into_inner().resource_spans);
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
