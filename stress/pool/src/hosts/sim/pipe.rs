//! A simulated pipe. Its bytes mean nothing, so it only counts them.
//!
//! A write happens before any later call that reads bytes or finds the pipe readable.

use super::actions::{block, operation};
use super::kernel::{Pipe, Sim, after, check_not_forked, kernel, pending, scheduler, step};
use super::memory;
use crate::catalogue::LabSite;
use crate::hosts::lab_host::LabHost;
use crate::hosts::rules::{self, Flags, READ_FLAGS, WRITE_FLAGS};
use crate::note::{Shown, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Access, ObjectId, Scheduler, sim};
use joggle_pool::host::{Errno, FdFlag};
use std::mem;
use std::time::Duration;

const READ: usize = 0;
const WRITE: usize = 1;

#[derive(Debug)]
pub struct Fd {
    pipe: usize,
    end: usize,
    object: ObjectId,
}

pub(super) fn open() -> Result<(Fd, Fd), Errno> {
    pending()?;
    let _masked = alloc::enter(Mode::Masked);
    let object = sim::with(Scheduler::object);
    let ends = [Some(Flags::default()); 2];
    let pipe = kernel(|kernel| {
        kernel.pipes.push(Pipe { bytes: 0, ends, is_watched: false });
        kernel.pipes.len() - 1
    });
    Ok((Fd { pipe, end: READ, object }, Fd { pipe, end: WRITE, object }))
}

impl Fd {
    fn with<R>(&self, action: impl FnOnce(&mut Pipe) -> R) -> R {
        kernel(|kernel| action(&mut kernel.pipes[self.pipe]))
    }

    fn wake_readers(&self) {
        if self.with(|pipe| mem::take(&mut pipe.is_watched)) {
            scheduler(|scheduler| scheduler.unblock_all(self.object));
        }
    }

    pub(super) fn set_flag(&self, flag: FdFlag) -> Result<(), Errno> {
        pending()?;
        self.with(|pipe| pipe.ends[self.end].iter_mut().for_each(|flags| flags.set(flag)));
        Ok(())
    }

    /// The start of every call: its checks, its scheduling point and the fault of its failpoint.
    #[track_caller]
    fn enter(&self, verb: &'static str, end: usize) -> Result<(), Errno> {
        let outcome = if self.end == end { pending() } else { Err(Errno::EBADF) };
        rules::check_unlocked::<Sim>("uses the pipe");
        check_not_forked("uses the pipe");
        let (name, needed) = [("read", READ_FLAGS), ("write", WRITE_FLAGS)][self.end];
        self.with(|pipe| pipe.ends[self.end]).unwrap_or_default().require::<Sim>(name, needed);
        operation(verb, self.object, [Access::Look, Access::Change][end]);
        outcome
    }

    #[track_caller]
    pub(super) fn read(&self, most: usize) -> Result<usize, Errno> {
        self.enter("reads the pipe", READ)?;
        kernel(|kernel| kernel.usage.reads += 1);
        let (count, has_writer) = self.with(|pipe| {
            let count = pipe.bytes.min(most);
            pipe.bytes -= count;
            (count, pipe.ends[WRITE].is_some())
        });
        if count == 0 && has_writer {
            step(note!(Primitive, "finds the pipe empty"));
            return Err(Errno::EAGAIN);
        }
        memory::acquire(self.object);
        step(note!(Primitive, "reads the pipe").with(Shown::Count(count, "bytes")));
        Ok(count)
    }

    #[track_caller]
    pub(super) fn write(&self, count: usize) -> Result<usize, Errno> {
        self.enter("writes to the pipe", WRITE)?;
        kernel(|kernel| kernel.usage.writes += 1);
        if self.with(|pipe| pipe.ends[READ].is_none()) {
            return Err(Errno::EPIPE);
        }
        let reader_sleeps = || sim::with(|all| all.waiters(self.object).next().is_some());
        if kernel(|kernel| {
            kernel.swallow_wake && reader_sleeps() && mem::take(&mut kernel.swallow_wake)
        }) {
            step(note!(Fault, "writes a wake, and the host swallows it"));
            return Ok(count);
        }
        memory::release(self.object);
        let capacity = kernel(|kernel| kernel.pipe_capacity);
        if Sim::fires(LabSite::FullPipe) {
            self.with(|pipe| pipe.bytes = capacity);
        }
        self.wake_readers();
        let written = self.with(|pipe| {
            let written = count.min(capacity - pipe.bytes);
            pipe.bytes += written;
            written
        });
        if written == 0 {
            step(note!(Primitive, "writes a wake, and gets EAGAIN"));
            return Err(Errno::EAGAIN);
        }
        step(note!(Primitive, "writes a wake"));
        Ok(written)
    }

    #[track_caller]
    pub(super) fn poll(&self, timeout: Option<Duration>) -> Result<bool, Errno> {
        let (until, halfway) = (after(timeout), after(timeout.map(|timeout| timeout / 2)));
        // No kernel interrupts a poll whose descriptor is ready, but Darwin's can lack memory.
        let was_ready = self.is_readable();
        let entered = self
            .enter("polls the pipe", READ)
            .map_err(|errno| if was_ready { Errno::EAGAIN } else { errno });
        kernel(|kernel| kernel.usage.polls += 1);
        if entered.is_ok() && Sim::fires(LabSite::EmptyWake) {
            return Ok(true);
        }
        // The signal comes halfway through the timeout, so a caller that restarts it wakes late.
        let until = if entered.is_ok() { until } else { halfway.or(Some(Duration::ZERO)) };
        while !self.is_readable() {
            if until.is_some_and(|until| until <= sim::with(|scheduler| scheduler.now())) {
                return entered.map(|()| false);
            }
            step(note!(Wait, "waits for the pipe").with(Shown::For(timeout)));
            self.with(|pipe| pipe.is_watched = true);
            block("the wake descriptor", self.object, until);
        }
        entered.map(|()| memory::acquire(self.object)).map(|()| true)
    }

    pub(super) fn is_readable(&self) -> bool {
        self.with(|pipe| pipe.bytes > 0 || pipe.ends[WRITE].is_none())
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        self.with(|pipe| pipe.ends[self.end] = None);
        self.wake_readers();
    }
}
