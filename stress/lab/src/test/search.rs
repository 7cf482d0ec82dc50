//! Runs a campaign for each test, several side by side, and further rounds while time is left.

use super::budget::Budget;
use super::commands::Commands;
use super::record::Origin;
use super::suite::Test;
use super::totals::Totals;
use crate::campaign::Session;
use joggle_engine::campaign::{Campaign, Launcher, Limit, Mode, Progress};
use joggle_engine::report::Count;
use joggle_engine::{Finding, Seed, Summary};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How often the progress bar is drawn while no run ends.
const TICK: Duration = Duration::from_secs(1);
/// When a test that is still being searched is first named. The wait then doubles each time.
const FIRST_NOTE: Duration = Duration::from_secs(15);

/// The search of a whole suite.
pub(super) struct Search<'a> {
    pub(super) session: &'a Session,
    pub(super) commands: &'a Commands<'a>,
    /// The workspace's folder.
    pub(super) root: &'a Path,
    pub(super) budget: Budget,
    pub(super) keep_going: bool,
    pub(super) run_timeout: Option<Duration>,
}

/// A search that is under way.
struct Running<'a> {
    search: &'a Search<'a>,
    began: Instant,
    commit: &'a str,
    totals: Mutex<Totals<'a>>,
    /// Of all tests, for the progress bar.
    runs: AtomicU64,
}

/// One test's turn in a round.
#[derive(Clone, Copy)]
struct Turn<'a> {
    test: &'a Test,
    round: u64,
    limit: Limit,
    workers: NonZeroUsize,
    /// The share of the round's tests that came before it.
    position: f64,
}

impl Search<'_> {
    pub(super) fn run(&self, tests: &[Test], unfinished: &Summary) -> Summary {
        let running = Running {
            search: self,
            began: Instant::now(),
            commit: &unfinished.commit,
            totals: Mutex::new(Totals::new(tests, unfinished)),
            runs: AtomicU64::new(0),
        };
        let mut open: Vec<_> = tests.iter().filter(|test| test.left_out.is_none()).collect();
        self.session.meter.note(&format!("searching {}", Count(open.len() as u64, "test")));
        for round in 0.. {
            open = running.round(round, &open);
            if running.must_stop()
                || !self.budget.allows_another_round(running.began.elapsed(), open.len())
            {
                break;
            }
            let rest = Count(open.len() as u64, "test");
            self.session.meter.note(&format!("giving the time that is left to {rest}"));
        }
        let totals = running.totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut summary = totals.finish(running.began.elapsed());
        summary.complete &= !self.session.interrupted.load(Relaxed);
        summary
    }
}

impl<'a> Running<'a> {
    fn totals(&self) -> MutexGuard<'_, Totals<'a>> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn must_stop(&self) -> bool {
        let session = self.search.session;
        session.interrupted.load(Relaxed) || (session.fail_fast && self.totals().has_finding())
    }

