//! Short timed slices of one contender. Taking turns slice by slice gives each the same noise.

use super::contender::Contender;
use super::job::Load;
use nix::time::{ClockId, clock_gettime};
use std::time::{Duration, Instant};

/// How long a slice aims to last.
const SLICE: Duration = Duration::from_millis(25);

/// Long enough for spinning workers to fall asleep. Their CPU time until then is charged to them.
const SETTLE: Duration = Duration::from_micros(500);

/// The CPU time of every thread of this process.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).expect("the CPU clock is readable").into()
}

/// The value that `share` of `values` do not exceed.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().saturating_sub(1);
    values.get((last as f64 * share).round() as usize).copied().unwrap_or(f64::NAN)
}

/// What a slice cost, in nanoseconds a job.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
}

/// One contender under one load, and what has been measured so far.
pub struct Series {
    contender: Box<dyn Contender>,
    load: Load,
    jobs: usize,
    pub costs: Vec<Cost>,
}

impl Series {
    /// Warms the contender up, which also finds how many jobs fill a slice.
    pub fn new(contender: Box<dyn Contender>, load: Load) -> Self {
        let mut series = Self { contender, load, jobs: 0, costs: vec![] };
        for _ in 0..2 {
            series.slice();
        }
        series.costs.clear();
        series
    }

    /// Times one more slice.
    pub fn slice(&mut self) -> Cost {
        // Every slice has the same share of rare jobs.
        let unit = if self.load.rare_job.is_some() { Load::PERIOD } else { 1 };
        let jobs = self.jobs.max(4 * self.load.tasks).max(64).next_multiple_of(unit);
        let (cpu_before, began) = (cpu_time(), Instant::now());
        self.contender.run(self.load, jobs);
        let wall = began.elapsed();
        std::thread::sleep(SETTLE);
        let per_job = |time: Duration| time.as_nanos() as f64 / jobs as f64;
        let cost = Cost { wall: per_job(wall), cpu: per_job(cpu_time() - cpu_before) };
        self.costs.push(cost);
        self.jobs = (SLICE.as_nanos() as f64 / self.median().wall) as usize;
        cost
    }

    pub fn median(&self) -> Cost {
        Cost {
            wall: quantile(self.costs.iter().map(|cost| cost.wall), 0.5),
            cpu: quantile(self.costs.iter().map(|cost| cost.cpu), 0.5),
        }
    }
}
