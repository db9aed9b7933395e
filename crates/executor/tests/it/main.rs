//! The executor against real task directories, with the test on the other end of the protocol.
//!
//! A test plays a supervisor by holding a task directory's lock. A job that the executor starts
//! itself runs this binary, which finds no test of that name and exits without a result.
#![cfg(test)]

mod peer;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use retake_executor::{Config, Error, Executor, Handle};
use retake_home::{Created, Home, Unstarted};
use retake_proto::JOB_FORMAT;
use retake_proto::v1::job_result::Outcome;
use retake_proto::v1::work_response::Message;
use retake_proto::v1::*;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tonic::Status;

use crate::peer::Peer;

const RUN: &str = "abc123";

struct Bench {
    home: Home,
    peer: Peer,
    root: TempDir,
}

impl Bench {
    async fn new() -> Self {
        // Beside this binary, pinning it is a link and not a copy.
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { home: Home::new(root.path().join("e")).unwrap(), peer: Peer::new().await, root }
    }

    fn start(&self) -> (Handle, JoinHandle<Result<(), Error>>) {
        self.start_in(self.home.path())
    }

    fn start_in(&self, directory: &Path) -> (Handle, JoinHandle<Result<(), Error>>) {
        let (executor, channel) = (open(directory).unwrap(), &self.peer.channel);
        (executor.handle(), tokio::spawn(executor.run(channel.clone(), channel.clone())))
    }

    fn running(&self, job_id: u32) -> Unstarted {
        let Created::New(job) = self.home.create(&job(job_id)).unwrap() else { panic!("not new") };
        job
    }

    /// Each job's number, whether it is alive, and whether it has a result.
    fn evidence(&self) -> Vec<(u32, bool, bool)> {
        let row = |it: &Evidence| (it.job.as_ref().unwrap().job_id, it.alive, it.result.is_some());
        self.peer.record.borrow().evidence.iter().map(row).collect()
    }
}

fn open(directory: &Path) -> Result<Executor, Error> {
    Executor::open(Config {
        sandbox: Default::default(),
        warm_limit: retake_home::DEFAULT_POOL_LIMIT,
        directory: directory.into(),
        secrets: None,
        name: None,
        slots: 2,
        labels: Vec::new(),
        heartbeat: Duration::from_millis(20),
        drain_grace: Duration::ZERO,
    })
}

fn job(job_id: u32) -> Job {
    Job { format: JOB_FORMAT, run_id: RUN.into(), job_id, ..Job::default() }
}

fn finish(job: Unstarted) -> JobResult {
    let JobKey { run_id, job_id } = job.dir().key().clone();
    let outcome = Some(Outcome::CleanedUp(CleanedUp {}));
    let result = JobResult { run_id, job_id, outcome, ..JobResult::default() };
    job.dir().finish(&result).unwrap();
    result
}

fn failure(result: &JobResult) -> &Failure {
    let Some(Outcome::Failure(failure)) = &result.outcome else { panic!("{result:?}") };
    failure
}

fn append(file: &Path, text: &str) {
    File::options().append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

async fn until(condition: impl Fn() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(5));
    soon(async {
        while !condition() {
            ticks.tick().await;
        }
    })
    .await;
}

