//! Where the executor's user keeps things.

use std::env;
use std::path::{Path, PathBuf};

/// Variables that move a part of the home directory: each with the part, and what is added to its
/// value. A job's own home has every part in its usual place, so a job gets none of them.
pub(crate) const MOVES: &[(&str, &str, &str)] = &[
    ("CARGO_HOME", ".cargo", ""),
    ("CLAUDE_CONFIG_DIR", ".claude", ""),
    ("CLAUDE_CONFIG_DIR", ".claude.json", ".claude.json"),
    ("CODEX_HOME", ".codex", ""),
    ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    ("GIT_CONFIG_GLOBAL", ".gitconfig", ""),
    ("GRADLE_USER_HOME", ".gradle", ""),
    ("RUSTUP_HOME", ".rustup", ""),
    ("XDG_CACHE_HOME", ".cache", ""),
    ("XDG_CONFIG_HOME", ".config", ""),
    ("XDG_DATA_HOME", ".local/share", ""),
    ("XDG_STATE_HOME", ".local/state", ""),
];

/// The user's real home directory.
pub(crate) fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/nonexistent".into())
}

/// Where the user has what is usually at `~/part`.
pub(crate) fn path_of(part: &str) -> PathBuf {
    let moved = MOVES.iter().find_map(|(variable, moved, added)| {
        let rest = Path::new(part).strip_prefix(moved).ok()?;
        let place = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
        Some(place.join(added).join(rest).components().collect())
    });
    moved.unwrap_or_else(|| home().join(part))
}

/// A path as a plan writes it.
pub(crate) fn expand(path: &str) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| home().join(rest))
}

/// A path as a plan would write it.
pub(crate) fn abbreviate(path: &Path) -> PathBuf {
    path.strip_prefix(home()).map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest))
}
