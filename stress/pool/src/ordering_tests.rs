//! Each edge of the simulated host orders memory, and nothing else does.

use crate::catalogue::Rates;
use crate::diagnosis;
use crate::hosts::{Conditions, LabHost, Sim as H};
use joggle_engine::{Budget, Detail, Plan, Run, Seed, StepKind, Violation};
use joggle_pool::host::{FdFlag, Host, ThreadOptions};
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

type Atomic = <H as Host>::Atomic;

fn run(plan: &Plan, detail: Detail, is_weak: bool, main: fn()) -> Run {
    let conditions = Conditions {
        plan,
        detail,
        catalogue: &crate::catalogue(),
        budget: Budget { expected: 10, hostile: 1000, fair: 1000 },
        rates: Rates::default().with_stale_reads(is_weak),
        pipe_capacity: 512,
        swallow_wake: false,
        uptime: 0,
    };
    H::execute(conditions, main)
}

fn first_failure(is_weak: bool, main: fn()) -> Option<Run> {
    let runs = (0..500).map(|seed| run(&Plan::seeded(Seed(seed)), Detail::Trace, is_weak, main));
    runs.into_iter().find(|run| run.violation().is_some())
}

/// The diagnosis of the first failure.
fn notes(main: fn()) -> Vec<String> {
    let plan = first_failure(true, main).and_then(|run| run.plan).expect("it fails");
    diagnosis::notes(&plan, |plan, detail| run(plan, detail, true, main))
}

fn spawn(body: impl FnOnce() + Send + 'static) -> <H as Host>::Thread {
    H::spawn(ThreadOptions { name: "worker", stack_size: 0 }, body).unwrap()
}

/// A worker may not be the first to use a lock.
fn mutex<T: Send>(value: T) -> <H as Host>::Mutex<T> {
    let mutex = H::mutex(value);
    drop(H::lock(&mutex));
    mutex
}

fn expect_set(data: &Atomic) {
    if H::load(data, Relaxed) == 0 {
        H::fail(Violation::new("L8", "unset", "The data is not set."));
    }
}

/// One thread sets the data and then sends. Another expects the data if it receives.
fn pass_message<T: Send + Sync + 'static>(channel: T, send: fn(&T), receive: fn(&T) -> bool) {
    let shared = Arc::new((H::atomic(0), channel));
    let theirs = Arc::clone(&shared);
    spawn(move || {
        H::store(&theirs.0, 1, Relaxed);
        send(&theirs.1);
    });
    if receive(&shared.1) {
        expect_set(&shared.0);
    }
}

fn through_flag(store: Ordering, load: Ordering) {
    pass_message(
        (H::atomic(0), store, load),
        |it| H::store(&it.0, 1, it.1),
        |it| H::load(&it.0, it.2) == 1,
    );
}

#[test]
fn a_flag_orders_memory_only_with_release_and_acquire() {
    assert!(first_failure(true, || through_flag(Relaxed, Acquire)).is_some());
    assert!(first_failure(true, || through_flag(Release, Relaxed)).is_some());
    assert_eq!(first_failure(true, || through_flag(Release, Acquire)), None);
    assert_eq!(first_failure(false, || through_flag(Relaxed, Relaxed)), None);
}

#[test]
fn locks_pipes_spawns_and_joins_order_memory() {
    let lock = || pass_message(mutex(false), |it| *H::lock(it) = true, |it| *H::lock(it));
    fn pipe(receive: fn(&(<H as Host>::Fd, <H as Host>::Fd)) -> bool) {
        let ends = H::pipe().unwrap();
        for flag in [FdFlag::NonBlocking, FdFlag::CloseOnExec, FdFlag::NoSigPipe] {
            H::set_flag(&ends.0, flag).and(H::set_flag(&ends.1, flag)).unwrap();
        }
        pass_message(ends, |it| _ = H::write(&it.1, &[1]), receive);
    }
    let read = || pipe(|it| H::read(&it.0, &mut [0]).is_ok());
    let poll = || pipe(|it| H::poll(&it.0, Some(Default::default())) == Ok(true));
    let threads = || {
        let data = Arc::new([H::atomic(0), H::atomic(0)]);
        H::store(&data[0], 1, Relaxed);
        let theirs = Arc::clone(&data);
        H::join(spawn(move || {
            expect_set(&theirs[0]);
            H::store(&theirs[1], 1, Relaxed);
        }));
        expect_set(&data[1]);
    };
    for main in [lock, read, poll, threads] {
        assert_eq!(first_failure(true, main), None);
    }
}

#[test]
fn a_stale_read_names_the_store_that_it_missed_and_replays() {
    let main = || through_flag(Relaxed, Relaxed);
    let found = first_failure(true, main).unwrap();
    let step = found.trace.as_ref().unwrap().steps.iter().rfind(|it| it.kind == StepKind::Fault);
    let text = &step.unwrap().text;
    assert!(text.contains(&format!("the 1 that worker 1 stored at {}:", file!())), "{text}");
    assert_eq!(run(found.plan.as_ref().unwrap(), Detail::Trace, true, main), found);
    assert_eq!(notes(main), [format!("It passes without this fault. On main: {text}.")]);
}

#[test]
fn a_race_is_blamed_on_the_pair_whose_swap_mends_it() {
    let notes = notes(|| {
        let [data, unrelated] = [(); 2].map(|()| Arc::new(H::atomic(0)));
        let theirs = [data.clone(), unrelated.clone()];
        let worker = spawn(move || theirs.iter().for_each(|it| H::store(it, 1, Relaxed)));
        let old = H::swap(&data, 2, Relaxed);
        H::load(&unrelated, Relaxed);
        H::join(worker);
        if old == 0 {
            H::fail(Violation::new("L8", "early", "It came too early."));
        }
    });
    assert_eq!(notes[1..], ["First main writes an atomic.", "Then worker 1 writes an atomic."]);
}

#[test]
fn a_deadlock_is_shown_as_a_cycle() {
    let notes = notes(|| {
        let locks = Arc::new([mutex(()), mutex(())]);
        let theirs = Arc::clone(&locks);
        spawn(move || drop((H::lock(&theirs[0]), H::lock(&theirs[1]))));
        drop((H::lock(&locks[1]), H::lock(&locks[0])));
    });
    let [.., first, second, cycle] = &notes[..] else { panic!("{notes:?}") };
    assert!(first.starts_with("The lock that main waits for is held by worker 1, which took it"));
    assert!(second.starts_with("The lock that worker 1 waits for is held by main"));
    assert_eq!(cycle, "They wait for each other in a cycle: main -> worker 1 -> main.");
}

#[test]
fn a_failure_of_every_schedule_is_no_race() {
    assert!(notes(|| expect_set(&H::atomic(0)))[0].ends_with("so it is likely no race."));
}
