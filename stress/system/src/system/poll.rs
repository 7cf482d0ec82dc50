//! `poll` and `select`.

use super::System;
use crate::events::{ALWAYS, ERROR, Events, READABLE, WRITABLE};
use crate::keys::FileId;
use crate::memory::{Plain, Pointer};
use crate::outcome::{Outcome, Wait, require};
use crate::request::Request;
use crate::{Errno, from_timespec, to_timespec};
use libc::{EBADF, EINVAL, c_int, pollfd, timespec, timeval};
use smallvec::SmallVec;
use std::time::Duration;

/// What puts a descriptor in each of the three sets of `select`.
const SELECTED: [Events; 3] = [READABLE | ALWAYS, WRITABLE | ERROR, libc::EPOLLPRI as Events];

type Watched = SmallVec<[(FileId, Events); 2]>;

/// A timeout that is endless when negative.
pub(crate) fn milliseconds(timeout: c_int) -> Option<Duration> {
    u64::try_from(timeout).ok().map(Duration::from_millis)
}

/// A timeout that is endless when null.
pub(crate) fn timespec_at(timeout: Pointer) -> Outcome<Option<Duration>> {
    Ok(timeout.read_optional::<timespec>().map(from_timespec).transpose()?)
}

pub(crate) fn to_timeval(time: Duration) -> timeval {
    timeval { tv_sec: to_timespec(time).tv_sec, tv_usec: time.subsec_micros().into() }
}

/// Ends one pass over the files of a `poll`, `select` or `epoll_wait` that found `count` ready.
pub(crate) fn return_or_sleep(
    request: &mut Request,
    count: usize,
    watched: Watched,
    timeout: Option<Duration>,
) -> Outcome {
    if count > 0 || request.has_timed_out(timeout) {
        return Ok(count);
    }
    request.saved.never_restarts = true;
    request.sleep(Wait::Ready(watched), timeout)
}

impl System {
    pub(crate) fn poll(&mut self, request: &mut Request) -> Outcome {
        self.poll_for(request, milliseconds(request.int(2)))
    }

    pub(crate) fn ppoll(&mut self, request: &mut Request) -> Outcome {
        let count = self.poll_for(request, timespec_at(request.pointer(2))?)?;
        self.report_time_left(request, 2, to_timespec);
        Ok(count)
    }

    pub(crate) fn select(&mut self, request: &mut Request) -> Outcome {
        let timeout = request.pointer(4).read_optional().map(|timeval { tv_sec, tv_usec }| {
            let tv_sec = tv_sec.saturating_add(tv_usec / 1_000_000);
            from_timespec(timespec { tv_sec, tv_nsec: tv_usec % 1_000_000 * 1000 })
        });
        let count = self.select_for(request, timeout.transpose()?)?;
        self.report_time_left(request, 4, to_timeval);
        Ok(count)
    }

    pub(crate) fn pselect(&mut self, request: &mut Request) -> Outcome {
        let count = self.select_for(request, timespec_at(request.pointer(4))?)?;
        self.report_time_left(request, 4, to_timespec);
        Ok(count)
    }

    fn report_time_left<T: Plain>(&self, request: &Request, index: usize, form: fn(Duration) -> T) {
        if let Some(deadline) = request.saved.deadline.filter(|_| request.saved.is_resumed) {
            request.pointer(index).write_optional(form(deadline.saturating_sub(self.now)));
        }
    }

    fn poll_for(&mut self, request: &mut Request, timeout: Option<Duration>) -> Outcome {
        require(request.int(1) == 0 || self.table.allows(request.int(1).wrapping_sub(1)), EINVAL)?;
        let (mut count, mut watched) = (0, Watched::new());
        for index in 0..request.int(1) as usize {
            let place = request.pointer(0).element::<pollfd>(index);
            let entry: pollfd = place.read()?;
            let invalid = libc::POLLNVAL as Events;
            let wanted = Events::from(entry.events as u16) | ALWAYS | invalid;
            let found = match self.table.get(entry.fd) {
                Some(file) => self.look(request, file, wanted, &mut watched),
                None if entry.fd < 0 => 0,
                None => invalid,
            };
            place.write(pollfd { revents: found as i16, ..entry })?;
            count += usize::from(found != 0);
        }
        return_or_sleep(request, count, watched, timeout)
    }

    fn select_for(&mut self, request: &mut Request, timeout: Option<Duration>) -> Outcome {
        let limit = usize::try_from(request.int(0)).map_err(|_| Errno(EINVAL))?;
        // The kernel reads no further than its table goes, so callers get away with huge limits.
        let highest = self.table.iter().last().map_or(0, |(fd, _)| fd as usize);
        let limit = limit.min((highest + 1).max(libc::FD_SETSIZE));
        let (mut count, mut watched) = (0, Watched::new());
        let mut results = SmallVec::<[(Pointer, u64); 3]>::new();
        for (set, wanted) in SELECTED.into_iter().enumerate() {
            for first in (0..limit).step_by(64) {
                let place = request.pointer(1 + set).plus(first / 8);
                let asked = place.read_optional::<u64>().unwrap_or(0);
                let mut found = 0;
                for bit in (0..64.min(limit - first)).filter(|bit| asked >> bit & 1 != 0) {
                    let is_ready = match self.table.get((first + bit) as c_int) {
                        Some(file) => self.look(request, file, wanted, &mut watched) != 0,
                        // A descriptor that was closed during the wait counts as ready.
                        None => require(request.saved.is_resumed, EBADF).map(|()| true)?,
                    };
                    found |= u64::from(is_ready) << bit;
                }
                count += found.count_ones() as usize;
                results.push((place, found));
            }
        }
        return_or_sleep(request, count, watched, timeout)?;
        results.into_iter().for_each(|(place, found)| place.write_optional(found));
        Ok(count)
    }

    /// Which of `wanted` a file has. If none, it joins those to wait for.
    fn look(
        &self,
        request: &mut Request,
        file: FileId,
        wanted: Events,
        watched: &mut Watched,
    ) -> Events {
        let found = self.readiness(file) & wanted;
        match found {
            0 => watched.push((file, wanted)),
            _ => self.files[file].object.acquire(request.context),
        }
        found
    }
}
