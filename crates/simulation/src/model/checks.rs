//! Checks, which fail by chance or because the base is broken, and the merges that they run on.

use retake_core::outcome::{BaseFailure, Checked, FailedCheck, Failure, LeftOut, Merged};
use retake_core::{Commit, TaskId};
use retake_proto::v1::{Change, Job, LandJob};

use super::git::Node;
use crate::records::Key;
use crate::world::World;

/// The check that a broken tree fails.
pub(super) const TEST: &str = "test";
/// One that it passes.
pub(super) const LINT: &str = "lint";

impl World {
    /// Runs the checks for `tasks`. A job of the first format has only `commands`.
    pub(super) fn check(
        &mut self,
        key: Key,
        job: &Job,
        commit: &Commit,
        commands: &[String],
        tasks: &[u32],
    ) -> Checked {
        let commands: Vec<&String> = match &job.checking {
            None => commands.iter().collect(),
            Some(checking) => checking.checks.iter().map(|check| &check.command).collect(),
        };
        let may_be_warm = job.warm && job.checking.as_ref().is_some_and(|it| !it.cold);
        let mut checked =
            Checked { warm: may_be_warm && self.dice.percent(70), ..Checked::default() };
        for command in commands {
            let is_broken = command == TEST && self.git.node(commit).is_broken;
            if is_broken || self.dice.percent(15) {
                let on_base = self.on_base(job).filter(|_| is_broken && tasks.len() == 1);
                let output = format!("the output of <{key}>");
                checked.failed = Some(FailedCheck { command: command.clone(), output, on_base });
                checked.warm = false;
                break;
            }
            if job.checking.as_ref().is_some_and(|it| it.confirm) && self.dice.percent(5) {
                checked.flaky.push(command.clone());
            }
            self.records
                .update(key, |record| record.passed.push((commit.clone(), command.clone())));
        }
        self.records.update(key, |record| record.was_warm = checked.warm);
        checked
    }

    fn on_base(&mut self, job: &Job) -> Option<BaseFailure> {
        let commit = Commit::from(job.checking.as_ref()?.base_commit.as_str());
        let missing_program = self.dice.percent(10).then(|| TEST.into());
        let is_broken = self.git.node(&commit).is_broken;
        is_broken.then(|| BaseFailure { commit, output: "It is broken.".into(), missing_program })
    }

    /// Merges what it can of a batch, and checks the result.
    pub(super) fn merge(&mut self, key: Key, job: &Job, land: &LandJob) -> Result<Merged, Failure> {
        let only =
            [Change { task_id: job.task_id, commit: land.commit.clone(), ..Change::default() }];
        let batch = if land.batch.is_empty() { &only[..] } else { &land.batch };
        let mut commit = Commit::from(land.head_commit.as_str());
        let (mut tasks, mut left_out, mut conflicted_files) = (Vec::new(), Vec::new(), Vec::new());
        for change in batch {
            let candidate = Commit::from(change.commit.as_str());
            let behind = self.holder_of(change, &land.reserved);
            let conflicts = self.git.overlap(&commit, &candidate) && self.dice.percent(60);
            if behind.is_some() || !conflicted_files.is_empty() || (conflicts && !tasks.is_empty())
            {
                left_out.push(LeftOut { task: TaskId(change.task_id), behind });
                continue;
            }
            commit = self.merge_commit(key, [commit, candidate], conflicts);
            tasks.push(change.task_id);
            conflicted_files.extend(conflicts.then(|| format!("both-{key}.rs")));
        }
        if !tasks.is_empty() {
            self.push(key, &commit)?;
        }
        let checked = match conflicted_files.is_empty() && !tasks.is_empty() {
            true => self.check(key, job, &commit, &land.checks, &tasks),
            false => Checked::default(),
        };
        Ok(Merged { commit, conflicted_files, checked, left_out })
    }

    /// The task that has reserved a file which `change` touches.
    fn holder_of(&self, change: &Change, reserved: &[Change]) -> Option<TaskId> {
        let files = |it: &Change| {
            self.git.files_between(&it.base_commit.as_str().into(), &it.commit.as_str().into())
        };
        let holder = reserved.iter().find(|theirs| !files(theirs).is_disjoint(&files(change)));
        holder.filter(|_| !change.has_place).map(|it| TaskId(it.task_id))
    }

    fn merge_commit(&mut self, key: Key, parents: [Commit; 2], conflicts: bool) -> Commit {
        let nodes = parents.each_ref().map(|parent| self.git.node(parent));
        let node = Node {
            changes: nodes.iter().flat_map(|it| &it.changes).copied().collect(),
            has_markers: conflicts || nodes.iter().any(|it| it.has_markers),
            is_broken: nodes.iter().all(|it| it.is_broken),
            maker: Some(key),
            parents: parents.to_vec(),
        };
        self.git.commit(node)
    }
}
