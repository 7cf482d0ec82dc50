//! A pipe that behaves as the simulated host's does, without that one's checks and steps.

use super::world::{BlockedOn, Pipe, Shuttle, after, block, masked, pending, point, world};
use joggle_pool::host::Errno;
use joggle_pool_lab::catalogue::sites::LabSite;
use joggle_pool_lab::hosts::LabHost;
use std::time::Duration;

const READ: usize = 0;
const WRITE: usize = 1;

#[derive(Debug)]
pub(crate) struct Fd {
    pipe: usize,
    end: usize,
}

pub(super) fn open() -> Result<(Fd, Fd), Errno> {
    pending()?;
    let pipe = world(|world| world.pipes.len());
    masked(|| world(|world| world.pipes.push(Pipe { bytes: 0, is_open: [true; 2] })));
    Ok((Fd { pipe, end: READ }, Fd { pipe, end: WRITE }))
}

fn enter() -> Result<(), Errno> {
    let outcome = pending();
    point();
    outcome
}

impl Fd {
    fn with<R>(&self, action: impl FnOnce(&mut Pipe) -> R) -> R {
        world(|world| action(&mut world.pipes[self.pipe]))
    }

    fn wake_reader(&self) {
        world(|world| world.wake(|_, blocked_on, _| blocked_on == BlockedOn::Pipe(self.pipe)));
    }

    pub(super) fn read(&self, most: usize) -> Result<usize, Errno> {
        enter()?;
        self.is_readable().then_some(()).ok_or(Errno::EAGAIN)?;
        let count = self.with(|pipe| pipe.bytes.min(most));
        self.with(|pipe| pipe.bytes -= count);
        Ok(count)
    }

    pub(super) fn write(&self, count: usize) -> Result<usize, Errno> {
        enter()?;
        self.with(|pipe| pipe.is_open[READ]).then_some(()).ok_or(Errno::EPIPE)?;
        let (capacity, is_full) = (world(|w| w.pipe_capacity), Shuttle::fires(LabSite::FullPipe));
        let held = if is_full { capacity } else { self.with(|pipe| pipe.bytes) };
        let written = count.min(capacity - held);
        self.with(|pipe| pipe.bytes = held + written);
        self.wake_reader();
        if written == 0 { Err(Errno::EAGAIN) } else { Ok(written) }
    }

    pub(super) fn poll(&self, timeout: Option<Duration>) -> Result<bool, Errno> {
        let (whole, half) = (after(timeout), after(Some(timeout.unwrap_or_default() / 2)));
        let entered = enter();
        if entered.is_ok() && Shuttle::fires(LabSite::EmptyWake) {
            return Ok(true);
        }
        let until = if entered.is_ok() { whole } else { half };
        while !self.is_readable() && until.is_none_or(|until| until > world(|world| world.now)) {
            block(BlockedOn::Pipe(self.pipe), until);
        }
        entered.map(|()| self.is_readable())
    }

    pub(super) fn is_readable(&self) -> bool {
        self.with(|pipe| pipe.bytes > 0 || !pipe.is_open[WRITE])
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        self.with(|pipe| pipe.is_open[self.end] = false);
        self.wake_reader();
    }
}
