//! Implements the host traits by passing each call to the simulated primitive.

use super::actions;
use super::kernel::{
    self, Kernel, PROCESS_ID, Pipe, Sim, ThreadState, YIELDS, kernel, point, step,
};
use super::memory::{self, Write};
use super::{inspection, pipe, sync, threads};
use crate::catalogue::{Extent, LabSite, sites};
use crate::hosts::clock::{ORIGIN, YIELD, saturating_add};
use crate::hosts::lab_host::{Conditions, HostResources, LabHost, StaleReads};
use crate::hosts::rules;
use crate::hosts::wakers::stage_note;
use crate::note::{Item, Note, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::sim::{self, End};
use joggle_engine::{
    Access, Event, ObjectId, ProbeId, Rate, Run, Scheduler, StepKind, TaskId, Verdict, Violation,
};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, StageEvent, ThreadOptions};
use std::fmt;
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

impl Host for Sim {
    type Mutex<T: Send> = sync::Mutex<T>;
    type Guard<'a, T: Send + 'a> = sync::Guard<'a, T>;
    type Condvar = sync::Condvar;
    type Atomic = sync::Atomic;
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

    fn atomic(value: u8) -> Self::Atomic {
        sync::Atomic::new(value)
    }

    fn load(atomic: &Self::Atomic, ordering: Ordering) -> u8 {
        atomic.load(ordering)
    }

    fn store(atomic: &Self::Atomic, value: u8, ordering: Ordering) {
        atomic.write(Write::Store, value, ordering);
    }

    fn swap(atomic: &Self::Atomic, value: u8, ordering: Ordering) -> u8 {
        atomic.write(Write::Swap, value, ordering)
    }

    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<Self::Thread, Errno> {
        kernel(|kernel| kernel.usage.stack_size = options.stack_size);
        threads::spawn_worker(options.name, body)
    }

    fn join(thread: Self::Thread) {
        thread.join();
    }

    fn is_current(thread: &Self::Thread) -> bool {
        thread.0 == Self::current()
    }

    fn yield_now() {
        rules::mark_spin::<Self>();
        step(note!(Primitive, "yields"));
        let (in_a_row, who) = (YIELDS.get() + 1, usize::from(Self::role().is_some()));
        YIELDS.set(in_a_row);
        kernel(|Kernel { usage, .. }| {
            usage.yields[who] += 1;
            usage.spins[who] += u32::from(in_a_row == 1);
            usage.longest_spin[who] = usage.longest_spin[who].max(in_a_row);
        });
        kernel::switch(|scheduler| {
            scheduler.advance_to(scheduler.now() + YIELD);
            scheduler.yield_now()
        });
        memory::catch_up();
    }

    #[inline]
    fn now() -> Instant {
        kernel::now()
    }

    fn pipe() -> Result<(Self::Fd, Self::Fd), Errno> {
        pipe::open()
    }

    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno> {
        fd.set_flag(flag)
    }

    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        fd.read(buffer.len())
    }

    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        fd.write(bytes.len())
    }

    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        fd.poll(timeout)
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        rules::aborted::<Self>(message)
    }

    #[inline]
    fn process_id() -> u32 {
        PROCESS_ID.get()
    }

    fn uptime() -> u64 {
        kernel(|kernel| kernel.uptime)
    }

    fn observe(event: StageEvent<'_>) {
        step(stage_note(event));
    }

    #[inline]
    fn armed(site: Site) -> bool {
        kernel::fires(sites::failpoint(site))
    }

    fn inject(site: Site) -> bool {
        actions::inject(site);
        true
    }
}

/// Stands for the lock with which clients would share a service's reader. No other object has
/// such a number.
fn reader(service: usize) -> ObjectId {
    ObjectId((1 << 62) + service as u64)
}

impl LabHost for Sim {
    const IS_SIMULATED: bool = true;

