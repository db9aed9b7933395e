//! People: they submit runs, meddle while the faults last, and in the calm give what is asked of them.

use retake_core::decide::{Action, Command};
use retake_core::event::Submission;
use retake_core::plan::Budget;
use retake_core::run::{Ask, Run, RunState, Stage, Task};
use retake_core::{Money, TaskId};
use retake_proto::v1::GetAnswerRequest;

use super::scheduler::{Answer, Message};
use super::{Part, plans};
use crate::checkers;
use crate::records::{RunNumber, RunRecord};
use crate::world::{SECOND, World};

const NAMESPACE: &str = "default";
const PERSON: &str = "operator";
const AMPLE: Budget =
    Budget { usd: Some(Money(1 << 40)), tokens: Some(1 << 40), jobs: Some(1 << 20) };

impl World {
    pub(crate) fn plan_runs(&mut self) {
        let format = self.executors[0].format;
        for run in (0..self.dice.pick([1, 1, 1, 2])).map(RunNumber) {
            let (plan, retries_left) = (plans::plan(&mut self.dice, format), self.dice.u32(..3));
            self.note(format_args!("{run} is planned: {plan:?}"));
            let submission = Box::new(Submission {
                id: run.id(),
                namespace: NAMESPACE.into(),
                creator: PERSON.into(),
                credentials_id: String::new(),
                check_only: false,
                plan: plan.clone(),
            });
            self.records.runs.push(RunRecord { plan, retries_left, ..RunRecord::default() });
            let (message, delay) =
                (Message::Submit(submission, self.request_id()), self.dice.u64(..3 * SECOND));
            self.after(Part::Outside, delay, move |world| world.insist(run, message));
            let meddling = self.dice.pick([0, 15, 40, 80]);
            self.every(Part::Outside, 3 * SECOND, move |world| world.look_at(run, meddling));
        }
    }

    fn request_id(&mut self) -> String {
        self.records.requests += 1;
        format!("request-{}", self.records.requests)
    }

    /// Submits until the run exists.
    fn insist(&mut self, run: RunNumber, message: Message) {
        if self.records.run(run).audit.run().is_none() {
            self.ask(run, message.clone());
            self.after(Part::Outside, 5 * SECOND, move |world| world.insist(run, message));
        }
    }

    fn ask(&mut self, run: RunNumber, message: Message) {
        let to = self.replica(Part::Scheduler);
        let id = message.request_id().unwrap_or_default().to_owned();
        let command = if let Message::Command(it, _) = &message { Some(it.clone()) } else { None };
        self.send(Part::Scheduler(to), move |world| {
            world.post(to, run, message, move |world, answer| {
                if answer == Answer::Done || world.has_first_answer(&id) {
                    world.judge(checkers::durable::answered(
                        &world.records,
                        run,
                        &id,
                        command.as_ref(),
                    ));
                }
            });
        });
    }

    fn has_first_answer(&mut self, id: &str) -> bool {
        let request = GetAnswerRequest { namespace: NAMESPACE.into(), request_id: id.into() };
        self.store(|world, _| world.database.get_answer(&request))
            .is_ok_and(|it| !it.answers.is_empty())
    }

    fn look_at(&mut self, run: RunNumber, meddling: u32) {
        let Some(state) = self.records.run(run).stored().cloned() else { return };
        let text = format!("word <{}>", self.records.requests + 1);
        let waiting = state.waiting_tasks().next();
        let (task, action) = if !self.is_calm() && self.dice.percent(meddling) {
            let task = TaskId(self.dice.u32(1..=state.task_count() as u32));
            let Ok(task) = state.current(task) else { return };
            (task.id, self.meddle(&state, task, text))
        } else if let Some(task) = waiting.filter(|_| self.dice.percent(70)) {
            (task.id, self.oblige(task, text))
        } else if self.is_calm() && self.would_retry(run, &state) {
            (TaskId::ROOT, Action::Retry { feedback: String::new(), agent: None, budget: AMPLE })
        } else {
            return;
        };
        let path = if self.dice.percent(10) { "" } else { &state.position(task).path };
        let command = Command { person: PERSON.into(), path: path.into(), action };
        self.note(format_args!("{run} is told: {command:?}"));
        let id = self.request_id();
        if command.action == (Action::Delete { keep_refs: true }) {
            self.records.keeping_refs.insert(id.clone());
        }
        self.ask(run, Message::Command(command, id));
    }

    fn would_retry(&mut self, run: RunNumber, state: &Run) -> bool {
        let left = &mut self.records.runs[run.0].retries_left;
        let retries = *left > 0 && matches!(state.state, RunState::Failed | RunState::Cancelled);
        *left -= u32::from(retries);
        retries
    }

    /// What a waiting task asks for.
    fn oblige(&mut self, task: &Task, text: String) -> Action {
        match task.stage {
            Stage::Waiting(Ask::Answer) => Action::Answer(text),
            _ if self.dice.percent(20) => Action::Reject(text),
            _ => approve(task, false),
        }
    }

    /// Mostly a word that fits where the task stands, and sometimes any word at all.
    fn meddle(&mut self, run: &Run, task: &Task, text: String) -> Action {
        let tell = Action::Tell { text: text.clone(), interrupt: self.dice.percent(70) };
        let delete = Action::Delete { keep_refs: self.dice.percent(25) };
        let retry = Action::Retry {
            feedback: if self.dice.percent(30) { text.clone() } else { String::new() },
            agent: self.dice.percent(15).then(|| "codex".into()),
            budget: match self.dice.u32(..4) {
                0 => plans::budget(&mut self.dice),
                1 => AMPLE,
                _ => Budget::default(),
            },
        };
        let skip = Action::Skip { reason: text.clone(), keep_dependents: self.dice.percent(30) };
        let (overrule, reject) = (approve(task, true), Action::Reject(text.clone()));
        match task.stage {
            _ if self.dice.percent(15) => self.dice.pick([
                tell,
                delete,
                retry,
                overrule,
                reject,
                skip,
                Action::Cancel,
                Action::Answer(text),
            ]),
            _ if run.state.has_ended() && self.dice.percent(15) => delete,
            Stage::Completed => reject,
            Stage::Failed(_) => {
                self.dice.pick([retry.clone(), retry, overrule.clone(), overrule, skip])
            }
            Stage::Cancelled => retry,
            _ => self.dice.pick([tell, Action::Cancel]),
        }
    }
}

fn approve(task: &Task, override_rejection: bool) -> Action {
    let commit = task.draft.commit.as_ref().map(ToString::to_string).unwrap_or_default();
    Action::Approve { commit, override_rejection }
}
