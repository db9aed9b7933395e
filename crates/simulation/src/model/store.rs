//! The way to the real store, which may be down, or lose its answer.

use retake_core::run::Run;
use retake_proto::v1::{CommitOutcome, CommitRequest, CommitResponse, ReadEventsRequest};
use retake_proto::{Timestamp, decode_events};
use retake_store::{Database, Error};

use crate::checkers::{self, Breach};
use crate::dice::Fault;
use crate::records::RunNumber;
use crate::world::World;

impl World {
    /// Calls the store. After [`Error::Unavailable`], the call may or may not have been made.
    pub(super) fn store<T>(
        &mut self,
        call: impl FnOnce(&mut Self, Timestamp) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.now >= self.store_back_at && self.strikes(Fault::StoreOutage) {
            self.store_back_at = self.now + self.downtime();
        }
        if self.now < self.store_back_at {
            return Err(Error::Unavailable("it is down".into()));
        }
        match call(self, self.timestamp()) {
            Ok(_) if self.strikes(Fault::AnswerLost) => Err(Error::Unavailable("no answer".into())),
            answer @ (Ok(_) | Err(Error::NotFound(_) | Error::StaleConnection(_))) => answer,
            Err(error) => {
                self.judge(Err(Breach::new("store", &error)));
                Err(error)
            }
        }
    }

    /// A commit reaches the store, whatever has become of its scheduler.
    pub(super) fn commit(
        &mut self,
        request: &CommitRequest,
        decided: &Run,
    ) -> Result<CommitResponse, Error> {
        self.store(|world, _| {
            let response = world.database.commit(request)?;
            let (run, version, outcome) = (decided.id(), decided.version, response.outcome());
            world.note(format_args!("{run} to version {version}: {outcome:?}"));
            world
                .totals
                .count("commits", outcome.as_str_name().trim_start_matches("COMMIT_OUTCOME_"));
            if outcome == CommitOutcome::Committed {
                let checked = checkers::committed(world, request, decided);
                world.judge(checked);
            }
            Ok(response)
        })
    }
}

/// `known`, or else nothing, with the stored events that follow it applied.
pub(crate) fn replay(
    database: &mut Database,
    run: RunNumber,
    mut known: Option<Run>,
) -> Result<Run, Error> {
    let damaged = |cause: String| Error::Internal(format!("the log of {run} is damaged: {cause}"));
    loop {
        let after_version = known.as_ref().map_or(0, |run| run.version);
        let read =
            database.read_events(&ReadEventsRequest { run_id: run.to_string(), after_version })?;
        for batch in &read.batches {
            for event in decode_events(&batch.events).map_err(|it| damaged(it.to_string()))? {
                match &mut known {
                    Some(run) => run.apply(&event),
                    None => Run::begin(&event).map(|begun| known = Some(begun)),
                }
                .map_err(|it| damaged(it.to_string()))?;
            }
        }
        match known {
            Some(run) if run.version == read.version => return Ok(run),
            _ if read.batches.is_empty() => return Err(damaged("events are missing".into())),
            _ => {}
        }
    }
}
