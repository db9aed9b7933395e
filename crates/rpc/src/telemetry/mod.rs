//! What a server tells of itself: logs, metrics and traces.

mod json;
pub mod metrics;
pub mod traces;

use std::io::IsTerminal;
use std::time::Instant;

use http::{HeaderMap, Response};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::Code;
use tonic::body::Body;
use tower::BoxError;
use tracing::{Instrument, Span};
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::access::Call;

/// How a log's lines are written.
#[derive(Clone, Copy, Debug)]
pub enum LogFormat {
    /// For people.
    Text,
    /// One flat object to a line.
    Json,
}

/// A process's log and traces.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs to standard error, filtered by `RETAKE_LOG`, and exports traces under the name `service`
    /// if `OTEL_EXPORTER_OTLP_ENDPOINT` is set. It needs a runtime.
    pub fn start(format: LogFormat, service: &str) -> Result<Self, BoxError> {
        let wanted = EnvFilter::try_from_env("RETAKE_LOG").unwrap_or_else(|_| "info".into());
        let wanted = wanted.and(filter_fn(|it| it.target() != traces::TARGET));
        // On a full disk, the complaint about a lost line would panic.
        let log = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .log_internal_errors(false);
        let log = match format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => log.event_format(json::Json).boxed(),
        };
        let provider = traces::provider(service)?;
        let mut layers = vec![log.with_filter(wanted).boxed()];
        layers.extend(provider.as_ref().map(traces::layer));
        tracing_subscriber::registry().with(layers).try_init()?;
        Ok(Self(provider))
    }

    /// Exports the spans that are left, without waiting long for a collector that is away.
    pub async fn finish(self) {
        if let Some(provider) = self.0 {
            let flush = move || provider.shutdown_with_timeout(traces::EXPORT_TIMEOUT);
            drop(tokio::task::spawn_blocking(flush).await);
        }
    }
}

/// A call that has arrived, and is counted, timed and traced until its answer begins.
pub(crate) struct Observed {
    method: &'static str,
    start: Instant,
    span: Span,
}

impl Observed {
    pub(crate) fn begin(call: Option<Call>, headers: &HeaderMap) -> Self {
        let method = call.map_or("unknown", |call| call.name);
        Self { method, start: Instant::now(), span: traces::of_call(call, headers) }
    }

    pub(crate) async fn until(
        self,
        answer: impl Future<Output = Response<Body>>,
    ) -> Response<Body> {
        let response = answer.instrument(self.span.clone()).await;
        // A refusal is in the headers. Anything else has begun well.
        let status = response.headers().get(tonic::Status::GRPC_STATUS);
        let code = status.map_or(Code::Ok, |status| Code::from_bytes(status.as_bytes()));
        metrics::count_call(self.method, code, self.start.elapsed());
        traces::end_call(&self.span, code);
        response
    }
}
