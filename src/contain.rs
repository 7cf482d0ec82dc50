//! Keeps a panic in the user's code from unwinding through the pool (A3).

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How many payloads in a row may panic in their destructors before the next one is leaked.
const PAYLOAD_CHAIN: usize = 64;

/// Runs `call`, and gives `None` if it panicked.
#[inline(always)]
pub(crate) fn contain<T>(call: impl FnOnce() -> T) -> Option<T> {
    let mut payload = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(value) => return Some(value),
        Err(payload) => payload,
    };
    for _ in 0..PAYLOAD_CHAIN {
        payload = catch_unwind(AssertUnwindSafe(|| drop(payload))).err()?;
    }
    mem::forget(payload);
    None
}

/// Destroys a value that nobody is waiting for, even if its destructor panics.
pub(crate) fn discard<T>(value: T) {
    contain(|| drop(value));
}
