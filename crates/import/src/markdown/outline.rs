//! The headings and items of a Markdown file, by their lines. What is in a code block is neither.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub struct Outline<'a> {
    pub lines: Vec<&'a str>,
    pub headings: Vec<Heading<'a>>,
    /// Each before those that are nested in it.
    pub items: Vec<Item<'a>>,
}

pub struct Heading<'a> {
    pub line: usize,
    pub level: usize,
    pub text: &'a str,
}

pub struct Item<'a> {
    pub lines: Range<usize>,
    pub is_nested: bool,
    /// Whether its box is ticked, if it has one.
    pub is_ticked: Option<bool>,
    /// The rest of its first line.
    pub text: &'a str,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        let lines: Vec<_> = text.split('\n').collect();
        let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset: usize| ends.partition_point(|&end| end < offset);
        let lines_of = |bytes: Range<usize>| {
            let (part, start) = (&text[bytes.clone()], bytes.start);
            let first = start + part.len() - part.trim_start().len();
            line_of(first)..line_of(start + part.trim_end().len()) + 1
        };
        let (mut headings, mut items, mut depth) = (Vec::new(), Vec::new(), 0);
        let parser = Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
        for (event, bytes) in parser.into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                    let line = line_of(bytes.start);
                    let text = lines[line].trim().trim_matches('#').trim();
                    headings.push(Heading { line, level: level as usize, text });
                }
                Event::Start(Tag::Item) => {
                    let first = text[bytes.clone()].trim_start().lines().next().unwrap_or_default();
                    let after_bullet = first.split_once([' ', '\t']).map_or("", |(_, rest)| rest);
                    let (is_ticked, text) = checkbox(after_bullet);
                    items.push(Item {
                        lines: lines_of(bytes),
                        is_nested: depth > 0,
                        is_ticked,
                        text,
                    });
                    depth += 1;
                }
                Event::End(TagEnd::Item) => depth -= 1,
                // People also write boxes with no bullet.
                Event::Start(Tag::Paragraph) if depth == 0 => {
                    for line in lines_of(bytes) {
                        if let (is_ticked @ Some(_), text) = checkbox(lines[line]) {
                            let lines = line..line + 1;
                            items.push(Item { lines, is_nested: false, is_ticked, text });
                        }
                    }
                }
                _ => {}
            }
        }
        Self { lines, headings, items }
    }

    /// The items that start on these lines.
    pub fn items_in(&self, lines: &Range<usize>) -> &[Item<'a>] {
        let before = |line| self.items.partition_point(|item| item.lines.start < line);
        &self.items[before(lines.start)..before(lines.end)]
    }
}

/// Whether `text` starts with a box that is ticked, if with a box at all, and what follows. Kiro has
/// `[-]` and `[~]` for what is begun or queued, and a `*` after what is optional.
fn checkbox(text: &str) -> (Option<bool>, &str) {
    let text = text.trim();
    let Some((mark, rest)) = text.strip_prefix('[').and_then(|it| it.split_once(']')) else {
        return (None, text);
    };
    let is_ticked = match mark.trim() {
        _ if rest.starts_with(['(', '[']) => return (None, text),
        "" | "-" | "~" | "/" | "?" | "!" | ">" => false,
        "x" | "X" => true,
        _ => return (None, text),
    };
    (Some(is_ticked), rest.strip_prefix("* ").unwrap_or(rest).trim_start())
}
