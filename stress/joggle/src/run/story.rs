//! Turns the journal of a traced run into a trace that a person can follow.

use super::journal::{Journal, Mark, Row};
use super::place::Place;
use super::{Object, Op, ThreadId};
use crate::model::threads::Threads;
use joggle_engine::{Event, Step, StepKind, Stuck, Trace};
use std::collections::BTreeMap;

/// `running` are the threads that were not blocked at the end.
pub(super) fn tell(journal: &Journal, threads: &Threads, running: &[ThreadId]) -> Option<Trace> {
    journal.is_tracing().then(|| {
        let mut names = Names { threads, memory: BTreeMap::new() };
        let steps = steps(&journal.rows, &mut names);
        let stuck = journal.testimony.iter().map(|(thread, stack)| {
            let place = stack.place();
            let wait = journal.waits.get(&thread.index()).filter(|_| !running.contains(thread));
            let waits_for =
                wait.map_or("nothing, and is still running".into(), |op| names.awaited(op));
            let waits_for = with_caller(waits_for, &place);
            Stuck { thread: thread.index(), waits_for, location: place.text() }
        });
        let threads = (0..threads.all.len()).map(|index| threads.label(ThreadId::new(index)));
        Trace { threads: threads.collect(), steps, stuck: stuck.collect(), ..Trace::default() }
    })
}

fn steps(rows: &[Row], names: &mut Names<'_>) -> Vec<Step> {
    let (mut steps, mut number) = (Vec::new(), 0);
    let mut last_shown: Option<(&Row, Place)> = None;
    for (index, row) in rows.iter().enumerate() {
        let step = |text, at| Step { text, ..Step::new(row.thread.index(), &row.mark, at) };
        let gap = row.number - std::mem::replace(&mut number, row.number) - 1;
        if gap > 0 {
            let text = format!("({gap} steps are left out)");
            steps.push(Step { kind: StepKind::Primitive, ..step(text, None) });
        }
        let place = row.stack.place();
        if row.mark.kind() == StepKind::Primitive {
            // Of other people's atomics, only those on either side of a change of thread matter.
            let beside = [index.wrapping_sub(1), index + 1].map(|index| rows.get(index));
            let at_switch = beside.iter().any(|it| it.is_none_or(|it| it.thread != row.thread));
            let is_own = place.own.is_some() && place.dependency.is_none();
            // One call into std is one row, however many atomics it takes.
            let goes_on = last_shown.as_ref().is_some_and(|(last, at)| {
                last.thread == row.thread
                    && at.text() == place.text()
                    && caller(at).is_some_and(|it| Some(it) == caller(&place))
            });
            if goes_on || !(at_switch || is_own) {
                continue;
            }
        }
        let text = match &row.mark {
            Mark::Did(op) => with_caller(names.describe(op), &place),
            Mark::Blocked(op) => with_caller(format!("block: {}", names.describe(op)), &place),
            Mark::Fault(_) => with_caller(row.mark.to_string(), &place),
            Mark::TimedOut | Mark::Panicked => row.mark.to_string(),
        };
        steps.push(step(text, place.text()));
        last_shown = Some((row, place));
    }
    steps
}

/// Gives threads and objects names that do not depend on addresses.
struct Names<'a> {
    threads: &'a Threads,
    memory: BTreeMap<usize, usize>,
}

impl Names<'_> {
    fn memory(&mut self, address: usize) -> String {
        let next = self.memory.len() + 1;
        format!("#{}", self.memory.entry(address).or_insert(next))
    }

    fn describe(&mut self, op: &Op) -> String {
        match op.object {
            Object::None => op.name.to_owned(),
            Object::Thread(_) if op.name == "end" => op.name.to_owned(),
            Object::Thread(thread) => format!("{} {}", op.name, self.threads.label(thread)),
            Object::Kernel(kind, id) => format!("{} {} {}", op.name, kind.name(), id.number()),
            Object::Memory(address) => format!("{} {}", op.name, self.memory(address)),
        }
    }

    /// As in "waits for *this*".
    fn awaited(&mut self, op: &Op) -> String {
        match op.object {
            Object::Memory(address) => format!("a wake on {}", self.memory(address)),
            Object::Thread(other) => format!("{} to end", self.threads.label(other)),
            _ => format!("its {}", self.describe(op)),
        }
    }
}

/// The function of std that was called, unless that is the atomic operation itself.
fn caller(place: &Place) -> Option<&str> {
    place.calling.as_deref().filter(|function| !function.starts_with("Atomic"))
}

fn with_caller(text: String, place: &Place) -> String {
    caller(place).map_or(text.clone(), |function| format!("{text} in {function}"))
}
