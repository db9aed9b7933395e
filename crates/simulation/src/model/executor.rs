//! Executors and their disks. After any break: register, scan, reconcile, and only then a new stream.

use std::collections::BTreeMap;
use std::rc::Rc;

use retake_core::outcome::{Failure, FailureKind, JobResult, Outcome};
use retake_core::{ExecutorId, JobId, format};
use retake_proto::v1::{self, Evidence, ReconcileRequest};

use super::network::To;
use super::supervisor::FinishedTurn;
use super::{Part, Stream};
use crate::checkers;
use crate::dice::{Dice, Fault};
use crate::records::{Key, RunNumber};
use crate::world::{SECOND, TICK, World};

/// The label that only the first executor has.
pub(super) const LABEL: &str = "gpu";

pub(crate) struct Executor {
    id: ExecutorId,
    pub(super) labels: Vec<String>,
    pub(super) slots: usize,
    /// The newest format of job that it knows.
    pub(super) format: u32,
    /// Counts its tries to connect, so that an answer to an earlier one is ignored.
    tries: u64,
    pub(super) stream: Option<usize>,
    pub(crate) task_dirs: BTreeMap<Key, TaskDir>,
    /// The last turn that an agent finished here, by run and task.
    pub(super) turns: BTreeMap<(RunNumber, u32), FinishedTurn>,
}

pub(crate) enum TaskDir {
    Running {
        job: Rc<v1::Job>,
        stopping: bool,
    },
    /// Its supervisor is gone, and wrote no result.
    Abandoned,
    Done(Box<v1::JobResult>),
}

impl Executor {
    /// Two or three. Some may be of the first release, and the first is so only if all are.
    pub(crate) fn fleet(dice: &mut Dice) -> Vec<Self> {
        let old_ones = dice.pick([0, 0, 0, 0, 0, 1, 1, 3]);
        let count = dice.usize(2..=3);
        (0..count).map(|at| Self::new(at, at + old_ones >= count, dice)).collect()
    }

    fn new(at: usize, is_old: bool, dice: &mut Dice) -> Self {
        Self {
            format: if is_old { format::FIRST } else { format::NEWEST },
            id: format!("e{at}").as_str().into(),
            labels: if at == 0 { vec![LABEL.into()] } else { Vec::new() },
            slots: dice.usize(1..=3),
            tries: 0,
            stream: None,
            task_dirs: BTreeMap::new(),
            turns: BTreeMap::new(),
        }
    }

    fn running(&self) -> Vec<Key> {
        let dirs = self.task_dirs.iter();
        dirs.filter(|(_, dir)| matches!(dir, TaskDir::Running { .. })).map(|it| *it.0).collect()
    }

    fn evidence(&self) -> Vec<Evidence> {
        let evidence = |(&key, dir): (&Key, &TaskDir)| Evidence {
            job: Some(key.into()),
            alive: matches!(dir, TaskDir::Running { .. }),
            result: if let TaskDir::Done(result) = dir { Some((**result).clone()) } else { None },
        };
        self.task_dirs.iter().map(evidence).collect()
    }
}

impl World {
    pub(super) fn start_executor(&mut self, at: usize) {
        self.connect(at);
        self.every(Part::Executor(at), TICK, move |world| {
            if let Some(stream) = world.executors[at].stream {
                let jobs = world.executors[at].running();
                world.send_on(stream, To::Scheduler, move |world| {
                    world.hear_heartbeat(stream, jobs)
                });
            }
        });
    }

    pub(super) fn connect(&mut self, at: usize) {
        self.executors[at].stream = None;
        let (turn, id) = (self.next_try(at), self.executors[at].id.clone());
        let to = self.replica(Part::Recovery);
        self.send(Part::Recovery(to), move |world| {
            if let Ok(connection) = world.register(&id) {
                world.reply(at, turn, move |world| world.hand_in_evidence(at, connection));
            }
        });
    }

    /// Begins a call, after which the executor starts over if no answer comes.
    fn next_try(&mut self, at: usize) -> u64 {
        self.executors[at].tries += 1;
        let (turn, patience) = (self.executors[at].tries, self.dice.u64(SECOND..TICK / 2));
        self.after(Part::Executor(at), patience, move |world| {
            if world.executors[at].tries == turn {
                world.connect(at);
            }
        });
        turn
    }

    fn reply(&mut self, at: usize, turn: u64, then: impl FnOnce(&mut Self) + Clone + 'static) {
        self.send(Part::Executor(at), move |world| {
            if world.executors[at].tries == turn {
                world.executors[at].tries += 1;
                then(world);
            }
        });
    }

    fn hand_in_evidence(&mut self, at: usize, connection: u64) {
        let turn = self.next_try(at);
        let executor = &self.executors[at];
        let (executor_id, evidence) = (executor.id.to_string(), executor.evidence());
        let ended = evidence.iter().filter(|it| !it.alive).filter_map(|it| it.job.as_ref());
        let ended: Vec<Key> = ended.map(Key::from).collect();
        let request = ReconcileRequest { executor_id, connection, evidence };
        let to = self.replica(Part::Recovery);
        self.send(Part::Recovery(to), move |world| {
            world.reconcile(to, request, move |world, unwanted| {
                world.reply(at, turn, move |world| {
                    ended.into_iter().for_each(|key| world.acknowledge(at, key));
                    world.stop_jobs(at, &unwanted);
                    world.open_stream(at, connection);
                });
            });
        });
    }

