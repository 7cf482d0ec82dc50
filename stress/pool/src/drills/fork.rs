//! A forked child that drops or uses what it inherited (M7).
//!
//! The simulated host stands for the child by changing its process id while the workers are asleep.
//! From then on it fails the run if the pool takes a lock, joins a thread or uses the pipe.

use super::support::{expect, granted, poll, small, started};
use crate::check::Checked;
use crate::harness::{counted, judge};
use crate::hosts::{LabHost, PROCESS_ID, Sim, rules};
use crate::note::{Shown, note};
use joggle_engine::Violation;
use joggle_pool::{GaveUpReason, Patience, ShutdownMode};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;

/// The cause with which the child ends the run. Like a real one, it exits without cleaning up.
pub(super) const CHILD_EXITS: &str = "child-exits";

/// How many things the child can do with its inheritance.
pub(super) const DEEDS: usize = 18;

/// A value of the parent's, which the child must not destroy.
struct Inherited;

impl Drop for Inherited {
    fn drop(&mut self) {
        if PROCESS_ID.get() != 0 {
            rules::broken::<Sim>(
                "M7",
                "used-in-child",
                "A forked child destroyed its parent's value.",
            );
        }
    }
}

/// Something that the child may do, and whether that must panic.
type Deed = (Box<dyn FnOnce()>, bool);

fn dropping(value: impl Any) -> Deed {
    (Box::new(move || drop(value)), false)
}

fn using<T>(call: impl FnOnce() -> T + 'static) -> Deed {
    (Box::new(move || drop(call())), true)
}

/// The child does the deeds with these numbers, in this order.
pub(super) fn run(order: &[u8]) -> Checked {
    // It is all counted, so that the lab replaces this process before its leaks add up.
    let mut deeds = counted(inheritance)?.map(Some);
    Sim::settle();
    PROCESS_ID.set(1);
    for &number in order {
        let Some((deed, must_panic)) = deeds[usize::from(number) % DEEDS].take() else { continue };
        Sim::note(
            note!(Action, "uses or drops an inherited value")
                .with(Shown::Count(number.into(), "deed")),
        );
        let has_panicked = catch_unwind(AssertUnwindSafe(deed)).is_err();
        judge::<Sim, _>(expect("M7", "Whether the child panics", has_panicked, must_panic));
    }
    Sim::fail(Violation::new("M7", CHILD_EXITS, ""))
}

fn inheritance() -> Checked<[Deed; DEEDS]> {
    let start = || started(small(1, 4).start(|_: Option<Inherited>, _| Inherited));
    let ((pool, mut wakes), (stopped_pool, mut other_wakes)) = (start()?, start()?);
    let id = granted("A job", pool.submit(Some(Inherited)))?;
    let [submits, takes, cancels, looks] = [(); 4].map(|()| pool.handle());
    let (staged, attachment, stage) = started(small(1, 4).attach(|_: Inherited, _| Inherited))?;
    let (owner, mut call) = (stage.new_owner(), stage.call(Inherited));
    granted("A job", owner.submit(Inherited, None))?;
    _ = poll(Pin::new(&mut call));
    let start = || started(small(1, 4).start_retirement(|_: Inherited| Inherited));
    let ((cleanups, _), (stopped_cleanups, _)) = (start()?, start()?);
    let reserve = || granted("A permit", cleanups.reserve());
    reserve()?.own(Inherited).close();
    let (permit, resource, reserves) = (reserve()?, reserve()?.own(Inherited), cleanups.handle());
    let shut_down = move || {
        let reason = stopped_pool
            .shutdown(ShutdownMode::Drain, &Patience::FOREVER)
            .err()
            .map(|it| it.reason);
        judge::<Sim, _>(expect("M7", "Why shutdown gave up", reason, Some(GaveUpReason::Forked)));
    };
    let retire = move || judge::<Sim, _>(granted("A shutdown", stopped_cleanups.shutdown()));
    Ok([
        dropping(pool),
        dropping(staged),
        dropping(attachment),
        dropping(stage),
        dropping(owner),
        dropping(call),
        dropping(cleanups),
        dropping(permit),
        dropping(resource),
        (Box::new(shut_down), false),
        (Box::new(retire), false),
        using(move || submits.submit(None)),
        using(move || takes.take_now(id)),
        using(move || cancels.cancel(id)),
        using(move || looks.next_deadline()),
        using(move || reserves.reserve()),
        using(move || _ = wakes.drain()),
        using(move || _ = other_wakes.wait(None)),
    ])
}
