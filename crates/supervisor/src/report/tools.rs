//! The MCP tools: what a model is told of each, and how its arguments become a report.

use retake_core::outcome::{Finding, Ruling, Severity, Verdict};
use retake_proto::v1::job::Work;
use retake_proto::v1::{AgentKind, Job};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, Report, agent_kind, refused, syntax};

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
        let question = text_schema("question", "The question, complete in itself.");
        let mut tools = match job.work {
            Some(Work::Evaluate(_)) => vec![(Self::Verdict, verdict_schema(false))],
            Some(Work::Arbitrate(_)) => vec![(Self::Verdict, verdict_schema(true))],
            Some(Work::Build(_)) => vec![
                (Self::Summary, text_schema("summary", "The commit message.")),
                (Self::Question, question.clone()),
                (Self::QuestionAlias, question),
                (Self::Subtasks, subtasks_schema()),
            ],
            _ => Vec::new(),
        };
        let is_acp = agent_kind(job) == Some(AgentKind::Acp);
        tools.retain(|(tool, _)| is_acp || !matches!(tool, Self::QuestionAlias));
        let define = |(tool, schema): (Self, Value)| json!({"name": tool.name(), "description": tool.description(), "inputSchema": schema});
        tools.into_iter().map(define).collect()
    }

    pub fn report(self, arguments: &Value) -> Result<Report, Error> {
        let text = |field: &str| {
            let text = arguments[field].as_str();
            text.map(str::to_owned).ok_or_else(|| refused(format!("`{field}` must be a string")))
        };
        Ok(match self {
            Self::Verdict => {
                Report::Verdict(VerdictInput::deserialize(arguments).map_err(refused)?.verdict()?)
            }
            Self::Summary => Report::Summary(text("summary")?),
            Self::Question | Self::QuestionAlias => Report::Question(text("question")?),
            Self::Subtasks => Report::Subtasks(match &arguments["tasks"] {
                Value::Null => return Err(refused("`tasks` must be a list of tasks")),
                // Models sometimes send a list as the text of one.
                Value::String(list) => list.clone(),
                list => format!("{list:#}"),
            }),
        })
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

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn described(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn list(items: Value, description: &str) -> Value {
    json!({"type": "array", "items": items, "description": description})
}

fn text_schema(field: &str, description: &str) -> Value {
    object(json!({field: described("string", description)}), &[field])
}

fn verdict_schema(may_rule: bool) -> Value {
    let finding = json!({
        "severity": {
            "type": "string",
            "enum": ["minor", "major", "critical"],
            "description": "minor: no reason to reject. major, the default: must be fixed. \
                            critical: loses data, breaks users or opens a hole.",
        },
        "file": described("string", "The file's path from the top of the repository."),
        "line": described("integer", "The line in that file, from 1."),
        "text": described("string", "What is wrong, and what would put it right."),
    });
    let mut verdict = json!({
        "decision": {"type": "string", "enum": ["approve", "reject"]},
        "findings": list(object(finding, &["text"]), "What is wrong: one entry for each fault."),
        "reason": described("string", "The reason for the decision, in a sentence or two."),
    });
    if may_rule {
        let ruling = json!({
            "finding": described("integer", "The finding's number, as your prompt gives it."),
            "upheld": described("boolean", "True if the builder must fix it."),
            "reason": described("string", "Why. Needed to dismiss a finding."),
        });
        let about = "Your word on the evaluators' findings. An upheld one counts as your own.";
        verdict["rulings"] = list(object(ruling, &["finding", "upheld"]), about);
    }
    object(verdict, &["decision"])
}

fn subtasks_schema() -> Value {
    let strings = |description| list(json!({"type": "string"}), description);
    let task = json!({
        "key": described("string", "A short name, such as `parser`, that no other subtask has."),
        "title": described("string", "One line for people."),
        "prompt": described("string", "What to do. Its agent does not see your conversation."),
        "needs": strings("Keys of the subtasks in this list whose code it needs first."),
        "checks": strings("Shell commands that must pass, beside those that it inherits."),
        "agent": described("string", "One of the plan's agents. By default, this task's."),
    });
    let tasks =
        list(object(task, &["key", "prompt"]), "Those that edit the same lines will conflict.");
    object(json!({"tasks": tasks}), &["tasks"])
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerdictInput {
    decision: String,
    findings: Option<Vec<FindingInput>>,
    reason: Option<String>,
    rulings: Option<Vec<RulingInput>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a finding: an object with `text`")]
struct FindingInput {
    severity: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a ruling: an object with `finding` and `upheld`")]
struct RulingInput {
    finding: u32,
    upheld: bool,
    reason: Option<String>,
}

impl VerdictInput {
    fn verdict(self) -> Result<Verdict, Error> {
        let approved = match self.decision.as_str() {
            "approve" => true,
            "reject" => false,
            other => {
                return Err(refused(format!("`decision` is approve or reject, not {other:?}")));
            }
        };
        let findings = self.findings.into_iter().flatten().map(FindingInput::finding);
        let rulings =
            self.rulings.into_iter().flatten().map(|RulingInput { finding, upheld, reason }| {
                syntax::explained(Ruling { finding, upheld, reason: reason.unwrap_or_default() })
            });
        Ok(Verdict {
            approved,
            findings: findings.collect::<Result<_, _>>()?,
            reason: self.reason.unwrap_or_default(),
            rulings: rulings.collect::<Result<_, _>>().map_err(refused)?,
        })
    }
}

impl FindingInput {
    fn finding(self) -> Result<Finding, Error> {
        let severity = self.severity.as_deref().map_or(Some(Severity::default()), syntax::severity);
        Ok(Finding {
            severity: severity.ok_or_else(|| refused("`severity` is minor, major or critical"))?,
            file: self.file.unwrap_or_default(),
            line: self.line.unwrap_or_default(),
            text: self.text,
            ..Finding::default()
        })
    }
}
