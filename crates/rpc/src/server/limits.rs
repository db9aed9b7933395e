//! Bounds that keep one client from crowding out the others.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::access::{Audience, Digest};
use crate::lock;

/// How many connections that have shown no token stay open.
const MAX_STRANGERS: usize = 512;

/// What a token holds open. Calls are counted by audience, so that where one token does everything,
/// its watchers cannot shut out its executors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Connections,
    Calls(Audience),
}

/// How much each token holds open.
#[derive(Clone, Default)]
pub(super) struct Quota(Arc<Mutex<HashMap<(Digest, Use), usize>>>);

/// One connection or call of a token's, until it is dropped.
pub(super) struct Permit(Quota, (Digest, Use));

impl Quota {
    pub(super) fn take(&self, token: Digest, kind: Use, most: usize) -> Result<Permit, Status> {
        let mut held = lock(&self.0);
        let held = held.entry((token, kind)).or_default();
        if *held >= most {
            let what = if kind == Use::Connections { "connections" } else { "calls" };
            return Err(Status::resource_exhausted(format!(
                "the token has {most} {what} open: close some, or raise the server's --max-calls"
            )));
        }
        *held += 1;
        Ok(Permit(self.clone(), (token, kind)))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut held = lock(&self.0.0);
        match held.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(held.remove(&self.1)),
        }
    }
}

/// The other end of a connection.
#[derive(Default)]
pub(super) struct Visitor {
    /// From the first token that it showed.
    permit: OnceLock<Permit>,
    displaced: CancellationToken,
}

impl Visitor {
    pub(super) fn introduce(
        &self,
        take: impl FnOnce() -> Result<Permit, Status>,
    ) -> Result<(), Status> {
        if self.permit.get().is_none() {
            drop(self.permit.set(take()?));
        }
        Ok(())
    }

    pub(super) async fn until_displaced(self: Arc<Self>, visit: impl Future<Output = ()>) {
        self.displaced.run_until_cancelled(visit).await;
    }
}

/// The connections that have shown no token, oldest first. When it is full the oldest goes, since
/// turning away the newest would let idle connections lock everyone out.
#[derive(Default)]
pub(super) struct Lobby(VecDeque<Weak<Visitor>>);

impl Lobby {
    pub(super) fn enter(&mut self) -> Arc<Visitor> {
        self.0.retain(|visitor| visitor.upgrade().is_some_and(|it| it.permit.get().is_none()));
        if self.0.len() >= MAX_STRANGERS
            && let Some(oldest) = self.0.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.displaced.cancel();
        }
        let visitor = Arc::default();
        self.0.push_back(Arc::downgrade(&visitor));
        visitor
    }
}
