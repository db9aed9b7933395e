//! Disks that fill up or turn read-only, in a mount namespace of the test's own.

#![expect(clippy::expect_used, reason = "a disk that cannot be had fails the test")]

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::agent_programs::rerun;

/// Runs `test` where it may mount a [`Volume`] that nobody else sees, or skips it if it cannot.
///
/// The calling test is run again in a process of its own, so this must be its whole body.
pub fn in_mount_namespace(test: impl FnOnce()) {
    let in_namespace = |program: &Path| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]).arg(program).stdin(Stdio::null());
        command
    };
    rerun("a mount namespace, made with `unshare`", in_namespace, test);
}

/// A small file system in memory. Only for use within [`in_mount_namespace`].
pub struct Volume(PathBuf);

impl Volume {
    /// Mounts one of this many bytes at `path`.
    pub fn mount(path: &Path, bytes: u64) -> Self {
        fs::create_dir_all(path).expect("the mount point can be made");
        let volume = Self(path.into());
        volume.run(&["-t", "tmpfs", "-o", &format!("size={bytes},mode=700"), "tmpfs"]);
        volume
    }

    /// Takes all the space that is left.
    pub fn fill(&self) {
        let mut ballast = File::create(self.ballast()).expect("an empty file takes no space");
        let error = io::copy(&mut io::repeat(0), &mut ballast).expect_err("zeros never end");
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    /// Gives that space back.
    pub fn free(&self) {
        fs::remove_file(self.ballast()).expect("it was filled");
    }

    /// Refuses writes, but for those to files and directories that are open already.
    pub fn make_read_only(&self) {
        self.run(&["--bind", "-o", "ro", &self.0.to_string_lossy()]);
    }

    /// Allows them again.
    pub fn make_writable(&self) {
        self.run(&["-o", "remount,bind,rw"]);
    }

    fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }

    fn run(&self, args: &[&str]) {
        let status = Command::new("mount").args(args).arg(&self.0).status();
        assert!(status.expect("mount starts").success(), "mount {args:?} failed");
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        // Each time it was made read-only added a mount. A mount point cannot be removed.
        let mut unmount = Command::new("umount");
        unmount.arg("--lazy").arg(&self.0).stderr(Stdio::null());
        while unmount.status().is_ok_and(|status| status.success()) {}
    }
}
