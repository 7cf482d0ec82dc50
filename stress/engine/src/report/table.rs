//! A table of words and figures, for a terminal or a page.

use super::escape::Plain;
use std::fmt::{self, Display, Formatter};
use std::iter;
use std::ops::Range;

/// A table. One with no rows shows nothing, and a row may stop short of the last columns.
pub struct Table {
    /// The name of each column.
    pub headings: Vec<String>,
    /// The columns that are aligned to the right.
    pub figures: Range<usize>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table from its three parts.
    pub fn new<Row: Into<Vec<String>>>(
        headings: impl IntoIterator<Item = impl ToString>,
        figures: Range<usize>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let headings = headings.into_iter().map(|heading| heading.to_string()).collect();
        Self { headings, figures, rows: rows.into_iter().map(Into::into).collect() }
    }
}

/// It ends with an empty line.
impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = || iter::once(&self.headings).chain(&self.rows);
        let width =
            |at| rows().filter_map(|row| row.get(at)).map(|it: &String| it.chars().count()).max();
        let widths: Vec<_> = (0..self.headings.len()).filter_map(width).collect();
        for row in rows() {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                match self.figures.contains(&column) {
                    true => format!("{:>width$}  ", Plain(cell)),
                    false => format!("{:<width$}  ", Plain(cell)),
                }
            });
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        writeln!(f)
    }
}

#[cfg(feature = "pages")]
impl maud::Render for Table {
    fn render(&self) -> maud::Markup {
        let is_figure = |column| self.figures.contains(&column);
        maud::html! {
            @if !self.rows.is_empty() {
                table {
                    tr { @for (at, it) in self.headings.iter().enumerate() { th .count[is_figure(at)] { (it) } } }
                    @for row in &self.rows {
                        tr { @for (at, it) in row.iter().enumerate() { td .count[is_figure(at)] { (Plain(it)) } } }
                    }
                }
            }
        }
    }
}
