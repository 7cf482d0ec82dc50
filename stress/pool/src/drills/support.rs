//! Helpers that the drills share.

use crate::check::{Checked, require};
use crate::harness::failed_without_fault;
use crate::hosts::{LabHost, Sim};
use joggle_engine::{Stream, Violation};
use joggle_pool::stage::{Attachment, Delivery};
use joggle_pool::{Builder, StartError};
use std::fmt::{self, Debug};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// A builder for a service that does not spin.
pub(super) fn small(workers: usize, max_jobs: usize) -> Builder<Sim> {
    Builder::on_host().max_workers(workers).max_jobs(max_jobs).spin(std::time::Duration::ZERO)
}

pub(super) fn started<T>(start: Result<T, StartError>) -> Checked<T> {
    start.map_err(|error| failed_without_fault(&error))
}

/// Fails unless `got` equals `due`. Neither may hold an identity or an epoch, because their tags
/// depend on earlier runs and would make the message differ on a replay.
pub(super) fn expect<T: PartialEq + Debug>(clause: &str, what: &str, got: T, due: T) -> Checked {
    require!(got == due, clause, "wrong-answer", "{what} is {got:?}, and should be {due:?}.");
    Ok(())
}

/// Unwraps the answer of a call that had no reason to fail.
pub(super) fn granted<T, E: fmt::Display>(what: &str, answer: Result<T, E>) -> Checked<T> {
    answer.map_err(|error| {
        Box::new(Violation::new("L3", "wrong-refusal", format!("{what} was refused: {error}.")))
    })
}

pub(super) fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Takes a turn once the workers have done all that they can.
pub(super) fn turn(attachment: &mut Attachment<Sim>) {
    Sim::settle();
    attachment.turn(|_| Delivery::Delivered);
}

/// From 1 to `most + 1` items.
pub(super) fn list<T>(most: usize, stream: &mut Stream, item: impl Fn(&mut Stream) -> T) -> Vec<T> {
    (0..=stream.below(most)).map(|_| item(stream)).collect()
}
