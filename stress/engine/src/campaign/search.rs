//! The search phase of a campaign: a thread for each worker deals it batches until the limit.

use super::batch::BATCH_TIME;
use super::dealer::Dealer;
use super::loss::Loss;
use super::process::Seat;
use super::protocol::{Batch, Failure, Hand, Ready, Request, Series, Tally};
use super::{Campaign, Limit, Progress};
use crate::summary::Summary;
use crate::test_result::TestResult;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// A campaign gives up after losing this many workers, of which a hung one counts as many.
const MAX_LOSSES: u32 = 1000;
const HANG_WEIGHT: u32 = 250;
/// The lab's own failures spoil the verdict, so there is no use in collecting more than this.
const MAX_LAB_FAILURES: usize = 10;

struct Board {
    dealer: Dealer,
    tally: Tally,
    positions_done: u64,
    /// Batches by their first position. A campaign that ends at its first failure counts them in
    /// order, so that its result does not depend on which worker was quicker.
    early: BTreeMap<u64, Batch>,
    /// The first run, if it showed that the subject offers no choice.
    only_run: Option<Tally>,
    losses: u32,
    ready: Option<Ready>,
    /// It is ending before its limit.
    cut_off: bool,
}

struct Search<'a> {
    campaign: &'a Campaign<'a>,
    series: Series,
    began: Instant,
    board: Mutex<Board>,
}

impl Campaign<'_> {
    pub(super) fn series(&self) -> Series {
        Series { seed: self.seed, shard: self.shard, mode: self.mode }
    }
}

