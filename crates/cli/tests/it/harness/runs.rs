//! Starting runs and looking at them, through the command line.

use retake_proto::v1::{Event, FailureKind, Run, RunState, Task, WarningKind, WatchRunResponse};

use super::client::Output;
use super::{Sandbox, eventually_some};

impl Sandbox {
    /// Writes a plan in the sandbox's directory, and returns the file's name.
    ///
    /// The text may be indented, or one `{…}`. Unless it has `agents`, it gets the sandbox's.
    pub fn plan(&self, yaml: &str) -> String {
        let agents: Vec<_> =
            self.agents().iter().map(|name| format!("{name}: {{command: exec {name}}}")).collect();
        let agents = format!("agents: {{{}}}", agents.join(", "));
        let yaml = dedent(yaml);
        let text = match yaml.strip_prefix('{') {
            _ if yaml.contains("agents:") => yaml,
            Some(rest) => format!("{{{agents}, {rest}"),
            None => format!("{yaml}\n{agents}\n"),
        };
        let name = format!("plan-{}.yaml", self.number());
        self.write(&name, text);
        name
    }

    /// Submits a plan, and returns the run's id.
    #[track_caller]
    pub fn submit(&self, yaml: &str) -> String {
        self.retake(&["submit", &self.plan(yaml)]).ok().stdout.trim_end().to_owned()
    }

    /// Runs a plan until it ends or needs a person. See [`Sandbox::ended`].
    #[track_caller]
    pub fn run(&self, yaml: &str) -> Run {
        self.ended(self.retake(&["run", "--json", &self.plan(yaml)]))
    }

    /// Waits for the same.
    #[track_caller]
    pub fn wait(&self, run: &str) -> Run {
        self.ended(self.retake(&["wait", "--json", run]))
    }

    /// The run that a following command printed as JSON. Asserts that the exit code fits its state,
    /// and that it passes `retake verify`.
    #[track_caller]
    pub fn ended(&self, output: Output) -> Run {
        let run: Run = output.json();
        output.exits(match run.state() {
            RunState::Completed => 0,
            RunState::Failed | RunState::Cancelled => 1,
            RunState::Waiting => 3,
            other => panic!("the command left a run that is {other:?}"),
        });
        self.verify(&run.id);
        run
    }

    #[track_caller]
    pub fn verify(&self, run: &str) {
        self.retake(&["verify", run]).ok();
    }

    #[track_caller]
    pub fn status(&self, run: &str) -> Run {
        self.retake(&["status", "--json", run]).ok().json()
    }

    /// Waits until the run's status meets `condition`.
    #[track_caller]
    pub fn status_when(&self, run: &str, what: &str, condition: impl Fn(&Run) -> bool) -> Run {
        eventually_some(what, || Some(self.status(run)).filter(&condition))
    }

    /// The run's events so far.
    #[track_caller]
    pub fn events(&self, run: &str) -> Vec<Event> {
        self.retake(&["events", "--json", run]).ok().json::<WatchRunResponse>().events
    }
}

fn dedent(text: &str) -> String {
    let lines = || text.lines().skip_while(|line| line.is_empty());
    let indent = lines().next().map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let lines: Vec<_> = lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
    lines.join("\n").trim_end().to_owned()
}

/// Assertions about a run, and ways into its tree.
pub trait RunExt: Sized {
    /// Asserts its state, and shows all of it otherwise.
    #[track_caller]
    fn in_state(self, state: RunState) -> Self;

    #[track_caller]
    fn completed(self) -> Self {
        self.in_state(RunState::Completed)
    }

    #[track_caller]
    fn failed(self) -> Self {
        self.in_state(RunState::Failed)
    }

    /// How each of its jobs that gave no result failed.
    fn failures(&self) -> Vec<FailureKind>;

    /// The kind and the paths of each warning about the current attempt at a position.
    #[track_caller]
    fn warnings(&self, path: &str) -> Vec<(WarningKind, String)> {
        self.task(path).warnings.iter().map(|it| (it.kind(), it.paths.join(" "))).collect()
    }

    /// Every attempt at a position, oldest first.
    fn attempts(&self, path: &str) -> Vec<&Task>;

    /// The current one.
    #[track_caller]
    fn task(&self, path: &str) -> &Task {
        let current = self.attempts(path).into_iter().find(|task| task.current);
        current.unwrap_or_else(|| panic!("no task stands at `{path}`"))
    }
}

impl RunExt for Run {
    fn in_state(self, state: RunState) -> Self {
        let shown = || serde_json::to_string_pretty(&self).unwrap();
        assert_eq!(self.state(), state, "{}\n{:.20000}", self.reason, shown());
        self
    }

    fn failures(&self) -> Vec<FailureKind> {
        let jobs = self.tasks.iter().flat_map(|task| &task.jobs);
        jobs.filter_map(|job| Some(job.failure.as_ref()?.kind())).collect()
    }

    fn attempts(&self, path: &str) -> Vec<&Task> {
        self.tasks.iter().filter(|task| task.path == path).collect()
    }
}
