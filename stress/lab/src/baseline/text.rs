//! A baseline run as text for a terminal.

use super::result::{Change, Outcome};
use joggle_baselines::gate::Figure;
use joggle_engine::report::Plain;
use joggle_engine::report::text::{BAD, GOOD, Painted};
use std::fmt::{self, Display, Formatter};
use std::iter;

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let headings = ["cycle".to_owned(), "status".to_owned()];
        let headings = headings.into_iter().chain(Figure::ALL.map(|figure| figure.to_string()));
        let rows = self.cycles.iter().map(|one| {
            let figures = (one.series.iter()).flat_map(|series| {
                Figure::ALL.map(|figure| series.figures.get(figure).to_string())
            });
            [one.name.to_owned(), one.status().to_owned()].into_iter().chain(figures).collect()
        });
        writeln!(f, "{}\n", table(iter::once(headings.collect()).chain(rows).collect()))?;

        let changes = self.changes();
        if !changes.is_empty() {
            let rows = iter::once(Change::HEADINGS).chain(changes.iter().map(Change::cells));
            writeln!(f, "{}\n", table(rows.map(|row| row.map(str::to_owned).into()).collect()))?;
        }
        for one in &self.cycles {
            let Some(failure) = &one.failure else { continue };
            let lines: Vec<_> = failure.lines().map(|line| Plain(line).to_string()).collect();
            writeln!(f, "{}: {}\n", one.name, lines.join("\n  | "))?;
        }
        Painted(if self.passed { GOOD } else { BAD }, self.headline()).fmt(f)?;
        writeln!(f, "\n{}", Plain(&self.note))?;
        self.page
            .iter()
            .try_for_each(|page| writeln!(f, "Plots: {}", Plain(&page.to_string_lossy())))
    }
}

/// Two columns of words, and then columns of numbers.
fn table(rows: Vec<Vec<String>>) -> String {
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(String::len).max();
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let width = width(column).unwrap_or(0);
            if column < 2 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
