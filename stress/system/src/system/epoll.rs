//! epoll, after the kernel's `fs/eventpoll.c`.
//!
//! Waking a file queues it in each epoll that watches it. `epoll_wait` takes files from the queue,
//! reports those that are ready at that moment, and queues the level-triggered ones again.

use super::poll::{milliseconds, return_or_sleep, timespec_at};
use super::{Kind, System};
use crate::events::{ALWAYS, Events, READABLE};
use crate::keys::{EpollId, FileId, indexes};
use crate::outcome::{Outcome, fail, require};
use crate::request::Request;
use libc::*;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

indexes!(EpollId => Epoll);

/// The longest chain of epolls that watch each other.
const MAX_CHAIN: usize = 5;
const EDGE: Events = EPOLLET as Events;
const ONE_SHOT: Events = EPOLLONESHOT as Events;
const EXCLUSIVE: Events = EPOLLEXCLUSIVE as Events;

/// An interest belongs to an open file and the descriptor that it was added by. It lasts until the
/// file closes, which can be long after the descriptor does.
type Key = (FileId, c_int);

struct Interest {
    /// Zero once a one-shot interest has fired.
    events: Events,
    data: u64,
    is_queued: bool,
}

#[derive(Default)]
pub(crate) struct Epoll {
    interests: BTreeMap<Key, Interest>,
    queue: VecDeque<Key>,
}

/// An interest, as the watched file knows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Watcher {
    epoll: EpollId,
    epoll_file: FileId,
    fd: c_int,
}

impl Epoll {
    fn remove(&mut self, key: Key) {
        if self.interests.remove(&key).is_some_and(|interest| interest.is_queued) {
            self.queue.retain(|queued| *queued != key);
        }
    }
}

impl System {
    pub(crate) fn epoll_create(&mut self, request: &mut Request) -> Outcome {
        require(request.int(0) > 0, EINVAL)?;
        self.epoll_create1(request, 0)
    }

    pub(crate) fn epoll_create1(&mut self, request: &mut Request, flags: c_int) -> Outcome {
        require(flags & !EPOLL_CLOEXEC == 0, EINVAL)?;
        let [fd] = self.table.reserve(request, 0)?;
        let epoll = EpollId(self.epolls.insert(Epoll::default()));
        Ok(self.install_anonymous(fd, Kind::Epoll(epoll), flags))
    }

    pub(crate) fn epoll_ctl(&mut self, request: &mut Request) -> Outcome {
        let (operation, fd) = (request.int(1), request.int(2));
        let epoll_event { events, u64: data } = match operation {
            EPOLL_CTL_DEL => epoll_event { events: 0, u64: 0 },
            _ => request.pointer(3).read()?,
        };
        let (epoll_file, file) = (self.file(request, 0)?, self.file(request, 2)?);
        require(!self.files[file].kind.is_seekable(), EPERM)?;
        let Kind::Epoll(epoll) = self.files[epoll_file].kind else { return fail(EINVAL) };
        require(file != epoll_file, EINVAL)?;
        let is_nested = matches!(self.files[file].kind, Kind::Epoll(_));
        if events & EXCLUSIVE != 0 {
            let allowed = (EPOLLIN | EPOLLOUT | EPOLLWAKEUP) as Events | ALWAYS | EDGE | EXCLUSIVE;
            require(operation == EPOLL_CTL_ADD && !is_nested && events & !allowed == 0, EINVAL)?;
        }
        if operation == EPOLL_CTL_ADD && is_nested {
            require(!self.reaches(file, epoll_file), ELOOP)?;
            require(self.chain_above(epoll_file) + self.chain_below(file) <= MAX_CHAIN, ELOOP)?;
        }

        let (key, watcher) = ((file, fd), Watcher { epoll, epoll_file, fd });
        let events = events | ALWAYS;
        let interests = &mut self.epolls[epoll].interests;
        match (operation, interests.get_mut(&key)) {
            (EPOLL_CTL_ADD, None) => {
                interests.insert(key, Interest { events, data, is_queued: false });
                self.files[file].watchers.insert(0, watcher);
            }
            (EPOLL_CTL_MOD, Some(interest)) => {
                require(interest.events & EXCLUSIVE == 0, EINVAL)?;
                (interest.events, interest.data) = (events, data);
            }
            (EPOLL_CTL_DEL, Some(_)) => {
                self.epolls[epoll].remove(key);
                self.files[file].watchers.retain(|other| *other != watcher);
            }
            (EPOLL_CTL_ADD, Some(_)) => return fail(EEXIST),
            (EPOLL_CTL_MOD | EPOLL_CTL_DEL, None) => return fail(ENOENT),
            _ => return fail(EINVAL),
        }
        self.mark_changed(self.files[epoll_file].object);
        if self.epolls[epoll].interests.get(&key).is_some_and(|interest| !interest.is_queued) {
            self.notify(watcher, file, self.readiness(file));
        }
        Ok(0)
    }

