//! `retake stats`, against a count made from the events.

use std::collections::{BTreeMap, BTreeSet};

use retake_proto::v1::event::Kind;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::{Event, GetStatsResponse, Phase, RunState, Stats, TaskState, Usage};

use crate::harness::{RunExt, Sandbox};

/// Counts by what they are about and what they count, as in `cheap landed`. None is zero.
#[derive(Debug, Default, PartialEq)]
struct Counts(BTreeMap<String, u64>);

impl Counts {
    fn add(&mut self, who: &str, what: &str, number: impl Into<u64>) {
        *self.0.entry(format!("{who} {what}")).or_default() += number.into();
        self.0.retain(|_, number| *number > 0);
    }

    fn of(stats: &Stats) -> Self {
        let mut counts = Self::default();
        for it in &stats.agents {
            counts.add(&it.agent, "tasks", it.tasks);
            counts.add(&it.agent, "landed", it.landed);
            counts.add(&it.agent, "landed first", it.landed_first);
            counts.add(&it.agent, "cents", cents(it.usage));
            counts.add(&it.agent, "takeovers", it.takeovers);
            counts.add(&it.agent, "rescues", it.takeovers_landed);
        }
        for it in &stats.evaluators {
            counts.add(&it.evaluator, "reviews", it.reviews);
            counts.add(&it.evaluator, "findings", it.findings);
            counts.add(&it.evaluator, "upheld", it.upheld);
            counts.add(&it.evaluator, "cents", cents(it.usage));
        }
        stats.flaky_checks.iter().for_each(|it| counts.add(&it.command, "flakes", it.flakes));
        counts
    }
}

fn cents(usage: Option<Usage>) -> u64 {
    (usage.unwrap_or_default().cost_usd() * 100.0).round() as u64
}

/// What the events say of one position.
#[derive(Default)]
struct Position {
    builders: Vec<String>,
    cents: u64,
    was_rejected: bool,
    state: TaskState,
}

const EVALUATORS: [&str; 2] = ["fussy", "sharp"];

