//! People's requests, as calls of the public API.

use retake_core::decide::{Action, Command, Feedback};
use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::*;
use retake_rpc::RunClient;
use tonic::{Code, Status};

use super::network;
use super::processes::{Life, Part};
use crate::checkers::{self, Breach};
use crate::records::RunNumber;
use crate::world::with;

/// What a person can ask for.
#[derive(Clone)]
pub(super) enum Wish {
    Submit(Box<Plan>),
    Command(Command),
}

impl Wish {
    /// Sends it to a scheduler under this id, and judges the answer when that comes.
    pub(super) fn send(&self, run: RunNumber, id: &str) {
        let (wish, id) = (self.clone(), id.to_owned());
        let api = network::channel(&Life::of(Part::Outside), Part::Scheduler).runs();
        tokio::spawn(async move {
            let (answer, command) = match wish {
                Self::Submit(plan) => (submit(api, run, id.clone(), *plan).await, None),
                Self::Command(it) => (command(api, run, id.clone(), it.clone()).await, Some(it)),
            };
            with(|world| match answer {
                Ok(()) => {
                    world.judge(checkers::durable::answered(
                        &world.records,
                        run,
                        &id,
                        command.as_ref(),
                    ));
                }
                Err(status) => {
                    world.note(format_args!("{id} is refused: {}", status.message()));
                    // Every plan of the model is valid, and no decision may contradict itself.
                    let is_bug = match status.code() {
                        Code::InvalidArgument => command.is_none(),
                        Code::Internal => !world.store.has_caused_a_panic,
                        code => code == Code::DataLoss,
                    };
                    if is_bug {
                        world.judge_always(Err(Breach::new("log", status.message())));
                    }
                }
            });
        });
    }
}

async fn submit(
    mut api: RunClient,
    run: RunNumber,
    request_id: String,
    plan: Plan,
) -> Result<(), Status> {
    let (source, run_id) = (Some(Source::Plan(plan)), run.to_string());
    api.submit_run(SubmitRunRequest { source, request_id, run_id, ..Default::default() })
        .await
        .map(drop)
}

async fn command(
    mut api: RunClient,
    run: RunNumber,
    request_id: String,
    Command { person, path, wait_id, action }: Command,
) -> Result<(), Status> {
    let run_id = run.to_string();
    /// Makes a call whose request has the fields that all have, and these.
    macro_rules! call {
        ($method:ident, $request:ident { $($field:ident),* }) => {
            api.$method($request { run_id, request_id, person, $($field),* }).await.map(drop)
        };
    }
    match action {
        Action::Answer(text) => call!(answer_task, AnswerTaskRequest { path, wait_id, text }),
        Action::Approve { commit, override_rejection } => {
            call!(approve_task, ApproveTaskRequest { path, wait_id, commit, override_rejection })
        }
        Action::Reject(Feedback { text: feedback, comments, commit }) => {
            let comments = comments.iter().map(Into::into).collect();
            call!(reject_task, RejectTaskRequest { path, wait_id, feedback, comments, commit })
        }
        Action::Tell { text, interrupt } => {
            call!(tell_task, TellTaskRequest { path, text, interrupt })
        }
        Action::Retry { feedback, agent, budget, credentials_id } => {
            let (agent, budget) = (agent.unwrap_or_default(), Some((&budget).into()));
            call!(retry_task, RetryTaskRequest { path, feedback, agent, budget, credentials_id })
        }
        Action::Tend(_) => unreachable!("no forge is modelled"),
        Action::Cancel => call!(cancel_task, CancelTaskRequest { path }),
        Action::Skip { reason, keep_dependents } => {
            call!(skip_task, SkipTaskRequest { path, reason, keep_dependents })
        }
        Action::Add(specs) => {
            let (tasks, tasks_text) = (specs.iter().map(Into::into).collect(), String::new());
            call!(add_tasks, AddTasksRequest { path, tasks, tasks_text })
        }
        Action::Amend(changes) => {
            let changes = Some(changes.as_ref().into());
            call!(amend_task, AmendTaskRequest { path, changes })
        }
        Action::HandBack { commit, summary } => {
            call!(hand_back_task, HandBackTaskRequest { path, commit, summary })
        }
        Action::Update(onto) => {
            let onto = onto.unwrap_or_default();
            call!(update_run, UpdateRunRequest { onto })
        }
        Action::Delete { keep_refs } => call!(delete_run, DeleteRunRequest { keep_refs }),
    }
}
