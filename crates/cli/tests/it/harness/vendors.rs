//! Vendors' agent programs: the real ones with a scripted model, and a stand-in for Claude Code.

use std::env;
use std::ffi::OsString;

use retake_testkit::AgentPrograms;
use retake_testkit::model_api::{ModelApi, Reply, Request};

use super::Sandbox;

/// Comes before a stand-in's script.
const CLAUDE: &str = r#"session="session-$RETAKE_JOB" resumed=
for arg; do case $arg in --resume=*) session=${arg#*=} resumed=yes ;; esac; done
echo "$*" >>"$SANDBOX/claude-args"
system() { printf '{"type":"system","subtype":"%s",%s}\n' "$1" "$2"; }
init() { system init "\"session_id\":\"$session\""; }
end() { printf '{"type":"result",%s}\n' "$1"; }
result() {
    end '"subtype":"success","result":"Done.","total_cost_usd":'"${1:-0}"',"modelUsage":{"m":{"outputTokens":'"${2:-0}}}"
}"#;

impl Sandbox {
    /// Puts the real agent programs on the `PATH`, with `model` behind them.
    pub fn real_agents(
        &self,
        programs: &AgentPrograms,
        model: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> ModelApi {
        let api = ModelApi::start(model).unwrap();
        self.give_agents(programs.environment(&api, self.root()).unwrap());
        api
    }

    /// Sets the variables that [`AgentPrograms`] has made for this sandbox's directory.
    pub fn give_agents(&self, environment: Vec<(String, OsString)>) {
        for (name, mut value) in environment {
            if name == "PATH" {
                let dirs = [self.path("bin")].into_iter().chain(env::split_paths(&value));
                value = env::join_paths(dirs).unwrap();
            }
            self.set_env(name, value);
        }
        // They need their usual time to save a session and leave.
        self.set_env("RETAKE_GRACE_MS", "5000");
    }

    /// Makes a script the program of the built-in agent `claude`. Its starts are `stand-in`'s.
    ///
    /// It has `$session`, and `$resumed` if it was asked to resume that. It prints Claude Code's
    /// lines with `init`, `system SUBTYPE FIELDS`, `result [DOLLARS [TOKENS]]` and `end FIELDS`.
    /// Its arguments are added to the file `claude-args`.
    pub fn claude(&self, script: &str) {
        self.agent("stand-in", &format!("{CLAUDE}\n{script}"));
        self.program("claude", r#"exec stand-in "$@""#);
    }
}
