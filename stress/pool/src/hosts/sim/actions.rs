//! What a simulated thread does that the memory model or an inspection must also hear of.

use super::kernel::{kernel, point, step, switch};
use super::{inspection, memory};
use crate::catalogue::{Effect, Fault};
use joggle_baselines::alloc;
use joggle_engine::{Access, ObjectId, Scheduler, Wait};
use joggle_pool::failpoint::Site;
use std::panic::Location;
use std::time::Duration;

/// The scheduling point before one of the pool's operations. `verb` says what that does.
#[inline]
#[track_caller]
pub(super) fn operation(verb: &'static str, object: ObjectId, access: Access) {
    point(object, access);
    inspection::operation(verb, object, access != Access::Look);
}

/// Sleeps in the pool's code, until `object` is unblocked or the clock reaches `until`.
#[track_caller]
pub(super) fn block(what: &'static str, object: ObjectId, until: Option<Duration>) {
    let wait = Wait { what, object, until, at: Some(Location::caller()) };
    switch(|scheduler| scheduler.block(wait));
    memory::catch_up();
}

/// Sleeps in the lab's code.
pub(super) fn park(what: &'static str, object: ObjectId, until: Option<Duration>) {
    switch(|scheduler| scheduler.block(Wait { what, object, until, at: None }));
    memory::catch_up();
}

/// Makes the fault of a failpoint real.
#[track_caller]
pub(super) fn inject(site: Site) {
    let fault = Fault::of(site);
    step(fault.note);
    inspection::fault(&fault.note, Location::caller());
    kernel(|kernel| kernel.refusals += usize::from(fault.is_refusal()));
    match fault.effect {
        Effect::Stall => switch(Scheduler::stall),
        Effect::NullAllocation => alloc::fail_after(Some(0)),
        Effect::FailCall(errno) => kernel(|kernel| kernel.pending = Some(errno)),
    }
}
