//! A run that a test plays the executors and people of. Every commit is audited.

use std::collections::BTreeSet;
use std::sync::Arc;

use retake_core::audit::Audit;
use retake_core::decide::{
    Action, Command, Decision, Input, Refusal, Remark, Slot, Slots, decide, submit,
};
use retake_core::event::{Event, EventKind, Submission};
use retake_core::outcome::*;
use retake_core::plan::{self, Budget, SubtaskLimits};
use retake_core::run::{Need, Phase, Run, Stage, Task};
use retake_core::{Commit, ExecutorId, JobId, Money, Time, Usage, format, prompt};

pub struct Story {
    pub run: Run,
    pub commits: Vec<Vec<Event>>,
    pub remarks: Vec<Remark>,
    /// How many jobs may be in flight.
    pub slots: usize,
    /// The newest format that the executor knows.
    pub format: u32,
    /// Whether a rate limit holds back every agent.
    pub paused: bool,
    /// The pauses that the run's own jobs have brought about, if the test heeds those.
    pub pauses: Option<BTreeSet<Arc<str>>>,
    audit: Audit,
}

struct Free {
    left: usize,
    total: usize,
    format: u32,
    paused: bool,
    pauses: BTreeSet<Arc<str>>,
}

impl Slots for Free {
    fn take(&mut self, need: &Need, _: Option<&ExecutorId>) -> Option<Slot> {
        let is_paused = need.pause_end(|key| self.pause_end(key)).is_some();
        self.left =
            self.left.checked_sub(1).filter(|_| !is_paused && need.format <= self.format)?;
        Some(Slot { executor: need.home.clone().unwrap_or("e".into()), format: self.format })
    }

    fn pause_end(&self, key: &str) -> Option<Time> {
        (self.paused || self.pauses.contains(key)).then_some(Time(NOW.0 + 3_600_000_000))
    }

    fn total(&self) -> usize {
        self.total
    }
}

pub const NOW: Time = Time(1_000_000);

impl Story {
    /// Submits a plan on a repository, whose base is the commit `base`.
    pub fn new(plan: &str) -> Self {
        let mut story = Self::without_repo(&format!("repo: /repo\n{plan}"));
        story.finish(".", Outcome::Prepared("base".into()));
        story
    }

    pub fn without_repo(plan: &str) -> Self {
        let submission = Submission {
            id: "abc123".into(),
            namespace: "default".into(),
            creator: "tester".into(),
            credentials_id: String::new(),
            check_only: false,
            after: None,
            plan: plan::parse(plan).unwrap(),
        };
        let decision = submit(submission, NOW).unwrap();
        let mut story = Self {
            run: decision.run.clone(),
            commits: Vec::new(),
            remarks: Vec::new(),
            slots: usize::MAX,
            format: format::NEWEST,
            paused: false,
            pauses: None,
            audit: Audit::default(),
        };
        story.commit(decision);
        story.assign();
        story
    }

    fn commit(&mut self, decision: Decision) {
        self.audit.commit(&decision.events).unwrap();
        assert_eq!(self.audit.violations(), [""; 0]);
        self.run = decision.run;
        for event in &decision.events {
            if let EventKind::JobEnded { result, pause_until: Some(_), .. } = &event.kind
                && let Some(pauses) = &mut self.pauses
            {
                pauses.extend(self.run[result.job].pause_key.clone());
            }
        }
        self.remarks = decision.remarks;
        self.commits.push(decision.events);
    }

    pub fn assign(&mut self) {
        let mut free = Free {
            left: self.slots.saturating_sub(self.run.jobs_in_flight().len()),
            total: self.slots,
            format: self.format,
            paused: self.paused,
            pauses: self.pauses.clone().unwrap_or_default(),
        };
        let remarks = std::mem::take(&mut self.remarks);
        self.commit(decide(&self.run, Input::Assign(&mut free), NOW).unwrap());
        self.remarks = remarks;
    }

    pub fn input(&mut self, input: Input<'_>) -> Result<(), Refusal> {
        self.commit(decide(&self.run, input, NOW)?);
        self.assign();
        Ok(())
    }

    pub fn task(&self, path: &str) -> &Task {
        self.run.current(self.run.find(path).unwrap()).unwrap()
    }

