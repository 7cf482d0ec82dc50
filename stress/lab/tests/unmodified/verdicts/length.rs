//! Long runs, and runs that never end.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::thread::{self, scope, sleep, yield_now};
use std::time::Duration;

const LONG: u32 = 3_000_000;

#[test]
fn passed_after_many_updates() {
    let count = AtomicU32::new(0);
    (0..4 * LONG).for_each(|_| _ = count.fetch_add(1, SeqCst));
}

#[test]
fn passed_after_many_loads() {
    let flag = AtomicBool::new(false);
    assert!((0..LONG).all(|_| !black_box(&flag).load(SeqCst)));
}

#[test]
fn passed_after_counting_under_a_lock() {
    let count = Mutex::new(0);
    while {
        let mut count = count.lock().unwrap();
        *count += 1;
        *count < LONG
    } {}
}

#[test]
fn passed_after_many_sleeps() {
    (0..100_000).for_each(|_| sleep(Duration::from_millis(1)));
}

#[test]
fn passed_as_a_waiter_gets_the_lock_in_the_end() {
    let done = Mutex::new(false);
    scope(|threads| {
        threads.spawn(|| *done.lock().unwrap() = true);
        while {
            let done = done.lock().unwrap();
            yield_now();
            !*done
        } {}
    });
}

#[test]
fn passed_as_a_poller_outlasts_a_sleeper() {
    let done = Mutex::new(false);
    scope(|threads| {
        threads.spawn(|| (sleep(Duration::from_secs(3600)), *done.lock().unwrap() = true));
        while !*done.lock().unwrap() {}
    });
}

#[test]
fn passed_as_a_poller_outlasts_a_thread_that_counts_its_sleeps() {
    let ticks = AtomicU32::new(0);
    scope(|threads| {
        threads.spawn(|| (0..20).for_each(|_| sleep(Duration::from_secs(1))));
        threads.spawn(|| {
            while ticks.fetch_add(1, SeqCst) < 30 {
                sleep(Duration::from_secs(1))
            }
        });
        while ticks.load(SeqCst) < 30 {}
    });
}

#[test]
fn failed_in_an_empty_loop() {
    let flag = AtomicBool::new(false);
    // The compiler sees that nothing else can reach the flag, and leaves no load.
    while !flag.load(SeqCst) {}
}

#[test]
fn passed_as_a_volatile_spin_lets_others_run() {
    static mut DONE: bool = false;
    thread::spawn(|| unsafe { (&raw mut DONE).write_volatile(true) });
    while !unsafe { (&raw const DONE).read_volatile() } {}
}

#[test]
fn passed_with_many_threads_in_turn() {
    (0..300).for_each(|_| thread::spawn(|| ()).join().unwrap());
}

#[test]
fn failed_by_spinning_for_ever() {
    let flag = AtomicBool::new(false);
    while !black_box(&flag).load(SeqCst) {}
}

#[test]
fn failed_by_polling_slowly_for_ever() {
    let flag = Mutex::new(false);
    scope(|threads| {
        threads.spawn(|| {
            while !*flag.lock().unwrap() {
                yield_now()
            }
        });
        while !*flag.lock().unwrap() {
            sleep(Duration::from_millis(50));
        }
    });
}

#[test]
fn failed_by_timing_out_for_ever() {
    let (flag, changed) = (Mutex::new(false), Condvar::new());
    let mut guard = flag.lock().unwrap();
    while !*guard {
        guard = changed.wait_timeout(guard, Duration::from_millis(20)).unwrap().0;
    }
}

#[joggle::test(max_steps = 200_000)]
fn failed_as_it_ends_quickly_under_another_schedule() {
    let (turn, spins) = (AtomicU32::new(0), AtomicU32::new(0));
    scope(|threads| {
        threads.spawn(|| turn.store(1, SeqCst));
        if turn.load(SeqCst) == 1 {
            while spins.fetch_add(1, SeqCst) < u32::MAX {}
        }
    });
}

#[joggle::test(max_steps = 200_000)]
fn too_long_by_its_steps() {
    let count = AtomicU32::new(0);
    while count.fetch_add(1, SeqCst) < u32::MAX {}
}

#[joggle::test(max_time = "100ms")]
fn too_long_by_its_time() {
    let mut count = 0_u64;
    while black_box(count) < u64::MAX {
        count += 1;
    }
}
