//! Makes a failing case small: first its workload, then its faults, then its context switches.
//!
//! A simpler workload seldom fails under the old schedule, so each candidate gets a fresh search.
//! The result always has the same clause and cause as the original.

use crate::plan::{Fault, Faults, Plan, Schedule};
use crate::seed::Seed;
use crate::stream::{Purpose, Stream};
use crate::subject::{Detail, Effort, Run, Subject, Verdict, Violation};
use crate::watched::Watched;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A workload with a scripted plan under which it fails.
#[derive(Debug, Clone)]
pub struct Case<W> {
    /// What the run does.
    pub workload: W,
    /// Its choices and faults, spelled out.
    pub plan: Plan,
    /// How many steps it takes to fail.
    pub steps: u64,
}

/// A repeatable search for failures, within an [`Effort`].
pub struct Search<'a, S: Subject> {
    subject: &'a mut S,
    wanted: &'a dyn Fn(&Violation) -> bool,
    left: Effort,
    deadline: Option<Instant>,
    runs: u64,
    unjudged: Option<Verdict>,
}

impl<'a, S: Subject> Search<'a, S> {
    /// A search for the violations that `wanted` accepts.
    pub fn new(subject: &'a mut S, wanted: &'a dyn Fn(&Violation) -> bool) -> Self {
        let left = subject.effort();
        Self { left, subject, wanted, deadline: None, runs: 0, unjudged: None }.within(left.time)
    }

    /// Also ends the search after `time`.
    pub(crate) fn within(mut self, time: Option<Duration>) -> Self {
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        self.deadline = self.deadline.into_iter().chain(deadline).min();
        self
    }

    /// The verdict of its first run that neither passed nor failed.
    pub fn unjudged(&self) -> Option<&Verdict> {
        self.unjudged.as_ref()
    }

    /// How many runs it has made.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// Runs `workload` under `plan`, and gives the case if it fails as wanted.
    pub fn attempt(&mut self, workload: &S::Workload, plan: &Plan) -> Option<Case<S::Workload>> {
        let run = self.subject.simulate_watched(workload, plan, Detail::Plan);
        self.runs += 1;
        self.left.runs = self.left.runs.saturating_sub(1);
        self.left.steps = self.left.steps.saturating_sub(run.steps);
        if run.verdict.why_unjudged().is_some() {
            self.unjudged.get_or_insert_with(|| run.verdict.clone());
        }
        run.violation().filter(|violation| (self.wanted)(violation))?;
        let Run { plan, steps, .. } = run;
        Some(Case { workload: workload.clone(), plan: plan?, steps })
    }

    /// Tries `plan`, and then up to `tries` other schedules. With `new_faults`, half of those draw
    /// fresh faults, and a quarter have the plan's faults shifted earlier. The rest keep the plan's.
    pub fn find(
        &mut self,
        workload: &S::Workload,
        plan: &Plan,
        tries: u64,
        new_faults: bool,
    ) -> Option<Case<S::Workload>> {
        let mut plan = plan.clone();
        let faults = plan.faults.clone();
        for attempt in 0..=tries {
            if let Some(case) = self.attempt(workload, &plan) {
                return Some(case);
            }
            if self.is_spent() {
                break;
            }
            let seed = Seed(self.runs);
            plan.schedule = Schedule::Seeded(seed);
            plan.faults = match attempt % 4 {
                1 | 3 if new_faults => Faults::Seeded(seed),
                2 if new_faults => sooner(&faults, seed),
                _ => faults.clone(),
            };
        }
        None
    }

