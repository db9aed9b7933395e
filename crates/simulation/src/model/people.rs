//! People: they submit runs, meddle while the faults last, and in the calm give what is asked of them.

use retake_core::decide::{Action, Command};
use retake_core::plan::Budget;
use retake_core::run::{Ask, Run, RunState, Stage, Task};
use retake_core::{Money, TaskId};

use super::plans;
use super::requests::Wish;
use crate::dice::Fault;
use crate::records::{RunNumber, RunRecord};
use crate::world::{SECOND, World};

const PERSON: &str = "operator";
const AMPLE: Budget =
    Budget { usd: Some(Money(1 << 40)), tokens: Some(1 << 40), jobs: Some(1 << 20) };

impl World {
    pub(crate) fn plan_runs(&mut self) {
        let format = self.machines[0].format;
        let count = if self.is_calm() { 3 } else { self.dice.pick([1, 1, 1, 2]) };
        for run in (0..count).map(RunNumber) {
            let (plan, retries_left) = (plans::plan(&mut self.dice, format), self.dice.u32(..3));
            self.note(format_args!("{run} is planned: {plan:?}"));
            let (id, wish) = (self.request_id(), Wish::Submit(Box::new((&plan).into())));
            let changing = self.dice.pick([0, 30, 70]);
            self.records.runs.push(RunRecord {
                plan,
                retries_left,
                changing,
                ..Default::default()
            });
            let meddling = self.dice.pick([0, 15, 40, 80]);
            self.every(3 * SECOND, move |world| match world.records.run(run).audit.run() {
                None => world.ask(run, &id, &wish),
                Some(_) => world.look_at(run, meddling),
            });
        }
    }

    fn request_id(&mut self) -> String {
        self.records.requests += 1;
        format!("request-{}", self.records.requests)
    }

    fn ask(&mut self, run: RunNumber, id: &str, wish: &Wish) {
        wish.send(run, id);
        if self.strikes(Fault::MessageRepeated) {
            let (delay, id, wish) = (self.dice.u64(..5 * SECOND), id.to_owned(), wish.clone());
            self.after(delay, move |_| wish.send(run, &id));
        }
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
            (
                TaskId::ROOT,
                Action::Retry {
                    feedback: String::new(),
                    agent: None,
                    budget: AMPLE,
                    credentials_id: None,
                },
            )
        } else {
            return;
        };
        let may_err = !matches!(action, Action::HandBack { .. });
        let path = if self.dice.percent(10) && may_err { "" } else { &state.position(task).path };
        let command =
            Command { person: PERSON.into(), path: path.into(), wait_id: String::new(), action };
        self.note(format_args!("{run} is told: {command:?}"));
        let id = self.request_id();
        if command.action == (Action::Delete { keep_refs: true }) {
            self.records.keeping_refs.insert(id.clone());
        }
        self.ask(run, &id, &Wish::Command(command));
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
            _ if self.dice.percent(20) => Action::Reject(text.into()),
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
            credentials_id: self.dice.percent(15).then(|| format!("key-{}", self.dice.u32(..2))),
            budget: match self.dice.u32(..4) {
                0 => plans::budget(&mut self.dice),
                1 => AMPLE,
                _ => Budget::default(),
            },
        };
        let skip = Action::Skip { reason: text.clone(), keep_dependents: self.dice.percent(30) };
        let (overrule, reject) = (approve(task, true), Action::Reject(text.clone().into()));
        let changing = self.records.run(RunNumber::of(run.id().as_str())).changing;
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
            _ if self.dice.percent(changing) => self.change(run, task),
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