    pub(crate) fn epoll_wait(&mut self, request: &mut Request) -> Outcome {
        self.wait_for_events(request, milliseconds(request.int(3)))
    }

    pub(crate) fn epoll_pwait2(&mut self, request: &mut Request) -> Outcome {
        self.wait_for_events(request, timespec_at(request.pointer(3))?)
    }

    fn wait_for_events(&mut self, request: &mut Request, timeout: Option<Duration>) -> Outcome {
        let epoll_file = self.file(request, 0)?;
        let (Kind::Epoll(epoll), room @ 1..) = (self.files[epoll_file].kind, request.int(2)) else {
            return fail(EINVAL);
        };
        let mut count = 0;
        for _ in 0..self.epolls[epoll].queue.len() {
            let key = self.epolls[epoll].queue[0];
            let ready = self.readiness(key.0);
            let Epoll { interests, queue } = &mut self.epolls[epoll];
            let interest = interests.get_mut(&key).expect("a queued key has an interest");
            let events = ready & interest.events;
            if events != 0 {
                let event = epoll_event { events, u64: interest.data };
                request.pointer(1).element::<epoll_event>(count).write(event)?;
                self.files[key.0].object.acquire(request.context);
                count += 1;
            }
            queue.pop_front();
            interest.is_queued = events != 0 && interest.events & (EDGE | ONE_SHOT) == 0;
            if interest.is_queued {
                queue.push_back(key);
            } else if events != 0 && interest.events & ONE_SHOT != 0 {
                interest.events = 0;
            }
            if count == room as usize {
                break;
            }
        }
        return_or_sleep(request, count, smallvec::smallvec![(epoll_file, READABLE)], timeout)
    }

    /// Queues a file in one epoll, if that has an interest in any of `events`.
    pub(crate) fn notify(&mut self, watcher: Watcher, file: FileId, events: Events) {
        let key = (file, watcher.fd);
        let Epoll { interests, queue } = &mut self.epolls[watcher.epoll];
        let Some(interest) = interests.get_mut(&key).filter(|it| it.events & events != 0) else {
            return;
        };
        if !std::mem::replace(&mut interest.is_queued, true) {
            queue.push_back(key);
        }
        self.wake(watcher.epoll_file, EPOLLIN as Events);
    }

    pub(crate) fn has_events(&self, epoll: EpollId) -> bool {
        let Epoll { interests, queue } = &self.epolls[epoll];
        queue.iter().any(|key| self.readiness(key.0) & interests[key].events != 0)
    }

    /// Whether `file` is `target`, or an epoll that watches it, however indirectly.
    pub(crate) fn reaches(&self, file: FileId, target: FileId) -> bool {
        let watchers = &self.files[target].watchers;
        file == target || watchers.iter().any(|watcher| self.reaches(file, watcher.epoll_file))
    }

    /// The longest chain of epolls that ends with this one.
    fn chain_above(&self, file: FileId) -> usize {
        let watchers = self.files[file].watchers.iter();
        1 + watchers.map(|watcher| self.chain_above(watcher.epoll_file)).max().unwrap_or(0)
    }

    /// The longest chain of epolls that starts with this file.
    fn chain_below(&self, file: FileId) -> usize {
        let Kind::Epoll(epoll) = self.files[file].kind else { return 0 };
        let watched = self.epolls[epoll].interests.keys();
        1 + watched.map(|&(file, _)| self.chain_below(file)).max().unwrap_or(0)
    }

    /// Takes a file that is closing out of every epoll.
    pub(crate) fn unwatch(&mut self, file: FileId) {
        while let Some(watcher) = self.files[file].watchers.pop() {
            self.epolls[watcher.epoll].remove((file, watcher.fd));
        }
    }

    pub(crate) fn close_epoll(&mut self, epoll: EpollId, epoll_file: FileId) {
        for (file, _) in self.epolls.remove(epoll.0).interests.into_keys() {
            self.files[file].watchers.retain(|watcher| watcher.epoll_file != epoll_file);
        }
    }
}
