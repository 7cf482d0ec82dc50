//! The test's own thread watches the workload. Whenever every other thread is blocked, it asks the
//! oracle what is overdue, and then does the least that lets the workload go on.

use super::{Running, broke, with};
use crate::run::{Object, Op, choices, faults, schedule, threads, timers};
use joggle_abi::pool::{Order, Promise};
use joggle_abi::{Fault, Scope};
use joggle_engine::Violation;
use joggle_promises::{Oracle, Waiting};
use std::time::Duration;

/// The first wait for a pool that is behind. Each later one is twice as long.
const FIRST_NAP: Duration = Duration::from_millis(1);
/// How long idle threads may outlive their pool, and the furthest timeout that a workload waits for.
const KEEP_ALIVE: Duration = Duration::from_secs(600);
/// A pool that tries so many failing spawns without ever blocking would go on for ever.
const RETRIES: u64 = 1_000;
/// A thread that has not blocked after so many chances, each of a fifth of a millisecond, is taken
/// to be spinning until the workload does something.
const CHANCES: usize = 3;

pub(super) fn watch() -> Order {
    loop {
        settle();
        outwait(|it| it.session.oracle.overdue());
        with(|Running { session, injection, .. }| {
            session.oracle.note_all_blocked();
            injection.note_all_blocked();
        });
        if release() {
            continue;
        }
        let is_over =
            |it: &mut Running| it.session.has_ended() && it.session.oracle.left_over().is_none();
        if with(is_over) {
            let_threads_end();
            return Order::Leave;
        }
        if with(|it| it.session.oracle.may_be_stuck()) {
            return Order::Abandon;
        }
        outwait(|Running { session, .. }| match session.count_waiting(can_be_released) {
            0 if session.oracle.may_be_stuck() => None,
            0 if session.has_ended() => session.oracle.left_over(),
            0 => Some(session.oracle.hang()),
            _ => None,
        });
    }
}

/// Whether any thread of the pool's is alive.
fn has_thread() -> bool {
    alive() > with(|it| it.bystanders + it.session.live_clients())
}

pub(super) fn alive() -> usize {
    threads::all().filter(|&thread| !threads::has_ended(thread)).count()
}

fn can_be_released(waiting: Waiting) -> bool {
    waiting != Waiting::OtherCalls
}

/// Returns when every other thread is blocked, or only spins.
fn settle() {
    let (first_spawns, mut chances) = (faults::injected(Fault::Spawn), 0);
    let progress = || (with(|it| it.session.oracle.events()), faults::injected(Fault::Spawn));
    while chances < CHANCES {
        let (before, began) = (progress(), timers::now());
        schedule::settle();
        if timers::now() - began < schedule::SETTLING {
            return;
        }
        chances = if progress() == before { chances + 1 } else { 0 };
        if faults::injected(Fault::Spawn) - first_spawns > RETRIES {
            broke(Oracle::busy_retry(RETRIES, has_thread()));
        }
    }
}

fn nap(time: Duration) {
    schedule::block(Op::read("patience", Object::None), Some(timers::now().saturating_add(time)));
    settle();
}

/// Lets time pass for as long as there is a complaint, and makes a finding of one that stands for
/// the pool's whole patience. A fault may be what holds the pool up, so those are soon held off.
fn outwait(complaint: impl Fn(&mut Running) -> Option<Violation>) {
    let patience = with(|it| it.session.oracle.profile.patience);
    let (mut waited, mut is_calm, mut events) = (Duration::ZERO, false, 0);
    while let Some(violation) = with(&complaint) {
        let now = with(|it| it.session.oracle.events());
        if std::mem::replace(&mut events, now) != now {
            waited = Duration::ZERO;
        } else if is_calm && waited >= patience {
            broke(violation);
        } else if !is_calm {
            with(|it| it.injection.end_outage());
            faults::set_scope(Scope::WithoutFaults, true);
            (waited, is_calm) = (Duration::ZERO, true);
        }
        let time = (3 * waited).min(patience.saturating_sub(waited)).max(FIRST_NAP);
        nap(time);
        waited += time;
    }
    if is_calm {
        faults::set_scope(Scope::WithoutFaults, false);
    }
}

/// Lets go of the clients that wait for this moment, or else of some blocked jobs. Says whether
/// there were any.
fn release() -> bool {
    let count = |kind| with(|it| it.session.count_waiting(|waiting| waiting == kind));
    let is_job = |waiting| matches!(waiting, Waiting::Release(_));
    for kind in [Waiting::Settle, Waiting::Timeout] {
        if count(kind) > 0 {
            let due = timers::next().filter(|due| *due - timers::now() <= KEEP_ALIVE);
            due.filter(|_| kind == Waiting::Timeout).into_iter().for_each(schedule::advance_to);
            with(|it| it.session.release(|waiting| waiting == kind));
            return true;
        }
    }
    let jobs = with(|it| it.session.count_waiting(is_job));
    // The first choice is all of them, and each other is one.
    let (choice, mut seen) = (if jobs > 1 { choices::choose(jobs + 1) } else { 0 }, 0);
    with(|it| {
        it.session.release(|waiting| {
            seen += usize::from(is_job(waiting));
            is_job(waiting) && (choice == 0 || choice == seen)
        });
    });
    jobs > 0
}

/// Gives the pool's threads time to notice that it has gone, if it has promised to free anything.
fn let_threads_end() {
    let profile = with(|it| it.session.oracle.profile);
    let freed = [Promise::FreesThreads, Promise::FreesDescriptors, Promise::FreesMemory];
    let mut time = FIRST_NAP;
    while freed.into_iter().any(|it| profile.promises(it)) && has_thread() && time < KEEP_ALIVE {
        nap(time);
        time *= 4;
    }
}
