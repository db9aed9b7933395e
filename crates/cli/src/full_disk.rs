//! What commands do when the disk of the data directory is full. They look at it themselves, since
//! a server on a full disk can record nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use retake_home::{FullDisk, Home};
use tokio::time::sleep;

use crate::api::Api;
use crate::context::Context;
use crate::output;

/// How often a command that needs room looks at the disk.
const POLL: Duration = Duration::from_millis(500);
/// How long it goes on when the disk is full and the reserve is spent.
const PATIENCE: Duration = Duration::from_secs(10);

/// The cause and the fix, if the disk is full.
pub fn explain(context: &Context, api: &Api) -> Option<String> {
    let full = home(api)?.full_disk()?;
    let Some(run) = full.run_id() else { return Some(format!("{full}. Free some space")) };
    let [cancel, delete] =
        ["cancel", "delete"].map(|verb| context.hints.command(&format!("{verb} {run}")));
    Some(format!("{full}. Free some space, or give up that run with `{cancel}` and `{delete}`"))
}

/// Tells the user, if the disk is full.
pub fn warn(context: &Context, api: &Api) {
    explain(context, api).into_iter().for_each(output::warn);
}

/// Does `work` that leads to free space, and releases the reserve for it while the disk is full.
pub async fn with_room<T>(api: &Api, work: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(home) = home(api) else { return work.await };
    tokio::select! {
        biased;
        full = release_until_spent(&home) => Err(anyhow!(
            "{full}. Retake's reserve of space is spent: remove some files, and try again"
        )),
        done = work => done,
    }
}

async fn release_until_spent(home: &Home) -> FullDisk {
    let mut last_room = Instant::now();
    loop {
        if !home.is_full() || home.release_reserve() {
            last_room = Instant::now();
        } else if last_room.elapsed() > PATIENCE
            && let Some(full) = home.full_disk()
        {
            return full;
        }
        sleep(POLL).await;
    }
}

/// The executor's directory beside the server's socket, if the server is on this machine.
fn home(api: &Api) -> Option<Home> {
    Home::new(api.socket_dir()?.executor()).ok()
}
