//! Runs the setup and the check on a choice of commits, without Retake, and times them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::history::{self, History, Weaves};
use super::weave::Commits;
use crate::git::{Git, output};
use crate::lab::Lab;
use crate::trial::with_users_environment;

/// How much of a failure's output is shown.
const LAST_LINES: usize = 30;

pub struct Probe<'a> {
    history: &'a History,
    weaves: &'a Weaves<'a>,
    setup: Option<&'a str>,
    check: &'a str,
    failures: BTreeMap<Commits, Option<String>>,
    /// The times of the setups that succeeded.
    pub setup_times: Vec<Duration>,
    /// The times of the checks that passed.
    pub check_times: Vec<Duration>,
}

impl<'a> Probe<'a> {
    pub fn new(
        history: &'a History,
        weaves: &'a Weaves,
        setup: Option<&'a str>,
        check: &'a str,
    ) -> Self {
        let (failures, setup_times, check_times) = Default::default();
        Self { history, weaves, setup, check, failures, setup_times, check_times }
    }

    /// The end of the output, if the setup or the check fails in a fresh checkout with `commits` made.
    pub fn failure(&mut self, commits: &Commits) -> Result<Option<String>> {
        if let Some(known) = self.failures.get(commits) {
            return Ok(known.clone());
        }
        let lab = Lab::new()?;
        let checkout = Git(lab.path().join("checkout"));
        let mut clone =
            self.history.git.command(&["clone", "--quiet", "--shared", "--no-checkout", "."]);
        output(clone.arg(&checkout.0))?;
        checkout.bytes(&["checkout", "--quiet", "--detach", &self.history.base])?;
        history::write(&checkout, self.weaves, commits)?;

        // Retake gives its jobs a cache directory that lasts, which a setup may count on.
        let cache = self.history.git.0.with_file_name("cache");
        std::fs::create_dir_all(&cache)?;
        let mut failure = None;
        if let Some(setup) = self.setup {
            failure = shell(setup, &checkout.0, &cache, &mut self.setup_times)?;
        }
        if failure.is_none() {
            failure = shell(self.check, &checkout.0, &cache, &mut self.check_times)?;
        }
        self.failures.insert(commits.clone(), failure.clone());
        Ok(failure)
    }
}

/// Notes the command's time if it succeeds, and gives the end of its output if not.
fn shell(
    command: &str,
    dir: &Path,
    cache: &Path,
    times: &mut Vec<Duration>,
) -> Result<Option<String>> {
    let log = tempfile::NamedTempFile::new()?;
    let mut shell = with_users_environment("sh");
    shell.args(["-c", command]).current_dir(dir).env("RETAKE_CACHE_DIR", cache);
    shell.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
    let start = Instant::now();
    let status = shell.status()?;
    if status.success() {
        times.push(start.elapsed());
        return Ok(None);
    }
    let printed = String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned();
    let lines: Vec<_> = printed.lines().collect();
    let end = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
    Ok(Some(format!("`{command}` ended with {status}\n{end}")))
}
