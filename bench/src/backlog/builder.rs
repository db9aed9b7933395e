//! The scripted builder. It makes its commit's change on whatever has landed, and after a conflict
//! gives each marked file both sides' changes, in the order that the real history has.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::history::{self, History};
use super::weave::{Commits, split};
use crate::git::{Git, output};

#[derive(clap::Args)]
pub struct Builder {
    /// The copy of the repository that has the range
    repo: PathBuf,
    range: String,
    /// A file that gets a line for each resolution that could not keep to the marked regions
    wide_resolutions: PathBuf,
}

impl Builder {
    pub fn run(self) -> Result<()> {
        let variable = |name| std::env::var(name).with_context(|| format!("{name} is not set"));
        let (task, base) = (variable("RETAKE_TASK")?, variable("RETAKE_BASE")?);
        let history = History::read(Git(self.repo), &self.range)?;
        let own = history.commits.iter().position(|commit| commit.key == task);
        let own = own.with_context(|| format!("{task} is not a commit of the range"))?;
        let checkout = Git(std::env::current_dir()?);
        if !build(&history, own, &checkout, &base)? {
            let mut file = std::fs::File::options().append(true).open(self.wide_resolutions)?;
            file.write_all(format!("{task}\n").as_bytes())?;
        }
        output(Command::new("retake").args(["report", "summary", &history.commits[own].title()]))?;
        Ok(())
    }
}

/// Does the work of commit `own`. False if a conflict took changes outside its marked regions.
pub fn build(history: &History, own: usize, checkout: &Git, base: &str) -> Result<bool> {
    let log = checkout.text(&["log", "--format=%B", "HEAD", base, "--not", &history.base])?;
    let has_landed = |&commit: &usize| log.contains(&history.commits[commit].title());
    let made: Commits = (0..history.commits.len()).filter(has_landed).chain([own]).collect();

    let mut weaves = history.weaves(&Commits::from([own]))?;
    let (mut conflicted, mut keeps_to_marks) = (Vec::new(), true);
    for (path, weave) in &weaves {
        let marked = std::fs::read(checkout.0.join(path)).unwrap_or_default();
        let unmarked = outside_markers(&marked);
        if unmarked.len() > 1 {
            let resolved = weave.with(&made).map(|(_, content)| content).unwrap_or_default();
            keeps_to_marks &= only_fills_gaps(&unmarked, &split(&resolved));
            conflicted.push(*path);
        }
    }
    if !conflicted.is_empty() {
        weaves.retain(|path, _| conflicted.contains(path));
    }
    history::write(checkout, &weaves, &made)?;
    Ok(keeps_to_marks)
}

/// The runs of lines before, between and after a file's marked regions.
fn outside_markers(content: &[u8]) -> Vec<Vec<&[u8]>> {
    let (mut runs, mut run, mut is_marked) = (Vec::new(), Vec::new(), false);
    for line in split(content) {
        if is_marked {
            is_marked = !line.starts_with(b">>>>>>> ");
        } else if line.starts_with(b"<<<<<<< ") {
            is_marked = true;
            runs.push(std::mem::take(&mut run));
        } else {
            run.push(line);
        }
    }
    runs.push(run);
    runs
}

/// Whether `lines` are `runs`, with other lines only between one run and the next.
fn only_fills_gaps(runs: &[Vec<&[u8]>], lines: &[&[u8]]) -> bool {
    let [first, middle @ .., last] = runs else { return false };
    let inner = lines.strip_prefix(&first[..]).and_then(|rest| rest.strip_suffix(&last[..]));
    let rest = inner.and_then(|inner| {
        middle.iter().filter(|run| !run.is_empty()).try_fold(inner, |rest, run| {
            let at = rest.windows(run.len()).position(|window| window == run)?;
            Some(&rest[at + run.len()..])
        })
    });
    rest.is_some()
}
