//! The one comment that says where a run stands. It has no time in it, so it changes only with the run.

use retake_proto::v1::{ForgeState, PullRequestState, RoundCause, Run, RunState, WaitReason};

use super::description::cost;
use super::outgoing::{code, inline, quoted};

/// `rounds` are how many have been used, and how many may be.
pub fn progress(run: &Run, state: &ForgeState, rounds: (usize, usize)) -> String {
    let mut parts = vec![format!("**Retake** {}", headline(run, state))];
    if run.state() == RunState::Failed {
        parts.push(quoted(&run.reason, 600));
    }
    let pulls = state.pull_requests.iter().filter_map(|pull| {
        let error = inline(&pull.error, 300);
        let task = Some(&pull.task_path).filter(|it| !it.is_empty()).map(|it| code(it) + ": ");
        let entry = format!("- {}{} {error}", task.unwrap_or_default(), pull.url);
        (pull.number > 0 || !error.is_empty()).then(|| entry.trim_end().to_owned())
    });
    parts.push(pulls.take(100).collect::<Vec<_>>().join("\n"));
    if !state.error.is_empty() {
        // It may name places on the server.
        parts.push(format!("Something holds it up: `retake status {}` says what.", run.id));
    }
    let is_open = state.pull_requests.iter().any(|it| it.state() == PullRequestState::Open);
    if is_open && rounds.0 >= rounds.1 {
        parts.push(format!(
            "It has used all its rounds. `retake pr open {} --max-rounds N` allows more.",
            run.id
        ));
    } else if is_open {
        parts.push(
            "Request changes, or write `/retake` and what you want, for another round.".into(),
        );
    }
    let counts = run.progress.unwrap_or_default();
    parts.push(format!(
        "Run `{}` · {} of {} tasks done · {} of {} rounds · {}",
        run.id,
        counts.completed_positions,
        counts.positions,
        rounds.0,
        rounds.1,
        cost(&run.usage, counts.unpriced_jobs)
    ));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn headline(run: &Run, state: &ForgeState) -> String {
    let own = state.pull_requests.iter().find(|pull| pull.task_path.is_empty());
    let round = state.rounds.last().filter(|round| !round.done);
    let asks = |reason| {
        run.tasks.iter().filter_map(|it| it.waiting.as_ref()).any(|it| it.reason() == reason)
    };
    match (own.map(|pull| pull.state()), run.state()) {
        (Some(PullRequestState::Merged), _) => "is done: the pull request was merged.".into(),
        (Some(PullRequestState::Closed), _) => "has stopped: the pull request was closed.".into(),
        _ if asks(WaitReason::Answer) => "waits for the answer to its question.".into(),
        (_, RunState::Waiting) => format!("waits for `retake approve {}`.", run.id),
        (_, RunState::Failed) => "has stopped:".into(),
        (_, RunState::Cancelled) => "was cancelled.".into(),
        (_, RunState::Completed) if state.pushed_commit != run.head_commit => {
            "has a result.".into()
        }
        (_, RunState::Completed) if state.pull_requests.is_empty() => {
            format!("found nothing to change.\n\n{}", quoted(&run.summary, 4_000))
        }
        (_, RunState::Completed) => "has pushed its work, which is ready for review.".into(),
        _ => match round.map(|round| round.cause()) {
            Some(RoundCause::Review) => "is working on the changes that were asked for.".into(),
            Some(RoundCause::Ci) => "is working on the checks that failed.".into(),
            Some(RoundCause::Update) => "is bringing the branch up to date with its base.".into(),
            Some(RoundCause::Commits) => "is taking in the commits that were pushed.".into(),
            _ => "is at work.".into(),
        },
    }
}
