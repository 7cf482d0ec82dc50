//! Latches, counted values and waits, for the tests that run the pool on real threads.

#![allow(dead_code, reason = "each test binary uses a part")]

use joggle_pool::{Builder, Handle, JobContext, JobId, Outcome, Pool, WakeReader};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::task::Poll;
use std::time::Duration;

/// Turns a hang into a failure. No passing test waits for it.
pub const HANG: Duration = Duration::from_secs(30);

/// Opens once it has been counted down to zero.
#[derive(Clone)]
pub struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    pub fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    pub fn count_down(&self) {
        *self.0.0.lock().unwrap() -= 1;
        self.0.1.notify_all();
    }

    #[track_caller]
    pub fn wait(&self) {
        let (count, opened) = &*self.0;
        let waited = opened.wait_timeout_while(count.lock().unwrap(), HANG, |count| *count > 0);
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "the latch never opened");
    }
}

/// Holds a thread at one point until the test lets it go.
#[derive(Clone)]
pub struct Gate {
    pub reached: Latch,
    opened: Latch,
}

impl Gate {
    pub fn new() -> Self {
        Self { reached: Latch::new(1), opened: Latch::new(1) }
    }

    pub fn pass(&self) {
        self.reached.count_down();
        self.opened.wait();
    }

    pub fn open(&self) {
        self.opened.count_down();
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

pub fn on_drop(call: impl FnOnce() + Send + 'static) -> OnDrop {
    OnDrop(Some(Box::new(call)))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().expect("a value is dropped once")();
    }
}

/// Makes values and counts those that are still alive.
#[derive(Clone, Default)]
pub struct Census(Arc<AtomicUsize>);

impl Census {
    pub fn value(&self) -> OnDrop {
        let alive = Arc::clone(&self.0);
        alive.fetch_add(1, SeqCst);
        on_drop(move || assert!(alive.fetch_sub(1, SeqCst) > 0))
    }

    pub fn alive(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Panics without the hook's message.
pub fn quiet_panic(payload: impl Send + 'static) -> ! {
    std::panic::resume_unwind(Box::new(payload))
}

pub type Task<O> = Box<dyn FnOnce(&JobContext<'_>) -> O + Send>;

pub fn task<O>(call: impl FnOnce(&JobContext<'_>) -> O + Send + 'static) -> Task<O> {
    Box::new(call)
}

pub fn sized(workers: usize, jobs: usize) -> Builder {
    Builder::new().max_workers(workers).max_jobs(jobs)
}

/// A pool that runs closures.
pub fn task_pool<O: Send + 'static>(workers: usize, jobs: usize) -> (Pool<Task<O>, O>, WakeReader) {
    sized(workers, jobs).start(|task: Task<O>, job| task(job)).unwrap()
}

/// Submits a job and waits until it is running. It goes on to `then` when the gate opens.
pub fn occupy<O: Send>(
    pool: &Handle<Task<O>, O>,
    then: impl FnOnce(&JobContext<'_>) -> O + Send + 'static,
) -> (JobId, Gate) {
    let gate = Gate::new();
    let inside = gate.clone();
    let id = pool.submit(task(move |job| {
        inside.pass();
        then(job)
    }));
    gate.reached.wait();
    (id.unwrap(), gate)
}

/// Looks again after each wake and at no other time, so a lost wake is a failure.
#[track_caller]
pub fn await_some<T>(wakes: &mut WakeReader, mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = look() {
            return found;
        }
        wakes.wait(Some(HANG)).expect("a wake was lost");
    }
}

pub fn ready<T>(poll: Poll<T>) -> Option<T> {
    match poll {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

#[track_caller]
pub fn outcome<I: Send, O: Send>(
    pool: &Handle<I, O>,
    wakes: &mut WakeReader,
    id: JobId,
) -> Outcome<I, O> {
    await_some(wakes, || ready(pool.take_now(id).unwrap()))
}

/// Waits for a job to complete, and leaves it unread.
#[track_caller]
pub fn await_completion<I: Send, O: Send>(pool: &Handle<I, O>, wakes: &mut WakeReader, id: JobId) {
    assert_eq!(await_some(wakes, || pool.next_notice()).id, id);
}

/// Whether the descriptor is readable. Drains it.
pub fn woken(wakes: &mut WakeReader) -> bool {
    wakes.wait(Some(Duration::ZERO)).is_some()
}
