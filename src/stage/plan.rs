//! The most memory that a service and its stage can hold, worked out before it starts (S8).

use super::budget::Budget;
use super::registry::OwnerRecord;
use super::slot_map::SlotMap;
use super::waiter::Waiter;
use crate::adapter::Builder;
use crate::host::Host;
use crate::lifecycle::Outcome;
use std::fmt;
use std::ops::Add;

/// A bound on what an entry holds beside its value: links, identity, tag, token and deadline.
const ENTRY_BYTES: usize = 192;
/// A bound on the heap bytes of one thread's handle, name and start-up state.
const THREAD_BYTES: usize = 1024;
/// A bound on a service's fixed parts: its locks, its channel and the stage's registry.
const SERVICE_BYTES: usize = 4096;
/// A table that doubles is at most twice too long, and holds its old self while it moves.
const GROWTH: usize = 3;

/// What the pool cannot limit, and the application has to state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allowances {
    /// The most calls that the stage has under way at once, admitted or waiting for a slot, and the
    /// most owners. A server's limit on connections is usually both.
    pub callers: usize,
    /// Bytes for native libraries and for whatever else operations allocate past their meter.
    pub native: usize,
}

/// Upper bounds in bytes, by kind. Plans add up, and sums stop at `usize::MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The entries, the threads' handles and the stage's records.
    pub registry: usize,
    /// An input in every slot. For a retirement service, a resource in every slot.
    pub retained_inputs: usize,
    /// An output in every slot.
    pub retained_outputs: usize,
    /// Scratch for every worker that can be running.
    pub scratch: usize,
    /// A stack for every worker: address space, of which only the touched pages are resident.
    pub stacks: usize,
    /// For each caller an input that waits for a slot and a buffer for its output, and the one output
    /// that has left its slot and is being copied.
    pub stage_copies: usize,
    /// The allowance for native libraries.
    pub native: usize,
}

impl<H: Host> Builder<H> {
    /// The plan for a service with these settings, from `I` to `O`. For a retirement service,
    /// `budget.input` is what one resource holds.
    pub fn memory_plan<I, O>(&self, budget: Budget, allowances: Allowances) -> MemoryPlan {
        let (workers, jobs) = (self.limits.max_workers(), self.limits.max_jobs());
        let Allowances { callers, native } = allowances;
        let entry = size_of::<I>().max(size_of::<Outcome<I, O>>()) + ENTRY_BYTES;
        let waiter = SlotMap::<Waiter>::SLOT_BYTES;
        let owner = SlotMap::<OwnerRecord>::SLOT_BYTES;
        // A caller that is refused holds a record for a moment too.
        let waiter_growth = if callers > jobs { GROWTH } else { 0 };
        MemoryPlan {
            registry: sum([
                SERVICE_BYTES,
                jobs.saturating_mul(entry + waiter),
                workers.saturating_mul(THREAD_BYTES),
                callers.saturating_mul(GROWTH * owner + waiter_growth * waiter),
            ]),
            retained_inputs: jobs.saturating_mul(budget.input),
            retained_outputs: jobs.saturating_mul(budget.output),
            scratch: workers.min(jobs).saturating_mul(budget.scratch),
            stacks: workers.saturating_mul(self.stack_size),
            stage_copies: sum([
                callers.saturating_mul(sum([budget.input, budget.output])),
                budget.output,
            ]),
            native,
        }
    }
}

fn sum(parts: impl IntoIterator<Item = usize>) -> usize {
    parts.into_iter().fold(0, usize::saturating_add)
}

impl MemoryPlan {
    /// Everything.
    pub fn total(&self) -> usize {
        sum(self.rows().map(|(_, bytes)| bytes))
    }

    /// Everything but the stacks, which is what an allocator sees.
    pub fn heap(&self) -> usize {
        Self { stacks: 0, ..*self }.total()
    }

    fn rows(&self) -> [(&'static str, usize); 7] {
        [
            ("registry", self.registry),
            ("retained inputs", self.retained_inputs),
            ("retained outputs", self.retained_outputs),
            ("worker scratch", self.scratch),
            ("worker stacks", self.stacks),
            ("stage-side copies", self.stage_copies),
            ("native allowance", self.native),
        ]
    }
}

impl Add for MemoryPlan {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            registry: sum([self.registry, other.registry]),
            retained_inputs: sum([self.retained_inputs, other.retained_inputs]),
            retained_outputs: sum([self.retained_outputs, other.retained_outputs]),
            scratch: sum([self.scratch, other.scratch]),
            stacks: sum([self.stacks, other.stacks]),
            stage_copies: sum([self.stage_copies, other.stage_copies]),
            native: sum([self.native, other.native]),
        }
    }
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, bytes) in self.rows() {
            writeln!(f, "{name:<18}{bytes:>12}")?;
        }
        write!(f, "{:<18}{:>12}", "total bytes", self.total())
    }
}
