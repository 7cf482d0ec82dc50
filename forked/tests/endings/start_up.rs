//! Starting a service with too little: which failures are errors (A1, L14), and which abort.

use crate::support::{Service, call, one_worker};
use joggle_baselines::alloc::{self, Mode};
use joggle_forked::{Ended, Ending, reached, run_variant};
use joggle_pool::{OpenError, StartError};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Error,
    Abort,
    /// There is no such allocation elsewhere, except under `ci/boxed-locks`.
    AbortOnDarwin,
}

/// The pool's own allocations, in order. Those of `std::thread::Builder::spawn` follow.
const SITES: &[(&str, Failure)] = &[
    ("the operation", Failure::Abort),
    ("the wake channel", Failure::Abort),
    ("the entries", Failure::Error),
    ("the deadline heap", Failure::Error),
    ("the deadline index", Failure::Error),
    ("the cancellation tokens", Failure::Error),
    ("the shared state", Failure::Abort),
    ("the shared state's mutex", Failure::AbortOnDarwin),
    ("the shared state's condition variable", Failure::AbortOnDarwin),
    ("the join handles", Failure::Error),
    ("the count of exited workers", Failure::Abort),
    ("that count's mutex", Failure::AbortOnDarwin),
    ("the shutdown token", Failure::Abort),
    ("the shutdown token's mutex", Failure::AbortOnDarwin),
    ("the shutdown token's condition variable", Failure::AbortOnDarwin),
];

/// No allocation that aborts is larger, though the limits below ask for far more.
const FIXED_SIZE: usize = 1024;

/// Starts a service whose `nth` allocation fails.
fn start_starved(kind: usize, nth: usize) -> Ended {
    run_variant(nth * Service::KINDS + kind, |variant| {
        reached();
        let counted = alloc::enter(Mode::Counted);
        alloc::fail_after(Some(variant / Service::KINDS));
        let started = Service::try_start(variant, one_worker().max_workers(2).max_jobs(10_000));
        drop(counted);
        match started {
            Ok(_) => println!("started"),
            Err(StartError::Open(OpenError::OutOfMemory)) => {
                println!("refused, holding {} bytes", alloc::counts().live_bytes);
            }
            Err(other) => panic!("{other}"),
        }
    })
}

fn assert_small_abort(ended: &Ended) {
    ended.ends(Ending::ABORT).says("memory allocation of ");
    let mut words = ended.output.split_whitespace().skip_while(|&word| word != "allocation");
    let bytes: usize = words.nth(2).unwrap().parse().unwrap();
    assert!(bytes <= FIXED_SIZE, "an allocation that grows with the limits aborts; {ended}");
}

#[test]
fn each_allocation_of_a_start_fails_as_listed() {
    let boxed_locks = cfg!(target_vendor = "apple") || option_env!("JOGGLE_BOXED_LOCKS").is_some();
    let sites =
        SITES.iter().filter(|(_, failure)| *failure != Failure::AbortOnDarwin || boxed_locks);
    for kind in 0..Service::KINDS {
        let mut starts = (0..).map(|nth| start_starved(kind, nth));
        for (site, failure) in sites.clone() {
            let ended = starts.next().unwrap();
            println!("that was {site}");
            if *failure == Failure::Error {
                ended.ends(Ending::SURVIVED).says("refused, holding 0 bytes");
            } else {
                assert_small_abort(&ended);
            }
        }
        // How many allocations a spawn makes is up to std.
        let mut in_spawns = 0;
        for ended in starts.take_while(|ended| !ended.output.contains("started")) {
            assert_small_abort(&ended);
            in_spawns += 1;
        }
        assert!(in_spawns >= 2, "each worker's spawn allocates");
    }
}

#[test]
fn a_thread_that_cannot_be_had_is_an_error() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            reached();
            let error = Service::try_start(kind, one_worker().stack_size(1 << 60)).err();
            assert!(matches!(error, Some(StartError::Spawn(_))), "{error:?}");
        })
        .ends(Ending::SURVIVED);
    }
}

#[test]
fn a_descriptor_that_cannot_be_had_is_an_error() {
    for kind in 0..Service::KINDS {
        run_variant(kind, |kind| {
            let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
            setrlimit(Resource::RLIMIT_NOFILE, 3, hard).unwrap();
            reached();
            println!("{}", Service::try_start(kind, one_worker()).err().unwrap());
            setrlimit(Resource::RLIMIT_NOFILE, soft, hard).unwrap();
            let (service, mut wakes) = Service::start(kind);
            assert!(service.finish(&mut wakes, call(|| ())));
        })
        .ends(Ending::SURVIVED)
        .says("the wake pipe could not be made: Too many open files");
    }
}