    pub fn stage(&self, path: &str) -> Stage {
        self.task(path).stage.clone()
    }

    /// Why the task failed.
    pub fn failure(&self, path: &str) -> String {
        match self.stage(path) {
            Stage::Failed(halt) => halt.message.to_string(),
            other => panic!("`{path}` is {other}"),
        }
    }

    pub fn jobs(&self, path: &str) -> Vec<JobId> {
        self.run.jobs_in_flight_of(self.task(path).id).map(|job| job.id).collect()
    }

    pub fn prompt(&self, path: &str) -> String {
        prompt::build(&self.run, self.task(path).id)
    }

    pub fn report(&mut self, result: JobResult) {
        self.input(Input::Result(result)).unwrap();
    }

    /// Ends the task's oldest job in flight.
    pub fn finish(&mut self, path: &str, outcome: Outcome) {
        self.report(JobResult::new(self.jobs(path)[0], outcome));
    }

    pub fn finish_for(&mut self, path: &str, usd: f64, outcome: Outcome) {
        self.report(JobResult {
            usage: dollars(usd),
            ..JobResult::new(self.jobs(path)[0], outcome)
        });
    }

    pub fn build(&mut self, path: &str, commit: &str) {
        assert_eq!(self.stage(path), Stage::Ready(Phase::Build));
        self.finish(path, Outcome::Built(built(commit)));
    }

    pub fn say(&mut self, path: &str, action: Action) -> Result<(), Refusal> {
        self.input(Input::Command(Command {
            person: "tester".into(),
            path: path.into(),
            wait_id: String::new(),
            action,
        }))
    }
}

pub fn commit(name: &str) -> Option<Commit> {
    Some(name.into())
}

pub fn dollars(usd: f64) -> Usage {
    Usage { cost: Some(Money::from_usd(usd)), ..Usage::default() }
}

pub fn built(name: &str) -> Built {
    Built { commit: commit(name), summary: format!("made {name}"), ..Built::default() }
}

pub fn split(name: &str, subtasks: &str) -> Outcome {
    let limits = SubtaskLimits {
        depth_left: 9,
        tasks_left: 9,
        agents: vec!["lax".into()],
        taken_keys: vec![],
    };
    Outcome::Built(Built {
        subtasks: plan::parse_subtasks(subtasks, &limits).unwrap(),
        ..built(name)
    })
}

pub fn failed(kind: FailureKind) -> Outcome {
    Outcome::Failure(Failure::new(kind, "it broke"))
}

pub fn passed() -> Outcome {
    Outcome::Checked(Checked::default())
}

pub fn check_failed(output: &str) -> Checked {
    let failed = FailedCheck { command: "make test".into(), output: output.into(), on_base: None };
    Checked { failed: Some(failed), ..Checked::default() }
}

pub fn approval() -> Outcome {
    Outcome::Verdict(Verdict { approved: true, ..Verdict::default() })
}

pub fn rejection(findings: &[&str]) -> Outcome {
    let finding = |text: &&str| Finding { text: (*text).into(), ..Finding::default() };
    Outcome::Verdict(Verdict {
        findings: findings.iter().map(finding).collect(),
        ..Verdict::default()
    })
}

pub fn merged(name: &str, conflicts: &[&str]) -> Outcome {
    let conflicted_files = conflicts.iter().map(ToString::to_string).collect();
    Outcome::Merged(Merged {
        commit: name.into(),
        conflicted_files,
        checked: Checked::default(),
        left_out: Vec::new(),
    })
}

pub fn retry() -> Action {
    Action::Retry {
        feedback: String::new(),
        agent: None,
        budget: Budget::default(),
        credentials_id: None,
    }
}

pub fn approve(override_rejection: bool) -> Action {
    Action::Approve { commit: String::new(), override_rejection }
}

pub fn failed_for(kind: FailureKind, cause: FailureCause) -> Outcome {
    Outcome::Failure(Failure { cause: Some(cause), ..Failure::new(kind, "it broke") })
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

pub fn skip(keep_dependents: bool) -> Action {
    Action::Skip { reason: "Not tonight.".into(), keep_dependents }
}
