//! Each promise of `joggle::pool` fires on a planted fault.
//!
//! The pool here is sound until `PLANTED` names a fault. Each test runs this binary again with one
//! named, and reads the report.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

use joggle::pool::{Exception, Job, Pool, Promise, Promise::*};
use std::collections::{BTreeSet, VecDeque};
use std::io::{PipeReader, PipeWriter, Read, Write, pipe};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard};
use std::{env, mem, thread};

fn planted(fault: &str) -> bool {
    static PLANTED: LazyLock<String> = LazyLock::new(|| env::var("PLANTED").unwrap_or_default());
    *PLANTED == fault
}

#[derive(Default)]
struct State {
    queue: VecDeque<(u32, Job)>,
    /// The jobs that are queued or running.
    unfinished: BTreeSet<u32>,
    submitted: u32,
    /// How often the pool has become empty.
    generation: u32,
    workers: usize,
    is_closed: bool,
}

#[derive(Default)]
struct Shared(Mutex<State>, Condvar);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn wait_until(&self, is_over: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.1.wait_while(self.lock(), |state| !is_over(state)).unwrap()
    }

    fn finish(&self, id: u32) {
        let mut state = self.lock();
        state.unfinished.remove(&id);
        state.generation += u32::from(state.unfinished.is_empty());
        if !planted("silent_end") {
            self.1.notify_all();
        }
    }

    fn work(&self) {
        loop {
            let is_leaving = |state: &State| state.is_closed && !planted("workers_stay");
            let mut state = self.wait_until(|state| is_leaving(state) || !state.queue.is_empty());
            let next =
                if planted("lifo") { state.queue.pop_back() } else { state.queue.pop_front() };
            let Some((id, job)) = next else { return };
            drop(state);
            if planted("ends_early") {
                self.finish(id);
            }
            if planted("runs_twice") {
                // SAFETY: a job owns no memory, and the run ends as the second copy starts.
                unsafe { std::ptr::read(&job) }.run();
            }
            let has_panicked = catch_unwind(AssertUnwindSafe(|| job.run())).is_err();
            self.finish(id);
            if has_panicked && planted("panic_ends_worker") {
                return;
            }
        }
    }
}

/// Starts a worker for each job, up to its limit. A shutdown drains it, and a drop discards.
struct Sample<const HAS_EXCEPTIONS: bool = false> {
    shared: Arc<Shared>,
    limit: usize,
    pipe: Option<(PipeReader, PipeWriter)>,
}

impl<const HAS_EXCEPTIONS: bool> Sample<HAS_EXCEPTIONS> {
    /// Says whether there is a worker now.
    fn grow(&self, state: &mut State) -> bool {
        while state.workers < self.limit + usize::from(planted("extra_worker")) {
            let shared = Arc::clone(&self.shared);
            match thread::Builder::new().spawn(move || shared.work()) {
                Ok(_) => state.workers += 1,
                Err(_) if planted("retries_spawn") => continue,
                Err(_) if planted("retries_later_spawn") && state.workers > 0 => continue,
                Err(_) if planted("counts_failed_spawn") && state.workers > 0 => state.workers += 1,
                Err(_) => {}
            }
            break;
        }
        state.workers > 0 || planted("strands_job")
    }

    fn close(&self, discards: bool) {
        let mut state = self.shared.lock();
        state.is_closed = true;
        let discarded = if discards { mem::take(&mut state.queue) } else { VecDeque::new() };
        drop(state);
        self.shared.1.notify_all();
        for (id, job) in discarded {
            if planted("forgets_job") {
                mem::forget(job)
            } else {
                drop(job)
            }
            self.shared.finish(id);
        }
        if !planted("no_join") {
            drop(self.shared.wait_until(|state| state.unfinished.is_empty()));
        }
    }
}

