//! Whether a file is ready, who hears when it becomes so, and what happens by the clock alone.

use super::{Kind, System, Timed};
use crate::events::{Events, READABLE, WRITABLE, when};
use crate::keys::FileId;
use crate::outcome::Wait;
use std::time::Duration;

impl System {
    pub(crate) fn readiness(&self, file: FileId) -> Events {
        let open = &self.files[file];
        match open.kind {
            Kind::Output(_) => WRITABLE,
            Kind::Pipe(pipe) => self.pipes[pipe].readiness(open),
            Kind::EventFd(counter) => counter.readiness(),
            Kind::TimerFd(timer) => when(timer.has_expired(self.now), libc::EPOLLIN as Events),
            Kind::Epoll(epoll) => when(self.has_events(epoll), READABLE),
            Kind::Socket(socket) => self.socket_readiness(socket),
            Kind::File(_) | Kind::Directory(_) | Kind::Device(_) => READABLE | WRITABLE,
            Kind::Path => libc::POLLNVAL as Events,
        }
    }

    /// Tells the epolls that watch a file for any of `events` to look at it again. This is the edge
    /// of edge-triggered mode, so it is called just where the kernel wakes the file's wait queue.
    pub(crate) fn wake(&mut self, file: FileId, events: Events) {
        for index in 0..self.files[file].watchers.len() {
            self.notify(self.files[file].watchers[index], file, events);
        }
    }

    pub(crate) fn schedule(&mut self, time: Duration, timed: Timed) {
        let index = self.timed.partition_point(|(other, _)| *other <= time);
        self.timed.insert(index, (time, timed));
    }

    pub(crate) fn fire(&mut self, timed: Timed) {
        self.changes += 1;
        match timed {
            Timed::Expiry(file) => self.wake(file, READABLE),
            Timed::Handshake(socket, tries) => self.handshake(socket, tries),
            Timed::Arrival(socket) => self.land_delayed(socket),
            Timed::Datagram(socket, datagram) => self.deliver_datagram(socket, datagram),
        }
    }

    /// Whether a timed event could end a wait.
    pub(crate) fn may_end(&self, wait: &Wait, timed: &Timed) -> bool {
        let target = match (timed, wait) {
            // A handshake also concerns whichever socket listens by then.
            (Timed::Handshake(..), _) | (_, Wait::Change(_)) => return true,
            (Timed::Expiry(file), _) => Some(*file),
            _ => timed.socket().and_then(|socket| self.net.sockets[socket].file),
        };
        let waits_for = |target| wait.files().iter().any(|&(file, _)| self.reaches(file, target));
        target.is_some_and(waits_for)
    }
}
