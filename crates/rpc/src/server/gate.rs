//! What every call from another process passes before a service sees it.

use std::future::pending;
use std::io;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{Either, ready};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Request, Response};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::Service;

use super::limits::{Permit, Quota, Use, Visitor};
use super::reply;
use crate::access::{Audience, Call, Digest, digest_in};
use crate::dial::Wire;
use crate::reload::FRESH;
use crate::telemetry::Observed;
use crate::{Caller, Guard, Privacy, Tokens};

/// How many calls a TCP connection carries at once.
const MAX_STREAMS: u32 = 1_024;

/// Who can get in by a listener.
pub(super) enum Entry {
    /// The owner, by a Unix socket.
    Private,
    Guarded(Guard),
    /// Anyone, for the calls that are open to anyone.
    Probes,
}

pub(super) struct Gate {
    entry: Entry,
    routes: Routes,
    quota: Quota,
    leaving: CancellationToken,
}

/// The token by which a call got in.
struct Pass {
    tokens: Tokens,
    digest: Digest,
    holder: Caller,
    _permit: Permit,
}

impl Gate {
    pub(super) fn new(entry: Entry, routes: Routes, leaving: CancellationToken) -> Arc<Self> {
        Arc::new(Self { entry, routes, quota: Quota::default(), leaving })
    }

    pub(super) fn max_streams(&self) -> Option<u32> {
        (!matches!(self.entry, Entry::Private)).then_some(MAX_STREAMS)
    }

    pub(super) async fn secure(&self, tcp: TcpStream) -> io::Result<Box<dyn Wire>> {
        Ok(match &self.entry {
            Entry::Guarded(Guard { privacy: Privacy::Tls(tls), .. }) => {
                Box::new(tls.accept(tcp).await?)
            }
            _ => Box::new(tcp),
        })
    }

    pub(super) fn answer(
        &self,
        visitor: &Visitor,
        mut request: Request<Body>,
    ) -> impl Future<Output = Response<Body>> + use<> {
        let call = Call::at(request.uri().path());
        let observed = Observed::begin(call, request.headers());
        observed.until(match self.admit(call, visitor, &mut request) {
            Ok(pass) => {
                let end = end_of_stream(pass, self.leaving.clone()).boxed();
                let answer = self.routes.clone().call(request);
                Either::Left(reply::until(end, answer, call.is_some_and(Call::waits)))
            }
            Err(refusal) => Either::Right(ready(refusal.into_http())),
        })
    }

    /// Tells the service who is calling, unless the call is refused.
    fn admit(
        &self,
        call: Option<Call>,
        visitor: &Visitor,
        request: &mut Request<Body>,
    ) -> Result<Option<Pass>, Status> {
        let call = call.ok_or_else(|| Status::unimplemented("this server has no such call"))?;
        let pass = match &self.entry {
            _ if call.audience == Audience::Anyone => return Ok(None),
            Entry::Probes => return Err(Status::unimplemented("this port is for health checks")),
            Entry::Private => None,
            Entry::Guarded(guard) => Some(self.pass(guard, call, visitor, request.headers())?),
        };
        let caller = pass.as_ref().map_or(Caller::OWNER, |pass| pass.holder.clone());
        let caller = caller.making(call, request.headers())?;
        request.extensions_mut().insert(caller);
        Ok(pass)
    }

    fn pass(
        &self,
        Guard { tokens, max_calls, .. }: &Guard,
        call: Call,
        visitor: &Visitor,
        headers: &HeaderMap,
    ) -> Result<Pass, Status> {
        let digest = headers.get(AUTHORIZATION).and_then(digest_in);
        let known = digest.and_then(|digest| Some((digest, tokens.holder(&digest)?)));
        let (digest, holder) = known.ok_or_else(|| {
            let refusal = "the token is missing or wrong: set RETAKE_TOKEN or pass --token-file";
            Status::unauthenticated(refusal)
        })?;
        visitor.introduce(|| self.quota.take(digest, Use::Connections, *max_calls))?;
        let _permit = self.quota.take(digest, Use::Calls(call.audience), *max_calls)?;
        Ok(Pass { tokens: tokens.clone(), digest, holder, _permit })
    }
}

/// Waits for a reason to end a stream that was let in. Its client then calls again.
async fn end_of_stream(pass: Option<Pass>, leaving: CancellationToken) -> Status {
    let withdrawn = async {
        let Some(Pass { tokens, digest, holder, .. }) = &pass else { return pending().await };
        while tokens.holder(digest).as_ref() == Some(holder) {
            tokio::time::sleep(FRESH).await;
        }
    };
    Status::unavailable(match leaving.run_until_cancelled(withdrawn).await {
        Some(()) => "the token has been changed or removed",
        None => "the server is stopping",
    })
}