impl<const HAS_EXCEPTIONS: bool> Pool for Sample<HAS_EXCEPTIONS> {
    type Handle = u32;
    #[rustfmt::skip]
    const PROMISES: &[Promise] = &[
        DropJoins, DropDiscards, ShutDownJoins, ShutDownDrains, StartsInOrder, OutlivesPanics,
        WakesAllWaiters, FreesThreads, FreesDescriptors, FreesMemory,
    ];
    const EXCEPTIONS: &[Exception] = match HAS_EXCEPTIONS {
        true => &[
            Exception::SubmitBlocks,
            Exception::RunsJobsOnCaller,
            Exception::ShrinksAfterFailedSpawn,
            Exception::StrandsJobsAfterFailedSpawn,
        ],
        false => &[],
    };

    fn start(workers: usize) -> Option<Self> {
        let limit = if planted("one_worker") { 1 } else { workers };
        let pipe = Some(pipe().ok().filter(|_| !planted("never_starts"))?);
        Some(Self { shared: Arc::default(), limit, pipe })
    }

    fn submit(&self, job: Job) -> Option<u32> {
        let has_room = |state: &State| state.is_closed || state.unfinished.len() <= self.limit;
        let mut state =
            self.shared.wait_until(|state| has_room(state) || !planted("submit_blocks"));
        if planted("runs_on_caller") && !has_room(&state) {
            drop(state);
            job.run();
            return Some(u32::MAX);
        }
        let is_full = planted("leaks_slots") && state.submitted > 1;
        if state.is_closed || is_full {
            if planted("drops_under_lock") {
                drop(job);
            }
            return None;
        }
        let (has_worker, id) = (self.grow(&mut state), state.submitted);
        state.submitted += 1;
        if planted("loses_job") && state.queue.len() > 1 {
            return Some(id);
        }
        if has_worker || planted("keeps_refused") {
            state.unfinished.extend(has_worker.then_some(id));
            state.queue.push_back((id, job));
            self.shared.1.notify_all();
        }
        has_worker.then_some(id)
    }

    fn wait(&self, id: u32) {
        if planted("unwraps_eintr") {
            let (reader, writer) = self.pipe.as_ref().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| { writer }.write_all(&[0]));
                assert_eq!({ reader }.read(&mut [0]).unwrap(), 1);
            });
        }
        drop(self.shared.wait_until(|state| !state.unfinished.contains(&id)));
    }

    fn cancel(&self, id: u32) -> bool {
        let mut state = self.shared.lock();
        let Some(place) = state.queue.iter().position(|it| it.0 == id) else { return false };
        if !planted("cancel_keeps") {
            let job = state.queue.remove(place);
            drop((state, job));
            self.shared.finish(id);
        }
        true
    }

    fn wait_idle(&self) {
        let generation = self.shared.lock().generation;
        let has_emptied =
            |state: &State| state.generation != generation && !planted("no_generation");
        drop(self.shared.wait_until(|state| state.unfinished.is_empty() || has_emptied(state)));
    }

    fn shut_down(&self) {
        self.close(planted("shut_down_discards"));
    }
}

impl<const HAS_EXCEPTIONS: bool> Drop for Sample<HAS_EXCEPTIONS> {
    fn drop(&mut self) {
        self.close(!planted("drop_drains"));
        if planted("keeps_pipe") {
            mem::forget(self.pipe.take());
        } else if planted("keeps_memory") {
            mem::forget(Arc::clone(&self.shared));
        }
    }
}

joggle::pool::qualify!(sound: Sample);

/// Searches long enough for every planted fault, and stops at the first finding.
mod hunt {
    use super::Sample;

    macro_rules! hunts {
        ($($name:ident($($fault:ident)?) $check:ident;)+) => {$(
            #[joggle::test(runs = 20_000, faults($($fault)?))]
            #[ignore = "the tests below run it, with a fault planted"]
            fn $name() {
                joggle::pool::$check::<Sample>();
            }
        )+};
    }

    #[joggle::test(runs = 300, faults(spawn))]
    #[ignore = "the tests below run it, with a fault planted"]
    fn with_exceptions() {
        joggle::pool::check::<Sample<true>>();
    }

