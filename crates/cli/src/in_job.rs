//! What a command may not do when one of Retake's jobs runs it.

use anyhow::Result;
use retake_home::environment::TASK_DIR;
use retake_home::{Home, TaskDir};

use crate::data_dir::DataDir;
use crate::exit::{Exit, stop};

/// Whether this process has the variables of a job, of any data directory.
pub fn is_in_a_job() -> bool {
    std::env::var_os(TASK_DIR).is_some()
}

/// Refuses a server that a job would own. It would be ended with that job, and so would every job
/// that it had started. A job may still name a data directory of its own, as a test of Retake does.
pub fn refuse_server(data_dir: &DataDir) -> Result<()> {
    let jobs = Home::new(data_dir.executor())?.task_dirs().unwrap_or_default();
    let is_shared = is_in_a_job() && !data_dir.is_named();
    if !is_shared && !jobs.iter().any(TaskDir::owns_this_process) {
        return Ok(());
    }
    let place = data_dir.path().display();
    Err(stop(
        Exit::Unreachable,
        format!(
            "one of Retake's jobs may not start the server in {place}, which would end with the \
             job: run any `retake` command outside the job. `retake report` needs no server"
        ),
    ))
}
