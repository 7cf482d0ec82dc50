//! The functions that LLVM's `tsan` pass calls in place of atomic instructions.
//!
//! `joggle test` compiles this file by itself, without that pass, and links it into everything
//! that it builds. In a binary that does not use Joggle nobody sets the observer, and each function
//! is just the operation that it replaced. Every operation is sequentially consistent.

#![cfg_attr(not(test), no_std)]

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

/// Is told the address, the operation, and whether that has happened yet.
pub type Observer = extern "C" fn(address: usize, operation: u8, done: bool);

/// Null, or an [`Observer`].
#[unsafe(no_mangle)]
pub static JOGGLE_ATOMIC_OBSERVER: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

const LOAD: u8 = 0;
const STORE: u8 = 1;
const UPDATE: u8 = 2;
const COMPARE: u8 = 3;

#[inline(always)]
fn observed<T>(address: usize, operation: u8, run: impl FnOnce() -> T) -> T {
    let observer = JOGGLE_ATOMIC_OBSERVER.load(Relaxed);
    if observer.is_null() {
        return run();
    }
    // SAFETY: only an `Observer` is ever stored.
    let observer = unsafe { core::mem::transmute::<*mut (), Observer>(observer) };
    observer(address, operation, false);
    let result = run();
    observer(address, operation, true);
    result
}

macro_rules! hook {
    ($bits:literal, $atomic:ty, $name:literal, $kind:expr,
     |$cell:ident $(, $argument:ident: $int:ty)*| -> $result:ty $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_", $name))]
            extern "C" fn hook(address: *const $atomic $(, $argument: $int)*) -> $result {
                // SAFETY: the instruction that this call replaced used the address atomically.
                let $cell = unsafe { &*address };
                observed(address.addr(), $kind, || $body)
            }
        };
    };
}

macro_rules! hooks {
    ($bits:literal, $atomic:ty, $int:ty) => {
        hook!($bits, $atomic, "load", LOAD, |cell| -> $int { cell.load(SeqCst) });
        hook!($bits, $atomic, "store", STORE, |cell, new: $int| -> () { cell.store(new, SeqCst) });
        hook!($bits, $atomic, "compare_exchange_val", COMPARE, |cell, old: $int, new: $int| -> $int {
            let (Ok(seen) | Err(seen)) = cell.compare_exchange(old, new, SeqCst, SeqCst);
            seen
        });
        hooks!($bits, $atomic, $int, "exchange" swap, "fetch_add" fetch_add, "fetch_sub" fetch_sub,
            "fetch_and" fetch_and, "fetch_or" fetch_or, "fetch_xor" fetch_xor,
            "fetch_nand" fetch_nand);
    };
    ($bits:literal, $atomic:ty, $int:ty, $($name:literal $method:ident),+) => {$(
        hook!($bits, $atomic, $name, UPDATE, |cell, value: $int| -> $int {
            cell.$method(value, SeqCst)
        });
    )+};
}

hooks!(8, AtomicU8, u8);
hooks!(16, AtomicU16, u16);
hooks!(32, AtomicU32, u32);
hooks!(64, AtomicU64, u64);

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_thread_fence() {
    fence(SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_signal_fence() {}
