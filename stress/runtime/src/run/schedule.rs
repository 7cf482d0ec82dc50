//! Scheduling points: asks the engine which thread runs next, and switches to it.
//!
//! The clock jumps when every thread is blocked, so a sleep costs nothing.

use super::choices::scheduler;
use super::end::{End, Evidence, end};
use super::fairness::{self, SEARCH_BUDGET, Turn, cost};
use super::faults::{self, Quirk};
use super::hold::{self, Action};
use super::journal::{self, Mark};
use super::op::Effect;
use super::progress::{self, Polling};
use super::threads::{self, State};
use super::{Object, Op, ThreadId, limits, loop_filter, memory, place, timers};
use crate::global::{Global, Word};
use crate::machine::FiberId;
use crate::machine::fiber::{self, Holder};
use joggle_abi::Fault;
use joggle_engine::memory::Memory;
use joggle_engine::{Access, Next, ObjectId, Wait};
use std::time::Duration;

/// As on Linux, a sleep may last this much longer than asked. So threads whose deadlines are that
/// close wake together, and race.
const TIMER_SLACK: Duration = Duration::from_micros(50);
/// A timeout of a century is a way of saying "for ever", and must not hide a hang.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The most that one round moves the clock.
const LONGEST_ROUND: Duration = Duration::from_secs(24 * 3600);
/// How long [`settle`] waits for threads that keep running.
pub(crate) const SETTLING: Duration = Duration::from_micros(200);

/// The threads that wait for the next round.
static PREEMPTED: Global<Vec<ThreadId>> = Global::new(Vec::new());
/// The threads that wait for all others to block.
static SETTLERS: Global<Vec<ThreadId>> = Global::new(Vec::new());
static IS_SEARCHING: Word<bool> = Word::new(true);
static ALIVE: Word<usize> = Word::new(0);
/// The scheduling points so far at which more than one thread was alive.
static POINTS: Word<u64> = Word::new(0);

/// Adds the run's first thread.
pub(crate) fn add_first_thread(fiber: FiberId) {
    PREEMPTED.with(Vec::clear);
    SETTLERS.with(Vec::clear);
    IS_SEARCHING.set(true);
    ALIVE.set(0);
    POINTS.set(0);
    let first = add(fiber);
    memory::with(|memory| memory.spawn(None, first.0));
}

/// Adds a thread, which can run from the next scheduling point.
pub(crate) fn add_thread(fiber: FiberId) -> ThreadId {
    let thread = add(fiber);
    memory::with(|memory| memory.spawn(Some(threads::current().0), thread.0));
    thread
}

fn add(fiber: FiberId) -> ThreadId {
    threads::add(fiber);
    fairness::add_thread();
    ALIVE.set(ALIVE.get() + 1);
    ThreadId(scheduler(|scheduler| scheduler.spawn("")))
}

pub(crate) fn points() -> u64 {
    POINTS.get()
}

/// Lets other threads run before this one does `op`.
#[inline(always)]
pub(crate) fn step(op: Op) {
    let is_yield = op.effect == Effect::Yield;
    point(op, if is_yield { cost::YIELD } else { 1 });
    if hold::is_pending() {
        apply_hold(op);
    }
    journal::note(Mark::Did(op));
}

#[cold]
fn apply_hold(op: Op) {
    match hold::before(op.object) {
        Some(Action::Wait) => {
            settle();
            hold::end();
        }
        Some(Action::Release(task)) => wake(ThreadId(task)),
        None => {}
    }
}

/// Lets other threads run now that this one has acted on `object`. That matters only to code that
/// races on plain memory, or has no scheduling points, so it is left out while races are checked.
#[inline(always)]
pub(crate) fn after(object: Object) {
    if !memory::is_on() && IS_SEARCHING.get() {
        // It changes nothing. But a read of a thread would be taken for a join.
        let op = if matches!(object, Object::Thread(_)) { Op::write } else { Op::read };
        point(op("", object), 0);
    }
}

/// Counts work that has no scheduling point, so that a loop of it cannot starve other threads.
pub(crate) fn compute(steps: u64) {
    if fairness::charge(threads::current(), steps) == Turn::Preempt {
        preempt();
    }
}

#[inline(always)]
fn point(op: Op, cost: u64) {
    let caller = place::take_caller();
    if progress::is_sampling() {
        progress::sample();
    }
    match fairness::charge(threads::current(), cost) {
        Turn::AskStrategy => ask_strategy(op, caller),
        Turn::GoOn if op.effect != Effect::Yield => {}
        _ => preempt(),
    }
}

