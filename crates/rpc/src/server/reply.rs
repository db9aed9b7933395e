//! Replies that can be ended from outside.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use http::{HeaderMap, Response};
use http_body::Frame;
use hyper::body::Bytes;
use tonic::body::Body;
use tonic::{Code, Status};

/// The `answer`, which ends with the status from `end` if that comes while it has nothing to send.
/// So a stream ends between two messages, and other work is cut short only if it merely `waits`.
pub(super) async fn until(
    mut end: BoxFuture<'static, Status>,
    answer: impl Future<Output = Result<Response<Body>, Infallible>>,
    waits: bool,
) -> Response<Body> {
    tokio::select! {
        biased;
        status = &mut end, if waits => status.into_http(),
        Ok(response) = answer => blame_nesting(response).map(|body| Body::new(Until { body, end })),
    }
}

/// The decoder calls a request that nests past its limit an internal error. It is the caller's.
fn blame_nesting(response: Response<Body>) -> Response<Body> {
    let is_nesting = Status::from_header_map(response.headers()).is_some_and(|status| {
        status.code() == Code::Internal && status.message().ends_with("recursion limit reached")
    });
    if !is_nesting {
        return response;
    }
    Status::invalid_argument("the request is nested past the depth limit; flatten it").into_http()
}

struct Until {
    body: Body,
    end: BoxFuture<'static, Status>,
}

impl http_body::Body for Until {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            return Poll::Ready(frame);
        }
        let status = ready!(self.end.as_mut().poll(context));
        self.body = Body::empty();
        let mut trailers = HeaderMap::new();
        Poll::Ready(Some(status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
