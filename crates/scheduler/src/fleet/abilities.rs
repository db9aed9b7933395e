//! Which jobs an executor can run.

use retake_core::plan::Isolation;
use retake_core::run::Need;
use retake_core::{format, text};
use retake_proto::v1::Hello;

/// How much of an executor's own explanation is passed on.
const MAX_LACKS: usize = 500;

/// What an executor said of itself when it connected.
pub(crate) struct Abilities {
    pub labels: Vec<String>,
    /// The newest format of job that it can run.
    pub format: u32,
    pub isolation: Isolation,
    /// Why it cannot enforce more of a sandbox than that.
    pub isolation_lacks: String,
}

impl Abilities {
    pub fn of(hello: &Hello) -> Self {
        Self {
            labels: hello.labels.clone(),
            format: hello.job_format.max(format::FIRST),
            isolation: hello.isolation().into(),
            isolation_lacks: text::head(&hello.isolation_lacks, MAX_LACKS),
        }
    }

    pub fn has_labels(&self, need: &Need) -> bool {
        need.labels.iter().all(|label| self.labels.contains(label))
    }

    pub fn meet(&self, need: &Need) -> bool {
        self.has_labels(need) && self.format >= need.format && self.isolation >= need.isolation
    }
}
