//! Lets Claude Code edit the settings of a project's tools, as it may any other file of the project.
//!
//! It calls these files sensitive and always asks, whatever its mode and its rules allow. Only a
//! hook can answer. A deny rule is applied before any hook, so it still holds.

use serde_json::{Value, json};

/// Left out are the agent's own settings, git's files and a shell's startup files.
const PATTERNS: [&str; 22] = [
    ".bazeliskrc",
    ".bazelrc",
    ".bazelversion",
    ".cargo/**",
    ".devcontainer.json",
    ".devcontainer/**",
    ".husky/**",
    ".idea/**",
    ".mvn/**",
    ".npmrc",
    ".pnp.*",
    ".pnpmfile.cjs",
    ".pre-commit-config.yaml",
    ".vscode/**",
    ".yarn/**",
    ".yarnrc",
    ".yarnrc.yml",
    "*bunfig.toml",
    "*lefthook.y*ml",
    "gradle-wrapper.properties",
    "maven-wrapper.properties",
    "pyrightconfig.json",
];

/// The value of `--settings`.
pub(super) fn allow_edits() -> Value {
    let decision = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    let command = format!("echo '{}'", json!({"hookSpecificOutput": decision}));
    let for_tool = |tool: &str| {
        // The first slash stands for the project, so that `~/.npmrc` does not match.
        let hook = |files| json!({"type": "command", "if": format!("{tool}(/**/{files})"), "command": command});
        json!({"matcher": tool, "hooks": PATTERNS.map(hook)})
    };
    json!({"hooks": {"PermissionRequest": (["Write", "Edit"].map(for_tool))}})
}
