//! A child of `fork` has the parent's jobs and descriptors, and none of its workers.

use crate::support::{Call, OnDrop, Service, call, held, one_worker, owning, retirement, wait_for};
use joggle_forked::{Ending, reached, run, run_variant};
use joggle_pool::{GaveUpReason, Patience, ShutdownMode};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{self, ForkResult};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::process::{self, Command};
use std::task::{Context, Waker};
use std::time::Duration;

/// Gives `value` to `body` in a forked child, which must succeed, and then back to the parent.
fn in_child<T>(value: T, body: impl FnOnce(T)) -> T {
    // SAFETY: the other threads are the test harness's and a worker in a held call. They sleep,
    // holding no lock that the child takes.
    match unsafe { unistd::fork() }.unwrap() {
        ForkResult::Child => {
            // A child that hangs must not outlive the test.
            unistd::alarm::set(60);
            reached();
            process::exit(catch_unwind(AssertUnwindSafe(|| body(value))).is_err().into())
        }
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
            value
        }
    }
}

/// Forks each service with a call running and one queued. Whatever `child` does with its copy,
/// the queued input is destroyed once, and the parent's service goes on working.
fn parent_is_unharmed(child: fn(Service)) {
    for kind in 0..Service::KINDS {
        let ended = run_variant(kind, |kind| {
            let (service, mut wakes) = Service::start(kind);
            let release = service.occupy();
            drop(service.queue(owning(OnDrop(|| println!("destroyed")))));
            let service = in_child(service, child);
            println!("the child has ended");
            drop(release);
            assert!(service.finish(&mut wakes, call(|| ())));
        });
        ended.ends(Ending::SURVIVED).says("the child has ended\ndestroyed");
        assert_eq!(ended.output.matches("destroyed").count(), 1, "{ended}");
    }
}

#[test]
fn dropping_a_service_in_the_child_does_nothing() {
    parent_is_unharmed(drop);
}

#[test]
fn shutdown_in_the_child_returns_at_once() {
    parent_is_unharmed(|service| match service {
        Service::Pool(pool) => {
            let gave_up = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap_err();
            assert_eq!(gave_up.reason, GaveUpReason::Forked);
        }
        Service::Retirement(service) => service.shutdown().unwrap(),
    });
}

fn assert_refused<T>(use_of_the_service: impl FnOnce() -> T) {
    let payload = catch_unwind(AssertUnwindSafe(use_of_the_service)).err().expect("it panics");
    assert_eq!(payload.downcast_ref(), Some(&"a forked child cannot use its parent's pool"));
}

#[test]
fn queueing_work_in_the_child_panics() {
    parent_is_unharmed(|service| assert_refused(|| service.queue(call(|| ()))));
}

#[test]
fn dropping_permits_owners_and_futures_in_the_child_does_nothing() {
    let ended = run(|| {
        let noisy = || owning(OnDrop(|| println!("destroyed")));
        let (service, mut wakes) = retirement();
        let (pool, attachment, stage) = one_worker().attach(|call: Call, _| call()).unwrap();
        let (stuck, running) = held(|| ());
        pool.submit(stuck).unwrap();
        let _release = running();
        let mut queued = stage.call(noisy());
        assert!(Pin::new(&mut queued).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let (permit, owner) = (service.reserve().unwrap(), service.reserve().unwrap().own(noisy()));

        let inherited = in_child((permit, owner, queued, attachment), drop);
        println!("the child has ended");
        assert!(wakes.wait(Some(Duration::ZERO)).is_none(), "the child wrote a wake");
        drop(inherited);
        service.shutdown().unwrap();
    });
    ended.ends(Ending::SURVIVED).says("the child has ended\ndestroyed\ndestroyed");
    assert_eq!(ended.output.matches("destroyed").count(), 2, "{ended}");
}

#[test]
fn the_child_can_start_a_service_of_its_own() {
    parent_is_unharmed(|_inherited| {
        let (service, mut wakes) = Service::start(0);
        assert!(service.finish(&mut wakes, call(|| ())));
    });
}

#[test]
fn the_child_cannot_take_the_parents_wake() {
    run(|| {
        let (service, wakes) = Service::start(0);
        let look = service.queue(call(|| ()));
        // The wake for the first call is written before the second begins.
        let _stuck = service.occupy();
        let mut wakes = in_child(wakes, |mut wakes| {
            assert_refused(|| wakes.wait(None));
            assert_refused(|| wakes.drain());
        });
        assert!(wakes.wait(Some(Duration::ZERO)).is_some());
        assert!(wait_for(&mut wakes, look));
    })
    .ends(Ending::SURVIVED);
}

#[test]
fn the_wake_pipe_does_not_survive_exec() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            let pipes = || {
                let script = "for n in /dev/fd/*; do if [ -p $n ]; then echo $n; fi; done";
                Command::new("sh").args(["-c", script]).output().unwrap().stdout
            };
            let before = pipes();
            let (_service, wakes) = Service::start(kind);
            reached();
            assert_eq!(pipes(), before);
            // The same look does find an end that lacks the flag.
            let _copy = unistd::dup(&wakes).unwrap();
            assert_ne!(pipes(), before, "a copy of {} went unseen", wakes.as_raw_fd());
        })
        .ends(Ending::SURVIVED);
    }
}
