//! Other programs on this machine.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Where this shell would find a program. It only looks.
pub fn find(program: &str) -> Option<PathBuf> {
    find_on(program, &std::env::var_os("PATH").unwrap_or_default())
}

/// Where a shell with this `PATH` would find a program.
pub fn find_on(program: &str, path: &OsStr) -> Option<PathBuf> {
    retake_home::files::executables(program.as_ref(), path).into_iter().next()
}

/// What git prints for these arguments, if it succeeds and prints anything.
pub fn git_says(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).stdin(Stdio::null()).output().ok()?;
    let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !said.is_empty()).then_some(said)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_an_executable_file_is_a_program() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("agent");
        fs::write(&file, "").unwrap();
        fs::create_dir(dir.path().join("folder")).unwrap();
        let find = |name| find_on(name, dir.path().as_os_str());
        assert_eq!((find("agent"), find("folder")), (None, None));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700)).unwrap();
        assert_eq!(find("agent"), Some(file));
    }
}
