//! What differs between machines and between boots: processors, randomness and uptime.

use crate::global::Word;
use crate::machine::FiberId;
use crate::run::{choices, progress, threads};
use joggle_engine::Seed;
use joggle_system::Machine;
use std::time::Duration;

/// What the wall clock read when the machine was started: a day in January 2027.
const BOOT: Duration = Duration::from_secs(1_800_000_000);
/// A year, so that subtracting a long time from an `Instant` stays in range.
const LEAST_UPTIME: Duration = Duration::from_secs(1 << 25);

static MACHINE: Word<Machine> =
    Word::new(Machine { cpus: 1, monotonic_start: LEAST_UPTIME, wall_start: BOOT, pid: 0 });
/// The seed, and how many words have been drawn from it.
static ENTROPY: Word<(Seed, u64)> = Word::new((Seed(0), 0));

pub(super) fn begin(cpus: u32, entropy: u64) {
    ENTROPY.set((Seed(entropy), 0));
    // Some generators take their seed from the clock.
    let uptime = LEAST_UPTIME + Duration::from_nanos(draw() >> 20);
    let pid = FiberId::MAIN.tid().cast_unsigned();
    MACHINE.set(Machine { cpus, monotonic_start: uptime, wall_start: BOOT + uptime, pid });
}

pub(crate) fn machine() -> Machine {
    MACHINE.get()
}

fn draw() -> u64 {
    let (seed, draws) = ENTROPY.get();
    ENTROPY.set((seed, draws + 1));
    seed.for_run(draws + 1).0
}

pub(super) fn fill_with_random(bytes: &mut [u8]) {
    choices::note_choice();
    progress::note_outside_change();
    for chunk in bytes.chunks_mut(8) {
        chunk.copy_from_slice(&draw().to_le_bytes()[..chunk.len()]);
    }
}

pub(crate) fn current_cpu() -> usize {
    threads::current().index() % machine().cpus as usize
}

/// Fills in the mask of `sched_getaffinity`, unless it is too small.
pub(super) fn affinity(mask: &mut [u8]) -> bool {
    let cpus = machine().cpus as usize;
    let fits = mask.len() * 8 >= cpus;
    if fits {
        mask.fill(0);
        (0..cpus).for_each(|cpu| mask[cpu / 8] |= 1 << (cpu % 8));
    }
    fits
}
