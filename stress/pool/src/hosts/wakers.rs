//! Names the wakers in a trace, so that it shows which one the stage stored and which it woke.

use crate::note::{Note, Shown, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::host::StageEvent;
use std::cell::RefCell;
use std::collections::BTreeMap;

thread_local! {
    /// The numbers of the lab's live wakers, by address. A stage's wakers stay on its thread.
    static NUMBERS: RefCell<BTreeMap<usize, usize>> = const { RefCell::new(BTreeMap::new()) };
}

/// Gives a number to the waker whose data is at `address`, or with `None` forgets it.
pub(crate) fn number_waker(address: usize, number: Option<usize>) {
    let _masked = alloc::enter(Mode::Masked);
    NUMBERS.with_borrow_mut(|numbers| match number {
        Some(number) => numbers.insert(address, number),
        None => numbers.remove(&address),
    });
}

/// The step that shows `event` in a trace.
pub(super) fn stage_note(event: StageEvent<'_>) -> Note {
    let (note, waker) = match event {
        StageEvent::Registers => return note!(Primitive, "registers a waiter"),
        StageEvent::Unregisters => return note!(Primitive, "unregisters a waiter"),
        StageEvent::Stores(waker) => (note!(Primitive, "stores the waker"), waker),
        StageEvent::Wakes(waker) => (note!(Primitive, "wakes the waker"), waker),
    };
    let number = NUMBERS.with_borrow(|numbers| numbers.get(&waker.data().addr()).copied());
    note.with(number.map_or(Shown::Nothing, Shown::Waker))
}
