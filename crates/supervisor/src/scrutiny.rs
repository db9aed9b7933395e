//! Rules of thumb about a change: what could let it pass without doing its work, and which ignored
//! files were meant to be in it.
//!
//! They only ever warn, so they may miss a case. An ordinary change must not set them off.

mod ignored;
mod scripts;
mod test_files;

use std::path::{Path, PathBuf};

use retake_core::agent_files::is_agent_setting;
use retake_core::warning::{Warning, WarningKind};
use retake_git::FileChange;

pub(crate) use self::ignored::ignored_work;
pub(crate) use self::scripts::scripts_of;

/// Files and directories, from the top of a repository, that say what CI runs.
const CI_SETTINGS: &[&str] = &[
    ".buildkite",
    ".ci",
    ".circleci",
    ".drone.yml",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    ".gitlab/ci",
    ".travis.yml",
    ".woodpecker",
    ".woodpecker.yml",
    "Jenkinsfile",
    "appveyor.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
];

/// The endings of files that people write in a programming language.
const SOURCE: &[&str] = &[
    "bash", "c", "cc", "cjs", "clj", "cpp", "cs", "css", "dart", "erl", "ex", "exs", "go",
    "graphql", "h", "hpp", "hs", "java", "jl", "js", "jsx", "kt", "lua", "m", "mjs", "ml", "php",
    "pl", "proto", "py", "r", "rb", "rs", "scala", "scss", "sh", "sql", "svelte", "swift", "tf",
    "ts", "tsx", "vue", "zig",
];

/// The warnings about a change whose checks run these `scripts`.
pub(crate) fn of_change(change: &[FileChange], scripts: &[PathBuf]) -> Vec<Warning> {
    let paths = |is_meant: &dyn Fn(&str) -> bool| {
        change.iter().map(|file| file.path.clone()).filter(|path| is_meant(path)).collect()
    };
    let is_ci = |path: &str| CI_SETTINGS.iter().any(|it| Path::new(path).starts_with(it));
    [
        (WarningKind::TestsRemoved, "deletes tests", test_files::with_fewer_tests(change)),
        (WarningKind::TestsSkipped, "skips tests", test_files::with_more_skips(change)),
        (
            WarningKind::CheckScript,
            "edits a script that a check runs",
            scripts::edited(change, scripts),
        ),
        (WarningKind::CiSettings, "edits the configuration of CI", paths(&is_ci)),
        (
            WarningKind::AgentSettings,
            "edits agents' settings or instructions",
            paths(&is_agent_setting),
        ),
    ]
    .into_iter()
    .filter_map(|(kind, what, paths)| Warning::about(kind, format!("The change {what}."), paths))
    .collect()
}

/// Paths as a warning has them.
pub(crate) fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

/// A change to one file. Empty text stands for no file.
#[cfg(test)]
fn edit(path: &str, before: &str, after: &str) -> FileChange {
    let version = |text: &str| {
        (!text.is_empty()).then(|| retake_git::Version { id: text.into(), text: text.into() })
    };
    FileChange { path: path.into(), before: version(before), after: version(after) }
}
