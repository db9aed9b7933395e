//! Enforcing by namespaces: the command sees only its places, its own processes and, if its hosts are
//! limited, its own network.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use retake_home::files;

use crate::places::{Access, Places};

/// Where the command finds its temporary directory. The real path may be too long for a socket's.
pub(crate) const TEMPORARY: &str = "/tmp/job";

const APART: [&str; 4] = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"];
const OWN_NETWORK: &str = "--unshare-net";

/// The `bwrap` on `PATH`, if it works here. Otherwise, why not and what to do.
pub(crate) fn find() -> Result<PathBuf, String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = files::executables("bwrap".as_ref(), &path).into_iter().find(|it| it.is_absolute());
    let program = found.ok_or("`bwrap` is not on PATH: install the package bubblewrap")?;
    let mut trial = Command::new(&program);
    trial.args(APART).arg(OWN_NETWORK).args(["--ro-bind", "/", "/", "--proc", "/proc"]);
    match trial.arg(&program).arg("--version").stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(program),
        Ok(output) => Err(format!(
            "`bwrap` fails here ({}): allow it to make user namespaces",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("{} cannot be started: {error}", program.display())),
    }
}

/// `bwrap`, with all its arguments up to the command.
pub(crate) fn command(
    bwrap: &Path,
    places: &Places,
    temporary: &Path,
    has_own_network: bool,
) -> Command {
    let mut command = Command::new(bwrap);
    command.args(APART).args(has_own_network.then_some(OWN_NETWORK));
    let (everything, rules): (Vec<_>, Vec<_>) =
        places.rules().partition(|(path, _)| path.parent().is_none());
    let mut to_seal = vec![Path::new("/")];
    // A plan that opens all files still gets processes and devices of its own.
    for (root, access) in everything {
        mount(&mut command, root, access);
        to_seal.clear();
    }
    command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
    for (path, access) in rules {
        mount(&mut command, path, access);
        to_seal.extend((access == Access::None && path.is_dir()).then_some(path));
    }
    command.arg("--bind").arg(temporary).arg(TEMPORARY);
    for (link, target) in places.missing_links() {
        command.arg("--symlink").args([target, link]);
    }
    // Or a write to a hidden place would seem to succeed, and be lost.
    for dir in to_seal {
        command.arg("--remount-ro").arg(dir);
    }
    command.args(["--chdir", "/", "--"]);
    command
}

fn mount(command: &mut Command, path: &Path, access: Access) {
    match access {
        Access::Write if path.starts_with("/dev") => command.arg("--dev-bind").arg(path),
        Access::Write => command.arg("--bind").arg(path),
        Access::Read => command.arg("--ro-bind").arg(path),
        Access::None if path.is_dir() => command.arg("--tmpfs"),
        Access::None => command.args(["--ro-bind", "/dev/null"]),
    }
    .arg(path);
}
