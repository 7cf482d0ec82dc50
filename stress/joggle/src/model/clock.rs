//! Clocks and sleeps. An instant is the virtual time since the run began.

use crate::Fault;
use crate::kernel::{Answer, Call, Errno};
use crate::run::{Baton, Object, Op};
use libc::{c_int, timespec};
use std::time::Duration;

/// What the wall clock reads when the monotonic one reads zero: a day in January 2027.
const BOOT: Duration = Duration::from_secs(1_800_000_000);

/// Reading the clock takes this long, so that no two readings are equal.
const READING: Duration = Duration::from_nanos(25);

#[derive(Debug, Clone, Copy)]
pub(crate) enum Clock {
    Monotonic,
    Wall,
}

impl Clock {
    pub(crate) fn from_id(id: c_int) -> Self {
        match id {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => Self::Wall,
            _ => Self::Monotonic,
        }
    }

    fn at_start(self, baton: &mut Baton) -> Duration {
        let uptime = baton.world().machine.uptime;
        match self {
            Self::Monotonic => uptime,
            Self::Wall => BOOT + uptime,
        }
    }

    /// When this clock will show `reading`.
    pub(crate) fn instant(self, baton: &mut Baton, reading: Duration) -> Duration {
        reading.saturating_sub(self.at_start(baton))
    }

    fn read(self, baton: &mut Baton) -> Duration {
        // A step, so that a loop that only watches the clock gets on and lets others run.
        baton.step(Op::read("read the clock", Object::None).minor());
        baton.spend(READING);
        self.at_start(baton).saturating_add(baton.now())
    }
}

pub(crate) fn from_timespec(time: timespec) -> Result<Duration, Errno> {
    match (u64::try_from(time.tv_sec), u32::try_from(time.tv_nsec)) {
        (Ok(seconds), Ok(nanos @ ..1_000_000_000)) => Ok(Duration::new(seconds, nanos)),
        _ => Err(Errno(libc::EINVAL)),
    }
}

pub(crate) fn to_timespec(time: Duration) -> timespec {
    let tv_sec = time.as_secs().try_into().unwrap_or(i64::MAX);
    timespec { tv_sec, tv_nsec: time.subsec_nanos().into() }
}

/// # Safety
/// That argument must be null or point to a `timespec`.
pub(crate) unsafe fn length(call: &Call, index: usize) -> Result<Option<Duration>, Errno> {
    // SAFETY: the caller's promise.
    unsafe { call.read(index) }.map(from_timespec).transpose()
}

pub(crate) fn gettime(baton: &mut Baton, call: &Call) -> Answer {
    let reading = Clock::from_id(call.int(0)).read(baton);
    // SAFETY: the second argument receives the time.
    unsafe { call.write(1, to_timespec(reading)) };
    Ok(0)
}

pub(crate) fn time_of_day(baton: &mut Baton, call: &Call) -> Answer {
    let timespec { tv_sec, tv_nsec } = to_timespec(Clock::Wall.read(baton));
    // SAFETY: the first argument receives the time.
    unsafe { call.write(0, libc::timeval { tv_sec, tv_usec: tv_nsec / 1000 }) };
    Ok(0)
}

pub(crate) fn seconds(baton: &mut Baton, call: &Call) -> Answer {
    let seconds = to_timespec(Clock::Wall.read(baton)).tv_sec;
    // SAFETY: the first argument receives the time.
    unsafe { call.write(0, seconds) };
    Ok(seconds as usize)
}

/// `nanosleep` and `clock_nanosleep`.
pub(crate) fn sleep(baton: &mut Baton, call: &Call) -> Answer {
    let request = if call.number() == libc::SYS_nanosleep { 0 } else { 2 };
    let absolute = request == 2 && call.int(1) & libc::TIMER_ABSTIME != 0;
    // SAFETY: that argument is the requested time.
    let time = unsafe { length(call, request) }?.ok_or(Errno(libc::EFAULT))?;
    let deadline = match absolute {
        true => Clock::from_id(call.int(0)).instant(baton, time),
        false => baton.now().saturating_add(time),
    };
    if baton.fault(Fault::Eintr) {
        let now = baton.now();
        sleep_until(baton, now + deadline.saturating_sub(now) / 2);
        if !absolute {
            // SAFETY: the argument after the request receives what is left of it.
            unsafe { call.write(request + 1, to_timespec(deadline.saturating_sub(baton.now()))) };
        }
        return Err(Errno(libc::EINTR));
    }
    sleep_until(baton, deadline);
    Ok(0)
}

pub(crate) fn sleep_until(baton: &mut Baton, deadline: Duration) {
    baton.block(Op::read("sleep", Object::None), Some(deadline));
}
