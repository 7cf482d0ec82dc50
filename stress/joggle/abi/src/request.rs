//! The calls that a test makes on the runtime.

use crate::Fault;
use crate::pool::{Order, Report};
use std::ffi::CStr;

/// The name of the runtime's `extern "C" fn(&Request) -> u64`. The symbol is absent from a process
/// that has not loaded the runtime, and outside a run every answer is 0.
pub const REQUEST_SYMBOL: &CStr = c"joggle_request";

/// Something that a scope can leak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Resource {
    /// Threads that it started and that have not ended.
    Threads,
    /// Descriptors that it opened and that are still open.
    Descriptors,
    /// Memory that it allocated and that has not been freed.
    Bytes,
}

/// A stretch of a test in which faults are injected differently. Scopes nest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Scope {
    /// No thread gets the plan's faults.
    WithoutFaults,
    /// Any thread's allocations may get the plan's faults.
    FallibleAllocations,
    /// The calling thread does Joggle's own work: no plan or script fails or counts its calls.
    Exempt,
}

/// One call on the runtime. The answer is 0 unless the variant says otherwise.
#[derive(Debug, Clone, Copy)]
#[repr(C, u8)]
pub enum Request {
    /// Answers 1 within a run.
    IsInRun,
    /// Fails the calls numbered `first..=last`, counted from 1. Answers the script's number.
    BeginScript {
        /// Which calls are counted, and how they fail.
        fault: Fault,
        /// The first to fail.
        first: u64,
        /// The last to fail.
        last: u64,
    },
    /// Ends the script with this number.
    EndScript(u64),
    /// Answers how many calls the script with this number has failed.
    ScriptFired(u64),
    /// Begins a scope.
    Enter(Scope),
    /// Ends a scope.
    Leave(Scope),
    /// Ends the run with no verdict unless this address, of a live `Box`, came from `malloc`.
    RequireMalloc(usize),
    /// Begins to note what is allocated, opened and started. Answers the check's number.
    BeginLeakCheck,
    /// Lets the other threads run until they block, and ends the run with a finding if the check
    /// with this number has left any of this resource. Threads should be asked about first.
    AssertNoLeak(u64, Resource),
    /// Ends the innermost leak check.
    EndLeakCheck,
    /// Reports on a pool's workload, and has the next order written to the place, if there is one.
    Pool(Report, *mut Order),
}
