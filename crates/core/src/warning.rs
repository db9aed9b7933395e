//! What a job noticed that a person should know before merging.
//!
//! Most warnings only inform: reviewers, the next fix attempt and the user are told. Those that have
//! a [remedy](WarningKind::remedy) send the change back to its builder.

use std::fmt;

use crate::text;

/// The most warnings of one job or task.
pub const MAX_WARNINGS: usize = 24;
const MAX_PATHS: usize = 50;
/// A person allows those that the warning has.
const MAX_PROTECTED: usize = 2_000;
const MAX_PATH: usize = 300;
const MAX_TEXT: usize = 2_000;

/// One thing that a job noticed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What it is, for programs.
    pub kind: WarningKind,
    /// The same for people, without the paths.
    pub text: String,
    /// The first of the paths that it is about.
    pub paths: Vec<String>,
    /// How many more there are.
    pub more_paths: u32,
}

/// The kinds of warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarningKind {
    /// Only the text says.
    Other,
    /// The change deletes tests.
    TestsRemoved,
    /// It skips tests.
    TestsSkipped,
    /// It edits a script that a check names.
    CheckScript,
    /// It edits the configuration of CI.
    CiSettings,
    /// It edits agents' own settings or instructions.
    AgentSettings,
    /// Files that look like the builder's work are ignored, and so not in the commit.
    Ignored,
    /// A linked worktree with work of its own is not in the commit.
    Worktree,
    /// A nested repository is in the commit as plain files.
    NestedRepository,
    /// Git stores no such files, or no such names.
    Unstorable,
    /// Files were committed without the filter that their attributes name.
    Unfiltered,
    /// A conflict was resolved by dropping one side.
    LostInConflict,
    /// A check edited tracked files.
    CheckEdits,
    /// A `format` command failed.
    FormatFailed,
    /// The builder was denied changes by its own program.
    Denied,
    /// The repository had lost objects of Retake's refs, which were put back.
    RepositoryMended,
    /// The change touches paths that the plan protects.
    Protected,
    /// Files held a secret, which is masked in the commit.
    Secret,
    /// Files cannot be committed.
    Uncommittable,
    /// The sandbox refused hosts, paths or variables.
    Sandbox,
}

impl WarningKind {
    /// What the builder must do before its change can go on, if this kind stops it.
    pub fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Protected => Some(
                "Undo your change to it. If the task cannot be done without it, leave it and say \
                 why in your summary: a person can then allow it.",
            ),
            Self::Secret => Some(
                "Have the code read the value from its environment, or use a placeholder of your own.",
            ),
            Self::Uncommittable => {
                Some("Do without it, have git ignore it, or leave an ordinary file in its place.")
            }
            _ => None,
        }
    }

    /// Whether it still holds for a later commit that leaves its paths alone. A later job cannot see
    /// the cause for itself, since that is not in the commit.
    pub fn lasts(self) -> bool {
        matches!(
            self,
            Self::Ignored
                | Self::Worktree
                | Self::Secret
                | Self::LostInConflict
                | Self::Unfiltered
                | Self::NestedRepository
                | Self::Unstorable
                | Self::Uncommittable
        )
    }
}

impl Warning {
    /// A warning, cut to its limits.
    pub fn new(kind: WarningKind, text: impl Into<String>, paths: Vec<String>) -> Self {
        let mut warning = Self { kind, text: text.into(), paths, more_paths: 0 };
        warning.clip();
        warning
    }

    /// The same, unless there are no paths.
    pub fn about(kind: WarningKind, text: impl Into<String>, paths: Vec<String>) -> Option<Self> {
        (!paths.is_empty()).then(|| Self::new(kind, text, paths))
    }

    /// Whether it sends the change back to its builder.
    pub fn is_objection(&self) -> bool {
        self.kind.remedy().is_some()
    }

    fn clip(&mut self) {
        let most = if self.kind == WarningKind::Protected { MAX_PROTECTED } else { MAX_PATHS };
        let more = u32::try_from(self.paths.len().saturating_sub(most)).unwrap_or(u32::MAX);
        self.more_paths = self.more_paths.saturating_add(more);
        self.paths.truncate(most);
        self.paths.iter_mut().for_each(|path| *path = text::tail(path, MAX_PATH));
        self.text = text::head(&self.text, MAX_TEXT);
    }
}

/// The text, and then each path on a line of its own.
impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        let mut shown = self.paths.iter().take(MAX_PATHS);
        shown.try_for_each(|path| write!(f, "\n  {}", path.escape_debug()))?;
        let more = self.paths.len().saturating_sub(MAX_PATHS) + self.more_paths as usize;
        if more > 0 { write!(f, "\n  and {more} more") } else { Ok(()) }
    }
}

/// Drops repeats and cuts the rest to their limits. Objections come first, so that none is lost.
pub fn tidy(warnings: &mut Vec<Warning>) {
    warnings.sort_by_key(|warning| !warning.is_objection());
    let mut kept: Vec<Warning> = Vec::new();
    for mut warning in warnings.drain(..) {
        warning.clip();
        if kept.len() < MAX_WARNINGS && !kept.contains(&warning) {
            kept.push(warning);
        }
    }
    *warnings = kept;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_of_other_warnings_pushes_out_an_objection() {
        let paths: Vec<_> = (0..60).map(|number| number.to_string()).collect();
        let other = |path: &String| Warning::new(WarningKind::Other, path, Vec::new());
        let mut warnings: Vec<_> = paths.iter().map(other).collect();
        warnings.push(Warning::new(WarningKind::Secret, "", paths));
        tidy(&mut warnings);
        assert_eq!(warnings.len(), MAX_WARNINGS);
        assert_eq!((warnings[0].kind, warnings[0].more_paths), (WarningKind::Secret, 10));
    }
}
