//! Executors' machines: the task directories on their disks, as the real executor reaches them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use retake_core::outcome::{Failure, FailureKind, JobResult, Outcome};
use retake_core::{JobId, format};
use retake_executor::{End, Error, Found, Handle, Held, Runner, Service, Unstartable};
use retake_proto::v1::{self, JobKey};
use tokio_util::sync::CancellationToken;

use super::processes::Life;
use super::supervisor::FinishedTurn;
use crate::checkers;
use crate::dice::Dice;
use crate::records::{Key, RunNumber};
use crate::world::{LEASE, SECOND, World, with};

/// The label that only the first executor has.
pub(super) const LABEL: &str = "gpu";

pub(crate) struct Machine {
    /// How many disks it has lost. Each new one brings a new identity.
    lost_disks: u32,
    slots: usize,
    /// The newest format of job that its executor knows.
    pub(super) format: u32,
    pub(super) is_draining: bool,
    pub(crate) task_dirs: BTreeMap<Key, TaskDir>,
    /// The last turn that an agent finished here, by run and task.
    pub(super) turns: BTreeMap<(RunNumber, u32), FinishedTurn>,
}

pub(crate) enum TaskDir {
    Running(Supervisor),
    /// Its supervisor is gone, and wrote no result.
    Abandoned,
    Done(Box<v1::JobResult>),
    Acknowledged,
}

#[derive(Clone)]
pub(crate) struct Supervisor {
    pub(super) job: Arc<v1::Job>,
    pub(super) has_agent: bool,
    pub(super) stopping: bool,
    ended: CancellationToken,
}

impl Machine {
    /// Two or three. Some may be of the first release, and the first is so only if all are.
    pub(crate) fn fleet(dice: &mut Dice) -> Vec<Self> {
        let (old_ones, count) = (dice.pick([0, 0, 0, 0, 0, 1, 1, 3]), dice.usize(2..=3));
        let machine = |at| Self {
            lost_disks: 0,
            slots: dice.usize(1..=3),
            format: if at + old_ones >= count { format::FIRST } else { format::NEWEST },
            is_draining: false,
            task_dirs: BTreeMap::new(),
            turns: BTreeMap::new(),
        };
        (0..count).map(machine).collect()
    }

    fn running(&self) -> Vec<Key> {
        let dirs = self.task_dirs.iter();
        dirs.filter(|(_, dir)| matches!(dir, TaskDir::Running(_))).map(|it| *it.0).collect()
    }

    /// Changes what a task directory holds, once its supervisor is gone.
    fn set(&mut self, key: Key, dir: TaskDir) {
        if let Some(TaskDir::Running(supervisor)) = self.task_dirs.insert(key, dir) {
            supervisor.ended.cancel();
        }
    }
}

/// The executor of the machine `at`.
pub(super) fn executor(life: &Life, at: usize, handle: Handle) -> Service<Disk> {
    with(|world| Service {
        runner: Disk { life: life.clone(), at },
        offer: v1::Executor {
            id: format!("e{at}-{:03}", world.machines[at].lost_disks),
            labels: if at == 0 { vec![LABEL.into()] } else { Vec::new() },
            slots: world.machines[at].slots as u32,
            ..v1::Executor::default()
        },
        heartbeat: Duration::from_millis(LEASE),
        drain_grace: Duration::from_secs(world.dice.pick([0, 2, 60])),
        handle,
    })
}

/// A machine's disk, as one process of its executor has it.
#[derive(Clone)]
pub(super) struct Disk {
    life: Life,
    at: usize,
}

impl Disk {
    async fn touch<T>(&self, action: impl FnOnce(&mut World, usize) -> T) -> T {
        self.life.step().await;
        let outcome = with(|world| action(world, self.at));
        self.life.step().await;
        outcome
    }
}

impl Runner for Disk {
    type Held = Kept;

    fn format(&self) -> u32 {
        with(|world| world.machines[self.at].format)
    }

    fn isolation(&self) -> (v1::Isolation, String) {
        (v1::Isolation::Network, String::new())
    }

    async fn join_store(&self, _: String) -> Result<(), Error> {
        Ok(())
    }

    async fn start(&self, job: v1::Job) -> Result<Self::Held, Unstartable<Self::Held>> {
        let key = Key::from(&job.key());
        self.touch(|world, at| world.start_job(at, key, job)).await;
        Ok(Kept(self.clone(), key))
    }

    async fn find(&self, known: BTreeSet<JobKey>) -> io::Result<Vec<(JobKey, Found, Self::Held)>> {
        let scan = |world: &mut World, at: usize| {
            let keys = world.machines[at].task_dirs.keys().copied();
            let new: Vec<Key> = keys.filter(|&key| !known.contains(&key.into())).collect();
            Vec::from_iter(
                new.into_iter().map(|it| (it.into(), world.find(at, it), Kept(self.clone(), it))),
            )
        };
        Ok(self.touch(scan).await)
    }

    /// A run has no files here but its task directories.
    fn runs_to_ask_about(&self, _: bool) -> Vec<String> {
        Vec::new()
    }

