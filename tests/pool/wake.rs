//! When the descriptor is readable (A4, A5).
//!
//! The worker is held in a job throughout, so every wake is the test's own doing.

use crate::support::*;
use joggle_pool::{Handle, Pool, Turn, WakeReader};
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use std::os::fd::AsFd;

fn with_stuck_worker(test: impl FnOnce(&Pool<Task<()>, ()>, &mut WakeReader)) {
    let (pool, mut wakes) = task_pool(1, 4);
    let (_, gate) = occupy(&pool, |_| ());
    let _release = on_drop(move || gate.open());
    test(&pool, &mut wakes);
}

fn change(pool: &Handle<Task<()>, ()>) {
    pool.cancel(pool.submit(task(|_| ())).unwrap()).unwrap();
}

#[test]
fn changes_wake_and_questions_do_not() {
    with_stuck_worker(|pool, wakes| {
        let id = pool.submit(task(|_| ())).unwrap();
        assert!(pool.take_now(id).unwrap().is_pending());
        assert_eq!((pool.next_notice(), pool.expire()), (None, 0));
        assert!(!woken(wakes));
        pool.cancel(id).unwrap();
        assert!(woken(wakes));
        pool.close();
        assert!(woken(wakes));
        drop(pool.cancel_all());
        assert!(woken(wakes));
        assert!(!woken(wakes));
    });
}

#[test]
fn many_changes_write_one_byte() {
    with_stuck_worker(|pool, wakes| {
        (0..1000).for_each(|_| change(pool));
        assert_eq!(nix::unistd::read(&*wakes, &mut [0; 8]), Ok(1));
    });
}

#[test]
fn a_change_that_a_turn_has_reported_needs_no_wake() {
    with_stuck_worker(|pool, wakes| {
        let mut turn = wakes.drain();
        assert!(!turn.changed() && !turn.linger());
        change(pool);
        assert!(turn.changed() && !turn.changed());
        change(pool);
        assert!(turn.linger());
        assert!(!woken(wakes));
    });
}

#[test]
fn the_descriptor_shows_a_change_while_a_turn_is_held() {
    with_stuck_worker(|pool, wakes| {
        let registered = wakes.as_fd().try_clone_to_owned().unwrap();
        let mut watched = [PollFd::new(registered.as_fd(), PollFlags::POLLIN)];
        let mut turn = wakes.drain();
        for ask in [Turn::changed, Turn::linger, Turn::changed] {
            assert_eq!(poll(&mut watched, 0_u8), Ok(0));
            change(pool);
            assert_eq!(poll(&mut watched, 0_u8), Ok(1));
            assert!(ask(&mut turn) && !ask(&mut turn));
        }
    });
}

#[test]
fn the_descriptor_is_nonblocking_and_closes_on_exec() {
    let (_pool, wakes) = task_pool::<()>(1, 1);
    assert_ne!(fcntl(&wakes, FcntlArg::F_GETFL).unwrap() & OFlag::O_NONBLOCK.bits(), 0);
    assert_ne!(fcntl(&wakes, FcntlArg::F_GETFD).unwrap() & FdFlag::FD_CLOEXEC.bits(), 0);
}

#[test]
fn either_end_may_go_first() {
    let (pool, wakes) = task_pool(1, 2);
    let (_, gate) = occupy(&pool, |_| ());
    drop(wakes);
    // With the read end closed, this write would abort the process.
    change(&pool);
    gate.open();

    let (pool, mut wakes) = task_pool::<()>(1, 1);
    drop(pool);
    assert!(woken(&mut wakes));
    assert!(!woken(&mut wakes), "a closed write end would be readable for ever");
}
