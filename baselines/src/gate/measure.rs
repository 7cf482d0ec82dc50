//! Repeats a cycle, and reads every gauge after each.

use super::figure::{Amount, PerFigure};
use super::probe::{Gauge, Probe, ProbeError, Sample};
use crate::alloc::{self, Mode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

/// Cycles that are not kept, in which std and `malloc` set up what they keep for good.
const WARM_UP: usize = 50;

/// Cycles take these sizes in turn. The difference tells a job's cost from a cycle's.
const JOBS: [usize; 2] = [8, 24];

/// How long an ended thread may take to leave the kernel's list, on a very busy machine.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);

/// Linux's listing can skip a live thread while another exits, so a count that looks right beside
/// other gauges that do not is read this many times.
const READINGS: usize = 3;

/// Cycles that still run after a thread or descriptor has leaked: enough to show the rate, and too
/// few to run out of either.
const AFTER_A_LEAK: usize = 10;

/// What one cycle did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Work {
    /// Jobs that it admitted.
    pub jobs: usize,
    /// Writes that it made to a wake descriptor.
    pub wake_writes: usize,
}

/// Creates something, gives it about this many jobs, and destroys it.
pub trait Cycle: FnMut(usize) -> Work {}

impl<F: FnMut(usize) -> Work> Cycle for F {}

/// The readings of one gauge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Track {
    /// Where it began: before the warm-up for threads and descriptors, and after it for memory.
    pub began: u64,
    /// Its reading after each cycle.
    pub after: Vec<u64>,
}

/// All that was measured of one kind of cycle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// How many cycles were kept. A leak of threads or descriptors cuts a series short.
    pub cycles: usize,
    /// What a cycle costs.
    pub figures: PerFigure<Amount>,
    /// The readings of each gauge that this platform has.
    pub samples: BTreeMap<Gauge, Track>,
}

/// Runs `cycle` `count` times after a warm-up. Nothing else may be going on in the process, and
/// [`Instrumented`](alloc::Instrumented) must be its allocator.
pub fn measure(count: usize, cycle: impl Cycle) -> Result<Series, ProbeError> {
    let _masked = alloc::enter(Mode::Masked);
    let mut sampler = Sampler::new(cycle)?;
    // Filled now, or its pages would become resident as it is used and look like a leak.
    let mut samples = vec![sampler.began; count];
    for jobs in JOBS.into_iter().cycle().take(WARM_UP) {
        let (sample, _) = sampler.run(jobs)?;
        let Sample { threads, descriptors, .. } = sampler.began;
        sampler.began = Sample { threads, descriptors, ..sample };
        if sampler.leaky_cycles > 0 {
            break;
        }
    }
    let mut costs = [Cost::default(); JOBS.len()];
    let mut kept = 0;
    while kept < count && sampler.leaky_cycles <= AFTER_A_LEAK {
        let size = kept % JOBS.len();
        let (sample, cost) = sampler.run(JOBS[size])?;
        costs[size].add(cost);
        samples[kept] = sample;
        kept += 1;
    }
    let track = |gauge| {
        let after = samples[..kept].iter().filter_map(|sample| sample.get(gauge)).collect();
        Some((gauge, Track { began: sampler.began.get(gauge)?, after }))
    };
    let samples = Gauge::ALL.into_iter().filter_map(track).collect();
    Ok(Series { cycles: kept, figures: figures(costs), samples })
}

struct Sampler<C> {
    cycle: C,
    probe: Probe,
    began: Sample,
    /// Cycles after which there were more threads or descriptors than at the start.
    leaky_cycles: usize,
}

impl<C: Cycle> Sampler<C> {
    fn new(cycle: C) -> Result<Self, ProbeError> {
        let before = alloc::counts().allocations;
        let counted = alloc::enter(Mode::Counted);
        drop((black_box(Box::new(0_u8)), counted));
        if alloc::counts().allocations == before {
            return Err(ProbeError::Uninstrumented);
        }
        alloc::count_by_default(true);
        let mut probe = Probe::new()?;
        Ok(Self { cycle, began: probe.sample()?, probe, leaky_cycles: 0 })
    }

