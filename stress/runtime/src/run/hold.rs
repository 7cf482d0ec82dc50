//! Swaps two operations of a known run: holds one thread back until another has had its turn on the
//! same object. If the run then passes, their order is what decides it.

use super::{Object, ThreadId, journal, threads};
use crate::global::Word;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The number of the step that is to wait.
    pub(crate) step: u64,
    /// The thread that is to go first.
    pub(crate) other: u32,
}

#[derive(Clone, Copy)]
enum State {
    Pending(Hold),
    Holding { held: ThreadId, other: u32, object: Object },
    Swapped,
    Over,
}

pub(super) enum Action {
    /// The calling thread must wait, for as long as others can run.
    Wait,
    /// This thread has waited long enough.
    Release(ThreadId),
}

static STATE: Word<State> = Word::new(State::Over);

pub(super) fn begin(hold: Option<Hold>) {
    STATE.set(hold.map_or(State::Over, State::Pending));
}

#[inline(always)]
pub(super) fn is_pending() -> bool {
    matches!(STATE.get(), State::Pending(_) | State::Holding { .. })
}

/// The calling thread is about to act on `touched`.
pub(super) fn before(touched: Object) -> Option<Action> {
    let me = threads::current();
    let (state, action) = match STATE.get() {
        State::Pending(Hold { step, other }) if step == journal::steps() + 1 => {
            (State::Holding { held: me, other, object: touched }, Action::Wait)
        }
        State::Holding { held, other, object } if other == me.0.0 && object == touched => {
            (State::Swapped, Action::Release(held))
        }
        _ => return None,
    };
    STATE.set(state);
    Some(action)
}

/// The held thread goes on, whether or not the other has had its turn.
pub(super) fn end() {
    if !has_swapped() {
        STATE.set(State::Over);
    }
}

pub(crate) fn has_swapped() -> bool {
    matches!(STATE.get(), State::Swapped)
}
