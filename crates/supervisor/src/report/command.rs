//! `retake report`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand, ValueEnum};
use retake_core::outcome::Verdict;
use retake_core::plan::{Budget, MAX_SUBTASKS_BYTES};
use retake_core::{Tokens, Usage};

use super::{Error, Report, Reporter, refused, syntax};
use crate::watch::say;

/// The exit code for bad input.
const REFUSED: u8 = 2;

/// The arguments of `retake report`.
#[derive(Debug, Args)]
pub struct ReportArgs {
    #[command(subcommand)]
    what: What,
}

#[derive(Debug, Subcommand)]
enum What {
    /// Give an evaluator's or an arbiter's verdict
    Verdict(VerdictArgs),
    /// Say what was done: the commit message, which reviewers and later tasks see
    Summary {
        /// A short first line, then what a reviewer should know. - is standard input
        #[arg(allow_hyphen_values = true)]
        text: OsString,
    },
    /// Ask a person, whose answer starts the next turn
    Question {
        /// The question, with all that is needed to answer it. - is standard input
        #[arg(allow_hyphen_values = true)]
        text: OsString,
    },
    /// Create subtasks, which land before the next turn starts
    Subtasks {
        /// A list of tasks in YAML or JSON, or - for standard input
        file: PathBuf,
    },
    /// Add to what a command agent has used
    Usage(UsageArgs),
}

#[derive(Debug, Args)]
struct VerdictArgs {
    /// Whether the change may land
    decision: Decision,
    /// What is wrong. It may start with [minor], [major] or [critical], and then with "path:line: "
    #[arg(long = "finding", value_name = "TEXT", allow_hyphen_values = true)]
    findings: Vec<OsString>,
    /// The reason for the decision
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<OsString>,
    /// As the arbiter, agree with finding N
    #[arg(long, value_name = "N[:REASON]")]
    uphold: Vec<OsString>,
    /// As the arbiter, set finding N aside
    #[arg(long, value_name = "N:REASON")]
    dismiss: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Decision {
    Approve,
    Reject,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = true)]
struct UsageArgs {
    /// US dollars
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    usd: Option<f64>,
    /// Tokens that the model read
    #[arg(long, value_name = "N")]
    input_tokens: Option<u64>,
    /// Tokens that the model wrote
    #[arg(long, value_name = "N")]
    output_tokens: Option<u64>,
}

/// Runs `retake report`. A report that is refused gives its reason on standard error, and exit code 2.
pub fn report(args: ReportArgs) -> ExitCode {
    match Reporter::from_environment().and_then(|reporter| reporter.submit(args.what.report()?)) {
        Ok(said) => {
            // The report stands whether or not anybody reads this.
            writeln!(io::stdout(), "{said}").ok();
            ExitCode::SUCCESS
        }
        Err(error) => fail(&error),
    }
}

pub(super) fn fail(error: &Error) -> ExitCode {
    say(&format!("error: {error}"));
    match error {
        Error::Refused(_) => ExitCode::from(REFUSED),
        Error::Io(_) => ExitCode::FAILURE,
    }
}

impl What {
    fn report(self) -> Result<Report, Error> {
        Ok(match self {
            Self::Verdict(verdict) => Report::Verdict(verdict.verdict()?),
            Self::Summary { text } => Report::Summary(given(&text)?),
            Self::Question { text } => Report::Question(given(&text)?),
            Self::Subtasks { file } => Report::Subtasks(read(&file)?),
            Self::Usage(usage) => Report::Usage(usage.usage()?),
        })
    }
}

impl VerdictArgs {
    fn verdict(self) -> Result<Verdict, Error> {
        let upheld = self.uphold.iter().map(|it| syntax::ruling(&it.to_string_lossy(), true));
        let dismissed = self.dismiss.iter().map(|it| syntax::ruling(&it.to_string_lossy(), false));
        Ok(Verdict {
            approved: self.decision == Decision::Approve,
            findings: self
                .findings
                .iter()
                .map(|it| syntax::finding(&it.to_string_lossy()))
                .collect(),
            reason: self.reason.unwrap_or_default().to_string_lossy().into_owned(),
            rulings: upheld.chain(dismissed).collect::<Result<_, _>>().map_err(refused)?,
        })
    }
}

impl UsageArgs {
    fn usage(self) -> Result<Usage, Error> {
        let (input, output) = (self.input_tokens, self.output_tokens);
        let tokens = input.or(output).map(|_| Tokens {
            input: input.unwrap_or_default(),
            output: output.unwrap_or_default(),
            ..Tokens::default()
        });
        Ok(Usage {
            cost: self.usd.map(Budget::dollars).transpose().map_err(refused)?,
            tokens,
            ..Usage::default()
        })
    }
}

/// A text, or standard input for `-`.
fn given(text: &OsStr) -> Result<String, Error> {
    if text == "-" { read(text.as_ref()) } else { Ok(text.to_string_lossy().into_owned()) }
}

fn read(file: &Path) -> Result<String, Error> {
    let read = || -> io::Result<String> {
        let source: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        let mut bytes = Vec::new();
        source.take(MAX_SUBTASKS_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_SUBTASKS_BYTES {
            return Err(io::Error::other(format!("it has more than {MAX_SUBTASKS_BYTES} bytes")));
        }
        String::from_utf8(bytes).map_err(io::Error::other)
    };
    read().map_err(|error| refused(format!("could not read {}: {error}", file.display())))
}
