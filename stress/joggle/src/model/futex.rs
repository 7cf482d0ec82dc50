//! Futexes, and with them every lock, condition variable, channel and parked thread.

use super::clock::{self, Clock};
use crate::kernel::{Answer, Call, Errno};
use crate::run::{Baton, Object, Op};
use crate::{Fault, run::ThreadId};

/// A thread in `FUTEX_WAIT` that no wake has picked yet.
pub(crate) struct Waiter {
    pub(crate) thread: ThreadId,
    address: usize,
    bits: u32,
}

pub(crate) fn futex(baton: &mut Baton, call: &Call) -> Answer {
    let bits = call.int(5) as u32;
    match call.int(1) & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT => {
            // SAFETY: the fourth argument of a wait is a time.
            let length = unsafe { clock::length(call, 3) }?;
            let deadline = length.map(|length| baton.now().saturating_add(length));
            wait(baton, call, u32::MAX, deadline)
        }
        libc::FUTEX_WAIT_BITSET => {
            let wall = call.int(1) & libc::FUTEX_CLOCK_REALTIME != 0;
            let clock = if wall { Clock::Wall } else { Clock::Monotonic };
            // SAFETY: the fourth argument of a wait is a time.
            let reading = unsafe { clock::length(call, 3) }?;
            let deadline = reading.map(|reading| clock.instant(baton, reading));
            wait(baton, call, bits, deadline)
        }
        libc::FUTEX_WAKE => wake(baton, call, u32::MAX),
        libc::FUTEX_WAKE_BITSET => wake(baton, call, bits),
        _ => baton.refuse("futex, with an operation other than wait and wake,"),
    }
}

fn wait(
    baton: &mut Baton,
    call: &Call,
    bits: u32,
    deadline: Option<std::time::Duration>,
) -> Answer {
    let (thread, address) = (baton.me(), call.word(0));
    let object = Object::Memory(address);
    baton.step(Op::read("prepare to wait", object).minor());
    // SAFETY: the first argument is the futex word.
    if unsafe { call.read::<u32>(0) }.ok_or(Errno(libc::EFAULT))? != call.int(2) as u32 {
        return Err(Errno(libc::EAGAIN));
    }
    if baton.fault(Fault::Eintr) {
        return Err(Errno(libc::EINTR));
    }
    baton.world().futexes.push(Waiter { thread, address, bits });
    let spurious = baton.fault(Fault::Spurious);
    if spurious {
        baton.step(Op::read("wake for nothing", object));
    } else {
        baton.block(Op::read("wait", object), deadline);
    }
    // As in the kernel, a wake that comes after the deadline but before the thread runs still counts.
    let waiters = &mut baton.world().futexes;
    let unpicked = waiters.iter().position(|waiter| waiter.thread == thread);
    match unpicked.map(|index| waiters.remove(index)) {
        Some(_) if !spurious => Err(Errno(libc::ETIMEDOUT)),
        _ => Ok(0),
    }
}

fn wake(baton: &mut Baton, call: &Call, bits: u32) -> Answer {
    let (address, most) = (call.word(0), call.int(2).max(1) as usize);
    let object = Object::Memory(address);
    baton.stall(None);
    baton.step(Op::write(if most == 1 { "wake one" } else { "wake all" }, object));
    let waits_here = |waiter: &Waiter| waiter.address == address && waiter.bits & bits != 0;
    let waiting = baton.world().futexes.iter().filter(|waiter| waits_here(waiter)).count();
    for woken in 0..waiting.min(most) {
        // Nothing promises which waiter wakes.
        let nth = if waiting > most { baton.choose(waiting - woken) } else { 0 };
        let waiters = &mut baton.world().futexes;
        if let Some(index) = (0..waiters.len()).filter(|&it| waits_here(&waiters[it])).nth(nth) {
            let thread = waiters.remove(index).thread;
            baton.unblock(thread);
        }
    }
    // What follows may be std's precompiled code, which has no scheduling points of its own.
    baton.step(Op::after(object));
    Ok(waiting.min(most))
}
