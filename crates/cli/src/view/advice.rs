//! Which commands to suggest for a run. The server says what each task allows, so none is refused.

use retake_core::{Tokens, Usage};
use retake_proto::v1::{FailureCause, RunState, Task, TaskAction, TaskState};

use super::hints::quote;
use super::landed::landed;
use super::model::{RunView, has_stopped};

/// A subcommand with its arguments, and what it is for.
pub type Suggestion = (String, &'static str);

/// How to follow or stop a run that goes on.
pub fn while_running(id: &str) -> Vec<Suggestion> {
    vec![(format!("wait {id}"), "follow it"), (format!("cancel {id}"), "stop it")]
}

/// What a person may want to do with a run in this state.
pub fn next(view: &RunView) -> Vec<Suggestion> {
    let (run, id) = (view.run(), &view.run().id);
    let logs = (format!("logs {id}"), "read what the agents did");
    let delete = (format!("delete {id}"), "discard it");
    let retry = |purpose| vec![(format!("retry {id}"), purpose)];
    match run.state() {
        RunState::Deleting | RunState::Unspecified => Vec::new(),
        RunState::Running | RunState::Waiting => match stopped_task(view) {
            Some(task) => [while_running(id), after_stop(view, task)].concat(),
            None => while_running(id),
        },
        _ if view.has_failed_deletion() => vec![(format!("delete {id}"), "try again")],
        _ if run.check_only => vec![(format!("logs {id}"), "read what the checks printed"), delete],
        RunState::Completed if run.branch.is_empty() => vec![logs],
        RunState::Completed => {
            let is_behind = run.base_drift.as_ref().is_some_and(|drift| !drift.has_result);
            let update = is_behind.then(|| (format!("update {id}"), "bring it up to date"));
            let usual = [
                (format!("diff {id}"), "read the change"),
                logs,
                match run.forge {
                    Some(_) => (format!("pr sync {id}"), "act on reviews and CI now"),
                    None => (format!("pr open {id}"), "open a pull request"),
                },
                (format!("export {id} --branch NAME --squash"), "make one commit of it"),
                (format!("reject {id} --feedback TEXT"), "ask for another round"),
            ];
            update.into_iter().chain(usual).collect()
        }
        RunState::Failed => match stopped_task(view) {
            Some(task) => after_stop(view, task),
            None => [vec![logs], partial_export(view)].concat(),
        },
        RunState::Cancelled => {
            [retry("go on from where it stopped"), partial_export(view), vec![delete]].concat()
        }
    }
}

/// The first task that has failed, or else the first that was cancelled.
fn stopped_task(view: &RunView) -> Option<&Task> {
    view.by_interest().find(|task| has_stopped(task))
}

fn after_stop(view: &RunView, task: &Task) -> Vec<Suggestion> {
    let at = format!("{} {}", view.run().id, quote(&task.path));
    let allows = |action| task.actions().any(|allowed| allowed == action);
    let has_work = !task.commit.is_empty() && task.commit != task.base_commit;
    let steps = [
        (!task.jobs.is_empty()).then(|| (format!("logs {at}"), "read what happened")),
        has_work.then(|| (format!("diff {at}"), "read the work that was kept")),
        allows(TaskAction::Approve)
            .then(|| (format!("approve {at}"), "allow its changes to protected paths")),
        allows(TaskAction::Override)
            .then(|| (format!("approve {at} --override"), "land it anyway")),
        allows(TaskAction::Update)
            .then(|| (format!("update {}", view.run().id), "try a newer base")),
        // Whatever has stopped can be retried.
        Some(retry(view, task)),
        task.base_failure.as_ref().filter(|_| allows(TaskAction::Amend)).map(|_| {
            (
                format!("amend {} --check CMD", view.run().id),
                "correct the checks; nothing is built again",
            )
        }),
        allows(TaskAction::HandBack)
            .then(|| (format!("checkout {at} --into DIR"), "finish it by hand")),
        allows(TaskAction::Skip).then(|| (format!("skip {at}"), "go on without it")),
    ];
    steps.into_iter().flatten().chain(partial_export(view)).collect()
}

/// The `retry` that would not fail again for the same cause.
fn retry(view: &RunView, task: &Task) -> Suggestion {
    let id = &view.run().id;
    let mut failed = view.by_interest().filter(|task| task.state() == TaskState::Failed);
    if let Some(flag) = failed.find_map(|task| spent_budget(view, task)) {
        return (format!("retry {id} {flag}"), "go on, with a higher total");
    }
    let purpose = match task.failure_cause() {
        FailureCause::Unchanged | FailureCause::Protected => {
            let words = format!("retry {id} {} --feedback TEXT", quote(&task.path));
            return (words, "say what must change");
        }
        FailureCause::BadCredentials => "go on, from a shell with a key or login that works",
        FailureCause::Outage => "go on, once the provider is back",
        FailureCause::Base if task.actions().any(|action| action == TaskAction::Update) => {
            "check again, and have an agent mend it if it still fails"
        }
        FailureCause::Base => "check again, once the machine has what the check needs",
        _ => "go on; see also --feedback",
    };
    (format!("retry {id}"), purpose)
}

/// The flag that raises a spent budget over `task`. Without it, a retry would fail at once.
fn spent_budget(view: &RunView, task: &Task) -> Option<&'static str> {
    // A task that failed for another cause may have used up a budget on its way.
    let by_usage = |over: &Task| {
        let (budget, used) = (over.budget?, over.total_usage.unwrap_or_default());
        let tokens = Usage::from(used).tokens.map(Tokens::total);
        (budget.usd.is_some() && used.cost_usd >= budget.usd)
            .then_some(FailureCause::BudgetUsd)
            .or((budget.tokens.is_some() && tokens >= budget.tokens)
                .then_some(FailureCause::BudgetTokens))
    };
    let spent = [task].into_iter().chain(view.above(task)).filter_map(by_usage);
    [task.failure_cause()].into_iter().chain(spent).find_map(|cause| match cause {
        FailureCause::BudgetUsd => Some("--budget USD"),
        FailureCause::BudgetTokens => Some("--budget-tokens N"),
        FailureCause::BudgetJobs => Some("--budget-jobs N"),
        _ => None,
    })
}

