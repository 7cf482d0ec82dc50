//! What differs between machines and between boots: processors, randomness and uptime.

use crate::kernel::{Answer, Call, Errno};
use crate::run::{Baton, Op};
use joggle_engine::Seed;
use std::time::Duration;

pub(crate) struct Machine {
    cpus: usize,
    entropy: Seed,
    draws: u64,
    /// At the start of the run. Some generators take their seed from the clock.
    pub(crate) uptime: Duration,
}

impl Machine {
    pub(crate) fn new(cpus: usize, entropy: u64) -> Self {
        let mut machine = Self { cpus, entropy: Seed(entropy), draws: 0, uptime: Duration::ZERO };
        // At least a year, so that subtracting a long time from an `Instant` stays in range.
        machine.uptime = Duration::from_secs(1 << 25) + Duration::from_nanos(machine.draw() >> 20);
        machine
    }

    fn draw(&mut self) -> u64 {
        self.draws += 1;
        self.entropy.for_run(self.draws).0
    }
}

pub(crate) fn cpus(baton: &mut Baton) -> usize {
    baton.world().machine.cpus
}

pub(crate) fn current_cpu(baton: &mut Baton) -> usize {
    baton.me().index() % cpus(baton)
}

pub(crate) fn yield_now(baton: &mut Baton) -> Answer {
    baton.step(Op::YIELD);
    Ok(0)
}

pub(crate) fn affinity(baton: &mut Baton, call: &Call) -> Answer {
    let cpus = cpus(baton);
    // SAFETY: the third argument receives as many bytes as the second says.
    let mask = unsafe { buffer(call, 2, 1) }?;
    if mask.len() * 8 < cpus {
        return Err(Errno(libc::EINVAL));
    }
    mask.fill(0);
    for cpu in 0..cpus {
        mask[cpu / 8] |= 1 << (cpu % 8);
    }
    Ok(mask.len())
}

/// `getrandom`, or a read of `/dev/urandom`. Argument `start` is the buffer, and the next its length.
pub(crate) fn fill(baton: &mut Baton, call: &Call, start: usize) -> Answer {
    // SAFETY: the kernel would fill that buffer.
    let bytes = unsafe { buffer(call, start, start + 1) }?;
    for chunk in bytes.chunks_mut(8) {
        chunk.copy_from_slice(&baton.world().machine.draw().to_le_bytes()[..chunk.len()]);
    }
    Ok(bytes.len())
}

/// # Safety
/// The two arguments must be a buffer that the kernel would fill, and its length.
unsafe fn buffer<'a>(call: &Call, start: usize, length: usize) -> Result<&'a mut [u8], Errno> {
    match (call.word(start), call.word(length)) {
        (_, 0) => Ok(&mut []),
        (0, _) => Err(Errno(libc::EFAULT)),
        // SAFETY: the caller's promise.
        (start, length) => Ok(unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) }),
    }
}
