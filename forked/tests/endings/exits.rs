//! A worker that ends the process, and a process that ends around its workers.

use crate::support::{OnDrop, Service, call, held, on_each_worker, owning, pool, retirement};
use joggle_forked::{Ending, reached, run, run_variant};
use joggle_pool::{GaveUpReason, Patience, ShutdownMode};
use std::hint::black_box;
use std::process;
use std::sync::mpsc;
use std::time::Instant;

fn witness() -> OnDrop {
    OnDrop(|| println!("destroyed"))
}

#[test]
fn a_stack_overflow_on_a_worker_aborts() {
    fn descend(depth: u64) -> u64 {
        let frame = black_box([depth; 64]);
        if black_box(true) { descend(depth + 1) + black_box(frame)[0] } else { 0 }
    }
    let endings = on_each_worker(|| {
        reached();
        descend(0);
    });
    for (ended, thread) in endings.zip(Service::THREADS) {
        ended.ends(Ending::ABORT).says(thread).says("has overflowed its stack");
    }
}

#[test]
fn an_operation_that_aborts_ends_the_process() {
    for ended in on_each_worker(|| {
        let _input = witness();
        reached();
        process::abort();
    }) {
        ended.ends(Ending::ABORT).never_says("destroyed").never_says("panicked");
    }
}

#[test]
fn an_operation_that_exits_ends_the_process() {
    for ended in on_each_worker(|| {
        let _input = witness();
        reached();
        process::exit(42);
    }) {
        ended.ends(Ending::Exit(42)).never_says("destroyed");
    }
}

#[test]
fn exit_does_not_wait_for_a_stuck_worker() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            let (service, _wakes) = Service::start(kind);
            let _stuck = service.occupy();
            drop(service.queue(owning(witness())));
            reached();
            process::exit(7);
        })
        .ends(Ending::Exit(7))
        .never_says("destroyed");
    }
}

#[test]
fn a_shutdown_that_gave_up_can_be_followed_by_exit() {
    run(|| {
        let (pool, _wakes) = pool();
        let (stuck, running) = held(|| ());
        pool.submit(stuck).unwrap();
        let _stuck = running();
        let patience = Patience::until(Instant::now());
        let gave_up = pool.shutdown(ShutdownMode::Cancel, &patience).unwrap_err();
        assert_eq!(gave_up.reason, GaveUpReason::Deadline);
        reached();
        process::exit(7);
    })
    .ends(Ending::Exit(7));
}

#[test]
fn exit_with_a_live_owner_skips_its_cleanup() {
    run(|| {
        let (service, wakes) = retirement();
        let _owner = service.reserve().unwrap().own(owning(witness()));
        drop((service, wakes));
        reached();
        process::exit(7);
    })
    .ends(Ending::Exit(7))
    .never_says("destroyed");
}

#[test]
fn an_owner_that_outlives_its_service_is_still_cleaned() {
    run(|| {
        let (service, wakes) = retirement();
        let (clean, cleaned) = mpsc::channel();
        let name = move || clean.send(std::thread::current().name().map(str::to_owned));
        let owner = service.reserve().unwrap().own(call(name));
        drop((service, wakes));
        reached();
        drop(owner);
        assert_eq!(cleaned.recv().unwrap().as_deref(), Some("joggle-cleanup"));
    })
    .ends(Ending::SURVIVED);
}

#[test]
fn dropping_a_pool_on_its_own_worker_is_not_fatal() {
    run(|| {
        let (pool, _wakes) = pool();
        let (done, dropped) = mpsc::channel();
        let handle = pool.handle();
        let drop_pool = move || {
            reached();
            drop(pool);
            done.send(())
        };
        handle.submit(call(drop_pool)).unwrap();
        dropped.recv().unwrap();
    })
    .ends(Ending::SURVIVED);
}
