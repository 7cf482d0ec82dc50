//! Makes each atomic operation a scheduling point, in a build by `joggle test`.
//!
//! The compiler's calls land in an object file that `joggle test` links into every binary, which
//! tells the observer here.

use crate::marked::Test;
use crate::run::{Baton, Object, Op};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// Whether this is a build by `joggle test`.
pub(crate) const INSTRUMENTED: bool = cfg!(joggle);

type Observer = extern "C" fn(address: usize, operation: u8, done: bool);

#[cfg(joggle)]
fn set(observer: Observer) {
    unsafe extern "C" {
        safe static JOGGLE_ATOMIC_OBSERVER: std::sync::atomic::AtomicPtr<()>;
    }
    JOGGLE_ATOMIC_OBSERVER.store(observer as *mut (), Relaxed);
}

#[cfg(not(joggle))]
fn set(_: Observer) {}

/// The compiler promises nothing about the pass, so this first checks that it did its work.
pub(super) fn install(test: &Test) -> Result<(), String> {
    static HEARD: AtomicBool = AtomicBool::new(false);
    extern "C" fn hear(_: usize, _: u8, _: bool) {
        HEARD.store(true, Relaxed);
    }
    set(hear);
    std::hint::black_box(test.probe)(&AtomicU8::new(0));
    set(observe);
    if INSTRUMENTED && !HEARD.load(Relaxed) {
        return Err("this compiler did not instrument the test's atomic operations".to_owned());
    }
    Ok(())
}

extern "C" fn observe(address: usize, operation: u8, done: bool) {
    let Some(mut baton) = Baton::enter() else { return };
    let object = Object::Memory(address);
    baton.step(match (done, operation) {
        // What follows may be std's precompiled code, or a plain access that races.
        (true, _) => Op::after(object),
        (_, 0) => Op::read("load", object).minor(),
        (_, 1) => Op::write("store", object).minor(),
        (_, 2) => Op::write("update", object).minor(),
        (_, _) => Op::write("compare and swap", object).minor(),
    });
}
