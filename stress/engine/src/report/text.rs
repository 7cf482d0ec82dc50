//! Traces, findings and summaries for a terminal. `{}` is plain text, and `{:#}` is in colour.

use super::table::Table;
pub use super::words::Plain;
use super::words::{Count, INEXACT};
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
        self.write_output(f)?;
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
        writeln!(f, ": {}", Plain(&self.message))?;
        self.trace.notes.iter().try_for_each(|note| writeln!(f, "note: {}", Plain(note)))
    }

    /// Each line has a margin, so that none can pass for a part of the report or a CI command.
    pub(super) fn write_output(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.trace.output.is_empty() {
            return Ok(());
        }
        writeln!(f, "The run printed:")?;
        self.trace.output.lines().try_for_each(|line| writeln!(f, "  | {}", Plain(line)))?;
        writeln!(f)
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
        for (heading, tests) in self.unjudged_groups() {
            let count = Count(tests.len() as u64, "test");
            Painted(UNSURE, format_args!("NO VERDICT on {count}: {}", Plain(&heading))).fmt(f)?;
            writeln!(f)?;
            for test in tests {
                let message = test.message.as_deref().unwrap_or(test.verdict.label());
                writeln!(f, "  - {}: {}", Plain(&test.name), Plain(message))?;
            }
            writeln!(f)?;
        }
        let page = self.page.iter().map(|path| ("report", shown(path)));
        let problems = self.lab_failures.iter().map(|why| ("problem", why.clone()));
        for (label, text) in self.figures().into_iter().chain(page).chain(problems) {
            writeln!(f, "{label:<10} {}", Plain(&text))?;
        }
        for hint in &self.hints {
            writeln!(f)?;
            hint.lines().try_for_each(|line| writeln!(f, "{}", Plain(line)))?;
        }
        f.write_str(if self.hints.is_empty() { "" } else { "\n" })?;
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
