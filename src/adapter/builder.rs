//! Starts a whole service, or leaves nothing behind (A1).

use super::pool::Pool;
use super::retirement::Retirement;
use super::wake::{Channel, WakeReader};
use super::worker::{self, Operation};
use super::workers::Workers;
use crate::host::{Errno, Host, Os, ThreadOptions};
use crate::lifecycle::{JobContext, Lifecycle, Limits, OpenError, ResourceError, RetirementHandle};
use crate::spin::Spinner;
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

/// Why a service could not be started. Nothing of it remains.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The limits are out of range, or their storage could not be had.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The wake pipe could not be made.
    #[error("the wake pipe could not be made: {0}")]
    Pipe(io::Error),
    /// A worker could not be started.
    #[error("a worker could not be started: {0}")]
    Spawn(io::Error),
}

/// A service and the reader of its wake pipe.
type Started<Service, H> = Result<(Service, WakeReader<H>), StartError>;

/// A lifecycle and the workers that serve it.
type Launched<I, O, H> = (Lifecycle<I, O, H>, Workers<H>);

/// Configures and starts a [`Pool`] or a [`Retirement`] service.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder<H: Host = Os> {
    pub(crate) limits: Limits,
    pub(crate) stack_size: usize,
    spin: Duration,
    host: PhantomData<H>,
}

impl Builder {
    /// Four workers with 2 MiB stacks, 1,024 jobs, and a spin of 50 µs.
    pub fn new() -> Self {
        Self::on_host()
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl<H: Host> Builder<H> {
    #[doc(hidden)]
    pub fn on_host() -> Self {
        Self {
            limits: Limits::new(4, 1024),
            stack_size: 2 << 20,
            spin: Duration::from_micros(50),
            host: PhantomData,
        }
    }

    /// How many threads to start, which is also how many jobs or cleanups can run at once.
    pub fn max_workers(mut self, count: usize) -> Self {
        self.limits.max_workers = count;
        self
    }

    /// How many jobs may be queued, running or unread at once. For a retirement service, how many
    /// permits, owners, cleanups and unread closes.
    pub fn max_jobs(mut self, count: usize) -> Self {
        self.limits.max_jobs = count;
        self
    }

    /// The size of each worker's stack in bytes.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = bytes;
        self
    }

    /// How long an idle worker, or an event loop that is waiting for a job, may spin before it
    /// sleeps. They spin less often while spins fail. An event loop never spins for
    /// more than a millisecond, as it has sockets and timers to serve. Zero turns spinning off.
    pub fn spin(mut self, window: Duration) -> Self {
        self.spin = window;
        self
    }

    /// Lowers the number of identities from 2⁶⁴ − 1, so that a test can run out of them.
    #[doc(hidden)]
    pub fn identities(mut self, count: u64) -> Self {
        self.limits.identities = count;
        self
    }

    /// Starts a pool that runs `operation` on each input.
    pub fn start<I: Send + 'static, O: Send + 'static>(
        self,
        operation: impl Fn(I, &JobContext<'_>) -> O + Send + Sync + 'static,
    ) -> Started<Pool<I, O, H>, H> {
        self.start_fallible(move |input, job| Ok(operation(input, job)))
    }

    /// Starts a pool whose operation can report that it ran out of memory.
    pub fn start_fallible<I: Send + 'static, O: Send + 'static>(
        self,
        operation: impl Fn(I, &JobContext<'_>) -> Result<O, ResourceError> + Send + Sync + 'static,
    ) -> Started<Pool<I, O, H>, H> {
        let ((jobs, workers), wakes) = self.launch("joggle-worker", Arc::new(operation))?;
        Ok((Pool::new(jobs, workers), wakes))
    }

    /// Starts a retirement service that runs `cleanup` on each resource.
    pub fn start_retirement<R: Send + 'static, C: Send + 'static>(
        self,
        cleanup: impl Fn(R) -> C + Send + Sync + 'static,
    ) -> Started<Retirement<R, C, H>, H> {
        let operation = move |resource: R, _: &JobContext<'_>| Ok(cleanup(resource));
        let ((cleanups, workers), wakes) = self.launch("joggle-cleanup", Arc::new(operation))?;
        Ok((Retirement::new(RetirementHandle::new(cleanups), workers), wakes))
    }

    fn launch<I: Send + 'static, O: Send + 'static>(
        self,
        name: &'static str,
        operation: Operation<I, O>,
    ) -> Started<Launched<I, O, H>, H> {
        let io_error = |errno: Errno| io::Error::from(errno);
        let channel = Channel::<H>::open().map_err(io_error).map_err(StartError::Pipe)?;
        let lifecycle = Lifecycle::open(self.limits, channel.clone())?;
        let mut workers = Workers::with_capacity(self.limits.max_workers)?;
        for _ in 0..self.limits.max_workers {
            let (jobs, operation, spinner) =
                (lifecycle.clone(), operation.clone(), Spinner::new(self.spin));
            let options = ThreadOptions { name, stack_size: self.stack_size };
            if let Err(errno) =
                workers.spawn(options, move || worker::run(jobs, operation, spinner))
            {
                lifecycle.close();
                workers.join();
                return Err(StartError::Spawn(io_error(errno)));
            }
        }
        Ok(((lifecycle, workers), WakeReader::new(channel, self.spin)))
    }
}
