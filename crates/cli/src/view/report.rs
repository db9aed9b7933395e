//! Where a run stands, in full: what `status` prints, and `run` at its end.

use retake_proto::Timestamp;
use retake_proto::v1::{
    FailureCause, Run, RunState, Task, TaskSpec, TaskState, WaitCause, WaitReason,
};

use super::caveats::{BaseFailures, caveats};
use super::hints::Hints;
use super::line::{Line, Tone, block};
use super::model::{RunView, end_time};
use super::section::{Detail, excerpt, findings, name, section, titled};
use super::tree::{self, Canvas};
use super::words::{self, count, task_name};
use super::{advice, pull_requests, warnings};

/// The run in one line.
pub fn headline(run: &Run, now: &Timestamp) -> Line {
    let progress = run.progress.unwrap_or_default();
    let end = end_time(run).unwrap_or(*now);
    let facts = [
        Some(format!("{}/{} done", progress.completed_positions, progress.positions)),
        (progress.skipped_positions > 0).then(|| format!("{} skipped", progress.skipped_positions)),
        run.create_time.map(|start| words::between(&start, &end)),
        words::dollars(run.usage.as_ref()).map(|_| words::cost(run)),
        (run.active_subagents > 0).then(|| count(run.active_subagents, "active subagent")),
    ];
    let line =
        Line::of(Tone::Strong, format!("Run {} ", run.id)).append(words::run_state(run.state()));
    facts.into_iter().flatten().fold(line, |line, fact| line.faint(format!(" · {fact}")))
}

/// The tree, what went wrong on the way, the outcome, and what to type next.
pub fn report(view: &RunView, canvas: &Canvas, detail: Detail, hints: &Hints) -> Vec<Line> {
    let run = view.run();
    let current = |state| view.tasks().filter(move |task| task.current && task.state() == state);
    let rejected = view.tasks().filter(|task| task.rejection.is_some());
    let unchanged = current(TaskState::Completed).filter(|task| task.unchanged && !task.skipped);
    let base = BaseFailures::of(view);
    let way = [
        [vec![headline(run, &canvas.now)], tree::draw(view, canvas)].concat(),
        section("Rejected", rejected, detail, |task| rejection(task, &base, detail)),
        section("Failed", current(TaskState::Failed), detail, |task| failure(task, &base, detail)),
        base.section(detail),
        section("Changed nothing", unchanged, detail, |task| vec![name(task)]),
    ];
    let end = [
        warnings::section(view, detail),
        stall(view).into_iter().collect(),
        section("Waiting for you", view.waiting(), detail, |task| {
            [request(task), hints.for_waiting(run, task)].concat()
        }),
        outcome(view, detail),
        titled("Next", hints.list(advice::next(view))),
    ];
    let parts = way.into_iter().chain(caveats(view, detail)).chain(end);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join(&Line::default())
}

/// Why nothing happens, if the run has jobs to do and none in flight.
pub fn stall(view: &RunView) -> Option<Line> {
    let is_queued = !view.run().after_run_id.is_empty() || view.run().forge.is_some();
    view.run().progress.filter(|it| it.running_jobs == 0 && (it.ready_jobs > 0 || is_queued))?;
    // Other ready tasks only wait behind these.
    let (task, why) = view.by_interest().find_map(|task| {
        let waiting = task.waiting.as_ref()?;
        let needs_a_slot = matches!(waiting.cause(), WaitCause::Run | WaitCause::Forge)
            || matches!(waiting.reason(), WaitReason::Executor | WaitReason::RateLimit);
        needs_a_slot.then_some((task, &waiting.detail))
    })?;
    Some(Line::of(Tone::Attention, format!("{} waits for ", task_name(&task.path))).plain(why))
}

/// What a waiting task wants of a person, in full.
pub fn request(task: &Task) -> Vec<Line> {
    let waiting = task.waiting.clone().unwrap_or_default();
    let mut lines = Vec::new();
    match waiting.reason() {
        WaitReason::Answer => {
            lines.push(name(task).plain(" asks:"));
            lines.extend(block("    ", Tone::Plain, &waiting.detail));
        }
        WaitReason::SubtaskApproval => {
            lines.push(name(task).plain(" proposes subtasks:"));
            lines.extend(proposal(&task.proposed_subtasks, "    "));
        }
        _ => {
            let line = name(task).plain(" needs approval");
            lines.push(match words::short(&task.commit) {
                "" => line,
                _ if task.unchanged => line.with(Tone::Attention, ", and changed nothing"),
                commit => line.plain(format!(" of commit {commit}")),
            });
            lines.extend(block("    ", Tone::Plain, &task.summary));
            lines.extend(task.warnings.iter().flat_map(|it| warnings::lines(it, Detail::BRIEF)));
        }
    }
    lines
}

