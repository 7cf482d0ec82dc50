//! Traces, findings and summaries for a terminal. `{}` is plain text, and `{:#}` is in colour.

use super::table::Table;
use super::words::INEXACT;
pub use super::words::Plain;
use crate::exit::Exit;
use crate::finding::Finding;
use crate::summary::Summary;
use crate::trace::Trace;
use anstyle::{AnsiColor, Style};
use std::fmt::{self, Display, Formatter};
use std::path::Path;

/// The style of a heading.
pub const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const WAITING: Style = AnsiColor::Blue.on_default();
/// The style of a failure.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// The style of a pass.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

/// Text that has a style under `{:#}`.
pub struct Painted<T>(pub Style, pub T);

impl<T: Display> Display for Painted<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let style = if f.alternate() { self.0 } else { Style::new() };
        write!(f, "{style}{}{style:#}", self.1)
    }
}

/// Every step.
impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Table::whole(self).fmt(f)
    }
}

/// A long trace is abridged.
impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_heading(f)?;
        writeln!(f, "{}\n", Plain(&self.circumstances()))?;
        if !self.trace.steps.is_empty() || !self.trace.stuck.is_empty() {
            Table::abridged(&self.trace).fmt(f)?;
            writeln!(f)?;
        }
        if !self.exact {
            writeln!(f, "{INEXACT}")?;
        }
        if !self.commands.is_empty() {
            writeln!(f, "To reproduce it:")?;
        }
        self.commands.iter().try_for_each(|command| writeln!(f, "  {}", Plain(command)))?;
        self.write_timeline(f)
    }
}

impl Finding {
    pub(super) fn write_heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Painted(BAD, format_args!("FINDING {}", Plain(&self.name()))).fmt(f)?;
        writeln!(f, ": {}", Plain(&self.message))
    }

    pub(super) fn write_timeline(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.timeline.iter().try_for_each(|path| writeln!(f, "Timeline: {}", shown(path)))
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            finding.fmt(f)?;
            writeln!(f)?;
        }
        let page = self.page.iter().map(|path| ("report", shown(path)));
        let problems = self.lab_failures.iter().map(|why| ("problem", why.clone()));
        for (label, text) in self.figures().into_iter().chain(page).chain(problems) {
            writeln!(f, "{label:<10} {}", Plain(&text))?;
        }
        Painted(verdict_style(self.exit()), self.headline()).fmt(f)?;
        writeln!(f)
    }
}

pub(super) fn verdict_style(verdict: Exit) -> Style {
    match verdict {
        Exit::Passed => GOOD,
        Exit::Found => BAD,
        Exit::BadInput | Exit::LabFailed => UNSURE,
    }
}

fn shown(path: &Path) -> String {
    Plain(&path.to_string_lossy()).to_string()
}
