//! Keeps a mission's log and a run in step: progress goes to the log, and rejections to the run.

use std::collections::HashSet;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use futures::TryStreamExt;
use retake_core::event::Event;
use retake_mission::{Delivery, Progress, Recorded, Relay};
use retake_proto::v1::{RejectTaskRequest, TellTaskRequest};
use retake_rpc::RunClient;

use super::{from_mission, open};
use crate::api::{Api, Extent, Update};
use crate::exit::Exit;
use crate::output;
use crate::view::line::{Line, Tone};

/// How often the log is read while a run goes on. Nothing announces a person's entry in it.
const PERIOD: Duration = Duration::from_millis(500);
/// The most tries to pass a rejection on, in one catching up. They go one by one, since each changes
/// where the next must go.
const MAX_ROUNDS: usize = 100;
const CANNOT_PASS_ON: &str = "cannot pass the log's rejections on to the run";

pub struct Scribe<'a> {
    api: &'a Api,
    dir: &'a Path,
    run: &'a str,
    progress: Option<Progress>,
    /// The warnings that have been given.
    said: HashSet<String>,
    /// How many events it has added to the log.
    pub events: usize,
}

impl<'a> Scribe<'a> {
    pub fn new(api: &'a Api, dir: &'a Path, run: &'a str) -> Self {
        Self { api, dir, run, progress: None, said: HashSet::new(), events: 0 }
    }

    /// The run's version when it last looked.
    pub fn version(&self) -> u64 {
        self.progress.as_ref().map_or(0, |progress| progress.run().version)
    }

    /// Catches up again and again, and never returns. A fault may pass, and nothing is lost by it.
    pub async fn keep_up<T>(&mut self) -> T {
        loop {
            match self.catch_up().await {
                Err(error) if Exit::of(&error) != Exit::Unreachable => {
                    self.warn(format!("the mission's log is falling behind: {error:#}"));
                }
                _ => {}
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Returns when the log has all that the run has done, and the run all that it can act on.
    pub async fn catch_up(&mut self) -> Result<()> {
        let mut refused_at = None;
        for _ in 0..MAX_ROUNDS {
            let Recorded { events, relays, held } = self.record().await?;
            self.events += events;
            for package in held {
                self.warn(format!(
                    "{package} has a rejection that the run cannot act on now; it stays in the log"
                ));
            }
            let Some(relay) = relays.into_iter().next() else { return Ok(()) };
            match self.pass_on(relay).await {
                // The task may have moved since it was looked at, so look again, unless nothing had.
                Err(error) if Exit::of(&error) == Exit::BadInput => {
                    if refused_at.replace(self.version()) == Some(self.version()) {
                        return Err(error.context(CANNOT_PASS_ON));
                    }
                }
                other => other?,
            }
        }
        bail!("{CANNOT_PASS_ON}: there are too many at once")
    }

    async fn record(&mut self) -> Result<Recorded> {
        let (progress, dir) = (self.look().await?, self.dir.to_owned());
        // The mission is resolved anew, because its coordination worktree may come or go.
        tokio::task::spawn_blocking(move || open(&dir)?.record(&progress).map_err(from_mission))
            .await?
    }

    /// The run, with all its events so far.
    async fn look(&mut self) -> Result<Progress> {
        let mut history = pin!(self.api.watch(self.run, self.version(), Extent::History));
        while let Some(Update::Changed(reply)) = history.try_next().await? {
            for event in reply.events {
                let event = Event::try_from(event)?;
                self.progress = Some(match self.progress.take() {
                    Some(mut progress) => progress.apply(&event).map(|()| progress)?,
                    None => Progress::begin(&event)?,
                });
            }
        }
        self.progress.clone().context("the server sent none of the run's events")
    }

    async fn pass_on(&mut self, relay: Relay) -> Result<()> {
        let Relay { package, path, delivery, person, text, request_id, warning } = relay;
        let done =
            format!("{person} rejected {package} in the mission's log; the run will fix it.");
        let run_id = self.run.to_owned();
        match delivery {
            Delivery::Reject => {
                let request = RejectTaskRequest {
                    run_id,
                    path,
                    request_id,
                    person,
                    feedback: text,
                    ..RejectTaskRequest::default()
                };
                self.api.call(request, RunClient::reject_task).await?;
            }
            Delivery::Tell => {
                let request =
                    TellTaskRequest { run_id, path, request_id, person, text, interrupt: true };
                self.api.call(request, RunClient::tell_task).await?;
            }
        }
        output::note([Line::of(Tone::Attention, done)]);
        warning.into_iter().for_each(|warning| self.warn(warning));
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        if self.said.insert(warning.clone()) {
            output::warn(warning);
        }
    }
}
