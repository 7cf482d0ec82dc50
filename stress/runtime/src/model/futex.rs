//! Futexes, and with them every lock, condition variable, channel and parked thread.

use super::clock::Clock;
use super::signals::{self, Restart};
use crate::global::{Global, Word};
use crate::kernel::time_argument;
use crate::run::faults::{self, Quirk};
use crate::run::{End, Object, Op, ThreadId, choices, end, fairness, journal, memory};
use crate::run::{schedule, threads, timers};
use joggle_abi::Fault;
use joggle_engine::memory::Memory;
use joggle_system::{Answer, Call, Errno};
use std::time::Duration;

/// A thread in `FUTEX_WAIT` that no wake has picked yet.
struct Waiter {
    thread: ThreadId,
    address: usize,
    bits: u32,
}

static WAITERS: Global<Vec<Waiter>> = Global::new(Vec::new());
/// Their number, which each atomic write looks at.
static WAITING: Word<usize> = Word::new(0);

pub(super) fn begin() {
    change(Vec::clear);
}

fn change<R>(action: impl FnOnce(&mut Vec<Waiter>) -> R) -> R {
    WAITERS.with(|waiters| (action(waiters), WAITING.set(waiters.len())).0)
}

pub(super) fn futex(call: &Call) -> Answer {
    let bits = call.int(5) as u32;
    // SAFETY: it is called only for a wait, whose fourth argument is a time.
    let timeout = || unsafe { time_argument(call, 3) };
    match call.int(1) & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT => {
            wait(call, u32::MAX, timeout()?.map(|it| timers::now().saturating_add(it)))
        }
        libc::FUTEX_WAIT_BITSET => {
            let is_wall = call.int(1) & libc::FUTEX_CLOCK_REALTIME != 0;
            let clock = if is_wall { Clock::Wall } else { Clock::Monotonic };
            wait(call, bits, timeout()?.map(|reading| clock.instant(reading)))
        }
        libc::FUTEX_WAKE => wake(call, u32::MAX),
        libc::FUTEX_WAKE_BITSET => wake(call, bits),
        _ => end(End::Unsupported("a futex operation other than wait and wake".into())),
    }
}

fn wait(call: &Call, bits: u32, deadline: Option<Duration>) -> Answer {
    let (thread, address) = (threads::current(), call.word(0));
    let object = Object::Memory(address);
    schedule::step(Op::read("prepare to wait", object).minor());
    memory::with(Memory::limit_staleness);
    loop {
        match signals::deliver() {
            Some(Restart::Yes) if deadline.is_none() => {}
            Some(_) => return Err(Errno(libc::EINTR)),
            None => {}
        }
        // SAFETY: the first argument is the futex word.
        if unsafe { call.read::<u32>(0) }.ok_or(Errno(libc::EFAULT))? != call.int(2) as u32 {
            return Err(Errno(libc::EAGAIN));
        }
        let would_sleep = deadline.is_none_or(|deadline| deadline > timers::now());
        if would_sleep && faults::fires(Fault::Eintr) {
            return Err(Errno(libc::EINTR));
        }
        change(|waiters| waiters.push(Waiter { thread, address, bits }));
        let is_spurious = would_sleep && faults::fires(Fault::Spurious);
        let timed_out = match is_spurious {
            true => (schedule::step(Op::read("wake for nothing", object)), false).1,
            false => schedule::block(Op::read("wait", object), deadline),
        };
        // As in the kernel, a wake that comes after the deadline but before the thread runs counts.
        let unpicked = change(|waiters| {
            waiters.iter().position(|it| it.thread == thread).map(|index| waiters.remove(index))
        });
        if unpicked.is_none() || is_spurious {
            return Ok(0);
        } else if timed_out {
            return Err(Errno(libc::ETIMEDOUT));
        }
    }
}

fn wake(call: &Call, bits: u32) -> Answer {
    let (address, most) = (call.word(0), call.int(2).max(1) as usize);
    let object = Object::Memory(address);
    schedule::stall();
    schedule::step(Op::write(if most == 1 { "wake one" } else { "wake all" }, object));
    let (step, mut woken) = (journal::steps(), Vec::new());
    memory::with(Memory::limit_staleness);
    let waits_here = |waiter: &Waiter| waiter.address == address && waiter.bits & bits != 0;
    let waiting = WAITERS.with(|waiters| waiters.iter().filter(|it| waits_here(it)).count());
    for done in 0..waiting.min(most) {
        // Nothing promises which waiter wakes.
        let nth = if waiting > most { choices::choose(waiting - done) } else { 0 };
        let waiter = change(|waiters| {
            let index = (0..waiters.len()).filter(|&it| waits_here(&waiters[it])).nth(nth)?;
            Some(waiters.remove(index).thread)
        });
        waiter.into_iter().for_each(schedule::wake);
        woken.extend(waiter.filter(|_| journal::is_tracing()).map(threads::label));
        fairness::note_change();
    }
    journal::detail(step, || match woken.is_empty() {
        true => "nobody waits".to_owned(),
        false => format!("wakes {}", woken.join(", ")),
    });
    schedule::after(object);
    Ok(waiting.min(most))
}

/// In some runs, wakes a waiting thread for nothing just after this one has changed something.
#[inline]
pub(super) fn disturb() {
    if WAITING.get() > 0 && faults::quirk(Quirk::LateWake) {
        let nth = choices::choose(WAITING.get());
        schedule::wake(change(|waiters| waiters.remove(nth).thread));
        // This thread mostly stands back, so that the other sees the change half made.
        if choices::choose(4) < 3 {
            schedule::preempt();
        }
    }
}
