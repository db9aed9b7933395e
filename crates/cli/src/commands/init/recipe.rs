//! The commands that a project most likely needs.

use super::project::Project;
use super::{node, python};

#[derive(Default)]
pub struct Recipe {
    /// Joined by `&&`, they are `setup`.
    pub steps: Vec<String>,
    pub inputs: Vec<&'static str>,
    /// Whether `setup` also builds from the source, so that no list of inputs could say when to skip it.
    pub builds_in_setup: bool,
    pub checks: Vec<String>,
    pub guesses: Vec<Guess>,
}

/// A linter or a formatter, which is of use only if the base already agrees with it.
pub struct Guess {
    pub command: String,
    pub is_format: bool,
    pub holds: bool,
}

impl Guess {
    /// A check that passes if it holds.
    pub fn probe(&self) -> String {
        let unchanged = if self.is_format { " && git diff --quiet" } else { "" };
        format!("{}{unchanged}", self.command)
    }
}

impl Recipe {
    /// `None` if it finds nothing to check.
    pub fn for_project(project: &Project) -> Option<Self> {
        let mut recipe = Self::default();
        for add in [cargo, go, node::add, python::add] {
            add(&mut recipe, project);
        }
        if recipe.checks.is_empty() {
            make(&mut recipe, project);
        }
        (!recipe.checks.is_empty()).then_some(recipe)
    }

    pub fn setup(&self) -> String {
        self.steps.join(" && ")
    }

    pub fn guess_check(&mut self, command: impl Into<String>) {
        self.guesses.push(Guess { command: command.into(), is_format: false, holds: true });
    }

    pub fn guess_format(&mut self, command: impl Into<String>) {
        self.guesses.push(Guess { command: command.into(), is_format: true, holds: true });
    }
}

fn cargo(recipe: &mut Recipe, project: &Project) {
    if !project.has("Cargo.toml") {
        return;
    }
    let locked = if project.inherits("Cargo.lock") { " --locked" } else { "" };
    let all = if project.read("Cargo.toml").contains("[workspace") { " --workspace" } else { "" };
    recipe.steps.push(format!("cargo fetch{locked}"));
    recipe.inputs.extend(["Cargo.toml", "Cargo.lock", "rust-toolchain*"]);
    recipe.checks.push(format!("cargo test{all}{locked}"));
    recipe.guess_format("cargo fmt --all");
}

fn go(recipe: &mut Recipe, project: &Project) {
    if !project.has("go.mod") {
        return;
    }
    recipe.steps.push("go mod download".into());
    recipe.inputs.extend(["go.mod", "go.sum"]);
    recipe.checks.push("go test ./...".into());
    recipe.guess_check("go vet ./...");
    recipe.guess_format("go fmt ./...");
}

fn make(recipe: &mut Recipe, project: &Project) {
    let Some(file) = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|it| project.has(it))
    else {
        return;
    };
    let text = project.read(file);
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#']));
    let rules =
        rules.filter_map(|line| line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')));
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    let first = |names: &[&str]| {
        names.iter().find(|name| targets.contains(name)).map(|name| format!("make {name}"))
    };
    recipe.checks.push(first(&["test", "check", "tests"]).unwrap_or_else(|| "make".into()));
    first(&["lint"]).into_iter().for_each(|it| recipe.guess_check(it));
    first(&["fmt", "format"]).into_iter().for_each(|it| recipe.guess_format(it));
}
