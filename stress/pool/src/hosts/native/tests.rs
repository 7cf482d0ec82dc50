//! Each test has a process to itself, since a failed run leaves its threads behind.

use super::Native as H;
use crate::catalogue::sites::Rates;
use crate::hosts::{Conditions, LabHost, lock};
use crate::note::Item;
use joggle_engine::{Budget, Detail, Fault, Faults, Plan, Run, Seed, Verdict};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, ThreadOptions};
use nix::sys::pthread::{pthread_kill, pthread_self};
use nix::sys::signal::Signal;
use rusty_fork::rusty_fork_test;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

type Fd = <H as Host>::Fd;

/// Enough to draw every way of watching the pipe.
const SEEDS: std::ops::Range<u64> = 0..9;
const WORKER: ThreadOptions = ThreadOptions { name: "worker", stack_size: 256 << 10 };
const ROOMY: Budget = Budget { expected: 100, hostile: 10_000, fair: 10_000 };
const TIGHT: Budget = Budget { expected: 10, hostile: 10, fair: 50 };

fn run_with(seed: u64, budget: Budget, faults: Vec<Fault>, main: fn()) -> Run {
    let conditions = Conditions {
        plan: &Plan { faults: Faults::Scripted(faults), ..Plan::seeded(Seed(seed)) },
        detail: Detail::Trace,
        catalogue: &crate::catalogue(),
        budget,
        rates: Rates::default(),
        pipe_capacity: 1,
        swallow_wake: false,
        uptime: 0,
    };
    H::execute(conditions, main)
}

fn run(seed: u64, main: fn()) -> Run {
    run_with(seed, ROOMY, Vec::new(), main)
}

/// Gives the texts of the steps of all the runs.
#[track_caller]
fn always_passes(main: fn()) -> BTreeSet<String> {
    let steps = SEEDS.flat_map(|seed| {
        let run = run(seed, main);
        assert_eq!(run.verdict, Verdict::Passed, "seed {seed}");
        run.trace.unwrap().steps
    });
    steps.map(|step| step.text).collect()
}

fn cause(run: &Run) -> &str {
    run.violation().map_or("none", |violation| &violation.cause)
}

fn waits(run: &Run) -> Vec<&str> {
    run.trace.iter().flat_map(|trace| &trace.stuck).map(|stuck| &*stuck.waits_for).collect()
}

fn start<T: Send + Sync + 'static>(shared: &Arc<T>, body: fn(&T)) {
    let shared = Arc::clone(shared);
    H::start(Item { noun: "client", number: 1 }, move || body(&shared));
}

fn pipe() -> (Fd, Fd) {
    let (read, write) = H::pipe().unwrap();
    for flag in [FdFlag::NonBlocking, FdFlag::CloseOnExec, FdFlag::NoSigPipe] {
        [&read, &write].into_iter().for_each(|end| H::set_flag(end, flag).unwrap());
    }
    (read, write)
}

/// Stands for a thread that has no core for a while.
fn pause() {
    thread::sleep(Duration::from_millis(1));
}

