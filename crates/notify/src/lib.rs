//! Sends a run's notices to the commands and webhooks of its plan's `notify`.
//!
//! It makes one try, and keeps nothing. What is to be sent, and when again, is in the run's log.

mod body;
mod command;
mod webhook;

use std::io;

use retake_core::plan::{EnvValue, Notify, Target};
use retake_core::run::{PendingNotice, Run};
use retake_home::{Home, secret};

use self::body::Body;
use self::webhook::Webhook;

/// Where a server may send notices.
#[derive(Clone, Debug)]
pub enum Reach {
    /// It is one person's own, so it calls any host and runs their commands.
    Anywhere,
    /// It is shared. It runs no command, and calls only these, each a `HOST` or a `HOST:PORT`.
    Hosts(Vec<String>),
}

/// Why a notice cannot be sent. No message has a secret, or what a webhook answered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A shared server was asked to run a command.
    #[error("a shared server runs no command; use a `webhook`")]
    CommandRefused,
    /// A shared server was asked to call a host that its operator has not listed.
    #[error("this server may not call {0}; its operator can allow that with --notify-host")]
    HostRefused(String),
    /// The webhook is not a URL.
    #[error("the webhook is not an http:// or https:// URL")]
    BadUrl,
    /// The signing secret is not one.
    #[error("the signing secret starts with `whsec_`, but the rest is not base64")]
    BadKey,
    /// The webhook was called, and did not take it.
    #[error("{0} did not take the notice: {1}")]
    Webhook(String, String),
    /// The command ran, and did not succeed.
    #[error("the command {0}")]
    Command(String),
    /// A secret could not be read, or a command started.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Sends notices, as far as its server may.
#[derive(Clone, Debug)]
pub struct Courier {
    /// Has the secrets, and the environments that local runs were submitted with.
    pub home: Home,
    /// What it may call.
    pub reach: Reach,
}

impl Courier {
    /// Says why it could not tell this target, so that a plan is refused before its run needs to.
    pub fn admit(&self, namespace: &str, notify: &Notify) -> Result<(), Error> {
        match &notify.target {
            Target::Command(_) => self.admit_commands(),
            Target::Webhook { url, secret } => self.webhook(namespace, url, secret).map(drop),
        }
    }

    /// Makes one try at sending a notice.
    pub async fn send(&self, run: &Run, pending: &PendingNotice) -> Result<(), Error> {
        let Some(notify) = run.plan().notify.get(pending.notice.target) else { return Ok(()) };
        let body = Body::of(run, pending);
        match &notify.target {
            Target::Command(text) => {
                self.admit_commands()?;
                command::run(text, self.home.environment(run.id().as_str())?, &body).await
            }
            Target::Webhook { url, secret } => {
                let webhook = self.webhook(run.namespace(), url, secret)?;
                let posting = tokio::task::spawn_blocking(move || webhook.post(&body));
                posting.await.map_err(io::Error::other)?
            }
        }
    }

    fn admit_commands(&self) -> Result<(), Error> {
        if let Reach::Anywhere = self.reach { Ok(()) } else { Err(Error::CommandRefused) }
    }

    fn webhook(
        &self,
        namespace: &str,
        url: &EnvValue,
        key: &Option<String>,
    ) -> Result<Webhook, Error> {
        let read = |name: &String| {
            let value = secret::read(&self.home.secrets().join(namespace).join(name), "server")?;
            Ok::<_, Error>(value.to_string_lossy().into_owned())
        };
        let url = match url {
            EnvValue::Text(url) => url.clone(),
            EnvValue::Secret(name) => read(name)?,
        };
        Webhook::new(&url, key.as_ref().map(read).transpose()?.as_deref(), &self.reach)
    }
}
