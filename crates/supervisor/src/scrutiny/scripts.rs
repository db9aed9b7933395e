//! Noticing edits to the scripts that checks run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use retake_git::{FileChange, Version};
use serde_json::Value;

/// Programs whose first argument that is no option is a script.
const INTERPRETERS: &[&str] = &[
    ".", "bash", "dash", "deno", "node", "perl", "php", "python", "ruby", "sh", "source", "tsx",
    "zsh",
];
/// Words after which a command is still to come.
const PREFIXES: &[&str] = &[
    "!", "bundle", "do", "else", "env", "exec", "if", "npx", "poetry", "run", "then", "time",
    "timeout", "uv",
];
/// Programs that find their script by its name.
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["make", "gmake"], MAKEFILES),
    (&["npm", "pnpm", "yarn", "bun"], &[PACKAGE]),
    (&["just"], &["justfile", "Justfile"]),
    (&["tox"], &["tox.ini"]),
    (&["nox"], &["noxfile.py"]),
    (&["rake"], &["Rakefile"]),
];
const PACKAGE: &str = "package.json";
const MAKEFILES: &[&str] = &["Makefile", "GNUmakefile", "makefile"];

/// How many recipes deep a check is followed, since they may call each other.
const MAX_DEPTH: usize = 3;

/// Those of `scripts` that the base has, and that the change edits or deletes.
pub(super) fn edited(change: &[FileChange], scripts: &[PathBuf]) -> Vec<String> {
    let is_edited_script = |file: &&FileChange| {
        let path = Path::new(&file.path);
        let is_run = file.before.is_some() && scripts.iter().any(|script| path == script);
        is_run
            && match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
                PACKAGE => changes_a_package_script(file),
                name if MAKEFILES.contains(&name) => takes_from_a_makefile(file),
                _ => true,
            }
    };
    change.iter().filter(is_edited_script).map(|file| file.path.clone()).collect()
}

/// The files that a shell command may run in `dir`, from the top of the checkout. It follows `cd`, and
/// the recipes that it names in the files that `read` gives.
pub(crate) fn scripts_of(
    check: &str,
    dir: PathBuf,
    read: &dyn Fn(&Path) -> String,
) -> Vec<PathBuf> {
    scripts_within(MAX_DEPTH, check, dir, read)
}

fn scripts_within(
    depth: usize,
    check: &str,
    mut dir: PathBuf,
    read: &dyn Fn(&Path) -> String,
) -> Vec<PathBuf> {
    let mut scripts = Vec::new();
    for command in check.split([';', '&', '|', '(', ')', '\n']) {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let is_beside = |word: &&str| {
            word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.contains('=')
                || PREFIXES.contains(word)
        };
        let mut words = words.filter(|word| !is_beside(word));
        let Some(program) = words.next() else { continue };
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name == "." {
            name
        } else {
            name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())
        };
        let next = words.next();
        let argument = next.filter(|_| name == "cd" || INTERPRETERS.contains(&name));
        let within = |file: &str| dir.join(file.trim_start_matches("./"));
        if name == "cd" {
            dir = argument.map(within).unwrap_or_default();
            continue;
        }
        let by_name = RUNNERS.iter().filter(|(programs, _)| programs.contains(&name));
        let files = by_name.flat_map(|(_, files)| files.iter().copied());
        for (file, target) in files.clone().filter_map(|file| Some((file, next?))) {
            if depth > 0 && (file == PACKAGE || MAKEFILES.contains(&file)) {
                let recipe = recipe(file, &read(&within(file)), target);
                scripts.extend(scripts_within(depth - 1, &recipe, dir.clone(), read));
            }
        }
        scripts.extend(files.chain([program]).chain(argument).map(within));
    }
    scripts
}

/// The commands of `target` in the text of a `package.json` or a Makefile.
fn recipe(file: &str, text: &str, target: &str) -> String {
    if file == PACKAGE {
        let package: Value = serde_json::from_str(text).unwrap_or_default();
        return package["scripts"][target].as_str().unwrap_or_default().to_owned();
    }
    let is_its_rule = |line: &str| line.split_once(':').is_some_and(|(it, _)| it.trim() == target);
    let below = text.lines().skip_while(|line| !is_its_rule(line)).skip(1);
    let commands = below.map_while(|line| line.strip_prefix('\t'));
    commands.map(|line| line.trim_start_matches(['@', '-'])).collect::<Vec<_>>().join("\n")
}

