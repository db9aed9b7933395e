//! OpenTelemetry traces. Without a collector every span is disabled where it is made.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::Code;
use tower::BoxError;
use tracing::Span;
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Layer, Registry};

use crate::ClientTls;
use crate::access::{Audience, Call};
use crate::dial::Dialer;

/// The `tracing` target of the spans that are exported. Nothing else is, so no log line or library
/// can put text into a trace.
pub const TARGET: &str = "retake_trace";

pub(super) const EXPORT_TIMEOUT: Duration = Duration::from_secs(3);
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACEPARENT: &str = "traceparent";
const HEADERS: [&str; 2] = [TRACEPARENT, "tracestate"];

static EXPORTING: AtomicBool = AtomicBool::new(false);

type Carrier = HashMap<String, String>;

pub(super) fn provider(service: &str) -> Result<Option<SdkTracerProvider>, BoxError> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(endpoint) = variable(ENDPOINT) else { return Ok(None) };
    let address = endpoint.parse().map_err(|error| format!("{ENDPOINT}: {error}"))?;
    let tls = ClientTls::load(variable("OTEL_EXPORTER_OTLP_CERTIFICATE").map(Into::into), None)?;
    let exporter = SpanExporter::builder()
        .with_tonic()
        .with_channel(Dialer::new(&address, tls).channel())
        .build()?;
    let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.to_owned());
    let resource = Resource::builder().with_service_name(name).build();
    EXPORTING.store(true, Ordering::Relaxed);
    Ok(Some(
        SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build(),
    ))
}

pub(super) fn layer(provider: &SdkTracerProvider) -> Box<dyn Layer<Registry> + Send + Sync> {
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("retake"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target(TARGET, LevelFilter::INFO))
        .boxed()
}

/// The current span as a W3C `traceparent`, for a message to carry. Empty if there is none.
pub fn traceparent() -> String {
    current().remove(TRACEPARENT).unwrap_or_default()
}

/// Makes a new span the child of a `traceparent`.
pub fn continue_from(span: &Span, traceparent: &str) {
    if !span.is_disabled() {
        set_parent(span, &Carrier::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]));
    }
}

pub(crate) fn inject(headers: &mut HeaderMap) {
    let carrier = current();
    for name in HEADERS {
        let value = carrier.get(name).filter(|value| !value.is_empty());
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            headers.insert(name, value);
        }
    }
}

/// Only the public API begins a trace. Other calls join one, so that polls make none.
pub(super) fn of_call(call: Option<Call>, headers: &HeaderMap) -> Span {
    let is_traced = |call: &Call| {
        matches!(call.audience, Audience::Viewers | Audience::Operators)
            || headers.contains_key(TRACEPARENT)
    };
    let Some(call) = call.filter(|_| EXPORTING.load(Ordering::Relaxed)).filter(is_traced) else {
        return Span::none();
    };
    let span = tracing::info_span!(
        target: TARGET,
        parent: None,
        "call",
        otel.name = call.name,
        otel.kind = "server",
        otel.status_code = Empty,
        rpc.system = "grpc",
        rpc.grpc.status_code = Empty,
    );
    let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    set_parent(&span, &HEADERS.into_iter().filter_map(header).collect());
    span
}

pub(super) fn end_call(span: &Span, code: Code) {
    span.record("rpc.grpc.status_code", code as i64);
    // The others are the caller's doing.
    if matches!(code, Code::Unknown | Code::Internal | Code::Unavailable | Code::DataLoss) {
        span.record("otel.status_code", "error");
    }
}

fn current() -> Carrier {
    let mut carrier = Carrier::new();
    if EXPORTING.load(Ordering::Relaxed) {
        TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    }
    carrier
}

fn set_parent(span: &Span, carrier: &Carrier) {
    let parent = TraceContextPropagator::new().extract_with_context(&Default::default(), carrier);
    // It fails only for a span that is disabled or has begun.
    let _ = span.set_parent(parent);
}
