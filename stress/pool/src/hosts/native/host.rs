//! Implements the host traits by passing each call to the real primitive.

use super::context::{Native, current};
use super::table::{Sleep, Status, Until};
use super::{pipe, sync, threads, watchdog};
use crate::catalogue::{Extent, LabSite, sites};
use crate::hosts::lab_host::{Conditions, HostResources, LabHost};
use crate::hosts::rules;
use crate::hosts::wakers::stage_note;
use crate::note::{Item, Note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{ProbeId, Run, TaskId, Verdict, Violation};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, Os, StageEvent, ThreadOptions};
use std::fmt;
use std::os::fd::BorrowedFd;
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
        mutex.lock()
    }

    fn condvar() -> Self::Condvar {
        sync::Condvar::new()
    }

    fn wait<'a, T: Send>(
        condvar: &Self::Condvar,
        guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        condvar.wait(guard, timeout)
    }

    fn notify_one(condvar: &Self::Condvar) {
        condvar.notify_one();
    }

    fn notify_all(condvar: &Self::Condvar) {
        condvar.notify_all();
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
        threads::spawn_worker(options, Box::new(body))
    }

    fn join(thread: Self::Thread) {
        thread.join();
    }

    fn is_current(thread: &Self::Thread) -> bool {
        thread.is_current()
    }

    fn yield_now() {
        rules::mark_spin::<Self>();
        Self::point();
        Os::spin_once();
    }

    fn now() -> Instant {
        Os::now()
    }

    fn pipe() -> Result<(Self::Fd, Self::Fd), Errno> {
        pipe::open()
    }

    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno> {
        fd.set_flag(flag)
    }

    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        fd.read(buffer)
    }

    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        fd.write(bytes)
    }

    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        fd.poll(timeout)
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        rules::aborted::<Self>(message)
    }

    fn process_id() -> u32 {
        Os::process_id()
    }

    fn uptime() -> u64 {
        current().run.uptime
    }

    fn observe(event: StageEvent<'_>) {
        current().step(stage_note(event));
    }

    fn armed(site: Site) -> bool {
        current().state().recorder.fires(sites::failpoint(site))
    }

    fn inject(site: Site) -> bool {
        current().inject(site);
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
        current().end_run(Verdict::Broke(violation))
    }

    fn start(name: Item, body: impl FnOnce() + Send + 'static) {
        let cx = current();
        threads::start(&cx.run, name.to_string(), Box::new(body))
            .unwrap_or_else(|errno| cx.give_up("start a thread", errno));
    }

    fn current() -> TaskId {
        current().task
    }

    fn role() -> Option<&'static str> {
        current().role
    }

    fn point() {
        current().point();
    }

    fn park(what: &'static str) {
        let cx = current();
        cx.point();
        let mut state = cx.state();
        if !std::mem::take(&mut state.table.task(cx.task).has_permit) {
            let sleep = Sleep { what, until: Until::Unparked, timer: None, at: None };
            cx.hold_locked(state, Status::Asleep(sleep));
        }
    }

    fn unpark(thread: TaskId) {
        current().state().table.unpark(thread);
    }

    fn sleep(time: Duration) {
        Self::advance_to(Instant::now() + time);
    }

    fn settle() {
        let cx = current();
        cx.point();
        cx.hold(Status::Settling);
    }

    /// As it was when [`Self::settle`] returned. A thread that has woken since had a timer then.
    fn next_timer() -> Option<Instant> {
        current().state().table.timer_when_settled
    }

    fn advance_to(moment: Instant) {
        current().sleep_until(moment);
    }

    fn calm() {
        current().state().recorder.calm();
    }

    fn note(note: Note) {
        current().note(note);
    }

    fn fires(site: LabSite) -> bool {
        current().fires(site)
    }

    fn probe(probe: ProbeId) {
        current().state().recorder.probe(probe);
    }

    fn measure(extent: Extent, value: u64) {
        current().state().recorder.measure(extent, value);
    }

    fn with_real_fd<R>(fd: &Self::Fd, action: impl FnOnce(BorrowedFd<'_>) -> R) -> Option<R> {
        Some(fd.with_real(action))
    }

    fn holds_lock() -> bool {
        !current().locks.borrow().is_empty()
    }

    fn is_readable(fd: &Self::Fd) -> bool {
        fd.is_readable()
    }

    fn resources() -> HostResources {
        let cx = current();
        let state = cx.state();
        let (descriptors, refusals) = (state.descriptors, state.refusals);
        HostResources { workers: state.table.workers().count(), descriptors, refusals }
    }

    fn other_workers(role: &str) -> usize {
        let all = current().state().table.workers().filter(|&it| it == role).count();
        all - usize::from(Self::role() == Some(role))
    }
}
