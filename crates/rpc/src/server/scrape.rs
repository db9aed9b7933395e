//! `GET /metrics`.

use std::future::ready;

use http::header::CONTENT_TYPE;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::connection::serve_strangers;
use crate::telemetry::metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn serve(listener: TcpListener) {
    serve_strangers(listener, |tcp| async {
        let service = service_fn(|request| ready(answer(&request)));
        if let Err(error) = http1::Builder::new().serve_connection(TokioIo::new(tcp), service).await
        {
            tracing::debug!("a scrape broke: {error}");
        }
    })
    .await;
}

fn answer(request: &Request<Incoming>) -> http::Result<Response<String>> {
    if request.method() == Method::GET && request.uri().path() == "/metrics" {
        return Response::builder().header(CONTENT_TYPE, OPEN_METRICS).body(metrics::render());
    }
    Response::builder().status(StatusCode::NOT_FOUND).body("only GET /metrics is here\n".into())
}
