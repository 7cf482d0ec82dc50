//! The throughput table: each kind of job awaited by 1, 8 and 128 tasks.

use crate::contenders::{self, Each, OURS, PEERS};
use crate::rig::job::{Job, Load, small_file};
use crate::rig::series::{Series, quantile};
use criterion::{Criterion, SamplingMode, Throughput};
use serde::Serialize;
use std::time::Duration;

pub const TASKS: [usize; 3] = [1, 8, 128];

/// The job that shows the overhead alone. The means leave it out.
pub const NO_OP: &str = "no-op";

/// Criterion is told the time of this many of our jobs as the time of one round.
const JOBS_REPORTED: u64 = 1000;

/// One kind of job at one number of tasks. Figures are medians over the rounds.
#[derive(Serialize)]
pub struct Cell {
    pub job: &'static str,
    pub tasks: usize,
    pub rounds: usize,
    /// Our rate over that of the faster peer in the same round.
    pub ratio: f64,
    /// A 95% confidence interval for `ratio`.
    pub interval: [f64; 2],
    pub jobs_per_second: Each<f64>,
    pub cpu_us_per_job: Each<f64>,
}

impl Cell {
    fn new(job: &'static str, tasks: usize, all: &Each<Series>) -> Self {
        let peers = PEERS.iter().map(|&peer| &all[peer]);
        let faster = peers.min_by(|a, b| a.median().wall.total_cmp(&b.median().wall));
        let pairs = all[OURS].costs.iter().zip(&faster.expect("there are peers").costs);
        let ratios = pairs.map(|(ours, theirs)| theirs.wall / ours.wall);
        let rounds = ratios.len();
        // The rank of a sample's median is binomial, with a deviation of √n / 2.
        let margin = (0.98 / (rounds as f64).sqrt()).min(0.5);
        Self {
            job,
            tasks,
            rounds,
            ratio: quantile(ratios.clone(), 0.5),
            interval: [0.5 - margin, 0.5 + margin].map(|share| quantile(ratios.clone(), share)),
            jobs_per_second: all.each_ref().map(|series| 1e9 / series.median().wall),
            cpu_us_per_job: all.each_ref().map(|series| series.median().cpu / 1e3),
        }
    }
}

/// Runs the cells that criterion's filter selects.
pub fn run(criterion: &mut Criterion) -> Vec<Cell> {
    let file = small_file();
    let path = Box::leak(file.path().into());
    let kinds = [
        ("stat", Job::Stat(path), None),
        ("read-4KiB", Job::Read(path), None),
        ("compute-15us", Job::computing_for(Duration::from_micros(15)), None),
        ("sleep-200us", Job::Sleep(Duration::from_micros(200)), None),
        ("rarely-sleep-1ms", Job::Nothing, Some(Job::Sleep(Duration::from_millis(1)))),
        (NO_OP, Job::Nothing, None),
    ];
    let mut group = criterion.benchmark_group("pool");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(JOBS_REPORTED));
    let mut cells = Vec::new();
    for (name, job, rare_job) in kinds {
        for tasks in TASKS {
            let load = Load { tasks, job, rare_job };
            let start = || contenders::start().map(|contender| Series::new(contender, load));
            let mut all = None;
            group.bench_function(format!("{name}/{tasks}"), |bencher| {
                let all = all.get_or_insert_with(start);
                bencher.iter_custom(|rounds| (0..rounds).map(|_| round(all)).sum());
            });
            cells.extend(all.map(|all| Cell::new(name, tasks, &all)));
        }
    }
    group.finish();
    cells
}

/// Gives each contender a slice, with a different one going first each time, and reports ours.
fn round(all: &mut Each<Series>) -> Duration {
    let round = all[OURS].costs.len();
    for turn in round..round + all.len() {
        all[turn % all.len()].slice();
    }
    Duration::from_secs_f64(all[OURS].costs[round].wall * JOBS_REPORTED as f64 / 1e9)
}
