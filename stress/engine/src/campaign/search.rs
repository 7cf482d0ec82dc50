//! The search phase of a campaign: a thread for each worker sends it batches until the limit.

use super::batch::BATCH_TIME;
use super::config::{Campaign, Limit, Progress, Timing};
use super::error::{CRASH, WorkerError};
use super::findings::Drafts;
use super::process::Supervisor;
use super::protocol::{Batch, Failure, Ready, Request, Tally};
use super::queue::Queue;
use crate::catalogue::Coverage;
use crate::subject::Verdict;
use crate::summary::Summary;
use crate::test_result::TestResult;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// A campaign gives up after this many crashes. A hang, which takes longer, counts as several.
const MAX_CRASHES: u32 = 1000;
const CRASHES_PER_HANG: u32 = 250;
/// The lab's own failures spoil the verdict, so there is no use in collecting more than this.
const MAX_LAB_FAILURES: usize = 10;
/// How long the first run is waited for before the other workers start, since it may show that it
/// is the only run there is.
const HEAD_START: Duration = Duration::from_millis(250);
/// A timed search that has found a failure leaves a quarter of its time for shrinking, up to this.
const MOST_SHRINKING: Duration = Duration::from_secs(60);

/// What the threads share.
#[derive(Default)]
struct State {
    queue: Queue,
    tally: Tally,
    positions_done: u64,
    /// Batches that are not yet in the tally, by their first position. A campaign that ends at its
    /// first failure adds them in order, so that its result does not depend on which came first.
    pending: BTreeMap<u64, Batch>,
    /// The first run, if it showed that the subject offers no choice.
    only_run: Option<Tally>,
    crashes: u32,
    ready: Option<Ready>,
    /// The search is ending before its limit.
    cut_off: bool,
}

struct Search<'a> {
    campaign: &'a Campaign<'a>,
    timing: Option<Timing>,
    drafts: &'a Drafts,
    state: Mutex<State>,
    batch_ended: Condvar,
}

/// Fills in the summary's counts, and gives the earliest failure of each cause.
pub(super) fn run(
    campaign: &Campaign<'_>,
    timing: Option<Timing>,
    drafts: &Drafts,
    summary: &mut Summary,
) -> Vec<Failure> {
    let queue = Queue::new(match campaign.limit {
        Limit::Runs(runs) => campaign.shard.share_of(runs),
        Limit::Time(_) => u64::MAX,
    });
    let state = Mutex::new(State { queue, ..State::default() });
    let search = Search { campaign, timing, drafts, state, batch_ended: Condvar::new() };
    let (cpu_before, _) = children_usage();
    thread::scope(|scope| {
        for job in 0..campaign.jobs.get() {
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, || search.feed_worker())
            {
                search.cut_off(Some(format!("a worker could not be started: {error}")));
            }
            if job == 0 {
                let is_early = |state: &mut State| state.positions_done == 0 && !state.cut_off;
                drop(search.batch_ended.wait_timeout_while(search.state(), HEAD_START, is_early));
            }
        }
    });
    search.count_pending(&mut search.state(), false);
    let (cpu_after, peak_bytes) = children_usage();
    summary.cpu_seconds = cpu_after.saturating_sub(cpu_before).as_secs_f64();
    summary.peak_worker_bytes = peak_bytes;
    search.state.into_inner().unwrap_or_else(PoisonError::into_inner).finish(summary)
}

impl State {
    fn finish(self, summary: &mut Summary) -> Vec<Failure> {
        let mut tally = self.tally;
        if let Some(only_run) = self.only_run {
            // Other workers may have made the same run too. Only what went wrong in theirs is kept.
            tally.failures.iter_mut().for_each(|failure| failure.count = 1);
            let Tally { failures, lab_failures, unjudged, .. } = tally;
            tally = Tally { failures, lab_failures, unjudged, ..only_run };
        }
        let none_judged = (tally.out_of_time && tally.runs == 0)
            .then(|| TestResult::unjudged(summary.title.clone(), &Verdict::OutOfTime));
        let unjudged = tally.unjudged.map(|(_, test)| test).or(none_judged);
        summary.tests.extend(unjudged.map(|test| TestResult { runs: tally.runs, ..test }));
        if let Some(ready) = self.ready {
            summary.repeatable = ready.repeatable;
            tally.coverage.add(&Coverage::new(&ready.catalogue));
            summary.add_coverage(&ready.catalogue, &tally.coverage);
        }
        summary.complete = !self.cut_off;
        (summary.runs, summary.repeated, summary.steps) = (tally.runs, tally.repeated, tally.steps);
        summary.digest = tally.digest;
        tally.lab_failures.dedup();
        summary.lab_failures.append(&mut tally.lab_failures);
        tally.failures.sort_by_key(|failure| failure.key);
        tally.failures
    }
}

/// The processor time of all the children that have been reaped, and the peak size of any.
fn children_usage() -> (Duration, u64) {
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or_else(
        |_| Default::default(),
        |usage| {
            let micros = (usage.user_time() + usage.system_time()).num_microseconds();
            (Duration::from_micros(micros.unsigned_abs()), usage.max_rss().unsigned_abs() * unit)
        },
    )
}

