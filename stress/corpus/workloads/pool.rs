//! Joggle's own pool as it ships, on its OS host: std's locks and threads, and a real pipe.

use joggle_pool::{Builder, Cancelled, JobError, Patience, ShutdownMode, WakeReader};
use std::task::Poll;
use std::thread;

fn sized(workers: usize, jobs: usize) -> Builder {
    Builder::new().max_workers(workers).max_jobs(jobs)
}

/// Waits with no timeout, so that a lost wake is a hang.
fn until<T>(wakes: &mut WakeReader, mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => drop(wakes.wait(None)),
        }
    }
}

fn ready<T>(poll: Poll<T>) -> Option<T> {
    match poll {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

#[joggle::test(faults(eintr, short_io, full_pipe, stall))]
fn every_outcome_and_every_free_slot_brings_a_wake() {
    let (pool, mut wakes) = sized(2, 2).start(|divisor: u32, _| 8 / divisor).unwrap();
    let cancelled = pool.submit(2).unwrap();
    let panicking = pool.submit(0).unwrap();
    let handle = pool.handle();
    let canceller = thread::spawn(move || match handle.cancel(cancelled).unwrap() {
        Cancelled::Queued(input) => assert_eq!(input, 2),
        Cancelled::Completed(outcome) => assert_eq!(outcome.unwrap(), 4),
        Cancelled::Running => {}
    });
    let last = until(&mut wakes, || pool.submit(8).ok());
    let mut outcome = |id| until(&mut wakes, || ready(pool.take_now(id).unwrap()));
    assert_eq!(outcome(last).unwrap(), 1);
    assert!(matches!(outcome(panicking), Err(JobError::WorkerLost)));
    canceller.join().unwrap();
}

#[joggle::test]
fn a_draining_shutdown_runs_all_that_it_admitted() {
    let (pool, _wakes) = sized(2, 4).start(|number: u32, _| number).unwrap();
    let handle = pool.handle();
    let submitter = thread::spawn(move || [1, 2].map(|number| handle.submit(number).ok()));
    let stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
    for id in submitter.join().unwrap().into_iter().flatten() {
        assert!(matches!(stopped.take_now(id), Ok(Poll::Ready(Ok(_)))));
    }
}

#[joggle::test(faults(spawn, descriptors, eintr))]
fn nothing_is_left_whether_or_not_it_starts() {
    joggle::assert_no_leaks(|| {
        if let Ok((pool, _wakes)) = sized(2, 2).start(|bytes: Vec<u8>, _| bytes.repeat(2)) {
            pool.submit(vec![1]).unwrap();
            pool.submit(vec![2]).unwrap();
        }
    });
}
