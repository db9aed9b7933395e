//! The real Claude Code, Codex and Gemini CLI, cut off from the network and from the machine's own
//! logins.
//!
//! Only the copies in the npm prefix that `RETAKE_TEST_AGENTS` names are ever run. To make one,
//! copy `.ci/package.json` into a directory and run `npm install` there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io, thread};

use serde_json::json;

use crate::model_api::ModelApi;
use crate::{find_program, skip};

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
    let name = thread::current().name().unwrap_or_default().to_owned();
    let output = env::current_exe().and_then(|tests| {
        in_namespace(&tests).args(["--exact", &name, "--nocapture"]).env(INSIDE, "1").output()
    });
    let (passed, report) = match output {
        Ok(output) => {
            let report = [output.stdout, output.stderr].concat();
            (output.status.success(), String::from_utf8_lossy(&report).into_owned())
        }
        Err(error) => (false, error.to_string()),
    };
    // A name that matches no test would pass too.
    assert!(passed && report.contains(" 1 passed"), "{name} failed in its namespace:\n{report}");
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

/// The installed copies of `claude`, `codex` and `gemini`.
pub struct AgentPrograms {
    /// Their directory comes first, so that no other copy can be found.
    path: OsString,
}

impl AgentPrograms {
    fn find() -> Option<Self> {
        let bin = fs::canonicalize(env::var_os(PREFIX)?).ok()?.join("node_modules/.bin");
        if !["claude", "codex", "gemini"].iter().all(|name| bin.join(name).is_file()) {
            return None;
        }
        let node = find_program("node")?.parent()?.to_owned();
        let path = env::join_paths([bin, node, "/usr/bin".into(), "/bin".into()]).ok()?;
        Some(Self { path })
    }

    /// The whole environment in which all three programs are on `PATH` and talk to `api` with a
    /// dummy key: clear a command's own before setting it. Their home is made inside `dir`.
    pub fn environment(&self, api: &ModelApi, dir: &Path) -> io::Result<Vec<(String, OsString)>> {
        // Codex will not install its helpers in a home that is inside the temporary directory.
        let (home, tmp) = (dir.join("home"), dir.join("tmp"));
        fs::create_dir_all(&tmp)?;
        let url = api.url();
        write(home.join(".codex/config.toml"), &codex_config(&url))?;
        write(home.join(".gemini/settings.json"), &gemini_settings())?;
        let places = [("PATH", self.path.clone()), ("HOME", home.into()), ("TMPDIR", tmp.into())];
        let settings = [
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("ANTHROPIC_BASE_URL", &url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("SCRIPTED_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", &url),
            ("GEMINI_API_KEY", "dummy"),
            // With no model named, Gemini CLI first asks one which to use.
            ("GEMINI_MODEL", "gemini-2.5-pro"),
            // It would start twice, to give itself more memory.
            ("GEMINI_CLI_NO_RELAUNCH", "1"),
        ];
        let all = places.into_iter().chain(settings.map(|(name, value)| (name, value.into())));
        Ok(all.map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

fn write(file: PathBuf, content: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, content)
}

fn codex_config(url: &str) -> String {
    format!(
        r#"model_provider = "scripted"

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"

[features]
apps = false
plugins = false
"#
    )
}

fn gemini_settings() -> String {
    let settings = json!({
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    settings.to_string()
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
