//! Failures of the wake pipe (A6). The kernel gives each errno, unless a case names a failpoint.

use crate::support::{Service, call, held, on_each_worker, park_for_ever};
use joggle_forked::{Ending, reached, run, run_variant};
use joggle_pool::WakeReader;
use nix::sys::signal::{self, SigHandler, Signal};
use nix::{pty, unistd};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::{iter, mem};

/// The numbers of a service's descriptors, so that a case can put something else behind them.
#[derive(Clone, Copy)]
struct Ends {
    read: RawFd,
    write: RawFd,
}

fn start(kind: usize) -> (Service, WakeReader, Ends) {
    // A pipe takes the lowest free numbers, so the service's pipe gets the same as this one.
    let ends = unistd::pipe().map(|(r, w)| Ends { read: r.as_raw_fd(), write: w.as_raw_fd() });
    let (service, wakes) = Service::start(kind);
    assert_eq!(wakes.as_raw_fd(), ends.unwrap().read);
    (service, wakes, ends.unwrap())
}

fn borrow(number: RawFd) -> mem::ManuallyDrop<OwnedFd> {
    // SAFETY: the number is open, and is never closed through this value.
    mem::ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) })
}

fn replace(number: RawFd, with: impl AsFd) {
    unistd::dup2(with, &mut borrow(number)).unwrap();
}

fn read_only() -> File {
    File::open("/dev/null").unwrap()
}

fn write_only() -> File {
    File::options().write(true).open("/dev/null").unwrap()
}

fn default_sigpipe() {
    // SAFETY: the default action runs none of our code.
    unsafe { signal::signal(Signal::SIGPIPE, SigHandler::SigDfl) }.unwrap();
}

type Breakage = (&'static str, fn(Ends));

const BREAKAGES: [Breakage; 3] = [
    ("EBADF", |ends| replace(ends.write, read_only())),
    ("EPIPE", |ends| replace(ends.read, read_only())),
    // A terminal whose master has closed.
    ("EIO", |ends| replace(ends.write, pty::openpty(None, None).unwrap().slave)),
];

/// Breaks the pipe of each service in each way, has `write` cause a wake, and expects the abort.
fn each_breakage_aborts(write: fn(&Service, &dyn Fn())) {
    for variant in 0..BREAKAGES.len() * Service::KINDS {
        let errno = BREAKAGES[variant / Service::KINDS].0;
        run_variant(variant, |variant| {
            let (service, _wakes, ends) = start(variant);
            write(&service, &|| BREAKAGES[variant / Service::KINDS].1(ends));
        })
        .ends(Ending::ABORT)
        .says(&format!("joggle-pool: the wake write failed with {errno}: "));
    }
}

/// The caller has made its last transition before the pipe breaks, so only the worker can write.
fn write_on_the_worker(service: &Service, break_pipe: &dyn Fn()) {
    let (call, running) = held(reached);
    drop(service.queue(call));
    let release = running();
    break_pipe();
    drop(release);
    park_for_ever();
}

/// The worker never leaves its call, so only the caller can write.
fn write_on_the_caller(service: &Service, break_pipe: &dyn Fn()) {
    let _stuck = service.occupy();
    break_pipe();
    match service {
        Service::Pool(pool) => {
            let id = pool.submit(call(|| ())).unwrap();
            reached();
            drop(pool.cancel(id));
        }
        Service::Retirement(service) => {
            let permit = service.reserve().unwrap();
            reached();
            drop(permit);
        }
    }
    std::process::exit(0);
}

#[test]
fn a_failed_write_on_a_worker_aborts() {
    each_breakage_aborts(write_on_the_worker);
}

#[test]
fn a_failed_write_on_a_caller_aborts() {
    each_breakage_aborts(write_on_the_caller);
}

#[test]
fn a_failed_write_aborts_even_if_standard_error_is_broken() {
    run(|| {
        let (service, _wakes, ends) = start(0);
        write_on_the_worker(&service, &|| {
            replace(io::stderr().as_raw_fd(), unistd::pipe().unwrap().1);
            replace(ends.write, read_only());
        });
    })
    .ends(Ending::ABORT)
    .never_says("joggle-pool:");
}

#[test]
fn a_failed_read_or_wait_aborts() {
    const CASES: [Breakage; 3] = [
        ("the wake read failed with EBADF", |ends| replace(ends.read, write_only())),
        ("the wake pipe's write end was closed", |ends| replace(ends.write, write_only())),
        ("the wake wait failed with EINVAL", |_| fail::cfg("wake.wait", "return(EINVAL)").unwrap()),
    ];
    for (variant, (message, _)) in CASES.iter().enumerate() {
        run_variant(variant, |variant| {
            let (_service, mut wakes, ends) = start(0);
            CASES[variant].1(ends);
            reached();
            wakes.wait(None);
        })
        .ends(Ending::ABORT)
        .says(message);
    }
}

#[test]
fn losing_the_read_end_with_sigpipe_at_its_default_is_fatal() {
    for kind in 0..Service::KINDS {
        let ended = run_variant(kind, |kind| {
            default_sigpipe();
            let (service, _wakes, ends) = start(kind);
            write_on_the_worker(&service, &|| replace(ends.read, read_only()));
        });
        if cfg!(target_vendor = "apple") {
            ended.ends(Ending::ABORT).says("the wake write failed with EPIPE");
        } else {
            ended.ends(Ending::Killed(Signal::SIGPIPE)).never_says("joggle-pool:");
        }
    }
}

#[test]
fn an_operation_that_raises_sigpipe_at_its_default_is_fatal() {
    for ended in on_each_worker(|| {
        default_sigpipe();
        let (reader, mut writer) = io::pipe().unwrap();
        drop(reader);
        reached();
        let _ = writer.write(b"x");
    }) {
        ended.ends(Ending::Killed(Signal::SIGPIPE));
    }
}

#[test]
fn dropping_the_reader_is_not_fatal_with_sigpipe_at_its_default() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            default_sigpipe();
            let (service, wakes) = Service::start(kind);
            drop(wakes);
            // The pipe starts armed, so this completion writes. The drop joins its writer.
            drop(service.occupy());
            drop(service);
            reached();
        })
        .ends(Ending::SURVIVED);
    }
}

