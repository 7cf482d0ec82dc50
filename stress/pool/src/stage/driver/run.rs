//! Starts the event loops, and tells the auditor how to audit them and when to stop their services.

use super::event_loop::EventLoop;
use super::fixture::Fixture;
use crate::catalogue::{Extent, Probe};
use crate::harness::{Audited, audit_to_end};
use crate::hosts::LabHost;
use crate::note::Item;
use crate::script::total;
use crate::stage::oracle::LoopState;
use crate::stage::workload::{Loop, Stages};
use joggle_engine::Violation;
use std::sync::Arc;
use std::time::Instant;

pub(crate) fn run<H: LabHost>(script: Stages) {
    audit_to_end::<H, _>("S5", |blocked| {
        let mut first_number = 1;
        let start = |(index, Loop { build, ops })| {
            let fixture = Arc::new(Fixture::<H>::new(index, build, first_number, blocked));
            // An operation makes at most two jobs.
            first_number += (2 * total(&ops, |_| 1)).next_multiple_of(100);
            let own = Arc::clone(&fixture);
            H::start(Item { noun: "loop", number: index + 1 }, move || EventLoop::run(&own, &ops));
            fixture
        };
        Auditor(script.loops.into_iter().enumerate().map(start).collect())
    });
}

struct Auditor<H>(Vec<Arc<Fixture<H>>>);

impl<H: LabHost> Audited for Auditor<H> {
    fn audit(&self, timer: Option<Instant>) {
        let is_stuck = |fixture: &Fixture<H>| fixture.model(|model| model.is_stuck());
        let stuck = self.0.iter().filter(|fixture| is_stuck(fixture)).count();
        for fixture in &self.0 {
            let (another_is_stuck, now) = (stuck > usize::from(is_stuck(fixture)), H::now());
            fixture.check(|model| {
                let is_done = model.loop_state == LoopState::Gone && model.answers > 0;
                model.reached.mark(Probe::OtherPoolStuck, another_is_stuck && is_done);
                model.audit(now, timer, another_is_stuck)
            });
        }
    }

    /// No timer is set and no job is blocked, so every loop must have ended.
    fn intervene(&mut self) -> bool {
        if self.0.iter().any(|it| it.model(|model| model.loop_state != LoopState::Gone)) {
            H::fail(Violation::new("S3", "loop-hangs", "The loop waits for what will never come."));
        }
        H::calm();
        self.0.iter().filter(|fixture| fixture.stop_service(true).is_some()).count() > 0
    }

    fn finish(&self, refusals: usize) {
        let mut told = 0;
        for fixture in &self.0 {
            fixture.check(|model| model.check_nothing_remains());
            H::measure(Extent::Jobs, fixture.model(|model| model.next_job().0) as u64);
            told += fixture.model(|model| model.refusals);
            fixture.model(|model| model.reached).iter().for_each(H::probe);
        }
        if told != refusals {
            let message = format!("The host refused {refusals} requests; callers heard of {told}.");
            H::fail(Violation::new("S8", "failures-miscounted", message));
        }
    }
}
