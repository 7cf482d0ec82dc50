//! The user's code that the pool calls: the body of every job, and the destructor of every value.
//!
//! Both report each step to a [`JobObserver`], which passes it on to its subject's oracle.

use super::auditor::BlockedCalls;
use super::calls::{check_unlocked, judge};
use crate::catalogue::LabSite;
use crate::hosts::LabHost;
use crate::ledger::{Job, Part};
use crate::note::{Item, Note, note};
use crate::script::{Callback, Moment, Pause, Service, Work};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::stage::Footprint;
use joggle_pool::{JobContext, ResourceError};
use std::panic::resume_unwind;
use std::sync::Arc;

/// What an operation or a cleanup returns. `Err` is the operation's own typed error.
pub(crate) type Output = Result<Value, Value>;

/// How many panic payloads in a row may panic again in their destructors.
const PAYLOAD_CHAIN: u8 = 3;

/// How a job's body ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Output,
    Error,
    /// It panicked, or was dropped after it had been claimed.
    Lost,
    Failed(ResourceError),
}

/// Who is responsible for dropping a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Pool,
    /// The job's body, which drops its input before it returns.
    Body,
    /// The lab has it back. Its destructor then never panics and never calls the pool.
    Lab,
}

/// Says which value this is.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Label {
    pub(crate) job: Job,
    pub(crate) part: Part,
    pub(crate) holder: Holder,
    pub(crate) work: Work,
}

/// One service as its jobs see it. Each method that tells of an event ends the run if the oracle
/// objects to it.
pub(crate) trait JobObserver: Send + Sync + 'static {
    type Host: LabHost;

    fn service(&self) -> Service;
    fn name(&self, job: Job) -> Item;
    fn blocked_calls(&self) -> &BlockedCalls;

    /// The body of `job` begins. A cleanup has no `context`.
    fn begin(&self, job: Job, context: Option<&JobContext<'_>>);
    /// The body may read its cancellation token now.
    fn read_token(&self, job: Job, work: Work, context: &JobContext<'_>);
    /// A body or a destructor may call back into its service now, as `callback` says if there is one.
    fn call_back(&self, callback: Option<Callback>);
    fn end(&self, job: Job, ending: Ending);

    fn made(&self, job: Job, part: Part);
    /// A destructor begins. The answer is whether it may panic.
    fn begin_drop(&self, label: Label) -> bool;
    fn end_drop(&self, label: Label);
}

/// An input, an output, a resource or the payload of a panic.
pub(crate) struct Value {
    pub(crate) label: Label,
    pub(crate) bytes: Vec<u8>,
    observer: Arc<dyn Destructor>,
}

impl Value {
    /// Makes a value to hand to the pool.
    pub(crate) fn new(observer: &Arc<impl JobObserver>, job: Job, part: Part, work: Work) -> Self {
        observer.made(job, part);
        let label = Label { job, part, holder: Holder::Pool, work };
        Self { label, bytes: Vec::new(), observer: observer.clone() }
    }

    pub(crate) fn with_bytes(mut self, bytes: Vec<u8>) -> Self {
        self.bytes = bytes;
        self
    }

    pub(crate) fn job(&self) -> Job {
        self.label.job
    }

    /// Marks a value that the pool has given back to the lab.
    pub(crate) fn returned(mut self) -> Self {
        self.label.holder = Holder::Lab;
        self
    }
}

impl Footprint for Value {
    fn heap_bytes(&self) -> usize {
        self.bytes.heap_bytes()
    }
}

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        let _masked = alloc::enter(Mode::Masked);
        Arc::clone(&self.observer).destroy(self.label);
    }
}

/// Erases the observer's type from [`Value`], because an observer holds a pool of values.
trait Destructor: Send + Sync {
    fn destroy(self: Arc<Self>, label: Label);
}

