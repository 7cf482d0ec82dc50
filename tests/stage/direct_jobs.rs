//! Jobs that the owner of an attached service submits itself, beside those of the stage.

use crate::support::*;
use joggle_pool::{Builder, OwnerTag, SubmitOptions};
use std::task::Poll;

#[test]
fn the_pool_sees_only_its_own_jobs() {
    let (pool, mut attachment, stage) = start(1, 4);
    let call = Task::suspended(stage.call(Job::Echo(1)));
    let direct = pool.submit(Job::Echo(2)).unwrap();
    // There is one worker, so both jobs have completed once a third has begun.
    let (job, latch) = held();
    let _third = Task::suspended(stage.call(job));
    latch.await_start();

    assert_eq!(pool.next_notice().map(|notice| notice.id), Some(direct));
    assert_eq!(pool.next_notice(), None);
    let mut taken = Vec::new();
    pool.take_batch(4, &mut taken);
    assert_eq!(taken.iter().map(|it| it.id).collect::<Vec<_>>(), [direct]);
    assert_eq!(call.finish(&mut attachment).unwrap(), 1);
}

#[test]
fn the_stage_sees_only_its_own_jobs() {
    let (pool, mut attachment, stage) = start(1, 4);
    let options = SubmitOptions { owner: OwnerTag(7), deadline: None };
    let direct = pool.submit_with(Job::Echo(1), options).unwrap();
    let call = Task::suspended(stage.call(Job::Echo(2)));
    call.await_wake(&mut attachment);

    let notice = pool.next_notice().expect("the turn left the notice alone");
    assert_eq!((notice.id, notice.owner), (direct, OwnerTag(7)));
    // The future has been notified, and has yet to take its outcome.
    let mut taken = Vec::new();
    pool.take_batch(4, &mut taken);
    assert_eq!(taken.len(), 1);
    assert_eq!(call.ended().unwrap(), 2);
}

#[test]
fn a_retirement_service_sees_only_its_own_closes() {
    let cleanup = |job| match job {
        Job::Held { began, .. } => began.send(()).map(|()| HELD).unwrap(),
        _ => 1,
    };
    let builder = Builder::new().max_workers(1);
    let (service, mut attachment, closer) = builder.attach_retirement(cleanup).unwrap();
    let own = |job| service.reserve().unwrap().own(job);
    let close = Task::suspended(closer.close(own(Job::Echo(0))));
    let direct = own(Job::Echo(0)).close();
    let (job, latch) = held();
    drop(own(job));
    latch.await_start();

    assert_eq!(service.next_notice().map(|notice| notice.id), Some(direct));
    assert_eq!(service.next_notice(), None);
    assert_eq!(service.take_now(direct), Ok(Poll::Ready(Ok(1))));
    assert_eq!(close.finish(&mut attachment), Ok(1));
}
