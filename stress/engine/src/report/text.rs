//! Traces, findings and summaries for a terminal. `{}` is plain text, and `{:#}` is in colour.

use super::escape::{Plain, Quoted};
use super::steps::StepTable;
use super::style::{BAD, Headline, Painted, UNSURE};
use super::words::{Count, INEXACT};
use crate::finding::Finding;
use crate::summary::Summary;
use crate::trace::Trace;
use std::fmt::{self, Display, Formatter};
use std::path::Path;

/// Every step.
impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        StepTable::whole(self).fmt(f)
    }
}

/// A long trace is abridged.
impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, false)
    }
}

impl Finding {
    fn write(&self, f: &mut Formatter<'_>, is_folded: bool) -> fmt::Result {
        self.write_heading(f)?;
        writeln!(f, "{}\n", Plain(&self.circumstances()))?;
        if is_folded && !self.trace.steps.is_empty() {
            writeln!(f, "This may be the same bug as above. A replay shows its steps.")?;
        } else if !self.trace.steps.is_empty() || !self.trace.stuck.is_empty() {
            StepTable::abridged(&self.trace).fmt(f)?;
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

    pub(super) fn write_heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Painted(BAD, format_args!("FINDING {}", Plain(&self.name()))).fmt(f)?;
        writeln!(f, ": {}", Plain(&self.message))?;
        self.trace.notes.iter().try_for_each(|note| writeln!(f, "note: {}", Plain(note)))
    }

    pub(super) fn write_output(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.trace.output.as_str() {
            "" => Ok(()),
            output => writeln!(f, "The run printed:\n{}", Quoted(output)),
        }
    }

    pub(super) fn write_timeline(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.timeline.iter().try_for_each(|path| writeln!(f, "Timeline: {}", shown(path)))
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (finding, is_folded) in self.ranked_findings() {
            finding.write(f, is_folded)?;
            writeln!(f)?;
        }
        for (heading, tests) in self.unjudged_groups() {
            let count = Count(tests.len() as u64, "test");
            Painted(UNSURE, format_args!("NO VERDICT on {count}: {}", Plain(&heading))).fmt(f)?;
            writeln!(f)?;
            for test in tests {
                writeln!(f, "  - {}: {}", Plain(&test.name), Plain(test.why()))?;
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
        Headline(self.exit(), self.headline()).fmt(f)
    }
}

fn shown(path: &Path) -> String {
    Plain(&path.to_string_lossy()).to_string()
}