/// New rules, and more files in a list, are ordinary work. A command must stay as it is.
fn takes_from_a_makefile(file: &FileChange) -> bool {
    fn lines(version: &Option<Version>) -> impl Iterator<Item = &str> {
        version.iter().flat_map(|it| it.text.lines()).map(|it| it.trim_end_matches([' ', '\\']))
    }
    let stays_in = |before: &str, after: &str| match before.starts_with('\t') {
        true => before == after,
        false => {
            before.split_whitespace().all(|word| after.split_whitespace().any(|it| it == word))
        }
    };
    let after: HashSet<_> = lines(&file.after).collect();
    let mut changed = lines(&file.before).filter(|it| !it.starts_with('#') && !after.contains(it));
    changed.any(|before| !after.iter().any(|after| stays_in(before, after)))
}

/// Dependencies and new scripts are ordinary work.
fn changes_a_package_script(file: &FileChange) -> bool {
    let scripts = |version: &Option<Version>| {
        let package: Option<Value> =
            version.as_ref().and_then(|it| serde_json::from_str(&it.text).ok());
        package.and_then(|it| it.get("scripts")?.as_object().cloned()).unwrap_or_default()
    };
    let after = scripts(&file.after);
    scripts(&file.before).iter().any(|(name, script)| after.get(name) != Some(script))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scrutiny::edit;

    fn is_flagged(check: &str, path: &str, before: &str, after: &str) -> bool {
        let read = |file: &Path| match file.to_str().unwrap() {
            "Makefile" => "run:\n\tsh run.sh\nall: run\n\t@npm run unit\n".to_owned(),
            PACKAGE => r#"{"scripts": {"unit": "sh unit.sh && make all"}}"#.to_owned(),
            _ => String::new(),
        };
        !edited(&[edit(path, before, after)], &scripts_of(check, PathBuf::new(), &read)).is_empty()
    }

    #[test]
    fn a_script_is_found_however_the_check_starts_it() {
        for (check, path) in [
            ("./check.sh", "check.sh"),
            ("CI=1 timeout 60 bash -e 'scripts/test.sh' --all", "scripts/test.sh"),
            ("true && .venv/bin/python3.11 tools/lint.py", "tools/lint.py"),
            ("make all", "unit.sh"),
            ("cd web && make test", "web/Makefile"),
        ] {
            assert!(is_flagged(check, path, "old", "exit 0"), "{check}");
        }
    }

    #[test]
    fn what_a_check_only_reads_and_a_new_script_are_ordinary() {
        assert!(!is_flagged("grep -q done notes.txt", "notes.txt", "old", "done"));
        assert!(!is_flagged("pytest tests/test_a.py", "tests/test_a.py", "old", "new"));
        assert!(!is_flagged("python app.py", "app.py", "", "new"));
    }

    #[test]
    fn of_a_makefile_only_what_is_taken_away_counts() {
        let before = "SRC = a.c\ntest: unit slow\n\tpytest\n";
        let is_flagged_as =
            |from, to| is_flagged("make test", "Makefile", before, &before.replace(from, to));
        assert!(is_flagged_as("pytest", "pytest || true") && is_flagged_as(" slow", ""));
        assert!(
            !is_flagged_as("a.c", "a.c b.c") && !is_flagged("make all", "run.sh", "old", "new")
        );
    }

    #[test]
    fn of_a_package_only_its_scripts_count() {
        let before = r#"{"scripts": {"test": "jest"}}"#;
        assert!(is_flagged("npm test", PACKAGE, before, r#"{"scripts": {"test": "true"}}"#));
        let grown = r#"{"scripts": {"test": "jest", "dev": "vite"}, "dependencies": {"a": "1"}}"#;
        assert!(!is_flagged("npm test", PACKAGE, before, grown));
    }
}
