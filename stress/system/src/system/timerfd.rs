//! timerfd, on the virtual clock.

use super::transfer::Transfer;
use super::{Kind, System, Timed};
use crate::events::READABLE;
use crate::keys::FileId;
use crate::outcome::{Outcome, fail, require};
use crate::request::Request;
use crate::{Context, from_timespec, to_timespec};
use libc::*;
use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct TimerFd {
    follows_wall_clock: bool,
    /// The first expiry that has not been read, as the timer's own clock tells time.
    next: Option<Duration>,
    /// What that clock read as the run began.
    origin: Duration,
    interval: Duration,
}

impl TimerFd {
    pub(crate) fn has_expired(self, now: Duration) -> bool {
        self.next.is_some_and(|next| next <= self.origin.saturating_add(now))
    }

    /// The number of expiries that have not been read, and the first one that is still to come.
    fn expiries(self, now: Duration) -> (u64, Option<Duration>) {
        let Some(next) = self.next.filter(|_| self.has_expired(now)) else { return (0, self.next) };
        if self.interval.is_zero() {
            return (1, None);
        }
        let (late, interval) = ((self.origin + now - next).as_nanos(), self.interval.as_nanos());
        let into_interval = Duration::from_nanos_u128(late % interval);
        let coming = (self.origin + now - into_interval).saturating_add(self.interval);
        (1 + (late / interval) as u64, Some(coming))
    }

    fn setting(self, now: Duration) -> itimerspec {
        let left = self.expiries(now).1.map_or(Duration::ZERO, |next| next - (self.origin + now));
        itimerspec { it_interval: to_timespec(self.interval), it_value: to_timespec(left) }
    }
}

impl System {
    pub(crate) fn timerfd_create(&mut self, request: &mut Request) -> Outcome {
        let follows_wall_clock = match request.int(0) {
            CLOCK_REALTIME | CLOCK_REALTIME_ALARM => true,
            CLOCK_MONOTONIC | CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => false,
            _ => return fail(EINVAL),
        };
        require(request.int(1) & !(TFD_CLOEXEC | TFD_NONBLOCK) == 0, EINVAL)?;
        let [fd] = self.table.reserve(request, 0)?;
        let (origin, interval) = (Duration::ZERO, Duration::ZERO);
        let timer = TimerFd { follows_wall_clock, next: None, origin, interval };
        Ok(self.install_anonymous(fd, Kind::TimerFd(timer), request.int(1)))
    }

    fn timer(&mut self, request: &mut Request) -> Outcome<(FileId, TimerFd)> {
        let file = self.file(request, 0)?;
        let Kind::TimerFd(timer) = self.files[file].kind else { return fail(EINVAL) };
        Ok((file, timer))
    }

    pub(crate) fn timerfd_settime(&mut self, request: &mut Request) -> Outcome {
        let (flags, setting) = (request.int(1), request.pointer(2).read::<itimerspec>()?);
        require(flags & !(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET) == 0, EINVAL)?;
        let value = from_timespec(setting.it_value)?;
        let interval = from_timespec(setting.it_interval)?;
        let (file, timer) = self.timer(request)?;
        request.pointer(3).write_optional(timer.setting(self.now));
        let machine = self.machine;
        let origin =
            if timer.follows_wall_clock { machine.wall_start } else { machine.monotonic_start };
        let base = if flags & TFD_TIMER_ABSTIME == 0 { origin + self.now } else { Duration::ZERO };
        let next = (!value.is_zero()).then(|| base.saturating_add(value));
        self.set_timer(file, TimerFd { next, origin, interval, ..timer });
        Ok(0)
    }

    pub(crate) fn timerfd_gettime(&mut self, request: &mut Request) -> Outcome {
        let (_, timer) = self.timer(request)?;
        request.pointer(1).write(timer.setting(self.now))
    }

    pub(crate) fn read_timerfd(
        &mut self,
        file: FileId,
        timer: TimerFd,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let (count, next) = timer.expiries(self.now);
        let length = transfer.give_count(count, context)?;
        self.set_timer(file, TimerFd { next, ..timer });
        Ok(length)
    }

    fn set_timer(&mut self, file: FileId, timer: TimerFd) {
        self.cancel_expiry(file);
        self.files[file].kind = Kind::TimerFd(timer);
        self.mark_changed(self.files[file].object);
        if timer.has_expired(self.now) {
            self.wake(file, READABLE);
        } else if let Some(next) = timer.next {
            self.schedule(next - timer.origin, Timed::Expiry(file));
        }
    }

    pub(crate) fn cancel_expiry(&mut self, file: FileId) {
        self.timed.retain(|(_, timed)| !matches!(timed, Timed::Expiry(other) if *other == file));
    }
}
