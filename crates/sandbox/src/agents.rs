//! What each agent program needs of its user, in order to work in a sandbox.

use std::ffi::OsStr;
use std::{fs, io};

use retake_core::plan::Host;

use crate::home::Home;
use crate::places::Places;
use crate::user;

/// One agent program. Paths are below the home directory.
struct Program {
    /// A word of the command that starts it.
    name: &'static str,
    /// The files of its login, which it renews as it goes.
    logins: &'static [&'static str],
    /// Its settings and instructions. Files are copied, and directories lent for reading.
    settings: &'static [&'static str],
    /// How the names of its variables start.
    variables: &'static [&'static str],
    /// Its model's API, and where it renews its login.
    hosts: &'static [&'static str],
    /// Hosts that it calls unasked and can do without, so that nobody need hear of their refusal.
    chatter: &'static [&'static str],
}

const PROGRAMS: &[Program] = &[
    Program {
        name: "claude",
        logins: &[".claude/.credentials.json"],
        settings: &[
            ".claude.json",
            ".claude/CLAUDE.md",
            ".claude/agents",
            ".claude/commands",
            ".claude/hooks",
            ".claude/output-styles",
            ".claude/plugins",
            ".claude/rules",
            ".claude/settings.json",
            ".claude/skills",
        ],
        variables: &["ANTHROPIC_", "CLAUDE_"],
        hosts: &["api.anthropic.com", "claude.ai", "console.anthropic.com", "platform.claude.com"],
        chatter: &[
            "*.datadoghq.com",
            "*.sentry.io",
            "downloads.claude.ai",
            "statsig.anthropic.com",
        ],
    },
    Program {
        name: "codex",
        logins: &[".codex/auth.json"],
        settings: &[".codex/AGENTS.md", ".codex/config.toml", ".codex/prompts", ".codex/rules"],
        variables: &["AZURE_OPENAI_", "CODEX_", "OPENAI_"],
        hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
        chatter: &["ab.chatgpt.com"],
    },
    Program {
        name: "gemini",
        logins: &[".gemini/oauth_creds.json"],
        settings: &[
            ".gemini/.env",
            ".gemini/GEMINI.md",
            ".gemini/commands",
            ".gemini/extensions",
            ".gemini/google_accounts.json",
            ".gemini/policies",
            ".gemini/settings.json",
            ".gemini/trustedFolders.json",
        ],
        variables: &[
            "GEMINI_",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_",
            "GOOGLE_GEMINI_",
            "GOOGLE_GENAI_",
            "GOOGLE_VERTEX_",
        ],
        hosts: &[
            "aiplatform.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "generativelanguage.googleapis.com",
            "oauth2.googleapis.com",
        ],
        chatter: &["play.googleapis.com"],
    },
    Program {
        name: "opencode",
        logins: &[".local/share/opencode/auth.json"],
        settings: &[
            ".config/opencode/AGENTS.md",
            ".config/opencode/opencode.json",
            ".config/opencode/opencode.jsonc",
        ],
        variables: &["ANTHROPIC_", "GEMINI_", "OPENAI_", "OPENCODE_", "OPENROUTER_"],
        hosts: &[
            "api.anthropic.com",
            "api.openai.com",
            "generativelanguage.googleapis.com",
            "opencode.ai",
            "openrouter.ai",
        ],
        chatter: &["models.dev"],
    },
    Program {
        name: "copilot",
        logins: &[],
        settings: &[".copilot/agents", ".copilot/config.json", ".copilot/settings.json"],
        variables: &["COPILOT_"],
        hosts: &["*.githubcopilot.com", "api.github.com"],
        chatter: &[],
    },
    Program {
        name: "qwen",
        logins: &[".qwen/oauth_creds.json"],
        settings: &[".qwen/.env", ".qwen/QWEN.md", ".qwen/extensions", ".qwen/settings.json"],
        variables: &["DASHSCOPE_", "OPENAI_", "QWEN_"],
        hosts: &[
            "*.dashscope.aliyuncs.com",
            "chat.qwen.ai",
            "dashscope-intl.aliyuncs.com",
            "dashscope-us.aliyuncs.com",
            "dashscope.aliyuncs.com",
        ],
        chatter: &["*.rum.aliyuncs.com"],
    },
];

/// How settings and variables name the address of a model's API, in lower case with no underscore.
const ADDRESS_WORDS: [&str; 3] = ["baseurl", "apibase", "endpoint"];
/// How settings name the variable that has a key, likewise.
const KEY_WORDS: [&str; 2] = ["envkey", "apikey"];

