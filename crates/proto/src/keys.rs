//! The job that a message is about.

use std::cmp::Ordering;
use std::fmt;

use crate::v1::{Job, JobKey, JobResult};

impl JobKey {
    /// The key of a run's job.
    pub fn new(run_id: impl Into<String>, job_id: u32) -> Self {
        Self { run_id: run_id.into(), job_id }
    }
}

/// As `<run>.<job>`, which is also the job's `agent_execution_id`.
/// By run, and then by number.
impl Ord for JobKey {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.run_id, self.job_id).cmp(&(&other.run_id, other.job_id))
    }
}

impl PartialOrd for JobKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.run_id, self.job_id)
    }
}

impl Job {
    /// This job's key.
    pub fn key(&self) -> JobKey {
        JobKey::new(&self.run_id, self.job_id)
    }
}

impl JobResult {
    /// The key of the job that gave this result.
    pub fn key(&self) -> JobKey {
        JobKey::new(&self.run_id, self.job_id)
    }
}
