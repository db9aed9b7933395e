//! A run's tree of positions, in as many rows as there is room for.

use std::collections::{BTreeMap, BTreeSet};

use retake_core::text::first_line;
use retake_proto::Timestamp;
use retake_proto::v1::{Decision, Phase, Task, TaskState, WaitCause, WaitReason, Waiting};

use super::line::{Line, Tone};
use super::model::{RunView, end_time};
use super::table::Table;
use super::words;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// The most bytes of a reason that a row shows.
const MAX_REASON: usize = 60;

/// The room for a drawing, and the moment that it shows.
#[derive(Clone, Copy, Debug)]
pub struct Canvas {
    pub rows: usize,
    /// None where lines may be of any length.
    pub columns: Option<usize>,
    pub now: Timestamp,
    /// Whether it will be redrawn, so that what runs can spin.
    pub animated: bool,
}

/// The nodes below `None`, each after its parent, with the branches that lead to it.
pub fn outline<K: Ord + Copy>(children: &BTreeMap<Option<K>, Vec<K>>) -> Vec<(String, K)> {
    /// Deeper levels are not indented further, so that a row's length has a bound.
    const MAX_INDENT: usize = 400;
    let roots = children.get(&None).into_iter().flatten().rev();
    let mut stack: Vec<_> = roots.map(|&root| (String::new(), String::new(), root)).collect();
    let mut rows = Vec::new();
    while let Some((branch, trunk, node)) = stack.pop() {
        rows.push((branch, node));
        for (index, &child) in children.get(&Some(node)).into_iter().flatten().rev().enumerate() {
            let (branch, below) =
                if index == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let below = if trunk.len() < MAX_INDENT { below } else { "" };
            stack.push((format!("{trunk}{branch}"), format!("{trunk}{below}"), child));
        }
    }
    rows
}

/// The tree. If it does not fit, it shows what matters most, and counts the rest.
pub fn draw(view: &RunView, canvas: &Canvas) -> Vec<Line> {
    let fits = view.positions() <= canvas.rows;
    let shown = choose(view, if fits { canvas.rows } else { canvas.rows.saturating_sub(1) });
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for task in shown.iter().filter_map(|&anchor| view.at(anchor)) {
        let parent = view.parent(task).filter(|parent| shown.contains(parent));
        children.entry(parent).or_default().push(task.anchor_id);
    }
    let mut table = Table::default();
    for (branch, anchor) in outline(&children) {
        if let Some(task) = view.at(anchor) {
            table.row(row(view, task, &branch, canvas));
        }
    }
    let mut lines = table.fit(canvas.columns, &[1, 2, 0]);
    if !fits && canvas.rows > 0 {
        let rest = words::count(view.positions() - shown.len(), "more task");
        lines.push(Line::of(Tone::Faint, format!("… and {rest}")));
    }
    lines
}

/// At most `rows` anchors: the most interesting positions, with those above them.
fn choose(view: &RunView, rows: usize) -> BTreeSet<u32> {
    let mut shown = BTreeSet::new();
    for task in view.by_interest() {
        let lineage = [task].into_iter().chain(view.above(task));
        let missing = lineage.map(|task| task.anchor_id).take_while(|at| !shown.contains(at));
        let missing: Vec<_> = missing.take(rows - shown.len()).collect();
        shown.extend(missing);
        if shown.len() == rows {
            break;
        }
    }
    shown
}

fn row(view: &RunView, task: &Task, branch: &str, canvas: &Canvas) -> [Line; 6] {
    let key = task.path.rsplit('/').next().unwrap_or_default();
    let name = Line::of(Tone::Faint, branch).append(mark(task, canvas)).plain(" ");
    let start = view.task(task.anchor_id).and_then(|first| first.start_time);
    // The tasks above a failed one never end, but their run does.
    let end = task.end_time.or(end_time(view.run()));
    let elapsed = start.map(|start| words::between(&start, &end.unwrap_or(canvas.now)));
    let attempt = (task.attempt > 1).then(|| format!("attempt {}", task.attempt));
    let cost = words::dollars_so_far(task.total_usage.as_ref(), task.unpriced_jobs);
    let faint = |text: Option<String>| Line::of(Tone::Faint, text.unwrap_or_default());
    [
        name.with(Tone::Strong, key),
        Line::of(Tone::Plain, if task.title == key { "" } else { &task.title }),
        status(task, &canvas.now),
        Line::of(Tone::Attention, attempt.unwrap_or_default()),
        faint(elapsed),
        faint(cost),
    ]
}

fn mark(task: &Task, canvas: &Canvas) -> Line {
    let turn = SPINNER[canvas.now.nanos.unsigned_abs() as usize / 100_000_000 % SPINNER.len()];
    let (tone, mark) = match task.state() {
        _ if task.skipped => (Tone::Faint, "–"),
        TaskState::Running => (Tone::Busy, if canvas.animated { turn } else { "●" }),
        TaskState::Ready | TaskState::Blocked => (Tone::Busy, "○"),
        TaskState::Pending | TaskState::Unspecified => (Tone::Faint, "·"),
        TaskState::Waiting => (Tone::Attention, "?"),
        TaskState::Completed if !task.warnings.is_empty() => (Tone::Attention, "!"),
        TaskState::Completed => (Tone::Good, "✓"),
        TaskState::Failed | TaskState::Rejected => (Tone::Bad, "✗"),
        TaskState::Cancelled => (Tone::Faint, "–"),
    };
    Line::of(tone, mark)
}

