//! The native host: OS threads, the real clock and a real pipe, through the calls that ship. A plan
//! fixes the faults, and the kernel chooses the interleaving.
//!
//! | File | Job |
//! |---|---|
//! | `board` | Who runs and who waits for what, and so whether all are asleep |
//! | `world`, `journal`, `jitter` | One run: its scheduling points, faults and steps |
//! | `sync`, `threads`, `pipe` | The primitives |
//! | `watch`, `signals` | poll, epoll and kqueue, and their interruption |
//! | `watchdog`, `process` | What cannot be seen from inside: stuck threads and real leaks |

mod board;
mod jitter;
mod journal;
mod pipe;
mod process;
mod signals;
mod sync;
#[cfg(test)]
mod tests;
mod threads;
mod watch;
mod watchdog;
mod world;

use super::{Census, Conditions, LabHost, rules};
use crate::note::{Item, Note};
use crate::sites::{self, LabSite};
use board::{Sleep, Status, Until};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{ProbeId, Run, TaskId, Verdict, Violation};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, Os, ThreadOptions};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};
use world::{Me, me};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Native {}

impl Host for Native {
    type Mutex<T: Send> = sync::Mutex<T>;
    type Guard<'a, T: Send + 'a> = sync::Guard<'a, T>;
    type Condvar = sync::Condvar;
    type Atomic = AtomicU8;
    type Thread = threads::Thread;
    type Fd = pipe::Fd;

    fn mutex<T: Send>(value: T) -> Self::Mutex<T> {
        sync::Mutex::new(value)
    }

    fn lock<T: Send>(mutex: &Self::Mutex<T>) -> Self::Guard<'_, T> {
        mutex.lock(Location::caller())
    }

    fn condvar() -> Self::Condvar {
        sync::Condvar::new()
    }

    fn wait<'a, T: Send>(
        condvar: &Self::Condvar,
        guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        condvar.wait(guard, timeout, Location::caller())
    }

    fn notify_one(condvar: &Self::Condvar) {
        condvar.notify_one(Location::caller());
    }

    fn notify_all(condvar: &Self::Condvar) {
        condvar.notify_all(Location::caller());
    }

    fn atomic(value: u8) -> AtomicU8 {
        Os::atomic(value)
    }

    // Atomics are not steps: the journal's lock would order them.
    fn load(atomic: &AtomicU8, order: Ordering) -> u8 {
        Self::point();
        Os::load(atomic, order)
    }

    fn store(atomic: &AtomicU8, value: u8, order: Ordering) {
        Self::point();
        Os::store(atomic, value, order);
    }

    fn swap(atomic: &AtomicU8, value: u8, order: Ordering) -> u8 {
        Self::point();
        Os::swap(atomic, value, order)
    }

    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<Self::Thread, Errno> {
        let at = Location::caller();
        me(|me| threads::spawn_worker(me, options, Box::new(body), at))
    }

    fn join(thread: Self::Thread) {
        let at = Location::caller();
        me(|me| thread.join(me, at));
    }

    fn is_current(thread: &Self::Thread) -> bool {
        thread.is_current()
    }

    fn yield_now() {
        rules::mark_spin::<Self>();
        Self::point();
        Os::yield_now();
    }

    fn now() -> Instant {
        Os::now()
    }

    fn pipe() -> Result<(Self::Fd, Self::Fd), Errno> {
        me(pipe::open)
    }

    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno> {
        me(|me| fd.set_flag(me, flag))
    }

    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        let at = Location::caller();
        me(|me| fd.read(me, buffer, at))
    }

    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        let at = Location::caller();
        me(|me| fd.write(me, bytes, at))
    }

    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        let at = Location::caller();
        me(|me| fd.poll(me, timeout, at))
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        rules::aborted::<Self>(message)
    }

    fn armed(site: Site) -> bool {
        me(|me| me.state().journal.fires(sites::failpoint(site)))
    }

    fn inject(site: Site) -> bool {
        let at = Location::caller();
        me(|me| me.inject(site, at));
        true
    }
}

impl LabHost for Native {
    const IS_SIMULATED: bool = false;

    fn execute(conditions: Conditions<'_>, main: impl FnOnce() + Send + 'static) -> Run {
        let _masked = alloc::enter(Mode::Masked);
        watchdog::execute(&conditions, Box::new(main))
    }

    fn fail(violation: Violation) -> ! {
        me(|me| me.end_run(Verdict::Broke(violation)))
    }

    fn start(name: Item, body: impl FnOnce() + Send + 'static) {
        me(|me| {
            threads::start(&me.world, name.to_string(), Box::new(body))
                .unwrap_or_else(|errno| me.give_up("start a thread", errno));
        });
    }

    fn current() -> TaskId {
        me(|me| me.task)
    }

    fn role() -> Option<&'static str> {
        me(|me| me.role)
    }

    fn point() {
        me(Me::point);
    }

    fn park(what: &'static str) {
        me(|me| {
            me.point();
            let mut state = me.state();
            if !std::mem::take(&mut state.board.task(me.task).has_permit) {
                let sleep = Sleep { what, until: Until::Unparked, timer: None, at: None };
                me.hold_locked(state, Status::Asleep(sleep));
            }
        });
    }

    fn unpark(thread: TaskId) {
        me(|me| me.state().board.unpark(thread));
    }

    fn sleep(time: Duration) {
        Self::advance_to(Instant::now() + time);
    }

    fn settle() {
        me(|me| {
            me.point();
            me.hold(Status::Settling);
        });
    }

    /// As it was when [`Self::settle`] returned. A thread that has woken since had a timer then.
    fn next_timer() -> Option<Instant> {
        me(|me| me.state().board.timer_when_settled)
    }

    fn advance_to(moment: Instant) {
        me(|me| me.sleep_until(moment));
    }

    fn calm() {
        me(|me| me.state().journal.calm());
    }

    fn note(note: Note) {
        me(|me| me.note(note));
    }

    fn fires(site: LabSite) -> bool {
        me(|me| me.fires(site))
    }

    fn probe(probe: ProbeId) {
        me(|me| me.state().journal.probe(probe));
    }

    fn holds_lock() -> bool {
        me(|me| !me.locks.borrow().is_empty())
    }

    fn is_readable(fd: &Self::Fd) -> bool {
        fd.is_readable()
    }

    fn census() -> Census {
        me(|me| {
            let state = me.state();
            let (descriptors, refusals) = (state.descriptors, state.refusals);
            Census { workers: state.board.workers().count(), descriptors, refusals }
        })
    }

    fn other_workers(role: &str) -> usize {
        let all = me(|me| me.state().board.workers().filter(|&it| it == role).count());
        all - usize::from(Self::role() == Some(role))
    }
}
