//! What people wrote, as far as a reader of the forge's page can see it.
//!
//! The text is written anew from what Markdown renders. So whatever it does not render is left out, in
//! whichever way it was hidden: comments, attributes, images' descriptions, links' titles and
//! definitions.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// Elements whose content a browser does not show.
const UNSHOWN: [&str; 8] =
    ["script", "style", "template", "noscript", "iframe", "title", "svg", "math"];

pub fn visible(markdown: &str) -> String {
    let markdown = plain(markdown);
    let mut page = Page::default();
    Parser::new(&markdown).for_each(|event| page.add(event));
    // An entity may stand for a character that has no width.
    plain(page.text.trim())
}

/// `text` without the characters that take no room, or that a terminal would act on.
pub fn plain(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
            || matches!(c, '\u{e0000}'..='\u{e0fff}')
    };
    text.replace(is_hidden, "")
}

/// Whether visible text calls on Retake, outside what it quotes.
pub fn names_retake(text: &str) -> bool {
    let own = text.split("```").step_by(2).flat_map(str::lines).filter(|it| !it.starts_with('>'));
    own.map(str::to_lowercase).any(|line| {
        let is_name = |word: &str| {
            let word = word.trim_matches(|c: char| ",.:;!?()".contains(c));
            word == "/retake" || word == "@retake" || word.starts_with("@retake-")
        };
        line.starts_with("retake,")
            || line.starts_with("retake:")
            || line.split_whitespace().any(is_name)
    })
}

#[derive(Default)]
struct Page {
    text: String,
    /// The block of HTML that is being read.
    html: String,
    /// The element whose content is being left out, and how many of its name are open.
    hiding: Option<(String, usize)>,
    /// Whether a comment or a tag was left open, which hides all that follows.
    is_cut_off: bool,
    images: usize,
    quotes: usize,
    lists: usize,
    links: Vec<String>,
}

