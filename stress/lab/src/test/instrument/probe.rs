//! Code with one of each thing that must be instrumented. The command compiles this file by itself,
//! and looks for the calls in the result.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

#[unsafe(no_mangle)]
fn probe(plain: &mut u8, small: &AtomicU16, middle: &AtomicU32, large: &AtomicU64) -> bool {
    *plain = 1;
    small.fetch_max(middle.load(Relaxed) as u16, Relaxed);
    // SAFETY: a fence touches no memory and no register.
    unsafe { std::arch::asm!("mfence") };
    large.compare_exchange_weak(0, 1, Relaxed, Relaxed).is_ok()
}
