//! Cells in aligned columns.

use super::line::{Line, Tone};

const GAP: usize = 2;
/// A column is not narrowed below this while another can give way.
const NARROWEST: usize = 12;

/// Rows of `N` cells. A column with nothing in it takes no room.
#[derive(Default)]
pub struct Table<const N: usize> {
    rows: Vec<[Line; N]>,
}

impl<const N: usize> Table<N> {
    /// A table that starts with a row of headings.
    pub fn headed(headings: [&str; N]) -> Self {
        Self { rows: vec![headings.map(|heading| Line::of(Tone::Faint, heading))] }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: [Line; N]) {
        self.rows.push(cells);
    }

    /// The lines, as wide as they need to be.
    pub fn lines(self) -> Vec<Line> {
        self.fit(None, &[])
    }

    /// The lines within `width`, if there is one. The columns in `yielding` give way, in order.
    pub fn fit(self, width: Option<usize>, yielding: &[usize]) -> Vec<Line> {
        let mut widths: [usize; N] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        let width = width.unwrap_or(usize::MAX);
        for &column in yielding {
            let total: usize = widths.iter().filter(|&&w| w > 0).map(|w| w + GAP).sum();
            let excess = total.saturating_sub(GAP).saturating_sub(width);
            widths[column] -= excess.min(widths[column].saturating_sub(NARROWEST));
        }
        self.rows.into_iter().map(|row| join(row, widths).clip(width)).collect()
    }
}

fn join<const N: usize>(cells: [Line; N], widths: [usize; N]) -> Line {
    let (mut line, mut owed) = (Line::default(), 0);
    for (cell, width) in cells.into_iter().zip(widths).filter(|(_, width)| *width > 0) {
        let cell = cell.clip(width);
        let used = cell.width();
        if used > 0 {
            line = line.plain(" ".repeat(std::mem::take(&mut owed))).append(cell);
        }
        owed += width.saturating_sub(used) + GAP;
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::fixtures::text;

    fn table(rows: &[[&str; 3]]) -> Table<3> {
        Table { rows: rows.iter().map(|row| row.map(|cell| Line::of(Tone::Plain, cell))).collect() }
    }

    #[test]
    fn columns_align_and_empty_ones_vanish() {
        let lines = table(&[["a", "", "x"], ["long", "", ""]]).lines();
        assert_eq!(text(&lines), "a     x\nlong\n");
    }

    #[test]
    fn the_yielding_column_gives_way_first() {
        let lines = table(&[["id", "a title that is much too long", "end"]]).fit(Some(24), &[1]);
        assert_eq!(text(&lines), "id  a title that i…  end\n");
    }
}
