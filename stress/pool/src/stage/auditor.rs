//! The main thread. It audits every loop whenever all threads are asleep, and stops the services
//! only when their stages are gone.

use super::event_loop::EventLoop;
use super::lane::Lane;
use super::oracle::Doing;
use crate::harness::{Gate, Holdings, judge, supervise};
use crate::hosts::LabHost;
use crate::note::Item;
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use crate::workload::stage::{Loop, Stages};
use joggle_engine::Violation;
use std::sync::Arc;
use std::time::Instant;

pub(crate) fn run<H: LabHost>(script: Stages) {
    let (before, gate) = (Holdings::now::<H>(), Arc::new(Gate::default()));
    let mut first_number = 1;
    let start = |(index, Loop { build, ops })| {
        let lane = Arc::new(Lane::<H>::new(index, build, first_number, &gate));
        // An operation makes at most two jobs.
        first_number += (2 * ops.len()).next_multiple_of(100);
        let own = Arc::clone(&lane);
        H::start(Item { noun: "loop", number: index + 1 }, move || EventLoop::run(&own, &ops));
        lane
    };
    let lanes: Vec<_> = script.loops.into_iter().enumerate().map(start).collect();
    supervise::<H>(&gate, |timer| audit(&lanes, timer), || tear_down(&lanes));

    let after = Holdings::now::<H>();
    let mut told = 0;
    for lane in &lanes {
        lane.check(|model| model.check_nothing_remains());
        told += lane.model(|model| model.refusals);
        lane.model(|model| model.reached).iter().for_each(H::probe);
    }
    judge::<H, _>(check_refusals(after.census.refusals - before.census.refusals, told));
    judge::<H, _>(after.check_same_as(before, "S5", "when all has been dropped"));
}

fn audit<H: LabHost>(lanes: &[Arc<Lane<H>>], timer: Option<Instant>) {
    let is_stuck = |lane: &Lane<H>| lane.model(|model| model.is_stuck());
    let stuck = lanes.iter().filter(|lane| is_stuck(lane)).count();
    for lane in lanes {
        let (another_is_stuck, now) = (stuck > usize::from(is_stuck(lane)), H::now());
        lane.check(|model| {
            let is_done = model.doing == Doing::Gone && model.answers > 0;
            model.reached.mark(Probe::OtherPoolStuck, another_is_stuck && is_done);
            model.audit(now, timer, another_is_stuck)
        });
    }
}

/// With no timer set and no call blocked, every loop has to be over. Says whether more was begun.
fn tear_down<H: LabHost>(lanes: &[Arc<Lane<H>>]) -> bool {
    if lanes.iter().any(|lane| lane.model(|model| model.doing != Doing::Gone)) {
        H::fail(Violation::new("S3", "loop-hangs", "The loop waits for what will never come."));
    }
    H::calm();
    lanes.iter().filter(|lane| lane.stop_service(true).is_some()).count() > 0
}

/// Each allocation, thread or descriptor that was refused became one error, and only those did.
fn check_refusals(refused: usize, told: usize) -> Checked {
    require!(
        refused == told,
        "S8",
        "failures-miscounted",
        "The host refused {refused} requests, and callers were told of {told}."
    );
    Ok(())
}
