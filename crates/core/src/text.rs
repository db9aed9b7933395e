//! Cutting text to a length, visibly, and keeping it from acting on a forge.

const CUT: &str = "…";

/// The start of `text`, in at most `max` bytes with the mark of the cut.
pub fn head(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    format!("{}{CUT}", &text[..text.floor_char_boundary(max.saturating_sub(CUT.len()))])
}

/// The end of `text`, in at most `max` bytes with the mark of the cut.
pub fn tail(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let start = text.len() - max.saturating_sub(CUT.len());
    format!("{CUT}{}", &text[text.ceil_char_boundary(start)..])
}

/// The first line that is not blank, in at most `max` bytes.
pub fn first_line(text: &str, max: usize) -> String {
    head(text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or(""), max)
}

/// Has no width, and ends a word for every forge.
pub const BREAK: char = '\u{200b}';

/// `text` as it looks, but on a forge it mentions nobody and closes no issue.
pub fn defused(text: &str) -> String {
    /// What the words begin with by which GitHub, GitLab and Gitea close and reopen issues.
    const VERBS: [&str; 5] = ["clos", "fix", "resolv", "implement", "reopen"];
    let lower = text.to_ascii_lowercase();
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        safe.push(character);
        if lower[..at].ends_with(|before: char| before.is_ascii_alphanumeric()) {
            continue;
        }
        let rest = &lower[at..];
        let mentions = rest.strip_prefix('@').is_some_and(|it| !it.starts_with([' ', BREAK]));
        if mentions || (VERBS.iter().any(|verb| rest.starts_with(verb)) && names_an_issue(rest)) {
            safe.push(BREAK);
        }
    }
    safe
}

/// Whether one of the first words could refer to an issue, as in `fixes issue #7`.
fn names_an_issue(text: &str) -> bool {
    let near = &text[..text.floor_char_boundary(400)];
    near.split_whitespace().take(3).any(|word| {
        let marks = ["#", "!", "gh-", "issues/", "pull/", "pulls/", "work_items/"];
        let mut after = marks.iter().flat_map(|mark| word.split(mark).skip(1));
        after.any(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_forge_would_act_on_is_defused() {
        for text in [
            "Thanks @ann",
            "(@org/team)",
            "Fixes #12",
            "CLOSES: a/b#3",
            "resolved issue https://forge.example/a/b/-/issues/4",
            "Implements GH-5",
        ] {
            let safe = defused(text);
            assert_eq!(safe.matches(BREAK).count(), 1, "{text}");
            assert_eq!((safe.replace(BREAK, ""), defused(&safe)), (text.into(), safe));
        }
        let harmless = "Fix the parser for ann@example.com, as in #12. Prefix #3. Fix UTF-8.";
        assert_eq!(defused(harmless), harmless);
    }

    #[test]
    fn a_cut_is_marked_and_never_splits_a_character() {
        assert_eq!(head("ééééé", 8), "éé…");
        assert_eq!(tail("ééééé", 8), "…éé");
        assert_eq!(head("short", 5), "short");
        assert_eq!(first_line("\n  one \ntwo", 80), "one");
    }
}