/// The agent programs that one command starts: none, for a command that is no agent.
#[derive(Default)]
pub(crate) struct Agent {
    programs: Vec<&'static Program>,
    /// The text of their files of settings.
    settings: String,
}

impl Agent {
    /// Those that `command` names.
    pub fn started_by(command: &str) -> Self {
        let words: Vec<_> = command.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let programs = PROGRAMS.iter().filter(|it| words.contains(&it.name)).collect();
        Self { programs, settings: String::new() }
    }

    /// Puts the user's settings in `home`.
    pub fn move_in(&mut self, home: &mut Home, places: &mut Places) -> io::Result<()> {
        for part in self.programs.iter().flat_map(|it| it.settings) {
            let Ok(text) = fs::read(user::path_of(part)) else {
                home.lend(part, places)?;
                continue;
            };
            home.write(part.as_ref(), &text)?;
            if !part.ends_with(".md") {
                self.settings.extend([&*String::from_utf8_lossy(&text), "\n"]);
            }
        }
        Ok(())
    }

    pub fn logins(&self) -> impl Iterator<Item = &'static str> {
        self.programs.iter().flat_map(|it| it.logins).copied()
    }

    /// Whether the variable is one of its own, or one in which its settings say that its key is.
    pub fn owns(&self, variable: &OsStr) -> bool {
        let variable = variable.to_string_lossy();
        let is_named_in = |line: &str| {
            line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|it| it == variable)
        };
        self.programs.iter().flat_map(|it| it.variables).any(|start| variable.starts_with(start))
            || self.settings.lines().any(|line| is_named_in(line) && says(line, &KEY_WORDS))
    }

    /// The hosts of its model: the usual ones, and any that its settings or `variables` name.
    pub fn hosts<'a>(&self, variables: impl Iterator<Item = (&'a OsStr, &'a OsStr)>) -> Vec<Host> {
        let assignments =
            variables.map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let lines = self.settings.lines().map(str::to_owned).chain(assignments);
        let named = lines.filter(|line| says(line, &ADDRESS_WORDS)).filter_map(|it| host_in(&it));
        parsed(self.programs.iter().flat_map(|it| it.hosts)).chain(named).collect()
    }

    pub fn chatter(&self) -> Vec<Host> {
        parsed(self.programs.iter().flat_map(|it| it.chatter)).collect()
    }
}

fn parsed<'a>(names: impl Iterator<Item = &'a &'static str>) -> impl Iterator<Item = Host> {
    names.filter_map(|name| name.parse().ok())
}

fn says(line: &str, words: &[&str]) -> bool {
    let plain = line.to_ascii_lowercase().replace('_', "");
    !plain.trim_start().starts_with('#') && words.iter().any(|word| plain.contains(word))
}

/// The host and port of the first URL in a line.
fn host_in(line: &str) -> Option<Host> {
    let start = line.find("https://").or_else(|| line.find("http://"))?;
    let url: http::Uri = line[start..].split(['"', '\'', ' ']).next()?.parse().ok()?;
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
    format!("{}:{port}", url.host()?).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_in_the_table_is_valid() {
        for name in PROGRAMS.iter().flat_map(|it| it.hosts.iter().chain(it.chatter)) {
            name.parse::<Host>().unwrap();
        }
    }

    #[test]
    fn an_agent_gets_the_key_and_the_host_that_its_settings_name_and_no_others() {
        let mut agent = Agent::started_by("npx @openai/codex-acp");
        agent.settings = "base_url = \"https://llm.example.com/v1\"\nenv_key = \"OUR_KEY\"\n\
                          # base_url = \"https://old.example.com\"\nbearer = \"GH_TOKEN\"\n"
            .into();
        let owned = ["OUR_KEY", "CODEX_API_KEY", "GH_TOKEN", "KEY", "ANTHROPIC_API_KEY"];
        assert_eq!(owned.map(|it| agent.owns(it.as_ref())), [true, true, false, false, false]);

        let variables = [("OPENAI_BASE_URL", "http://localhost:11434"), ("DOCS", "http://a.b")];
        let hosts = agent.hosts(variables.iter().map(|(a, b)| (a.as_ref(), b.as_ref())));
        let named: Vec<_> = hosts.iter().skip(3).map(Host::to_string).collect();
        assert_eq!(named, ["llm.example.com:443", "localhost:11434"]);
    }
}