#[inline]
fn ask_strategy(op: Op, caller: usize) {
    let (object, is_yield, has_company) = (op.object, op.effect == Effect::Yield, ALIVE.get() > 1);
    POINTS.set(POINTS.get() + u64::from(has_company));
    let next = scheduler(|scheduler| {
        let is_wanted = has_company && place::reach(scheduler, op, caller);
        // The filter sees every step, as it will when a script repeats this run.
        let is_point = scheduler.runnable().len() > 1 && loop_filter::is_point(object, is_yield);
        if !(is_point && (is_wanted || is_yield)) {
            scheduler.go_on();
            Next::Run(scheduler.current())
        } else if is_yield {
            scheduler.yield_now()
        } else {
            scheduler.before(object.id(), Access::Other)
        }
    });
    follow(next);
}

/// Sleeps until another thread wakes this one, or until the deadline. Says whether that came.
pub(crate) fn block(op: Op, deadline: Option<Duration>) -> bool {
    let (me, now) = (threads::current(), timers::now());
    if deadline.is_some_and(|deadline| deadline <= now) {
        step(Op::YIELD);
        return true;
    }
    if progress::is_sampling() {
        progress::sample();
    }
    fairness::charge(me, cost::BLOCK);
    journal::note(Mark::Blocked(op));
    let deadline = deadline.filter(|deadline| *deadline - now < FOR_EVER);
    threads::with(me, |thread| (thread.state, thread.timed_out) = (State::Blocked(op), false));
    memory::with(Memory::limit_staleness);
    loop_filter::end_turn();
    if let Some(deadline) = deadline {
        journal::detail(journal::steps(), || format!("for up to {:?}", deadline - now));
        timers::set(me, deadline);
        progress::note_sleep();
        if !is_alone() && SETTLERS.with(|settlers| !settlers.contains(&me)) {
            delay_until(deadline);
        }
    }
    stall();
    make_way();
    follow(scheduler(|scheduler| match threads::state(me) {
        State::Runnable => scheduler.before(op.object.id(), Access::Other),
        _ => scheduler.block(wait_for(op.name, op.object.id())),
    }));
    memory::with(Memory::limit_staleness);
    let timed_out = threads::with(me, |thread| thread.timed_out);
    if timed_out {
        journal::note(Mark::TimedOut);
        progress::note_timeout();
    }
    timed_out
}

fn wait_for(what: &'static str, object: ObjectId) -> Wait {
    Wait { what, object, until: None, at: None }
}

/// Makes a thread runnable if it is blocked.
pub(crate) fn wake(thread: ThreadId) {
    if matches!(threads::state(thread), State::Blocked(_)) {
        journal::note_wake(thread);
        timers::cancel(thread);
        make_runnable(thread);
    }
}

fn make_runnable(thread: ThreadId) {
    threads::with(thread, |thread| thread.state = State::Runnable);
    scheduler(|scheduler| scheduler.unblock(thread.0));
}

/// Lets every other thread run until it blocks. One that never does gets a little while.
pub(crate) fn settle() {
    if ALIVE.get() > 1 {
        let me = threads::current();
        SETTLERS.with(|settlers| settlers.push(me));
        block(Op::read("let the others settle", Object::None), Some(timers::now() + SETTLING));
        SETTLERS.with(|settlers| settlers.retain(|settler| *settler != me));
    }
}

/// Ends this thread's part in the run.
pub(crate) fn exit() -> ! {
    memory::with(Memory::limit_staleness);
    threads::with(threads::current(), |thread| thread.state = State::Ended);
    ALIVE.set(ALIVE.get() - 1);
    make_way();
    match scheduler(|scheduler| scheduler.exit()) {
        Next::Run(next) => fiber::finish(hand_over(ThreadId(next))),
        _ => end(End::Hang),
    }
}

/// Moves the clock on by this thread's own work, which it is about to measure, and by `more`.
pub(crate) fn before_reading_clock(more: Duration) {
    progress::note_clock_reading();
    advance_to(timers::now().saturating_add(fairness::bill(threads::current()) + more));
}

/// The `stall` fault.
pub(crate) fn stall() {
    if faults::is_possible(Fault::Stall)
        && let Some(due) = timers::next()
        && faults::fires(Fault::Stall)
    {
        advance_to(due);
    }
}

/// In some runs, holds up the threads that could run until a short wait has ended at `time`.
fn delay_until(time: Duration) -> bool {
    let is_delayed = timers::may_delay_until(time) && faults::quirk(Quirk::Delay);
    if is_delayed {
        let delay = timers::count_delay(time);
        journal::detail(journal::steps(), || format!("the others are held up for {delay:?}"));
        advance_to(time);
    }
    is_delayed
}

