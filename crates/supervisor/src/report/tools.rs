//! The MCP tools: what a model is told of each, and how its arguments become a report.

use retake_proto::v1::job::Work;
use retake_proto::v1::{AgentKind, Job};
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{QuestionInput, SubtasksInput, SummaryInput, VerdictInput};
use super::{Error, Report, agent_kind, refused, schema};

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Verdict,
    Summary,
    Question,
    /// The same, for ACP agents. Gemini CLI turns off an `ask_user` of its own, which needs a
    /// terminal, and with it every other tool of that name.
    QuestionAlias,
    Subtasks,
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        let all =
            [Self::Verdict, Self::Summary, Self::Question, Self::QuestionAlias, Self::Subtasks];
        all.into_iter().find(|tool| tool.name() == name)
    }

    /// The definitions of the tools that fit the job's phase.
    pub fn listed(job: &Job) -> Vec<Value> {
        let mut tools = match job.work {
            Some(Work::Evaluate(_)) => {
                vec![(Self::Verdict, schema::without("rulings", schema::of::<VerdictInput>()))]
            }
            Some(Work::Arbitrate(_)) => vec![(Self::Verdict, schema::of::<VerdictInput>())],
            Some(Work::Build(_)) => vec![
                (Self::Summary, schema::of::<SummaryInput>()),
                (Self::Question, schema::of::<QuestionInput>()),
                (Self::QuestionAlias, schema::of::<QuestionInput>()),
                (Self::Subtasks, schema::of::<SubtasksInput>()),
            ],
            _ => Vec::new(),
        };
        let is_acp = agent_kind(job) == Some(AgentKind::Acp);
        tools.retain(|(tool, _)| is_acp || !matches!(tool, Self::QuestionAlias));
        let define = |(tool, schema): (Self, Value)| json!({"name": tool.name(), "description": tool.description(), "inputSchema": schema});
        tools.into_iter().map(define).collect()
    }

    pub fn report(self, arguments: &Value) -> Result<Report, Error> {
        match self {
            Self::Verdict => VerdictInput::deserialize(arguments)
                .map_err(refused)?
                .verdict()
                .map(Report::Verdict),
            Self::Summary => SummaryInput::deserialize(arguments)
                .map(|input| Report::Summary(input.summary))
                .map_err(|_| refused("`summary` must be a string")),
            Self::Question | Self::QuestionAlias => QuestionInput::deserialize(arguments)
                .map(|input| Report::Question(input.question))
                .map_err(|_| refused("`question` must be a string")),
            Self::Subtasks => {
                let list = SubtasksInput::deserialize(arguments).ok().and_then(SubtasksInput::text);
                list.map(Report::Subtasks).ok_or_else(|| refused("`tasks` must be a list of tasks"))
            }
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Verdict => "report_verdict",
            Self::Summary => "report_summary",
            Self::Question => "ask_user",
            Self::QuestionAlias => "report_question",
            Self::Subtasks => "create_subtasks",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Verdict => {
                "Give your verdict on the change under review. Only this call counts: nothing that \
                 you write in a message does. Call it when your review is complete, then end your \
                 turn. A rejection needs a finding. The builder gets the findings and nothing else, \
                 so make each one enough to act on. Calling it again replaces the verdict."
            }
            Self::Summary => {
                "Say what you did. It becomes the commit message, and reviewers and later tasks \
                 read it. Write a short imperative first line, a blank line, and then what changed \
                 and why. Calling it again replaces the summary."
            }
            Self::Question | Self::QuestionAlias => {
                "Ask a person, when you cannot go on without their decision. The task waits, maybe \
                 for hours, so prefer a sensible assumption that you state in your summary. The \
                 answer does not come back from this call: end your turn, and it starts your next \
                 one. Your files are kept. Put all your questions in one call."
            }
            Self::Subtasks => {
                "Split the task into subtasks, which other agents build in parallel, each in its own \
                 checkout and with the same checks and review. They start from your files when you \
                 end your turn. Your next turn starts when all have landed. Give the whole list in \
                 one call: calling it again replaces the list."
            }
        }
    }
}
