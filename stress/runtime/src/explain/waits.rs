//! Where each thread is at the end, who holds what it waits for, and whether that makes a cycle.

use super::names::Names;
use super::steps::caller;
use crate::global::Global;
use crate::machine::{FiberId, fiber};
use crate::model::origins;
use crate::run::journal::{self, Mark, Row};
use crate::run::threads::{self, State};
use crate::run::{Object, Op, ThreadId};
use crate::stack::Stack;
use joggle_engine::Stuck;
use std::collections::BTreeMap;

/// How many of a thread's last steps are searched for the lock that it could not take.
const LOOK_BACK: usize = 12;

/// The backtrace of a thread of a run that has ended. The thread itself must not have, unless it
/// ended the run.
pub(crate) fn stack_of(thread: ThreadId) -> Stack {
    static TAKEN: Global<Stack> = Global::unset();
    fiber::visit(threads::with(thread, |thread| thread.fiber), || TAKEN.set(Stack::here()));
    TAKEN.take().unwrap_or_default()
}

/// The thread that must act before a blocked one can go on.
struct Blocker {
    thread: ThreadId,
    /// Where it took the lock, if it holds one.
    took_at: Option<Stack>,
}

fn blocker(thread: ThreadId, object: Object, rows: &[Row], stack: &Stack) -> Option<Blocker> {
    let address = match object {
        Object::Thread(thread) => return Some(Blocker { thread, took_at: None }),
        Object::Memory(address) => address,
        _ => return None,
    };
    let takes_lock = |name: &str| name.contains("::lock_") || name.ends_with("_contended");
    stack.frames().find(|frame| takes_lock(&frame.function))?;
    // parking_lot and its like sleep on a word of the thread's own, and not on the lock's.
    let recent = rows.iter().rev().filter(|row| row.thread == thread).take(LOOK_BACK);
    let tried = recent.filter_map(|row| match row.mark {
        Mark::Did(Op { object: Object::Memory(address), .. }) => Some(address),
        _ => None,
    });
    let (thread, took_at) = std::iter::once(address).chain(tried).find_map(origins::holder)?;
    Some(Blocker { thread, took_at: Some(took_at) })
}

/// A row for each live thread, and a sentence for each cycle of them.
pub(super) fn tell(rows: &[Row], names: &mut Names) -> (Vec<Stuck>, Vec<String>) {
    let (mut stuck, mut blockers, now) = (Vec::new(), BTreeMap::new(), journal::steps());
    let is_live = |&thread: &ThreadId| {
        !threads::has_ended(thread) && threads::with(thread, |it| it.fiber != FiberId::MAIN)
    };
    for thread in threads::all().filter(is_live) {
        let stack = stack_of(thread);
        let place = stack.place();
        let called = caller(&place).map(|function| format!(" in {function}")).unwrap_or_default();
        let waits_for = match threads::state(thread) {
            State::Blocked(op) => {
                let what = match op.object {
                    Object::Memory(address) => format!("a wake on {}", names.memory(address, now)),
                    Object::Thread(other) => format!("{} to end", threads::label(other)),
                    _ => format!("its {}", names.describe(&op, now)),
                };
                let blocker = blocker(thread, op.object, rows, &stack);
                let held = blocker.as_ref().and_then(|Blocker { thread, took_at }| {
                    Some(format!(
                        " ({} took it{})",
                        threads::label(*thread),
                        took_at.as_ref()?.place()
                    ))
                });
                blockers.extend(blocker.map(|blocker| (thread, blocker.thread)));
                format!("{what}{called}{}", held.unwrap_or_default())
            }
            _ if thread == threads::current() => continue,
            _ => format!("nothing, and is still running{called}"),
        };
        stuck.push(Stuck { thread: thread.index(), waits_for, location: place.text() });
    }
    (stuck, cycles(&blockers))
}

fn cycles(blockers: &BTreeMap<ThreadId, ThreadId>) -> Vec<String> {
    let cycle_from = |&first: &ThreadId| {
        let chain = std::iter::successors(blockers.get(&first), |thread| blockers.get(thread));
        let chain: Vec<_> = chain.take(blockers.len()).copied().collect();
        let cycle = &chain[..=chain.iter().position(|&thread| thread == first)?];
        // Each cycle is told once, from its lowest thread.
        cycle.iter().all(|&thread| thread >= first).then(|| {
            let rest: Vec<_> = cycle.iter().map(|&thread| threads::label(thread)).collect();
            format!(
                "A cycle: {} waits for {}.",
                threads::label(first),
                rest.join(", which waits for ")
            )
        })
    };
    blockers.keys().filter_map(cycle_from).collect()
}
