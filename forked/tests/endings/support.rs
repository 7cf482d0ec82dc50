//! Services that run closures, so that a case says in place what its worker does.

use joggle_pool::{Builder, JobId, Outcome, Pool, Retirement, StartError, WakeReader};
use std::any::Any;
use std::sync::mpsc;
use std::task::Poll;
use std::thread;

pub type Value = Box<dyn Any + Send>;
pub type Call = Box<dyn FnOnce() -> Value + Send>;
pub type Calls = Pool<Call, Value>;

pub fn call<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> Call {
    Box::new(|| Box::new(body()))
}

/// With one worker, a job that runs after a fault shows that the fault did not cost the worker.
pub fn one_worker() -> Builder {
    Builder::new().max_workers(1)
}

pub fn pool() -> (Calls, WakeReader) {
    one_worker().start(|call: Call, _| call()).unwrap()
}

pub fn retirement() -> (Retirement<Call, Value>, WakeReader) {
    one_worker().start_retirement(|call: Call| call()).unwrap()
}

/// Waits on the descriptor, with no timeout, until `look` is ready.
pub fn wait_for<T>(wakes: &mut WakeReader, mut look: impl FnMut() -> Poll<T>) -> T {
    loop {
        if let Poll::Ready(value) = look() {
            return value;
        }
        wakes.wait(None);
    }
}

pub fn outcome(pool: &Calls, wakes: &mut WakeReader, id: JobId) -> Outcome<Call, Value> {
    wait_for(wakes, || pool.take_now(id).unwrap())
}

/// Either service, for the cases that bind both.
pub enum Service {
    Pool(Calls),
    Retirement(Retirement<Call, Value>),
}

impl Service {
    /// How many there are to pass to [`Service::start`].
    pub const KINDS: usize = 2;
    /// The name of each kind's threads.
    pub const THREADS: [&str; Self::KINDS] = ["joggle-worker", "joggle-cleanup"];

    pub fn start(kind: usize) -> (Self, WakeReader) {
        Self::try_start(kind, one_worker()).unwrap()
    }

    pub fn try_start(kind: usize, builder: Builder) -> Result<(Self, WakeReader), StartError> {
        Ok(if kind.is_multiple_of(Self::KINDS) {
            let (pool, wakes) = builder.start(|call: Call, _| call())?;
            (Self::Pool(pool), wakes)
        } else {
            let (service, wakes) = builder.start_retirement(|call: Call| call())?;
            (Self::Retirement(service), wakes)
        })
    }

    /// Queues `call`, and gives a look at whether it has ended and whether it returned.
    pub fn queue(&self, call: Call) -> Box<dyn Fn() -> Poll<bool> + '_> {
        match self {
            Self::Pool(pool) => {
                let id = pool.submit(call).unwrap();
                Box::new(move || pool.take_now(id).unwrap().map(|outcome| outcome.is_ok()))
            }
            Self::Retirement(service) => {
                let id = service.reserve().unwrap().own(call).close();
                Box::new(move || service.take_now(id).unwrap().map(|result| result.is_ok()))
            }
        }
    }

    /// Runs `call` to its end, and says whether it returned.
    pub fn finish(&self, wakes: &mut WakeReader, call: Call) -> bool {
        wait_for(wakes, self.queue(call))
    }

    /// Keeps the worker in a call until the sender is dropped.
    pub fn occupy(&self) -> mpsc::Sender<()> {
        let (call, running) = held(|| ());
        drop(self.queue(call));
        running()
    }
}

/// A call that stops before `then`, and a wait until it has. Dropping the sender lets it go on.
pub fn held<T: Send + 'static>(
    then: impl FnOnce() -> T + Send + 'static,
) -> (Call, impl FnOnce() -> mpsc::Sender<()>) {
    let (enter, entered) = mpsc::channel();
    let (release, released) = mpsc::channel();
    let call = call(move || {
        enter.send(()).unwrap();
        let _ = released.recv();
        then()
    });
    (call, move || entered.recv().map(|()| release).unwrap())
}

/// Runs `body` on the worker of each service, each in a subprocess.
pub fn on_each_worker(body: fn()) -> impl Iterator<Item = joggle_forked::Ended> {
    (0..Service::KINDS).map(move |kind| {
        joggle_forked::run_variant(kind, |kind| {
            let (service, mut wakes) = Service::start(kind);
            service.finish(&mut wakes, call(body));
        })
    })
}

pub fn park_for_ever() -> ! {
    loop {
        thread::park();
    }
}

/// Runs a function when it is destroyed.
pub struct OnDrop(pub fn());

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

/// A call that does nothing but own `value`.
pub fn owning(value: impl Send + 'static) -> Call {
    call(move || drop(value))
}
