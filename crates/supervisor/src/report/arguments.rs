//! The arguments of the MCP tools. Each type both parses them and gives their schema, so the comment
//! on a field is what the model reads.

use retake_core::outcome::{Finding, Ruling, Severity, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Error, refused, syntax};

#[derive(Deserialize, JsonSchema)]
pub(super) struct SummaryInput {
    /// The commit message.
    pub summary: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct QuestionInput {
    /// The question, complete in itself.
    pub question: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SubtasksInput {
    /// Those that edit the same lines will conflict.
    #[schemars(with = "Vec<OfferedSubtask>")]
    tasks: Value,
}

// The fields of a task that a model is told of. The plan reader parses the list, so that its rules
// and errors are those of `retake report subtasks`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct OfferedSubtask {
    /// A short name, such as `parser`, that no other subtask has.
    key: String,
    /// One line for people.
    title: Option<String>,
    /// What to do. Its agent does not see your conversation.
    prompt: String,
    /// Keys of the subtasks in this list whose code it needs first.
    needs: Option<Vec<String>>,
    /// Shell commands that must pass, beside those that it inherits.
    checks: Option<Vec<String>>,
    /// One of the plan's agents. By default, this task's.
    agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VerdictInput {
    #[schemars(extend("enum" = ["approve", "reject"]))]
    decision: String,
    /// What is wrong: one entry for each fault.
    findings: Option<Vec<FindingInput>>,
    /// The reason for the decision, in a sentence or two.
    reason: Option<String>,
    /// Your word on the evaluators' findings. An upheld one counts as your own.
    rulings: Option<Vec<RulingInput>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a finding: an object with `text`")]
struct FindingInput {
    /// minor: no reason to reject. major, the default: must be fixed. critical: loses data, breaks
    /// users or opens a hole.
    #[schemars(extend("enum" = ["minor", "major", "critical"]))]
    severity: Option<String>,
    /// The file's path from the top of the repository.
    file: Option<String>,
    /// The line in that file, from 1.
    line: Option<u32>,
    /// What is wrong, and what would put it right.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a ruling: an object with `finding` and `upheld`")]
struct RulingInput {
    /// The finding's number, as your prompt gives it.
    finding: u32,
    /// True if the builder must fix it.
    upheld: bool,
    /// Why. Needed to dismiss a finding.
    reason: Option<String>,
}

impl SubtasksInput {
    /// The list as text for the plan reader, unless it is null.
    pub fn text(self) -> Option<String> {
        match self.tasks {
            Value::Null => None,
            // Models sometimes send a list as the text of one.
            Value::String(list) => Some(list),
            list => Some(format!("{list:#}")),
        }
    }
}

impl VerdictInput {
    pub fn verdict(self) -> Result<Verdict, Error> {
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
