//! Agents' text, made harmless. All that Retake did not word itself goes through here.

use retake_core::text::{self, BREAK};

use super::incoming::plain;

/// `text` as a quotation. What it leaves open, such as a fence, ends with the quotation.
pub fn quoted(text: &str, max: usize) -> String {
    let lines: Vec<_> = inert(&text::head(text.trim(), max)).lines().map(quote).collect();
    lines.join("\n")
}

/// `text` as part of a line.
pub fn inline(text: &str, max: usize) -> String {
    inert(&text::head(&text.split_whitespace().collect::<Vec<_>>().join(" "), max))
}

/// A command or a path, as code, in which only a closing word or a mention could count.
pub fn code(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    format!("`{}`", text::defused(&text::head(&plain(&words.join(" ")).replace('`', "'"), 200)))
}

/// Bots look for commands at the start of any line, and GitLab outside quotations.
fn quote(line: &str) -> String {
    let guard = if line.trim_start().starts_with('/') { BREAK.to_string() } else { String::new() };
    format!("> {guard}{line}").trim_end().to_owned()
}

/// It mentions nobody, closes nothing, and has no HTML, image or entity. It looks the same.
fn inert(text: &str) -> String {
    // Emphasis, links and escapes would hide a closing word or its issue from `defused`.
    let mut safe = String::with_capacity(text.len());
    let text = plain(text);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        safe.push(character);
        let next = characters.peek().copied().unwrap_or(' ');
        let is_active = match character {
            '<' | '@' => !next.is_whitespace(),
            '&' => next.is_ascii_alphanumeric() || next == '#',
            '!' => next == '[' || next.is_ascii_digit(),
            '#' => next.is_ascii_digit() || "*_\\`~[".contains(next),
            _ => false,
        };
        if is_active {
            safe.push(BREAK);
        }
    }
    text::defused(&safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_text_looks_the_same_and_does_nothing() {
        let said = "/merge\n  /close\n@ann, _@bob_ &#64;cy. Fix**es** #7, closes https://f.example/a/b/issues/8\n\
                    <!-- retake:x --> ![a](https://f.example/leak) !9\n```";
        let safe = quoted(said, 1_000);
        for active in ["> /", ">   /", "@a", "@b", "&#6", "#7", "closes", "<!", "![", "!9"] {
            assert!(!safe.contains(active), "{active} is in {safe}");
        }
        let unquoted: Vec<_> = safe.lines().map(|it| it[2..].replace(BREAK, "")).collect();
        assert_eq!(unquoted.join("\n"), said);
        assert_eq!(inline("a\n\n/merge\r\n", 99), "a /merge");
    }
}