pub(crate) fn advance_to(time: Duration) {
    while let Some(thread) = timers::advance_to(time) {
        threads::with(thread, |thread| thread.timed_out = true);
        make_runnable(thread);
    }
}

/// Sits out the rest of the round.
#[cold]
pub(crate) fn preempt() {
    let me = threads::current();
    follow(if is_alone() {
        end_round();
        scheduler(|scheduler| scheduler.yield_now())
    } else {
        threads::with(me, |thread| thread.state = State::Preempted);
        PREEMPTED.with(|preempted| preempted.push(me));
        scheduler(|scheduler| scheduler.block(wait_for("its turn", ObjectId::NONE)))
    });
}

/// Whether no other thread can run in this round.
fn is_alone() -> bool {
    scheduler(|scheduler| scheduler.runnable().len() == 1)
}

/// This thread has blocked or ended. If no other can run, a round ends or the clock jumps.
fn make_way() {
    while is_alone() && !matches!(threads::state(threads::current()), State::Runnable) {
        if PREEMPTED.with(|preempted| !preempted.is_empty()) {
            end_round();
        } else if let Some(settler) = SETTLERS.with(Vec::pop) {
            wake(settler);
        } else {
            jump();
        }
    }
}

fn jump() {
    let Some(due) = timers::next() else { end(End::Hang) };
    fairness::end_round(Duration::ZERO);
    fairness::note_change();
    timers::fell_idle();
    advance_to(due.saturating_add(TIMER_SLACK));
    while timers::next().is_some_and(delay_until) {}
    review();
}

fn end_round() {
    while let Some(thread) = PREEMPTED.with(Vec::pop) {
        make_runnable(thread);
    }
    let now = timers::now();
    let most = timers::next().map_or(LONGEST_ROUND, |due| (due - now).min(LONGEST_ROUND));
    advance_to(now.saturating_add(fairness::end_round(most)));
    review();
}

/// Between rounds: ends the search or the run if it is time, and looks for threads that only poll.
fn review() {
    if let Some(why) = limits::exceeded() {
        end(why);
    }
    let spent = fairness::spent();
    if spent > SEARCH_BUDGET {
        end_search();
    }
    if progress::is_sampling() {
        let runnable = scheduler(|scheduler| scheduler.runnable().to_vec());
        let awake = runnable.into_iter().map(ThreadId);
        let awake = awake.filter(|&thread| matches!(threads::state(thread), State::Runnable));
        if let Some((polling, pollers)) = progress::close_window(spent, awake) {
            let polls =
                |thread| pollers.contains(&thread) || progress::polls_between_sleeps(thread);
            act_on(polling, timers::next_of(|thread| !polls(thread)));
        } else if progress::is_confirming()
            && let Some(due) = timers::next_of(progress::polls_between_sleeps)
            && timers::next() == Some(due)
        {
            advance_to(due);
        }
    }
    let awake = scheduler(|scheduler| scheduler.runnable().len());
    progress::consider_window(spent, awake, timers::next().is_some());
    fairness::set_slices(IS_SEARCHING.get(), progress::is_sampling());
}

/// The threads that run only poll. `sleeper` is when the first of the others will wake.
fn act_on(polling: Polling, sleeper: Option<Duration>) {
    let now = timers::now();
    match (polling, sleeper) {
        (Polling::UntilSomeDeadline, _) if now < FOR_EVER => {
            advance_to((now * 2).min(sleeper.unwrap_or(Duration::MAX)));
        }
        (_, Some(due)) => advance_to(due),
        (Polling::Likely, None) => {
            end_search();
            progress::confirm();
        }
        (_, None) => end(End::Livelock(Evidence::OnlyPolling)),
    }
}

/// From now on the schedule is fair, the plan injects nothing and memory is not checked.
fn end_search() {
    if IS_SEARCHING.replace(false) {
        faults::end_search();
        memory::switch_off();
        scheduler(|scheduler| scheduler.calm());
    }
}

/// The test is over, and what follows is libtest's own work.
pub(crate) fn end_test() {
    end_search();
    journal::close();
}

#[inline(always)]
fn follow(next: Next) {
    match next {
        Next::Run(task) if task == threads::current().0 => {}
        Next::Run(task) => fiber::switch(hand_over(ThreadId(task))),
        _ => end(End::Hang),
    }
}

fn hand_over(next: ThreadId) -> Holder {
    loop_filter::end_turn();
    threads::set_current(next);
    memory::with(|memory| memory.switch_to(next.0));
    Holder::Fiber(threads::with(next, |thread| thread.fiber))
}
