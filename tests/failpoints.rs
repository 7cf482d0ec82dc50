//! Failpoints as users set them. Their registry is process-wide, hence a binary of its own, and a
//! `FailScenario` in each test to keep the others out.

#![cfg(feature = "failpoints")]

mod support;

use fail::FailScenario;
use joggle_pool::{Cancelled, OpenError, StartError};
use std::sync::Mutex;
use support::*;

/// Starts a pool of three workers that must fail, and checks that none of them remains.
fn start_error(name: &str, actions: &str) -> StartError {
    let _scenario = FailScenario::setup();
    fail::cfg(name, actions).unwrap();
    let census = Census::default();
    let captured = Mutex::new(census.value());
    let started = sized(3, 4).start(move |(), _| captured.is_poisoned());
    assert_eq!(census.alive(), 0, "{name} left a worker behind");
    started.expect_err(name)
}

#[test]
fn a_failed_allocation_is_an_error() {
    for name in ["alloc.entries", "alloc.tokens", "alloc.deadlines", "alloc.threads"] {
        assert!(matches!(start_error(name, "return"), StartError::Open(OpenError::OutOfMemory)));
    }
}

#[test]
fn a_failed_pipe_reports_its_errno() {
    for (name, actions, errno) in [
        ("pipe.create", "return", libc::EMFILE),
        ("pipe.create", "return(enfile)", libc::ENFILE),
        ("pipe.configure", "4*off->return", libc::EPERM),
    ] {
        let error = start_error(name, actions);
        assert!(matches!(error, StartError::Pipe(it) if it.raw_os_error() == Some(errno)));
    }
}

#[test]
fn a_failed_spawn_joins_the_workers_before_it() {
    for started in 0..3 {
        let error = start_error("thread.spawn", &format!("{started}*off->return"));
        assert!(matches!(error, StartError::Spawn(it) if it.raw_os_error() == Some(libc::EAGAIN)));
    }
}

#[test]
fn interrupted_calls_are_made_again() {
    let _scenario = FailScenario::setup();
    let (pool, mut wakes) = sized(1, 1).start(|(), _| ()).unwrap();
    for name in ["wake.write", "wake.wait", "wake.read"] {
        fail::cfg(name, "3*return(EINTR)").unwrap();
    }
    pool.close();
    assert!(wakes.wait(Some(HANG)).is_some());
    assert!(!woken(&mut wakes), "the byte was left in the pipe");
}

#[test]
fn endless_interruption_does_not_restart_a_timeout() {
    let _scenario = FailScenario::setup();
    let (_pool, mut wakes) = sized(1, 1).start(|(), _| ()).unwrap();
    fail::cfg("wake.wait", "return(EINTR)").unwrap();
    assert!(wakes.wait(Some(std::time::Duration::from_millis(1))).is_none());
}

#[test]
fn a_write_to_a_full_pipe_is_not_made_again() {
    let _scenario = FailScenario::setup();
    let (pool, mut wakes) = sized(1, 1).start(|(), _| ()).unwrap();
    fail::cfg("wake.write", "1*return(EAGAIN)").unwrap();
    pool.close();
    assert!(!woken(&mut wakes), "the pipe only claimed to be full, so it should be empty");
}

#[test]
fn a_failpoint_holds_one_thread_while_a_cancellation_overtakes_it() {
    let _scenario = FailScenario::setup();
    let (census, gate) = (Census::default(), Gate::new());
    let inside = gate.clone();
    fail::cfg_callback("job.finish", move || inside.pass()).unwrap();
    let (pool, mut wakes) = sized(1, 1).start(|value: OnDrop, _| value).unwrap();
    let (id, epoch) = (pool.submit(census.value()).unwrap(), pool.epoch());
    gate.reached.wait();
    assert!(matches!(pool.cancel(id), Ok(Cancelled::Running)));
    gate.open();
    await_some(&mut wakes, || pool.epoch_moved(epoch).unwrap().then_some(()));
    assert_eq!(census.alive(), 0);
}
