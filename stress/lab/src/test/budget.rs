//! Shares the workers and the time among the tests.

use joggle_engine::campaign::Limit;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

/// With no limit given, each test has a worker for this long, within the two totals below.
const USUAL_SHARE: Duration = Duration::from_secs(1);
const SHORTEST_TOTAL: Duration = Duration::from_secs(10);
const LONGEST_TOTAL: Duration = Duration::from_secs(60);
/// A shorter turn would go mostly on starting the worker.
const SHORTEST_TURN: Duration = Duration::from_millis(100);
const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// What the whole search may spend.
#[derive(Debug, Clone, Copy)]
pub(super) struct Budget {
    pub(super) limit: Limit,
    /// Whether the user set the limit. If not, every test gets a verdict, however long that takes.
    pub(super) is_strict: bool,
    pub(super) workers: NonZeroUsize,
}

impl Budget {
    /// The budget of `tests` tests when the user gives no limit.
    pub(super) fn usual(tests: usize, workers: NonZeroUsize) -> Self {
        let total = USUAL_SHARE.mul_f64(tests as f64 / workers.get() as f64);
        let total = Duration::from_secs(total.clamp(SHORTEST_TOTAL, LONGEST_TOTAL).as_secs());
        Self { limit: Limit::Time(total), is_strict: false, workers }
    }

    /// How many of `tests` tests are searched at once, and with how many workers each.
    pub(super) fn side_by_side(self, tests: usize) -> (usize, NonZeroUsize) {
        // A few tests take turns with every worker, so that none is idle once a test has ended.
        match tests >= 4 * self.workers.get() {
            true => (self.workers.get(), NonZeroUsize::MIN),
            false => (1, self.workers),
        }
    }

    /// The limit for the next of `waiting` tests, of which `at_once` are searched side by side.
    /// There is none once the user's time is up.
    pub(super) fn turn(self, spent: Duration, waiting: usize, at_once: usize) -> Option<Limit> {
        let Limit::Time(total) = self.limit else { return Some(self.limit) };
        let left = total.saturating_sub(spent);
        let share = left.div_f64(waiting.div_ceil(at_once).max(1) as f64);
        match self.is_strict {
            true => (!left.is_zero()).then_some(Limit::Time(share)),
            false => Some(Limit::Time(share.max(SHORTEST_TURN))),
        }
    }

    /// When a slow run, or the shrinking of a finding, is cut short in a search that `began` then.
    pub(super) fn deadline(self, began: Instant) -> Option<Instant> {
        match self.limit {
            Limit::Time(total) if self.is_strict => began.checked_add(total),
            // Each run has its `max_time`, and each shrinking a limit of its own.
            _ => began.checked_add(NEVER),
        }
    }

    /// Whether enough time is left to give each of `tests` tests another turn.
    pub(super) fn allows_another_round(self, spent: Duration, tests: usize) -> bool {
        let Limit::Time(total) = self.limit else { return false };
        let turns = tests.div_ceil(self.side_by_side(tests).0);
        tests > 0 && total.saturating_sub(spent) >= SHORTEST_TURN.mul_f64(turns as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();

    fn seconds(count: u64) -> Limit {
        Limit::Time(Duration::from_secs(count))
    }

    #[test]
    fn the_usual_total_grows_with_the_tests_up_to_a_minute() {
        let totals = [1, 20, 50, 5000].map(|tests| Budget::usual(tests, TWO).limit);
        assert_eq!(totals, [10, 10, 25, 60].map(seconds));
    }

    #[test]
    fn time_that_is_not_used_goes_to_the_tests_that_wait() {
        let budget = Budget { limit: seconds(12), is_strict: true, workers: TWO };
        let turn = |spent, waiting| budget.turn(Duration::from_secs(spent), waiting, 2);
        assert_eq!([turn(0, 12), turn(0, 3), turn(2, 1)], [2, 6, 10].map(seconds).map(Some));
        assert!(budget.allows_another_round(Duration::from_secs(11), 3));
        assert!(!budget.allows_another_round(Duration::from_secs(11), 300));
    }

    #[test]
    fn only_the_users_own_time_leaves_a_test_unsearched() {
        let late = Duration::from_secs(99);
        let usual = Budget::usual(5, TWO);
        assert_eq!(usual.turn(late, 5, 1), Some(Limit::Time(SHORTEST_TURN)));
        assert_eq!(Budget { is_strict: true, ..usual }.turn(late, 5, 1), None);
    }
}
