//! What a `Driver` sleeps on: one descriptor and one timer, watched by the lab or by tokio.
//!
//! The loop always sleeps in the host, so that the auditor can see it. With tokio it then has the
//! runtime process its events once, without blocking, after which the driver must have been woken.

use crate::hosts::{FAR, LabHost, saturating_add};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Violation;
use joggle_pool::stage::{Reactor, Tokio};
use std::cell::RefCell;
use std::io;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

/// Tokio rounds its timers up to whole milliseconds.
const TOKIO_ROUNDING: Duration = Duration::from_millis(2);

/// What the driver has asked to be woken for.
#[derive(Default)]
struct Registered {
    is_readable: bool,
    reader: Option<Waker>,
    timer: Option<(Instant, Waker)>,
    deadlines_set: usize,
    must_fail: bool,
    tokio: Option<(Tokio, tokio::runtime::Runtime)>,
}

impl Drop for Registered {
    /// Shutting a runtime down allocates, which must not count against the pool.
    fn drop(&mut self) {
        let _masked = alloc::enter(Mode::Masked);
        self.tokio = None;
    }
}

/// The loop and the driver each hold a clone.
pub(super) struct TestReactor<H: LabHost> {
    fd: Arc<dyn AsRef<H::Fd>>,
    registered: Rc<RefCell<Registered>>,
}

impl<H: LabHost> Clone for TestReactor<H> {
    fn clone(&self) -> Self {
        Self { fd: Arc::clone(&self.fd), registered: Rc::clone(&self.registered) }
    }
}

impl<H: LabHost> TestReactor<H> {
    pub(super) fn new(fd: Arc<dyn AsRef<H::Fd>>, wants_tokio: bool) -> Self {
        let start = |fd: BorrowedFd<'_>| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let reactor = {
                let _inside = runtime.enter();
                Tokio::new(fd)?
            };
            io::Result::Ok((reactor, runtime))
        };
        let tokio = wants_tokio.then(|| H::with_real_fd((*fd).as_ref(), start)).flatten();
        let tokio = tokio.transpose().expect("the machine has the descriptors for a tokio runtime");
        let mut registered = Registered::default();
        registered.tokio = tokio;
        Self { fd, registered: Rc::new(RefCell::new(registered)) }
    }

    pub(super) fn fail_next_poll(&self) {
        self.registered.borrow_mut().must_fail = true;
    }

    /// Forgets the driver's requests, and says whether a failure was still outstanding.
    pub(super) fn clear_failure(&self) -> bool {
        let registered = &mut *self.registered.borrow_mut();
        (registered.reader, registered.timer) = (None, None);
        std::mem::take(&mut registered.must_fail)
    }

    /// Sleeps until the driver is due to be woken, or for `at_most`. Says whether tokio had to
    /// wake it.
    pub(super) fn wait(&self, at_most: Option<Duration>) -> bool {
        let timer = self.registered.borrow().timer.as_ref().map(|(at, _)| *at - H::now());
        let timeout = at_most.into_iter().chain(timer).min();
        let is_watched = self.registered.borrow().reader.is_some();
        let fd = (*self.fd).as_ref();
        // A signal only ends the wait early.
        let is_ready = is_watched && H::poll(fd, timeout).unwrap_or(false);
        match timeout {
            _ if is_watched => {}
            Some(Duration::ZERO) => {}
            Some(time) => H::sleep(time),
            None => H::park("a driver that asked for no wake"),
        }
        let (now, registered) = (H::now(), &mut *self.registered.borrow_mut());
        let is_ready = if registered.tokio.is_some() { H::is_readable(fd) } else { is_ready };
        registered.is_readable |= is_ready;
        let reader = registered.reader.take_if(|_| is_ready);
        let timer = registered.timer.take_if(|(at, _)| *at <= now).map(|(_, waker)| waker);
        let is_due = registered.tokio.is_some() && (reader.is_some() || timer.is_some());
        match &registered.tokio {
            Some((_, runtime)) => runtime.block_on(tokio::task::yield_now()),
            None => reader.into_iter().chain(timer).for_each(Waker::wake),
        }
        is_due
    }
}

impl<H: LabHost> Reactor for TestReactor<H> {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let (_masked, registered) =
            (alloc::enter(Mode::Masked), &mut *self.registered.borrow_mut());
        let polled = match &mut registered.tokio {
            _ if registered.must_fail => Poll::Ready(Err(io::ErrorKind::Other.into())),
            Some((reactor, _)) => {
                // Tokio need not wake this task for a timer that the task no longer polls.
                registered.timer = None;
                reactor.poll_readable(context)
            }
            None if std::mem::take(&mut registered.is_readable) => Poll::Ready(Ok(())),
            None => Poll::Pending,
        };
        if polled.is_pending() {
            registered.reader = Some(context.waker().clone());
        }
        polled
    }

    fn poll_deadline(&mut self, context: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        let (_masked, registered) =
            (alloc::enter(Mode::Masked), &mut *self.registered.borrow_mut());
        let (polled, latest) = match &mut registered.tokio {
            Some((reactor, _)) => {
                // Each call must replace the last. Few scripts set a far deadline before a near one
                // and then wait for it, so the lab often sets the far one itself.
                registered.deadlines_set += 1;
                if registered.deadlines_set % 2 == 1 {
                    let _ = reactor.poll_deadline(context, H::now() + FAR);
                }
                (reactor.poll_deadline(context, deadline), saturating_add(deadline, TOKIO_ROUNDING))
            }
            None if deadline <= H::now() => (Poll::Ready(()), deadline),
            None => (Poll::Pending, deadline),
        };
        match polled {
            Poll::Pending => registered.timer = Some((latest, context.waker().clone())),
            Poll::Ready(()) if H::now() < deadline => {
                H::fail(Violation::new("S2", "early-timeout", "The reactor's timer ended early."));
            }
            Poll::Ready(()) => {}
        }
        polled
    }
}
