//! Holds tasks back in the middle of their calls, until no other can run.
//!
//! Most races are a gap inside one call: a check and then an act, or a change and then its signal.
//! The other strategies leave such a gap open for a step or two, or seldom. The idea of pausing a
//! task before it takes the same lock again is from Park and Sen, "Randomized Active Atomicity
//! Violation Detection in Concurrent Programs" (FSE 2008).
//!
//! Departures: any object counts and not only a lock, and other gaps are held open too. Each
//! operation draws a [`Rank`], with odds that depend on what it does and where it stands in its
//! call, and the highest runs. `docs/figures.md` says how the odds were chosen.

use super::{Point, Situation, priority};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::{Access, Tasks};
use Rank::{Any, First, Held, Last, Next};

/// The band of priorities that a task's next operation falls in, highest first.
#[derive(Clone, Copy)]
enum Rank {
    /// Before every other operation.
    First,
    /// In random order.
    Any,
    /// Held, and the first of the held to go on.
    Next,
    /// Held, and let go in random order.
    Held,
    /// Held, and the last to go on.
    Last,
}

/// Eight equally likely ranks to draw from.
type Odds = [Rank; 8];

/// The `usual` rank, except for `other` in so many `eighths` of the draws.
const fn mix(usual: Rank, other: Rank, eighths: usize) -> Odds {
    let (mut odds, mut at) = ([usual; 8], 0);
    while at < eighths {
        odds[at] = other;
        at += 1;
    }
    odds
}

const FIRST: Odds = [First; 8];
const ANY: Odds = [Any; 8];
const NEXT: Odds = [Next; 8];
const HELD: Odds = [Held; 8];
const LAST: Odds = [Last; 8];

/// Each run draws one column of [`odds`] from this list. In columns 0 and 1, calls interleave at
/// random and a critical section is never interrupted. In 2 and 3, a task runs until it blocks or is
/// held back, and a task about to sleep is held back. Columns 1 and 3 hold tasks back more often.
const STYLES: [usize; 16] = [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3];

#[rustfmt::skip]
const fn odds(situation: Situation, access: Access) -> [Odds; 4] {
    use {Access::*, Situation::*};
    match (situation, access) {
        (Spawned, _)     => [NEXT,                NEXT,                LAST,                LAST],
        (Yielding, _)    => [mix(Any, Next, 4),   ANY,                 mix(Any, Held, 4),   mix(Any, First, 3)],
        (Stopped, Wait)  => [ANY,                 FIRST,               FIRST,               LAST],
        (Stopped, _)     => [ANY,                 ANY,                 FIRST,               FIRST],
        (_, Wait)        => [FIRST,               FIRST,               LAST,                LAST],
        (_, Guarded)     => [FIRST,               FIRST,               FIRST,               FIRST],
        (Between, _)     => [ANY,                 ANY,                 FIRST,               FIRST],
        (Within, Lock)   => [mix(Any, Held, 3),   mix(Any, Held, 2),   mix(First, Last, 3), mix(First, Last, 6)],
        (Within, Look)   => [ANY,                 ANY,                 FIRST,               NEXT],
        (Within, Change) => [mix(Any, Held, 2),   mix(Next, Held, 1),  FIRST,               FIRST],
        (Within, Other)  => [ANY,                 HELD,                FIRST,               LAST],
        (Again, Lock)    => [mix(Held, Last, 1),  mix(Held, Last, 1),  mix(Held, Last, 2),  mix(Held, Last, 2)],
        (Again, Change)  => [mix(Held, Any, 3),   mix(Held, Any, 1),   HELD,                NEXT],
        (Again, _)       => [mix(Held, Any, 3),   NEXT,                HELD,                HELD],
    }
}

/// [`odds`] by style, situation and access, since a branch on each would be hard to predict.
static TABLE: [[[Odds; Access::ALL.len()]; Situation::ALL.len()]; 4] = {
    let mut table = [[[ANY; Access::ALL.len()]; Situation::ALL.len()]; 4];
    let mut cell = 0;
    while cell < 4 * Situation::ALL.len() * Access::ALL.len() {
        let (situation, access) = (cell / 4 / Access::ALL.len(), cell / 4 % Access::ALL.len());
        table[cell % 4][situation][access] =
            odds(Situation::ALL[situation], Access::ALL[access])[cell % 4];
        cell += 1;
    }
    table
};

pub(crate) struct Hold {
    odds: &'static [[Odds; Access::ALL.len()]; Situation::ALL.len()],
    decisions: u64,
}

impl Hold {
    pub(super) fn new(stream: &mut Stream) -> Self {
        Self { odds: &TABLE[*stream.pick(&STYLES)], decisions: 0 }
    }

    #[inline]
    pub(super) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        // One draw is enough: its low bits choose the rank, and its high ones the order within that.
        let (task, bits) = (&mut tasks[point.current], u64::from(stream.half_word()));
        let rank = self.odds[point.situation as usize][task.access as usize][bits as usize % 8];
        self.decisions += 1;
        let by_rank = [
            priority::FLOOR | 1 << 60 | self.decisions,
            priority::FLOOR | bits,
            3 << 60 | self.decisions,
            2 << 60 | bits,
            (1 << 60) - self.decisions,
        ];
        task.priority = by_rank[rank as usize];
        priority::highest(tasks)
    }
}
