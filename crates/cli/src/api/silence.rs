//! Telling a frozen server from a call that is only slow.

use std::pin::pin;
use std::time::Duration;

use retake_proto::v1::ListExecutorsRequest;
use retake_rpc::Address;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::{Api, is_answer};
use crate::output;

/// How long a reply may take before the server is asked whether it is there.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// How long the server then has to say so.
const PROBE_LIMIT: Duration = Duration::from_secs(3);

impl Api {
    /// Whether the server answers a call that takes no time.
    pub(super) async fn answers(&self) -> bool {
        let request = ListExecutorsRequest { page_size: 1, page_token: String::new() };
        self.client().list_executors(request).await.err().is_none_or(|it| is_answer(&it))
    }

    /// Waits for `reply`, and warns once if the server falls silent meanwhile.
    pub(super) async fn warning_of_silence<T>(&self, reply: impl Future<Output = T>) -> T {
        let mut reply = pin!(reply);
        if self.is_patient && !self.warned_of_silence.get() {
            tokio::select! {
                biased;
                reply = &mut reply => return reply,
                silence = self.silence() => if !self.warned_of_silence.replace(true) {
                    output::warn(format!("waiting for the server: {silence}"));
                },
            }
        }
        reply.await
    }

    /// Returns once the server has left a probe unanswered, with what to tell the user.
    pub(super) async fn silence(&self) -> String {
        loop {
            sleep(PROBE_AFTER).await;
            if timeout(PROBE_LIMIT, self.answers()).await.is_err() {
                break;
            }
        }
        let silent = format!("{} does not answer, and may be frozen or overloaded", self.address);
        match listener_of(&self.address).await {
            Some(pid) => format!(
                "{silent}. Resume it with `kill -CONT {pid}`, or end it with `kill -KILL {pid}`, \
                 which loses no work"
            ),
            None => silent,
        }
    }
}

/// The id of the process that listens on a socket of this machine.
async fn listener_of(address: &Address) -> Option<i32> {
    let Address::Unix(path) = address else { return None };
    UnixStream::connect(path).await.ok()?.peer_cred().ok()?.pid().filter(|&pid| pid > 0)
}
