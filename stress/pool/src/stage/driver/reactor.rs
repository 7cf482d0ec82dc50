//! The least that a driver can run on: one descriptor and one timer.

use crate::hosts::LabHost;
use joggle_pool::stage::Reactor;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Interest {
    is_readable: bool,
    reader: Option<Waker>,
    timer: Option<(Instant, Waker)>,
}

/// The loop and the driver each hold one.
pub(super) struct TestReactor<H: LabHost> {
    fd: Arc<dyn AsRef<H::Fd>>,
    interest: Rc<RefCell<Interest>>,
}

impl<H: LabHost> TestReactor<H> {
    pub(super) fn pair(fd: Arc<dyn AsRef<H::Fd>>) -> [Self; 2] {
        let interest = Rc::default();
        [(); 2].map(|()| Self { fd: Arc::clone(&fd), interest: Rc::clone(&interest) })
    }

    /// Sleeps until the driver has asked to be woken, or for `at_most`.
    pub(super) fn wait(&self, at_most: Option<Duration>) {
        let timer = self.interest.borrow().timer.as_ref().map(|(at, _)| *at);
        let timer = timer.map(|at| at.saturating_duration_since(H::now()));
        let timeout = at_most.into_iter().chain(timer).min();
        let is_watched = self.interest.borrow().reader.is_some();
        // A signal only ends the wait early.
        let is_readable = is_watched && H::poll((*self.fd).as_ref(), timeout).unwrap_or(false);
        match timeout {
            _ if is_watched => {}
            Some(Duration::ZERO) => {}
            Some(time) => H::sleep(time),
            None => H::park("a driver that asked for no wake"),
        }
        let (now, interest) = (H::now(), &mut *self.interest.borrow_mut());
        interest.is_readable |= is_readable;
        let reader = interest.reader.take_if(|_| is_readable);
        let timer = interest.timer.take_if(|(at, _)| *at <= now).map(|(_, waker)| waker);
        reader.into_iter().chain(timer).for_each(Waker::wake);
    }
}

impl<H: LabHost> Reactor for TestReactor<H> {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut interest = self.interest.borrow_mut();
        if std::mem::take(&mut interest.is_readable) {
            return Poll::Ready(Ok(()));
        }
        interest.reader = Some(context.waker().clone());
        Poll::Pending
    }

    fn poll_deadline(&mut self, context: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if deadline <= H::now() {
            return Poll::Ready(());
        }
        self.interest.borrow_mut().timer = Some((deadline, context.waker().clone()));
        Poll::Pending
    }
}