fn status(task: &Task, now: &Timestamp) -> Line {
    match (task.state(), &task.waiting) {
        _ if task.skipped => Line::of(Tone::Attention, "skipped"),
        (TaskState::Completed, _) if task.unchanged => Line::of(Tone::Attention, "no change"),
        (TaskState::Completed, _) if !task.warnings.is_empty() => Line::of(
            Tone::Attention,
            format!("landed, {}", words::count(task.warnings.len(), "warning")),
        ),
        (TaskState::Completed, _) if task.commit.is_empty() => Line::of(Tone::Good, "completed"),
        (TaskState::Completed, _) => Line::of(Tone::Good, "landed"),
        (TaskState::Failed, _) => Line::of(Tone::Bad, "failed"),
        (TaskState::Rejected, _) => Line::of(Tone::Bad, "rejected"),
        (TaskState::Cancelled, _) => Line::of(Tone::Faint, "cancelled"),
        (TaskState::Running, _) => activity(task),
        (_, Some(waiting)) => wait(task, waiting, now),
        (_, None) => Line::of(Tone::Faint, "waiting"),
    }
}

/// The phase, with a mark for each evaluator that has answered or is reading.
fn activity(task: &Task) -> Line {
    let line = Line::of(Tone::Busy, words::doing(task.phase()));
    if !matches!(task.phase(), Phase::Evaluate | Phase::Arbitrate) {
        return line;
    }
    let verdicts = task.evaluations.iter().filter_map(|evaluation| evaluation.verdict.as_ref());
    let line = verdicts.fold(line.plain(" "), |line, verdict| match verdict.decision() {
        Decision::Approve => line.with(Tone::Good, "✓"),
        _ => line.with(Tone::Bad, "✗"),
    });
    let reading = task.jobs.iter().filter(|job| job.end_time.is_none());
    line.faint("·".repeat(reading.filter(|job| job.phase() == Phase::Evaluate).count()))
}

