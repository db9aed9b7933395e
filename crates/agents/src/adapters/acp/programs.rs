//! What is particular to the programs that Retake knows: a row for each, in a file of its own.

mod codex;
mod copilot;
mod gemini;
mod opencode;
mod qwen;

use std::path::Path;

use serde_json::Value;

use crate::{Ending, Failure, InvalidInvocation, Invocation};

const KNOWN: [&Program; 5] =
    [&codex::PROGRAM, &copilot::PROGRAM, &gemini::PROGRAM, &opencode::PROGRAM, &qwen::PROGRAM];

/// Any other program gets no argument, is never told to log in, and has its `end_turn` believed.
const UNKNOWN: Program = Program {
    name: "",
    command: "",
    package: "",
    env: &[],
    args: |_| Ok(Vec::new()),
    model_flag: None,
    needs_adding: |_| true,
    log_ins: &[],
    log_in_advice: "Set the program's API key, or log in by running it, then retry the task.",
    notice_prefix: None,
    counts_only_last_request: false,
    max_tokens_is_overflow: false,
    watch: || Box::new(()),
};

pub(super) struct Program {
    /// How its `agentInfo.name` ends.
    name: &'static str,
    /// The name of its executable.
    command: &'static str,
    /// Its npm package.
    package: &'static str,
    /// Variables that it needs, and that mean nothing to other programs.
    env: &'static [(&'static str, &'static str)],
    /// Arguments that it needs.
    args: fn(&Invocation) -> Result<Vec<String>, InvalidInvocation>,
    /// The flag for the model, if a session offers only some of those that it can use.
    pub(super) model_flag: Option<&'static str>,
    /// Whether it must be told that it may write in a directory.
    pub(super) needs_adding: fn(&Path) -> bool,
    pub(super) log_ins: &'static [LogIn],
    /// What a person can do about a missing or refused key.
    pub(super) log_in_advice: &'static str,
    /// How its own remarks start, which it sends as if the model had made them.
    notice_prefix: Option<&'static str>,
    /// Whether the tokens that it gives for a turn are those of the last request alone.
    pub(super) counts_only_last_request: bool,
    /// Whether the stop reason `max_tokens` means that a request would not fit.
    pub(super) max_tokens_is_overflow: bool,
    pub(super) watch: fn() -> Box<dyn Watch>,
}

/// A method of `authenticate` that needs no person.
pub(super) struct LogIn {
    pub(super) method: &'static str,
    /// It is used only if this variable is set,
    pub(super) variable: &'static str,
    /// and a session was refused in these words.
    pub(super) refusal: &'static str,
}

/// Follows a turn for failures that a program does not report plainly. Each is known by a mark that
/// the program itself leaves, never by what an answer is about.
pub(super) trait Watch: Send + Sync {
    /// Takes each update, with its kind and its text.
    fn update(&mut self, _kind: &str, _text: &str, _update: &Value) {}

    /// The failure of a program that would otherwise wait for ever.
    fn hopeless(&self) -> Option<Failure> {
        None
    }

    /// Judges a turn that has ended with `end_turn`.
    fn check(&self, _: &Ending<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// The cause of an error whose own words tell none.
    fn explain(&self, _error: &Value, ending: &Ending<'_>) -> Option<Failure> {
        self.check(ending).err()
    }
}

impl Watch for () {}

impl Program {
    /// The program that introduces itself so.
    pub(super) fn named(name: &str) -> &'static Self {
        KNOWN.into_iter().find(|known| name.ends_with(known.name)).unwrap_or(&UNKNOWN)
    }

    /// The program that a command line starts, directly or through the likes of `npx`.
    pub(super) fn started_by(invocation: &Invocation) -> &'static Self {
        let executable = Path::new(invocation.program.as_deref().unwrap_or_default());
        let is_started = |known: &&Self| {
            let versions = invocation.args.iter().filter_map(|arg| arg.strip_prefix(known.package));
            executable.ends_with(known.command)
                || versions
                    .into_iter()
                    .any(|version| version.is_empty() || version.starts_with('@'))
        };
        KNOWN.into_iter().find(is_started).unwrap_or(&UNKNOWN)
    }

    /// Every program's variables, since a script may hide which one is started.
    pub(super) fn all_env() -> impl Iterator<Item = (&'static str, &'static str)> {
        KNOWN.into_iter().flat_map(|known| known.env).copied()
    }

    pub(super) fn args_for(
        &self,
        invocation: &Invocation,
    ) -> Result<Vec<String>, InvalidInvocation> {
        let mut args = (self.args)(invocation)?;
        let model = self.model_flag.zip(invocation.model.as_ref());
        args.extend(model.map(|(flag, model)| format!("{flag}={model}")));
        Ok(args)
    }

    pub(super) fn is_notice(&self, text: &str) -> bool {
        self.notice_prefix.is_some_and(|prefix| text.starts_with(prefix))
    }

    /// For a log, whose reader may not have seen which program wrote it.
    pub(super) fn is_anyones_notice(text: &str) -> bool {
        KNOWN.into_iter().any(|known| known.is_notice(text))
    }
}
