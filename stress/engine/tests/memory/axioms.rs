//! The C++20 axioms ([intro.races] and [atomics.order]), as relations over a whole execution.
//! They share no code and no method with the model.
//!
//! The order of the events is the witness for both the modification order and the order of `SeqCst`
//! operations. An execution that passes is therefore one that C++20 allows.

use crate::support::{is_acquire, is_release};
use std::ops::BitOr;
use std::sync::atomic::Ordering;

#[derive(Debug, Clone, Copy)]
pub struct Event {
    /// `None` for the initial value of a location, which comes before everything.
    pub thread: Option<usize>,
    /// `None` for a fence.
    pub location: Option<usize>,
    pub ordering: Ordering,
    /// The earlier event that it reads from.
    pub reads: Option<usize>,
    pub writes: Option<u128>,
}

/// Bit `b` of row `a` says whether event `a` is related to event `b`.
#[derive(Clone, PartialEq)]
struct Relation(Vec<u64>);

impl BitOr<&Relation> for Relation {
    type Output = Self;

    fn bitor(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(row, other)| *row |= other);
        self
    }
}

impl Relation {
    fn then(&self, next: &Self) -> Self {
        let reach = |&row: &u64| {
            let (mut left, mut reached) = (row, 0);
            while left != 0 {
                reached |= next.0[left.trailing_zeros() as usize];
                left &= left - 1;
            }
            reached
        };
        Self(self.0.iter().map(reach).collect())
    }

    fn transitive(self) -> Self {
        let longer = self.then(&self) | &self;
        if longer == self { self } else { longer.transitive() }
    }

    fn is_irreflexive(&self) -> bool {
        self.0.iter().enumerate().all(|(event, row)| row >> event & 1 == 0)
    }

    fn only_points_forward(&self) -> bool {
        self.0.iter().enumerate().all(|(event, row)| row & ((2 << event) - 1) == 0)
    }
}

pub fn is_consistent(events: &[Event]) -> bool {
    let all = 0..events.len();
    let pairs = |holds: &dyn Fn(usize, usize) -> bool| {
        let row = |a| all.clone().fold(0, |row, b| row | u64::from(holds(a, b)) << b);
        Relation(all.clone().map(row).collect())
    };
    let those = |holds: &dyn Fn(&Event) -> bool| {
        Relation(all.clone().map(|a| u64::from(holds(&events[a])) << a).collect())
    };
    let identity = those(&|_| true);
    let fences = those(&|event| event.location.is_none());
    let updates = those(&|event| event.reads.is_some() && event.writes.is_some());
    let seq_cst = those(&|event| event.ordering == Ordering::SeqCst);

    let sequenced = pairs(&|a, b| {
        a < b && (events[a].thread.is_none() || events[a].thread == events[b].thread)
    });
    let reads_from = pairs(&|a, b| events[b].reads == Some(a));
    let is_modified_before = |a: usize, b: usize| {
        let both_write = events[a].writes.is_some() && events[b].writes.is_some();
        a < b && both_write && events[a].location == events[b].location
    };
    let reads_before =
        pairs(&|a, b| a != b && events[a].reads.is_some_and(|from| is_modified_before(from, b)));
    let coherence_ordered = (pairs(&is_modified_before) | &reads_from | &reads_before).transitive();

    let release_sequence = reads_from.then(&updates).transitive() | &identity;
    let synchronises = those(&|event| is_release(event.ordering))
        .then(&(fences.then(&sequenced) | &identity))
        .then(&release_sequence)
        .then(&reads_from)
        .then(&(sequenced.then(&fences) | &identity))
        .then(&those(&|event| is_acquire(event.ordering)));
    let happens_before = (sequenced | &synchronises).transitive();

    let seq_cst_order = seq_cst
        .then(&(fences.then(&happens_before) | &identity))
        .then(&coherence_ordered)
        .then(&(happens_before.then(&fences) | &identity))
        .then(&seq_cst);

    // An update that skips a store is on a cycle of `coherence_ordered`.
    coherence_ordered.is_irreflexive()
        && happens_before.only_points_forward()
        && happens_before.then(&coherence_ordered).is_irreflexive()
        && seq_cst_order.only_points_forward()
}
