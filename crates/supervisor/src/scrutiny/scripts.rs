//! Noticing edits to the scripts that checks run.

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
    (&["make", "gmake"], &["Makefile", "GNUmakefile", "makefile"]),
    (&["npm", "pnpm", "yarn", "bun"], &[PACKAGE]),
    (&["just"], &["justfile", "Justfile"]),
    (&["tox"], &["tox.ini"]),
    (&["nox"], &["noxfile.py"]),
    (&["rake"], &["Rakefile"]),
];
const PACKAGE: &str = "package.json";

/// The scripts of `checks` that the base has, and that the change edits or deletes.
pub(super) fn edited(change: &[FileChange], checks: &[String]) -> Vec<String> {
    let scripts: Vec<_> = checks.iter().flat_map(|check| scripts_of(check)).collect();
    let is_edited_script = |file: &&FileChange| {
        let path = Path::new(&file.path);
        let is_run = file.before.is_some() && scripts.iter().any(|script| path == script);
        is_run && (!path.ends_with(PACKAGE) || changes_a_package_script(file))
    };
    change.iter().filter(is_edited_script).map(|file| file.path.clone()).collect()
}

/// The files that a shell command may run, from the top of the checkout. It follows only `cd`.
fn scripts_of(check: &str) -> Vec<PathBuf> {
    let (mut scripts, mut dir) = (Vec::new(), PathBuf::new());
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
        let argument = words.next().filter(|_| name == "cd" || INTERPRETERS.contains(&name));
        let within = |file: &str| dir.join(file.trim_start_matches("./"));
        if name == "cd" {
            dir = argument.map(within).unwrap_or_default();
            continue;
        }
        let by_name = RUNNERS.iter().filter(|(programs, _)| programs.contains(&name));
        let files = by_name.flat_map(|(_, files)| files.iter().copied());
        scripts.extend(files.chain([program]).chain(argument).map(within));
    }
    scripts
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
        !edited(&[edit(path, before, after)], &[check.to_owned()]).is_empty()
    }

    #[test]
    fn a_script_is_found_however_the_check_starts_it() {
        for (check, path) in [
            ("./check.sh", "check.sh"),
            ("CI=1 timeout 60 bash -e 'scripts/test.sh' --all", "scripts/test.sh"),
            ("true && .venv/bin/python3.11 tools/lint.py", "tools/lint.py"),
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
    fn of_a_package_only_its_scripts_count() {
        let before = r#"{"scripts": {"test": "jest"}}"#;
        assert!(is_flagged("npm test", PACKAGE, before, r#"{"scripts": {"test": "true"}}"#));
        let grown = r#"{"scripts": {"test": "jest", "dev": "vite"}, "dependencies": {"a": "1"}}"#;
        assert!(!is_flagged("npm test", PACKAGE, before, grown));
    }
}
