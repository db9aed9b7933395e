//! What points each agent program at a scripted API, and keeps it from calling anything else.

use serde_json::json;

pub(super) struct Settings {
    /// The API's base URL, with no path.
    pub(super) url: String,
    /// Whether programs try a failed request again, as they do by default.
    pub(super) retries: bool,
}

impl Settings {
    pub(super) fn variables(&self) -> Vec<(&'static str, String)> {
        let (url, v1) = (self.url.as_str(), format!("{}/v1", self.url));
        let all = [
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("SCRIPTED_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_API_KEY", "dummy"),
            // With no model named, Gemini CLI first asks one which to use.
            ("GEMINI_MODEL", "gemini-2.5-pro"),
            // These two would start twice, to give themselves more memory.
            ("GEMINI_CLI_NO_RELAUNCH", "1"),
            ("QWEN_CODE_NO_RELAUNCH", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_PROVIDER_BASE_URL", &v1),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_MODEL", "small"),
        ];
        let no_retries = (!self.retries).then_some(("CLAUDE_CODE_MAX_RETRIES", "0"));
        all.into_iter().chain(no_retries).map(|(name, value)| (name, value.to_owned())).collect()
    }

    /// Each with its path in the home directory.
    pub(super) fn files(&self) -> [(&'static str, String); 5] {
        // In the environment, these would reach Codex and opencode too.
        let qwens_variables =
            format!("OPENAI_BASE_URL={}/v1\nOPENAI_API_KEY=dummy\nOPENAI_MODEL=small\n", self.url);
        [
            (".codex/config.toml", self.codex()),
            (".gemini/settings.json", self.gemini()),
            (".config/opencode/opencode.json", self.opencode()),
            (".qwen/settings.json", self.qwen()),
            (".qwen/.env", qwens_variables),
        ]
    }

    fn codex(&self) -> String {
        let url = &self.url;
        let retries =
            if self.retries { "" } else { "request_max_retries = 0\nstream_max_retries = 0" };
        format!(
            r#"model_provider = "scripted"

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
{retries}

[features]
apps = false
plugins = false
"#
        )
    }

    fn gemini(&self) -> String {
        let mut settings = json!({
            "general": {"enableAutoUpdate": false},
            "privacy": {"usageStatisticsEnabled": false},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        });
        if !self.retries {
            settings["general"]["maxAttempts"] = 1.into();
        }
        settings.to_string()
    }

    fn opencode(&self) -> String {
        // Without the limits, it reports no cost.
        let model = json!({
            "cost": {"input": 1, "output": 10, "cache_read": 0.1},
            "limit": {"context": 200_000, "output": 8_000},
        });
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{}/v1", self.url), "apiKey": "dummy"},
            "models": {"small": model, "large": model},
        });
        let settings = json!({
            "enabled_providers": ["scripted"],
            "model": "scripted/small",
            "provider": {"scripted": provider},
        });
        settings.to_string()
    }

    fn qwen(&self) -> String {
        let mut settings = json!({
            "general": {"enableAutoUpdate": false},
            "privacy": {"usageStatisticsEnabled": false},
            // Each of these makes requests of its own after a turn.
            "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
            "ui": {"enableFollowupSuggestions": false},
        });
        if !self.retries {
            settings["model"] = json!({"generationConfig": {"maxRetries": 0}});
        }
        settings.to_string()
    }
}
