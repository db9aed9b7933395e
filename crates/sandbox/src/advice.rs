//! What a sandbox refused, and the setting that allows it.
//!
//! The kernel tells nobody which paths it refused. So they are sought in the errors of a command
//! that has failed, and count only if the sandbox does refuse them.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::places::{Access, Places};
use crate::user;

/// How programs say that they could not write, in lower case.
const CANNOT_WRITE: [&str; 5] = ["cannot create", "cannot touch", "erofs", "mkdir", "read-only"];
/// How they say that they could not use a path in some way.
const CANNOT_USE: [&str; 9] = [
    "cannot find",
    "cannot open",
    "does not exist",
    "eacces",
    "enoent",
    "no such file",
    "nonexistent",
    "not found",
    "permission denied",
];
const MAX_PATHS: usize = 5;

/// One thing that a command was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A connection to this host.
    Host(String),
    /// Reading this path.
    Read(PathBuf),
    /// Writing this path.
    Write(PathBuf),
    /// This variable.
    Variable(String),
}

impl Refusal {
    /// The field of `sandbox` that allows it, and the value to add there.
    pub fn setting(&self) -> (&'static str, String) {
        let written = |path| user::abbreviate(path).display().to_string();
        match self {
            Self::Host(host) => ("network", host.clone()),
            Self::Read(path) => ("read", written(path)),
            Self::Write(path) => ("write", written(path)),
            Self::Variable(name) => ("env", name.clone()),
        }
    }
}

/// Completes "the sandbox …".
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, value) = self.setting();
        match self {
            Self::Host(_) => write!(f, "refused a connection to {value}"),
            Self::Read(_) => write!(f, "hides {value}"),
            Self::Write(_) => write!(f, "allows no writing to {value}"),
            Self::Variable(_) => write!(f, "withholds the variable {value}"),
        }
    }
}

/// The paths that `output` complains of and `places` refuse. `home` was the command's `HOME`.
pub(crate) fn paths_in(output: &str, places: &Places, home: &Path) -> Vec<Refusal> {
    let mut found = Vec::new();
    for line in output.lines() {
        let lower = line.to_ascii_lowercase();
        let is_write = CANNOT_WRITE.iter().any(|words| lower.contains(words));
        if !is_write && !CANNOT_USE.iter().any(|words| lower.contains(words)) {
            continue;
        }
        // A line often starts with the program's own path.
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
        let Some(path) = words.map(Path::new).rfind(|word| word.is_absolute()) else { continue };
        let is_denied = lower.contains("denied") || lower.contains("eacces");
        let refusal = match path.strip_prefix(home) {
            Ok(part) if path.canonicalize().is_err() && !is_write => {
                Some(user::home().join(part)).filter(|it| it.exists()).map(Refusal::Read)
            }
            _ => judge(path, is_write, is_denied, places),
        };
        found.extend(refusal.filter(|it| !found.contains(it)));
    }
    found.truncate(MAX_PATHS);
    found
}

fn judge(path: &Path, is_write: bool, is_denied: bool, places: &Places) -> Option<Refusal> {
    // A path that does not exist can be allowed only by a directory above it.
    let (nearest, real) = path.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?)))?;
    if real.parent().is_none() || real.starts_with("/proc") {
        return None;
    }
    match places.at(&real) {
        Access::Write => None,
        Access::None if nearest == path && !is_write => Some(Refusal::Read(real)),
        _ => (is_write || is_denied).then_some(Refusal::Write(real)),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_path_that_the_sandbox_refuses_is_blamed_on_it() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let [own, lent, hidden] = ["own", "lent", "hidden"].map(|name| root.join(name));
        [&own, &lent, &hidden].iter().for_each(|dir| fs::create_dir(dir).unwrap());
        let mut places = Places::default();
        places.open(&own, Access::Write);
        places.open(&lent, Access::Read);
        let blamed =
            |line: &str| paths_in(&line.replace('@', root.to_str().unwrap()), &places, &own);

        assert_eq!(blamed("/bin/ls: @/hidden: No such file or directory"), [Refusal::Read(hidden)]);
        assert_eq!(
            blamed("EACCES: permission denied, open '@/lent/new'"),
            [Refusal::Write(lent.clone())]
        );
        assert_eq!(blamed("touch: ‘@/lent/a/b’: Read-only file system"), [Refusal::Write(lent)]);
        for innocent in [
            "cat: @/own/absent: No such file or directory",
            "cat: @/lent/absent: No such file or directory",
            "cat: @/absent: No such file or directory",
            "GET /no/such/route: 404 Not Found",
            "compiled @/hidden",
        ] {
            assert_eq!(blamed(innocent), [], "{innocent}");
        }
    }
}