fn partial_export(view: &RunView) -> Vec<Suggestion> {
    let run = view.run();
    if run.repo.is_empty() || landed(view).is_empty() {
        return Vec::new();
    }
    vec![(format!("export {} --partial --branch NAME", run.id), "take what has landed so far")]
}

#[cfg(test)]
mod tests {
    use retake_proto::v1::{JobRecord, Phase, Rejection, Run};

    use super::*;
    use crate::view::fixtures::{run, task};

    fn suggested(root: Task, failed: Task) -> Vec<String> {
        let run = Run { state: RunState::Failed.into(), id: "r".into(), ..run([root, failed]) };
        next(&RunView::new(run)).into_iter().map(|(words, _)| words).collect()
    }

    fn root() -> Task {
        task(1, 0, ".", TaskState::Blocked)
    }

    fn failed() -> Task {
        task(2, 1, "a", TaskState::Failed)
    }

    #[test]
    fn only_what_the_server_allows_is_suggested() {
        let rejected = Task { rejection: Some(Rejection::default()), ..failed() };
        assert_eq!(suggested(root(), rejected), ["retry r"]);
        let actions = [TaskAction::Override, TaskAction::Skip].map(Into::into).into();
        assert_eq!(
            suggested(root(), Task { actions, ..failed() }),
            ["approve r a --override", "retry r", "skip r a"]
        );
    }

    #[test]
    fn the_retry_fits_the_cause_whatever_the_message_says() {
        for (cause, retry) in [
            (FailureCause::BudgetJobs, "retry r --budget-jobs N"),
            (FailureCause::Unchanged, "retry r a --feedback TEXT"),
            (FailureCause::Unspecified, "retry r"),
        ] {
            let failure = "the budget is spent (2 of 2 jobs)".into();
            let failed = Task { failure_cause: cause.into(), failure, ..failed() };
            assert_eq!(suggested(root(), failed), [retry]);
        }
    }

    #[test]
    fn after_a_failed_deletion_only_deleting_is_suggested() {
        let jobs = vec![JobRecord { phase: Phase::Cleanup.into(), ..JobRecord::default() }];
        assert_eq!(suggested(Task { jobs, ..root() }, failed()), ["delete r"]);
    }
}
