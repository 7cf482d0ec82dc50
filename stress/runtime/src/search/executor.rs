//! Makes runs: in place, from a snapshot of the program's memory, or each in a fresh process.
//!
//! In place is ten times as quick, but sound only if the snapshot holds all that a run changes. So
//! each new failure and a sample of the passes are made again in a fresh process. If the two ever
//! differ, every later run gets a fresh process.

use super::fresh::Fresh;
use super::startup::Started;
use super::verdict::Outcome;
use crate::machine::snapshot::Snapshot;
use crate::run::{Brief, Test};
use joggle_engine::{Detail, Verdict, Violation};
use std::mem::discriminant;

/// The first pass to be made again in a fresh process. The gap then doubles, up to the second.
const SAMPLED_PASSES: (u64, u64) = (16, 4096);

pub(super) struct Executor {
    started: Started,
    fresh: Fresh,
    /// `None` once runs need a fresh process.
    snapshot: Option<Snapshot>,
    /// The failures that have been seen in a fresh process.
    confirmed: Vec<Violation>,
    passes: u64,
    next_sample: u64,
}

impl Executor {
    pub(super) fn new(started: Started) -> Result<Self, String> {
        let fresh = Fresh::new(|brief| started.run(brief).0)?;
        let snapshot = started.can_be_restored.then(Snapshot::take).flatten();
        let next_sample = SAMPLED_PASSES.0;
        Ok(Self { started, fresh, snapshot, confirmed: Vec::new(), passes: 0, next_sample })
    }

    pub(super) fn test(&self) -> &Test {
        &self.started.test
    }

    pub(super) fn run(&mut self, brief: &Brief) -> Outcome {
        let Some(snapshot) = &self.snapshot else {
            return self.fresh.run(brief, &self.started.test);
        };
        // SAFETY: the last run has ended, and this is the runtime's own code.
        unsafe { snapshot.restore() };
        let (outcome, is_fit) = self.started.run(brief);
        if !is_fit || self.needs_confirming(brief, &outcome.run.verdict) {
            let fresh = self.fresh.run(brief, &self.started.test);
            let is_same = fresh.run.digest == outcome.run.digest
                && discriminant(&fresh.run.verdict) == discriminant(&outcome.run.verdict);
            if !is_fit || !(is_same || fresh.run.verdict == Verdict::OutOfTime) {
                self.snapshot = None;
                return fresh;
            }
        }
        outcome
    }

    /// Without instrumentation, ticks break up spin loops at moments of their own, so two runs may
    /// differ for that reason alone.
    fn needs_confirming(&mut self, brief: &Brief, verdict: &Verdict) -> bool {
        match verdict {
            _ if brief.detail == Detail::Trace || !self.started.test.is_instrumented => false,
            Verdict::Broke(violation) => {
                let is_new = !self.confirmed.iter().any(|known| known.same_cause(violation));
                self.confirmed.extend(is_new.then(|| violation.clone()));
                is_new
            }
            Verdict::Passed => {
                self.passes += 1;
                let is_due = self.passes == self.next_sample;
                if is_due {
                    self.next_sample += self.passes.min(SAMPLED_PASSES.1);
                }
                is_due
            }
            _ => false,
        }
    }
}
