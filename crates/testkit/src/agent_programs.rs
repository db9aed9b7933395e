//! The real agent programs, cut off from the network and from the machine's own logins.
//!
//! Only the copies in the npm prefix that `RETAKE_TEST_AGENTS` names are ever run. To make one,
//! copy `.ci/package.json` into a directory and run `npm install` there.

mod settings;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io, thread};

use self::settings::Settings;
use crate::model_api::ModelApi;
use crate::{find_program, skip};

const PROGRAMS: [&str; 7] =
    ["claude", "codex", "codex-acp", "copilot", "gemini", "opencode", "qwen"];
const PREFIX: &str = "RETAKE_TEST_AGENTS";
/// Marks the copy of a test that runs inside the namespace.
const INSIDE: &str = "RETAKE_TEST_INSIDE_NAMESPACE";

/// Runs `test` with the agent programs, in a network namespace that has only loopback. Where either
/// cannot be had, the test is skipped.
///
/// Like [`in_loopback_namespace`], this must be the whole body of a `#[test]`.
pub fn with_agent_programs(test: impl FnOnce(&AgentPrograms)) {
    match AgentPrograms::find() {
        Some(programs) => in_loopback_namespace(|| test(&programs)),
        None => skip(&format!("node, and the packages of .ci/package.json in ${PREFIX}")),
    }
}

/// Runs `test` in a new network namespace that has only loopback, or skips it if there can be none.
///
/// The calling test is run again in a process of its own, so this must be its whole body.
///
/// # Panics
///
/// If the test fails there.
pub fn in_loopback_namespace(test: impl FnOnce()) {
    rerun("a network namespace, made with `unshare` and `ip`", in_namespace, test);
}

/// Runs the calling test again under the command that `in_namespace` makes, which provides `what`.
pub(crate) fn rerun(what: &str, in_namespace: fn(&Path) -> Command, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    if !in_namespace("true".as_ref()).output().is_ok_and(|output| output.status.success()) {
        return skip(what);
    }
    run_again("in its namespace", |tests| Ok((in_namespace(tests), ())));
}

/// Runs the calling test by the command that `prepare` makes for the tests' program. What comes with
/// the command is kept until it has ended.
pub(crate) fn run_again<T>(how: &str, prepare: impl FnOnce(&Path) -> io::Result<(Command, T)>) {
    let name = thread::current().name().unwrap_or_default().to_owned();
    let output = env::current_exe().and_then(|tests| {
        let (mut command, _kept) = prepare(&tests)?;
        command
            .args(["--exact", &name, "--include-ignored", "--nocapture"])
            .env(INSIDE, "1")
            .output()
    });
    let (passed, report) = match output {
        Ok(output) => {
            let report = [output.stdout, output.stderr].concat();
            (output.status.success(), String::from_utf8_lossy(&report).into_owned())
        }
        Err(error) => (false, error.to_string()),
    };
    // A name that matches no test would pass too.
    assert!(passed && report.contains(" 1 passed"), "{name} failed {how}:\n{report}");
    for skipped in report.lines().filter(|line| line.contains("SKIPPED ")) {
        writeln!(io::stderr(), "{skipped}").ok();
    }
}

fn in_namespace(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    let script = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@""#;
    command.args(["--net", "sh", "-c", script, "sh"]).arg(program).stdin(Stdio::null());
    command
}

/// The installed copies of the [`PROGRAMS`].
pub struct AgentPrograms {
    /// Their directories come first, so that no other copy can be found.
    path: OsString,
}

impl AgentPrograms {
    fn find() -> Option<Self> {
        let modules = fs::canonicalize(env::var_os(PREFIX)?).ok()?.join("node_modules");
        // opencode's main package would run the program as it is installed, outside any namespace.
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let own = [modules.join(format!("opencode-linux-{arch}/bin")), modules.join(".bin")];
        if !PROGRAMS.iter().all(|name| own.iter().any(|dir| dir.join(name).is_file())) {
            return None;
        }
        let node = find_program("node")?.parent()?.to_owned();
        let dirs = own.into_iter().chain([node, "/usr/bin".into(), "/bin".into()]);
        Some(Self { path: env::join_paths(dirs).ok()? })
    }

    /// The whole environment in which the programs are on `PATH` and talk to `api` with a dummy key:
    /// clear a command's own before setting it. Their home is made inside `dir`.
    pub fn environment(&self, api: &ModelApi, dir: &Path) -> io::Result<Vec<(String, OsString)>> {
        self.set_up(&Settings { url: api.url(), retries: true }, dir)
    }

    /// The same, with settings under which a failed request is not tried again, where there are any.
    pub fn environment_without_retries(
        &self,
        api: &ModelApi,
        dir: &Path,
    ) -> io::Result<Vec<(String, OsString)>> {
        self.set_up(&Settings { url: api.url(), retries: false }, dir)
    }

    fn set_up(&self, settings: &Settings, dir: &Path) -> io::Result<Vec<(String, OsString)>> {
        // Codex will not install its helpers in a home that is inside the temporary directory.
        let (home, tmp) = (dir.join("home"), dir.join("tmp"));
        fs::create_dir_all(&tmp)?;
        for (name, content) in settings.files() {
            let file = home.join(name);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(file, content)?;
        }
        let places = [("PATH", self.path.clone()), ("HOME", home.into()), ("TMPDIR", tmp.into())];
        let others = settings.variables().into_iter().map(|(name, value)| (name, value.into()));
        Ok(places.into_iter().chain(others).map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_namespace_has_a_working_loopback_and_no_route_out() {
        in_loopback_namespace(|| {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let routes = fs::read_to_string("/proc/self/net/route").unwrap();
            assert_eq!(routes.lines().skip(1).count(), 0, "{routes}");
        });
    }
}
