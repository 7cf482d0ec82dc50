//! Implements the host traits by passing each call to the real primitive.

use super::context::{Native, ThreadContext, with_context};
use super::table::{Sleep, Status, Until};
use super::{pipe, sync, threads, watchdog};
use crate::catalogue::{LabSite, sites};
use crate::hosts::lab_host::{Conditions, HostResources, LabHost};
use crate::hosts::rules;
use crate::note::{Item, Note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{ProbeId, Run, TaskId, Verdict, Violation};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, Os, ThreadOptions};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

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

    // Atomics are not recorded as steps, because the recorder's lock would order them.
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
        with_context(|cx| threads::spawn_worker(cx, options, Box::new(body), at))
    }

    fn join(thread: Self::Thread) {
        let at = Location::caller();
        with_context(|cx| thread.join(cx, at));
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
        with_context(pipe::open)
    }

    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno> {
        with_context(|cx| fd.set_flag(cx, flag))
    }

    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        let at = Location::caller();
        with_context(|cx| fd.read(cx, buffer, at))
    }

    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        let at = Location::caller();
        with_context(|cx| fd.write(cx, bytes, at))
    }

    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        let at = Location::caller();
        with_context(|cx| fd.poll(cx, timeout, at))
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        rules::aborted::<Self>(message)
    }

    fn armed(site: Site) -> bool {
        with_context(|cx| cx.state().recorder.fires(sites::failpoint(site)))
    }

    fn inject(site: Site) -> bool {
        let at = Location::caller();
        with_context(|cx| cx.inject(site, at));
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
        with_context(|cx| cx.end_run(Verdict::Broke(violation)))
    }

    fn start(name: Item, body: impl FnOnce() + Send + 'static) {
        with_context(|cx| {
            threads::start(&cx.run, name.to_string(), Box::new(body))
                .unwrap_or_else(|errno| cx.give_up("start a thread", errno));
        });
    }

    fn current() -> TaskId {
        with_context(|cx| cx.task)
    }

    fn role() -> Option<&'static str> {
        with_context(|cx| cx.role)
    }

    fn point() {
        with_context(ThreadContext::point);
    }

    fn park(what: &'static str) {
        with_context(|cx| {
            cx.point();
            let mut state = cx.state();
            if !std::mem::take(&mut state.table.task(cx.task).has_permit) {
                let sleep = Sleep { what, until: Until::Unparked, timer: None, at: None };
                cx.hold_locked(state, Status::Asleep(sleep));
            }
        });
    }

    fn unpark(thread: TaskId) {
        with_context(|cx| cx.state().table.unpark(thread));
    }

    fn sleep(time: Duration) {
        Self::advance_to(Instant::now() + time);
    }

    fn settle() {
        with_context(|cx| {
            cx.point();
            cx.hold(Status::Settling);
        });
    }

    /// As it was when [`Self::settle`] returned. A thread that has woken since had a timer then.
    fn next_timer() -> Option<Instant> {
        with_context(|cx| cx.state().table.timer_when_settled)
    }

    fn advance_to(moment: Instant) {
        with_context(|cx| cx.sleep_until(moment));
    }

    fn calm() {
        with_context(|cx| cx.state().recorder.calm());
    }

    fn note(note: Note) {
        with_context(|cx| cx.note(note));
    }

    fn fires(site: LabSite) -> bool {
        with_context(|cx| cx.fires(site))
    }

    fn probe(probe: ProbeId) {
        with_context(|cx| cx.state().recorder.probe(probe));
    }

    fn holds_lock() -> bool {
        with_context(|cx| !cx.locks.borrow().is_empty())
    }

    fn is_readable(fd: &Self::Fd) -> bool {
        fd.is_readable()
    }

    fn resources() -> HostResources {
        with_context(|cx| {
            let state = cx.state();
            let (descriptors, refusals) = (state.descriptors, state.refusals);
            HostResources { workers: state.table.workers().count(), descriptors, refusals }
        })
    }

    fn other_workers(role: &str) -> usize {
        let all = with_context(|cx| cx.state().table.workers().filter(|&it| it == role).count());
        all - usize::from(Self::role() == Some(role))
    }
}
