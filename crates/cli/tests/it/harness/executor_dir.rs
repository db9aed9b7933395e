//! What an executor keeps on its disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Sandbox, eventually, eventually_some, is_alive};

impl Sandbox {
    /// The directory of the executor whose data directory has this name, such as `data`.
    pub fn executor_dir(&self, data_dir: &str) -> ExecutorDir {
        ExecutorDir(self.path(data_dir).join("executor"))
    }
}

pub struct ExecutorDir(pub PathBuf);

impl ExecutorDir {
    pub fn task_dirs(&self) -> Vec<PathBuf> {
        children(&self.0.join("jobs"))
    }

    /// The checkouts of every run.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let runs = children(&self.0.join("checkouts"));
        // The homes of sandboxed agents are there too.
        let is_home =
            |path: &Path| path.file_name().unwrap().to_string_lossy().starts_with("home-");
        runs.iter().flat_map(|run| children(run)).filter(|it| it.is_dir() && !is_home(it)).collect()
    }

    /// The checkouts in the pool, whether in use or waiting.
    pub fn pool(&self) -> Vec<PathBuf> {
        children(&self.0.join("pool")).into_iter().filter(|path| path.is_dir()).collect()
    }

    /// All that belongs to some run.
    pub fn files_of_runs(&self) -> Vec<PathBuf> {
        let places = ["jobs", "checkouts", "environments"];
        places.iter().flat_map(|place| children(&self.0.join(place))).collect()
    }

    /// A file in `meta/` of a job's task directory.
    pub fn meta(&self, run: &str, job: u32, name: &str) -> PathBuf {
        self.0.join(format!("jobs/{run}.{job}/meta/{name}"))
    }

    /// Waits until a job has a supervisor, and gives its pid.
    #[track_caller]
    pub fn supervisor(&self, run: &str, job: u32) -> u32 {
        eventually_some("a job has a supervisor", || {
            fs::read_to_string(self.meta(run, job, "ai.pid")).ok()?.trim().parse().ok()
        })
    }

    /// Waits until a job's supervisor has come and gone. No executor may be running.
    #[track_caller]
    pub fn await_end(&self, run: &str, job: u32) {
        let pid = self.supervisor(run, job);
        eventually("a supervisor ends", || !is_alive(pid));
    }
}

fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
