//! `list`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use retake_proto::Timestamp;
use retake_proto::v1::{ListRunsRequest, Run, RunState};

use crate::context::Context;
use crate::view::line::{Line, Tone};
use crate::view::table::Table;
use crate::view::words;
use crate::{args, output};

/// How many runs a person is shown unless they ask for more.
const GLANCE: usize = 30;

#[derive(Debug, Args)]
pub struct ListArgs {
    /// Only runs with these words in their title, labels, repository, creator or namespace, or at the start of their id
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only runs in this state
    #[arg(long, value_delimiter = ',')]
    state: Vec<State>,
    /// Only runs with this label
    #[arg(long, value_name = "KEY=VALUE", value_parser = args::label)]
    label: Vec<(String, String)>,
    /// Only runs in which a task waits for a person
    #[arg(long)]
    needs_person: bool,
    /// At most this many [default: 30 on a terminal, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum State {
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
    Deleting,
}

impl From<State> for RunState {
    fn from(state: State) -> Self {
        match state {
            State::Running => Self::Running,
            State::Waiting => Self::Waiting,
            State::Completed => Self::Completed,
            State::Failed => Self::Failed,
            State::Cancelled => Self::Cancelled,
            State::Deleting => Self::Deleting,
        }
    }
}

pub async fn list(context: &Context, args: ListArgs) -> Result<()> {
    let filter = ListRunsRequest {
        states: args.state.into_iter().map(|state| RunState::from(state).into()).collect(),
        labels: args.label.into_iter().collect(),
        needs_person: args.needs_person,
        search: args.search.unwrap_or_default(),
        ..Default::default()
    };
    let api = context.api()?;
    if !filter.search.is_empty() {
        api.refuse_old_server("search").await?;
    }
    let glance = (output::is_terminal() && !context.json).then_some(GLANCE);
    let limit = args.limit.or(glance).unwrap_or(usize::MAX);
    let mut runs = api.runs(filter.clone(), limit.saturating_add(1)).await?;
    let has_more = runs.len() > limit;
    runs.truncate(limit);
    if context.json {
        return output::json_list("runs", &runs);
    }
    if !runs.is_empty() {
        output::print(table(&runs, &retake_proto::time::now(), output::width()))?;
    }
    let remark = match (has_more, runs.is_empty()) {
        (true, _) => "There are older runs: raise --limit to see them.".to_owned(),
        (false, true) if filter != ListRunsRequest::default() => "No run matches.".to_owned(),
        (false, true) => format!("No runs yet. Try `{}`.", context.hints.command("demo")),
        (false, false) => return Ok(()),
    };
    output::note([Line::of(Tone::Faint, remark)]);
    Ok(())
}

/// Runs, one to a row.
pub fn table(runs: &[Run], now: &Timestamp, width: Option<usize>) -> Vec<Line> {
    let mut table = Table::headed(["RUN", "STATE", "DONE", "COST", "CHANGED", "TITLE"]);
    for run in runs {
        let progress = run.progress.unwrap_or_default();
        let attention = match run.state() {
            _ if run.needs_person => ", needs you",
            RunState::Running if progress.stopped_positions > 0 => ", a task has stopped",
            _ => "",
        };
        table.row([
            Line::of(Tone::Strong, &run.id),
            words::run_state(run.state()).with(Tone::Attention, attention),
            Line::of(
                Tone::Plain,
                format!("{}/{}", progress.completed_positions, progress.positions),
            ),
            Line::of(Tone::Plain, words::cost(run)),
            Line::of(Tone::Plain, words::ago(run.update_time.as_ref(), now)),
            Line::of(Tone::Plain, &run.title),
        ]);
    }
    table.fit(width, &[5])
}
