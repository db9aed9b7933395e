//! How agents, evaluators and checks have done.

use retake_core::text::first_line;
use retake_proto::v1::{AgentStats, EvaluatorStats, FlakyCheck, Stats, Usage};

use super::line::{Line, Tone};
use super::table::Table;
use super::words::{self, count};

/// How many of the flakiest checks are shown.
const MAX_CHECKS: usize = 10;
const MAX_COMMAND: usize = 200;
const NOTHING: &str = "-";

/// A table for each kind of thing that there is any of.
pub fn tables(stats: &Stats, width: Option<usize>) -> Vec<Line> {
    let Stats { runs, agents, evaluators, flaky_checks } = stats;
    let mut lines = vec![Line::of(Tone::Strong, count(*runs, "run"))];
    let tables = [
        builders(agents).fit(width, &[0]),
        reviewers(evaluators).fit(width, &[1, 0]),
        checks(flaky_checks).fit(width, &[0]),
    ];
    for table in tables.into_iter().filter(|table| table.len() > 1) {
        lines.extend([Line::default()].into_iter().chain(table));
    }
    if !agents.is_empty() {
        let note = "A task counts for its first builder, with all its attempts and reviews.";
        lines.extend([Line::default(), Line::of(Tone::Faint, note)]);
    }
    lines
}

fn builders(agents: &[AgentStats]) -> Table<7> {
    let headings =
        ["BUILDER", "TASKS", "FIRST TRY", "LANDED", "COST/LANDED", "TIME/LANDED", "RESCUED"];
    let mut table = Table::headed(headings);
    for it in agents {
        let seconds = (it.landed_millis / 1_000).checked_div(it.landed);
        let time = seconds.map(|seconds| words::span(seconds.try_into().unwrap_or(i64::MAX)));
        table.row(cells([
            agent(&it.agent, &it.model),
            it.tasks.to_string(),
            percent(it.landed_first, it.tasks),
            percent(it.landed, it.tasks),
            cost_each(it.usage, it.unpriced_jobs, it.landed),
            time.unwrap_or(NOTHING.into()),
            match it.takeovers {
                0 => NOTHING.into(),
                all => format!("{} of {all}", it.takeovers_landed),
            },
        ]));
    }
    table
}

fn reviewers(evaluators: &[EvaluatorStats]) -> Table<8> {
    let headings =
        ["EVALUATOR", "AGENT", "REVIEWS", "FINDINGS", "UPHELD", "DISMISSED", "ALONE", "COST"];
    let mut table = Table::headed(headings);
    for it in evaluators {
        table.row(cells([
            it.evaluator.clone(),
            agent(&it.agent, &it.model),
            it.reviews.to_string(),
            it.findings.to_string(),
            it.upheld.to_string(),
            it.dismissed.to_string(),
            it.sole_catches.to_string(),
            cost_each(it.usage, it.unpriced_jobs, 1),
        ]));
    }
    table
}

fn checks(checks: &[FlakyCheck]) -> Table<3> {
    let mut table = Table::headed(["FLAKY CHECK", "FLAKES", "RUNS"]);
    for FlakyCheck { command, flakes, runs } in checks.iter().take(MAX_CHECKS) {
        table.row(cells([first_line(command, MAX_COMMAND), flakes.to_string(), runs.to_string()]));
    }
    table
}

fn cells<const N: usize>(texts: [String; N]) -> [Line; N] {
    texts.map(|text| Line::of(Tone::Plain, text))
}

fn agent(name: &str, model: &str) -> String {
    if model.is_empty() { name.to_owned() } else { format!("{name} ({model})") }
}

/// Rounded down, so that only all of them make 100%.
fn percent(part: u64, all: u64) -> String {
    part.saturating_mul(100).checked_div(all).map_or(NOTHING.into(), |share| format!("{share}%"))
}

fn cost_each(usage: Option<Usage>, unpriced_jobs: u64, number: u64) -> String {
    if number == 0 {
        return NOTHING.into();
    }
    let each = usage.map(|it| Usage { cost_usd: it.cost_usd.map(|usd| usd / number as f64), ..it });
    words::dollars_so_far(each.as_ref(), unpriced_jobs).unwrap_or("unknown".into())
}