impl Search<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn time_left(&self, state: &State) -> Option<Duration> {
        let Timing { length, end, .. } = self.timing?;
        let has_failed = !state.tally.failures.is_empty();
        let kept = if has_failed { MOST_SHRINKING.min(length / 4) } else { Duration::ZERO };
        Some(end.saturating_duration_since(Instant::now() + kept))
    }

    fn feed_worker(&self) {
        let mut worker = Supervisor::new(self.campaign.launcher);
        let mut size = 1;
        while let Some(range) = self.next_range(size) {
            let began = Instant::now();
            let done = self.run_range(&mut worker, range);
            self.state().tally.lab_failures.append(&mut worker.problems);
            self.batch_ended.notify_all();
            // Aims at half the worker's time limit, so that most batches are run whole.
            size = if began.elapsed() < BATCH_TIME / 2 { size.max(done * 2) } else { done / 2 + 1 };
        }
        let mut state = self.state();
        state.ready = state.ready.take().or(worker.ready.take());
    }

    fn next_range(&self, size: u64) -> Option<Range<u64>> {
        let mut state = self.state();
        let is_time_up = self.time_left(&state) == Some(Duration::ZERO) && state.tally.runs > 0;
        if is_time_up || state.tally.is_final() {
            return None;
        }
        let range = state.queue.take(size)?;
        state.cut_off |= self.campaign.launcher.is_interrupted()
            || state.crashes >= MAX_CRASHES
            || state.tally.lab_failures.len() >= MAX_LAB_FAILURES
            || self.has_failed_fast(&state.tally);
        (!state.cut_off).then_some(range)
    }

    /// Has `range` run, puts back the positions that were not, and says how many were.
    fn run_range(&self, worker: &mut Supervisor<'_>, range: Range<u64>) -> u64 {
        let (series, time) = (self.campaign.series(), self.time_left(&self.state()));
        let request = Request::Runs { series, range: range.clone(), time };
        let mut tally = Tally::default();
        let (start, batch) = match worker.request(&request, self.timing.map(|it| it.deadline)) {
            Ok(batch) => (range.start, batch),
            Err(WorkerError::Run(key, violation)) => {
                self.state().crashes +=
                    if violation.clause == CRASH { 1 } else { CRASHES_PER_HANG };
                tally.runs = 1;
                tally.add_failure(Failure { key, violation, count: 1, fatal: true, trace: None });
                (key.position, Batch { done: 1, tally })
            }
            Err(WorkerError::OutOfTime) => {
                self.state().tally.out_of_time = true;
                return 0;
            }
            Err(error @ WorkerError::Stalled(key, _)) => {
                let name = format!("seed {}", series.seed_at(key.position));
                let test = TestResult::unjudged(name, &Verdict::TooLong(error.to_string()));
                self.state().tally.unjudged.get_or_insert((key, test));
                return 0;
            }
            Err(error) => {
                self.cut_off(
                    (!matches!(error, WorkerError::Interrupted)).then(|| error.to_string()),
                );
                return 0;
            }
        };
        batch.tally.failures.iter().for_each(|it| self.drafts.write(self.campaign, worker, it));
        let (mut state, done) = (self.state(), batch.done);
        state.queue.put_back(range.start..start);
        state.queue.put_back(start + done..range.end);
        if (start, done) == (0, 1) && batch.tally.exhausted {
            state.only_run = Some(batch.tally.clone());
        }
        state.pending.insert(start, batch);
        self.count_pending(&mut state, self.campaign.fail_fast);
        done
    }

    fn cut_off(&self, problem: Option<String>) {
        let mut state = self.state();
        state.cut_off = true;
        state.tally.lab_failures.extend(problem);
    }

    fn has_failed_fast(&self, tally: &Tally) -> bool {
        self.campaign.fail_fast && !(tally.failures.is_empty() && tally.lab_failures.is_empty())
    }

    /// Adds the pending batches to the tally. With `in_order`, it stops at a gap between them.
    fn count_pending(&self, state: &mut State, in_order: bool) {
        while (!self.campaign.fail_fast || state.tally.failures.is_empty())
            && let Some(first) = state.pending.first_entry()
            && (!in_order || *first.key() == state.positions_done)
        {
            let Batch { done, mut tally } = first.remove();
            for failure in std::mem::take(&mut tally.failures) {
                let seed = self.campaign.series().seed_at(failure.key.position);
                let violation = failure.violation.clone();
                if state.tally.add_failure(failure) {
                    (self.campaign.progress)(Progress::Found(seed, &violation));
                }
            }
            state.tally.add_counts(tally);
            state.positions_done += done;
            let fraction = self.fraction_done(state);
            (self.campaign.progress)(Progress::Ran { runs: state.tally.runs, fraction });
        }
    }

    fn fraction_done(&self, state: &State) -> f64 {
        match self.campaign.limit {
            Limit::Runs(runs) => {
                state.positions_done as f64 / self.campaign.shard.share_of(runs) as f64
            }
            Limit::Time(time) => {
                1.0 - self.time_left(state).unwrap_or_default().div_duration_f64(time)
            }
        }
    }
}
