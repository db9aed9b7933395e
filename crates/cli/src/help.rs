//! Help at the prompt: the examples under `--help`, and completions for shells.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::exit::Exit;
use crate::output;

/// Command lines by command. A test parses every one.
const EXAMPLES: &[(&str, &[&str])] = &[
    ("init", &["retake init", "retake init --workdir packages/api", "retake init --print"]),
    (
        "run",
        &[
            "retake run -p 'Add a --json flag' --check 'cargo test' --budget 10",
            "retake run -p 'Port the tests to pytest' --split --approve-subtasks",
            "retake run -p 'Add a health endpoint' --workdir packages/api",
            "retake run plan.yaml",
            "retake run --issue https://github.com/acme/shop/issues/7 --pr",
            "retake run specs/001-search/tasks.md --budget 40",
        ],
    ),
    (
        "submit",
        &["retake submit plan.yaml --label team=search", "retake submit next.yaml --after last"],
    ),
    ("import", &["retake import .kiro/specs/search/tasks.md > plan.yaml"]),
    (
        "add",
        &[
            "retake add last --key docs -p 'Document the flag' --needs api",
            "retake add last --file TODO.md",
        ],
    ),
    ("amend", &["retake amend last --check 'cargo test'", "retake amend last api -p 'Use UTC'"]),
    (
        "checkout",
        &["retake checkout last --into ../try", "retake checkout last api --into ../mend"],
    ),
    ("handback", &["retake handback last api --from ../mend -m 'Handle an empty list'"]),
    ("update", &["retake update last", "retake update last --onto origin/main"]),
    ("pr", &["retake pr open last --draft --reviewer ann", "retake pr sync last"]),
    ("wait", &["retake wait last", "retake wait 6b89 --json"]),
    (
        "list",
        &[
            "retake list",
            "retake list --search 'json flag'",
            "retake list --label team=search --json",
        ],
    ),
    (
        "logs",
        &["retake logs last --follow", "retake logs last api/tests --attempt 2 --phase build"],
    ),
    ("stats", &["retake stats", "retake stats --since 30d --label team=search --json"]),
    ("diff", &["retake diff last", "retake diff last api/tests"]),
    ("answer", &["retake answer last api 'Keep the old name'"]),
    ("approve", &["retake approve last", "retake approve last api"]),
    (
        "reject",
        &[
            "retake reject last api --feedback 'Handle an empty list too'",
            "retake reject last --comment 'src/list.rs:12:This panics on an empty list'",
        ],
    ),
    ("tell", &["retake tell last api 'Leave the schema alone' --interrupt"]),
    ("retry", &["retake retry last --budget 30", "retake retry last api --agent codex"]),
    (
        "skip",
        &[
            "retake skip last api/docs --reason 'Not needed for this release'",
            "retake skip last lint --keep-dependents",
        ],
    ),
    (
        "export",
        &[
            "retake export last --branch json-flag --squash",
            "retake export last --branch json-flag --linear",
            "retake export last --branch api-only --task api",
            "retake export last --branch so-far --partial",
        ],
    ),
    (
        "check",
        &[
            "retake check",
            "retake check --setup 'npm ci' --check 'npm test'",
            "retake check plan.yaml",
        ],
    ),
    ("gc", &["retake gc --older-than 7d --dry-run"]),
    (
        "serve",
        &[
            "retake serve --slots 16",
            "retake serve --watch https://github.com/acme/shop",
            "retake serve --listen 127.0.0.1:7420 --token-file retake.token",
        ],
    ),
    (
        "completions",
        &[
            "retake completions bash > ~/.local/share/bash-completion/completions/retake",
            "retake completions fish > ~/.config/fish/completions/retake.fish",
        ],
    ),
];

/// The command line, with examples at the end of its help pages.
pub fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| {
        match EXAMPLES.iter().find(|(name, _)| *name == command.get_name()) {
            Some((_, lines)) => command.after_help(format!("Examples:\n  {}", lines.join("\n  "))),
            None => command,
        }
    })
}

/// Prints the script that completes `retake` in a shell.
pub fn completions(shell: Shell) -> Result<Exit> {
    // The generator would panic on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "retake", &mut script);
    output::bytes(&script).map(|()| Exit::Success)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_accepted_by_its_command() {
        for (name, lines) in EXAMPLES {
            for line in *lines {
                let call = line.split(" > ").next().unwrap();
                let words =
                    call.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
                        0 => part.split_whitespace().collect(),
                        _ => vec![part],
                    });
                let matches = command().try_get_matches_from(words);
                let matches = matches.unwrap_or_else(|error| panic!("{line}: {error}"));
                assert_eq!(matches.subcommand_name(), Some(*name));
            }
        }
    }
}
