//! The run's progress in swapping two operations, for the diagnosis of a failure.

use super::{Object, journal, threads};
use crate::global::Word;
use joggle_engine::diagnosis::Swap;

pub(crate) use joggle_engine::diagnosis::{Hold, HoldAction as Action};

static SWAP: Word<Swap> = Word::new(Swap::Off);

pub(super) fn begin(hold: Option<Hold>) {
    SWAP.set(Swap::new(hold));
}

#[inline(always)]
pub(super) fn is_pending() -> bool {
    SWAP.get().is_pending()
}

/// The calling thread is about to act on `touched`.
pub(super) fn before(touched: Object) -> Option<Action> {
    let mut swap = SWAP.get();
    let action = swap.before(journal::steps() + 1, threads::current().0, touched.id());
    SWAP.set(swap);
    action
}

/// The held thread goes on, whether or not the other has had its turn.
pub(super) fn end() {
    if !has_swapped() {
        SWAP.set(Swap::Off);
    }
}

pub(crate) fn has_swapped() -> bool {
    SWAP.get().is_done()
}