rusty_fork_test! {
    #[test]
    fn settling_waits_for_each_notified_thread_and_no_other() {
        always_passes(|| {
            let shared = Arc::new((H::mutex(0), H::condvar()));
            H::notify_all(&shared.1);
            drop(H::lock(&shared.0));
            for _ in 0..4 {
                start(&shared, |(woken, condvar)| {
                    let mut woken = H::wait(condvar, H::lock(woken), None);
                    pause();
                    *woken += 1;
                });
            }
            H::settle();
            let notifiers: [(fn(&_), _); 3] =
                [(H::notify_one, 1), (H::notify_one, 2), (H::notify_all, 4)];
            for (notify, woken) in notifiers {
                notify(&shared.1);
                H::settle();
                assert_eq!((*H::lock(&shared.0), H::next_timer()), (woken, None));
            }
        });
    }

    #[test]
    fn settling_waits_for_a_reader_whose_pipe_is_readable() {
        let steps = always_passes(|| {
            let (read, write) = pipe();
            let shared = Arc::new((read, AtomicUsize::new(0)));
            start(&shared, |(read, bytes)| {
                while bytes.load(SeqCst) < 5 {
                    assert_eq!(H::poll(read, None), Ok(true));
                    bytes.fetch_add(H::read(read, &mut [0; 8]).unwrap(), SeqCst);
                }
            });
            for written in 1..=5 {
                H::write(&write, &[1]).unwrap();
                H::settle();
                assert_eq!(shared.1.load(SeqCst), written);
            }
        });
        assert_eq!(steps.iter().filter(|text| text.starts_with("waits for the pipe")).count(), 3);
    }

    #[test]
    fn a_timer_is_reported_even_if_it_has_ended_since() {
        always_passes(|| {
            let woke = Arc::new(AtomicUsize::new(0));
            start(&woke, |woke| {
                H::sleep(Duration::from_millis(3));
                woke.store(1, SeqCst);
            });
            H::settle();
            let was_asleep = woke.load(SeqCst) == 0;
            while woke.load(SeqCst) == 0 {
                pause();
            }
            assert!(H::next_timer().is_some() || !was_asleep);
        });
    }

    #[test]
    fn a_stray_signal_wakes_nobody() {
        always_passes(|| {
            let (read, write) = pipe();
            let shared = Arc::new((read, Mutex::new(0)));
            start(&shared, |(read, thread)| {
                *lock(thread) = pthread_self() as u64;
                assert_eq!(H::poll(read, None), Ok(true));
            });
            H::settle();
            for _ in 0..3 {
                pthread_kill(*lock(&shared.1) as _, Signal::SIGURG).unwrap();
                pause();
            }
            H::write(&write, &[1]).unwrap();
        });
    }

    #[test]
    fn bytes_left_in_the_pipe_hang_only_an_edge_triggered_reader() {
        let runs: Vec<_> = SEEDS.map(|seed| run(seed, || {
            let (read, write) = pipe();
            H::write(&write, &[1]).unwrap();
            (0..2).for_each(|_| assert_eq!(H::poll(&read, None), Ok(true)));
            H::fail(joggle_engine::Violation::new("A5", "returned", ""));
        })).collect();
        for run in &runs {
            let is_edge = run.trace.as_ref().unwrap().steps.last().unwrap().text.contains("edge");
            assert_eq!(cause(run), if is_edge { "hang" } else { "returned" });
        }
        assert!(runs.iter().any(|run| waits(run) == ["the wake descriptor"]));
    }

    #[test]
    fn a_cycle_of_locks_is_a_hang_that_says_who_waits() {
        let run = run(1, || {
            let locks = Arc::new([H::mutex(()), H::mutex(())]);
            locks.iter().for_each(|mutex| drop(H::lock(mutex)));
            let _first = H::lock(&locks[0]);
            start(&locks, |locks| drop((H::lock(&locks[1]), H::lock(&locks[0]))));
            H::settle();
            drop(H::lock(&locks[1]));
        });
        assert_eq!((cause(&run), waits(&run)), ("hang", vec!["a lock"; 2]));
    }

    #[test]
    fn spinning_for_a_slow_thread_is_no_livelock_and_spinning_for_ever_is() {
        let patient = run_with(1, TIGHT, Vec::new(), || {
            let flag = Arc::new(H::atomic(0));
            start(&flag, |flag| {
                thread::sleep(Duration::from_millis(200));
                H::store(flag, 1, SeqCst);
            });
            while H::load(&flag, SeqCst) == 0 {}
        });
        assert_eq!(patient.verdict, Verdict::Passed);
        let endless = run_with(1, TIGHT, Vec::new(), || while H::load(&H::atomic(0), SeqCst) == 0 {});
        assert_eq!(cause(&endless), "livelock");
    }

    #[test]
    fn a_thread_that_is_stuck_outside_the_host_is_named() {
        let run = run(1, || H::join(H::spawn(WORKER, || loop { thread::park() }).unwrap()));
        assert_eq!((cause(&run), waits(&run)), ("stuck-outside-host", vec!["a worker to end"]));
        assert!(run.violation().unwrap().message.contains("worker 1"));
    }

    #[test]
    fn a_panic_that_ends_a_thread_is_a_finding() {
        let run = run(1, || H::join(H::spawn(WORKER, || panic!("planted")).unwrap()));
        assert_eq!(cause(&run), "escaped-panic");
    }

    #[test]
    fn a_thread_or_descriptor_that_the_host_never_saw_is_a_leak() {
        assert_eq!(run(1, || drop(H::spawn(WORKER, pause))).verdict, Verdict::Passed);
        let descriptor = run(1, || std::mem::forget(std::io::pipe().unwrap().0));
        assert_eq!(cause(&descriptor), "process-descriptor");
        let thread = run(1, || drop(thread::spawn(|| loop { thread::park() })));
        assert_eq!(cause(&thread), "process-thread");
    }

    #[test]
    fn the_kernel_refuses_threads_and_descriptors_once() {
        always_passes(|| {
            H::inject(Site::PipeCreate);
            assert_eq!(H::pipe().err(), Some(Errno::EMFILE));
            H::inject(Site::ThreadSpawn);
            assert!(H::spawn(WORKER, || unreachable!()).is_err());
            let (_ends, thread) = (pipe(), H::spawn(WORKER, || H::park("nothing")).unwrap());
            let resources = H::resources();
            assert_eq!((resources.refusals, resources.descriptors, resources.workers), (2, 2, 1));
            H::unpark(joggle_engine::TaskId(1));
            H::join(thread);
        });
    }

    #[test]
    fn only_a_real_signal_could_end_these_waits() {
        let steps = always_passes(|| {
            let (read, _write) = pipe();
            H::inject(Site::WakeWait);
            assert_eq!(H::poll(&read, None), Err(Errno::EINTR));
        });
        assert!(steps.contains("is woken by a signal"));
    }

    #[test]
    fn a_full_pipe_holds_real_bytes() {
        let fault = Fault { site: "wake.write".into(), kind: "full_pipe".into(), hit: 1, onward: false };
        let run = run_with(1, ROOMY, vec![fault], || {
            let (read, write) = pipe();
            (0..2).for_each(|_| assert_eq!(H::write(&write, &[1]), Err(Errno::EAGAIN)));
            assert_eq!(H::read(&read, &mut [0; 512]), Ok(512));
        });
        assert_eq!(run.verdict, Verdict::Passed);
    }
}
