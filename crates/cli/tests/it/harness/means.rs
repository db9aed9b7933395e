//! Choosing how Retake enforces `sandbox`.

use std::os::unix::fs::symlink;

use retake_testkit::{find_program, skip};

use super::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    Bubblewrap,
    Landlock,
}

impl Sandbox {
    /// Has servers that start from now on use these means. False if the test has to be skipped.
    pub fn enforce_by(&self, means: Means) -> bool {
        // Retake takes Landlock where it finds no `bwrap`.
        let bwrap = find_program("bwrap").filter(|_| means == Means::Bubblewrap);
        bwrap.iter().for_each(|it| symlink(it, self.path("bin/bwrap")).unwrap());
        let (sign, needed) = match means {
            Means::Bubblewrap => ("files, processes and hosts", "bubblewrap, and user namespaces"),
            Means::Landlock => ("by Landlock", "the Landlock of Linux 7.1"),
        };
        // With an address that is none, it waits for no server.
        let works = self.retake(&["doctor", "--server", "none://"]).stdout.contains(sign);
        if !works {
            skip(needed);
        }
        works
    }
}
