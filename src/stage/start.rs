//! Starts a service together with its one attachment (S1).

use super::attachment::Attachment;
use super::budget::{Budget, InputLimit, Meter, run_metered};
use super::call::Jobs;
use super::cleanup::CleanupHandle;
use super::footprint::Footprint;
use super::handle::StageHandle;
use super::router::Scope;
use super::service::AnyService;
use crate::adapter::{Builder, Pool, Retirement, StartError, WakeReader};
use crate::host::Host;
use crate::lifecycle::{JobContext, ResourceError};
use std::rc::Rc;

/// A service and its attachment, for whoever starts the loop, and the handle for the loop's code.
type Attached<Service, Handle, H> = Result<(Service, Attachment<H>, Handle), StartError>;
type AttachedPool<I, O, H> = Attached<Pool<I, O, H>, StageHandle<I, O, H>, H>;
type AttachedRetirement<R, C, H> = Attached<Retirement<R, C, H>, CleanupHandle<R, C, H>, H>;

impl<H: Host> Builder<H> {
    /// Starts a pool for the event loop that this thread is going to run. The pool may move to
    /// another thread; the attachment and the handle stay on this one.
    pub fn attach<I: Send + 'static, O: Send + 'static>(
        self,
        operation: impl Fn(I, &JobContext<'_>) -> O + Send + Sync + 'static,
    ) -> AttachedPool<I, O, H> {
        attach_pool(self.start(operation)?, InputLimit::NONE)
    }

    /// Like [`attach`](Self::attach), with each job held to `budget`.
    pub fn attach_budgeted<I: Footprint + Send + 'static, O: Footprint + Send + 'static>(
        self,
        budget: Budget,
        operation: impl Fn(I, &Meter<'_>) -> Result<O, ResourceError> + Send + Sync + 'static,
    ) -> AttachedPool<I, O, H> {
        let started = self.start_fallible(move |input, job| {
            run_metered::<I, O, H>(budget, input, job, &operation)
        })?;
        attach_pool(started, InputLimit::of(budget))
    }

    /// Starts a retirement service for the event loop that this thread is going to run.
    pub fn attach_retirement<R: Send + 'static, C: Send + 'static>(
        self,
        cleanup: impl Fn(R) -> C + Send + Sync + 'static,
    ) -> AttachedRetirement<R, C, H> {
        let (retirement, wakes) = self.start_retirement(cleanup)?;
        let cleanups = retirement.handle();
        let scope = Scope::open(
            Box::new(AnyService::Retirement(cleanups.clone())),
            cleanups.limits().max_jobs(),
        )?;
        Ok((retirement, attachment(&scope, wakes), CleanupHandle { scope, cleanups }))
    }
}

fn attach_pool<I: Send + 'static, O: Send + 'static, H: Host>(
    (pool, wakes): (Pool<I, O, H>, WakeReader<H>),
    input_limit: InputLimit<I>,
) -> AttachedPool<I, O, H> {
    let scope = Scope::open(Box::new(AnyService::Pool(pool.handle())), pool.limits().max_jobs())?;
    let jobs = Rc::new(Jobs { handle: pool.handle(), input_limit });
    Ok((pool, attachment(&scope, wakes), StageHandle { scope, jobs }))
}

fn attachment<H: Host>(scope: &Scope<H>, wakes: WakeReader<H>) -> Attachment<H> {
    Attachment { router: Rc::clone(&scope.router), wakes, quota: Attachment::<H>::DEFAULT_QUOTA }
}