    fn execute(conditions: Conditions<'_>, main: impl FnOnce() + Send + 'static) -> Run {
        let _masked = alloc::enter(Mode::Masked);
        let Conditions { plan, detail, catalogue, budget, rates, .. } = conditions;
        kernel::reset(&conditions);
        memory::reset(conditions.rates.of(sites::STALE_READ) != Rate(0));
        let scheduler = Scheduler::new(plan, detail, budget, catalogue, |site| rates.of(site));
        // SAFETY: the tasks use no scoped threads, and what they pin is reachable only from the
        // run's own services, which are abandoned with them.
        let (scheduler, end) = unsafe { sim::run(scheduler, main) };
        inspection::finish(&scheduler, kernel(|kernel| kernel.threads.len()));
        let verdict = match end {
            End::Done => Verdict::Passed,
            End::Stopped(violation) => Verdict::Broke(violation),
            End::Hang => Verdict::Broke(rules::hang()),
            End::Livelock => Verdict::Broke(rules::livelock()),
            End::Panicked(_) => Verdict::Broke(rules::escaped_panic()),
            End::NoStack(error) => Verdict::LabFailed(format!("no stack could be mapped: {error}")),
        };
        scheduler.finish(verdict, catalogue)
    }

    fn fail(violation: Violation) -> ! {
        let _masked = alloc::enter(Mode::Masked);
        sim::stop(violation)
    }

    fn start(name: Item, body: impl FnOnce() + Send + 'static) {
        threads::spawn(name, None, body);
    }

    #[inline]
    fn current() -> TaskId {
        kernel::current()
    }

    fn role() -> Option<&'static str> {
        threads::role()
    }

    #[inline]
    fn point() {
        point(ObjectId::NONE, Access::Other);
    }

    fn park(what: &'static str) {
        actions::park(what, threads::parking(Self::current()), None);
    }

    fn unpark(thread: TaskId) {
        kernel::scheduler(|scheduler| scheduler.unblock_from(thread, threads::parking(thread)));
    }

    fn sleep(time: Duration) {
        actions::park("time to pass", ObjectId::NONE, kernel::after(Some(time)));
    }

    fn settle() {
        kernel::switch(Scheduler::settle);
        memory::catch_up();
    }

    fn next_timer() -> Option<Instant> {
        Some(saturating_add(*ORIGIN, sim::with(|scheduler| scheduler.next_timer())?))
    }

    fn advance_to(moment: Instant) {
        kernel::scheduler(|scheduler| scheduler.advance_to(moment.duration_since(*ORIGIN)));
    }

    fn calm() {
        kernel::scheduler(Scheduler::calm);
    }

    #[inline]
    fn note(note: Note) {
        kernel::scheduler(|scheduler| {
            scheduler.step(&note, || None);
            // The lab acts only outside the pool's code.
            if note.kind() == StepKind::Action {
                scheduler.end_call();
            }
        });
    }

    #[inline]
    #[track_caller]
    fn fires(site: LabSite) -> bool {
        let fires = kernel::fires(site.into());
        if fires {
            Self::note(site.note());
            inspection::fault(&site.note(), Location::caller());
        }
        fires
    }

    fn stale_reads() -> StaleReads {
        memory::stale_reads()
    }

    fn pass_reader(service: usize) {
        memory::release(reader(service));
    }

    fn follow_reader(service: usize) {
        memory::acquire(reader(service));
    }

    fn set_witness() {
        memory::set_witness();
    }

    fn sees_witness() -> bool {
        memory::sees_witness()
    }

    fn probe(probe: ProbeId) {
        sim::with(|scheduler| scheduler.probe(probe));
    }

    fn measure(extent: Extent, value: u64) {
        sim::with(|scheduler| scheduler.measure(extent.into(), value));
    }

    #[inline]
    fn holds_lock() -> bool {
        kernel::LOCKS.get() > 0
    }

    fn is_readable(fd: &Self::Fd) -> bool {
        fd.is_readable()
    }

    fn resources() -> HostResources {
        kernel(|kernel| HostResources {
            workers: kernel.threads.iter().filter(|thread| thread.role.is_some()).count(),
            descriptors: kernel.pipes.iter().map(Pipe::open_ends).sum(),
            refusals: kernel.refusals,
        })
    }

    fn other_workers(role: &str) -> usize {
        let with_role = |thread: &&ThreadState| thread.role == Some(role);
        let all = kernel(|kernel| kernel.threads.iter().filter(with_role).count());
        all - usize::from(Self::role() == Some(role))
    }
}