    fn delete_runs(&self, _: Vec<String>) {}
}

/// One task directory on a disk.
pub(super) struct Kept(Disk, Key);

impl Held for Kept {
    async fn end(&self, stop: &CancellationToken) -> End {
        let (disk, key) = (&self.0, self.1);
        let ended =
            disk.touch(|world, at| world.supervisor(at, key).map(|it| it.ended.clone())).await;
        if let Some(ended) = ended {
            if ended.run_until_cancelled(stop.cancelled()).await.is_some() {
                disk.touch(|world, at| world.stop_job(at, key)).await;
            }
            ended.cancelled().await;
        }
        disk.touch(|world, at| world.read_end(at, key)).await
    }

    async fn ship(&self, ended: &CancellationToken) {
        ended.cancelled().await;
    }

    async fn acknowledge(&self) -> io::Result<()> {
        self.0.touch(|world, at| world.acknowledge(at, self.1)).await;
        Ok(())
    }

    async fn remove(&self) -> io::Result<()> {
        self.0.touch(|world, at| world.machines[at].task_dirs.remove(&self.1)).await;
        Ok(())
    }
}

impl World {
    fn start_job(&mut self, at: usize, key: Key, job: v1::Job) {
        let (job, Machine { format, slots, .. }) = (Arc::new(job), &self.machines[at]);
        let (format, is_full) = (*format, self.machines[at].running().len() >= *slots);
        self.note(format_args!("{key} reaches Executor({at})"));
        self.records.update(key, |record| record.assignment = Some(job.clone()));
        self.judge(checkers::slots::started(key, is_full));
        self.judge(checkers::assigned(self, key, &job, format));
        let has_agent = self.supervise(at, key, &job);
        let supervisor =
            Supervisor { job, has_agent, stopping: false, ended: CancellationToken::new() };
        self.machines[at].set(key, TaskDir::Running(supervisor));
    }

    pub(super) fn supervisor(&mut self, at: usize, key: Key) -> Option<&mut Supervisor> {
        match self.machines[at].task_dirs.get_mut(&key)? {
            TaskDir::Running(supervisor) => Some(supervisor),
            _ => None,
        }
    }

    fn find(&mut self, at: usize, key: Key) -> Found {
        let (name, found) = match &self.machines[at].task_dirs[&key] {
            TaskDir::Running(it) => ("Running", Found::Running { stopping: it.stopping }),
            TaskDir::Acknowledged => ("Acknowledged", Found::Acknowledged),
            TaskDir::Abandoned => ("Abandoned", Found::Ended(self.read_end(at, key))),
            TaskDir::Done(_) => ("Done", Found::Ended(self.read_end(at, key))),
        };
        self.totals.count("task directories found", name);
        found
    }

    fn read_end(&mut self, at: usize, key: Key) -> End {
        if let Some(TaskDir::Done(result)) = self.machines[at].task_dirs.get(&key) {
            return End::Result(result.clone());
        }
        let lost = Failure { checkout_kept: true, ..Failure::new(FailureKind::Lost, "killed") };
        self.write_result(at, key, JobResult::new(JobId(key.job), Outcome::Failure(lost)));
        self.read_end(at, key)
    }

    pub(super) fn write_result(&mut self, at: usize, key: Key, result: JobResult) {
        let message = v1::JobResult { run_id: key.run.to_string(), ..(&result).into() };
        self.machines[at].set(key, TaskDir::Done(Box::new(message)));
        self.records.update(key, |record| record.result = Some(result));
    }

    /// The executor has been told that a job's end is stored, and lets go of its only copy.
    fn acknowledge(&mut self, at: usize, key: Key) {
        self.machines[at].set(key, TaskDir::Acknowledged);
        self.note(format_args!("{key} is acknowledged"));
        self.records.update(key, |record| record.acknowledged = true);
        let checked = checkers::durable::acknowledged(self, key);
        self.judge(checked);
    }

    fn stop_job(&mut self, at: usize, key: Key) {
        if self.supervisor(at, key).is_none_or(|it| std::mem::replace(&mut it.stopping, true)) {
            return;
        }
        if !self.machines[at].is_draining {
            self.judge(checkers::agents::stopped(&self.records, key));
        }
        let delay = self.dice.u64(..SECOND);
        self.after(delay, move |world| world.finish_job(at, key));
    }

    /// The supervisors go down with their machine.
    pub(super) fn lose_machine(&mut self, at: usize, with_disk: bool) {
        self.machines[at].running().into_iter().for_each(|key| self.lose_supervisor(at, key));
        if with_disk {
            let machine = &mut self.machines[at];
            machine.lost_disks += 1;
            machine.turns.clear();
            machine.task_dirs.clear();
        }
    }

    pub(super) fn lose_supervisor(&mut self, at: usize, key: Key) {
        self.note(format_args!("{key} loses its supervisor"));
        self.machines[at].set(key, TaskDir::Abandoned);
        self.records.update(key, |record| record.lost = true);
    }
}
