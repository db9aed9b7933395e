//! Fitting a description into a repository's template.

use pulldown_cmark::{Event, Parser, Tag};

/// One part of a description.
pub struct Section {
    pub title: &'static str,
    /// How the words begin that a template's heading for it may have.
    pub stems: &'static [&'static str],
    pub text: String,
}

/// Puts each section under the template's first heading for it, and the others at the end. All of the
/// template stays, and none of its boxes is ticked.
pub fn fill(template: &str, mut sections: Vec<Section>) -> String {
    sections.retain(|section| !section.text.is_empty());
    let template = template.trim_start_matches('\u{feff}').replace('\r', "");
    let (mut filled, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(&template).into_offset_iter() {
        if !matches!(event, Event::Start(Tag::Heading { .. })) {
            continue;
        }
        let heading = template[range.clone()].to_lowercase();
        let words = || heading.split(|c: char| !c.is_alphanumeric());
        let is_for_boxes = words().any(|word| matches!(word, "type" | "checklist"));
        let fits =
            |it: &Section| words().any(|word| it.stems.iter().any(|stem| word.starts_with(stem)));
        // The later sections have the narrower words: "What was tested?" is not for what changed.
        if let Some(index) = sections.iter().rposition(fits).filter(|_| !is_for_boxes) {
            let (before, text) =
                (template[copied..range.end].trim_end(), sections.remove(index).text);
            filled += &format!("{before}\n\n{text}\n\n");
            copied = range.end;
        }
    }
    filled += template[copied..].trim_end();
    for Section { title, text, .. } in sections {
        filled = format!("{}\n\n## {title}\n\n{text}", filled.trim_end());
    }
    filled.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_go_under_the_headings_that_ask_for_them() {
        let section = |title, stems, text: &str| Section { title, stems, text: text.into() };
        let sections = vec![
            section("What changed", &["chang"], "A flag."),
            section("Checks", &["test"], "All pass."),
            section("Cost", &[], "$1"),
            section("Warnings", &[], ""),
        ];
        let template = "\u{feff}## Type of change\r\n- [ ] Fix\r\n<!--\r\n# Tests\r\n-->\r\n\r\nHow was it tested?\r\n---\r\n## Changes";
        assert_eq!(
            fill(template, sections),
            "## Type of change\n- [ ] Fix\n<!--\n# Tests\n-->\n\nHow was it tested?\n---\n\nAll pass.\n\n\
             ## Changes\n\nA flag.\n\n## Cost\n\n$1"
        );
    }
}