/// Everything that approving these subtasks would start.
fn proposal(tasks: &[TaskSpec], indent: &str) -> Vec<Line> {
    let deeper = format!("{indent}  ");
    let mut lines = Vec::new();
    for task in tasks {
        lines.push(Line::of(Tone::Strong, format!("{indent}{}: ", task.key)).plain(&task.title));
        lines.extend(block(&deeper, Tone::Plain, &task.prompt));
        let needs = task.needs.iter().map(|key| ("needs", key));
        let agent = task.agent.iter().map(|name| ("agent", name));
        let checks = task.checks.iter().flat_map(|checks| &checks.values).map(|it| ("check", it));
        let facts = needs.chain(agent).chain(checks);
        lines
            .extend(facts.map(|(what, it)| Line::of(Tone::Faint, format!("{deeper}{what}: {it}"))));
        lines.extend(proposal(&task.tasks, &deeper));
    }
    lines
}

fn rejection(task: &Task, base: &BaseFailures, detail: Detail) -> Vec<Line> {
    let Some(rejection) = &task.rejection else { return Vec::new() };
    let title = name(task).plain(format!(", attempt {}: ", task.attempt));
    let mut lines = vec![title.append(words::rejection(rejection))];
    // The base's output is shown once, in a section of its own.
    let repeats_the_base = base.met_by(task).is_some_and(|failed| {
        failed.on_base.as_ref().is_some_and(|on_base| on_base.output == failed.output)
    });
    if !repeats_the_base {
        lines.extend(findings(&rejection.findings, detail));
    }
    lines
}

fn failure(task: &Task, base: &BaseFailures, detail: Detail) -> Vec<Line> {
    // One that the base stopped outright would only repeat the section on the base.
    let is_base = task.failure_cause() == FailureCause::Base && task.rejection.is_none();
    let why = match base.met_by(task).filter(|_| is_base) {
        Some(failed) => &format!("{} fails on the base too", words::code(&failed.command)),
        None => &task.failure,
    };
    [vec![name(task)], excerpt("    ", why, detail)].concat()
}

fn outcome(view: &RunView, detail: Detail) -> Vec<Line> {
    let run = view.run();
    // Most often the run's reason only repeats that of a task.
    let is_told = !view.has_failed_deletion()
        && view.tasks().any(|task| task.current && task.state() == TaskState::Failed);
    let mut lines = if is_told { Vec::new() } else { excerpt("", &run.reason, detail) };
    if !run.branch.is_empty() {
        let landed = match run.state() {
            RunState::Completed if run.head_commit == run.base_commit => "Nothing changed on",
            RunState::Completed => "Landed on",
            _ => "An earlier round landed on",
        };
        let line =
            Line::of(Tone::Good, format!("{landed} branch ")).with(Tone::Strong, &run.branch);
        let line = line.plain(format!(" in {}", run.repo));
        lines.push(match warnings::standing(view).len() {
            0 => line,
            some => line.with(Tone::Attention, format!(", with {}", count(some, "warning"))),
        });
    }
    if run.state() == RunState::Completed {
        lines.extend(excerpt("  ", &run.summary, detail));
    }
    lines.extend(drift(run));
    lines.extend(pull_requests::lines(run));
    if !run.notify_error.is_empty() {
        lines
            .push(Line::of(Tone::Attention, "A notice has not arrived: ").plain(&run.notify_error));
    }
    lines.push(spending(run));
    lines
}

