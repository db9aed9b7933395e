//! The text of a new `.retake.yaml`.

use super::project::Project;
use super::recipe::Recipe;

/// A comment, since teammates' machines differ.
const SANDBOX: &str = "\
# Keeps agents and commands from your other files and credentials. `retake doctor` says whether a
# machine can enforce it.
# sandbox: true
";

pub fn text(project: &Project, recipe: &Recipe) -> String {
    let mut parts = vec![
        "# Defaults for every Retake run in this repository. `retake check` tries them.\n"
            .to_owned(),
    ];
    if !project.workdir.is_empty() {
        let dir = scalar(&project.workdir);
        parts.push(format!("# Where agents and commands run.\nworkdir: {dir}\n"));
    }
    if !recipe.steps.is_empty() {
        let setup = scalar(&recipe.setup());
        parts.push(format!("# Prepares a checkout. What it leaves in ignored paths is kept for later jobs.\nsetup: {setup}\n"));
        parts.push(inputs(recipe));
    }
    let guesses = |is_format| recipe.guesses.iter().filter(move |it| it.is_format == is_format);
    let checks = recipe.checks.iter().map(|command| (command, true));
    let checks = checks.chain(guesses(false).map(|it| (&it.command, it.holds)));
    parts.push(list("Each must succeed before a change is reviewed.", "checks", checks));
    let format = guesses(true).map(|it| (&it.command, it.holds));
    parts.push(list("Run after each builder. Their changes join its commit.", "format", format));
    parts.push(SANDBOX.to_owned());
    parts.extend(project.changelog_advice().map(|advice| format!("# {advice}\n")));
    parts.join("\n")
}

fn inputs(recipe: &Recipe) -> String {
    let patterns: Vec<_> = recipe.inputs.iter().map(|it| scalar(it)).collect();
    let setting = format!("setup_inputs: [{}]\n", patterns.join(", "));
    if recipe.builds_in_setup {
        format!(
            "# `setup` seems to build from the source, so it always runs. To skip it while these files\n# are unchanged:\n# {setting}"
        )
    } else {
        format!(
            "# While these files are unchanged, a checkout that is set up is not set up again.\n{setting}"
        )
    }
}

/// Commands that do not hold on the base are there as comments.
fn list<'a>(
    comment: &str,
    name: &str,
    commands: impl Iterator<Item = (&'a String, bool)>,
) -> String {
    let commands: Vec<_> = commands.collect();
    let empty = if commands.iter().any(|(_, holds)| *holds) { "" } else { " []" };
    let items = commands.iter().map(|(command, holds)| match holds {
        true => format!("  - {}\n", scalar(command)),
        false => format!("  # - {}  # The base does not agree with this yet.\n", scalar(command)),
    });
    format!("# {comment}\n{name}:{empty}\n{}", items.collect::<String>())
}

/// Plain where that is surely text, and otherwise as JSON, which is YAML too.
fn scalar(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ./-_=&".contains(c);
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_word
        && text.contains([' ', '.', '/'])
        && text.chars().all(is_plain)
        && !text.ends_with(' ')
    {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
