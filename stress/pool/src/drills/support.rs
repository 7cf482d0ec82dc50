//! Helpers that the drills share.

use crate::catalogue::Extent;
use crate::check::{Checked, require};
use crate::harness::failed_without_fault;
use crate::hosts::{LabHost, Sim};
use crate::note::{Item, Shown, note};
use crate::script::{Repeat, Time};
use joggle_engine::{Stream, Violation};
use joggle_pool::host::Host;
use joggle_pool::stage::{Attachment, Delivery};
use joggle_pool::{Builder, StartError};
use std::fmt::{self, Debug};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// A builder for a service that does not spin.
pub(crate) fn small(workers: usize, max_jobs: usize) -> Builder<Sim> {
    Sim::measure(Extent::Slots, max_jobs as u64);
    Sim::measure(Extent::Workers, workers as u64);
    Builder::on_host().max_workers(workers).max_jobs(max_jobs).spin(std::time::Duration::ZERO)
}

pub(crate) fn started<T>(start: Result<T, StartError>) -> Checked<T> {
    start.map_err(|error| failed_without_fault(&error))
}

/// Fails unless `got` equals `due`. Neither may hold an identity or an epoch, because their tags
/// depend on earlier runs and would make the message differ on a replay.
pub(crate) fn expect<T: PartialEq + Debug>(clause: &str, what: &str, got: T, due: T) -> Checked {
    require!(got == due, clause, "wrong-answer", "{what} is {got:?}, and should be {due:?}.");
    Ok(())
}

/// Unwraps the answer of a call that had no reason to fail.
pub(crate) fn granted<T, E: fmt::Display>(what: &str, answer: Result<T, E>) -> Checked<T> {
    answer.map_err(|error| {
        Box::new(Violation::new("L3", "wrong-refusal", format!("{what} was refused: {error}.")))
    })
}

pub(crate) fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Takes a turn once the workers have done all that they can.
pub(crate) fn turn(attachment: &mut Attachment<Sim>) {
    Sim::settle();
    attachment.turn(|_| Delivery::Delivered);
}

/// From 1 to `most + 1` items.
pub(crate) fn list<T>(most: usize, stream: &mut Stream, item: impl Fn(&mut Stream) -> T) -> Vec<T> {
    (0..=stream.below(most)).map(|_| item(stream)).collect()
}

/// Adds `body` to a script, to be performed `times` times.
pub(crate) fn repeat<Op: Copy + From<Repeat>>(script: &mut Vec<Op>, times: usize, body: &[Op]) {
    script.push(Repeat { times, ops: body.len() }.into());
    script.extend(body);
}

/// A number below `bound` that looks random, and depends only on `key`.
pub(crate) fn scatter(key: usize, bound: usize) -> usize {
    ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % bound.max(1)
}

pub(crate) fn job_item(job: usize) -> Item {
    Item { noun: "job", number: job + 1 }
}

/// Moves the clock on.
pub(crate) fn advance(time: Time) {
    Sim::note(note!(Action, "lets time pass").with(Shown::For(Some(time.wait::<Sim>()))));
    Sim::advance_to(Sim::now() + time.wait::<Sim>());
}
