//! The files of a repository that agent programs load by themselves: settings, hooks, tools and
//! instructions.

/// A file or directory of one of these names is loaded, with all that is in it.
const NAMES: &[&str] = &[
    // Read by many programs.
    ".agents",
    ".lsp.json",
    ".mcp.json",
    "AGENT.md",
    "AGENTS.md",
    "AGENTS.override.md",
    // Claude Code.
    ".claude",
    "CLAUDE.local.md",
    "CLAUDE.md",
    // Codex.
    ".codex",
    // Gemini CLI and Qwen Code. From `.env` they take even their system prompt and their API's URL.
    ".env",
    ".gemini",
    ".geminiignore",
    ".qwen",
    ".qwenignore",
    "GEMINI.md",
    "QWEN.md",
    // opencode.
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    // Copilot.
    ".copilot",
    // Cursor.
    ".cursor",
    ".cursorignore",
    ".cursorrules",
    // Aider, Augment, Cline, Factory, Goose, Junie, Roo Code and Windsurf.
    ".aider.conf.yml",
    ".augment",
    ".clinerules",
    ".factory",
    ".goose",
    ".goosehints",
    ".junie",
    ".roo",
    ".windsurf",
    ".windsurfrules",
];

/// Directories that hold other things too, each with the names in it that are loaded.
const SHARED_DIRS: &[(&str, &[&str])] = &[
    (
        ".github",
        &[
            "agents",
            "copilot",
            "copilot-instructions.md",
            "extensions",
            "hooks",
            "instructions",
            "lsp.json",
            "mcp.json",
            "prompts",
            "skills",
        ],
    ),
    (".kiro", &["agents", "hooks", "settings", "steering"]),
    (".vscode", &["mcp.json"]),
];

/// Whether an agent program may load the file, link or submodule at `path` without being asked to.
///
/// `path` is as git gives it. It counts at any depth, since programs also load what they find in
/// the directories that they visit. So does a link in the place of a directory such as `.github`.
pub fn is_agent_setting(path: &str) -> bool {
    let names = || path.split('/');
    let children = names().skip(1).map(Some).chain([None]);
    names().zip(children).any(|(name, child)| {
        let shared = SHARED_DIRS.iter().find(|(dir, _)| *dir == name);
        NAMES.contains(&name)
            || shared.is_some_and(|(_, loaded)| child.is_none_or(|child| loaded.contains(&child)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_count_at_any_depth_and_so_do_links_in_their_place() {
        for path in [
            "CLAUDE.md",
            "src/api/AGENTS.md",
            ".claude",
            ".claude/hooks/stop.sh",
            "web/.gemini/settings.json",
            ".github",
            ".github/copilot-instructions.md",
            "web/.github/hooks/stop.json",
        ] {
            assert!(is_agent_setting(path), "{path}");
        }
    }

    #[test]
    fn files_that_only_resemble_settings_do_not_count() {
        for path in [
            "docs/agents.md",
            "CLAUDE.md.txt",
            "src/claude/settings.json",
            "src/hooks/stop.js",
            ".env.example",
            ".github/workflows/agents",
            ".kiro/specs/login/tasks.md",
            ".vscode/settings.json",
        ] {
            assert!(!is_agent_setting(path), "{path}");
        }
    }
}
