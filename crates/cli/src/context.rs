//! What every client command starts from.

use std::path::Path;

use anyhow::Result;

use crate::api::Api;
use crate::args::Globals;
use crate::data_dir::DataDir;
use crate::exit::bad_input;
use crate::view::hints::Hints;
use crate::{in_job, output, programs};

/// The user's choices. Making one touches nothing.
pub struct Context {
    globals: Globals,
    /// Whether standard output is for JSON alone.
    pub json: bool,
    pub hints: Hints,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        let flags = globals.to_repeat();
        // Someone who typed `./retake`, or used `cargo run`, may not have it on their PATH.
        let typed = std::env::args_os().next().and_then(|typed| typed.into_string().ok());
        let typed = typed.filter(|typed| Path::new(typed).is_relative());
        let hints = Hints::new(typed.as_deref().unwrap_or("retake"), flags).within(output::width());
        Self { json: globals.json, hints, globals }
    }

    /// The data directory, which is created if need be.
    pub fn data_dir(&self) -> Result<DataDir> {
        self.globals.data_dir()
    }

    /// Whether the server is the data directory's own, whose jobs run on this machine.
    pub fn is_local(&self) -> Result<bool> {
        Ok(self.globals.server()?.is_none())
    }

    /// The namespace of a local run.
    pub fn namespace(&self) -> Result<String> {
        Ok(self.globals.namespace()?.map_or("default".into(), |name| name.to_string()))
    }

    /// The server that the user means.
    pub fn api(&self) -> Result<Api> {
        Ok(match self.globals.server()? {
            Some(address) => Api::remote(address, self.globals.credentials()?),
            None => Api::local(self.data_dir()?, self.globals.namespace()?),
        })
    }

    /// Keeps a job from speaking as the person whose runs these are. It stops a helpful agent, and not
    /// a hostile one, which has that person's rights.
    pub fn refuse_in_a_job(&self) -> Result<()> {
        let names_its_own = self.globals.given_data_dir().is_some() || !self.is_local()?;
        if names_its_own || !in_job::is_in_a_job() {
            return Ok(());
        }
        Err(bad_input(
            "only a person may do this, and this is one of Retake's jobs: \
             ask with `retake report question`",
        ))
    }

    /// Refuses `--json` for a command whose output is not a reply.
    pub fn refuse_json(&self, instead: &str) -> Result<()> {
        if self.json {
            Err(bad_input(format!("there is no JSON form of this: {instead}")))
        } else {
            Ok(())
        }
    }
}

/// The name under which the user's word is recorded.
pub fn person() -> String {
    programs::git_says(&["config", "user.name"])
        .or_else(|| std::env::var("USER").ok().filter(|name| !name.is_empty()))
        .unwrap_or_else(|| format!("user {}", rustix::process::getuid().as_raw()))
}
