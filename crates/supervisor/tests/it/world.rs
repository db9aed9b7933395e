//! An executor's directory, a repository, and jobs to run there.

use std::cell::Cell;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use retake_home::{Created, Home, Program, State, TaskDir};
use retake_proto::v1::job::Work;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::*;
use retake_testkit::Repo;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const RUN: &str = "run001";
/// Ends a script: says that it has come this far, and stays.
pub const STAY: &str = "echo $$ >$T/new; mv $T/new $T/staying; exec sleep 600";

pub struct World {
    pub home: Home,
    pub repo: Repo,
    pub base: String,
    pub program: Program,
    next_job: Cell<u32>,
    dir: TempDir,
}

/// The example that stands in for `retake`, which `cargo test` builds only when it runs every test.
/// Before running just some, build it with `cargo build --examples`.
pub fn binary() -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/supervisor");
    assert!(path.exists(), "run `cargo build -p retake-supervisor --example supervisor` first");
    path
}

impl World {
    pub fn new() -> Self {
        // On the binary's file system, where pinning it needs no copy.
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = Home::new(dir.path().join("executor")).unwrap();
        let repo = Repo::new(dir.path().join("repo"));
        let (base, program) = (repo.rev("HEAD"), home.pin_program(&binary()).unwrap());
        let world = Self { home, repo, base, program, next_job: Cell::new(1), dir };
        world.environment(&[]);
        world
    }

    /// Sets the run's environment. Scripts find the test's own directory in `$T`.
    pub fn environment(&self, more: &[(&str, OsString)]) {
        let usual = [
            ("PATH", env::var_os("PATH").unwrap()),
            ("T", self.dir.path().into()),
            ("GIT_CONFIG_GLOBAL", "/dev/null".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("RETAKE_GRACE_MS", "200".into()),
        ];
        let all = usual.iter().chain(more).map(|(name, value)| (name.into(), value.clone()));
        self.home.write_environment(RUN, all).unwrap();
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) -> String {
        let file = self.file(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        // By another process: a file that this one had open for writing may be busy for a while.
        fs::write(self.file("draft"), format!("#!/bin/sh\n{body}\n")).unwrap();
        let mut copy = std::process::Command::new("cp");
        assert!(copy.arg(self.file("draft")).arg(&file).status().unwrap().success());
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        file.to_str().unwrap().to_owned()
    }

    /// Waits until a script has reached [`STAY`], and gives its pid.
    pub fn staying(&self) -> String {
        until(|| self.file("staying").exists());
        let pid = self.read("staying");
        fs::remove_file(self.file("staying")).unwrap();
        pid
    }

    pub fn job(&self, work: Work) -> Job {
        Job {
            format: retake_proto::JOB_FORMAT,
            run_id: RUN.into(),
            job_id: self.next_job.replace(self.next_job.get() + 1),
            namespace: "team".into(),
            task_id: 2,
            anchor_id: 2,
            task_path: "api".into(),
            attempt: 1,
            repository: Some(Repository { url: self.repo.url(), ..Repository::default() }),
            base_commit: self.base.clone(),
            timeout: seconds(120.0),
            work: Some(work),
            ..Job::default()
        }
    }

    pub fn build(&self, script: &str) -> Job {
        self.build_with(script, |_| {})
    }

    pub fn build_with(&self, script: &str, change: impl FnOnce(&mut BuildJob)) -> Job {
        let mut build = BuildJob {
            call: Some(command(script)),
            origin_commit: self.base.clone(),
            turn: 1,
            default_message: "The task's title".into(),
            subtask_limits: Some(SubtaskLimits {
                taken_keys: vec!["taken".into()],
                depth_left: 2,
                tasks_left: 5,
                ..SubtaskLimits::default()
            }),
            ..BuildJob::default()
        };
        change(&mut build);
        self.job(Work::Build(build))
    }

    pub fn review(&self, script: &str) -> ReviewJob {
        ReviewJob { call: Some(command(script)), commit: self.base.clone(), ..ReviewJob::default() }
    }

    pub fn evaluate(&self, script: &str) -> Job {
        self.job(Work::Evaluate(ReviewJob { evaluator: "tests".into(), ..self.review(script) }))
    }

    pub fn check(&self, commit: &str, commands: &[&str]) -> Job {
        let commands = commands.iter().map(|&it| it.to_owned()).collect();
        self.job(Work::Check(CheckJob { commit: commit.into(), commands }))
    }

    pub fn start(&self, job: &Job) -> Running {
        let Created::New(new) = self.home.create(job).unwrap() else { panic!("it exists") };
        Running { dir: new.dir().clone(), child: new.spawn(&self.program, "").unwrap() }
    }

    pub fn run(&self, job: &Job) -> Ended {
        self.start(job).end()
    }

    /// The names of the directories among the run's checkouts.
    pub fn checkouts(&self) -> Vec<OsString> {
        let entries = fs::read_dir(self.home.path().join("checkouts").join(RUN)).unwrap().flatten();
        entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name()).collect()
    }
}

/// A test that fails leaves no process behind.
impl Drop for World {
    fn drop(&mut self) {
        for dir in self.home.task_dirs().unwrap_or_default() {
            dir.request_stop().and_then(|()| dir.wait()).and_then(|()| dir.end_leftovers()).ok();
        }
    }
}

pub struct Running {
    pub dir: TaskDir,
    pub child: Child,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(mut self) -> TaskDir {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
        self.dir.wait().unwrap();
        self.dir
    }

