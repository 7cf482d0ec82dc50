//! What a run leaves behind: its digest, its trace and the plan that repeats it.

use super::Scheduler;
use crate::catalogue::Catalogue;
use crate::plan::Plan;
use crate::subject::{Run, Verdict};
use crate::trace::{Event, Step, Stuck, Trace};
use std::hash::Hasher;

impl Scheduler {
    /// Adds a step of the current task to the digest and the trace.
    #[inline]
    pub fn step(&mut self, event: &impl Event, location: impl FnOnce() -> Option<String>) {
        self.steps += 1;
        self.digest.write_u32(self.current.0);
        event.hash(&mut self.digest);
        if self.trace.is_some() {
            self.show(event, location);
        }
    }

    #[cold]
    #[inline(never)]
    fn show(&mut self, event: &impl Event, location: impl FnOnce() -> Option<String>) {
        if let Some(trace) = &mut self.trace {
            trace.push(Step::new(self.current.index(), event, location()));
        }
    }

    /// Ends the run.
    pub fn finish(mut self, verdict: Verdict, catalogue: &Catalogue) -> Run {
        let trace = self.trace.take().map(|trace| {
            let stuck = self.blocked().map(|(task, wait)| Stuck {
                thread: task.index(),
                waits_for: wait.what.to_owned(),
                location: wait.at.map(Step::place),
            });
            Trace { stuck: stuck.collect(), ..trace }
        });
        let (coverage, faults) = self.injector.finish(catalogue);
        let plan =
            self.chooser.finish().zip(faults).map(|(schedule, faults)| Plan { schedule, faults });
        Run { verdict, digest: self.digest, steps: self.steps, coverage, plan, trace }
    }
}