    fn open_stream(&mut self, at: usize, connection: u64) {
        let scheduler = self.replica(Part::Scheduler);
        if !self.process(Part::Scheduler(scheduler)).up {
            self.next_try(at);
            return;
        }
        let (stream, executor) = (self.streams.len(), &mut self.executors[at]);
        executor.stream = Some(stream);
        let (executor_id, jobs) = (executor.id.clone(), executor.running());
        let held: Vec<Key> = executor.task_dirs.keys().copied().collect();
        self.note(format_args!("{executor_id} opens stream {stream} to Scheduler({scheduler})"));
        let (cut, busy_until) = (false, [0; 2]);
        self.streams.push(Stream {
            executor: at,
            executor_id,
            connection,
            scheduler,
            cut,
            busy_until,
        });
        self.send_on(stream, To::Scheduler, move |world| world.hear_hello(stream, jobs));
        held.into_iter().for_each(|key| self.send_result(at, key));
    }

    pub(super) fn start_job(&mut self, at: usize, job: v1::Job) {
        let (key, job) = (Key::from(&job.key()), Rc::new(job));
        self.note(format_args!("{key} reaches Executor({at})"));
        self.records.update(key, |record| record.assignment = Some(job.clone()));
        let checked = checkers::assigned(self, key, &job, self.executors[at].format);
        self.judge(checked);
        self.executors[at]
            .task_dirs
            .insert(key, TaskDir::Running { job: job.clone(), stopping: false });
        if self.crashes(Part::Executor(at)) {
            return self.lose_supervisor(at, key);
        }
        self.supervise(at, key, &job);
    }

    /// The executor notices that a job has ended, if it is connected.
    pub(super) fn notice_end(&mut self, at: usize, key: Key) {
        let stream = self.executors[at].stream;
        self.after(Part::Executor(at), 1, move |world| {
            if world.executors[at].stream == stream {
                world.send_result(at, key);
            }
        });
    }

    fn send_result(&mut self, at: usize, key: Key) {
        let Some(stream) = self.executors[at].stream else { return };
        if let Some(TaskDir::Abandoned) = self.executors[at].task_dirs.get(&key) {
            let lost = Failure { checkout_kept: true, ..Failure::new(FailureKind::Lost, "killed") };
            self.write_result(at, key, JobResult::new(JobId(key.job), Outcome::Failure(lost)));
        }
        let Some(TaskDir::Done(result)) = self.executors[at].task_dirs.get(&key) else { return };
        let result = (**result).clone();
        let copies = 1 + usize::from(self.strikes(Fault::MessageRepeated));
        for result in std::iter::repeat_n(result, copies) {
            self.send_on(stream, To::Scheduler, move |world| world.hear_result(stream, result));
        }
    }

    pub(super) fn write_result(&mut self, at: usize, key: Key, result: JobResult) {
        let message = v1::JobResult { run_id: key.run.to_string(), ..(&result).into() };
        self.executors[at].task_dirs.insert(key, TaskDir::Done(Box::new(message)));
        self.records.update(key, |record| record.result = Some(result));
    }

    /// The executor is told that a job's end is stored, and lets go of its only copy.
    pub(super) fn acknowledge(&mut self, at: usize, key: Key) {
        if let Some(TaskDir::Done(_)) = self.executors[at].task_dirs.remove(&key) {
            self.note(format_args!("{key} is acknowledged"));
            self.records.update(key, |record| record.acknowledged = true);
            let checked = checkers::durable::acknowledged(self, key);
            self.judge(checked);
        }
    }

    pub(super) fn stop_jobs(&mut self, at: usize, keys: &[Key]) {
        for &key in keys {
            if let Some(TaskDir::Running { stopping, .. }) =
                self.executors[at].task_dirs.get_mut(&key)
                && !std::mem::replace(stopping, true)
            {
                self.judge(checkers::agents::stopped(&self.records, key));
                let delay = self.dice.u64(..SECOND);
                self.after(Part::Outside, delay, move |world| world.finish_job(at, key));
            }
        }
    }

    /// The supervisors go down with their machine. A new disk brings a new identity.
    pub(super) fn lose_machine(&mut self, at: usize, with_disk: bool) {
        self.executors[at].running().into_iter().for_each(|key| self.lose_supervisor(at, key));
        if with_disk {
            let executor = &mut self.executors[at];
            executor.id = format!("{}+", executor.id).as_str().into();
            executor.tries += 1;
            executor.turns.clear();
            executor.task_dirs.clear();
        }
    }

    pub(super) fn lose_supervisor(&mut self, at: usize, key: Key) {
        self.note(format_args!("{key} loses its supervisor"));
        self.executors[at].task_dirs.insert(key, TaskDir::Abandoned);
        self.records.update(key, |record| record.lost = true);
        self.notice_end(at, key);
    }
}
