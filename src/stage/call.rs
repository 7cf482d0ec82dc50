//! A blocking call as a future (S6).

use super::budget::InputLimit;
use super::error::{CallError, Reason};
use super::registration::{Registration, WhenFull};
use super::router::Scope;
use crate::failpoint::{Site, attempt};
use crate::host::{Errno, Host, Os};
use crate::lifecycle::{Audience, Handle, JobId, Refused, ResourceError, SubmitOptions};
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

/// An attached pool with its input and output types, which the router does not know.
pub(super) struct Jobs<I: Send, O: Send, H: Host> {
    pub(super) handle: Handle<I, O, H>,
    pub(super) input_limit: InputLimit<I>,
}

impl<I: Send, O: Send, H: Host> Jobs<I, O, H> {
    pub(super) fn submit(&self, input: I, options: SubmitOptions) -> Result<JobId, Refused<I>> {
        self.handle.submit_for(Audience::Stage, input, options)
    }

    pub(super) fn take(&self, id: JobId) -> Poll<Result<O, CallError<I>>> {
        let outcome = self.handle.take_now(id).map_err(Reason::from)?;
        outcome.map_err(CallError::from)
    }
}

/// One job, from admission to its output. Dropping it cancels the job.
#[must_use = "a call is submitted when it is first polled"]
pub struct Call<I: Send, O: Send, H: Host = Os> {
    registration: Registration<H>,
    jobs: Rc<Jobs<I, O, H>>,
    /// Present until the job is admitted.
    input: Option<I>,
    deadline: Option<Instant>,
    when_full: WhenFull,
}

impl<I: Send, O: Send, H: Host> Call<I, O, H> {
    pub(super) fn new(scope: Scope<H>, jobs: Rc<Jobs<I, O, H>>, input: I) -> Self {
        Self {
            registration: Registration::new(scope),
            jobs,
            input: Some(input),
            deadline: None,
            when_full: WhenFull::Wait,
        }
    }

    /// Ends the call with [`Reason::Expired`] if it has not begun by `deadline`, whether it is
    /// waiting for a slot or queued. Once it runs, the deadline only sets its token: to stop waiting
    /// for a call that ignores that, drop the future. Set this before the first poll.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Ends the call with [`Reason::Saturated`] if the pool is full, to shed load. Set this before
    /// the first poll.
    pub fn or_refuse(mut self) -> Self {
        self.when_full = WhenFull::Refuse;
        self
    }

    fn poll_admission(&mut self, context: &Context<'_>) -> Poll<Result<(), Reason>> {
        let Self { registration, jobs, input, deadline, when_full } = self;
        let Some(unsent) = input else { return Poll::Ready(Ok(())) };
        jobs.input_limit.check(unsent).inspect_err(|_| registration.leave())?;
        registration.poll_admission(context, *when_full, *deadline, |owner| {
            let unsent = input.take().expect("the input was there a moment ago");
            match jobs.submit(unsent, SubmitOptions { deadline: *deadline, owner }) {
                Ok(id) => Ok(((), Some(id))),
                Err(refused) => {
                    *input = Some(refused.input);
                    Err(refused.reason)
                }
            }
        })
    }
}

/// For operations that read bytes. The worker never sees the caller's buffer: the bytes are copied
/// when the task resumes, so a call that is dropped or fails leaves the buffer as it was.
impl<I: Send, B: AsRef<[u8]> + Send, E: Send, H: Host> Call<I, Result<B, E>, H> {
    /// Copies the bytes to the start of `buffer`, and gives their number.
    pub async fn copy_to(self, buffer: &mut [u8]) -> Result<Result<usize, E>, CallError<I>> {
        self.hand_over(|bytes| {
            let start = buffer.get_mut(..bytes.len()).ok_or(ResourceError::BufferTooSmall)?;
            start.copy_from_slice(bytes);
            Ok(())
        })
        .await
    }

    /// Appends the bytes to `buffer`, and gives their number. If the buffer is too small it grows
    /// by exactly what is missing, and a failure to grow is an error.
    pub async fn append_to(self, buffer: &mut Vec<u8>) -> Result<Result<usize, E>, CallError<I>> {
        self.hand_over(|bytes| {
            if buffer.capacity() - buffer.len() < bytes.len() {
                let grow = || buffer.try_reserve_exact(bytes.len()).or(Err(Errno::ENOMEM));
                attempt::<H, _>(Site::AllocHandover, grow).or(Err(ResourceError::OutOfMemory))?;
            }
            buffer.extend_from_slice(bytes);
            Ok(())
        })
        .await
    }

    async fn hand_over(
        self,
        copy: impl FnOnce(&[u8]) -> Result<(), ResourceError>,
    ) -> Result<Result<usize, E>, CallError<I>> {
        let bytes = match self.await? {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err(error)),
        };
        copy(bytes.as_ref()).map_err(Reason::from)?;
        Ok(Ok(bytes.as_ref().len()))
    }
}

// The input is only ever moved, never pinned.
impl<I: Send, O: Send, H: Host> Unpin for Call<I, O, H> {}

impl<I: Send, O: Send, H: Host> Future for Call<I, O, H> {
    type Output = Result<O, CallError<I>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Err(reason) = ready!(self.poll_admission(context)) {
            return Poll::Ready(Err(CallError { reason, input: self.input.take() }));
        }
        let id = ready!(self.registration.poll_notice(context))?;
        self.jobs.take(id)
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Call<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("submitted", &self.input.is_none()).finish_non_exhaustive()
    }
}
