//! The driver, on tokio and on an executor of thirty lines.

use crate::support::*;
use joggle_pool::Builder;
use joggle_pool::stage::{Driver, Reactor, Reason};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::task::{LocalSet, spawn_local};

/// An executor for one task, which sleeps in `poll`.
struct Plain {
    descriptor: OwnedFd,
    readable: Cell<bool>,
    deadline: Cell<Option<Instant>>,
}

impl Reactor for &Plain {
    fn poll_readable(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.readable.take() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn poll_deadline(&mut self, _: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        self.deadline.set(Some(deadline));
        if deadline <= Instant::now() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Plain {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut task = Task::new(future);
        loop {
            match task.poll() {
                Poll::Ready(value) => return value,
                Poll::Pending if task.is_woken() => continue,
                Poll::Pending => {}
            }
            let left = self.deadline.take().map(|at| at.saturating_duration_since(Instant::now()));
            let timeout = PollTimeout::try_from(left.unwrap_or(HANG)).unwrap();
            let mut watched = [PollFd::new(self.descriptor.as_fd(), PollFlags::POLLIN)];
            self.readable.set(poll(&mut watched, timeout).unwrap() > 0);
            assert!(self.readable.get() || left.is_some(), "the driver sleeps for ever");
        }
    }
}

fn on_tokio<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let bounded = async { tokio::time::timeout(HANG, future).await.expect("the test ends") };
    LocalSet::new().block_on(&runtime, bounded)
}

#[test]
fn any_executor_with_a_descriptor_and_a_timer_will_do() {
    let (_pool, attachment, stage) = start(1, 1);
    let descriptor = attachment.as_fd().try_clone_to_owned().unwrap();
    let plain = Plain { descriptor, readable: Cell::new(false), deadline: Cell::new(None) };
    let mut driver = Driver::new(attachment, &plain);
    for value in 0..100 {
        let output = plain.block_on(driver.run_until(stage.call(Job::Echo(value))));
        assert_eq!(output.unwrap().unwrap(), value);
    }
    let (job, latch) = held();
    let _holder = Task::suspended(stage.call(job));
    latch.await_start();
    let released = plain.block_on(driver.drain(Instant::now() + Duration::from_millis(2)));
    assert_eq!(released.unwrap().still_running, 1);
}

#[test]
fn a_reactor_that_fails_releases_the_stage() {
    struct Broken;
    impl Reactor for Broken {
        fn poll_readable(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Err(io::ErrorKind::Other.into()))
        }
        fn poll_deadline(&mut self, _: &mut Context<'_>, _: Instant) -> Poll<()> {
            Poll::Pending
        }
    }
    let (_pool, attachment, stage) = start(1, 1);
    let (job, _latch) = held();
    let call = Task::suspended(stage.call(job));
    let mut driver = Driver::new(attachment, Broken);
    assert_eq!(on_tokio(driver.run()).kind(), io::ErrorKind::Other);
    assert_eq!(call.ended().unwrap_err().reason, Reason::Retired);
}

#[test]
fn many_more_tasks_than_slots_all_finish_on_tokio() {
    let (_pool, attachment, stage) = start(2, 8);
    on_tokio(async {
        let mut driver = Driver::tokio(attachment).unwrap();
        spawn_local(async move { driver.run().await });
        let tasks: Vec<_> = (0..500).map(|n| spawn_local(stage.call(Job::Echo(n)))).collect();
        for (task, value) in tasks.into_iter().zip(0..) {
            assert_eq!(task.await.unwrap().unwrap(), value);
        }
    });
}

