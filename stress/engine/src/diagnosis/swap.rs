//! Swaps two operations of a known run: holds one thread back until another has had its turn on the
//! same object. If the run then passes, their order is what decides it.

use crate::ids::{ObjectId, TaskId};
use serde::{Deserialize, Serialize};

/// Which two operations to swap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The number of the step that is to wait.
    pub step: u64,
    /// The task that is to go first.
    pub other: u32,
}

/// What a host has to do before an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HoldAction {
    /// The calling task must wait.
    Wait,
    /// This task has waited long enough.
    Release(TaskId),
}

/// How far a run has got with its [`Hold`].
#[derive(Debug, Clone, Copy, Default)]
pub enum Swap {
    /// The step has not come yet.
    Pending(Hold),
    /// A task is waiting.
    Holding {
        /// The task that waits.
        held: TaskId,
        /// The task that it waits for.
        other: TaskId,
        /// What both touch.
        object: ObjectId,
    },
    /// The other task has gone first.
    Done,
    /// There is nothing to swap, or it has been given up.
    #[default]
    Off,
}

impl Swap {
    /// For the start of a run.
    pub fn new(hold: Option<Hold>) -> Self {
        hold.map_or(Self::Off, Self::Pending)
    }

    /// Whether [`before`](Self::before) may still ask for anything.
    #[inline(always)]
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Pending(_) | Self::Holding { .. })
    }

    /// Whether the two operations have been swapped.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Done)
    }

    /// `task` is about to make the step with this `number`, which acts on `touched`.
    pub fn before(&mut self, number: u64, task: TaskId, touched: ObjectId) -> Option<HoldAction> {
        match *self {
            Self::Pending(Hold { step, other }) if step == number => {
                *self = Self::Holding { held: task, other: TaskId(other), object: touched };
                Some(HoldAction::Wait)
            }
            Self::Holding { held, other, object } if other == task && object == touched => {
                *self = Self::Done;
                Some(HoldAction::Release(held))
            }
            _ => None,
        }
    }
}
