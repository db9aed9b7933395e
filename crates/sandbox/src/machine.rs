//! What this machine can enforce, and by which means.

use std::fmt;
use std::path::PathBuf;

use retake_core::plan::Isolation;
use serde::{Deserialize, Serialize};

use crate::{bubblewrap, landlock};

/// The version of Landlock from which it keeps signals in: that of Linux 6.12.
const LANDLOCK_WITH_SIGNALS: u32 = 6;
/// The version from which it closes the Unix sockets that have a path: that of Linux 7.1.
const LANDLOCK_WITH_SOCKETS: u32 = 9;

/// How a sandbox is enforced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Means {
    /// Namespaces, made by this program.
    Bubblewrap(PathBuf),
    Landlock,
}

/// What a machine can enforce. By default, nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub(crate) means: Option<Means>,
    lacks: String,
}

impl Machine {
    /// Tries this machine's means. `has_other_services` says that a socket which commands must not
    /// reach is sure to be on it.
    pub fn examine(has_other_services: bool) -> Self {
        if !cfg!(target_os = "linux") {
            return Self { means: None, lacks: "a sandbox needs Linux".to_owned() };
        }
        match bubblewrap::find() {
            Ok(program) => Self { means: Some(Means::Bubblewrap(program)), lacks: String::new() },
            Err(why) => {
                let has_sockets = has_other_services || has_foreign_sockets();
                Self::without_bubblewrap(&why, landlock::version(), has_sockets)
            }
        }
    }

    fn without_bubblewrap(why: &str, landlock: u32, has_sockets: bool) -> Self {
        let (means, lacks) = if landlock < LANDLOCK_WITH_SIGNALS {
            (None, format!("{why}. Landlock could stand in from Linux 6.12, if it is turned on"))
        } else if landlock < LANDLOCK_WITH_SOCKETS && has_sockets {
            let open = "before Linux 7.1 it would leave this machine's Unix sockets open";
            (None, format!("{why}. Landlock cannot stand in, since {open}"))
        } else {
            (Some(Means::Landlock), format!("`network` needs bubblewrap, and {why}"))
        };
        Self { means, lacks }
    }

    /// How much of a sandbox it can enforce.
    pub fn isolation(&self) -> Isolation {
        match self.means {
            Some(Means::Bubblewrap(_)) => Isolation::Network,
            Some(Means::Landlock) => Isolation::Files,
            None => Isolation::None,
        }
    }

    /// Why it cannot enforce more, and what would help. Empty if it can enforce all.
    pub fn lacks(&self) -> &str {
        &self.lacks
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.means {
            Some(Means::Bubblewrap(program)) => {
                write!(f, "files, processes and hosts, by {}", program.display())
            }
            Some(Means::Landlock) => write!(f, "files and processes, by Landlock; {}", self.lacks),
            None => write!(f, "cannot be enforced: {}", self.lacks),
        }
    }
}

/// Whether any program but an executor or its jobs has a Unix socket with a path. In doubt one has.
fn has_foreign_sockets() -> bool {
    std::fs::read("/proc/net/unix").map_or(true, |table| {
        let is_foreign = |row: &str| {
            let path = row.split_once(" /").map(|(_, path)| path);
            path.is_some_and(|path| {
                !path.ends_with("/executor.sock") && !path.contains("/executor/")
            })
        };
        String::from_utf8_lossy(&table).lines().any(is_foreign)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn landlock_stands_in_only_where_it_leaves_no_way_out() {
        for (version, has_sockets, isolation, lacks) in [
            (0, false, Isolation::None, "from Linux 6.12"),
            (5, false, Isolation::None, "from Linux 6.12"),
            (6, false, Isolation::Files, "`network` needs bubblewrap"),
            (8, true, Isolation::None, "Unix sockets open"),
            (9, true, Isolation::Files, "`network` needs bubblewrap"),
        ] {
            let machine = Machine::without_bubblewrap("no bwrap", version, has_sockets);
            assert_eq!(machine.isolation(), isolation, "{version}");
            assert!(machine.lacks().contains(lacks) && machine.lacks().contains("no bwrap"));
        }
    }
}
