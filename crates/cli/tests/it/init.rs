//! `init`.

use retake_core::plan::{Settings, parse_defaults};
use retake_testkit::Repo;

use crate::harness::{Sandbox, assert_holds};

/// Names and texts.
type Files<'a> = &'a [(&'a str, &'a str)];

fn project(sandbox: &Sandbox, name: &str, files: Files) -> Repo {
    let repo = Repo::new(sandbox.path(name));
    files.iter().for_each(|(file, text)| repo.write(file, text));
    repo.commit("Project");
    repo
}

fn settings(text: &str) -> Settings {
    Settings::default().with(&parse_defaults(text).unwrap().overrides)
}

fn checks(settings: &Settings) -> Vec<&str> {
    settings.checks.iter().map(|check| &*check.command).collect()
}

#[test]
fn each_kind_of_project_gets_its_own_tools() {
    let sandbox = Sandbox::new();
    ["uv", "poetry"].iter().for_each(|name| sandbox.program(name, "false"));
    let package = ("package.json", "\u{feff}{\"scripts\": {\"test\": \"mocha\"}}\r\n");
    let python = ("pyproject.toml", "[project]\noptional-dependencies.tests = ['pytest']\n");
    let (test, pytest) = (("test_a.py", ""), ". .venv/bin/activate && python -m pytest -q");
    let kinds: [(Files, _, _, _); 9] = [
        (
            &[("Cargo.toml", "[workspace]"), ("Cargo.lock", "")],
            "cargo fetch --locked",
            "Cargo.lock",
            "cargo test --workspace --locked",
        ),
        (&[("go.mod", "")], "go mod download", "go.sum", "go test ./..."),
        (&[package], "npm install --no-package-lock", "package.json", "CI=true npm test"),
        (&[package, ("package-lock.json", "")], "npm ci", "package-lock.json", "CI=true npm test"),
        (
            &[package, ("pnpm-lock.yaml", "")],
            "pnpm install --frozen-lockfile",
            "pnpm-lock.yaml",
            "CI=true pnpm test",
        ),
        (
            &[package, ("yarn.lock", ""), (".yarnrc.yml", "")],
            "yarn install --immutable",
            "yarn.lock",
            "CI=true yarn test",
        ),
        (&[python, test], "--editable '.[tests]'", "pyproject.toml", pytest),
        (&[python, test, ("uv.lock", "")], "uv sync --frozen --extra tests", "uv.lock", pytest),
        (&[python, test, ("poetry.lock", "")], "poetry install", "poetry.lock", pytest),
    ];
    for (number, (files, setup, input, check)) in kinds.into_iter().enumerate() {
        let repo = project(&sandbox, &format!("repo-{number}"), files);
        let printed = sandbox.spawn(sandbox.command(&["init", "--print"]).current_dir(repo.path()));
        let settings = settings(&printed.finish().ok().stdout);
        assert_holds(&settings.setup, &[setup]);
        assert!(settings.setup_inputs.contains(&input.into()), "{settings:?}");
        assert_eq!(checks(&settings)[0], check);
        assert!(!repo.path().join(".retake.yaml").exists());
    }
}

#[test]
fn it_proves_what_it_writes_leaves_out_what_the_base_disagrees_with_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let makefile = "test:\n\ttest -e Makefile\nlint:\n\ttrue\nfmt:\n\techo >>Makefile\n";
    let repo = project(&sandbox, "repo", &[("api/Makefile", makefile), ("api/CHANGES.md", "")]);
    let make = retake_testkit::find_program("make");
    let Some(make) = make else { return retake_testkit::skip("make") };
    std::os::unix::fs::symlink(make, sandbox.path("bin/make")).unwrap();
    let init = |args| sandbox.spawn(sandbox.command(args).current_dir(repo.path())).finish();

    init(&["init"]).exits(2).complains(&["found nothing to check", "--workdir"]);
    init(&["init", "--workdir=api"]).ok().says(&["passes", "`/api/CHANGES.md merge=union`"]);
    let text = repo.read(".retake.yaml");
    let written = settings(&text);
    assert_eq!((&*written.workdir, checks(&written)), ("api", vec!["make test", "make lint"]));
    assert!(written.format.is_empty() && text.contains("# - make fmt"), "{text}");

    repo.write(".retake.yaml", "# Mine.\n");
    init(&["init", "--workdir=api"]).exits(2).complains(&["is left as it is"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? .retake.yaml");
    assert_eq!(repo.read(".retake.yaml").trim_end(), "# Mine.");
}

#[test]
fn a_base_that_fails_is_reported_and_the_file_stays_to_be_edited() {
    let sandbox = Sandbox::new();
    let repo = project(&sandbox, "repo", &[("go.mod", "")]);
    let init = sandbox.spawn(sandbox.command(&["init"]).current_dir(repo.path())).finish();
    init.exits(1).says(&["`go` was not found", "Edit .retake.yaml"]);
    assert_eq!(checks(&settings(&repo.read(".retake.yaml"))), ["go test ./..."]);
}
