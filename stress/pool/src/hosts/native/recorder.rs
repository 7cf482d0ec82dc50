//! Decides a run's faults and records its steps. A native run cannot be repeated, so they are always kept.

use super::table::{At, ThreadTable};
use crate::catalogue::Extent;
use crate::hosts::lab_host::Conditions;
use crate::note::Note;
use joggle_engine::{
    Detail, Digest, Injector, Plan, ProbeId, Run, SiteId, Step, TaskId, Trace, Verdict,
};

pub(super) struct Recorder {
    /// `None` once the run has finished.
    injector: Option<Injector>,
    /// How many more fault sites may be passed before faults stop, so that every retry loop ends.
    hostile_passes: u64,
    steps: Vec<(TaskId, Note, Option<At>)>,
    count: u64,
}

impl Recorder {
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

    pub(super) fn measure(&mut self, extent: Extent, value: u64) {
        self.injector.iter_mut().for_each(|injector| injector.measure(extent.into(), value));
    }

    pub(super) fn calm(&mut self) {
        self.injector.iter_mut().for_each(Injector::stop);
    }

    pub(super) fn step(&mut self, task: TaskId, note: Note, at: Option<At>) {
        // Drop steps from the middle, which a trace this long leaves out anyway.
        if self.steps.len() == 2 * Trace::MAX_STEPS {
            self.steps.drain(Trace::MAX_STEPS / 2..Trace::MAX_STEPS);
        }
        self.steps.push((task, note, at));
        self.count += 1;
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// The run's plan repeats its faults exactly, but not its schedule.
    pub(super) fn finish(
        &mut self,
        verdict: Verdict,
        table: &ThreadTable,
        of: &Conditions<'_>,
    ) -> Run {
        let injector = self.injector.take().expect("a run finishes once");
        let (coverage, faults) = injector.finish(of.catalogue);
        let plan = faults.map(|faults| Plan { schedule: of.plan.schedule.clone(), faults });
        let is_shown = of.detail == Detail::Trace || verdict != Verdict::Passed;
        let trace = is_shown.then(|| self.trace(table));
        Run { verdict, digest: Digest::default(), steps: self.count, coverage, plan, trace }
    }

    fn trace(&self, table: &ThreadTable) -> Trace {
        let threads = table.tasks.iter().map(|task| task.name.clone()).collect();
        let mut trace = Trace { threads, stuck: table.stuck(), ..Trace::default() };
        for (task, note, at) in &self.steps {
            trace.push(Step::new(task.index(), note, at.map(Step::place)));
        }
        trace
    }
}
