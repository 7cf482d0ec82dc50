//! The faults and the steps of a run. It cannot be had again, so its steps are always kept.

use super::board::{At, Board};
use crate::hosts::Conditions;
use crate::note::Note;
use joggle_engine::{
    Detail, Digest, Injector, Plan, ProbeId, Run, SiteId, Step, TaskId, Trace, Verdict,
};

pub(super) struct Journal {
    /// `None` when the run has been written up.
    injector: Option<Injector>,
    /// Passes of sites until faults stop, which ends a call that is interrupted for good.
    hostile_passes: u64,
    steps: Vec<(TaskId, Note, Option<At>)>,
    count: u64,
}

impl Journal {
    pub(super) fn new(conditions: &Conditions<'_>) -> Self {
        let Conditions { plan, detail, catalogue, budget, rates, .. } = *conditions;
        let injector =
            Injector::new(&plan.faults, catalogue, |site| rates.of(site), detail >= Detail::Plan);
        Self {
            injector: Some(injector),
            hostile_passes: budget.hostile,
            steps: Vec::with_capacity(256),
            count: 0,
        }
    }

    pub(super) fn fires(&mut self, site: SiteId) -> bool {
        match self.hostile_passes.checked_sub(1) {
            Some(rest) => self.hostile_passes = rest,
            None => self.calm(),
        }
        self.injector.as_mut().is_some_and(|injector| injector.fires(site))
    }

    pub(super) fn probe(&mut self, probe: ProbeId) {
        self.injector.iter_mut().for_each(|injector| injector.probe(probe));
    }

    pub(super) fn calm(&mut self) {
        self.injector.iter_mut().for_each(Injector::stop);
    }

    pub(super) fn step(&mut self, task: TaskId, note: Note, at: Option<At>) {
        // What goes here is from the middle, which a trace of this length leaves out and marks.
        if self.steps.len() == 2 * Trace::MAX_STEPS {
            self.steps.drain(Trace::MAX_STEPS / 2..Trace::MAX_STEPS);
        }
        self.steps.push((task, note, at));
        self.count += 1;
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// The plan that it gives has the very faults, and no claim to the schedule.
    pub(super) fn finish(&mut self, verdict: Verdict, board: &Board, of: &Conditions<'_>) -> Run {
        let injector = self.injector.take().expect("a run is written up once");
        let (coverage, faults) = injector.finish(of.catalogue);
        let plan = faults.map(|faults| Plan { schedule: of.plan.schedule.clone(), faults });
        let is_shown = of.detail == Detail::Trace || verdict != Verdict::Passed;
        let trace = is_shown.then(|| self.trace(board));
        Run { verdict, digest: Digest::default(), steps: self.count, coverage, plan, trace }
    }

    fn trace(&self, board: &Board) -> Trace {
        let threads = board.tasks.iter().map(|task| task.name.clone()).collect();
        let mut trace = Trace { threads, stuck: board.stuck(), ..Trace::default() };
        for (task, note, at) in &self.steps {
            trace.push(Step::new(task.index(), note, at.map(Step::place)));
        }
        trace
    }
}
