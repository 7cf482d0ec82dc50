//! Limits on each job's bytes, and the fallible allocations that keep to them (S8).

use super::footprint::Footprint;
use crate::failpoint::{Site, allocate};
use crate::host::Host;
use crate::lifecycle::{JobContext, ResourceError};
use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// The most heap bytes that one job may hold. Going over fails that job and no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// The input's [`Footprint`], checked at admission.
    pub input: usize,
    /// The output's [`Footprint`], checked as it is allocated and again when it is published.
    pub output: usize,
    /// What the operation may hold at once through its [`Meter`]. A queued job holds none of it.
    pub scratch: usize,
}

pub(super) struct InputLimit<I> {
    measure: fn(&I) -> usize,
    bytes: usize,
}

impl<I> InputLimit<I> {
    pub(super) const NONE: Self = Self { measure: |_| 0, bytes: usize::MAX };

    pub(super) fn of(budget: Budget) -> Self
    where
        I: Footprint,
    {
        Self { measure: I::heap_bytes, bytes: budget.input }
    }

    pub(super) fn check(&self, input: &I) -> Result<(), ResourceError> {
        self.check_bytes((self.measure)(input))
    }

    pub(super) fn check_bytes(&self, bytes: usize) -> Result<(), ResourceError> {
        (bytes <= self.bytes).then_some(()).ok_or(ResourceError::InputOverBudget)
    }
}

/// An empty buffer with a capacity of exactly `bytes`.
pub(super) fn allocate_bytes<H: Host>(site: Site, bytes: usize) -> Result<Vec<u8>, ResourceError> {
    if bytes == 0 {
        return Ok(Vec::new());
    }
    allocate::<H, u8>(site, bytes).or(Err(ResourceError::OutOfMemory))
}

/// Runs one job of a budgeted pool, on its worker.
pub(super) fn run_metered<I: Footprint, O: Footprint, H: Host>(
    budget: Budget,
    input: I,
    job: &JobContext<'_>,
    operation: impl FnOnce(I, &Meter<'_>) -> Result<O, ResourceError>,
) -> Result<O, ResourceError> {
    // The pool's owner can submit without passing the stage's check.
    InputLimit::of(budget).check(&input)?;
    let meter = Meter {
        job,
        scratch_left: Cell::new(budget.scratch),
        output_left: Cell::new(budget.output),
        allocate: allocate_bytes::<H>,
    };
    let output = operation(input, &meter)?;
    (output.heap_bytes() <= budget.output).then_some(output).ok_or(ResourceError::OutputOverBudget)
}

/// A running job's budget. It can do all that the job's [`JobContext`] can.
///
/// What an operation allocates in the ordinary way is not metered, and aborts if it fails.
pub struct Meter<'a> {
    job: &'a JobContext<'a>,
    scratch_left: Cell<usize>,
    output_left: Cell<usize>,
    allocate: fn(Site, usize) -> Result<Vec<u8>, ResourceError>,
}

impl Meter<'_> {
    /// Zeroed working memory, which goes back to the budget when it is dropped.
    pub fn scratch(&self, bytes: usize) -> Result<Scratch<'_>, ResourceError> {
        let charge = self.charge(bytes)?;
        let mut buffer = (self.allocate)(Site::AllocExecution, bytes)?;
        buffer.resize(bytes, 0);
        Ok(Scratch { buffer, _charge: charge })
    }

    /// Counts memory that something else allocates, such as a decoder, as scratch.
    pub fn charge(&self, bytes: usize) -> Result<Charge<'_>, ResourceError> {
        let left = self.scratch_left.get().checked_sub(bytes);
        self.scratch_left.set(left.ok_or(ResourceError::ScratchOverBudget)?);
        Ok(Charge { left: &self.scratch_left, bytes })
    }

    /// An empty buffer for the output, with a capacity of exactly `bytes`. A job's buffers add up.
    pub fn output(&self, bytes: usize) -> Result<Vec<u8>, ResourceError> {
        let left = self.output_left.get().checked_sub(bytes);
        let left = left.ok_or(ResourceError::OutputOverBudget)?;
        let buffer = (self.allocate)(Site::AllocPublication, bytes)?;
        self.output_left.set(left);
        Ok(buffer)
    }

    /// An [`output`](Self::output) buffer that holds a copy of `bytes`.
    pub fn copy_output(&self, bytes: &[u8]) -> Result<Vec<u8>, ResourceError> {
        let mut buffer = self.output(bytes.len())?;
        buffer.extend_from_slice(bytes);
        Ok(buffer)
    }
}

impl<'a> Deref for Meter<'a> {
    type Target = JobContext<'a>;

    fn deref(&self) -> &Self::Target {
        self.job
    }
}

impl fmt::Debug for Meter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Meter")
            .field("scratch_left", &self.scratch_left.get())
            .field("output_left", &self.output_left.get())
            .finish_non_exhaustive()
    }
}

/// Bytes of a job's scratch budget, which go back when this is dropped.
#[derive(Debug)]
#[must_use = "the bytes go back to the budget when this is dropped"]
pub struct Charge<'a> {
    left: &'a Cell<usize>,
    bytes: usize,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.left.set(self.left.get() + self.bytes);
    }
}

/// Working memory that cannot outlive its job.
#[derive(Debug)]
pub struct Scratch<'a> {
    buffer: Vec<u8>,
    _charge: Charge<'a>,
}

impl Deref for Scratch<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer
    }
}

impl DerefMut for Scratch<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer
    }
}
