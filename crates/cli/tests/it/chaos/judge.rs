//! What must hold once the faults have ended.

use std::collections::{HashMap, HashSet};

use retake_proto::v1::{FailureKind, JobRecord, Run};
use retake_testkit::Repo;

use super::Tally;
use super::cluster::PROCESSES;
use super::workload::{OUTPUT, TREE, Witnessed};
use crate::harness::{RunExt, Sandbox, eventually};

/// A line of the agents' own record.
struct Entry<'a> {
    is_start: bool,
    job: u32,
    /// Its task, attempt and phase.
    step: &'a str,
}

pub fn round(
    sandbox: &Sandbox,
    repo: &Repo,
    runs: &[Witnessed],
    killed_supervisors: &HashSet<String>,
    tally: &mut Tally,
) {
    let executors = ["data-executor", "data-executor-2"].map(|name| sandbox.executor_dir(name));
    eventually("no task directory is left", || {
        executors.iter().all(|it| it.task_dirs().is_empty())
    });
    let record = sandbox.read("record");
    for witnessed in runs {
        let run = sandbox.status(&witnessed.id).completed();
        let record = entries(&record, &run.id);
        let events = sandbox.events(&run.id);
        assert!(events == witnessed.events, "{}: its log is not what was acknowledged", run.id);
        has_the_right_tree(repo, &run);
        let lost = only_killed_supervisors_cost_a_job(&run, killed_supervisors, tally);
        no_agent_started_twice(sandbox, &run, &record, &lost, tally);
        tally.add("runs completed", 1);
        tally.add("jobs", jobs(&run).count() as u64);
    }
    sandbox.retake(&["verify"]).ok();

    let checkouts: Vec<_> = executors.iter().flat_map(|executor| executor.checkouts()).collect();
    assert!(checkouts.is_empty(), "checkouts are left: {checkouts:?}");
    sandbox.retake(&["gc", "--older-than=0s"]).ok();
    eventually("no run has files", || executors.iter().all(|it| it.files_of_runs().is_empty()));
    eventually("only the services are left", || sandbox.processes().len() == PROCESSES.len());
    assert_eq!(repo.refs("refs").len(), runs.len() + 1, "only branches are left");
    assert_eq!(repo.sh("find .git -name '*.lock'; git status --porcelain"), "");
}

fn entries<'a>(record: &'a str, run: &str) -> Vec<Entry<'a>> {
    let entry = |line: &'a str| {
        let [kind, id, job, step] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        (id == run).then(|| Entry { is_start: kind == "start", job: job.parse().unwrap(), step })
    };
    record.lines().filter_map(entry).collect()
}

fn jobs(run: &Run) -> impl Iterator<Item = &JobRecord> {
    run.tasks.iter().flat_map(|task| &task.jobs)
}

fn has_the_right_tree(repo: &Repo, run: &Run) {
    assert_eq!(repo.files(&run.branch), TREE.map(|(file, _)| file), "{}", run.id);
    for (file, content) in TREE {
        assert_eq!(repo.show(&run.branch, file), content, "{file} of {}", run.id);
    }
}

/// Gives the jobs that were lost with their supervisors.
fn only_killed_supervisors_cost_a_job(
    run: &Run,
    killed: &HashSet<String>,
    tally: &mut Tally,
) -> HashSet<u32> {
    let mut lost = HashSet::new();
    for (job, failure) in jobs(run).filter_map(|job| Some((job.id, job.failure.as_ref()?))) {
        let crashed_at = failure.message.split_once("crashing at ").map(|(_, point)| point);
        if let Some(point) = crashed_at {
            tally.add(&format!("killed at {point}"), 1);
        }
        if failure.kind() == FailureKind::NeverStarted {
            tally.add("jobs that never started", 1);
            continue;
        }
        let name = format!("{}.{job}", run.id);
        assert!(crashed_at.is_some() || killed.contains(&name), "job {name} failed: {failure:?}");
        lost.insert(job);
    }
    lost
}

/// Also that each one's output is stored, and that it is charged for, once.
fn no_agent_started_twice(
    sandbox: &Sandbox,
    run: &Run,
    record: &[Entry<'_>],
    lost: &HashSet<u32>,
    tally: &mut Tally,
) {
    let (starts, ends): (Vec<_>, Vec<_>) = record.iter().partition(|entry| entry.is_start);
    let mut latest = HashMap::new();
    for Entry { job, step, .. } in &starts {
        if let Some(earlier) = latest.insert(step, job) {
            assert!(lost.contains(earlier) && earlier != job, "{}: {step} ran twice", run.id);
            tally.add("agents started again because their supervisor was killed", 1);
        }
        if !lost.contains(job) {
            assert!(ends.iter().any(|end| end.job == *job), "{}.{job} was cut short", run.id);
            let output = sandbox.retake(&["logs", "--raw", "--job", &job.to_string(), &run.id]);
            let numbered = |line: &&str| line.starts_with(|first: char| first.is_ascii_digit());
            let lines: String = output.ok().stdout.split_inclusive('\n').filter(numbered).collect();
            assert_eq!(lines, OUTPUT, "the output of {}.{job}", run.id);
        }
    }
    // An agent that is killed may have reported its dollar, and not yet recorded its end.
    let cost = run.usage.and_then(|usage| usage.cost_usd).unwrap_or_default();
    let fair = ends.len() as f64..=starts.len() as f64;
    assert!(fair.contains(&cost), "{} was charged {cost}, not {fair:?}", run.id);
    tally.add("agents started", starts.len() as u64);
}
