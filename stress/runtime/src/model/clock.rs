//! Clocks and sleeps.

use super::{accesses, hardware, signals};
use crate::kernel::time_argument;
use crate::run::{Object, Op, fairness, faults, schedule, threads, timers};
use joggle_abi::Fault;
use joggle_system::{Answer, Call, Errno, to_timespec};
use libc::c_int;
use std::time::Duration;

/// Reading a clock takes this long, so that no two readings are equal.
const READING: Duration = Duration::from_nanos(25);
const CYCLES_PER_NANOSECOND: u64 = 3;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Clock {
    Monotonic,
    Wall,
    ThreadTime,
    ProcessTime,
}

impl Clock {
    pub(super) fn from_id(id: c_int) -> Result<Self, Errno> {
        /// Set in the negative ids that name the clock of one thread, and not of a process.
        const OF_THREAD: c_int = 4;
        Ok(match id {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_REALTIME_ALARM => {
                Self::Wall
            }
            libc::CLOCK_TAI => Self::Wall,
            libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_COARSE | libc::CLOCK_MONOTONIC_RAW => {
                Self::Monotonic
            }
            libc::CLOCK_BOOTTIME | libc::CLOCK_BOOTTIME_ALARM => Self::Monotonic,
            libc::CLOCK_THREAD_CPUTIME_ID => Self::ThreadTime,
            libc::CLOCK_PROCESS_CPUTIME_ID => Self::ProcessTime,
            ..0 if id & OF_THREAD != 0 => Self::ThreadTime,
            ..0 => Self::ProcessTime,
            _ => return Err(Errno(libc::EINVAL)),
        })
    }

    fn shows(self) -> Duration {
        let machine = hardware::machine();
        match self {
            Self::Monotonic => machine.monotonic_start.saturating_add(timers::now()),
            Self::Wall => machine.wall_start.saturating_add(timers::now()),
            Self::ThreadTime => fairness::processor_time(Some(threads::current())),
            Self::ProcessTime => fairness::processor_time(None),
        }
    }

    /// When, in the run's own time, this clock will show `reading`.
    pub(super) fn instant(self, reading: Duration) -> Duration {
        timers::now().saturating_add(reading.saturating_sub(self.shows()))
    }

    pub(super) fn read(self) -> Duration {
        // A step, so that a loop that only watches the clock gets on and lets others run.
        schedule::step(Op::read("read the clock", Object::None).minor());
        schedule::before_reading_clock(READING);
        self.shows()
    }
}

/// What `rdtsc` gives.
pub(crate) fn cycles() -> u64 {
    accesses::end_stretch();
    (Clock::Monotonic.read().as_nanos() as u64).wrapping_mul(CYCLES_PER_NANOSECOND)
}

fn to_timeval(time: Duration) -> libc::timeval {
    libc::timeval { tv_sec: to_timespec(time).tv_sec, tv_usec: time.subsec_micros().into() }
}

/// The calls that read a clock.
pub(super) fn read(call: &Call) -> Answer {
    // SAFETY: each call has a place of that type for its result in that argument.
    unsafe {
        match call.number() {
            libc::SYS_clock_gettime => {
                call.write(1, to_timespec(Clock::from_id(call.int(0))?.read()))
            }
            libc::SYS_clock_getres => {
                Clock::from_id(call.int(0))?;
                call.write(1, to_timespec(Duration::from_nanos(1)));
            }
            libc::SYS_gettimeofday => call.write(0, to_timeval(Clock::Wall.read())),
            libc::SYS_getrusage => {
                let used = match call.int(0) {
                    libc::RUSAGE_THREAD => Clock::ThreadTime.read(),
                    libc::RUSAGE_SELF => Clock::ProcessTime.read(),
                    _ => Duration::ZERO,
                };
                call.write(1, libc::rusage { ru_utime: to_timeval(used), ..std::mem::zeroed() });
            }
            _ => {
                let seconds = to_timespec(Clock::Wall.read()).tv_sec;
                call.write(0, seconds);
                return Ok(seconds as usize);
            }
        }
    }
    Ok(0)
}

/// `nanosleep` and `clock_nanosleep`.
pub(super) fn sleep(call: &Call) -> Answer {
    let request = if call.number() == libc::SYS_nanosleep { 0 } else { 2 };
    let is_absolute = request == 2 && call.int(1) & libc::TIMER_ABSTIME != 0;
    // SAFETY: that argument is the requested time.
    let time = unsafe { time_argument(call, request) }?.ok_or(Errno(libc::EFAULT))?;
    let now = timers::now();
    let deadline = match is_absolute {
        true => Clock::from_id(call.int(0))?.instant(time),
        false => now.saturating_add(time),
    };
    let is_cut_short = deadline > now && faults::fires(Fault::Eintr);
    let until = if is_cut_short { now + (deadline - now) / 2 } else { deadline };
    let mut is_interrupted = false;
    while !is_interrupted && !schedule::block(Op::read("sleep", Object::None), Some(until)) {
        is_interrupted = signals::deliver().is_some();
    }
    if !(is_cut_short || is_interrupted) {
        return Ok(0);
    }
    if !is_absolute {
        // SAFETY: the argument after the request receives what is left of it.
        unsafe { call.write(request + 1, to_timespec(deadline.saturating_sub(timers::now()))) };
    }
    Err(Errno(libc::EINTR))
}
