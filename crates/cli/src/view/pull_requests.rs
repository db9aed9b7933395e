//! A run's pull requests.

use retake_proto::v1::{PullRequest, PullRequestState, Run};

use super::line::{Line, Tone};

/// One line for each, and one for what holds them up.
pub fn lines(run: &Run) -> Vec<Line> {
    let Some(state) = &run.forge else { return Vec::new() };
    let mut lines: Vec<_> = state.pull_requests.iter().map(line).collect();
    // A run that was refused has this as its reason.
    if !state.error.is_empty() && state.error != run.reason {
        lines.push(Line::of(Tone::Attention, "The pull request is held up: ").plain(&state.error));
    }
    lines
}

fn line(pull: &PullRequest) -> Line {
    let line = match &*pull.task_path {
        "" => Line::of(Tone::Plain, "Pull request "),
        path => Line::of(Tone::Plain, format!("Pull request for {path} ")),
    };
    let line = match pull.state() {
        PullRequestState::Unspecified => line.with(Tone::Attention, "is not open"),
        PullRequestState::Open => line.with(Tone::Strong, &pull.url),
        PullRequestState::Merged => line.plain(&pull.url).with(Tone::Good, " was merged"),
        PullRequestState::Closed => line.plain(&pull.url).faint(" was closed"),
    };
    let line = if pull.task_path.is_empty() {
        line
    } else {
        line.faint(format!(" (run {})", pull.run_id))
    };
    if pull.error.is_empty() {
        line
    } else {
        line.with(Tone::Attention, format!(": {}", pull.error))
    }
}
