//! Cycles of the pool.

use super::item::{Act, Fixture, Item, WORKERS, builder, perform};
use joggle_pool::{Builder, Cancelled, Patience, Pool, ShutdownMode, StartError, WakeReader};
use std::task::Poll;

pub fn start(builder: Builder) -> Result<(Pool<Item, Item>, WakeReader), StartError> {
    builder.start(|item, _| perform(item))
}

pub fn drain(jobs: usize, act: Act) -> usize {
    let (fixture, (pool, mut wakes)) = (Fixture::new(), start(builder()).expect("the pool starts"));
    let submit = || pool.submit(fixture.item(act)).expect("there is room");
    let first = submit();
    wakes.wait(None);
    let Ok(Poll::Ready(outcome)) = pool.take_now(first) else { panic!("a wake with no outcome") };
    assert_eq!(outcome.is_err(), act == Act::Panic);
    (1..jobs).for_each(|_| _ = submit());
    let stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).expect("it has no bound");
    let notices = std::iter::from_fn(|| stopped.next_notice());
    let taken = notices.filter(|notice| stopped.take_now(notice.id).is_ok_and(|o| o.is_ready()));
    assert_eq!(taken.count(), jobs - 1);
    jobs
}

pub fn cancel(jobs: usize) -> usize {
    let (fixture, (pool, _wakes)) = (Fixture::new(), start(builder()).expect("the pool starts"));
    let submit = |act| pool.submit(fixture.item(act)).expect("there is room");
    let [completed, _unread] = [Act::Return; 2].map(submit);
    let [running, _abandoned] = [Act::Hold; WORKERS].map(submit);
    fixture.latch.wait();
    assert!(matches!(pool.cancel(completed), Ok(Cancelled::Completed(_))));
    assert!(matches!(pool.cancel(running), Ok(Cancelled::Running)));
    for _ in 2..jobs / 2 {
        let [queued, _unstarted] = [Act::Return; 2].map(submit);
        assert!(matches!(pool.cancel(queued), Ok(Cancelled::Queued(_))));
    }
    drop(pool.cancel_all());
    fixture.latch.wait();
    jobs
}

/// A handle outlives the pool, and so does the worker that drops it.
pub fn outlived(jobs: usize) -> usize {
    let (fixture, (pool, _wakes)) = (Fixture::new(), start(builder()).expect("the pool starts"));
    let handle = pool.handle();
    *fixture.pool.lock().expect("nothing panics under it") = Some(pool);
    for job in 0..jobs {
        let act = if job < WORKERS { Act::DropPool } else { Act::Return };
        handle.submit(fixture.item(act)).expect("there is room");
    }
    fixture.latch.wait();
    fixture.dropped.wait();
    assert!(handle.submit(fixture.item(Act::Return)).is_err());
    jobs
}
