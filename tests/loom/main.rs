//! The atomics that the pool uses outside its lock, under loom's model of weak memory.
//!
//! Apple silicon reorders what x86 does not, so no run on x86 can stand in for this.

mod host;

use host::{Loom, TICK};
use joggle_pool::{Builder, JobId, Lifecycle, Limits, Notify, Pool, WakeReader};
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::thread;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

/// Explores every execution with up to `preemptions` switches away from a runnable thread.
fn explore(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

fn echo(spin: Duration) -> (Pool<u8, u8, Loom>, WakeReader<Loom>) {
    let builder = Builder::<Loom>::on_host().max_workers(1).max_jobs(2).spin(spin);
    builder.start(|number, _| number).unwrap()
}

fn is_done(pool: &Pool<u8, u8, Loom>, id: JobId, number: u8) -> bool {
    pool.take_now(id).unwrap().map(|outcome| assert_eq!(outcome, Ok(number))) == Poll::Ready(())
}

#[test]
fn a_reader_that_ends_each_turn_at_once_loses_no_wake() {
    explore(3, || {
        let (pool, mut wakes) = echo(Duration::ZERO);
        for (id, number) in [1, 2].map(|number| (pool.submit(number).unwrap(), number)) {
            while !is_done(&pool, id, number) {
                wakes.wait(None);
            }
        }
    });
}

#[test]
fn a_reader_that_looks_only_within_turns_loses_no_wake() {
    explore(3, || {
        let (pool, mut wakes) = echo(Duration::ZERO);
        let mut pending = Vec::from([2, 1].map(|number| (pool.submit(number).unwrap(), number)));
        while !pending.is_empty() {
            let mut turn = wakes.wait(None).unwrap();
            loop {
                pending.retain(|&(id, number)| !is_done(&pool, id, number));
                if pending.is_empty() || !turn.changed() {
                    break;
                }
            }
        }
    });
}

#[test]
fn no_job_or_wake_depends_on_a_spin_seeing_its_interrupt() {
    explore(2, || {
        let (pool, mut wakes) = echo(2 * TICK);
        for number in [1, 2] {
            let id = pool.submit(number).unwrap();
            'job: loop {
                let mut turn = wakes.wait(None).unwrap();
                loop {
                    if is_done(&pool, id, number) {
                        break 'job;
                    } else if !turn.linger() {
                        break;
                    }
                }
            }
        }
    });
}

struct Silent;

impl Notify for Silent {
    fn notify(&self) {}
}

type Jobs = Lifecycle<(), (), Loom>;

fn one_slot() -> Jobs {
    Jobs::open(Limits::new(1, 1), Arc::new(Silent)).unwrap()
}

/// Checks that a job which sees the token that `cancel` sets also sees a write from before it.
fn token_publishes(cancel: fn(&Jobs, JobId)) {
    let (jobs, written) = (one_slot(), Arc::new(AtomicBool::new(false)));
    let id = jobs.submit(()).unwrap();
    let ((), completion) = jobs.claim().unwrap().begin();
    let writer = Arc::clone(&written);
    let job = thread::spawn(move || {
        if completion.context().is_cancelled() {
            assert!(written.load(Relaxed), "the token overtook an earlier write");
        }
        completion
    });
    writer.store(true, Relaxed);
    cancel(&jobs, id);
    assert!(job.join().unwrap().context().is_cancelled());
}

#[test]
fn a_token_publishes_what_came_before_it() {
    explore(3, || token_publishes(|jobs, id| assert!(jobs.cancel(id).is_ok())));
    explore(3, || token_publishes(|jobs, _| drop(jobs.cancel_all())));
}

#[test]
fn a_token_never_reaches_the_next_job_in_its_slot() {
    explore(3, || {
        let jobs = one_slot();
        let id = jobs.submit(()).unwrap();
        let (first, theirs) = (jobs.claim().unwrap(), jobs.clone());
        let canceller = thread::spawn(move || theirs.cancel(id).map(drop));
        let finisher = thread::spawn(move || drop(first));
        thread::yield_now();
        if jobs.submit(()).is_ok() {
            let ((), next) = jobs.claim().unwrap().begin();
            assert!(!next.context().is_cancelled());
        }
        canceller.join().unwrap().unwrap();
        finisher.join().unwrap();
    });
}