    /// Gives each of `tests` a turn, and returns those that could use another.
    fn round(&self, round: u64, tests: &[&'a Test]) -> Vec<&'a Test> {
        let budget = self.search.budget;
        let (at_once, workers) = budget.side_by_side(tests.len());
        let next = AtomicUsize::new(0);
        let take_turns = || {
            let mut open = Vec::new();
            while let index = next.fetch_add(1, Relaxed)
                && let Some(&test) = tests.get(index)
                && !self.must_stop()
            {
                // Only a test's first turn is owed to it when the time is up.
                let budget = Budget { is_strict: budget.is_strict || round > 0, ..budget };
                let position = index as f64 / tests.len() as f64;
                match budget.turn(self.began.elapsed(), tests.len() - index, at_once) {
                    Some(limit) if self.take(Turn { test, round, limit, workers, position }) => {
                        open.push((index, test));
                    }
                    Some(_) => {}
                    None => self.totals().miss(test),
                }
            }
            open
        };
        let mut open = thread::scope(|threads| {
            // If a thread cannot be started, the others do its share.
            let start = |_| thread::Builder::new().spawn_scoped(threads, take_turns).ok();
            let others: Vec<_> = (1..at_once).filter_map(start).collect();
            let mut open = take_turns();
            open.extend(others.into_iter().flat_map(|it| it.join().expect("it does not panic")));
            open
        });
        open.sort_by_key(|(index, _)| *index);
        open.into_iter().map(|(_, test)| test).collect()
    }

    /// Searches one test, and says whether more time would be of use to it.
    fn take(&self, turn: Turn<'a>) -> bool {
        let summary = thread::scope(|threads| {
            let (_is_running, has_ended) = mpsc::channel();
            let report = move || self.report_until(&has_ended, turn);
            // The search can do without its reports.
            drop(thread::Builder::new().spawn_scoped(threads, report));
            self.campaign(turn)
        });
        // A campaign that passes before its time is up has run out of things to try.
        let used_its_time = match turn.limit {
            Limit::Time(time) => summary.seconds >= time.as_secs_f64(),
            Limit::Runs(_) => false,
        };
        let seconds = summary.seconds;
        let mut totals = self.totals();
        let before = totals.outcome(turn.test);
        totals.add(turn.test, summary);
        let (outcome, runs) = (totals.outcome(turn.test), Count(totals.runs(turn.test), "run"));
        if turn.round == 0 || outcome != before {
            let line = format!("test {} ... {outcome}, {runs} in {seconds:.1} s", turn.test.label);
            self.search.session.meter.note(&line);
        }
        used_its_time && totals.is_open(turn.test, self.search.keep_going)
    }

    /// Keeps the bar moving through a slow run, and now and then says which test it is of.
    fn report_until(&self, has_ended: &Receiver<()>, turn: Turn<'_>) {
        let (began, mut next_note) = (Instant::now(), FIRST_NOTE);
        while has_ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            self.show_progress(turn.position);
            if began.elapsed() >= next_note {
                let (test, seconds) = (&turn.test.label, next_note.as_secs());
                let line = format!("test {test} has been searched for {seconds} s");
                self.search.session.meter.note(&line);
                next_note *= 2;
            }
        }
    }

    /// `position` is the share of the round's tests that have had their turn.
    fn show_progress(&self, position: f64) {
        let fraction = match self.search.budget.limit {
            Limit::Time(total) => self.began.elapsed().div_duration_f64(total).min(1.0),
            Limit::Runs(_) => position,
        };
        self.search.session.meter.show(Progress::Ran { runs: self.runs.load(Relaxed), fraction });
    }

    fn campaign(&self, Turn { test, round, limit, workers, position }: Turn<'_>) -> Summary {
        let Search { session, commands, root, budget, keep_going, run_timeout } = *self.search;
        let origin = Origin { build: commands.build.clone(), test: test.name.clone() };
        let finish_first_run = round == 0 && !(budget.is_strict && matches!(limit, Limit::Time(_)));
        let usual = test.launcher(root, serde_json::json!(origin), finish_first_run);
        let launcher = Launcher {
            interrupted: session.interrupted.clone(),
            run_timeout: run_timeout.unwrap_or(usual.run_timeout),
            ..usual
        };
        let shown = AtomicU64::new(0);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Ran { runs, .. } => {
                let more = runs.saturating_sub(shown.fetch_max(runs, Relaxed));
                self.runs.fetch_add(more, Relaxed);
                self.show_progress(position);
            }
            other => session.meter.show(other),
        };
        let commands = |finding: &Finding| commands.reproduce(test, finding);
        Campaign {
            subject: super::SUBJECT.to_owned(),
            commit: self.commit.to_owned(),
            seed: seed_of_round(session.seed, round),
            mode: if test.settings.sweep { Mode::Sweep } else { Mode::Stress },
            limit,
            deadline: budget.deadline(self.began),
            jobs: workers,
            fail_fast: !keep_going,
            progress: &progress,
            ..session.campaign(&launcher, &commands)
        }
        .run()
    }
}

/// A later round must not make the first one's runs again, so it counts back from the last run.
fn seed_of_round(seed: Seed, round: u64) -> Seed {
    seed.for_run(round.wrapping_neg())
}