fn wait(task: &Task, waiting: &Waiting, now: &Timestamp) -> Line {
    let faint = |text: &str| Line::of(Tone::Faint, first_line(text, MAX_REASON));
    let keys = waiting.paths.iter().filter_map(|path| path.rsplit('/').next());
    let keys = keys.collect::<Vec<_>>().join(", ");
    let pause = |why: &str| {
        let left = waiting.end_time.map(|end| format!(" for {}", words::between(now, &end)));
        Line::of(Tone::Attention, why).faint(left.unwrap_or_default())
    };
    match waiting.cause() {
        WaitCause::Batch => return faint(&format!("landing with {keys}")),
        WaitCause::Resolution => return faint(&format!("waits for the conflict of {keys}")),
        WaitCause::Base => return faint(&format!("waits for {keys} to mend a check")),
        WaitCause::BudgetShare => return faint("waits for a share of the budget"),
        WaitCause::NewerExecutor => return Line::of(Tone::Attention, "needs a newer executor"),
        WaitCause::Sandbox => {
            return Line::of(Tone::Attention, format!("needs {}", waiting.detail));
        }
        WaitCause::Outage => return pause("provider outage, paused"),
        WaitCause::Run => return faint("queued after another run"),
        WaitCause::Forge => return faint("waits for the forge service"),
        WaitCause::Unspecified => {}
    }
    match waiting.reason() {
        WaitReason::Answer => Line::of(Tone::Attention, "has a question"),
        WaitReason::Approval => Line::of(Tone::Attention, "needs approval"),
        WaitReason::SubtaskApproval => Line::of(Tone::Attention, "subtasks need approval"),
        WaitReason::RateLimit => pause("rate limited"),
        WaitReason::Needs => faint(&format!("needs {keys}")),
        WaitReason::Parent => faint("not started"),
        WaitReason::Subtasks => faint("waits for subtasks"),
        WaitReason::LandingTurn => faint("waits to land"),
        WaitReason::Executor => faint(&format!("queued to {}", words::phase(task.phase()))),
        WaitReason::Unspecified => faint(&waiting.detail),
    }
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::{Evaluation, JobRecord, Run, RunState, Usage, Verdict};

    use super::*;
    use crate::view::fixtures::{fix_attempt, run, task, text};

    fn canvas(rows: usize, columns: usize) -> Canvas {
        Canvas { rows, columns: Some(columns), now: Timestamp::default(), animated: false }
    }

    #[test]
    fn a_tree_shows_each_position_once_under_its_parent() {
        let mut reviewed = task(3, 2, "api/routes", TaskState::Running);
        reviewed.set_phase(Phase::Evaluate);
        let verdict = Verdict { decision: Decision::Approve.into(), ..Verdict::default() };
        reviewed.evaluations = vec![Evaluation { evaluator: "a".into(), verdict: Some(verdict) }];
        reviewed.jobs = vec![JobRecord { phase: Phase::Evaluate.into(), ..JobRecord::default() }];
        let mut docs = task(4, 1, "docs", TaskState::Pending);
        let (reason, paths) = (WaitReason::Needs.into(), vec!["api".into()]);
        docs.waiting = Some(Waiting { reason, paths, ..Waiting::default() });
        let tasks = [task(1, 0, ".", TaskState::Blocked), task(2, 1, "api", TaskState::Blocked)];
        let view =
            RunView::new(run(tasks.into_iter().chain(fix_attempt(reviewed, 5)).chain([docs])));
        assert_eq!(
            text(&draw(&view, &canvas(10, 80))),
            "○ .             waiting\n\
             ├─ ○ api        waiting\n\
             │  └─ ● routes  evaluating ✓·  attempt 2\n\
             └─ · docs       needs api\n"
        );
    }

    #[test]
    fn a_wait_is_told_by_its_cause() {
        for (reason, cause, expected) in [
            (WaitReason::LandingTurn, WaitCause::Unspecified, "waits to land"),
            (WaitReason::LandingTurn, WaitCause::Batch, "landing with db"),
            (WaitReason::LandingTurn, WaitCause::Resolution, "waits for the conflict of db"),
            (WaitReason::Needs, WaitCause::Base, "waits for db to mend a check"),
            (WaitReason::Executor, WaitCause::BudgetShare, "waits for a share of the budget"),
            (WaitReason::Executor, WaitCause::NewerExecutor, "needs a newer executor"),
            (WaitReason::RateLimit, WaitCause::Outage, "provider outage, paused for 1m30s"),
        ] {
            let (reason, cause, paths) = (reason.into(), cause.into(), vec!["api/db".into()]);
            let end_time = Some(Timestamp { seconds: 90, nanos: 0 });
            let waiting = Some(Waiting { reason, cause, paths, end_time, ..Waiting::default() });
            let task = Task { waiting, ..task(2, 1, "api/a", TaskState::Ready) };
            assert_eq!(status(&task, &Timestamp::default()).to_string(), expected);
        }
    }

    #[test]
    fn the_time_of_an_unfinished_task_stops_when_its_run_has_failed() {
        let at = |seconds| Timestamp { seconds, nanos: 0 };
        let root = Task { start_time: Some(at(0)), ..task(1, 0, ".", TaskState::Blocked) };
        let shown = |state: RunState| {
            let run = Run { state: state.into(), update_time: Some(at(7)), ..run([root.clone()]) };
            text(&draw(&RunView::new(run), &Canvas { now: at(50), ..canvas(10, 80) }))
        };
        assert!(shown(RunState::Failed).ends_with(" 7s\n"));
        assert!(shown(RunState::Running).ends_with(" 50s\n"));
    }

    #[test]
    fn a_cost_is_a_lower_bound_only_where_a_job_reported_none() {
        let priced = |id, unpriced_jobs| Task {
            total_usage: Some(Usage { cost_usd: Some(1.0), ..Usage::default() }),
            unpriced_jobs,
            ..task(id, id - 1, "t", TaskState::Completed)
        };
        let mut run = run([priced(1, 1), priced(2, 0)]);
        run.progress.as_mut().unwrap().unpriced_jobs = 1;
        let lines = draw(&RunView::new(run), &canvas(10, 80));
        assert!(lines[0].to_string().ends_with(" ≥$1.00"));
        assert!(lines[1].to_string().ends_with(" $1.00"));
    }

    #[test]
    fn a_huge_tree_fits_and_keeps_what_needs_attention() {
        let leaves = (2..=100_000).map(|id| {
            let state = if id == 77_777 { TaskState::Waiting } else { TaskState::Ready };
            Task { title: "long ".repeat(20), ..task(id, 1, &format!("t{id}"), state) }
        });
        let root = task(1, 0, ".", TaskState::Blocked);
        let lines = draw(&RunView::new(run([root].into_iter().chain(leaves))), &canvas(10, 50));
        assert_eq!(lines.len(), 10);
        assert!(lines.iter().all(|line| line.width() <= 50));
        assert!(text(&lines).contains("? t77777"));
        assert_eq!(lines[9].to_string(), "… and 99991 more tasks");
    }

    #[test]
    fn a_deep_tree_in_a_tiny_window_shows_the_task_at_work() {
        let state = |id| if id == 30 { TaskState::Running } else { TaskState::Blocked };
        let view =
            RunView::new(run((1..=30).map(|id| task(id, id - 1, &format!("t{id}"), state(id)))));
        for rows in 0..5 {
            let lines = draw(&view, &canvas(rows, 40));
            assert_eq!(lines.len(), rows);
            assert_eq!(text(&lines).contains("● t30"), rows > 1);
        }
    }
}
