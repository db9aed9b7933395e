//! Notices that Codex's sandbox does not start, as where user namespaces are refused. Codex then
//! tells only the model, and completes its turn.

use crate::Failure;

/// How bubblewrap, which makes the sandbox, begins its own errors.
const SANDBOX_ERROR: &str = "bwrap: ";

#[derive(Default)]
pub(in crate::adapters) struct Sandbox {
    /// Something has run in it, so any error of bubblewrap's came from the agent's own use of that.
    has_started: bool,
    error: Option<String>,
}

impl Sandbox {
    pub(in crate::adapters) fn command_ended(&mut self, has_failed: bool, output: &str) {
        let error = output.lines().next().filter(|it| has_failed && it.starts_with(SANDBOX_ERROR));
        match error {
            Some(error) => self.error = Some(error.to_owned()),
            None => self.has_started = true,
        }
    }

    /// Edits are made in the sandbox too, but Codex does not say why one failed.
    pub(in crate::adapters) fn edit_ended(&mut self, has_failed: bool) {
        if has_failed {
            self.error.get_or_insert_with(|| "every edit failed, and no command ran".to_owned());
        } else {
            self.has_started = true;
        }
    }

    /// `turn_off` is what to give the agent for it to work without the sandbox.
    pub(in crate::adapters) fn check(&self, turn_off: &str) -> Result<(), Failure> {
        match &self.error {
            Some(error) if !self.has_started => Err(Failure::no_sandbox(error, turn_off)),
            _ => Ok(()),
        }
    }
}
