//! Warnings, to and from `retake-core`.

use retake_core::warning::{Warning, WarningKind};

use crate::v1;

/// `Other` has no value of its own: it is what a kind that this version does not know becomes.
macro_rules! kinds {
    ($($kind:ident),*) => {
        fn code_of(kind: WarningKind) -> v1::WarningKind {
            match kind {
                WarningKind::Other => v1::WarningKind::Unspecified,
                $(WarningKind::$kind => v1::WarningKind::$kind,)*
            }
        }

        fn kind_of(code: v1::WarningKind) -> WarningKind {
            match code {
                v1::WarningKind::Unspecified => WarningKind::Other,
                $(v1::WarningKind::$kind => WarningKind::$kind,)*
            }
        }
    };
}

kinds!(
    TestsRemoved,
    TestsSkipped,
    CheckScript,
    CiSettings,
    AgentSettings,
    Ignored,
    Worktree,
    NestedRepository,
    Unstorable,
    Unfiltered,
    LostInConflict,
    CheckEdits,
    FormatFailed,
    Denied,
    RepositoryMended,
    Protected,
    Secret,
    Uncommittable,
    Sandbox
);

impl From<&Warning> for v1::Warning {
    fn from(warning: &Warning) -> Self {
        let Warning { kind, text, paths, more_paths } = warning.clone();
        Self { kind: code_of(kind).into(), text, paths, more_paths }
    }
}

impl From<v1::Warning> for Warning {
    fn from(warning: v1::Warning) -> Self {
        let kind = kind_of(warning.kind());
        let v1::Warning { text, paths, more_paths, .. } = warning;
        Self { kind, text, paths, more_paths }
    }
}
