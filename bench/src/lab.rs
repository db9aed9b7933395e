//! Data directories and processes that go away with their benchmark.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use retake_proto::v1::{ListExecutorsRequest, ListRunsRequest};
use retake_rpc::{Address, Channel, RunClient};
use tempfile::TempDir;

/// A fresh data directory, on the disk of `TMPDIR`.
pub struct Lab(TempDir);

impl Lab {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix("retake-bench.").tempdir()?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn socket(&self, service: &str) -> Address {
        Address::Unix(self.path().join(format!("{service}.sock")))
    }

    /// `retake` on this directory, with nothing of the user's but their PATH.
    pub fn retake(&self) -> Result<Command> {
        let mut command = Command::new(built_retake()?);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.path()).env("RETAKE_DATA_DIR", self.path());
        command.env("RETAKE_LOG", "error").stdin(Stdio::null());
        Ok(command)
    }

    /// Runs a command of `retake` in this directory, to its success, and gives what it printed.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        let output = self.retake()?.args(args).current_dir(self.path()).output()?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn serve(&self, args: &[&str]) -> Result<Process> {
        Ok(Process(self.retake()?.arg("serve").args(args).spawn().context("starting retake")?))
    }

    /// A client of this directory's scheduler, once that has reached its store.
    pub async fn client(&self) -> Result<RunClient> {
        let client = Channel::connect(&self.socket("scheduler"), None).runs();
        let request = ListRunsRequest { page_size: 1, ..ListRunsRequest::default() };
        until("a server", async || client.clone().list_runs(request.clone()).await.is_ok()).await?;
        Ok(client)
    }

    /// Starts a stand-in executor on this directory's scheduler, and waits until it has registered.
    pub async fn stand_in(&self, recovery: &Lab, args: &[&str]) -> Result<Process> {
        let mut client = self.client().await?;
        let mut executors = async || {
            let page = client.list_executors(ListExecutorsRequest::default()).await;
            page.map_or(0, |page| page.into_inner().executors.len())
        };
        let before = executors().await;
        let peers =
            [self.socket("scheduler"), recovery.socket("recovery")].map(|at| at.to_string());
        let mut command = Command::new(std::env::current_exe()?);
        let process = Process(command.arg("stand-in").args(peers).args(args).spawn()?);
        until("the stand-in", async || executors().await > before).await?;
        Ok(process)
    }
}

/// The `retake` program that was built with this one.
pub fn built_retake() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("retake"))
}

/// A child process, which is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn memory(&self, field: &str) -> Result<f64> {
        memory(self.pid(), field)
    }

    /// The processor time of its live threads.
    pub fn cpu(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.pid()))? {
            let stat =
                std::fs::read_to_string(thread?.path().join("schedstat")).unwrap_or_default();
            nanos += stat.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0);
        }
        Ok(Duration::from_nanos(nanos))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A line of a process's status, such as `VmHWM` for its peak, in MiB.
pub fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let kib: f64 = line.context("no such field")?.trim().trim_end_matches(" kB").parse()?;
    Ok(round(kib / 1024.0))
}

/// Looks every millisecond, for up to two minutes.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !condition().await {
        ensure!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}

pub fn round(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

pub fn millis(duration: Duration) -> f64 {
    round(duration.as_secs_f64() * 1e3)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

/// The median time of `count` tries.
pub async fn median_of<T>(
    count: usize,
    mut work: impl AsyncFnMut() -> Result<T>,
) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..count {
        let start = Instant::now();
        work().await?;
        times.push(start.elapsed());
    }
    Ok(median(times))
}
