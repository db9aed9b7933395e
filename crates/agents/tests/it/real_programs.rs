//! The real programs, started by their adapters, against a scripted API. What all of them go through
//! in whole runs is in the command line's tests, as `every_agent`.

mod claude;
mod codex;
mod common;
mod gemini;
mod other_acp;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use retake_agents::{Invocation, Kind, McpServer, Usage};
use retake_testkit::AgentPrograms;
use retake_testkit::model_api::{
    CACHE_READ_TOKENS, Call, INPUT_TOKENS, ModelApi, OUTPUT_TOKENS, Reply, Request,
};
use tempfile::TempDir;

use crate::driver::{self, Run};

struct Bench {
    /// Neither in a repository nor in `/tmp`, which would make Codex's options needless.
    dir: TempDir,
    api: ModelApi,
    env: Vec<(String, OsString)>,
    kind: Kind,
}

impl Bench {
    fn new(
        programs: &AgentPrograms,
        kind: Kind,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let dir = TempDir::new_in("/var/tmp").unwrap();
        let api = ModelApi::start(script).unwrap();
        let env = programs.environment(&api, dir.path()).unwrap();
        let bench = Self { dir, api, env, kind };
        for dir in ["work", "bin", TASK_DIR] {
            fs::create_dir(bench.path(dir)).unwrap();
        }
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn put_on_path(&mut self, name: &str, script: &str) {
        let bin = self.path("bin");
        fs::write(bin.join(name), format!("#!/bin/bash\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        let (_, path) = self.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
        *path = format!("{}:{}", bin.display(), path.display()).into();
    }

    fn invocation(&self, prompt: &str) -> Invocation {
        let calls = self.path(TASK_DIR).join("calls").display().to_string();
        let mut invocation = Invocation {
            writable_dirs: vec![self.path(TASK_DIR)],
            mcp_server: Some(McpServer {
                program: "/bin/sh".into(),
                args: vec![concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp_server.sh").into()],
                env: vec![("CALLS".into(), calls)],
            }),
            budget_micro_usd: Some(5_000_000),
            set_variables: self.env.iter().map(|(name, _)| name.clone()).collect(),
            ..Invocation::new(self.kind, self.path("work"), prompt)
        };
        if self.kind == Kind::Acp {
            invocation.program = Some("gemini".into());
            invocation.args = vec!["--acp".into()];
        }
        invocation
    }

    /// An invocation after which the program does not try a failed request again.
    fn without_retries(&mut self, programs: &AgentPrograms, prompt: &str) -> Invocation {
        self.env = programs.environment_without_retries(&self.api, self.dir.path()).unwrap();
        self.invocation(prompt)
    }

    fn run(&self, invocation: &Invocation) -> Run {
        driver::run(invocation, &self.env)
    }
}

/// A name that goes wrong if any adapter fails to quote it.
const TASK_DIR: &str = "the \"task\", é=1";

fn assert_answers(usage: Usage, answers: u64) {
    assert_eq!(
        [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens],
        [INPUT_TOKENS, CACHE_READ_TOKENS, OUTPUT_TOKENS].map(|tokens| Some(tokens * answers))
    );
}

fn subagent(description: &str, background: bool) -> Call {
    let prompt = format!("You are {description}.");
    Call::Subagent { description: description.into(), prompt, background }
}
