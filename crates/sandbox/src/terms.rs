//! What an executor tells its supervisors about sandboxes.

use std::io;
use std::path::{Path, PathBuf};

use retake_core::plan::Sandbox;
use retake_home::environment::SANDBOX_TERMS;
use serde::{Deserialize, Serialize};

use crate::Machine;

/// How one executor sandboxes its jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// What it can enforce.
    pub machine: Machine,
    /// Retake's own data and credentials, as absolute paths. No plan can open them to a job.
    pub closed: Vec<PathBuf>,
    /// The sandbox that every job gets, if the executor requires one.
    pub floor: Option<Floor>,
}

/// All that an executor's operator lets its jobs have, beyond a plain sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Floor {
    /// Absolute paths to read.
    pub read: Vec<String>,
    /// Absolute paths to read and write.
    pub write: Vec<String>,
    /// Variables that seem to hold credentials.
    pub env: Vec<String>,
}

impl Terms {
    /// The value of [`SANDBOX_TERMS`].
    pub fn to_variable(&self) -> io::Result<String> {
        // Only a path that is not UTF-8 can fail, and that must not stop an executor that needs none.
        serde_json::to_string(self).or_else(|error| match self.floor {
            Some(_) => Err(error.into()),
            None => Ok(String::new()),
        })
    }

    /// Those that this process was told. With none, nothing can be enforced.
    pub fn from_environment() -> io::Result<Self> {
        let told = std::env::var(SANDBOX_TERMS).ok().filter(|told| !told.is_empty());
        Ok(told.map(|told| serde_json::from_str(&told)).transpose()?.unwrap_or_default())
    }

    /// The sandbox of a job whose plan asks for this one. Under a floor, a plan can only limit the network.
    pub fn sandbox_for(&self, asked: Sandbox) -> Sandbox {
        let Some(Floor { read, write, env }) = self.floor.clone() else { return asked };
        Sandbox { is_on: true, read, write, env, network: asked.network }
    }

    /// Whether a plan may name a repository at this path. Git runs outside the sandbox, so under a
    /// floor it must be one that a job could read anyway, and could not have given a hook.
    pub fn allows_repository(&self, path: &Path) -> bool {
        let Some(floor) = &self.floor else { return true };
        let Ok(path) = path.canonicalize() else { return false };
        let is_in = |dir: &Path| dir.canonicalize().is_ok_and(|dir| path.starts_with(dir));
        floor.read.iter().any(|dir| is_in(dir.as_ref()))
            && !floor.write.iter().any(|dir| is_in(dir.as_ref()))
            && !self.closed.iter().any(|dir| is_in(dir))
    }
}
