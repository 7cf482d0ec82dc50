//! The pool's primitives, as shuttle's.

use super::lab_host::spawn;
use super::pipe;
use super::world::{Shuttle, advance_to, after, masked, pending, world};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, ThreadOptions};
use joggle_pool_lab::catalogue::sites::{self, Effect, Fault, LabSite};
use joggle_pool_lab::hosts::{LabHost, ORIGIN, YIELD, rules};
use shuttle::sync::atomic::AtomicU8;
use shuttle::sync::{Condvar, Mutex, MutexGuard};
use shuttle::thread::JoinHandle;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{self, SeqCst};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

pub(crate) struct Guard<'a, T> {
    mutex: &'a Mutex<T>,
    /// `None` during a wait.
    held: Option<MutexGuard<'a, T>>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().expect("the lock is held")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect("the lock is held")
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        masked(|| self.held = None);
        world(|world| world.me().locks -= 1);
    }
}

impl Host for Shuttle {
    type Mutex<T: Send> = Mutex<T>;
    type Guard<'a, T: Send + 'a> = Guard<'a, T>;
    type Condvar = Arc<Condvar>;
    type Atomic = AtomicU8;
    type Thread = JoinHandle<()>;
    type Fd = pipe::Fd;

    fn mutex<T: Send>(value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    fn lock<T: Send>(mutex: &Mutex<T>) -> Guard<'_, T> {
        let held = masked(|| mutex.lock()).unwrap_or_else(PoisonError::into_inner);
        world(|world| world.me().locks += 1);
        Guard { mutex, held: Some(held) }
    }

    fn condvar() -> Arc<Condvar> {
        masked(Arc::default)
    }

    fn wait<'a, T: Send>(
        condvar: &Arc<Condvar>,
        mut guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        let held = guard.held.take().expect("the lock is held");
        let set_timer =
            |until, condvar| world(|w| (w.me().until, w.me().condvar) = (until, condvar));
        let held = masked(|| {
            if Self::fires(LabSite::SpuriousWake) {
                drop(held);
                return guard.mutex.lock();
            }
            set_timer(after(timeout), timeout.map(|_| Arc::clone(condvar)));
            let held = condvar.wait(held);
            set_timer(None, None);
            held
        });
        guard.held = Some(held.unwrap_or_else(PoisonError::into_inner));
        guard
    }

    fn notify_one(condvar: &Arc<Condvar>) {
        masked(|| condvar.notify_one());
    }

    fn notify_all(condvar: &Arc<Condvar>) {
        masked(|| condvar.notify_all());
    }

    fn atomic(value: u8) -> AtomicU8 {
        AtomicU8::new(value)
    }

    fn load(atomic: &AtomicU8, _: Ordering) -> u8 {
        masked(|| atomic.load(SeqCst))
    }

    fn store(atomic: &AtomicU8, value: u8, _: Ordering) {
        masked(|| atomic.store(value, SeqCst));
    }

    fn swap(atomic: &AtomicU8, value: u8, _: Ordering) -> u8 {
        masked(|| atomic.swap(value, SeqCst))
    }

    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<JoinHandle<()>, Errno> {
        pending()?;
        Ok(spawn(Some(options.name), || {
            let forbidden = alloc::enter(Mode::Forbidden);
            body();
            drop(forbidden);
            Self::point();
            world(|world| world.me().role = None);
        }))
    }

    fn join(thread: JoinHandle<()>) {
        drop(masked(|| thread.join()));
    }

    fn is_current(thread: &JoinHandle<()>) -> bool {
        usize::from(thread.thread().id()) == Self::current().index()
    }

    fn yield_now() {
        advance_to(world(|world| world.now + YIELD));
        masked(shuttle::thread::yield_now);
    }

    fn now() -> Instant {
        *ORIGIN + world(|world| world.now)
    }

    fn pipe() -> Result<(pipe::Fd, pipe::Fd), Errno> {
        pipe::open()
    }

    fn set_flag(_: &pipe::Fd, _: FdFlag) -> Result<(), Errno> {
        pending()
    }

    fn read(fd: &pipe::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        fd.read(buffer.len())
    }

    fn write(fd: &pipe::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        fd.write(bytes.len())
    }

    fn poll(fd: &pipe::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        fd.poll(timeout)
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        rules::aborted::<Self>(message)
    }

    fn process_id() -> u32 {
        0
    }

    #[inline]
    fn armed(site: Site) -> bool {
        world(|world| world.injector().fires(sites::failpoint(site)))
    }

    fn inject(site: Site) -> bool {
        let fault = Fault::of(site);
        world(|world| world.refusals += usize::from(fault.is_refusal()));
        match fault.effect {
            Effect::Stall => unreachable!("stalls are left out"),
            Effect::NullAllocation => alloc::fail_after(Some(0)),
            Effect::FailCall(errno) => world(|world| world.pending = Some(errno)),
        }
        true
    }
}
