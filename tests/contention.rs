//! Abandonment and wake teardown with threads racing. `ci/tsan` runs these under ThreadSanitizer.

mod support;

use joggle_pool::{Cancelled, IdError, Refusal};
use std::cell::UnsafeCell;
use std::sync::{Arc, Barrier};
use std::thread;
use support::*;

#[test]
fn cancellation_races_completion_and_each_value_is_destroyed_once() {
    let census = Census::default();
    let operation = |(number, value): (Box<usize>, OnDrop)| (Box::new(*number + 1), value);
    let (pool, mut wakes) = sized(3, 4).start(move |input, _| operation(input)).unwrap();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for number in 0..2000 {
                    let submitted = pool.submit((Box::new(number), census.value()));
                    if number % 8 == 0 || submitted.is_err() {
                        thread::yield_now();
                    }
                    let Ok(id) = submitted else { continue };
                    match pool.cancel(id).unwrap() {
                        Cancelled::Queued(input) => assert_eq!(*input.0, number),
                        Cancelled::Completed(output) => assert_eq!(*output.unwrap().0, number + 1),
                        Cancelled::Running => {}
                    }
                    assert!(matches!(pool.take_now(id), Err(IdError::Gone | IdError::Abandoned)));
                }
            });
        }
    });
    // Every slot comes back, and says so with a wake.
    for _ in 0..4 {
        await_some(&mut wakes, || pool.submit((Box::new(0), census.value())).ok());
    }
    drop(pool);
    assert_eq!(census.alive(), 0);
}

/// Memory with no synchronization of its own.
struct Note(UnsafeCell<u32>);

// SAFETY: the one test that uses it orders the write before the read, through the token under test.
unsafe impl Sync for Note {}

#[test]
fn a_job_that_sees_its_token_sees_what_came_before_the_cancellation() {
    let (pool, mut wakes) = task_pool(2, 2);
    for _ in 0..50 {
        let note = Arc::new(Note(UnsafeCell::new(0)));
        let (running, (tell, told)) = (Latch::new(1), std::sync::mpsc::channel());
        let (theirs, started) = (Arc::clone(&note), running.clone());
        let mut input = Some(task(move |job| {
            started.count_down();
            while !job.is_cancelled() {
                thread::yield_now();
            }
            // SAFETY: the write came before the cancellation that this has just seen.
            tell.send(unsafe { *theirs.0.get() }).unwrap();
        }));
        let id = await_some(&mut wakes, || {
            pool.submit(input.take()?).map_err(|refused| input = Some(refused.input)).ok()
        });
        running.wait();
        // SAFETY: the job does not read until it has been cancelled.
        unsafe { *note.0.get() = 7 };
        pool.cancel(id).unwrap();
        assert_eq!(told.recv_timeout(HANG), Ok(7));
    }
}

#[test]
fn the_pool_its_reader_and_a_submitter_may_end_in_any_order() {
    let census = Census::default();
    for round in 0..100 {
        let (pool, mut wakes) = sized(2, 4).start(|value: OnDrop, _| value).unwrap();
        let (handle, start, census) = (pool.handle(), &Barrier::new(3), &census);
        thread::scope(|scope| {
            scope.spawn(move || {
                start.wait();
                let mut taken = Vec::new();
                while handle.submit(census.value()).err().map(|it| it.reason)
                    != Some(Refusal::Closed)
                {
                    handle.take_batch(2, &mut taken);
                    taken.clear();
                    thread::yield_now();
                }
            });
            scope.spawn(move || {
                start.wait();
                (0..round % 4).for_each(|_| _ = wakes.drain());
            });
            start.wait();
            (0..round % 5).for_each(|_| thread::yield_now());
            drop(pool);
        });
        assert_eq!(census.alive(), 0);
    }
}

#[test]
fn a_reader_always_hears_of_a_shutdown_that_races_its_turns() {
    for round in 0..100 {
        let (pool, mut wakes) = sized(2, 4).start(|(), _| ()).unwrap();
        let handle = pool.handle();
        thread::scope(|scope| {
            scope.spawn(move || {
                (0..round % 3).for_each(|_| assert!(pool.submit(()).is_ok()));
                drop(pool);
            });
            await_some(&mut wakes, || handle.has_shut_down().then_some(()));
        });
    }
}

#[test]
fn owners_that_race_the_end_of_their_service_are_all_cleaned() {
    for round in 0..100 {
        let (service, wakes) = sized(2, 4).start_retirement(drop::<OnDrop>).unwrap();
        let (cleaned, start) = (Latch::new(2), &Barrier::new(3));
        let [closed, dropped] = [cleaned.clone(), cleaned.clone()]
            .map(|cleaned| service.reserve().unwrap().own(on_drop(move || cleaned.count_down())));
        thread::scope(|scope| {
            scope.spawn(move || (start.wait(), closed.close()));
            scope.spawn(move || {
                start.wait();
                drop((wakes, dropped));
            });
            start.wait();
            if round % 2 == 0 { drop(service) } else { drop(service.shutdown()) }
        });
        cleaned.wait();
    }
}
