//! Cancelling a job in each of its states (L8).

use crate::support::*;
use joggle_pool::{Cancelled, IdError, Refusal};
use std::sync::mpsc;

#[test]
fn a_queued_job_comes_back_unrun() {
    let (pool, mut wakes) = task_pool(1, 2);
    let (running, gate) = occupy(&pool, |_| 1);
    let queued = pool.submit(task(|_| 2)).unwrap();
    let Ok(Cancelled::Queued(input)) = pool.cancel(queued) else { panic!("it was not queued") };
    assert!(matches!(pool.cancel(queued), Err(IdError::Gone)));

    let again = pool.submit(input).unwrap();
    gate.open();
    assert_eq!(outcome(&pool, &mut wakes, running).unwrap(), 1);
    assert_eq!(outcome(&pool, &mut wakes, again).unwrap(), 2);
}

#[test]
fn a_completed_job_gives_its_outcome() {
    let (pool, mut wakes) = sized(1, 1).start(|number: u8, _| number + 1).unwrap();
    let id = pool.submit(1).unwrap();
    await_completion(&pool, &mut wakes, id);
    assert_eq!(pool.cancel(id), Ok(Cancelled::Completed(Ok(2))));
    assert_eq!(pool.take_now(id), Err(IdError::Gone));
}

#[test]
fn a_running_job_sees_its_token_and_no_other_job_does() {
    let (pool, mut wakes) = task_pool(2, 2);
    let (tell, told) = mpsc::channel();
    let (id, gate) = occupy(&pool, move |job| tell.send(job.is_cancelled()).is_ok());
    let (neighbour, neighbours_gate) = occupy(&pool, |job| job.is_cancelled());
    let epoch = pool.epoch();
    assert!(matches!(pool.cancel(id), Ok(Cancelled::Running)));
    assert!(matches!(pool.take_now(id), Err(IdError::Abandoned)));
    gate.open();
    assert_eq!(told.recv_timeout(HANG), Ok(true));

    await_some(&mut wakes, || pool.epoch_moved(epoch).unwrap().then_some(()));
    let heir_to_the_slot = pool.submit(task(|job| job.is_cancelled())).unwrap();
    neighbours_gate.open();
    assert!(!outcome(&pool, &mut wakes, heir_to_the_slot).unwrap());
    assert!(!outcome(&pool, &mut wakes, neighbour).unwrap());
}

#[test]
fn an_abandoned_job_holds_its_slot_until_its_output_is_destroyed() {
    let (pool, mut wakes) = task_pool(1, 1);
    let destructor = Gate::new();
    let inside = destructor.clone();
    let (id, gate) = occupy(&pool, |_| on_drop(move || inside.pass()));
    let epoch = pool.epoch();
    let refusal = || pool.submit(task(|_| on_drop(|| ()))).err().map(|refused| refused.reason);
    pool.cancel(id).unwrap();
    assert_eq!(refusal(), Some(Refusal::Saturated(epoch)));

    gate.open();
    destructor.reached.wait();
    // This would also hang if the destructor ran under the lock (L13).
    assert_eq!(refusal(), Some(Refusal::Saturated(epoch)));

    destructor.open();
    await_some(&mut wakes, || pool.epoch_moved(epoch).unwrap().then_some(()));
    assert_eq!(refusal(), None);
}