    fn run(&mut self, jobs: usize) -> Result<(Sample, Cost), ProbeError> {
        alloc::reset_peak();
        let before = alloc::counts();
        let counted = alloc::enter(Mode::Counted);
        let work = (self.cycle)(jobs);
        drop(counted);
        let sample = self.settle()?;
        self.leaky_cycles += usize::from(
            (sample.threads, sample.descriptors) != (self.began.threads, self.began.descriptors),
        );
        let after = alloc::counts();
        let allocations = after.allocations - before.allocations;
        let peak_bytes = after.peak_bytes - before.live_bytes;
        Ok((sample, Cost { cycles: 1, work, allocations, peak_bytes }))
    }

    /// Waits for the cycle's threads to be gone. Nothing else can change after that.
    fn settle(&mut self) -> Result<Sample, ProbeError> {
        let exact = |sample: Sample| (sample.threads, sample.descriptors, sample.tracked_bytes);
        let timeout = if self.leaky_cycles == 0 { SETTLE_TIMEOUT } else { SETTLE_TIMEOUT / 500 };
        let started = Instant::now();
        let mut readings = 0;
        loop {
            // Taken first, so that the last reading is from after the deadline.
            let waited = started.elapsed();
            let sample = self.probe.sample()?;
            readings = if sample.threads == self.began.threads { readings + 1 } else { 0 };
            if exact(sample) == exact(self.began) || readings == READINGS || waited > timeout {
                return Ok(sample);
            }
            if readings == 0 {
                thread::sleep(waited.min(Duration::from_millis(20)));
            }
        }
    }
}

/// The sum of the cycles of one size.
#[derive(Debug, Clone, Copy, Default)]
struct Cost {
    cycles: usize,
    work: Work,
    allocations: usize,
    peak_bytes: usize,
}

impl Cost {
    fn add(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.work.jobs += other.work.jobs;
        self.work.wake_writes += other.work.wake_writes;
        self.allocations += other.allocations;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }
}

/// Fits `allocations = per cycle + per job × jobs` through the means of the two sizes.
fn figures([small, large]: [Cost; 2]) -> PerFigure<Amount> {
    let ratio = |count: f64, of: f64| if of > 0.0 { count / of } else { 0.0 };
    let allocations = |cost: Cost| ratio(cost.allocations as f64, cost.cycles as f64);
    let jobs = |cost: Cost| ratio(cost.work.jobs as f64, cost.cycles as f64);
    let per_job = ratio(allocations(large) - allocations(small), jobs(large) - jobs(small));
    let mut all = small;
    all.add(large);
    PerFigure {
        peak_bytes: all.peak_bytes as f64,
        allocations_per_cycle: allocations(small) - per_job * jobs(small),
        allocations_per_job: per_job,
        wake_writes_per_job: ratio(all.work.wake_writes as f64, all.work.jobs as f64),
    }
    .map(Amount::rounded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(jobs: usize, allocations: usize) -> Cost {
        Cost { cycles: 10, work: Work { jobs, wake_writes: 20 }, allocations, peak_bytes: jobs }
    }

    #[test]
    fn a_jobs_allocations_are_told_from_a_cycles() {
        let figures = figures([cost(80, 170 + 2 * 80), cost(240, 170 + 2 * 240)]).map(Amount::get);
        let expected = PerFigure {
            peak_bytes: 240.0,
            allocations_per_cycle: 17.0,
            allocations_per_job: 2.0,
            wake_writes_per_job: 0.125,
        };
        assert_eq!(figures, expected);
    }

    #[test]
    fn a_cycle_with_no_jobs_has_no_cost_per_job() {
        let figures = figures([cost(0, 170), cost(0, 170)]).map(Amount::get);
        assert_eq!((figures.allocations_per_cycle, figures.allocations_per_job), (17.0, 0.0));
    }

    #[test]
    fn measuring_without_the_allocator_is_an_error() {
        assert!(matches!(measure(1, |_| Work::default()), Err(ProbeError::Uninstrumented)));
    }
}
