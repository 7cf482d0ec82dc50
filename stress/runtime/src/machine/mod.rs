//! How the program's threads are run, and how its memory is put back between runs.
//!
//! Nothing here knows about schedules. Everything that the program can take the address of lies at
//! a fixed address, so code that hashes or compares pointers replays.

mod allocator;
pub(crate) mod fiber;
pub(crate) mod gate;
pub(crate) mod heap;
mod layout;
pub(crate) mod mappings;
pub(crate) mod objects;
mod os_threads;
pub(crate) mod snapshot;
mod stacks;
mod tls;
pub(crate) mod traps;

pub(crate) use allocator::{is_taken_over, own};
pub(crate) use layout::FiberId;

use crate::kernel;

/// Reserves the fixed addresses, and makes the calling thread the only one that the runtime serves.
///
/// # Safety
/// The process must have one thread, and this must be called once.
pub(crate) unsafe fn take_over() -> Result<(), String> {
    for range in [layout::RUNTIME_HEAP, layout::PROGRAM_HEAP] {
        kernel::map_at(range).map_err(|error| {
            format!("cannot reserve addresses for the heap: {}", kernel::describe(error))
        })?;
    }
    // SAFETY: the caller's promise, and the runtime's heap is now mapped.
    unsafe { allocator::begin() };
    Ok(())
}
