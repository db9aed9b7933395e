//! The real Claude Code on Retake's own source, with only its model scripted.

use std::path::Path;

use retake_proto::v1::{Phase, RejectionCause, TaskState};
use retake_testkit::model_api::{ModelApi, Reply, Request};
use retake_testkit::{Repo, with_agent_programs};
use serde_json::json;

use crate::harness::{RunExt, Sandbox, assert_holds};

const FINDING: &str = "The greeting names nobody, so make it greet the world";
const QUIBBLE: &str = "I would have called the file SALUTATION";

#[test]
fn claude_code_builds_is_rejected_fixes_and_lands_without_touching_the_clone() {
    with_agent_programs(|programs| {
        let api = ModelApi::start(model).unwrap();
        let sandbox = Sandbox::new();
        for (name, value) in programs.environment(&api, sandbox.root()).unwrap() {
            sandbox.set_env(name, value);
        }
        // A real program needs the real grace to wind up.
        sandbox.set_env("RETAKE_GRACE_MS", "5000");
        let clone = clone_of_this_repository(&sandbox);
        clone.sh("echo staged >staged.txt; git add staged.txt; echo edited >>Cargo.toml");
        let before = clone.fingerprint();

        let check = "test -f Cargo.toml && grep -q Hello GREETING";
        let args = ["run", "-p", "Add GREETING.", "--agent", "claude", "--check", check, "--json"];
        let output = sandbox.spawn(sandbox.command(&args).current_dir(clone.path())).finish();
        let run = sandbox.ended(output.complains(&["uncommitted edits"])).completed();

        let [first, fix] = run.attempts(".")[..] else { panic!("{:#?}", run.tasks) };
        assert_eq!((first.state(), fix.state()), (TaskState::Rejected, TaskState::Completed));
        // The second round has no finding, and so no arbiter.
        for (task, arbiters) in [(first, 1), (fix, 0)] {
            let names: Vec<_> = task.evaluations.iter().map(|it| &it.evaluator).collect();
            assert_eq!(names, ["correctness", "tests", "security", "design"]);
            let count = |phase| task.jobs.iter().filter(|job| job.phase() == phase).count();
            let phases = [Phase::Build, Phase::Check, Phase::Evaluate, Phase::Arbitrate];
            assert_eq!(phases.map(count), [1, 1, 4, arbiters], "{:#?}", task.jobs);
        }
        assert_eq!(first.rejection.as_ref().unwrap().cause(), RejectionCause::Review);
        assert!(run.usage.unwrap().cost_usd.unwrap() > 0.0);

        let mut builds = api.requests().into_iter().filter(|it| role(it) == Role::Builder);
        let second = builds.find(|it| it.user_text.contains("What to fix now")).unwrap().user_text;
        assert_holds(&second, &["Add GREETING.", FINDING]);
        assert!(!second.contains(QUIBBLE), "{second}");

        assert_eq!(clone.show(&run.branch, "GREETING"), "Hello, world");
        assert_eq!(clone.git(&["diff", "--name-only", "HEAD", &run.branch]), "GREETING");
        assert_eq!(clone.git(&["log", "--format=%s", &format!("..{}", run.branch)]), "Greet");
        assert!(clone.fingerprint() == before, "the clone was changed");
    });
}

/// Or a stand-in, if the source was unpacked from an archive.
fn clone_of_this_repository(sandbox: &Sandbox) -> Repo {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    if source.join(".git").exists() {
        return Repo::at(source).clone_to(sandbox.path("clone"), &[]);
    }
    let fixture = sandbox.repo();
    fixture.commit_file("Cargo.toml", "[workspace]\n");
    fixture.clone_to(sandbox.path("clone"), &[])
}

#[derive(PartialEq)]
enum Role {
    Builder,
    Evaluator,
    Arbiter,
}

fn role(request: &Request) -> Role {
    match &request.user_text {
        text if text.contains("How to arbitrate") => Role::Arbiter,
        text if text.contains("How to review") => Role::Evaluator,
        _ => Role::Builder,
    }
}

/// Each step follows from what the model was told or has seen, never from a count of rounds.
fn model(request: &Request) -> Reply {
    let was_told = |text| request.user_text.contains(text);
    let verdict = |verdict| Reply::mcp("report_verdict", verdict);
    let reject =
        |text| json!({"decision": "reject", "findings": [{"file": "GREETING", "text": text}]});
    let is_mended = |seen: &String| seen.contains("world");
    match (role(request), &request.tool_results[..]) {
        (Role::Builder, []) if was_told(FINDING) => Reply::shell("sed -i 's/$/, world/' GREETING"),
        (Role::Builder, []) => Reply::write("GREETING", "Hello\n"),
        (Role::Builder, [_]) => Reply::mcp("report_summary", json!({"summary": "Greet"})),
        (_, []) => Reply::shell("cat GREETING"),
        (_, [seen]) if is_mended(seen) => verdict(json!({"decision": "approve"})),
        (Role::Evaluator, [_]) if was_told("Your brief: correctness") => verdict(reject(FINDING)),
        (Role::Evaluator, [_]) if was_told("Your brief: design") => verdict(reject(QUIBBLE)),
        (Role::Evaluator, [_]) => Reply::shell("retake report verdict approve"),
        (Role::Arbiter, [_]) => verdict(json!({"decision": "reject", "rulings": [
            {"finding": 1, "upheld": true},
            {"finding": 2, "upheld": false, "reason": "A matter of taste"},
        ]})),
        _ => Reply::text("Done."),
    }
}