fn drift(run: &Run) -> Option<Line> {
    const NAMED: usize = 5;
    let (drift, branch) = (run.base_drift.as_ref()?, &run.base_branch);
    if drift.has_result {
        return Some(Line::of(Tone::Good, format!("{branch} has the result")));
    }
    let moved = format!("{branch} has moved on by {}", count(drift.new_commits, "commit"));
    let what = if run.state() == RunState::Completed { "the result" } else { "what has landed" };
    Some(match &*drift.conflicted_files {
        _ if run.head_commit == run.base_commit => Line::of(Tone::Plain, moved),
        [] => Line::of(Tone::Plain, format!("{moved}, and {what} still merges")),
        files => {
            let (named, more) = (&files[..files.len().min(NAMED)], files.len() > NAMED);
            let files = format!("{}{}", named.join(", "), if more { ", …" } else { "" });
            Line::of(Tone::Attention, format!("{moved}, and conflicts with {what} in {files}"))
        }
    })
}

fn spending(run: &Run) -> Line {
    let progress = run.progress.unwrap_or_default();
    let tokens = retake_core::Usage::from(run.usage.unwrap_or_default()).tokens;
    let jobs = count(progress.agent_jobs, "agent job");
    let jobs = match progress.unpriced_jobs {
        0 => jobs,
        all if all == progress.agent_jobs => format!("{jobs} reported none"),
        some => format!("{jobs}, of which {some} reported none"),
    };
    let usage = run.usage.unwrap_or_default();
    let bound = if usage.incomplete { "at least " } else { "" };
    let tokens = tokens.map(|tokens| format!("{bound}{}", words::tokens(tokens.total())));
    let facts = [usage.estimated.then(|| "estimated from prices".to_owned()), tokens, Some(jobs)];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    Line::of(Tone::Plain, format!("Cost: {}", words::cost(run)))
        .faint(format!(" ({})", facts.join(", ")))
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::{Finding, Rejection, RejectionCause, Waiting};

    use super::*;
    use crate::view::fixtures::{fix_attempt, run, task, text};

    fn show(run: Run, detail: Detail) -> String {
        let canvas = Canvas { rows: 9, columns: None, now: Timestamp::default(), animated: false };
        text(&report(&RunView::new(run), &canvas, detail, &Hints::new("retake", [])))
    }

    fn rejected(text: &str) -> Task {
        let (file, source) = ("a.rs".into(), "tests".into());
        let finding = Finding { file, line: 3, text: text.into(), source, ..Finding::default() };
        let (cause, reason) = (RejectionCause::Review.into(), "rejected by tests".into());
        let rejection = Some(Rejection { cause, findings: vec![finding], reason });
        Task { rejection, ..task(1, 0, ".", TaskState::Rejected) }
    }

    #[test]
    fn a_completed_run_says_what_landed_and_what_was_rejected() {
        let [first, mut fix] = fix_attempt(rejected("Off by one."), 2);
        fix.set_state(TaskState::Completed);
        let mut run = run([first, fix]);
        run.set_state(RunState::Completed);
        (run.branch, run.head_commit) = ("retake/3f9a1c07be".into(), "abc".into());
        run.repo = "https://example.com/a".into();
        let report = show(run, Detail::BRIEF);
        for expected in [
            "(root), attempt 1: rejected by tests\n",
            "    - [tests] a.rs:3: Off by one.\n",
            "Landed on branch retake/3f9a1c07be in https://example.com/a\n",
            "Cost: unknown",
            "retake diff 3f9a1c07be",
        ] {
            assert!(report.contains(expected), "{expected} is not in\n{report}");
        }
    }

    #[test]
    fn a_long_finding_keeps_its_end() {
        let output: String = (1..=100).map(|number| format!("line {number}\n")).collect();
        let brief = show(run([rejected(&output)]), Detail::BRIEF);
        assert!(brief.contains("line 100\n") && !brief.contains("line 50\n"), "{brief}");
        assert!(show(run([rejected(&output)]), Detail::FULL).contains("line 50\n"));
    }

    #[test]
    fn a_question_comes_with_the_command_that_answers_it() {
        let mut asking = task(1, 0, "db", TaskState::Waiting);
        let (reason, detail) = (WaitReason::Answer.into(), "Which\x1b[2J port?".into());
        asking.waiting = Some(Waiting { reason, detail, ..Waiting::default() });
        let report = show(run([asking]), Detail::BRIEF);
        let expected = "  db asks:\n    Which port?\n  retake answer 3f9a1c07be db TEXT";
        assert!(report.contains(expected), "{report}");
    }
}