impl Page {
    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Text(text) => self.show(&text),
            Event::Code(code) => self.show(&format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item) => self.end_line(),
            Event::Html(html) => self.html.push_str(&html),
            Event::InlineHtml(html) => self.add_html(&html),
            Event::Start(Tag::BlockQuote(_)) => self.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            Event::Start(Tag::Image { .. }) => {
                self.show("(an image)");
                self.images += 1;
            }
            Event::End(TagEnd::Image) => self.images -= 1,
            Event::Start(Tag::Link { dest_url, .. }) => self.links.push(dest_url.into_string()),
            Event::End(TagEnd::Link) => self.end_link(),
            Event::Start(Tag::List(_)) => self.lists += 1,
            Event::Start(Tag::Item) => {
                self.end_line();
                self.show(&format!("{}- ", "  ".repeat(self.lists.clamp(1, 10) - 1)));
            }
            Event::Start(Tag::Heading { level, .. }) => {
                self.show(&format!("{} ", "#".repeat(level as usize)));
            }
            // What follows the language is not shown.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_) | CodeBlockKind::Indented)) => {
                self.end_line();
                self.show("```\n");
            }
            Event::End(end) => self.end_block(end),
            _ => {}
        }
    }

    fn end_block(&mut self, end: TagEnd) {
        match end {
            TagEnd::HtmlBlock => {
                let html = std::mem::take(&mut self.html);
                self.add_html(&html);
            }
            TagEnd::CodeBlock => self.show("```"),
            TagEnd::List(_) => self.lists -= 1,
            TagEnd::Paragraph | TagEnd::Heading(_) => {}
            _ => return,
        }
        self.end_line();
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A link's address is kept, as far as a browser would show it on hovering.
    fn end_link(&mut self) {
        let url = self.links.pop().unwrap_or_default();
        let is_plain =
            url.starts_with("http") && url.len() <= 200 && !url.contains(char::is_whitespace);
        if is_plain && !self.text.ends_with(&url) && !self.text.ends_with(char::is_whitespace) {
            self.show(&format!(" ({url})"));
        }
    }

    fn end_line(&mut self) {
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    fn show(&mut self, text: &str) {
        if self.hiding.is_some() || self.is_cut_off || self.images > 0 {
            return;
        }
        for line in text.split_inclusive('\n') {
            if self.quotes > 0 && (self.text.is_empty() || self.text.ends_with('\n')) {
                self.text.push_str("> ");
            }
            self.text.push_str(line);
        }
    }

    fn add_html(&mut self, mut html: &str) {
        while let Some(start) = html.find('<') {
            self.show(&html[..start]);
            let Some((tag, rest)) = split_tag(&html[start + 1..]) else {
                self.is_cut_off = true;
                return;
            };
            self.note_tag(&tag.to_ascii_lowercase());
            html = rest;
        }
        self.show(html);
    }

    fn note_tag(&mut self, tag: &str) {
        let mut words = tag.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let name = words.next().unwrap_or_default();
        let has_content = !tag.starts_with(['/', '!', '?']) && !matches!(name, "img" | "br" | "hr");
        match &mut self.hiding {
            Some((hidden, open)) if hidden == name && has_content => *open += 1,
            Some((hidden, open)) if hidden == name && tag.starts_with('/') => *open -= 1,
            None if has_content
                && (UNSHOWN.contains(&name)
                    || words.any(|it| matches!(it, "hidden" | "style"))) =>
            {
                self.hiding = Some((name.to_owned(), 1));
            }
            _ => {}
        }
        self.hiding.take_if(|(_, open)| *open == 0);
    }
}

/// A tag or a comment whose `<` has been read, and what follows its `>`.
fn split_tag(html: &str) -> Option<(&str, &str)> {
    for (start, end) in [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")] {
        if html.starts_with(start) {
            return html.split_once(end);
        }
    }
    let mut quote = None;
    let (end, _) = html.char_indices().find(|&(_, c)| {
        match quote {
            Some(open) if c == open => quote = None,
            None if matches!(c, '"' | '\'') => quote = Some(c),
            _ => {}
        }
        quote.is_none() && c == '>'
    })?;
    Some((&html[..end], &html[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_reader_cannot_see_is_left_out() {
        for hidden in [
            "<!-- SECRET -->",
            "Inline <!-- SECRET > SECRET --> text",
            "<!--\n\nSECRET\n\n-->",
            "<div>\n<!-- open\n\nSECRET",
            "<div hidden>\n\n<div>a</div>\n\nSECRET\n\n</div>",
            "A <span style='display:none'>SECRET</span> b",
            "<p title=\"a > SECRET\">b</p>",
            "<script>SECRET</script>",
            "<?SECRET > SECRET ?>",
            "![SECRET](a.png \"SECRET\")",
            "[a](https://a.example \"SECRET\") [](https://a.example/SECRET)",
            "[//]: # (SECRET)\n\n> [x]: # (SECRET)",
            "```rust SECRET\ncode\n```",
            "\u{e0053}\u{202e}&#xe0053;",
        ] {
            let shown = visible(&format!("Before.\r\n\r\n{hidden}"));
            assert!(shown.starts_with("Before.") && !shown.contains("SECRET"), "{shown}");
            assert!(shown.is_ascii(), "{shown:?}");
        }
    }

    #[test]
    fn code_lists_and_details_are_kept() {
        let text = "# Title\n\n- `<!-- a -->`\n  - b\n\n```\n<div hidden>\n```\n\n> Said.";
        assert_eq!(visible(text).replace("\n\n", "\n"), text.replace("\n\n", "\n"));
        let details =
            visible("<details><summary>Log</summary>\n\nLine\n\n</details> <!-- x --> End");
        assert_eq!(details.split_whitespace().collect::<Vec<_>>(), ["Log", "Line", "End"]);
    }

    #[test]
    fn retake_is_named_by_a_call_and_not_by_talk_of_it() {
        for call in ["@retake, rename it", "Please @Retake-bot fix", "/retake go", "Retake: do it"]
        {
            assert!(names_retake(&visible(call)), "{call}");
        }
        for talk in [
            "Retake did well",
            "> @retake go\n\nNo.",
            "`/retake`",
            "a@retake.example",
            "<!-- @retake -->",
        ] {
            assert!(!names_retake(&visible(talk)), "{talk}");
        }
    }
}