#[tokio::test]
async fn each_task_directory_gives_its_evidence_and_only_the_living_are_adopted() {
    let mut bench = Bench::new().await;
    let alive = bench.running(1);
    finish(bench.running(2));
    drop(bench.running(3));
    let acknowledged = bench.running(4);
    acknowledged.dir().acknowledge().unwrap();
    finish(acknowledged);
    let newer = bench.running(5).dir().path().join("meta/job.json");
    fs::write(&newer, r#"{"format":999}"#).unwrap();
    // A fork in another test may hold a lock for a moment.
    bench.home.task_dirs().unwrap().iter().filter(|it| it.key().job_id > 1).for_each(|dir| {
        dir.wait().unwrap();
    });

    let (handle, _) = bench.start();
    let mut work = bench.peer.accept().await;
    let expected = [(1, true, false), (2, false, true), (3, false, true), (5, true, false)];
    assert_eq!(bench.evidence(), expected);
    let heartbeat = work.hello.heartbeat.clone().unwrap();
    assert_eq!((heartbeat.jobs, heartbeat.run_ids), (vec![job(1).key()], vec![RUN.to_owned()]));

    let result = finish(alive);
    assert_eq!(work.result().await, result);
    assert!(!handle.is_idle());
    work.send(Message::Acknowledged(result.key()));
    until(|| handle.is_idle()).await;
    assert_eq!(bench.home.task_dirs().unwrap().len(), 1);
    assert!(newer.exists());
    assert!(bench.peer.record.borrow().logs.is_empty());
}

#[tokio::test]
async fn a_result_that_was_not_acknowledged_goes_to_recovery() {
    let mut bench = Bench::new().await;
    let (handle, _) = bench.start();
    let mut work = bench.peer.accept().await;
    work.send(Message::Job(job(1)));
    // This binary is no supervisor, so it never takes the job up.
    assert_eq!(failure(&work.result().await).kind(), FailureKind::NeverStarted);
    drop(work);

    let work = bench.peer.accept().await;
    assert_eq!(bench.evidence(), [(1, false, true)]);
    assert_eq!(work.hello.connection, 2);
    until(|| handle.is_idle()).await;
    let record = bench.peer.record.borrow();
    assert_eq!(Vec::from_iter(record.registers.iter().map(|it| it.restarted)), [true, false]);
}

#[tokio::test]
async fn a_job_of_a_newer_format_fails_for_good_and_asks_for_an_upgrade() {
    let mut bench = Bench::new().await;
    bench.start();
    let mut work = bench.peer.accept().await;
    work.send(Message::Job(Job { format: JOB_FORMAT + 1, ..job(1) }));
    let result = work.result().await;
    assert_eq!(failure(&result).kind(), FailureKind::Permanent);
    assert!(failure(&result).message.contains("upgrade"));
}

#[tokio::test]
async fn there_are_no_slots_while_the_disk_cannot_be_written() {
    let mut bench = Bench::new().await;
    bench.start();
    let mut work = bench.peer.accept().await;
    let jobs = bench.home.path().join("jobs");
    fs::write(&jobs, "in the way").unwrap();
    work.heartbeat(|it| it.slots == 0).await;
    work.send(Message::Job(job(1)));
    assert_eq!(failure(&work.result().await).kind(), FailureKind::NeverStarted);
    fs::remove_file(jobs).unwrap();
    work.heartbeat(|it| it.slots == 2).await;
}

#[tokio::test]
async fn output_resumes_at_its_offset_and_frames_from_before_are_backfill() {
    let mut bench = Bench::new().await;
    let job = bench.running(1);
    let (output, frames) = (job.dir().log(LogStream::Output), job.dir().frames());
    let text: String = (0..200_000).map(|number| format!("{number}\n")).collect();
    append(&output, &text);
    append(&frames, "{\"toolCallId\":\"old\"}\nrubbish\n{\"toolCallId\":");
    let key = (1, LogStream::Output);
    bench.peer.record.send_modify(|it| drop(it.logs.insert(key, text[..700_000].into())));

    bench.start();
    let _work = bench.peer.accept().await;
    append(&frames, "\"new\"}\n");
    append(&output, "more");
    let text = text + "more";
    bench.peer.until(|it| it.frames.len() == 2 && it.logs[&key] == text.as_bytes()).await;
    assert_eq!(bench.peer.record.borrow().frames, [("old".into(), true), ("new".into(), false)]);
}

#[tokio::test]
async fn a_task_directory_stays_until_its_output_is_stored_or_its_run_is_gone() {
    for answer in [None, Some(Status::not_found("no such run"))] {
        let mut bench = Bench::new().await;
        let job = bench.running(1);
        let dir = job.dir().clone();
        append(&dir.log(LogStream::Diff), "a patch");
        bench.peer.record.send_modify(|it| it.refuse_output = Some(Status::unavailable("away")));
        bench.start();
        let mut work = bench.peer.accept().await;
        finish(job);
        let key = work.result().await.key();
        work.send(Message::Acknowledged(key));
        until(|| dir.is_acknowledged()).await;

        let stored = answer.is_none().then(|| b"a patch".to_vec());
        bench.peer.record.send_modify(|it| it.refuse_output = answer);
        until(|| !dir.path().exists()).await;
        assert_eq!(bench.peer.record.borrow().logs.get(&(1, LogStream::Diff)), stored.as_ref());
    }
}

#[tokio::test]
async fn a_deleted_run_is_stopped_and_then_removed() {
    let mut bench = Bench::new().await;
    let job = bench.running(1);
    bench.home.write_environment(RUN, []).unwrap();
    bench.start();
    let mut work = bench.peer.accept().await;
    let deleted_run_ids = vec!["../e".into(), RUN.into()];
    work.send(Message::Directions(Directions { deleted_run_ids, ..Directions::default() }));
    until(|| job.dir().stop_requested()).await;
    finish(job);
    assert_eq!(work.result().await.job_id, 1);
    until(|| bench.home.runs().unwrap().is_empty()).await;
}

#[tokio::test]
async fn a_drain_withdraws_the_slots_stops_what_runs_and_reports_it() {
    let mut bench = Bench::new().await;
    let job = bench.running(1);
    let (handle, run) = bench.start();
    let mut work = bench.peer.accept().await;
    handle.drain();
    work.heartbeat(|it| it.slots == 0).await;
    until(|| job.dir().stop_requested()).await;
    finish(job);
    let key = work.result().await.key();
    work.send(Message::Acknowledged(key));
    soon(run).await.unwrap().unwrap();
    assert!(bench.home.task_dirs().unwrap().is_empty());
}

#[tokio::test]
async fn a_scheduler_that_does_not_answer_is_connected_to_again() {
    let mut bench = Bench::new().await;
    bench.start();
    let silent = bench.peer.accept().await;
    assert!(bench.peer.accept().await.hello.connection > silent.hello.connection);
}

#[tokio::test]
async fn a_server_that_is_away_is_waited_for_and_a_wrong_token_is_fatal() {
    let bench = Bench::new().await;
    bench.peer.record.send_modify(|it| it.refuse_register = Some(Status::unavailable("away")));
    let (_, run) = bench.start();
    bench.peer.until(|it| it.registers.len() > 2).await;
    let refusal = Status::unauthenticated("wrong token");
    bench.peer.record.send_modify(|it| it.refuse_register = Some(refusal));
    assert!(soon(run).await.unwrap().unwrap_err().to_string().contains("wrong token"));
}

#[tokio::test]
async fn a_directory_serves_one_executor_and_its_copy_is_another_with_no_jobs() {
    let mut bench = Bench::new().await;
    let _job = bench.running(1);
    bench.start();
    let original = bench.peer.accept().await;
    assert!(matches!(open(bench.home.path()), Err(Error::InUse(_))));

    let copy = bench.root.path().join("copy");
    fs::create_dir(&copy).unwrap();
    let parts = ["identity", "jobs"].map(|part| bench.home.path().join(part));
    assert!(Command::new("cp").arg("-R").args(parts).arg(&copy).status().unwrap().success());
    bench.start_in(&copy);
    while bench.peer.accept().await.hello.executor_id == original.hello.executor_id {}
    assert_eq!(bench.evidence(), []);
}