/// Counts one run's events. Its plan has the [`EVALUATORS`], and no conflict.
fn count(events: Vec<Event>, counts: &mut Counts) {
    let (mut positions, mut anchors) = (BTreeMap::<u32, Position>::new(), BTreeMap::new());
    let mut evaluators = BTreeMap::new();
    for event in events {
        let anchor = anchors.get(&event.task_id).copied().unwrap_or(event.task_id);
        let position = positions.entry(anchor).or_default();
        match event.kind.unwrap() {
            Kind::FixAttemptCreated(fix) => drop(anchors.insert(fix.fix_task_id, anchor)),
            Kind::TaskMoved(moved) => position.state = moved.state(),
            Kind::JobAssigned(job) if job.phase() == Phase::Build => {
                position.builders.push(job.agent);
            }
            Kind::JobAssigned(job) if job.phase() == Phase::Evaluate => {
                evaluators.insert(job.job_id, EVALUATORS[job.evaluator as usize]);
            }
            Kind::TaskRejected(rejected) => {
                position.was_rejected = true;
                let findings = rejected.rejection.unwrap().findings;
                let upheld = findings.iter().filter(|it| EVALUATORS.contains(&&*it.source));
                upheld.for_each(|finding| counts.add(&finding.source, "upheld", true));
            }
            Kind::JobEnded(ended) => {
                let result = ended.result.unwrap();
                position.cents += cents(result.usage);
                match (result.outcome.unwrap(), evaluators.get(&result.job_id)) {
                    (Outcome::Verdict(verdict), Some(name)) => {
                        counts.add(name, "reviews", true);
                        counts.add(name, "findings", verdict.findings.len() as u64);
                        counts.add(name, "cents", cents(result.usage));
                    }
                    (Outcome::Checked(checked), _) => {
                        checked.flaky.iter().for_each(|check| counts.add(check, "flakes", true));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    for Position { builders, cents, was_rejected, state } in positions.into_values() {
        let has_ended = matches!(state, TaskState::Completed | TaskState::Failed);
        let Some(first) = builders.first().filter(|_| has_ended) else { continue };
        let landed = state == TaskState::Completed;
        counts.add(first, "tasks", true);
        counts.add(first, "landed", landed);
        counts.add(first, "landed first", landed && !was_rejected);
        counts.add(first, "cents", cents);
        for other in builders.iter().filter(|it| *it != first).collect::<BTreeSet<_>>() {
            counts.add(other, "takeovers", true);
            counts.add(other, "rescues", landed && builders.last() == Some(other));
        }
    }
}

pub fn stats(sandbox: &Sandbox, flags: &[&str]) -> Stats {
    let output = sandbox.retake(&[&["stats", "--json"], flags].concat()).ok();
    let reply: GetStatsResponse = output.json();
    assert_eq!(reply.uncounted_runs, 0);
    reply.stats.unwrap()
}

/// Three runs: one that failed, one that completed, and one that waits for a person.
fn runs(sandbox: &Sandbox) -> [String; 3] {
    sandbox.repo();
    sandbox.agent(
        "cheap",
        "retake report usage --usd 0.1
        case $RETAKE_TASK in easy | held) echo good ;; *) echo bad ;; esac >$RETAKE_TASK",
    );
    sandbox.agent(
        "strong",
        "retake report usage --usd 1
        case $RETAKE_TASK in hopeless) echo worse ;; *) echo good ;; esac >$RETAKE_TASK",
    );
    sandbox.agent(
        "fussy",
        "retake report usage --usd 0.02; retake report verdict approve --finding Meh.",
    );
    sandbox.agent(
        "sharp",
        "retake report usage --usd 0.05
        grep -q good $RETAKE_TASK && exec retake report verdict approve
        retake report verdict reject --finding Bad.",
    );
    sandbox.agent(
        "judge",
        "retake report usage --usd 0.2
        grep -q good $RETAKE_TASK && exec retake report verdict approve --dismiss 1:Taste
        retake report verdict reject --dismiss 1:Taste --uphold 2",
    );
    sandbox.program("flaky", "test -e $SANDBOX/flaked || { touch $SANDBOX/flaked; false; }");
    let plan = |label: &str, arbiter: &str, tasks: &str| {
        let evaluators = "[{name: fussy, agent: fussy}, {name: sharp, agent: sharp}]";
        let review = format!("review: {{evaluators: {evaluators}, arbiter: {arbiter}}}");
        let tasks = tasks.replace('}', &format!(", prompt: Work., {review}}}"));
        sandbox.run(&format!(
            "{{repo: repo, labels: {{arbiter: {label}}}, agent: cheap, escalate: [strong], \
               max_attempts: 2, tasks: [{tasks}]}}"
        ))
    };
    [
        plan("agent", "{agent: judge}", "{key: easy}, {key: hard}, {key: hopeless}").failed().id,
        plan("rule", "all", "{key: hard, checks: [flaky]}").completed().id,
        plan("rule", "all", "{key: easy, agent: strong}, {key: held, approval: true}")
            .in_state(RunState::Waiting)
            .id,
    ]
}

#[test]
fn stats_agree_with_a_count_made_from_the_events() {
    let sandbox = Sandbox::new();
    sandbox.retake(&["stats"]).ok().complains(&["No run matches."]);
    let ids = runs(&sandbox);
    let from_events = |ids: &[String]| {
        let mut counts = Counts::default();
        ids.iter().for_each(|id| count(sandbox.events(id), &mut counts));
        counts
    };

    let all = stats(&sandbox, &[]);
    assert_eq!((all.runs, Counts::of(&all)), (3, from_events(&ids)));
    assert_eq!(Counts::of(&stats(&sandbox, &["--label=arbiter=rule"])), from_events(&ids[1..]));
    assert_eq!(stats(&sandbox, &["--since=1d"]), all);
    assert_eq!(stats(&sandbox, &["--since=0s"]), Stats::default());
    assert!(all.agents.iter().all(|agent| agent.landed_millis > 0), "{all:?}");

    let shown = sandbox.retake(&["stats"]).ok().stdout;
    let row = |start: &str| {
        let line = shown.lines().find(|line| line.starts_with(start)).unwrap();
        let is_time = |cell: &&str| cell.ends_with('s') && cell.starts_with(char::is_numeric);
        line.split_whitespace().filter(|cell| !is_time(cell)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(row("cheap"), "cheap 4 25% 75% $1.63 -");
    assert_eq!(row("strong"), "strong 1 100% 100% $1.07 2 of 3");
    assert_eq!(row("fussy"), "fussy fussy 9 9 0 5 0 $0.18");
    assert_eq!(row("sharp"), "sharp sharp 9 4 4 0 4 $0.45");
    assert_eq!(row("flaky"), "flaky 1 1");

    sandbox.retake(&["approve", &ids[2]]).ok();
    sandbox.wait(&ids[2]).completed();
    sandbox.retake(&["delete", &ids[0]]).ok();
    assert_eq!(Counts::of(&stats(&sandbox, &[])), from_events(&ids[1..]));
}
