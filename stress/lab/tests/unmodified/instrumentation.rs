//! Each kind of operation that needs more than LLVM's pass is seen, and raises no false alarm.

use crate::support::Project;

const SOURCE: &str = r#"#![cfg(test)]
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicU64, Ordering::*};
use std::{arch::asm, sync::Mutex, thread};

fn both<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|threads| {
        let (one, other) = (threads.spawn(one), other());
        (one.join().unwrap(), other)
    })
}

fn store_buffering(fence: fn()) {
    let flags = [false; 2].map(AtomicBool::new);
    let side = |me: usize| {
        flags[me].store(true, Relaxed);
        fence();
        flags[1 - me].load(Relaxed)
    };
    assert_ne!(both(|| side(0), || side(1)), (false, false));
}

static mut PLAIN: [u8; 64] = [b'a'; 64];

#[test] fn failed_without_a_fence() { store_buffering(|| ()) }
#[test] fn passed_with_mfence() { store_buffering(|| unsafe { asm!("mfence") }) }
#[test] fn passed_with_lock_not() {
    store_buffering(|| unsafe { asm!("lock not qword ptr [{}]", in(reg) &mut 0_u64) })
}

#[test] fn passed_under_a_lock_in_assembly() {
    static mut LOCK: u32 = 0;
    let swap = |mut value: u32| unsafe {
        asm!("xchg dword ptr [{}], {:e}", in(reg) &raw mut LOCK, inout(reg) value);
        value
    };
    let add = || {
        while swap(1) == 1 { thread::yield_now() }
        unsafe { PLAIN[0] += 1 };
        swap(0);
    };
    both(add, add);
}

#[test] fn passed_with_the_right_extremes() {
    let (signed, unsigned) = (AtomicI8::new(0), AtomicU64::new(1));
    both(|| signed.fetch_max(-1, Relaxed), || signed.fetch_min(-2, Relaxed));
    both(|| unsigned.fetch_max(u64::MAX, Relaxed), || unsigned.fetch_max(2, Relaxed));
    assert!(signed.into_inner() < 0 && unsigned.fetch_min(3, Relaxed) == u64::MAX);
    assert_eq!(unsigned.into_inner(), 3);
}
#[test] fn failed_between_two_fetch_max() {
    let most = AtomicU64::new(0);
    both(|| [1, 2].map(|n| most.fetch_max(n, SeqCst)), || assert_ne!(most.fetch_max(0, SeqCst), 1));
}

#[test] fn failed_as_a_weak_exchange_may() {
    let flag = AtomicBool::new(false);
    both(|| (), || flag.compare_exchange_weak(false, true, SeqCst, SeqCst).unwrap());
}
#[test] fn passed_as_a_strong_exchange_must() {
    let flag = AtomicBool::new(false);
    both(|| (), || flag.compare_exchange(false, true, SeqCst, SeqCst).unwrap());
}

#[test] fn failed_by_a_race_inside_std() {
    let read = || std::str::from_utf8(std::hint::black_box(unsafe { &*&raw const PLAIN })).is_ok();
    both(read, || unsafe { PLAIN[9] = b'b' });
}
#[test] fn passed_under_the_locks_of_std() {
    let (count, once) = (Mutex::new(0), std::sync::OnceLock::new());
    let add = || *count.lock().unwrap() += once.get_or_init(|| vec![1])[0];
    both(add, add);
}

#[test] fn passed_at_a_fixed_address() {
    assert!((&raw const PLAIN).addr() < 1 << 31);
}
#[test] fn passed_with_debug_assertions() {
    assert!(cfg!(debug_assertions));
    assert!(std::panic::catch_unwind(|| std::hint::black_box(255_u8) + 1).is_err());
}
"#;

#[test]
fn each_test_gets_the_verdict_in_its_name() {
    let project = Project::library("", SOURCE);
    let verdicts = project.verdicts(1, "joggle test --seed 1 --runs 1000 --json");
    assert_eq!(verdicts.split(", ").count(), SOURCE.matches("#[test]").count());
    for (name, verdict) in verdicts.split(", ").filter_map(|row| row.split_once(' ')) {
        assert!(name.starts_with(&format!("app::{verdict}_")), "{name} {verdict}");
    }
}
