//! Cutting text to a length, visibly.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_marked_and_never_splits_a_character() {
        assert_eq!(head("ééééé", 8), "éé…");
        assert_eq!(tail("ééééé", 8), "…éé");
        assert_eq!(head("short", 5), "short");
        assert_eq!(first_line("\n  one \ntwo", 80), "one");
    }
}
