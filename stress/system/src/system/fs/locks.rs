//! Advisory locks: `flock`, and the record locks of `fcntl`. The two kinds ignore each other.

use crate::keys::{FileId, ObjectId};
use crate::outcome::{Outcome, Wait, fail, require};
use crate::request::Request;
use crate::system::{Kind, System};
use libc::*;
use std::ops::Range;

/// The end of a range that goes on for ever.
const END: u64 = 1 << 63;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    /// By `flock`.
    Whole(FileId),
    /// By `F_OFD_SETLK`.
    Description(FileId),
    /// By `F_SETLK`. All threads are this one holder.
    Process,
}

#[derive(Clone)]
struct Lock {
    object: ObjectId,
    holder: Holder,
    range: Range<u64>,
    is_exclusive: bool,
}

#[derive(Default)]
pub(crate) struct Locks {
    held: Vec<Lock>,
    /// How often any lock has been given up or weakened.
    pub(crate) releases: u64,
}

impl Lock {
    fn overlaps(&self, other: &Self) -> bool {
        let (one, two) = (&self.range, &other.range);
        self.object == other.object && one.start < two.end && two.start < one.end
    }

    fn blocks(&self, wanted: &Self) -> bool {
        let [one, two] = [self, wanted].map(|lock| matches!(lock.holder, Holder::Whole(_)));
        let are_rivals = one == two && self.holder != wanted.holder;
        are_rivals && self.overlaps(wanted) && (self.is_exclusive || wanted.is_exclusive)
    }
}

impl System {
    /// Takes a range out of what its holder has locked.
    fn unlock(&mut self, gone: &Lock) {
        let is_hit = |lock: &mut Lock| lock.holder == gone.holder && lock.overlaps(gone);
        let hit: Vec<_> = self.locks.held.extract_if(.., is_hit).collect();
        for lock in hit {
            let rests = [lock.range.start..gone.range.start, gone.range.end..lock.range.end];
            let rests = rests.into_iter().filter(|rest| !rest.is_empty());
            self.locks.held.extend(rests.map(|range| Lock { range, ..lock }));
            self.locks.releases += 1;
            self.mark_changed(gone.object);
        }
    }

    fn lock(&mut self, request: &mut Request, mut wanted: Lock, waits: bool) -> Outcome {
        if self.locks.held.iter().any(|lock| lock.blocks(&wanted)) {
            require(waits, EAGAIN)?;
            return request.sleep(Wait::Unlock(self.locks.releases), None);
        }
        self.unlock(&wanted);
        // Neighbours of the same holder and strength become one lock.
        self.locks.held.retain(|lock| {
            let key = |lock: &Lock| (lock.object, lock.holder, lock.is_exclusive);
            let touches =
                lock.range.end == wanted.range.start || lock.range.start == wanted.range.end;
            let joins = touches && key(lock) == key(&wanted);
            if joins {
                wanted.range =
                    wanted.range.start.min(lock.range.start)..wanted.range.end.max(lock.range.end);
            }
            !joins
        });
        self.changes += 1;
        self.locks.held.push(wanted);
        Ok(0)
    }

    fn whole(&self, file: FileId, holder: Holder, is_exclusive: bool) -> Lock {
        Lock { object: self.files[file].object, holder, range: 0..END, is_exclusive }
    }

    /// An open file has closed.
    pub(crate) fn unlock_file(&mut self, file: FileId) {
        for holder in [Holder::Whole(file), Holder::Description(file)] {
            self.unlock(&self.whole(file, holder, false));
        }
    }

    /// Closing any descriptor of a file drops all the locks that the process has on it.
    pub(crate) fn unlock_process(&mut self, file: FileId) {
        if !matches!(self.files[file].kind, Kind::Path) {
            self.unlock(&self.whole(file, Holder::Process, false));
        }
    }

    pub(crate) fn flock(&mut self, request: &mut Request) -> Outcome {
        let operation = request.int(1) & !LOCK_NB;
        require([LOCK_SH, LOCK_EX, LOCK_UN].contains(&operation), EINVAL)?;
        let file = self.file(request, 0)?;
        let wanted = self.whole(file, Holder::Whole(file), operation == LOCK_EX);
        // The old lock goes first, so a conversion that fails or waits has lost it.
        self.unlock(&wanted);
        if operation == LOCK_UN {
            Ok(0)
        } else {
            self.lock(request, wanted, request.int(1) == operation)
        }
    }

    pub(crate) fn lock_range(&mut self, request: &mut Request) -> Outcome {
        let (file, command) = (self.file(request, 0)?, request.int(1));
        let asked: flock = request.pointer(2).read()?;
        let (kind, only_asks) =
            (c_int::from(asked.l_type), matches!(command, F_GETLK | F_OFD_GETLK));
        let range = self.range(file, asked)?;
        require(matches!(kind, F_RDLCK | F_WRLCK) || kind == F_UNLCK && !only_asks, EINVAL)?;
        let holder = match command {
            F_GETLK | F_SETLK | F_SETLKW => Holder::Process,
            _ => require(asked.l_pid == 0, EINVAL).map(|()| Holder::Description(file))?,
        };
        let wanted = Lock { range, ..self.whole(file, holder, kind == F_WRLCK) };
        if only_asks {
            let rivals = self.locks.held.iter().filter(|lock| lock.blocks(&wanted));
            let found = rivals.min_by_key(|lock| lock.range.start).map(|lock| flock {
                l_type: if lock.is_exclusive { F_WRLCK } else { F_RDLCK } as c_short,
                l_whence: SEEK_SET as c_short,
                l_start: lock.range.start as i64,
                l_len: if lock.range.end == END {
                    0
                } else {
                    (lock.range.end - lock.range.start) as i64
                },
                l_pid: if lock.holder == Holder::Process { self.machine.pid as pid_t } else { -1 },
            });
            return request
                .pointer(2)
                .write(found.unwrap_or(flock { l_type: F_UNLCK as c_short, ..asked }));
        }
        if kind == F_UNLCK {
            self.unlock(&wanted);
            return Ok(0);
        }
        let open = &self.files[file];
        require(if kind == F_WRLCK { open.is_writable() } else { open.is_readable() }, EBADF)?;
        self.lock(request, wanted, matches!(command, F_SETLKW | F_OFD_SETLKW))
    }

    fn range(&self, file: FileId, asked: flock) -> Outcome<Range<u64>> {
        let base = match c_int::from(asked.l_whence) {
            SEEK_SET => 0,
            SEEK_CUR => self.files[file].position,
            SEEK_END => self.files[file].node.map_or(0, |node| self.fs.size(node)),
            _ => return fail(EINVAL),
        };
        let at = i128::from(base) + i128::from(asked.l_start);
        let other = if asked.l_len == 0 { END.into() } else { at + i128::from(asked.l_len) };
        require(at.min(other) >= 0, EINVAL)?;
        require(at < END.into() && other <= END.into(), EOVERFLOW)?;
        Ok(at.min(other) as u64..at.max(other) as u64)
    }
}
