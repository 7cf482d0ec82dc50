//! Panics that the test does not notice.

use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

/// Two jobs, one of which panics if they overlap.
fn jobs() -> [impl FnOnce() + Send + 'static; 2] {
    let inside = Arc::new(AtomicU32::new(0));
    [inside.clone(), inside].map(|inside| {
        move || {
            assert_eq!(inside.fetch_add(1, SeqCst), 0, "they overlap");
            inside.fetch_sub(1, SeqCst);
        }
    })
}

fn detach_and_wait() {
    let (alive, all_gone) = mpsc::channel::<()>();
    for (job, alive) in jobs().into_iter().zip([alive.clone(), alive]) {
        thread::spawn(move || (job(), drop(alive)));
    }
    all_gone.recv().unwrap_err();
}

#[test]
fn failed_on_a_thread_that_nobody_joins() {
    detach_and_wait();
}

#[test]
fn failed_though_the_hook_is_silent() {
    panic::set_hook(Box::new(|_| ()));
    detach_and_wait();
}

#[test]
fn failed_after_the_test_has_returned() {
    jobs().map(thread::spawn);
}

#[test]
fn failed_in_a_worker_that_swallows_it() {
    let workers = jobs().map(|job| thread::spawn(|| drop(catch_unwind(AssertUnwindSafe(job)))));
    workers.map(|worker| worker.join().unwrap());
}

#[joggle::test(allow_panics)]
fn passed_as_the_test_allows_it() {
    detach_and_wait();
}

#[test]
fn passed_as_the_test_is_told_by_join() {
    let results = jobs().map(thread::spawn).map(|thread| thread.join());
    assert!(results.iter().any(Result::is_ok));
}

#[test]
fn passed_as_it_panics_there_every_time() {
    thread::spawn(|| panic!("on purpose"));
}

#[test]
#[should_panic(expected = "on purpose")]
fn passed_with_a_panic_that_is_passed_on() {
    panic::resume_unwind(thread::spawn(|| panic!("on purpose")).join().unwrap_err());
}

#[test]
#[should_panic]
fn failed_for_want_of_a_panic() {}

#[test]
fn failed_with_an_error() -> Result<(), u8> {
    Err(7)
}
