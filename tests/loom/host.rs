//! A host on loom's types.
//!
//! Nothing ever times out here, so a model passes only if every sleeper is woken. The clock moves
//! by a tick each time it is read, which bounds a spin.

use joggle_pool::host::{Errno, FdFlag, Host, ThreadOptions};
use loom::sync::atomic::{AtomicU8, Ordering};
use loom::sync::{Condvar, Mutex, MutexGuard};
use loom::thread::{self, JoinHandle};
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How far the clock moves each time it is read.
pub const TICK: Duration = Duration::from_micros(10);

pub enum Loom {}

pub struct Thread(JoinHandle<()>);

// SAFETY: loom runs all the threads of a model on one thread of the operating system.
unsafe impl Send for Thread {}
// SAFETY: as above.
unsafe impl Sync for Thread {}

pub struct Pipe {
    bytes: Mutex<usize>,
    readable: Condvar,
}

impl Host for Loom {
    type Mutex<T: Send> = Mutex<T>;
    type Guard<'a, T: Send + 'a> = MutexGuard<'a, T>;
    type Condvar = Condvar;
    type Atomic = AtomicU8;
    type Thread = Thread;
    type Fd = Arc<Pipe>;

    fn mutex<T: Send>(value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    fn lock<T: Send>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    fn condvar() -> Condvar {
        Condvar::new()
    }

    fn wait<'a, T: Send>(
        condvar: &Condvar,
        guard: Self::Guard<'a, T>,
        _: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        condvar.wait(guard).unwrap()
    }

    fn notify_one(condvar: &Condvar) {
        condvar.notify_one();
    }

    fn notify_all(condvar: &Condvar) {
        condvar.notify_all();
    }

    fn atomic(value: u8) -> AtomicU8 {
        AtomicU8::new(value)
    }

    fn load(atomic: &AtomicU8, order: Ordering) -> u8 {
        atomic.load(order)
    }

    fn store(atomic: &AtomicU8, value: u8, order: Ordering) {
        atomic.store(value, order);
    }

    fn swap(atomic: &AtomicU8, value: u8, order: Ordering) -> u8 {
        atomic.swap(value, order)
    }

    fn spawn(_: ThreadOptions, body: impl FnOnce() + Send + 'static) -> Result<Thread, Errno> {
        Ok(Thread(thread::Builder::new().stack_size(1 << 15).spawn(body).unwrap()))
    }

    fn join(thread: Thread) {
        thread.0.join().unwrap();
    }

    fn is_current(thread: &Thread) -> bool {
        thread.0.thread().id() == thread::current().id()
    }

    /// Loom's own yield would hide stale values from the loads that follow it.
    fn yield_now() {}

    fn now() -> Instant {
        std::thread_local!(static NOW: Cell<Instant> = Cell::new(Instant::now()));
        NOW.replace(NOW.get() + TICK)
    }

    fn pipe() -> Result<(Arc<Pipe>, Arc<Pipe>), Errno> {
        let pipe = Arc::new(Pipe { bytes: Mutex::new(0), readable: Condvar::new() });
        Ok((Arc::clone(&pipe), pipe))
    }

    fn set_flag(_: &Arc<Pipe>, _: FdFlag) -> Result<(), Errno> {
        Ok(())
    }

    fn read(pipe: &Arc<Pipe>, _: &mut [u8]) -> Result<usize, Errno> {
        match std::mem::take(&mut *Self::lock(&pipe.bytes)) {
            0 => Err(Errno::EAGAIN),
            count => Ok(count),
        }
    }

    fn write(pipe: &Arc<Pipe>, bytes: &[u8]) -> Result<usize, Errno> {
        *Self::lock(&pipe.bytes) += bytes.len();
        pipe.readable.notify_one();
        Ok(bytes.len())
    }

    fn poll(pipe: &Arc<Pipe>, _: Option<Duration>) -> Result<bool, Errno> {
        let mut bytes = Self::lock(&pipe.bytes);
        while *bytes == 0 {
            bytes = Self::wait(&pipe.readable, bytes, None);
        }
        Ok(true)
    }

    fn armed(_: joggle_pool::failpoint::Site) -> bool {
        false
    }
}
