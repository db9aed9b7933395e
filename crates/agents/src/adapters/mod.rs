//! The table of adapters, and what each must provide.

mod acp;
mod claude;
mod codex;
mod command;

use serde_json::Value;

use crate::progress::Progress;
use crate::render::Entry;
use crate::usage::Cumulative;
use crate::{Ending, Failure, InvalidInvocation, Invocation, Kind, Launch};

pub(crate) fn of(kind: Kind) -> &'static Adapter {
    match kind {
        Kind::Command => &command::ADAPTER,
        Kind::Claude => &claude::ADAPTER,
        Kind::Codex => &codex::ADAPTER,
        Kind::Acp => &acp::ADAPTER,
    }
}

pub(crate) struct Adapter {
    pub cumulative: Cumulative,
    pub launch: fn(&Invocation) -> Result<Launch, InvalidInvocation>,
    /// Says the first words to the process, and gives the reader of its answers.
    pub open: fn(&Invocation, &mut Progress) -> Opened,
    /// What to show of a line, or `None` if the line is not of the program's format.
    pub render: fn(&Value) -> Option<Vec<Entry>>,
}

pub(crate) type Opened = Result<Box<dyn Reader>, InvalidInvocation>;

/// What an adapter remembers of one process.
pub(crate) trait Reader: Send + Sync {
    fn read(&mut self, line: &Value, progress: &mut Progress);

    /// The final message, or the failure. Denied tools are judged afterwards, from the progress.
    fn outcome(&self, ending: &Ending<'_>) -> Result<String, Failure>;
}

/// The opening for programs that read their prompt to the end of standard input.
fn send_prompt(invocation: &Invocation, progress: &mut Progress) {
    progress.write(invocation.prompt.clone());
    progress.close_stdin();
}