    fn is_spent(&self) -> bool {
        self.left.runs == 0
            || self.left.steps == 0
            || self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// The smallest case that the effort reaches. The stages share its time, and each has the
    /// whole of its runs and steps.
    pub fn shrink(&mut self, mut case: Case<S::Workload>) -> Case<S::Workload> {
        for stage in [Self::simplify_workload, Self::shorten, Self::drop_faults, Self::drop_choices]
        {
            self.left = self.subject.effort();
            stage(self, &mut case);
        }
        case
    }

    /// Cheap passes come first, so that the long searches are spent on a workload that is small.
    fn simplify_workload(&mut self, case: &mut Case<S::Workload>) {
        for tries in [self.left.tries / 50, self.left.tries / 6, self.left.tries] {
            while self.simplify_once(case, tries) {}
        }
    }

    fn simplify_once(&mut self, case: &mut Case<S::Workload>, tries: u64) -> bool {
        let (mut nth, mut progress) = (0, false);
        while !self.is_spent()
            && let Some(workload) = self.subject.simpler(&case.workload, nth)
        {
            match self.find(&workload, &case.plan, tries, true) {
                Some(simpler) => (*case, progress) = (simpler, true),
                None => nth += 1,
            }
        }
        progress
    }

    /// Looks for a schedule that fails sooner, or as soon with fewer switches.
    fn shorten(&mut self, case: &mut Case<S::Workload>) {
        for attempt in 0..self.left.tries {
            if self.is_spent() {
                break;
            }
            let schedule = Schedule::Seeded(Seed(attempt));
            let plan = Plan { schedule, faults: case.plan.faults.clone() };
            let price = self.left.steps_per_choice;
            let size = |case: &Case<_>| (length(case, price), choice_count(&case.plan));
            if let Some(other) =
                self.attempt(&case.workload, &plan).filter(|c| size(c) < size(case))
            {
                *case = other;
            }
        }
    }

    fn drop_faults(&mut self, case: &mut Case<S::Workload>) {
        let tries = self.left.tries / 6;
        self.drop_parts(case, fault_count, |search, case, gone| {
            let mut plan = case.plan.clone();
            if let Faults::Scripted(faults) = &mut plan.faults {
                faults.drain(gone);
            }
            search.find(&case.workload, &plan, tries, false)
        });
        self.shorten(case);
    }

    fn drop_choices(&mut self, case: &mut Case<S::Workload>) {
        self.drop_parts(case, choice_count, |search, case, gone| {
            let mut plan = case.plan.clone();
            if let Schedule::Scripted(choices) = &mut plan.schedule {
                choices.drain(gone);
            }
            let price = search.left.steps_per_choice;
            search
                .attempt(&case.workload, &plan)
                .filter(|it| length(it, price) <= length(case, price))
        });
    }

    /// Delta debugging: removes faults or choices in chunks, from all at once down to one at a time,
    /// and keeps each removal under which the case still fails.
    fn drop_parts(
        &mut self,
        case: &mut Case<S::Workload>,
        count: fn(&Plan) -> usize,
        without: impl Fn(
            &mut Self,
            &Case<S::Workload>,
            std::ops::Range<usize>,
        ) -> Option<Case<S::Workload>>,
    ) {
        let mut width = count(&case.plan);
        while width > 0 {
            let (before, mut start) = (count(&case.plan), 0);
            while start < count(&case.plan) && !self.is_spent() {
                let gone = start..count(&case.plan).min(start + width);
                match without(self, case, gone).filter(|c| count(&c.plan) < count(&case.plan)) {
                    Some(smaller) => *case = smaller,
                    None => start += width,
                }
            }
            if width > 1 || count(&case.plan) == before {
                width /= 2;
            }
        }
    }
}

/// Shifts each site's faults to earlier passes, by one random amount for the site, and drops those
/// that fall off the start. Once operations are removed, a fault's call comes that much sooner.
fn sooner(faults: &Faults, seed: Seed) -> Faults {
    let Faults::Scripted(script) = faults else { return faults.clone() };
    let mut stream = Stream::new(seed, Purpose::Faults);
    let mut sites = BTreeMap::<_, Vec<&Fault>>::new();
    for fault in script {
        sites.entry((&fault.site, &fault.kind)).or_default().push(fault);
    }
    let shift_site = |faults: Vec<_>| {
        let kept: &Fault = faults[stream.mostly_small(0, faults.len() - 1)];
        let most = kept.hit.saturating_sub(1).min(u32::MAX.into()) as usize;
        let shift = stream.mostly_small(most.min(1), most) as u64;
        let later = faults.into_iter().filter(move |fault| fault.hit > shift);
        later.map(move |fault| Fault { hit: fault.hit - shift, ..fault.clone() })
    };
    Faults::Scripted(sites.into_values().flat_map(shift_site).collect())
}

fn length<W>(case: &Case<W>, steps_per_choice: u64) -> u64 {
    case.steps + steps_per_choice * choice_count(&case.plan) as u64
}

fn fault_count(plan: &Plan) -> usize {
    match &plan.faults {
        Faults::Scripted(faults) => faults.len(),
        Faults::Seeded(_) => 0,
    }
}

fn choice_count(plan: &Plan) -> usize {
    match &plan.schedule {
        Schedule::Scripted(choices) => choices.len(),
        _ => 0,
    }
}