    hunts! { no_faults() check; panics() check_with_panics; spawn(spawn) check; eintr(eintr) check; }
}

fn search(fault: &str, test: &str, seed: u32) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--ignored", "--exact", &format!("hunt::{test}")]).env("PLANTED", fault);
    command.env("JOGGLE_SEED", seed.to_string()).env("RUST_BACKTRACE", "0");
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// One fault may break several promises, and a search ends at the first. So every search must find
/// something, and one of them must find this.
fn report_of(fault: &str, test: &str, finding: &str) -> String {
    let mut reports = (0..20).map(|seed| search(fault, test, seed)).inspect(|report| {
        assert!(report.contains("FINDING") && report.contains("Pool::start("), "{report}");
    });
    reports.find(|report| report.contains(&format!("FINDING {finding}"))).expect(finding)
}

macro_rules! plant {
    ($($fault:ident in $test:ident breaks $finding:literal;)+) => {$(
        #[test]
        fn $fault() {
            report_of(stringify!($fault), stringify!($test), $finding);
        }
    )+};
}

plant! {
    runs_twice in no_faults breaks "runs-once (run-twice)";
    loses_job in no_faults breaks "runs-once (job-lost)";
    forgets_job in no_faults breaks "runs-once (job-leaked)";
    keeps_refused in spawn breaks "runs-once (refused-job-ran)";
    extra_worker in no_faults breaks "workers (too-many)";
    one_worker in no_faults breaks "workers (too-few)";
    panic_ends_worker in panics breaks "workers (too-few)";
    counts_failed_spawn in spawn breaks "workers (worker-lost)";
    strands_job in spawn breaks "workers (job-stranded)";
    lifo in no_faults breaks "order (overtaken)";
    ends_early in no_faults breaks "wait (returned-early)";
    silent_end in no_faults breaks "wait (never-returns)";
    no_generation in no_faults breaks "wait (waiter-left-behind)";
    cancel_keeps in no_faults breaks "cancel (cancelled-job-ran)";
    no_join in no_faults breaks "shutdown (returned-early)";
    shut_down_discards in no_faults breaks "shutdown (not-drained)";
    drop_drains in no_faults breaks "shutdown (not-discarded)";
    never_starts in no_faults breaks "available (start-failed)";
    leaks_slots in no_faults breaks "available (empty-pool-refused)";
    unwraps_eintr in eintr breaks "available (call-panicked)";
    drops_under_lock in no_faults breaks "hang (submit)";
    retries_spawn in spawn breaks "hang (retries-first-spawn)";
    retries_later_spawn in spawn breaks "hang (retries-spawn)";
    runs_on_caller in no_faults breaks "workers (too-many)";
    submit_blocks in no_faults breaks "hang (submit)";
    workers_stay in no_faults breaks "leak (threads)";
    keeps_pipe in no_faults breaks "leak (descriptors)";
    keeps_memory in no_faults breaks "leak (bytes)";
}

#[test]
fn an_exception_allows_what_it_names_and_no_more() {
    for fault in ["submit_blocks", "runs_on_caller", "counts_failed_spawn", "strands_job"] {
        let report = search(fault, "with_exceptions", 0);
        assert!(report.contains("1 passed"), "{fault}: {report}");
    }
    report_of("extra_worker", "with_exceptions", "workers (too-many)");
}

#[test]
fn a_workload_is_shrunk_to_a_few_lines() {
    let report = report_of("drops_under_lock", "no_faults", "hang (submit)");
    let lines: Vec<_> = report.lines().filter_map(|it| it.strip_prefix("note:     ")).collect();
    let expected = [
        "let pool = Pool::start(1);",
        "pool.shut_down();",
        "let a = pool.submit(job(|| {}).on_drop(|| { let b = pool.submit(|| {}); }));",
        "drop(pool);",
    ];
    assert_eq!(lines, expected, "{report}");
}
