//! What an agent tells Retake. The command and the MCP tools both end here, in one file of the task
//! directory, so they work while every service is down.

mod arguments;
mod command;
mod mcp;
mod schema;
mod syntax;
mod tools;

use std::io;
use std::path::PathBuf;

use retake_core::Usage;
use retake_core::outcome::{Built, MAX_TEXT, Verdict};
use retake_core::plan::{self, SubtaskLimits, TaskSpec};
use retake_core::warning::{Warning, WarningKind};
use retake_git::Ignored;
use retake_proto::v1::job::Work;
use retake_proto::v1::{self, AgentKind, BuildJob, Job, ReviewJob};
use serde::{Deserialize, Serialize};

pub use self::command::{ReportArgs, report};
pub use self::mcp::serve_mcp;
use crate::{TaskDir, environment, files, job, scrutiny};

/// One thing that an agent says.
enum Report {
    Verdict(Verdict),
    Summary(String),
    Question(String),
    /// A list of tasks in YAML or JSON.
    Subtasks(String),
    Usage(Usage),
}

/// Why a report was not recorded. The text is addressed to the agent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn refused(reason: impl ToString) -> Error {
    Error::Refused(reason.to_string())
}

/// All that a job's agent has reported. The agent can write the file by other means too, so the
/// supervisor checks it again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reports {
    verdict: Option<v1::Verdict>,
    summary: String,
    question: Option<String>,
    subtasks: Vec<v1::TaskSpec>,
    usage: Option<v1::Usage>,
}

impl Reports {
    pub fn read(dir: &TaskDir) -> Result<Self, Error> {
        Ok(dir.read_reports()?.unwrap_or_default())
    }

    pub fn usage(&self) -> Usage {
        self.usage.unwrap_or_default().into()
    }

    /// Whether the agent has made one of the reports that end a turn.
    pub fn are_final(&self) -> bool {
        let Self { verdict, summary, question, subtasks, .. } = self;
        verdict.is_some() || !summary.is_empty() || question.is_some() || !subtasks.is_empty()
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn verdict(self, review: &ReviewJob) -> Result<Option<Verdict>, Error> {
        let verdict = self.verdict.map(Verdict::try_from).transpose().map_err(refused)?;
        verdict.map(|verdict| valid_verdict(verdict, review)).transpose()
    }

    /// A builder's result, without its commit.
    pub fn built(self, job: &Job, build: &BuildJob) -> Result<Built, Error> {
        self.check_exclusive()?;
        let unreported = !self.are_final() && !runs_a_command(job);
        let subtasks = self.subtasks.into_iter().map(TaskSpec::try_from);
        let subtasks: Vec<_> = subtasks.collect::<Result<_, _>>().map_err(refused)?;
        if !subtasks.is_empty() {
            plan::validate_subtasks(&subtasks, &limits(build)?).map_err(refused)?;
        }
        let Self { summary, question, .. } = self;
        Ok(Built { summary, question, subtasks, unreported, ..Built::default() })
    }

    /// Takes in a report, and says what comes of it.
    fn add(&mut self, job: &Job, report: Report) -> Result<String, Error> {
        let (said, replaced) = match (report, &job.work) {
            (Report::Verdict(verdict), Some(Work::Evaluate(review) | Work::Arbitrate(review))) => {
                let verdict = valid_verdict(verdict, review)?;
                ("The verdict is recorded.", self.verdict.replace((&verdict).into()).is_some())
            }
            (Report::Summary(text), Some(Work::Build(_))) => {
                let earlier = std::mem::replace(&mut self.summary, valid_text("summary", &text)?);
                ("The summary is recorded.", !earlier.is_empty())
            }
            (Report::Question(text), Some(Work::Build(_))) => (
                "The question is recorded. End your turn now: the answer starts your next one.",
                self.question.replace(valid_text("question", &text)?).is_some(),
            ),
            (Report::Subtasks(text), Some(Work::Build(build))) => {
                let tasks = plan::parse_subtasks(&text, &limits(build)?).map_err(refused)?;
                let earlier =
                    std::mem::replace(&mut self.subtasks, tasks.iter().map(Into::into).collect());
                let said = "The subtasks are recorded. They start when you end your turn, and your \
                            next turn starts when they have landed.";
                (said, !earlier.is_empty())
            }
            (Report::Usage(mut usage), _) if runs_a_command(job) => {
                usage += self.usage();
                self.usage = v1::Usage::known(usage);
                ("The usage is added.", false)
            }
            (report, _) => return Err(out_of_phase(&report, job)),
        };
        self.check_exclusive()?;
        Ok(format!("{said}{}", if replaced { " This replaces your earlier report." } else { "" }))
    }

    fn check_exclusive(&self) -> Result<(), Error> {
        if self.question.is_some() && !self.subtasks.is_empty() {
            return Err(refused(
                "a turn ends with a question or with subtasks, not both: the one that you \
                 reported first stands, so keep the other for your next turn",
            ));
        }
        Ok(())
    }
}

/// The job that this process was started under.
struct Reporter {
    dir: TaskDir,
    job: Job,
}

impl Reporter {
    fn from_environment() -> Result<Self, Error> {
        let path = std::env::var_os(environment::TASK_DIR).map(PathBuf::from).ok_or_else(|| {
            refused("RETAKE_TASK_DIR is not set: only an agent that Retake started can report")
        })?;
        let opened = TaskDir::around(&path).and_then(|dir| Ok(Self { job: dir.job()?, dir }));
        opened.map_err(|error| refused(format!("RETAKE_TASK_DIR is not a job's: {error}")))
    }

