//! Cycles of the stage. This thread is the event loop, and polls its futures by hand.

use super::item::{Act, Fixture, WORKERS, builder, perform};
use joggle_pool::stage::{Delivery, Reason};
use joggle_pool::{Patience, ShutdownMode};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Calls are awaited to their end, and the first one panics.
pub fn futures(jobs: usize) -> usize {
    let fixture = Fixture::new();
    let (pool, mut attachment, stage) =
        builder().attach(|item, _| perform(item)).expect("the pool starts");
    let act = |job| if job == 0 { Act::Panic } else { Act::Return };
    let mut calls: Vec<_> = (0..jobs).map(|job| stage.call(fixture.item(act(job)))).collect();
    assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
    let _stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).expect("it has no bound");
    attachment.turn(|_| unreachable!("a future has no mailbox"));
    let outputs = calls.iter_mut().map(poll).filter(|result| matches!(result, Poll::Ready(Ok(_))));
    assert_eq!(outputs.count(), jobs - 1);
    jobs
}

/// An actor stops with delayed notices and running jobs. Then the stage is released under another,
/// which outlives it with a future.
pub fn actors(jobs: usize) -> usize {
    let fixture = Fixture::new();
    let (_pool, mut attachment, stage) =
        builder().attach(|item, _| perform(item)).expect("the pool starts");
    let (stopping, surviving) = (stage.new_owner(), stage.new_owner());
    for job in 0..jobs / 2 {
        let act = if job < jobs / 2 - WORKERS { Act::Return } else { Act::Hold };
        stopping.submit(fixture.item(act), None).expect("there is room");
    }
    fixture.latch.wait();
    attachment.turn(|_| Delivery::MailboxFull);
    assert!(stopping.next_delayed().is_some());
    drop(stopping);
    for _ in 1..jobs / 2 {
        surviving.submit(fixture.item(Act::Return), None).expect("there is room");
    }
    let mut call = surviving.call(fixture.item(Act::Return));
    assert!(poll(&mut call).is_pending());
    attachment.release();
    assert!(matches!(poll(&mut call), Poll::Ready(Err(error)) if error.reason == Reason::Retired));
    fixture.latch.wait();
    jobs
}

/// One close is awaited to its end, and the futures of the rest are dropped.
pub fn cleanup(jobs: usize) -> usize {
    let fixture = Fixture::new();
    let (service, mut attachment, cleanups) =
        builder().attach_retirement(perform).expect("the service starts");
    let close =
        || async { cleanups.close(cleanups.reserve().await?.own(fixture.item(Act::Return))).await };
    let mut first = pin!(close());
    assert!(poll(&mut first).is_pending());
    attachment.wait(None);
    attachment.turn(|_| unreachable!("a future has no mailbox"));
    assert!(matches!(poll(&mut first), Poll::Ready(Ok(_))));
    (1..jobs).for_each(|_| assert!(poll(&mut pin!(close())).is_pending()));
    service.shutdown().expect("nothing is held");
    jobs
}
