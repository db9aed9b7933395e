//! Following on a terminal: a live tree, which gives way to questions.

use std::collections::{HashSet, VecDeque};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::TryStreamExt;
use retake_proto::v1::{RunState, Task};
use tokio::time::MissedTickBehavior;

use super::ask::{Outcome, Question, wait_key};
use super::keyboard::Keyboard;
use super::screen::{self, Screen};
use crate::api::{Api, Extent, Update};
use crate::context::Context;
use crate::output;
use crate::view::event::{Weight, describe};
use crate::view::line::{Line, Tone};
use crate::view::model::{RunView, has_ended};
use crate::view::report;
use crate::view::tree::{self, Canvas};
use crate::view::words::count;

const FRAME: Duration = Duration::from_millis(100);
/// Some things change with no event of their task's: what it waits for, what its subtasks cost.
/// So the whole run is read again this often, or less often if that is slow.
const REFRESH: Duration = Duration::from_secs(1);
/// How many setbacks stay in view.
const SETBACKS: usize = 4;

struct Live<'a> {
    context: &'a Context,
    api: &'a Api,
    view: RunView,
    next_refresh: Instant,
    setbacks: VecDeque<Line>,
    /// Why the server is away, if it is.
    away: Option<String>,
    screen: Screen,
    keyboard: Option<Keyboard>,
    question: Option<Question>,
    /// The waits that the person has left for later.
    postponed: HashSet<(u32, u32)>,
}

/// Returns when the run has ended, or when it needs a person and there is no keyboard.
pub async fn follow(context: &Context, api: &Api, id: &str, version: u64) -> Result<()> {
    let mut live = Live {
        context,
        api,
        view: api.view(id).await?,
        next_refresh: Instant::now() + REFRESH,
        setbacks: VecDeque::new(),
        away: None,
        screen: Screen::default(),
        keyboard: Keyboard::open(),
        question: None,
        postponed: HashSet::new(),
    };
    let mut updates = pin!(api.watch(id, version, Extent::End));
    let mut frames = tokio::time::interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !live.is_over() {
        tokio::select! {
            update = updates.try_next() => match update? {
                Some(update) => live.take(update),
                None => break,
            },
            _ = frames.tick() => live.tick().await?,
        }
    }
    live.withdraw_question()
}

impl Live<'_> {
    fn is_over(&self) -> bool {
        let run = self.view.run();
        has_ended(run) || run.state() == RunState::Waiting && self.keyboard.is_none()
    }

    fn take(&mut self, update: Update) {
        let reply = match update {
            Update::Away(reason) => return self.away = Some(reason),
            Update::Changed(reply) => *reply,
        };
        self.away = None;
        self.view.update(reply.run.unwrap_or_default());
        for event in &reply.events {
            if let (Weight::Setback, line) = describe(event, self.view.task(event.task_id)) {
                self.setbacks.push_back(line);
            }
        }
        self.setbacks.drain(..self.setbacks.len().saturating_sub(SETBACKS));
    }

    async fn tick(&mut self) -> Result<()> {
        let entered = self.keyboard.as_ref().and_then(Keyboard::entered);
        if self.question.is_some() {
            return self.converse(entered).await;
        }
        if entered.is_some() {
            self.postponed.clear();
        }
        let is_due = self.to_ask().is_some() || Instant::now() > self.next_refresh;
        if is_due && self.away.is_none() && self.refresh().await && self.to_ask().is_some() {
            return self.ask();
        }
        let (rows, columns) = screen::room();
        self.screen.draw(self.frame(rows, columns))
    }

    /// Whether it worked. If the server is away, the watch finds out and says so.
    async fn refresh(&mut self) -> bool {
        let started = Instant::now();
        let view = self.api.impatient().view(&self.view.run().id).await;
        self.next_refresh = Instant::now() + REFRESH.max(started.elapsed() * 20);
        view.map(|view| self.view = view).is_ok()
    }

    fn to_ask(&self) -> Option<&Task> {
        self.keyboard.as_ref()?;
        self.view.waiting().find(|task| !self.postponed.contains(&wait_key(task)))
    }

    fn ask(&mut self) -> Result<()> {
        let Some(task) = self.to_ask() else { return Ok(()) };
        let (question, request) = (Question::about(task), report::request(task));
        self.screen.erase()?;
        output::print(request)?;
        self.put(question)
    }

    fn put(&mut self, question: Question) -> Result<()> {
        self.keyboard.iter().for_each(Keyboard::prompt);
        self.question.insert(question).prompt()
    }

    async fn converse(&mut self, entered: Option<String>) -> Result<()> {
        let is_open =
            |it: &Question| self.view.task(it.task().id).is_some_and(|now| it.is_open(now));
        if !self.question.as_ref().is_some_and(is_open) {
            return self.withdraw_question();
        }
        let Some(line) = entered else { return Ok(()) };
        let Some(mut question) = self.question.take() else { return Ok(()) };
        if !line.ends_with('\n') {
            output::print([Line::default()])?;
        }
        match question.hear(self.context, self.api, self.view.run(), &line).await {
            Ok(Outcome::Open) => return self.put(question),
            Ok(Outcome::Postponed) => drop(self.postponed.insert(wait_key(question.task()))),
            Ok(Outcome::Settled) => {}
            // If the task still waits, the person is asked again.
            Err(error) => output::error(&error),
        }
        self.keyboard.iter().for_each(Keyboard::mute);
        output::print([Line::default()])
    }

    fn withdraw_question(&mut self) -> Result<()> {
        if self.question.take().is_none() {
            return Ok(());
        }
        self.keyboard.iter().for_each(Keyboard::mute);
        output::print([
            Line::default(),
            Line::of(Tone::Faint, "Settled elsewhere."),
            Line::default(),
        ])
    }

    fn frame(&self, rows: usize, columns: usize) -> Vec<Line> {
        let now = retake_proto::time::now();
        let mut below: Vec<_> = self.setbacks.iter().rev().take(rows / 6).rev().cloned().collect();
        if !below.is_empty() {
            below.insert(0, Line::default());
        }
        below.extend([Line::default(), self.footer()]);
        let rows = rows.saturating_sub(1 + below.len()).max(1);
        let canvas = Canvas { rows, columns: Some(columns), now, animated: self.away.is_none() };
        [vec![report::headline(self.view.run(), &now)], tree::draw(&self.view, &canvas), below]
            .concat()
    }

    fn footer(&self) -> Line {
        let waiting = self.view.waiting().count();
        if let Some(reason) = &self.away {
            super::away(reason)
        } else if waiting > 0 && self.keyboard.is_some() {
            Line::of(
                Tone::Attention,
                format!("Press Enter to see to {}", count(waiting, "waiting task")),
            )
        } else {
            let usual = || Line::of(Tone::Faint, "Ctrl-C detaches; the run goes on");
            report::stall(&self.view).unwrap_or_else(usual)
        }
    }
}
