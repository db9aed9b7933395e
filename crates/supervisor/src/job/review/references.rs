//! Finds the other files that an agent's settings or instructions name.
//!
//! It reads generously. A word that is no path names no file, and so does no harm.

use std::path::Path;

use serde_json::Value;

/// The keys whose values start a hook, an MCP server or a plugin, or name more instructions.
const LOADING_KEYS: [&str; 9] = [
    "apiKeyHelper",
    "args",
    "bash",
    "callCommand",
    "command",
    "discoveryCommand",
    "instructions",
    "model_instructions_file",
    "plugin",
];
/// The keys that give instruction files another name.
const NAMING_KEYS: [&str; 3] = ["contextFileName", "fileName", "project_doc_fallback_filenames"];

/// How a program reads a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Format {
    /// Text for the model, in which `@path` imports a file. Its front matter may set hooks.
    Instructions,
    /// JSON, TOML or YAML.
    Settings,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reference {
    /// The path of more instructions.
    Import(String),
    /// A word of a command, which may be the path of a script.
    Word(String),
    /// A name that instruction files have in any directory.
    FileName(String),
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "md" | "mdc" => Some(Self::Instructions),
            "json" | "jsonc" | "toml" | "yaml" | "yml" => Some(Self::Settings),
            _ => None,
        }
    }

    pub(super) fn references(self, text: &str) -> Vec<Reference> {
        let mut found = Vec::new();
        match (self, serde_json::from_str(text)) {
            (Self::Settings, Ok(json)) => in_json("", &json, &mut found),
            (Self::Settings, Err(_)) => in_lines(text, &mut found),
            (Self::Instructions, _) => {
                let front_matter = text.strip_prefix("---").and_then(|it| it.split("\n---").next());
                in_lines(front_matter.unwrap_or_default(), &mut found);
                imports(text, &mut found);
            }
        }
        found
    }
}

fn in_json(key: &str, value: &Value, found: &mut Vec<Reference>) {
    match value {
        Value::String(text) => in_setting(key, text, found),
        Value::Array(items) => items.iter().for_each(|item| in_json(key, item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| in_json(key, value, found)),
        _ => {}
    }
}

/// For the other formats. A line without a key goes on with the value of the one before.
fn in_lines(text: &str, found: &mut Vec<Reference>) {
    let mut key = "";
    for line in text.lines() {
        let (name, value) = line.split_once([':', '=']).unwrap_or_default();
        let name = name.trim_matches([' ', '\t', '-', '{', '"']);
        if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            key = name;
            in_setting(key, value, found);
        } else {
            in_setting(key, line, found);
        }
    }
}

fn in_setting(key: &str, value: &str, found: &mut Vec<Reference>) {
    if NAMING_KEYS.contains(&key) {
        found.extend(words(value).map(Reference::FileName));
    } else if LOADING_KEYS.contains(&key) {
        found.extend(words(value).map(Reference::Word));
    }
}

/// The words of a command. One that starts at a variable or a substitution, as
/// `"$CLAUDE_PROJECT_DIR"/lint.sh` does, is taken to start at the top of the repository.
fn words(command: &str) -> impl Iterator<Item = String> {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`;&|<>(){}[],=\\".contains(c));
    let quoted = command.split(['"', '\'']).filter(|part| part.contains(' '));
    words.chain(quoted).filter_map(|word| {
        let word = if word.starts_with('$') { word.split_once('/')?.1 } else { word };
        Some(word.trim_start_matches('/').to_owned()).filter(|word| !word.is_empty())
    })
}

fn imports(text: &str, found: &mut Vec<Reference>) {
    for (at, _) in text.match_indices('@') {
        if text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '`') {
            continue;
        }
        let rest = &text[at + 1..];
        let mut blanks = rest.match_indices(char::is_whitespace).map(|(at, _)| at);
        let end = blanks.find(|&at| !rest[..at].ends_with('\\')).unwrap_or(rest.len());
        let whole = rest[..end].replace("\\ ", " ");
        let path = whole.split(['#', ']']).next().unwrap_or_default();
        let path = path.trim_end_matches(|c: char| c.is_ascii_punctuation());
        if path != whole {
            found.push(Reference::Import(path.to_owned()));
        }
        found.push(Reference::Import(whole));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_among_punctuation_but_not_in_code_or_addresses() {
        let text = "See @a.md, **@b/c.md#top** and\n@my\\ notes.md. Not `@d.md` or me@e.md";
        let found = Format::Instructions.references(text);
        let has = |path: &str| found.contains(&Reference::Import(path.into()));
        assert!(has("a.md") && has("b/c.md") && has("my notes.md"), "{found:?}");
        assert!(!has("d.md") && !has("e.md"), "{found:?}");
    }

    #[test]
    fn a_script_is_found_in_each_format_but_a_permission_names_none() {
        let json =
            r#"{"allow": ["Edit(src/a.rs)"], "hooks": [{"command": "\"$DIR\"/bin/x.sh -q"}]}"#;
        for (format, text) in [
            (Format::Settings, json),
            (Format::Settings, r#"{"args": ["${DIR}/bin/x.sh"], "about": "src/a.rs"}"#),
            (Format::Settings, "args = [\n  \"bin/x.sh\",\n]\nabout = \"src/a.rs\""),
            (Format::Instructions, "---\nhooks:\n  - command: sh bin/x.sh\n---\nargs: src/a.rs"),
        ] {
            let found = format.references(text);
            assert!(found.contains(&Reference::Word("bin/x.sh".into())), "{text}: {found:?}");
            assert!(!found.contains(&Reference::Word("src/a.rs".into())), "{text}: {found:?}");
        }
    }
}
