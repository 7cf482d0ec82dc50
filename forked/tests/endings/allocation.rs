//! Memory that runs out in a job (S8, L14).

use crate::support::{Service, call, on_each_worker, one_worker, wait_for};
use joggle_baselines::alloc::{self, Mode};
use joggle_forked::{Ending, reached, run, run_variant};
use joggle_pool::{JobError, ResourceError};
use std::hint::black_box;

/// Runs `body`, in which the first allocation fails.
fn starved<T>(body: impl FnOnce() -> T) -> T {
    let _counted = alloc::enter(Mode::Counted);
    alloc::fail_after(Some(0));
    body()
}

#[test]
fn an_ordinary_allocation_failing_in_an_operation_aborts() {
    for ended in on_each_worker(|| {
        reached();
        starved(|| black_box(vec![1_u8; 4321]));
    }) {
        ended.ends(Ending::ABORT).says("memory allocation of 4321 bytes failed");
    }
}

#[test]
fn a_panic_that_cannot_allocate_aborts() {
    for ended in on_each_worker(|| {
        reached();
        starved(|| panic!("the call gave up"));
    }) {
        ended.ends(Ending::ABORT).says("memory allocation of");
    }
}

#[test]
fn a_fallible_allocation_fails_only_its_job() {
    run(|| {
        let (pool, mut wakes) = one_worker()
            .start_fallible(|starve: bool, _| {
                let mut output = Vec::<u8>::new();
                let mut grow = || output.try_reserve(4321);
                if starve { starved(grow) } else { grow() }?;
                Ok(output)
            })
            .unwrap();
        let [starving, fed] = [true, false].map(|starve| pool.submit(starve).unwrap());
        reached();
        let mut outcome = |id| wait_for(&mut wakes, || pool.take_now(id).unwrap());
        assert_eq!(outcome(starving), Err(JobError::Resource(ResourceError::OutOfMemory)));
        assert!(outcome(fed).is_ok());
    })
    .ends(Ending::SURVIVED);
}

#[test]
fn a_caller_with_no_memory_can_still_shut_down() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            let (service, wakes) = Service::start(kind);
            drop(service.queue(call(|| ())));
            reached();
            starved(|| drop((service, wakes)));
        })
        .ends(Ending::SURVIVED);
    }
}