/// Fills in the summary's counts, and gives the earliest failure of each cause.
pub(super) fn run(campaign: &Campaign<'_>, summary: &mut Summary) -> Vec<Failure> {
    let positions = match campaign.limit {
        Limit::Runs(runs) => campaign.shard.share_of(runs),
        Limit::Time(_) => u64::MAX,
    };
    let board = Board {
        dealer: Dealer::new(positions),
        tally: Tally::default(),
        positions_done: 0,
        early: BTreeMap::new(),
        only_run: None,
        losses: 0,
        ready: None,
        cut_off: false,
    };
    let search = Search {
        campaign,
        series: campaign.series(),
        began: Instant::now(),
        board: Mutex::new(board),
    };
    let (cpu_before, _) = children_usage();
    thread::scope(|scope| {
        for _ in 0..campaign.jobs.get() {
            if let Err(error) =
                thread::Builder::new().spawn_scoped(scope, || search.keep_seat_busy())
            {
                search.give_up(&Loss::Unstarted(error.to_string()));
            }
        }
    });
    search.count_early(&mut search.board(), |_, _| true);
    let (cpu_after, peak_bytes) = children_usage();

    let Board { mut tally, ready, cut_off, only_run, .. } =
        search.board.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Some(only_run) = only_run {
        // Other workers may have made the same run meanwhile. Only what went wrong in those is kept.
        tally.failures.iter_mut().for_each(|failure| failure.count = 1);
        let Tally { failures, lab_failures, unjudged, .. } = tally;
        tally = Tally { failures, lab_failures, unjudged, ..only_run };
    }
    let unjudged = tally.unjudged.take().map(|(_, test)| test);
    let unjudged = unjudged.or(tally.out_of_time.take().filter(|_| tally.runs == 0));
    summary.tests.extend(unjudged.map(|test| TestResult { runs: tally.runs, ..test }));
    if let Some(ready) = ready {
        summary.repeatable = ready.repeatable;
        tally.coverage.add(&crate::Coverage::new(&ready.catalogue));
        summary.add_coverage(&ready.catalogue, &tally.coverage);
    }
    summary.complete = !cut_off;
    (summary.runs, summary.repeated, summary.steps) = (tally.runs, tally.repeated, tally.steps);
    summary.digest = tally.digest;
    summary.cpu_seconds = cpu_after.saturating_sub(cpu_before).as_secs_f64();
    summary.peak_worker_bytes = peak_bytes;
    tally.lab_failures.dedup();
    summary.lab_failures.append(&mut tally.lab_failures);
    tally.failures.sort_by_key(|failure| failure.key);
    tally.failures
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
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn time_left(&self) -> Option<Duration> {
        match self.campaign.limit {
            Limit::Runs(_) => None,
            Limit::Time(time) => Some(time.saturating_sub(self.began.elapsed())),
        }
    }

    fn keep_seat_busy(&self) {
        let mut seat = Seat::new(self.campaign.launcher);
        let mut size = 1;
        while let Some(range) = self.deal(size) {
            let began = Instant::now();
            let done = self.play(&mut seat, range);
            // Aims at half the worker's time limit, so that most batches are run whole.
            size = if began.elapsed() < BATCH_TIME / 2 { size.max(done * 2) } else { done / 2 + 1 };
        }
        let mut board = self.board();
        board.ready = board.ready.take().or(seat.ready.take());
    }

    fn deal(&self, size: u64) -> Option<Range<u64>> {
        let mut board = self.board();
        if board.tally.is_final()
            || (self.time_left() == Some(Duration::ZERO) && board.tally.runs > 0)
        {
            return None;
        }
        let range = board.dealer.deal(size)?;
        board.cut_off |= self.campaign.launcher.is_interrupted()
            || board.losses >= MAX_LOSSES
            || board.tally.lab_failures.len() >= MAX_LAB_FAILURES
            || self.has_failed_fast(&board);
        (!board.cut_off).then_some(range)
    }

    /// Has `range` run, gives back what was not, and says how many positions were.
    fn play(&self, seat: &mut Seat<'_>, range: Range<u64>) -> u64 {
        let loss = match self.request(seat, range.clone()) {
            Ok(done) => {
                self.board().dealer.give_back(range.start + done..range.end);
                return done;
            }
            Err(loss) => loss,
        };
        let Some((key, violation)) = loss.blame() else {
            self.give_up(&loss);
            return 0;
        };
        {
            let mut board = self.board();
            board.losses += if matches!(loss, Loss::Hung { .. }) { HANG_WEIGHT } else { 1 };
            board.dealer.give_back(range.start..key.position);
            board.dealer.give_back(key.position + 1..range.end);
        }
        // This is no retry for a pass: either way the campaign fails. It decides who is to blame.
        if loss.may_be_external() {
            match self.request(seat, key.position..key.position + 1) {
                Err(again) if again.blame().is_some() => {}
                Err(_) => {
                    self.give_up(&loss);
                    return 0;
                }
                Ok(_) => {
                    let why = format!("{loss}, and its run was not the cause");
                    self.board().tally.lab_failures.push(why);
                    return 0;
                }
            }
        }
        let failures = vec![Failure { key, violation, count: 1, fatal: true, trace: None }];
        let tally = Tally { runs: 1, failures, ..Tally::default() };
        self.add(key.position, Batch { done: 1, tally });
        0
    }

    fn request(&self, seat: &mut Seat<'_>, range: Range<u64>) -> Result<u64, Loss> {
        let hand = Hand { series: self.series, range: range.clone(), time_left: self.time_left() };
        let batch: Batch = seat.ask(&Request::Runs(hand), range.start)?;
        let done = batch.done;
        self.add(range.start, batch);
        Ok(done)
    }

    fn give_up(&self, loss: &Loss) {
        let mut board = self.board();
        board.cut_off = true;
        if !matches!(loss, Loss::Interrupted) {
            board.tally.lab_failures.push(loss.to_string());
        }
    }

    fn has_failed_fast(&self, Board { tally, .. }: &Board) -> bool {
        self.campaign.fail_fast && !(tally.failures.is_empty() && tally.lab_failures.is_empty())
    }

    fn add(&self, start: u64, batch: Batch) {
        let mut board = self.board();
        if start == 0 && batch.done == 1 && batch.tally.exhausted {
            board.only_run = Some(batch.tally.clone());
        }
        board.early.insert(start, batch);
        self.count_early(&mut board, |start, done| start == done || !self.campaign.fail_fast);
    }

    /// Counts batches for as long as the earliest `is_due`, by its start and the positions done.
    fn count_early(&self, board: &mut Board, is_due: impl Fn(u64, u64) -> bool) {
        while !self.has_failed_fast(board)
            && let Some(first) = board.early.first_entry()
            && is_due(*first.key(), board.positions_done)
        {
            let batch = first.remove();
            self.count(board, batch);
        }
    }

    fn count(&self, board: &mut Board, Batch { done, tally: mut more }: Batch) {
        board.positions_done += done;
        let tally = &mut board.tally;
        tally.runs += more.runs;
        tally.repeated += more.repeated;
        tally.steps += more.steps;
        tally.digest.merge(more.digest);
        tally.coverage.add(&more.coverage);
        tally.lab_failures.append(&mut more.lab_failures);
        tally.unjudged =
            tally.unjudged.take().into_iter().chain(more.unjudged).min_by_key(|(key, _)| *key);
        tally.out_of_time = tally.out_of_time.take().or(more.out_of_time);
        tally.exhausted |= more.exhausted;
        for failure in more.failures {
            let (seed, violation) =
                (self.series.seed_at(failure.key.position), failure.violation.clone());
            if tally.add_failure(failure) {
                (self.campaign.progress)(Progress::Found(seed, &violation));
            }
        }
        let fraction = match self.campaign.limit {
            Limit::Runs(runs) => {
                board.positions_done as f64 / self.campaign.shard.share_of(runs) as f64
            }
            Limit::Time(time) => self.began.elapsed().div_duration_f64(time),
        };
        (self.campaign.progress)(Progress::Ran {
            runs: board.tally.runs,
            fraction: fraction.min(1.0),
        });
    }
}