    pub fn end(mut self) -> Ended {
        self.dir.wait().unwrap();
        self.child.wait().unwrap();
        match self.dir.state().unwrap() {
            State::Done(result) => Ended { dir: self.dir, result: *result },
            state => panic!("{state:?}: {:?}", self.dir.lost("no result")),
        }
    }
}

pub struct Ended {
    pub dir: TaskDir,
    pub result: JobResult,
}

macro_rules! outcomes {
    ($($name:ident: $kind:ident),*) => {$(
        #[track_caller]
        pub fn $name(&self) -> &$kind {
            match &self.result.outcome {
                Some(Outcome::$kind(it)) => it,
                other => panic!("{other:?}\n{}", retake_core::text::tail(&self.output(), 2000)),
            }
        }
    )*};
}

impl Ended {
    outcomes!(failure: Failure, prepared: Prepared, built: Built, checked: Checked);
    outcomes!(verdict: Verdict, merged: Merged, published: Published, cleaned_up: CleanedUp);

    #[track_caller]
    pub fn failed(&self, kind: FailureKind, saying: &str) -> &Failure {
        let failure = self.failure();
        assert!(failure.kind() == kind && failure.message.contains(saying), "{failure:?}");
        failure
    }

    pub fn log(&self, stream: LogStream) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.log(stream)).unwrap()).into_owned()
    }

    pub fn output(&self) -> String {
        self.log(LogStream::Output)
    }

    pub fn cost(&self) -> Option<f64> {
        self.result.usage?.cost_usd
    }
}

pub fn command(script: &str) -> AgentCall {
    let agent =
        Agent { kind: AgentKind::Command.into(), command: script.into(), ..Agent::default() };
    let (name, prompt) = ("script".into(), "Do it.".into());
    AgentCall { name, agent: Some(agent), prompt, ..AgentCall::default() }
}

pub fn without_repository(mut job: Job) -> Job {
    if let Some(Work::Build(build)) = &mut job.work {
        build.origin_commit.clear();
    }
    Job { repository: None, base_commit: String::new(), ..job }
}

pub fn seconds(seconds: f64) -> Option<retake_proto::Duration> {
    Some(retake_proto::time::from_duration(Duration::from_secs_f64(seconds)))
}

#[track_caller]
pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_running(pid: &str) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid.trim()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
