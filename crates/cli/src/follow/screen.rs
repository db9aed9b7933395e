//! The bottom of the terminal, redrawn in place.

use std::fmt::Write;

use anyhow::Result;

use crate::output;
use crate::view::line::Line;

const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
/// Between these, a terminal that knows them shows nothing half drawn.
const HOLD: &str = "\x1b[?2026h";
const RELEASE: &str = "\x1b[?2026l";
const CLEAR_LINE: &str = "\x1b[2K";
const CLEAR_BELOW: &str = "\x1b[J";

/// What is on the screen. The cursor rests on the row below it. Dropping it erases it.
#[derive(Debug, Default)]
pub struct Screen {
    /// Each row's text and width.
    drawn: Vec<(String, usize)>,
    columns: usize,
}

/// The rows that a frame may have, and the columns.
pub fn room() -> (usize, usize) {
    let (rows, columns) = console::Term::stdout().size();
    (usize::from(rows).saturating_sub(1), columns.into())
}

impl Screen {
    /// Replaces the last frame with this one.
    pub fn draw(&mut self, lines: Vec<Line>) -> Result<()> {
        output::bytes(self.update(lines, room(), console::colors_enabled()).as_bytes())
    }

    /// Erases the last frame, and leaves the cursor where it began.
    pub fn erase(&mut self) -> Result<()> {
        self.draw(Vec::new())
    }

    /// What to send. Rows that are the same are left alone.
    fn update(
        &mut self,
        lines: Vec<Line>,
        (rows, columns): (usize, usize),
        colour: bool,
    ) -> String {
        let lines = lines.into_iter().take(rows).map(|line| line.clip(columns));
        let frame: Vec<_> = lines.map(|line| (line.paint(colour), line.width())).collect();
        let is_resized = std::mem::replace(&mut self.columns, columns) != columns;
        if frame == self.drawn && (frame.is_empty() || !is_resized) {
            return String::new();
        }
        // A terminal that has become narrower has folded the long rows.
        let folded = |(_, width): &(String, usize)| width.div_ceil(columns.max(1)).max(1);
        let height: usize = self.drawn.iter().map(folded).sum();
        let mut out = format!("{HOLD}{WRAP_OFF}\r");
        if height > 0 {
            let _ = write!(out, "\x1b[{height}A");
        }
        if is_resized || height > rows {
            self.drawn.clear();
        }
        for (index, row) in frame.iter().enumerate() {
            if self.drawn.get(index) != Some(row) {
                out.extend([CLEAR_LINE, &row.0]);
            }
            out.push_str("\r\n");
        }
        self.drawn = frame;
        out + CLEAR_BELOW + WRAP_ON + RELEASE
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // A terminal that has gone needs no tidying.
        let _ = self.erase();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::line::Tone;

    fn update(screen: &mut Screen, rows: &[&str], room: (usize, usize)) -> String {
        screen.update(rows.iter().map(|row| Line::of(Tone::Plain, row)).collect(), room, false)
    }

    #[test]
    fn only_rows_that_changed_are_sent() {
        let mut screen = Screen::default();
        update(&mut screen, &["same", "old"], (9, 80));
        let sent = update(&mut screen, &["same", "new"], (9, 80));
        assert!(sent.contains("\x1b[2A") && sent.contains("new") && !sent.contains("same"));
        assert_eq!(update(&mut screen, &["same", "new"], (9, 80)), "");
        update(&mut screen, &[], (9, 80));
    }

    #[test]
    fn a_frame_never_outgrows_the_window() {
        let mut screen = Screen::default();
        let sent = update(&mut screen, &["0123456789", "b", "c"], (2, 5));
        assert_eq!(sent.matches('\n').count(), 2);
        assert!(sent.contains("0123…\r\n"));
        update(&mut screen, &[], (2, 5));
    }
}
