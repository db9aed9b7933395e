//! A line of styled text that cannot command a terminal, whoever wrote its words.

use std::collections::VecDeque;
use std::fmt::{self, Display};

use console::{Style, measure_text_width, strip_ansi_codes, truncate_str};

/// What a piece of text means. Its colour follows from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Busy,
    Attention,
}

impl Tone {
    fn style(self) -> Style {
        let style = Style::new().force_styling(true);
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Bad => style.red(),
            Self::Busy => style.cyan(),
            Self::Attention => style.yellow(),
        }
    }
}

/// One line. Text is made harmless on its way in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    /// A line of one piece.
    pub fn of(tone: Tone, text: impl Display) -> Self {
        Self::default().with(tone, text)
    }

    /// A line of code or of a patch, where an escape sequence is content: it is shown, not dropped.
    pub fn verbatim(tone: Tone, text: &str) -> Self {
        Self(vec![(tone, text.chars().map(|c| if c == '\t' { c } else { visible(c) }).collect())])
    }

    /// This line with one more piece.
    pub fn with(mut self, tone: Tone, text: impl Display) -> Self {
        let text = text.to_string();
        let text = strip_ansi_codes(&text).replace('\t', "    ").replace(['\n', '\r'], " ");
        if !text.is_empty() {
            self.0.push((tone, text.chars().map(visible).collect()));
        }
        self
    }

    /// This line with plain text.
    pub fn plain(self, text: impl Display) -> Self {
        self.with(Tone::Plain, text)
    }

    /// This line with text that matters less.
    pub fn faint(self, text: impl Display) -> Self {
        self.with(Tone::Faint, text)
    }

    /// This line followed by another.
    pub fn append(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// How many columns it takes.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| measure_text_width(text)).sum()
    }

    /// This line in at most `width` columns, with a mark where it was cut.
    pub fn clip(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let Some(mut room) = width.checked_sub(1) else { return Self::default() };
        let mut clipped = Vec::new();
        for (tone, text) in self.0 {
            let Some(left) = room.checked_sub(measure_text_width(&text)) else {
                clipped.push((tone, format!("{}…", truncate_str(&text, room, ""))));
                break;
            };
            room = left;
            clipped.push((tone, text));
        }
        Self(clipped)
    }

    /// The text for a terminal or a pipe.
    pub fn paint(&self, colour: bool) -> String {
        if !colour {
            return self.to_string();
        }
        self.0.iter().map(|(tone, text)| tone.style().apply_to(text).to_string()).collect()
    }
}

/// Without colours.
impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// Text of several lines, each after `indent`.
pub fn block(indent: &str, tone: Tone, text: &str) -> VecDeque<Line> {
    text.trim_end().lines().map(|line| Line::of(Tone::Faint, indent).with(tone, line)).collect()
}

/// Whether a character can move the cursor, begin a command, or reorder the text around it.
pub fn is_dangerous(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn visible(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\0'..='\u{1f}' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('\u{fffd}'),
        _ if is_dangerous(c) => '\u{fffd}',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_survives() {
        let hostile = "a\x1b]0;title\x07b\x1b[2Jc\u{9b}1m\0\r\n\u{202e}\x1bPq\x1b";
        for line in [Line::of(Tone::Plain, hostile), Line::verbatim(Tone::Plain, hostile)] {
            assert!(!line.paint(true).contains(is_dangerous), "{line:?}");
        }
    }

    #[test]
    fn colours_are_dropped_from_output_but_shown_in_code() {
        assert_eq!(Line::of(Tone::Plain, "\x1b[31mred\x1b[0m").to_string(), "red");
        assert_eq!(Line::verbatim(Tone::Plain, "\t\x1b[31m").to_string(), "\t␛[31m");
    }

    #[test]
    fn a_clipped_line_fits_whatever_its_characters() {
        let line = Line::of(Tone::Good, "日本語").plain("ab").faint("日本語");
        for width in 0..16 {
            assert!(line.clone().clip(width).width() <= width, "{width}");
        }
        assert_eq!(line.clone().clip(9).to_string(), "日本語ab…");
        assert_eq!(line.clone().clip(14), line);
    }
}