#[test]
fn a_full_pipe_is_not_fatal() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            let (service, mut wakes, ends) = start(kind);
            let refusal = iter::repeat_with(|| unistd::write(&*borrow(ends.write), &[0]))
                .find_map(Result::err);
            assert_eq!(refusal, Some(nix::Error::EAGAIN));
            fail::cfg_callback("wake.write", reached).unwrap();
            // The second call begins only after the write for the first has been refused.
            let first = service.queue(call(|| ()));
            let second = service.occupy();
            assert!(first().is_ready());
            drop(second);
            assert!(service.finish(&mut wakes, call(|| ())));
        })
        .ends(Ending::SURVIVED);
    }
}

#[test]
fn interrupted_calls_are_retried_and_not_fatal() {
    const CALLS: [&str; 3] = ["write", "read", "wait"];
    // The second action aborts only if the call was retried through the whole burst.
    const AFTER_THE_BURST: [&str; 2] = ["off", "return(EIO)"];
    let case = |variant: usize| (CALLS[variant / 4], AFTER_THE_BURST[variant / 2 % 2]);
    for variant in 0..CALLS.len() * AFTER_THE_BURST.len() * Service::KINDS {
        let ended = run_variant(variant, |variant| {
            let (service, mut wakes) = Service::start(variant);
            let (name, then) = case(variant);
            fail::cfg(format!("wake.{name}"), &format!("100*return(EINTR)->{then}")).unwrap();
            reached();
            let look = service.queue(call(|| ()));
            assert!(wakes.wait(None).is_some());
            assert!(look().is_ready());
        });
        match case(variant) {
            (_, "off") => ended.ends(Ending::SURVIVED),
            (name, _) => ended.ends(Ending::ABORT).says(&format!("wake {name} failed with EIO")),
        };
    }
}
