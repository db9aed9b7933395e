//! The process that reads part of a change for a person.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use retake_proto::v1::DiffQuery;

use crate::{Home, Program, environment, git_credentials};

impl Home {
    /// `retake read-diff`, in a process group of its own. It reaches the repository as the run's jobs do:
    /// with their environment, and their namespace's passwords.
    pub fn diff_reader(&self, program: &Program, query: &DiffQuery) -> io::Result<Command> {
        retake_proto::check_namespace(&query.namespace)
            .map_err(|rule| io::Error::new(ErrorKind::InvalidInput, rule))?;
        let mut variables = self.environment(&query.run_id)?;
        git_credentials::offer(&self.secrets().join(&query.namespace), &mut variables);
        let mut command = Command::new(program.path());
        command
            .arg("read-diff")
            .arg(self.git_caches())
            .current_dir("/")
            .env_clear()
            .envs(variables)
            .env(environment::SECRETS_DIR, self.secrets())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        Ok(command)
    }
}