#[test]
fn a_flood_of_completions_starves_neither_sockets_nor_timers() {
    let (_pool, attachment, stage) = start(2, 256);
    let completions = Rc::new(Cell::new(0));
    on_tokio(async {
        for _ in 0..512 {
            let (stage, completions) = (stage.clone(), completions.clone());
            spawn_local(async move {
                while stage.call(Job::Echo(0)).await.is_ok() {
                    completions.set(completions.get() + 1);
                }
            });
        }
        let others = async {
            let (near, far) = tokio::net::UnixDatagram::pair().unwrap();
            while completions.get() < 5000 {
                tokio::time::sleep(Duration::from_millis(1)).await;
                near.send(b"x").await.unwrap();
                assert_eq!(far.recv(&mut [0]).await.unwrap(), 1);
            }
        };
        Driver::tokio(attachment).unwrap().run_until(others).await.unwrap();
    });
}

#[test]
fn a_sleeping_driver_hears_of_a_new_deadline_and_an_idle_one_is_never_polled() {
    let (_pool, attachment, stage) = start(1, 1);
    let (job, latch) = held();
    let _holder = Task::suspended(stage.call(job));
    latch.await_start();
    let polls = Rc::new(Cell::new(0));
    on_tokio(async {
        let (mut driver, counter) = (Driver::tokio(attachment).unwrap(), polls.clone());
        spawn_local(async move {
            let mut turns = pin!(driver.run());
            std::future::poll_fn(|context| {
                counter.set(counter.get() + 1);
                turns.as_mut().poll(context)
            })
            .await
        });
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(polls.get(), 2, "one turn, and one look before sleeping");
        let call = stage.call(Job::Echo(1)).deadline(Instant::now() + Duration::from_millis(1));
        assert_eq!(call.await.unwrap_err().reason, Reason::Expired);
    });
}

#[test]
fn an_actor_under_a_driver_awaits_its_notices() {
    let (_pool, attachment, stage) = start(1, 1);
    on_tokio(async {
        let mut owner = stage.new_owner();
        let actor = spawn_local(async move {
            owner.submit(Job::Echo(3), None).unwrap();
            let ticket = owner.notice().await.unwrap();
            owner.take(ticket)
        });
        let released = Driver::tokio(attachment).unwrap().drain(Instant::now() + HANG * 2).await;
        assert_eq!(released.unwrap().cancelled, 0);
        assert!(matches!(actor.await.unwrap(), Poll::Ready(Ok(3))));
    });
}

fn largest_instant() -> Instant {
    let steps = (0..94).rev().map(|power| Duration::from_nanos_u128(1 << power));
    steps.fold(Instant::now(), |at, step| at.checked_add(step).unwrap_or(at))
}

#[test]
fn a_deadline_at_the_largest_instant_never_expires() {
    let (_pool, attachment, stage) = start(1, 2);
    let (job, latch) = held();
    let never = largest_instant();
    on_tokio(async {
        // One job runs, one is queued, and one waits for a slot.
        let jobs = [job, Job::Echo(1), Job::Echo(2)];
        let calls = jobs.map(|job| spawn_local(stage.call(job).deadline(never)));
        let mut driver = Driver::tokio(attachment).unwrap();
        let nap = || tokio::time::sleep(Duration::from_millis(2));
        driver.run_until(nap()).await.unwrap();
        spawn_local(async move {
            nap().await;
            drop(latch);
        });
        assert_eq!(driver.drain(never).await.unwrap().cancelled, 0);
        for (call, output) in calls.into_iter().zip([HELD, 1, 2]) {
            assert_eq!(call.await.unwrap().unwrap(), output);
        }
    });
}

#[test]
fn a_long_spin_does_not_hold_up_the_event_loop() {
    let builder = Builder::new().max_workers(1).spin(HANG * 2);
    let (_pool, attachment, stage) = builder.attach(perform).unwrap();
    let (job, _latch) = held();
    let holder = Task::suspended(stage.call(job));
    on_tokio(async {
        let timer = tokio::time::sleep(Duration::from_millis(5));
        Driver::tokio(attachment).unwrap().run_until(timer).await.unwrap();
    });
    // Had the loop spun until the job gave up waiting, the call would have its output.
    assert_eq!(holder.ended().unwrap_err().reason, Reason::Retired);
}
