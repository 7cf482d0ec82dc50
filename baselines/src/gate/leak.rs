//! Finds leaks in a series. This needs no stored baseline.

use super::measure::{Series, Track};
use super::probe::Gauge;
use serde::Serialize;

/// A series is cut into this many stretches to find its slope.
const STRETCHES: usize = 5;

/// A gauge that did not come back.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Leak {
    /// What leaked.
    pub gauge: Gauge,
    /// Where it began.
    pub began: u64,
    /// Where it ended. For an exact gauge that came back in the end, its last reading that differed.
    pub now: u64,
    /// How much it grew in a cycle.
    pub per_cycle: f64,
}

impl Gauge {
    /// The most that this may grow in a cycle, or `None` if it must come back exactly. `malloc`
    /// and the kernel keep caches, so their gauges wander without any leak.
    pub fn allowed_slope(self) -> Option<f64> {
        match self {
            Self::Threads | Self::Descriptors | Self::TrackedBytes => None,
            Self::MallocBytes => Some(16.0),
            Self::ResidentBytes => Some(256.0),
        }
    }
}

impl Series {
    /// The fewest cycles in which a slope can be told from caches that are still filling.
    pub const FEWEST_CYCLES: usize = 500;

    /// Every gauge that leaks.
    pub fn leaks(&self) -> Vec<Leak> {
        self.samples.iter().filter_map(|(&gauge, track)| track.leak(gauge)).collect()
    }
}

impl Track {
    fn leak(&self, gauge: Gauge) -> Option<Leak> {
        let began = self.began;
        let (now, per_cycle) = match gauge.allowed_slope() {
            Some(allowed) => (*self.after.last()?, self.slope().filter(|&slope| slope > allowed)?),
            None => {
                let (first, now) =
                    (self.after.first()?, self.after.iter().rfind(|&&n| n != began)?);
                (*now, (*now as f64 - *first as f64) / (self.after.len() - 1).max(1) as f64)
            }
        };
        Some(Leak { gauge, began, now, per_cycle })
    }

    /// The growth in a cycle that is kept up through most of the series, or `None` if it is short.
    ///
    /// A fitted line would take one new `malloc` arena for a slope. This takes the median of each
    /// stretch, and the second smallest of the four rises between them. So two steps of any size
    /// count for nothing, and one fall does not hide a leak.
    pub fn slope(&self) -> Option<f64> {
        if self.after.len() < Series::FEWEST_CYCLES {
            return None;
        }
        let length = self.after.len() / STRETCHES;
        let median = |stretch: &[u64]| *stretch.to_vec().select_nth_unstable(length / 2).1 as f64;
        let medians: Vec<_> = self.after.chunks_exact(length).map(median).collect();
        let mut rises: Vec<_> = medians.windows(2).map(|pair| pair[1] - pair[0]).collect();
        rises.sort_by(f64::total_cmp);
        Some(rises[1] / length as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const BEGAN: u64 = 1 << 30;

    fn track(above: impl Fn(u64) -> u64) -> Track {
        Track { began: BEGAN, after: (1..=1000).map(|cycle| BEGAN + above(cycle)).collect() }
    }

    #[test]
    fn an_exact_gauge_may_not_stray_even_once() {
        assert_eq!(track(|_| 0).leak(Gauge::Threads), None);
        for stray in [1, 500, 1000] {
            let leak = track(|cycle| (cycle == stray).into()).leak(Gauge::Descriptors);
            assert_eq!(leak.map(|leak| leak.now), Some(BEGAN + 1));
        }
    }

    #[test]
    fn a_leak_gives_its_rate() {
        let leak = track(|cycle| cycle * 64).leak(Gauge::TrackedBytes).unwrap();
        assert_eq!((leak.now - leak.began, leak.per_cycle), (64_000, 64.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn two_steps_are_no_slope(steps in prop::array::uniform2((0..1000u64, 0..1u64 << 28))) {
            let above = |cycle| steps.iter().filter(|step| step.0 < cycle).map(|step| step.1).sum();
            prop_assert_eq!(track(above).leak(Gauge::ResidentBytes), None);
        }

        #[test]
        fn a_fall_does_not_hide_a_slope(rate in 300..1u64 << 16, border in 1..5u64) {
            let cache = |cycle| if cycle <= border * 200 { 1 << 28 } else { 0 };
            let track = track(|cycle| cycle * rate / 4096 * 4096 + cache(cycle));
            let leak = track.leak(Gauge::ResidentBytes).unwrap();
            prop_assert!((leak.per_cycle - rate as f64).abs() < 21.0);
        }
    }
}