impl<H: LabHost, O: JobObserver<Host = H>> Destructor for O {
    fn destroy(self: Arc<Self>, label: Label) {
        let Label { job, part, holder, work } = label;
        if holder == Holder::Lab {
            self.begin_drop(label);
            return self.end_drop(label);
        }
        let name = self.name(job);
        let (step, site, moment, depth) = match part {
            Part::Input => {
                let site = self.service().pick(LabSite::InputPanic, LabSite::ResourcePanic);
                (note!(Action, "destroys the input of {}", name), site, Some(Moment::DropInput), 0)
            }
            Part::Output => {
                let step = note!(Action, "destroys the output of {}", name);
                (step, LabSite::OutputPanic, Some(Moment::DropOutput), 0)
            }
            Part::Payload(depth) => {
                let step = note!(Action, "destroys the payload of a panic in {}", name);
                (step, LabSite::PayloadPanic, None, depth + 1)
            }
        };
        if holder == Holder::Pool {
            H::note(step);
        }
        judge::<H, _>(check_unlocked::<H>("A destructor"));
        let may_panic = self.begin_drop(label);
        H::point();
        self.call_back(moment.and_then(|moment| work.callback_at(moment)));
        self.end_drop(label);
        if may_panic && depth < PAYLOAD_CHAIN && H::fires(site) {
            panic_in(&self, job, depth);
        }
    }
}

/// Unwinds without running the panic hook, which is kept for panics that the lab did not inject.
fn panic_in(observer: &Arc<impl JobObserver>, job: Job, depth: u8) -> ! {
    resume_unwind(Box::new(Value::new(observer, job, Part::Payload(depth), Work::default())))
}

/// Tells the observer how a body ended, even if that is by a panic.
struct Running<'a, O: JobObserver>(&'a O, Job, Ending);

impl<O: JobObserver> Drop for Running<'_, O> {
    fn drop(&mut self) {
        self.0.end(self.1, self.2);
    }
}

/// The body of every job and cleanup. `produce` allocates the bytes of the output, which must fit
/// in `output_limit`.
pub(crate) fn run_job<H: LabHost, O: JobObserver<Host = H>>(
    observer: &Arc<O>,
    input: Value,
    context: Option<&JobContext<'_>>,
    output_limit: usize,
    produce: impl FnOnce() -> Result<Vec<u8>, ResourceError>,
) -> Result<Output, ResourceError> {
    let _masked = alloc::enter(Mode::Masked);
    let Label { job, work, .. } = input.label;
    let (name, service) = (observer.name(job), observer.service());
    H::note(service.pick(note!(Action, "runs {}", name), note!(Action, "cleans {}", name)));
    judge::<H, _>(check_unlocked::<H>("An operation"));
    observer.begin(job, context);
    let mut running = Running(&**observer, job, Ending::Lost);
    // If the body panics, the input drops during the unwind, where a second panic would abort.
    let mut input = input.returned();

    match work.pause {
        Some(Pause::Sleep(time)) => H::sleep(time.wait::<H>()),
        Some(Pause::Block) => observer.blocked_calls().block::<H>(name),
        None => {}
    }
    context.inspect(|context| observer.read_token(job, work, context));
    observer.call_back(work.callback_at(Moment::Run));
    if H::fires(service.pick(LabSite::OperationPanic, LabSite::CleanupPanic)) {
        panic_in(observer, job, 0);
    }
    input.label.holder = Holder::Body;
    drop(input);

    let bytes = produce();
    running.2 = match &bytes {
        Err(error) => Ending::Failed(*error),
        Ok(bytes) if bytes.len() > output_limit => Ending::Failed(ResourceError::OutputOverBudget),
        Ok(_) if work.error => Ending::Error,
        Ok(_) => Ending::Output,
    };
    H::note(note!(Action, "returns from {}", name));
    let output = bytes.map(|it| Value::new(observer, job, Part::Output, work).with_bytes(it))?;
    Ok(if work.error { Err(output) } else { Ok(output) })
}

/// The step of a job that has read its cancellation token.
pub(crate) fn token_note(job: Item, is_set: bool) -> Note {
    match is_set {
        true => note!(Action, "finds the token of {} set", job),
        false => note!(Action, "finds the token of {} clear", job),
    }
}
