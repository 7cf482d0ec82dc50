//! Leaves a stream of very brief jobs to one worker.
//!
//! Passing the lock between cores costs about a microsecond, so jobs briefer than that finish
//! sooner on one worker than on several. A worker that has timed a run of such jobs takes the
//! lead, and while there is a lead nobody else claims.
//!
//! Any job may block, so the lead is watched (L2). If work is queued, one idle worker stands by
//! in a timed sleep, and deposes a lead that has not kept pace. A lead that sleeps resigns.

use crate::host::Host;
use std::mem;
use std::time::{Duration, Instant};

/// Jobs that take less than this on average are brief.
const BRIEF: Duration = Duration::from_micros(1);

/// A lead must claim this often. It is more than [`BRIEF`] as it includes waits for the submitter.
const PACE: Duration = Duration::from_micros(2);

/// How long the standby sleeps, in trials.
const WATCH: u32 = 4;

/// The longest trial, which bounds how long a blocked lead can hold up the queue.
pub(super) const LONGEST_TRIAL: Duration = Duration::from_micros(50);

/// One worker's time as the lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Term(u64);

/// One worker's record of how brief its jobs have been.
#[derive(Debug)]
pub(crate) struct Pace {
    /// A worker qualifies when its jobs have saved this much against [`BRIEF`] each.
    trial: Duration,
    saved: Duration,
    term: Option<Term>,
    /// Whether its last claim, as the lead, left a backlog.
    has_more: bool,
    /// Whether it has told the reader so, and has yet to take that back.
    has_promised: bool,
}

impl Pace {
    /// A trial lasts one spin window. With none, the worker never leads.
    pub(crate) fn new(window: Duration) -> Self {
        let trial = window.min(LONGEST_TRIAL);
        Self { trial, saved: Duration::ZERO, term: None, has_more: false, has_promised: false }
    }

    /// Starts timing a job. A lead does not, because the standby times it.
    #[inline]
    pub(crate) fn begin_job<H: Host>(&self) -> Option<Instant> {
        (self.term.is_none() && !self.trial.is_zero()).then(H::now)
    }

    #[inline]
    pub(crate) fn end_job<H: Host>(&mut self, began: Option<Instant>) {
        if let Some(began) = began {
            let credit = self.saved.min(self.trial) + BRIEF;
            self.saved = credit.saturating_sub(H::now().duration_since(began));
        }
    }

    #[inline]
    pub(super) fn foresee(&mut self, more: bool) {
        self.has_more = more && self.term.is_some();
    }

    /// What to tell the reader of more completions, if anything. A worker takes back each promise
    /// of its own, so one that lands late cannot outlast the jobs.
    #[inline]
    pub(super) fn hint(&mut self) -> Option<bool> {
        let had_promised = mem::replace(&mut self.has_promised, self.has_more);
        (had_promised || self.has_more).then_some(self.has_more)
    }

    /// How long this worker sleeps when it stands by.
    pub(super) fn watch(&self) -> Duration {
        self.trial * WATCH
    }

    fn qualifies(&self) -> bool {
        !self.trial.is_zero() && self.saved >= self.trial
    }
}

/// Lives under the lifecycle's lock.
#[derive(Debug, Default)]
pub(super) struct Solo {
    lead: Option<Term>,
    terms: u64,
    /// How often a lead has come for a job since the standby fell asleep.
    visits: u32,
    standby: bool,
}

impl Solo {
    /// Whether this worker may claim. It takes the lead if that is vacant and it has qualified.
    #[inline]
    pub(super) fn admits(&mut self, pace: &mut Pace) -> bool {
        if self.lead.is_none() && pace.qualifies() {
            self.terms += 1;
            self.lead = Some(Term(self.terms));
            (pace.term, pace.saved) = (self.lead, Duration::ZERO);
        }
        if pace.term != self.lead {
            pace.term = None;
        }
        self.visits = self.visits.saturating_add(pace.term.is_some().into());
        pace.term == self.lead
    }

    pub(super) fn has_lead(&self) -> bool {
        self.lead.is_some()
    }

    /// Whether queued work will be seen to without rousing a sleeper.
    pub(super) fn is_covered(&self) -> bool {
        self.has_lead() && self.standby
    }

    /// Notes that a worker is about to sleep, and says whether it is to stand by.
    pub(super) fn begin_sleep(&mut self, pace: &mut Pace) -> bool {
        if self.lead == pace.term.take() {
            self.lead = None;
        }
        let stands_by = self.has_lead() && !self.standby;
        if stands_by {
            (self.standby, self.visits) = (true, 0);
        }
        stands_by
    }

    /// Ends a standby's sleep, and the lead's term too if it has not kept pace.
    pub(super) fn end_standby(&mut self, slept: Duration) {
        self.standby = false;
        if PACE * mem::take(&mut self.visits) <= slept {
            self.lead = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(saved: Duration) -> Pace {
        Pace { saved, ..Pace::new(LONGEST_TRIAL) }
    }

    /// A lead, and another worker that is standing by.
    fn led() -> (Solo, Pace, Pace) {
        let (mut solo, mut lead) = (Solo::default(), pace(LONGEST_TRIAL));
        let mut other = pace(Duration::ZERO);
        assert!(solo.admits(&mut other) && !solo.has_lead());
        assert!(solo.admits(&mut lead) && !solo.admits(&mut other) && !solo.is_covered());
        assert!(solo.begin_sleep(&mut other) && solo.is_covered());
        (solo, lead, other)
    }

    #[test]
    fn a_lead_stays_only_while_it_keeps_pace() {
        for (visits, slept, stays) in [(100, 99, true), (100, 101, false), (0, 0, false)] {
            let (mut solo, mut lead, mut other) = led();
            (0..visits).for_each(|_| assert!(solo.admits(&mut lead)));
            solo.end_standby(PACE * slept);
            assert_eq!(solo.admits(&mut other), !stays);
            assert!(solo.admits(&mut lead));
            assert_eq!(solo.has_lead(), stays, "a deposed lead has to qualify again");
        }
    }

    #[test]
    fn one_worker_stands_by_and_a_lead_that_sleeps_resigns() {
        let (mut solo, mut lead, mut other) = led();
        assert!(!solo.begin_sleep(&mut pace(Duration::ZERO)) && solo.is_covered());
        assert!(!solo.begin_sleep(&mut lead) && !solo.is_covered());
        assert!(solo.admits(&mut other));
    }

    #[test]
    fn nobody_leads_with_the_spin_off() {
        let mut solo = Solo::default();
        assert!(solo.admits(&mut Pace::new(Duration::ZERO)) && !solo.has_lead());
    }
}
