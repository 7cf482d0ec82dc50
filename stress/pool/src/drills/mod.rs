//! Runs a [`Drill`] on the simulated host.
//!
//! Where threads race, an oracle has to allow every answer that some order could give, and can say
//! nothing of costs. A drill has no faults and leaves no such doubt.
//!
//! | File | Checks |
//! |---|---|
//! | `traffic` | What steady traffic costs in spins, signals and time (M1 and M2) |
//! | `bare` | Every answer and wake of a lifecycle, against a plain list of jobs (L, A4, M2) |
//! | `line` | The order in which futures get a slot (M5) |
//! | `plan`, `footprint` | The stage's sums of bytes, against the allocator's (S8) |
//! | `tour` | The defaults, and that every value can be printed (M6) |

mod bare;
mod footprint;
mod line;
mod plan;
mod tour;
mod traffic;

use crate::harness::{Holdings, failed_for_nothing, judge};
use crate::hosts::{Conditions, LabHost, Sim};
use crate::oracle::{Checked, require};
use crate::sites::Rates;
use crate::workload::drill::Drill;
use joggle_engine::{Plan, Run, Seed, Violation};
use joggle_pool::stage::{Attachment, Delivery};
use joggle_pool::{Builder, StartError};
use std::fmt::{Debug, Display};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Leaves out any faults that a record asks for.
pub(crate) fn execute(conditions: Conditions<'_>, drill: Drill) -> Run {
    let plan = &Plan { schedule: conditions.plan.schedule.clone(), ..Plan::seeded(Seed(0)) };
    let calm = Conditions { plan, rates: Rates::default(), swallow_wake: false, ..conditions };
    Sim::execute(calm, move || run(drill))
}

fn run(drill: Drill) {
    let before = Holdings::now::<Sim>();
    judge::<Sim, _>(match drill {
        Drill::Traffic(traffic) => traffic::run(traffic),
        Drill::Bare(bare) => bare::run(&bare),
        Drill::Line(moves) => line::run(&moves),
        Drill::Plan(load) => plan::run(load),
        Drill::Footprint(nodes) => footprint::run(&nodes),
        Drill::Tour => tour::run(),
    });
    judge::<Sim, _>(Holdings::now::<Sim>().check_same_as(before, "A7", "after a drill"));
}

fn small(workers: usize, max_jobs: usize) -> Builder<Sim> {
    Builder::on_host().max_workers(workers).max_jobs(max_jobs).spin(std::time::Duration::ZERO)
}

fn started<T>(start: Result<T, StartError>) -> Checked<T> {
    start.map_err(|error| failed_for_nothing(&error))
}

/// Fails unless `what` is the value that is `due`. Neither may hold an identity or an epoch, whose
/// tags depend on earlier runs.
fn expect<T: PartialEq + Debug>(clause: &str, what: &str, got: T, due: T) -> Checked {
    require!(got == due, clause, "wrong-answer", "{what} is {got:?}, and should be {due:?}.");
    Ok(())
}

/// What a call gave that had no reason to fail.
fn granted<T, E: Display>(what: &str, answer: Result<T, E>) -> Checked<T> {
    answer.map_err(|error| {
        Box::new(Violation::new("L3", "wrong-refusal", format!("{what} was refused: {error}.")))
    })
}

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Takes a turn once the workers have done all that they can.
fn turn(attachment: &mut Attachment<Sim>) {
    Sim::settle();
    attachment.turn(|_| Delivery::Delivered);
}