    fn submit(&self, report: Report) -> Result<String, Error> {
        let file = self.dir.reports();
        // An agent's tools may run at once.
        let lock = files::open_lock(&file.with_extension("lock"))?;
        lock.lock()?;
        let mut reports = Reports::read(&self.dir)?;
        let is_summary = matches!(report, Report::Summary(_));
        let said = reports.add(&self.job, report)?;
        files::replace_json(&file, &reports)?;
        Ok(said + &is_summary.then(|| self.about_ignored_work()).flatten().unwrap_or_default())
    }

    /// A builder that is about to end can still keep such files, at the price of no further job.
    fn about_ignored_work(&self) -> Option<String> {
        self.job.repository.as_ref()?;
        let link = self.dir.home().task_checkout(&self.job.run_id, self.job.task_id).ok()?;
        let checkout = self.dir.home().pool().held_by(&link)?;
        let ignored = Ignored::seen_by_agent(&checkout).ok()?;
        let Some(Work::Build(build)) = &self.job.work else { return None };
        let work = scrutiny::ignored_work(&ignored, &build.request, &[]);
        let text = "Git ignores these files, so they will not be in your commit. If the task needs \
                    one, add it with `git add -f` before you end.";
        Some(format!("\n{}", Warning::about(WarningKind::Ignored, text, scrutiny::names(&work))?))
    }
}

fn valid_verdict(verdict: Verdict, review: &ReviewJob) -> Result<Verdict, Error> {
    verdict.validate(review.finding_count as usize).map_err(refused)?;
    Ok(verdict)
}

fn valid_text(what: &str, text: &str) -> Result<String, Error> {
    match text.trim() {
        "" => Err(refused(format!("the {what} is blank"))),
        text if text.len() > MAX_TEXT => {
            Err(refused(format!("the {what} has {} bytes: cut it to {MAX_TEXT}", text.len())))
        }
        text => Ok(text.to_owned()),
    }
}

fn limits(build: &BuildJob) -> Result<SubtaskLimits, Error> {
    build.subtask_limits.clone().unwrap_or_default().try_into().map_err(refused)
}

fn agent_kind(job: &Job) -> Option<AgentKind> {
    Some(job::call(job)?.agent.as_ref()?.kind())
}

fn runs_a_command(job: &Job) -> bool {
    matches!(agent_kind(job), Some(AgentKind::Command | AgentKind::Unspecified))
}

fn out_of_phase(report: &Report, job: &Job) -> Error {
    let rule = match report {
        Report::Verdict(_) => "only an evaluator or an arbiter gives a verdict",
        Report::Summary(_) => "only a builder gives a summary",
        Report::Question(_) => "only a builder can ask a question",
        Report::Subtasks(_) => "only a builder can create subtasks",
        Report::Usage(_) => {
            return refused("only an agent of kind `command` reports usage: others' is counted");
        }
    };
    refused(format!("{rule}, and this job's phase is `{}`", job::phase(job)))
}
