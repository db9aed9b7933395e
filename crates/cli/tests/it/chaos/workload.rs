//! The runs: a plan with every phase, and a client that notes all that it is told.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{Event, RunState, SubmitRunRequest, WatchRunRequest};
use retake_rpc::{RunClient, is_transient};
use retake_testkit::Repo;
use tonic::Status;

use crate::harness::{PATIENCE, Sandbox, block_on};

/// `b` is rejected once, and `d` checks that it has the code of what it needs.
const PLAN: &str = "
repo: REPO
agents: {builder: {command: builder}, reviewer: {command: reviewer}}
agent: builder
retries: 100
sandbox: SANDBOX
tasks:
  - {key: a, prompt: Write., checks: [test -f a.txt]}
  - key: b
    prompt: Write.
    review: {evaluators: [{name: strict, agent: reviewer, prompt: Judge.}]}
  - key: c
    needs: [a]
    tasks: [{key: d, prompt: Write., checks: [test -f a.txt]}]
";

/// What each run's branch must hold.
pub const TREE: [(&str, &str); 4] =
    [("README.md", "# Test"), ("a.txt", "1"), ("b.txt", "2"), ("d.txt", "1")];
/// What every agent prints, slowly.
pub const OUTPUT: &str = "1\n2\n3\n4\n5\n";

const BUILDER: &str = r#"
[ "$RETAKE_ATTEMPT" = 1 ] || grep -q 'Write it again' "$RETAKE_PROMPT_FILE"
echo "$RETAKE_ATTEMPT" >"${RETAKE_TASK##*/}.txt""#;

const REVIEWER: &str = r#"
case $(cat b.txt) in
    1) retake report verdict reject --finding 'Write it again' ;;
    *) retake report verdict approve ;;
esac >/dev/null"#;

/// An agent that keeps its own record, outside Retake, and costs a dollar.
fn recorded(work: &str) -> String {
    format!(
        r#"record() {{
            echo "$1 $RETAKE_RUN $RETAKE_JOB $RETAKE_TASK:$RETAKE_ATTEMPT:$RETAKE_PHASE" >>"$SANDBOX/record"
        }}
        record start
        for line in 1 2 3 4 5; do echo $line; sleep 0.1; done
        {work}
        retake report usage --usd 1 >/dev/null
        record end"#
    )
}

/// A run whose submission was acknowledged, with the events that its client was shown.
pub struct Witnessed {
    pub id: String,
    pub events: Vec<Event>,
}

pub struct Workload {
    pub repo: Repo,
    /// The value of `sandbox`.
    confinement: String,
    api: RunClient,
    runs: AtomicU64,
    events: AtomicU64,
}

impl Workload {
    pub fn new(sandbox: &Sandbox, api: RunClient, is_confined: bool) -> Self {
        sandbox.program("builder", &recorded(BUILDER));
        sandbox.program("reviewer", &recorded(REVIEWER));
        sandbox.write("record", "");
        let confinement = format!("{{write: [{}]}}", sandbox.path("record").display());
        let confinement = if is_confined { confinement } else { "false".to_owned() };
        Self { repo: sandbox.repo(), confinement, api, runs: 0.into(), events: 0.into() }
    }

    /// How many events clients have been shown.
    pub fn progress(&self) -> u64 {
        self.events.load(Ordering::Relaxed)
    }

    /// Submits a run and follows it, repeating each call that a fault breaks.
    pub fn run_to_its_end(&self) -> Witnessed {
        let id = format!("chaos{:04}", self.runs.fetch_add(1, Ordering::Relaxed));
        let plan = PLAN.replace("SANDBOX", &self.confinement).replace("REPO", &self.repo.url());
        let request = SubmitRunRequest {
            source: Some(Source::PlanText(plan)),
            request_id: id.clone(),
            run_id: id.clone(),
            ..SubmitRunRequest::default()
        };
        let mut run = Witnessed { id, events: Vec::new() };
        insist(&mut run, async |_| self.api.clone().submit_run(request.clone()).await.map(drop));
        insist(&mut run, async |run| self.follow(run).await);
        run
    }

    async fn follow(&self, run: &mut Witnessed) -> Result<(), Status> {
        let (run_id, after_version) = (run.id.clone(), run.events.len() as u64);
        let request = WatchRunRequest { run_id, after_version, ..WatchRunRequest::default() };
        let mut updates = self.api.clone().watch_run(request).await?.into_inner();
        while let Some(update) = updates.message().await? {
            self.events.fetch_add(update.events.len() as u64, Ordering::Relaxed);
            run.events.extend(update.events);
            if update.run.is_some_and(|run| run.state() != RunState::Running) {
                return Ok(());
            }
        }
        Err(Status::unavailable("the stream ended"))
    }
}

/// Repeats a call for as long as the run keeps moving, however slowly.
fn insist(run: &mut Witnessed, call: impl AsyncFn(&mut Witnessed) -> Result<(), Status>) {
    let mut moved = (run.events.len(), Instant::now());
    loop {
        match block_on(async { tokio::time::timeout(PATIENCE / 4, call(run)).await }) {
            Ok(Ok(())) => return,
            Ok(Err(status)) => assert!(is_transient(&status), "run {}: {status}", run.id),
            Err(_) => {}
        }
        if run.events.len() > moved.0 {
            moved = (run.events.len(), Instant::now());
        }
        assert!(moved.1.elapsed() < PATIENCE, "{} is stuck after {:?}", run.id, run.events.last());
        std::thread::sleep(Duration::from_millis(50));
    }
}
