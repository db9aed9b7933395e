//! The table of adapters, and what each must provide.

mod acp;
mod claude;
mod codex;
mod command;

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::progress::Progress;
use crate::render::Entry;
use crate::usage::Cumulative;
use crate::{Ending, Failure, InvalidInvocation, Invocation, Launch};

/// Declares [`Kind`] from one line for each adapter.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident => $module:ident,)*) => {
        /// The kinds of agent program. Each parses from, and displays as, its name in a plan.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn adapter(self) -> &'static Adapter {
                match self {
                    $(Self::$kind => &$module::ADAPTER,)*
                }
            }
        }
    };
}

kinds! {
    /// A shell command.
    Command => command,
    /// Claude Code.
    Claude => claude,
    /// OpenAI's Codex.
    Codex => codex,
    /// Any program that speaks the Agent Client Protocol.
    Acp => acp,
}

pub(crate) struct Adapter {
    pub name: &'static str,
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

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.adapter().name)
    }
}

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        let kind = Self::ALL.iter().find(|kind| kind.adapter().name == name);
        kind.copied().ok_or_else(|| UnknownKind(name.to_owned()))
    }
}

/// A name that no adapter has.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a kind of agent: use one of {names}", names = kind_names())]
pub struct UnknownKind(String);

fn kind_names() -> String {
    Kind::ALL.iter().map(|kind| kind.adapter().name).collect::<Vec<_>>().join(", ")
}
