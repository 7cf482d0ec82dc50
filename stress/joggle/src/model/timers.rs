//! timerfd. Each is really an eventfd, which reads the same, and is written as virtual time passes.

use super::clock::{Clock, from_timespec, to_timespec};
use super::descriptors::{self, Identity, Kind};
use super::readiness;
use crate::kernel::{Answer, Call, Errno, real};
use crate::run::{Baton, Op};
use libc::itimerspec;
use std::os::fd::RawFd;
use std::time::Duration;

pub(crate) struct Timer {
    identity: Identity,
    clock: Clock,
    due: Option<Duration>,
    /// Zero for a timer that fires once.
    period: Duration,
}

pub(crate) fn create(baton: &mut Baton, call: &Call) -> Answer {
    // SAFETY: the call takes no pointer. The two calls' flags have the same values.
    let counter = unsafe { Call::new(libc::SYS_eventfd2, &[0, call.word(1)]) };
    let fd = descriptors::open(baton, &counter, Kind::Timer)?;
    let world = baton.world();
    world.timers.extend(world.descriptors.get(fd as RawFd).map(|description| Timer {
        identity: description.identity,
        clock: Clock::from_id(call.int(0)),
        due: None,
        period: Duration::ZERO,
    }));
    Ok(fd)
}

fn timer(baton: &mut Baton, fd: RawFd) -> Result<&mut Timer, Errno> {
    let world = baton.world();
    let identity = world.descriptors.get(fd).map(|description| description.identity);
    let found = world.timers.iter_mut().find(|timer| Some(timer.identity) == identity);
    found.ok_or(Errno(libc::EINVAL))
}

fn setting(baton: &mut Baton, fd: RawFd) -> Result<itimerspec, Errno> {
    fire(baton);
    let now = baton.now();
    let timer = timer(baton, fd)?;
    let left = timer.due.map_or(Duration::ZERO, |due| due.saturating_sub(now));
    Ok(itimerspec { it_interval: to_timespec(timer.period), it_value: to_timespec(left) })
}

pub(crate) fn get(baton: &mut Baton, call: &Call) -> Answer {
    let setting = setting(baton, call.int(0))?;
    // SAFETY: the second argument receives the setting.
    unsafe { call.write(1, setting) };
    Ok(0)
}

pub(crate) fn set(baton: &mut Baton, call: &Call) -> Answer {
    let fd = call.int(0);
    // SAFETY: the third argument is the new setting.
    let new: itimerspec = unsafe { call.read(2) }.ok_or(Errno(libc::EFAULT))?;
    let (value, period) = (from_timespec(new.it_value)?, from_timespec(new.it_interval)?);
    let object = baton.world().descriptors.object(fd);
    baton.step(Op::write("set", object));
    let old = setting(baton, fd)?;
    // SAFETY: the fourth argument receives the old setting.
    unsafe { call.write(3, old) };

    let due = match call.int(1) & libc::TFD_TIMER_ABSTIME {
        0 => baton.now().saturating_add(value),
        _ => timer(baton, fd)?.clock.instant(baton, value),
    };
    let timer = timer(baton, fd)?;
    (timer.due, timer.period) = ((!value.is_zero()).then_some(due), period);
    if readiness::is_ready(fd, libc::POLLIN) {
        let mut unread = 0_u64;
        // SAFETY: the buffer has eight bytes.
        unsafe { real!(SYS_read, fd, &raw mut unread, 8) }?;
    }
    readiness::look_again(baton);
    Ok(0)
}

/// When the first armed timer is due.
pub(crate) fn next(baton: &mut Baton) -> Option<Duration> {
    baton.world().timers.iter().filter_map(|timer| timer.due).min()
}

/// Makes each timer that is due readable.
pub(crate) fn fire(baton: &mut Baton) {
    let now = baton.now();
    let world = baton.world();
    for timer in &mut world.timers {
        let Some(due) = timer.due.filter(|&due| due <= now) else { continue };
        let missed = (now - due).as_nanos().checked_div(timer.period.as_nanos());
        let expiries = missed.unwrap_or(0) + 1;
        timer.due =
            missed.map(|_| due + Duration::from_nanos_u128(expiries * timer.period.as_nanos()));
        if let Some(fd) = world.descriptors.find(timer.identity) {
            let count = expiries as u64;
            // SAFETY: the buffer has eight bytes.
            let _ = unsafe { real!(SYS_write, fd, &raw const count, 8) };
        }
    }
}

pub(crate) fn drop_closed(baton: &mut Baton) {
    let world = baton.world();
    world.timers.retain(|timer| world.descriptors.find(timer.identity).is_some());
}
