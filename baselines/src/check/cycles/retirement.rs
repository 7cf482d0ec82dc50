//! Cycles of the retirement service.

use super::item::{Act, Fixture, Item, WORKERS, builder, perform};
use joggle_pool::{Builder, Refusal, Retirement, RetirementId, StartError, WakeReader};
use std::task::Poll;

pub fn start(builder: Builder) -> Result<(Retirement<Item, Item>, WakeReader), StartError> {
    builder.start_retirement(perform)
}

fn close(service: &Retirement<Item, Item>, item: Item) -> RetirementId {
    service.reserve().expect("there is room").own(item).close()
}

pub fn drain(jobs: usize, act: Act) -> usize {
    let fixture = Fixture::new();
    let (service, mut wakes) = start(builder()).expect("the service starts");
    let first = close(&service, fixture.item(act));
    wakes.wait(None);
    let Ok(Poll::Ready(result)) = service.take_now(first) else { panic!("a wake with no result") };
    assert_eq!(result.is_err(), act == Act::Panic);
    (1..jobs).for_each(|_| drop(service.reserve().expect("there is room").own(fixture.item(act))));
    service.shutdown().expect("nothing is held");
    jobs
}

pub fn cancel(jobs: usize) -> usize {
    let fixture = Fixture::new();
    let (service, _wakes) = start(builder()).expect("the service starts");
    let close = |act| close(&service, fixture.item(act));
    let [completed, _unread] = [Act::Return; 2].map(close);
    let [running, _abandoned] = [Act::Hold; WORKERS].map(close);
    fixture.latch.wait();
    for id in [completed, running].into_iter().chain((4..jobs).map(|_| close(Act::Return))) {
        service.detach(id).expect("it has a waiter");
        drop(service.reserve().expect("there is room"));
    }
    fixture.latch.wait();
    jobs
}

/// An owner and a permit outlive the service, whose workers then end by themselves.
pub fn outlived(jobs: usize) -> usize {
    let fixture = Fixture::new();
    let (service, wakes) = start(builder()).expect("the service starts");
    let handle = service.handle();
    let reserve = || handle.reserve().expect("there is room");
    let (_permit, _owner) = (reserve(), reserve().own(fixture.item(Act::Return)));
    (1..jobs).for_each(|_| drop(reserve().own(fixture.item(Act::Return))));
    drop((service, wakes));
    assert!(matches!(handle.reserve(), Err(Refusal::Closed)));
    jobs
}
