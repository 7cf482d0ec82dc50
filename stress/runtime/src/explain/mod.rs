//! Turns a traced run that has ended into what a person reads.
//!
//! | Module | Job |
//! |---|---|
//! | `names` | Names for objects and stacks, which do not depend on addresses |
//! | `steps` | The rows of the trace that are worth showing |
//! | `waits` | Where each thread is, and who holds what it waits for |
//! | `race` | Both sides of a data race |

mod names;
mod race;
mod steps;
mod waits;

pub(crate) use waits::stack_of;

use crate::model::output;
use crate::run::{End, Inspection, journal, threads};
use joggle_engine::Trace;
use names::{Names, call_chain};

/// How many of a run's last steps its trace is made from.
pub(crate) const WINDOW: u64 = 3_000;

/// The trace, and a sentence for each of the [`Inspection::steps`].
pub(crate) fn tell(end: &End, inspection: &Inspection) -> (Trace, Vec<String>) {
    let (rows, mut names) = (journal::take_rows(), Names::default());
    let steps = steps::select(&rows, inspection, &mut names);
    let has_live_threads = !matches!(end, End::Finished(_) | End::Race(_) | End::Leak { .. });
    let (stuck, mut notes) =
        if has_live_threads { waits::tell(&rows, &mut names) } else { Default::default() };
    if let End::Race(race) = end {
        notes.extend(race::tell(race, &rows, &mut names));
    }
    let mut names = Names::default();
    let describe = |number: &u64| {
        let row = rows.iter().find(|row| row.number == *number)?;
        let what = steps::text(row, &row.stack.place(), &mut names);
        Some(format!("{}: {what}{}", threads::label(row.thread), call_chain(&row.stack)))
    };
    let described = inspection.steps.iter().filter_map(describe).collect();
    let threads = threads::all().map(threads::label).collect();
    (Trace { threads, steps, stuck, notes, output: output::all() }, described)
}
