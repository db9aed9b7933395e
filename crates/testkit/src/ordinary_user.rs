//! Running a test without root's rights.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use crate::agent_programs::run_again;

const NOBODY: u32 = 65_534;
/// Names the copy of the program, for the copy of the test.
const PROGRAM: &str = "RETAKE_TEST_PROGRAM";

/// Runs `test` as a user who is not root, with a path by which that user can run `program`.
///
/// Root runs the calling test again as `nobody`, so this must be its whole body.
///
/// # Panics
///
/// If the test fails there.
pub fn as_ordinary_user(program: &Path, test: impl FnOnce(&Path)) {
    if !rustix::process::geteuid().is_root() {
        return test(env::var_os(PROGRAM).as_ref().map_or(program, Path::new));
    }
    run_again("as nobody", |tests| {
        // The build directory may be closed to others.
        let dir = tempfile::tempdir()?;
        fs::set_permissions(dir.path(), Permissions::from_mode(0o755))?;
        let [tests, program] = [tests, program].map(|file| {
            let copy = dir.path().join(file.file_name().unwrap_or_default());
            fs::hard_link(file, &copy).or_else(|_| copy_apart(file, &copy)).map(|()| copy)
        });
        let mut command = Command::new(tests?);
        command.uid(NOBODY).gid(NOBODY).current_dir("/");
        command.env(PROGRAM, program?).env("HOME", dir.path());
        Ok((command, dir))
    });
}

/// In another process. A child that this one forked meanwhile would hold the copy open for writing.
fn copy_apart(from: &Path, to: &Path) -> io::Result<()> {
    let status = Command::new("cp").args([from, to]).status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other("cp failed"))
}
