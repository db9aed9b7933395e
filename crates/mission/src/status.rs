//! Lanes, verdicts and the gate.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Result;
use crate::lane::{Lane, Verdict};
use crate::log::reduce;
use crate::resolve::Mission;

/// Spec Kitty's name for a finding of the gate.
pub const GATE_CODE: &str = "REJECTED_REVIEW_ARTIFACT_CONFLICT";

/// What a mission's log adds up to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The directory that holds the log.
    pub status_dir: String,
    /// Every work package that the log names.
    pub work_packages: BTreeMap<String, PackageStatus>,
    /// Those that are approved or done against their review's verdict, with no override.
    pub gate_findings: Vec<String>,
}

/// Where one work package stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PackageStatus {
    /// Its lane.
    pub lane: Lane,
    /// The verdict in force.
    pub verdict: Option<Verdict>,
    /// The reference to its latest feedback.
    pub feedback_ref: Option<String>,
}

impl Mission {
    /// Reads the log: every lane and verdict, and what the gate finds.
    pub fn status(&self) -> Result<Status> {
        let log = self.status_dir.read_log()?;
        let (mut work_packages, mut gate_findings) = (BTreeMap::new(), Vec::new());
        for (id, state) in reduce(&log) {
            let history = &log[id];
            let is_rejected = state.verdict == Some(&Verdict::ChangesRequested);
            if state.lane.is_accepted() && is_rejected && !history.is_overridden() {
                gate_findings.push(id.to_owned());
            }
            let package = PackageStatus {
                lane: state.lane,
                verdict: state.verdict.cloned(),
                feedback_ref: history.last_feedback().map(|(_, reference)| reference.to_owned()),
            };
            work_packages.insert(id.to_owned(), package);
        }
        let status_dir = self.status_dir().display().to_string();
        Ok(Status { status_dir, work_packages, gate_findings })
    }
}
