//! Starting a job over when git failed because the object cache was damaged.

use std::time::Instant;

use retake_core::outcome::Outcome;

use super::{Step, Supervisor};

impl Supervisor<'_> {
    /// Does the job's work, and once more if a damaged cache made it fail. A builder that has
    /// finished is not run again, since its ledger says so.
    pub(super) fn work_despite_damage(&mut self) -> Step<Outcome> {
        let outcome = self.work();
        let (Some(said), Some(cache)) = (self.git_failure.take(), self.cache.get().cloned()) else {
            return outcome;
        };
        self.setup_deadline = Instant::now() + self.setup_timeout;
        if !self.git(|| cache.repair(&said)).unwrap_or(false) {
            return outcome;
        }
        self.note(format_args!(
            "Retake's cache of the repository was damaged, and is rebuilt: {said}"
        ));
        match outcome {
            // Any other failure is the agent's, which a sound cache does not undo.
            Err(failure) if failure.message.starts_with(&said) => {
                self.setup_deadline = Instant::now() + self.setup_timeout;
                self.prompt_additions.clear();
                self.work()
            }
            outcome => outcome,
        }
    }
}
