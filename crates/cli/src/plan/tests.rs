use clap::Parser;
use retake_testkit::Repo;
use tempfile::TempDir;

use super::*;
use crate::exit::Exit;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: PlanArgs,
}

fn repo() -> (TempDir, Repo) {
    let dir = tempfile::tempdir().unwrap();
    let repo = Repo::new(dir.path().canonicalize().unwrap().join("repo"));
    repo.commit_file("src/file", "text");
    (dir, repo)
}

fn load(repo: &Repo, plan: &str, purpose: Purpose) -> Result<Plan> {
    repo.write("src/plan.yaml", plan);
    PlanArgs::file(repo.path().join("src/plan.yaml")).load(purpose)
}

fn refusal(repo: &Repo, plan: &str) -> String {
    let error = load(repo, plan, Purpose::RunHere).unwrap_err();
    assert_eq!(Exit::of(&error), Exit::BadInput);
    error.to_string()
}

fn prompt(repo: &Repo, flags: &[&str]) -> Plan {
    let line = Line::parse_from([&["retake", "-p", "text"], flags].concat());
    line.args.load_prompt("Do it.", repo.path()).unwrap()
}

#[test]
fn a_local_repository_is_named_by_its_top_and_pinned() {
    let (_dir, repo) = repo();
    let plan = load(&repo, "repo: .\nprompt: Do it.", Purpose::RunElsewhere).unwrap();
    assert_eq!(plan.repo.as_deref(), repo.path().to_str());
    assert_eq!(plan.base, Some(repo.rev("HEAD")));
    assert_eq!(plan.author.unwrap().name, Repo::NAME);
}

#[test]
fn a_refusal_names_the_file_the_line_and_the_cause() {
    let (_dir, repo) = repo();
    for (plan, line, cause) in [
        ("prompt: x\nrepo: ../../nowhere", 2, "no git repository"),
        ("prompt: x\nrepo: .\nbase: nothing", 3, "no branch, tag or commit"),
        ("prompt: x\nrepo: .\ncopy:\n  - src/file\n  - .env", 5, "no such file"),
        ("prompt: x\npromt: y", 2, "unknown field"),
    ] {
        let error = refusal(&repo, plan);
        assert!(error.contains(&format!("plan.yaml:{line}:")) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_defaults_file_is_named_itself() {
    let (_dir, repo) = repo();
    repo.write(".retake.yaml", "checks: [ok]\nreview: thorough");
    assert!(refusal(&repo, "prompt: x\nrepo: .").contains(".retake.yaml:2:"));
}

#[test]
fn only_the_programs_that_will_be_started_here_must_be_here() {
    let (_dir, repo) = repo();
    let agents = "agents: {gone: {kind: claude, program: /no/such}, sh: {command: 'true'}}\n";
    let reviewed =
        format!("{agents}prompt: x\nagent: sh\nreview: {{evaluators: [{{name: a, agent: gone}}]}}");
    assert!(refusal(&repo, &reviewed).contains("`/no/such`"));
    load(&repo, &reviewed, Purpose::RunElsewhere).unwrap();
    let conflicts = reviewed.replace("\nreview:", "\nrepo: .\nconflict_review:");
    assert!(refusal(&repo, &conflicts).contains("`/no/such`"));
    load(&repo, &conflicts, Purpose::Check).unwrap();
    let unused = format!("{agents}agent: gone\ntasks: [{{key: a, prompt: x, agent: sh}}]");
    load(&repo, &unused, Purpose::RunHere).unwrap();
}

#[test]
fn flags_beat_the_repositorys_defaults_which_beat_the_standard_review() {
    let (_dir, repo) = repo();
    let review = |flags| prompt(&repo, flags).root.overrides.review.unwrap();
    assert_eq!(review(&[]), flags::review(Preset::Standard));
    repo.write(".retake.yaml", "review: light\nchecks: [make]");
    assert_eq!(review(&[]), flags::review(Preset::Light));
    assert_eq!(review(&["--review", "none"]), flags::review(Preset::None));
    assert_eq!(*prompt(&repo, &["--split"]).root.overrides.checks.unwrap(), ["make".into()]);
}

#[test]
fn repeated_flags_replace_the_repositorys_format_and_protect() {
    let (_dir, repo) = repo();
    repo.write(".retake.yaml", "format: tidy\nprotect: ci/");
    let set = prompt(&repo, &["--format", "a", "--format", "b"]).root.overrides;
    assert_eq!(set.format_commands(), ["a", "b"]);
    assert_eq!(set.protect_patterns(), ["ci/"]);
    let set = prompt(&repo, &["--protect", "tests/*", "--protect", "!tests/new"]).root.overrides;
    assert_eq!(set.format_commands(), ["tidy"]);
    assert_eq!(set.protect_patterns(), ["tests/*", "!tests/new"]);
}
