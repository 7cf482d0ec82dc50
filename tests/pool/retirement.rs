//! Cleanup on workers of its own (R).

use crate::support::*;
use joggle_pool::{CleanupPanicked, IdError, Refusal, Retirement, WakeReader};
use std::sync::{Mutex, mpsc};
use std::thread;

/// A service whose cleanup is the resource's destructor.
fn service(slots: usize) -> (Retirement<OnDrop, ()>, WakeReader) {
    sized(1, slots).start_retirement(drop).unwrap()
}

#[test]
fn slots_is_reserved_ahead_and_an_unused_permit_gives_it_back() {
    let (service, mut wakes) = service(1);
    let (permit, epoch) = (service.reserve().unwrap(), service.epoch());
    assert_eq!(service.reserve().unwrap_err(), Refusal::Saturated(epoch));
    drop(permit);
    assert!(woken(&mut wakes));
    assert_eq!(service.epoch_moved(epoch), Ok(true));
    service.reserve().unwrap();
}

#[test]
fn a_dropped_owner_is_cleaned_on_the_worker() {
    let (service, _) = service(1);
    let (tell, told) = mpsc::channel();
    let report = move || tell.send(thread::current().name().map(str::to_owned)).unwrap();
    drop(service.reserve().unwrap().own(on_drop(report)));
    assert_eq!(told.recv_timeout(HANG).unwrap().as_deref(), Some("joggle-cleanup"));
}

#[test]
fn a_close_holds_its_slots_until_taken_and_a_panic_keeps_the_worker() {
    let (service, mut wakes) = service(1);
    let cases = [(on_drop(|| quiet_panic(())), Err(CleanupPanicked)), (on_drop(|| ()), Ok(()))];
    for (resource, result) in cases {
        let id = service.reserve().unwrap().own(resource).close();
        assert_eq!(await_some(&mut wakes, || service.next_notice()).id, id);
        assert!(matches!(service.reserve(), Err(Refusal::Saturated(_))));
        assert_eq!(service.take_now(id).map(ready), Ok(Some(result)));
        assert_eq!(service.take_now(id), Err(IdError::Gone));
    }
}

#[test]
fn detaching_does_not_cancel_a_queued_cleanup() {
    let (tell, told) = mpsc::channel();
    let gate = Gate::new();
    let inside = gate.clone();
    let cleanup = move |number: u8| {
        if number == 1 {
            inside.pass();
        }
        tell.send(number).unwrap();
    };
    let (service, _) = sized(1, 2).start_retirement(cleanup).unwrap();
    let [_, queued] = [1, 2].map(|number| service.reserve().unwrap().own(number).close());
    gate.reached.wait();
    service.detach(queued).unwrap();
    assert_eq!(service.take_now(queued), Err(IdError::Abandoned));
    gate.open();
    service.shutdown().unwrap();
    assert_eq!(told.try_iter().collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn shutdown_refuses_while_anything_is_held() {
    let (service, _) = service(3);
    let census = Census::default();
    let held = (service.reserve().unwrap(), service.reserve().unwrap().own(census.value()));
    let refused = service.shutdown().unwrap_err();
    assert_eq!(refused.held, 2);
    drop(refused.retirement.reserve().expect("a refusal changes nothing"));
    drop(held);
    refused.retirement.shutdown().unwrap();
    assert_eq!(census.alive(), 0);
}

#[test]
fn the_workers_outlive_a_dropped_service_until_its_last_owner_is_cleaned() {
    let (tell, told) = mpsc::channel();
    let exited = Latch::new(1);
    let exiting = exited.clone();
    let last_worker_out = Mutex::new(on_drop(move || exiting.count_down()));
    let cleanup = move |number: u8| {
        let _ = &last_worker_out;
        tell.send(number).unwrap();
    };
    let (service, _) = sized(2, 50).start_retirement(cleanup).unwrap();
    let owners: Vec<_> = (0..50).map(|number| service.reserve().unwrap().own(number)).collect();
    let handle = service.handle();
    drop(service);
    assert_eq!(handle.reserve().unwrap_err(), Refusal::Closed);
    // One at a time, so that the workers keep finding the queue empty.
    for owner in owners {
        let number = *owner;
        assert_eq!(handle.take_now(owner.close()), Err(IdError::Closed));
        assert_eq!(told.recv_timeout(HANG), Ok(number));
    }
    exited.wait();
}
