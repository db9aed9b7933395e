//! Projects of pip, uv and Poetry. Each checkout gets a virtualenv of its own in `.venv`, so that its
//! tests import that checkout and no other.

use std::path::Path;

use toml::{Table, Value};

use super::project::Project;
use super::recipe::Recipe;
use crate::programs;

/// What extras, dependency groups and files of requirements for testing are called, the narrowest first.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
const ACTIVATE: &str = ". .venv/bin/activate";
const PIP: &str = ".venv/bin/pip install --quiet --disable-pip-version-check";
/// Sources that are compiled when the project is installed.
const COMPILED: [&str; 4] = ["c", "cpp", "pyx", "rs"];

pub fn add(recipe: &mut Recipe, project: &Project) {
    let settings: Table = toml::from_str(&project.read("pyproject.toml")).unwrap_or_default();
    let has = |path: &[&str]| lookup(&settings, path).is_some();
    let is_package = has(&["project"]) || has(&["tool", "poetry"]) || project.has("setup.py");
    let is_test = |file: &str| {
        let name = file.rsplit('/').next().unwrap_or(file);
        name.ends_with(".py") && (name.starts_with("test") || name.ends_with("_test.py"))
    };
    if !(is_package || project.has("requirements.txt")) || !project.files().any(is_test) {
        return;
    }
    let first = |table: &[&str]| FOR_TESTS.into_iter().find(|name| has(&[table, &[name]].concat()));
    let (extra, group) =
        (first(&["project", "optional-dependencies"]), first(&["dependency-groups"]));
    let formatter = ["ruff", "black"].into_iter().find(|name| has(&["tool", name]));
    let tools = ["pytest"].into_iter().chain(formatter).collect::<Vec<_>>().join(" ");
    let uses = |lock, program| project.has(lock) && programs::find(program).is_some();

    if uses("uv.lock", "uv") {
        let (extra, group) = (option("--extra", extra), option("--group", group));
        recipe.steps.push(format!("uv sync --frozen{extra}{group}"));
        recipe.steps.push(format!("uv pip install --quiet --python .venv {tools}"));
        recipe.inputs.push("uv.lock");
    } else {
        recipe.steps.push("python3 -m venv .venv".into());
        if uses("poetry.lock", "poetry") {
            recipe
                .steps
                .push(format!("{ACTIVATE} && poetry install --no-interaction --all-extras"));
            recipe.steps.push(format!("{PIP} {tools}"));
            recipe.inputs.push("poetry.lock");
        } else {
            // Older versions do not know `--group`.
            recipe.steps.extend(group.map(|_| format!("{PIP} 'pip>=25.1'")));
            let own = extra.map_or(".".into(), |extra| format!("'.[{extra}]'"));
            let own = option("--editable", is_package.then_some(own.as_str()));
            let (group, files) = (option("--group", group), requirements(project));
            recipe.steps.push(format!("{PIP}{own}{group}{files} {tools}"));
            recipe.inputs.extend(["*requirements*.txt", "requirements/"]);
        }
    }
    // Only what git ignores stays warm.
    if !project.read(".gitignore").contains(".venv") {
        recipe.steps.push("echo '*' >.venv/.gitignore".into());
    }
    recipe.inputs.extend(["pyproject.toml", "setup.py", "setup.cfg"]);
    let is_compiled = |file: &str| {
        Path::new(file).extension().is_some_and(|it| COMPILED.iter().any(|end| it == *end))
    };
    recipe.builds_in_setup |= is_package && project.files().any(is_compiled);
    recipe.checks.push(format!("{ACTIVATE} && python -m pytest -q"));
    match formatter {
        Some("ruff") => recipe.guess_format(".venv/bin/ruff format"),
        Some(other) => recipe.guess_format(format!(".venv/bin/{other} .")),
        None => {}
    }
}

/// Pip's options for the project's own requirements, and for the narrowest file of those for testing.
fn requirements(project: &Project) -> String {
    let mut names = FOR_TESTS.into_iter().flat_map(|it| {
        [
            format!("requirements/{it}.txt"),
            format!("requirements-{it}.txt"),
            format!("requirements_{it}.txt"),
            format!("{it}-requirements.txt"),
            format!("{it}/requirements.txt"),
        ]
    });
    let for_tests = names.find(|file| project.has(file));
    let own = project.has("requirements.txt").then(|| "requirements.txt".to_owned());
    own.into_iter().chain(for_tests).map(|file| option("--requirement", Some(&file))).collect()
}

fn option(name: &str, value: Option<&str>) -> String {
    value.map(|value| format!(" {name} {value}")).unwrap_or_default()
}

fn lookup<'a>(table: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}
