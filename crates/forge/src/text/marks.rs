//! The hidden first line by which Retake knows what it has written.

use sha2::{Digest, Sha256};

const START: &str = "<!-- retake:";
const END: &str = " -->";

/// `text` under a mark.
pub fn with(mark: &str, text: &str) -> String {
    format!("{START}{mark}{END}\n\n{}", text.trim())
}

/// The mark of a comment or a description, if it has one.
pub fn of(body: &str) -> Option<&str> {
    Some(body.trim_start().strip_prefix(START)?.split_once(END)?.0)
}

/// `text` under a mark by which [`is_untouched`] can tell an edit.
pub fn sealed(text: &str) -> String {
    with(&digest(text), text)
}

pub fn is_untouched(body: &str) -> bool {
    body.split_once(END).is_some_and(|(_, text)| of(body) == Some(&digest(text)))
}

/// Forges differ in how they store the ends of lines.
pub fn digest(text: &str) -> String {
    let hash = Sha256::digest(text.replace('\r', "").trim());
    hash.iter().take(10).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_shows_an_edit_but_not_other_line_ends() {
        let body = sealed("One\n\nTwo\n");
        assert!(is_untouched(&body) && is_untouched(&body.replace('\n', "\r\n")));
        assert!(!is_untouched(&body.replace("Two", "Three")) && !is_untouched("One"));
    }
}
