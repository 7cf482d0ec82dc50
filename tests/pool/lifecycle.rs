//! Admission, identity, order and panics.

use crate::support::*;
use joggle_pool::{
    IdError, JobError, Limits, OpenError, OwnerTag, Refusal, ResourceError, StartError,
    SubmitOptions,
};
use std::collections::VecDeque;
use std::task::Poll;

#[test]
fn outputs_and_errors_arrive_intact_and_once() {
    let (pool, mut wakes) = sized(2, 4).start(|text: &str, _| text.parse::<u8>()).unwrap();
    let [good, bad] = ["7", "x"].map(|text| pool.submit(text).unwrap());
    assert_eq!(outcome(&pool, &mut wakes, bad), Ok("x".parse()));
    assert_eq!(outcome(&pool, &mut wakes, good), Ok(Ok(7)));
    assert_eq!(pool.take_now(good), Err(IdError::Gone));
}

#[test]
fn every_worker_runs_at_once_and_no_more_do() {
    let (pool, mut wakes) = task_pool(5, 6);
    let (all_running, release) = (Latch::new(5), Latch::new(1));
    let meet = |_| {
        let (all_running, release) = (all_running.clone(), release.clone());
        task(move |_| {
            all_running.count_down();
            release.wait();
        })
    };
    let (mut inputs, mut ids) = ((0..5).map(meet).collect(), Vec::new());
    pool.submit_batch(&mut inputs, SubmitOptions::default(), &mut ids).unwrap();
    all_running.wait();
    ids.push(pool.submit(task(|_| ())).unwrap());
    assert!(pool.lifecycle().claim().is_none());
    release.count_down();
    for id in ids {
        assert!(outcome(&pool, &mut wakes, id).is_ok());
    }
}

#[test]
fn an_unread_job_holds_its_slot_and_taking_it_moves_the_epoch() {
    let (pool, mut wakes) = sized(1, 1).start(|number: u8, _| number).unwrap();
    let id = pool.submit(1).unwrap();
    await_completion(&pool, &mut wakes, id);
    let (refused, epoch) = (pool.submit(2).unwrap_err(), pool.epoch());
    assert_eq!((refused.input, refused.reason), (2, Refusal::Saturated(epoch)));
    assert_eq!(pool.epoch_moved(epoch), Ok(false));
    assert_eq!(pool.take_now(id), Ok(Poll::Ready(Ok(1))));
    assert_eq!(pool.epoch_moved(epoch), Ok(true));

    let successor = pool.submit(3).unwrap();
    await_completion(&pool, &mut wakes, successor);
    assert_eq!(pool.take_now(id), Err(IdError::Gone));
}

#[test]
fn a_batch_is_admitted_as_far_as_it_fits_and_runs_in_order() {
    let (pool, mut wakes) = sized(1, 3).start(|number: u8, _| number).unwrap();
    let (mut inputs, mut ids, mut done) = (VecDeque::from([1, 2, 3, 4, 5]), vec![], vec![]);
    let options = SubmitOptions { owner: OwnerTag(9), deadline: None };
    let refusal = pool.submit_batch(&mut inputs, options, &mut ids);
    assert_eq!(refusal, Err(Refusal::Saturated(pool.epoch())));
    assert_eq!(inputs, [4, 5]);
    await_some(&mut wakes, || {
        pool.take_batch(3, &mut done);
        (done.len() == 3).then_some(())
    });
    let seen: Vec<_> = done.into_iter().map(|it| (it.id, it.owner.0, it.outcome)).collect();
    assert_eq!(seen, [(ids[0], 9, Ok(1)), (ids[1], 9, Ok(2)), (ids[2], 9, Ok(3))]);
}

#[test]
fn identities_are_refused_by_other_pools_and_run_out_without_wrapping() {
    let (pool, _) = sized(1, 8).identities(1).start(|(), _| ()).unwrap();
    let (other, _) = sized(1, 1).start(|(), _| ()).unwrap();
    let id = pool.submit(()).unwrap();
    assert_eq!(other.take_now(id), Err(IdError::Foreign));
    assert_eq!(other.cancel(id), Err(IdError::Foreign));
    assert_eq!(other.epoch_moved(pool.epoch()), Err(IdError::Foreign));
    assert_eq!(pool.submit(()).unwrap_err().reason, Refusal::Exhausted);
}

#[test]
fn no_panic_costs_the_worker() {
    let (pool, mut wakes) = task_pool::<Option<OnDrop>>(1, 2);
    let bomb = || on_drop(|| quiet_panic(()));
    for panicking in [task(|_| quiet_panic(())), task(move |_| quiet_panic(bomb()))] {
        let id = pool.submit(panicking).unwrap();
        assert!(matches!(outcome(&pool, &mut wakes, id), Err(JobError::WorkerLost)));
    }
    let (abandoned, gate) = occupy(&pool, move |_| Some(bomb()));
    pool.cancel(abandoned).unwrap();
    gate.open();
    let id = pool.submit(task(|_| None)).unwrap();
    assert!(matches!(outcome(&pool, &mut wakes, id), Ok(None)));
}

#[test]
fn a_failed_allocation_is_that_jobs_error() {
    let (pool, mut wakes) =
        sized(1, 2).start_fallible(|bytes, _| Ok(Vec::<u8>::new().try_reserve(bytes)?)).unwrap();
    let [huge, small] = [usize::MAX, 1].map(|bytes| pool.submit(bytes).unwrap());
    let failure = Err(JobError::Resource(ResourceError::OutOfMemory));
    assert_eq!(outcome(&pool, &mut wakes, huge), failure);
    assert_eq!(outcome(&pool, &mut wakes, small), Ok(()));
}

#[test]
fn a_limit_out_of_range_is_named() {
    let over = Limits::CEILING + 1;
    for (workers, jobs, limit, value) in
        [(0, 1, "max_workers", 0), (1, 0, "max_jobs", 0), (1, over, "max_jobs", over)]
    {
        let Err(StartError::Open(error)) = sized(workers, jobs).start(|(), _| ()) else {
            panic!("{limit} was accepted at {value}");
        };
        assert_eq!(error, OpenError::OutOfRange { limit, value });
    }
}
