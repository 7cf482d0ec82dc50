//! The life of a call: start, sleep, resume and return.

use super::System;
use super::dispatch::Target;
use super::{dispatch, fs};
use crate::keys::ObjectId;
use crate::outcome::{Stop, Wait};
use crate::request::{Request, Saved};
use crate::{Answer, Call, Context, Errno, Fault, Object, Operation, Pending, Progress};
use std::time::Duration;

impl System {
    /// What a call would do, or `None` if it is not about descriptors or paths.
    pub fn describe(&self, call: &Call) -> Option<Operation> {
        let entry = dispatch::entry(call)?;
        let (object, is_shared) = match entry.target {
            Target::Private => (None, false),
            Target::Many => (None, true),
            Target::Descriptor(index) => match self.table.get(call.int(index)) {
                Some(file) => {
                    let file = &self.files[file];
                    let object = Object { kind: file.kind.name(), id: file.object.0 };
                    (Some(object), self.is_shared(file))
                }
                None => (None, true),
            },
            Target::Path(index) => {
                let object = Object { kind: "file system", id: ObjectId::NAMES.0 };
                (Some(object), !fs::names_pseudo_file(call, index))
            }
        };
        Some(Operation { name: entry.name, object, writes: entry.writes, is_shared })
    }

    /// Makes a call.
    pub fn start(&mut self, call: &Call, context: &mut dyn Context) -> Progress {
        match self.attempt(Request { call: *call, saved: Saved::default(), context }, None) {
            Progress::Blocked(pending) if context.fault(Fault::Eintr) => {
                self.interrupt(pending, false)
            }
            progress => progress,
        }
    }

    /// Whether what the call waits for has happened, or its [deadline](Self::deadline) has come.
    pub fn can_resume(&self, pending: &Pending, now: Duration) -> bool {
        let has_happened = match &*pending.wait {
            Wait::Ready(files) => {
                files.iter().any(|&(file, events)| self.readiness(file) & events != 0)
            }
            Wait::Drained(file) => !self.has_backlog(*file),
            Wait::Unlock(releases) => self.locks.releases != *releases,
            Wait::Change(changes) => self.changes != *changes,
        };
        has_happened || self.deadline(pending).is_some_and(|deadline| deadline <= now)
    }

    /// When the call may go on though no thread does anything: at its timeout, or when a timer
    /// expires or delayed data arrive.
    pub fn deadline(&self, pending: &Pending) -> Option<Duration> {
        let next = self.timed.iter().find(|(_, timed)| self.may_end(&pending.wait, timed));
        pending.saved.deadline.into_iter().chain(next.map(|(time, _)| *time)).min()
    }

    /// Goes on with a call. It may have to sleep again.
    pub fn resume(&mut self, pending: Pending, context: &mut dyn Context) -> Progress {
        let Pending { call, saved, wait } = pending;
        let saved = Saved { is_resumed: true, ..saved };
        self.attempt(Request { call, saved, context }, Some(&wait))
    }

    /// A signal handler has run in the sleeping thread. `restart` is its `SA_RESTART` flag.
    pub fn interrupt(&mut self, pending: Pending, restart: bool) -> Progress {
        let answer: Answer = match pending.saved.moved {
            0 if restart && !pending.saved.never_restarts => return Progress::Blocked(pending),
            0 => Err(Errno(libc::EINTR)),
            moved => Ok(moved),
        };
        self.end_wait(&pending.wait);
        self.end_call(&pending.saved);
        Progress::Done(answer)
    }

    fn attempt(&mut self, mut request: Request, waited: Option<&Wait>) -> Progress {
        let Some(entry) = dispatch::entry(&request.call) else {
            return Progress::Unsupported(dispatch::name_of(&request.call));
        };
        self.advance(request.context.now());
        let outcome = (entry.handler)(self, &mut request);
        let Request { call, saved, context } = request;
        match &outcome {
            Err(Stop::Wait(wait)) => wait.files().iter().for_each(|&(file, _)| self.retain(file)),
            _ => self.end_call(&saved),
        }
        if let Some(wait) = waited {
            self.end_wait(wait);
        }
        while let Some(object) = self.changed.pop() {
            context.release(object.0.into());
        }
        match outcome {
            Ok(result) => Progress::Done(Ok(result)),
            Err(Stop::Failed(error)) => Progress::Done(Err(error)),
            Err(Stop::Wait(wait)) => Progress::Blocked(Pending { call, saved, wait }),
            Err(Stop::Unsupported(cause)) => Progress::Unsupported(cause),
        }
    }

    fn end_wait(&mut self, wait: &Wait) {
        wait.files().iter().for_each(|&(file, _)| self.release(file));
    }

    fn end_call(&mut self, saved: &Saved) {
        saved.files.into_iter().flatten().for_each(|file| self.release(file));
    }

    /// Does what is due by `now`.
    fn advance(&mut self, now: Duration) {
        self.now = now;
        while self.timed.first().is_some_and(|(time, _)| *time <= now) {
            let (_, timed) = self.timed.remove(0);
            self.fire(timed);
        }
        // The calling thread caused none of that, so it has nothing to release.
        self.changed.clear();
    }
}
