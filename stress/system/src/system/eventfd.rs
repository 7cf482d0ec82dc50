//! eventfd: a counter that writes add to and reads take from.

use super::transfer::Transfer;
use super::{Kind, System};
use crate::Context;
use crate::events::{Events, when};
use crate::keys::FileId;
use crate::outcome::{Outcome, require};
use crate::request::Request;
use libc::*;

const MAX_COUNT: u64 = u64::MAX - 1;

#[derive(Clone, Copy)]
pub(crate) struct EventFd {
    count: u64,
    is_semaphore: bool,
}

impl EventFd {
    pub(crate) fn readiness(self) -> Events {
        when(self.count > 0, EPOLLIN as Events) | when(self.count < MAX_COUNT, EPOLLOUT as Events)
    }
}

impl System {
    pub(crate) fn eventfd(&mut self, request: &mut Request, flags: c_int) -> Outcome {
        require(flags & !(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE) == 0, EINVAL)?;
        let [fd] = self.table.reserve(request, 0)?;
        let count = u64::from(request.int(0) as u32);
        let counter = EventFd { count, is_semaphore: flags & EFD_SEMAPHORE != 0 };
        Ok(self.install_anonymous(fd, Kind::EventFd(counter), flags))
    }

    pub(crate) fn read_eventfd(
        &mut self,
        file: FileId,
        counter: EventFd,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let taken = if counter.is_semaphore { counter.count.min(1) } else { counter.count };
        let length = transfer.give_count(taken, context)?;
        self.set_count(file, EventFd { count: counter.count - taken, ..counter }, EPOLLOUT);
        Ok(length)
    }

    pub(crate) fn write_eventfd(
        &mut self,
        file: FileId,
        counter: EventFd,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        require(transfer.buffers.remaining() == size_of::<u64>(), EINVAL)?;
        let (mut bytes, mut filled) = ([0; size_of::<u64>()], 0);
        transfer.buffers.drain(bytes.len(), context, |piece, _| {
            bytes[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        });
        let added = u64::from_ne_bytes(bytes);
        require(added <= MAX_COUNT, EINVAL)?;
        // There may be room for a smaller number, so being writable would not end this wait.
        transfer.outwaits_readiness = true;
        require(added <= MAX_COUNT - counter.count, EAGAIN)?;
        self.set_count(file, EventFd { count: counter.count + added, ..counter }, EPOLLIN);
        Ok(bytes.len())
    }

    fn set_count(&mut self, file: FileId, counter: EventFd, event: c_int) {
        self.files[file].kind = Kind::EventFd(counter);
        self.mark_changed(self.files[file].object);
        self.wake(file, event as Events);
    }
}
