//! Disturbs real schedules. Left alone, the kernel repeats the same few interleavings.

use joggle_engine::{Purpose, Seed, Stream};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// A run disturbs one scheduling point in this many. With 0 it leaves the kernel to itself.
const ONE_IN: [usize; 5] = [0, 4, 12, 40, 120];

/// About as long as the pool's critical sections and system calls, so that a spin shifts a race.
const LONGEST_SPIN_NANOS: usize = 20_000;

pub(super) enum Perturbation {
    /// Wait until no other thread can run.
    Stall,
    Delay(Delay),
}

pub(super) enum Delay {
    Spin(Duration),
    /// The shortest sleep there is. Unlike a yield, it costs no time slice on a busy machine.
    Nap,
}

impl Delay {
    pub(super) fn pass(self) {
        match self {
            Self::Spin(time) => {
                let began = Instant::now();
                while began.elapsed() < time {
                    hint::spin_loop();
                }
            }
            Self::Nap => thread::sleep(Duration::from_nanos(1)),
        }
    }
}

pub(super) struct Jitter {
    stream: Stream,
    one_in: usize,
}

impl Jitter {
    pub(super) fn new(mut stream: Stream) -> Self {
        Self { one_in: *stream.pick(&ONE_IN), stream }
    }

    /// Makes a jitter for a new thread, so that each thread draws without a lock.
    pub(super) fn split(&mut self) -> Self {
        Self { stream: Stream::new(Seed(self.stream.word()), Purpose::Schedule), ..*self }
    }

    pub(super) fn draw(&mut self) -> Option<Perturbation> {
        if self.one_in == 0 || !self.stream.one_in(self.one_in) {
            return None;
        }
        Some(match self.stream.below(8) {
            0 => Perturbation::Delay(Delay::Nap),
            1..4 => Perturbation::Stall,
            _ => {
                let nanos = self.stream.mostly_small(100, LONGEST_SPIN_NANOS);
                Perturbation::Delay(Delay::Spin(Duration::from_nanos(nanos as u64)))
            }
        })
    }
}
