//! Both sides of a data race, and the atomic operations that were too weak to order them.

use super::names::{Names, call_chain};
use super::waits::stack_of;
use crate::model::races;
use crate::run::journal::{self, Row};
use crate::run::{ThreadId, memory, threads};
use crate::stack::Stack;
use joggle_engine::memory::{Access, AccessKind, Race, WeakOperation};

fn side(access: Access, stack: &Stack) -> String {
    let verb = match access.kind {
        AccessKind::Read => "read it",
        AccessKind::Write => "wrote it",
        AccessKind::AtomicRead => "read it atomically",
        AccessKind::AtomicWrite => "wrote it atomically",
        AccessKind::Free => "freed it",
    };
    let called = stack.place().calling.map(|function| format!(" through {function}"));
    let thread = threads::label(ThreadId(access.task));
    format!("{thread} {verb}{}{}.", called.unwrap_or_default(), call_chain(stack))
}

pub(super) fn tell(race: &Race, rows: &[Row], names: &mut Names) -> Vec<String> {
    let link = memory::with(|memory| memory.weak_link(race)).flatten();
    let too_weak = |operation: Option<WeakOperation>, needed: &str| {
        let WeakOperation { task, step, ordering, .. } = operation?;
        let row = rows.iter().find(|row| row.number == step);
        let name = row.map_or("atomic operation", |row| row.mark.name());
        let at = row.map(|row| call_chain(&row.stack)).unwrap_or_default();
        let thread = threads::label(ThreadId(task));
        Some(format!(
            "Between them, the {name} by {thread} is {ordering:?} and needs {needed}{at}."
        ))
    };
    let sides = [
        format!("The memory is {}.", names.memory(race.address, journal::steps() + 1)),
        format!("First {}", side(race.earlier, &races::take_earlier_stack().unwrap_or_default())),
        format!("Then {}", side(race.current, &stack_of(threads::current()))),
    ];
    let links = link.map(|it| [too_weak(it.release, "Release"), too_weak(it.acquire, "Acquire")]);
    sides.into_iter().chain(links.into_iter().flatten().flatten()).collect()
}
