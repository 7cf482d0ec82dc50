//! What is known of a pool and its test before a workload is drawn.

use joggle_abi::Fault;
use joggle_abi::pool::{Call, Exception, Promise, Terms};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A pool's promises and methods, and the faults of its test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolProfile {
    promises: u32,
    exceptions: u32,
    /// A bit for each [`Fault`].
    faults: u32,
    /// A bit for each method that the adapter has been seen to lack.
    missing: u8,
    pub(crate) jobs_panic: bool,
    /// How long the pool may take to act when nothing else is going on.
    pub patience: Duration,
}

fn optional_method(call: Call) -> u8 {
    match call {
        Call::Wait(_) => 1,
        Call::Cancel(_) => 2,
        Call::WaitIdle => 4,
        Call::ShutDown => 8,
        _ => 0,
    }
}

impl PoolProfile {
    /// For a pool that is taken to have every method, in a test with these faults.
    pub fn new(terms: Terms, faults: &[Fault]) -> Self {
        let Terms { promises, exceptions, patience_nanos, jobs_panic } = terms;
        let faults = faults.iter().fold(0, |bits, &fault| bits | 1 << fault as u8);
        let patience = Duration::from_nanos(patience_nanos);
        Self { promises, exceptions, faults, missing: 0, jobs_panic, patience }
    }

    /// Whether the pool makes this promise.
    pub fn promises(&self, promise: Promise) -> bool {
        self.promises & 1 << promise as u8 != 0
    }

    pub(crate) fn excepts(&self, exception: Exception) -> bool {
        self.exceptions & 1 << exception as u8 != 0
    }

    /// Whether the test asks for this fault.
    pub fn injects(&self, fault: Fault) -> bool {
        self.faults & 1 << fault as u8 != 0
    }

    pub(crate) fn has_faults(&self) -> bool {
        self.faults != 0
    }

    pub(crate) fn supports(&self, call: Call) -> bool {
        self.missing & optional_method(call) == 0
    }

    pub(crate) fn note_missing(&mut self, call: Call) {
        self.missing |= optional_method(call);
    }
}
