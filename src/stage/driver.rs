//! Takes an attachment's turns on any executor that can watch a descriptor and a clock.

use super::attachment::Attachment;
use super::notice::Delivery;
use super::registry::Released;
use super::router::Router;
use crate::host::{Host, Os};
use std::future::{pending, poll_fn};
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

/// What a [`Driver`] needs from an executor.
pub trait Reactor {
    /// Ready if the attachment's descriptor has become readable since this was last ready. It may
    /// be ready for no reason. The driver does the reading.
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Ready once `deadline` has passed. One timer is enough: each call replaces the last.
    fn poll_deadline(&mut self, context: &mut Context<'_>, deadline: Instant) -> Poll<()>;
}

/// An [`Attachment`] on an async executor. The stage's futures make progress while one of its
/// methods is being awaited. Dropping it releases the attachment.
///
/// It yields to the executor after every turn. Before it sleeps with jobs in flight it may spin,
/// for no longer than [`Builder::spin`](crate::Builder::spin) allows.
#[derive(Debug)]
pub struct Driver<R, H: Host = Os> {
    // Fields drop in order, so the reactor lets go of the descriptor before that can close.
    reactor: R,
    attachment: Attachment<H>,
}

impl<R: Reactor, H: Host> Driver<R, H> {
    /// `reactor` must be watching the descriptor of `attachment`.
    pub fn new(attachment: Attachment<H>, reactor: R) -> Self {
        Self { reactor, attachment }
    }

    /// Takes turns until `future` is ready. An error is the reactor's, and releases the stage.
    pub async fn run_until<T>(&mut self, future: impl Future<Output = T>) -> io::Result<T> {
        let (mut future, mut turns) = (pin!(future), pin!(self.run()));
        poll_fn(|context| match future.as_mut().poll(context) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => turns.as_mut().poll(context).map(Err),
        })
        .await
    }

    /// Takes turns for ever, as a task of its own. It ends only if the reactor fails, which
    /// releases the stage.
    pub async fn run(&mut self) -> io::Error {
        match self.take_turns().await {
            Ok(_) => pending().await,
            Err(error) => error,
        }
    }

    /// Takes turns until the drain is over. See [`Attachment::begin_drain`].
    pub async fn drain(&mut self, deadline: Instant) -> io::Result<Released> {
        self.attachment.begin_drain(deadline);
        self.take_turns().await
    }

    /// See [`Attachment::release`].
    pub fn release(self) -> Released {
        self.attachment.router.release()
    }

    async fn take_turns(&mut self) -> io::Result<Released> {
        let Attachment { router, wakes, quota } = &mut self.attachment;
        loop {
            // While this is held, the tasks that run between turns cause no wake writes.
            let mut watch = wakes.watch();
            loop {
                router.turn(quota.get(), |_| Delivery::MailboxFull);
                if let Some(released) = router.released() {
                    return Ok(released);
                }
                yield_now().await;
                let (due, in_flight) = router.with(|it| (it.is_due(), it.has_jobs_in_flight()));
                if !(due || if in_flight { watch.linger() } else { watch.changed() }) {
                    break;
                }
            }
            drop(watch);
            let woken = poll_fn(|context| poll_due(router, &mut self.reactor, context)).await;
            drop(router.with(|registry| registry.driver.take()));
            woken.inspect_err(|_| {
                // Nothing would ever wake the stage's futures again.
                router.release();
            })?;
        }
    }
}

fn poll_due<H: Host>(
    router: &Router<H>,
    reactor: &mut impl Reactor,
    context: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    if router.with(|registry| registry.is_due()) || reactor.poll_readable(context)?.is_ready() {
        return Poll::Ready(Ok(()));
    }
    router.store_waker(context.waker(), |registry| Some(&mut registry.driver));
    let Some(deadline) = router.next_deadline() else { return Poll::Pending };
    ready!(reactor.poll_deadline(context, deadline));
    Poll::Ready(Ok(()))
}

/// Lets the executor run its other tasks, sockets and timers (S2).
async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
