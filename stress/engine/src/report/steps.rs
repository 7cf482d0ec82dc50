//! A trace as a table with a column per thread.
//!
//! A step's text starts in its thread's column and may cover the columns to its right, which keeps
//! the table narrow. Past [`MOST_COLUMNS`], each row names its thread.

use super::escape::Plain;
use super::style::{BAD, BOLD, DIM, Painted, WAITING};
use super::words::Count;
use crate::trace::{Step, StepKind, Trace};
use anstyle::Style;
use std::fmt::{self, Display, Formatter};

const MOST_COLUMNS: usize = 8;
/// A longer name is cut short.
const LONGEST_NAME: usize = 24;
/// Locations line up after the longest step, unless that is longer than this.
const WIDEST_BODY: usize = 96;

/// An abridged table keeps its first steps, its last, and the last faults in between.
const FIRST_STEPS: usize = 30;
const LAST_STEPS: usize = 120;
const FAULTS_BETWEEN: usize = 20;

pub(super) struct StepTable<'a> {
    trace: &'a Trace,
    /// Positions in the trace, rising.
    rows: Vec<usize>,
    lanes: Vec<usize>,
    /// By lane.
    names: Vec<String>,
}

impl<'a> StepTable<'a> {
    pub(super) fn whole(trace: &'a Trace) -> Self {
        let lanes = trace.lanes();
        let name = |&thread: &usize| format!("{:.LONGEST_NAME$}", Plain(trace.thread_name(thread)));
        let names = lanes.iter().map(name).collect();
        Self { trace, rows: (0..trace.steps.len()).collect(), lanes, names }
    }

    pub(super) fn abridged(trace: &'a Trace) -> Self {
        let mut table = Self::whole(trace);
        if trace.steps.len() > FIRST_STEPS + FAULTS_BETWEEN + LAST_STEPS {
            let gap = FIRST_STEPS..trace.steps.len() - LAST_STEPS;
            let faults = gap.clone().filter(|&row| trace.steps[row].kind == StepKind::Fault);
            table.rows.splice(gap, faults.rev().take(FAULTS_BETWEEN));
            table.rows.sort_unstable();
        }
        table
    }

    fn has_columns(&self) -> bool {
        self.lanes.len() <= MOST_COLUMNS
    }

    /// `text` in the width of each of the first `lanes` columns.
    fn across<'t>(&'t self, lanes: usize, text: impl Fn(&'t str) -> &'t str) -> String {
        let cell = |name: &'t String| format!("{:<1$}", text(name), width(name) + 2);
        self.names[..lanes].iter().map(cell).collect()
    }

    fn named(&self, name: &str) -> String {
        let widest = self.names.iter().map(|name| width(name)).fold("thread".len(), usize::max);
        format!("{name:<widest$}  ")
    }

    /// What stands to the left of a step, and the step.
    fn cells(&self, step: &Step) -> (String, String) {
        let lane = self.lanes.partition_point(|&thread| thread < step.thread);
        let left = match self.has_columns() {
            true => self.across(lane, |_| "|"),
            false => self.named(&self.names[lane]),
        };
        let mark = if step.kind == StepKind::Fault { "!! " } else { "" };
        (left, format!("{mark}{}", Plain(&step.text)))
    }

    fn write_rows(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let steps = &self.trace.steps;
        let digits = steps.len().to_string().len().max("step".len());
        let heading = match self.has_columns() {
            true => self.across(self.lanes.len(), |name| name),
            false => self.named("thread") + "what it does",
        };
        Painted(BOLD, format_args!("{:>digits$}  {}", "step", heading.trim_end())).fmt(f)?;
        writeln!(f)?;

        let cells: Vec<_> = self.rows.iter().map(|&row| self.cells(&steps[row])).collect();
        let widths = cells.iter().map(|(left, text)| width(left) + width(text));
        let body = widths.filter(|&width| width <= WIDEST_BODY).max().unwrap_or(0);
        let mut next = 0;
        for (&row, (left, text)) in self.rows.iter().zip(&cells) {
            if row > next {
                writeln!(
                    f,
                    "{:>digits$}  ({} left out)",
                    "...",
                    Count((row - next) as u64, "step")
                )?;
            }
            next = row + 1;
            Painted(DIM, format_args!("{next:>digits$}  {left}")).fmt(f)?;
            Painted(style(steps[row].kind), text).fmt(f)?;
            if let Some(location) = &steps[row].location {
                let gap = body.saturating_sub(width(left) + width(text));
                Painted(DIM, format_args!("{:gap$}  {}", "", Plain(location))).fmt(f)?;
            }
            writeln!(f)?;
        }
        if steps.iter().any(|step| step.kind == StepKind::Fault) {
            writeln!(f, "{:digits$}  (!! marks an injected fault)", "")?;
        }
        Ok(())
    }
}

impl Display for StepTable<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.rows.is_empty() {
            self.write_rows(f)?;
        }
        if !self.trace.stuck.is_empty() {
            writeln!(f, "{}At the end:", if self.rows.is_empty() { "" } else { "\n" })?;
        }
        self.trace.waits().iter().try_for_each(|wait| writeln!(f, "  - {}", Plain(wait)))
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

fn style(kind: StepKind) -> Style {
    match kind {
        StepKind::Action => Style::new(),
        StepKind::Primitive => DIM,
        StepKind::Wait => WAITING,
        StepKind::Fault => BAD,
    }
}
