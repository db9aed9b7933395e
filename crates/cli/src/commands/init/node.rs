//! Projects of npm, pnpm and Yarn.

use serde_json::Value;

use super::project::Project;
use super::recipe::Recipe;

pub fn add(recipe: &mut Recipe, project: &Project) {
    let Ok(package) = serde_json::from_str::<Value>(&project.read("package.json")) else { return };
    let script = |name: &str| package["scripts"][name].as_str();
    // That is what `npm init` writes.
    let has_tests = script("test").is_some_and(|it| !it.contains("no test specified"));
    if !has_tests && script("build").is_none() {
        return;
    }
    let (program, install, inputs) = manager(project, package["packageManager"].as_str());
    recipe.steps.push(format!("{program} {install}"));
    recipe.inputs.extend(["package.json", ".npmrc"].iter().chain(inputs));
    let installs_hooks = |it: &str| ["husky", "hook"].iter().any(|word| it.contains(word));
    let mut on_install = ["prepare", "postinstall"].into_iter().filter_map(script);
    recipe.builds_in_setup |= on_install.any(|it| !installs_hooks(it));

    let run = |name: &str| script(name).map(|_| format!("{program} run {name}"));
    recipe.checks.extend(run("build"));
    // Without the variable, some test runners wait for changes and never end.
    recipe.checks.extend(has_tests.then(|| format!("CI=true {program} test")));
    ["lint", "typecheck"].into_iter().filter_map(run).for_each(|it| recipe.guess_check(it));
    let format = ["format", "fmt", "lint:fix"].into_iter().find_map(run);
    format.into_iter().for_each(|it| recipe.guess_format(it));
}

/// The program, its arguments to install, and the files that it reads beside `package.json`.
fn manager(
    project: &Project,
    named: Option<&str>,
) -> (&'static str, &'static str, &'static [&'static str]) {
    let is_named = |name| named.is_some_and(|it| it.starts_with(name));
    if project.inherits("pnpm-lock.yaml") {
        (
            "pnpm",
            "install --frozen-lockfile",
            &["pnpm-lock.yaml", "pnpm-workspace.yaml", "patches/"],
        )
    } else if project.inherits("yarn.lock") {
        let is_classic =
            is_named("yarn@1") || !(is_named("yarn@") || project.inherits(".yarnrc.yml"));
        let install = if is_classic { "install --frozen-lockfile" } else { "install --immutable" };
        ("yarn", install, &["yarn.lock", ".yarnrc*"])
    } else if project.inherits("package-lock.json") || project.inherits("npm-shrinkwrap.json") {
        ("npm", "ci --no-audit --no-fund", &["package-lock.json", "npm-shrinkwrap.json"])
    } else {
        ("npm", "install --no-package-lock --no-audit --no-fund", &[])
    }
}
