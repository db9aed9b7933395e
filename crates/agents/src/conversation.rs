//! The exchange with one agent process, from its launch to its conclusion.

use crate::adapters::{self, Reader};
use crate::progress::Progress;
use crate::{
    Conclusion, Ending, InvalidInvocation, Invocation, Launch, SubagentFrame, Usage, json,
};

/// Something for the owner of the process to do or to record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Queue these bytes for standard input, and go on reading while they are written. A broken
    /// pipe is no error: the conclusion will say what became of the agent.
    Write(Vec<u8>),
    /// Close standard input once all that is queued has been written.
    CloseStdin,
    /// The id by which a later job can resume this session.
    Session(String),
    /// All that this job has used so far, without the session's earlier jobs. It replaces the last
    /// such figure, and never falls.
    Usage(Usage),
    /// News of a subagent.
    Subagent(Box<SubagentFrame>),
    /// The agent has given its result and has nothing outstanding. If it is still there after a
    /// grace period, end it and set [`Ending::after_grace`].
    Finished,
    /// The agent has given a result, and stays only for commands that it left running. It may be
    /// waiting for a test suite, or have forgotten a server. As for `Finished`, but be more patient.
    Waiting,
    /// The agent is at work again: call off the grace period.
    Working,
    /// Nothing can come of waiting: end the process now. The conclusion will say why.
    GiveUp,
}

/// All that is needed to run an agent.
pub struct Start {
    /// The process to start.
    pub launch: Launch,
    /// What to do as soon as it has started.
    pub actions: Vec<Action>,
    /// What to give its output to.
    pub conversation: Conversation,
}

/// Prepares a turn of an agent.
pub fn start(invocation: &Invocation) -> Result<Start, InvalidInvocation> {
    let adapter = adapters::of(invocation.kind);
    let earlier = invocation.resume.as_ref().map(|resume| resume.earlier_usage);
    let mut progress =
        Progress::new(adapter.cumulative, earlier.unwrap_or_default(), &invocation.working_dir);
    let launch = (adapter.launch)(invocation)?;
    let reader = (adapter.open)(invocation, &mut progress)?;
    let actions = progress.take_actions();
    Ok(Start { launch, actions, conversation: Conversation { reader, progress } })
}

/// Follows one process of an agent.
pub struct Conversation {
    reader: Box<dyn Reader>,
    progress: Progress,
}

impl Conversation {
    /// Takes the next line of standard output, with or without its line break. A line that is cut
    /// short, or that means nothing to the adapter, is passed over.
    pub fn read_line(&mut self, line: &[u8]) -> Vec<Action> {
        if let Some(line) = json::parse_line(&String::from_utf8_lossy(line)) {
            self.reader.read(&line, &mut self.progress);
        }
        self.progress.take_actions()
    }

    /// Judges the turn, once the process has ended and all of its output has been read.
    pub fn conclude(self, ending: &Ending<'_>) -> Conclusion {
        self.progress.conclude(self.reader.outcome(ending))
    }
}
